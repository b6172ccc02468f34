"""A certificate as a command prints it: verdicts with their causes, the next step, the evidence.

What holds for several results is said once.
"""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TypeAlias

from judgekit.calibration import figure_tables, findings
from judgekit.calibration.checks.alignment import is_skewed
from judgekit.calibration.policy import Policy
from judgekit.calibration.result import Check, Example, Result, Verdict, Verdicts, role_of
from judgekit.document.blocks import (
    Block,
    Bullets,
    EstimateCell,
    Finding,
    Row,
    Section,
    Table,
    Tone,
    Verbatim,
)
from judgekit.document.wording import capitalized, one_line, sentences
from judgekit.errors import not_yet_shown

Rerun: TypeAlias = Callable[[Mapping[str, str]], str]
"""Gives the command that was run, with these flags changed."""

_TONES: dict[Verdict, Tone] = {
    Verdict.REJECTED: "bad",
    Verdict.INSUFFICIENT_EVIDENCE: "open",
    Verdict.TRUSTED: "good",
}
_IDLE = {"not_run": "Not run", "not_applicable": "Not applicable"}
_OF_CHOICES = "accuracy", "position_consistency", "longer_rate", "human_longer_rate"
"""Statistics that the tables have no column for."""
_EXCERPT = 120


def _in_python(flags: Mapping[str, str]) -> str:
    arguments = (f"{flag.lstrip('-')}={value!r}" for flag, value in flags.items())
    return f"calibrate(..., {', '.join(arguments)})"


def describe_certificate(certificate: Verdicts, rerun: Rerun = _in_python) -> Iterator[Block]:
    if not certificate.results:
        yield from (f"{findings.NO_VERDICT}.", figure_tables.people_table(certificate.agreement))
        yield Bullets([*findings.terms(certificate), *not_yet_shown(certificate.notes)], "Notes")
        return
    verdicts = list(_verdicts(certificate, rerun))
    yield from verdicts
    yield from _figures(certificate)
    said = (part for one in verdicts for part in (one.text, *one.details) if isinstance(part, str))
    yield from _evidence(certificate, sentences(*said))


def describe_briefly(certificate: Verdicts) -> Iterator[Block]:
    """The verdicts, their figures and their terms, without the evidence of each check."""
    yield from _verdicts(certificate, _in_python)
    yield from _figures(certificate)
    yield Bullets(list(findings.terms(certificate)), "The certificate's terms")


def _verdicts(certificate: Verdicts, rerun: Rerun) -> Iterator[Finding]:
    results, policy = certificate.results, certificate.provenance.policy
    for own, grounds, found in findings.causes(results, policy, "`{}`".format):
        who = f"All {len(own)} results" if len(own) == len(results) > 2 else findings.whose(own)
        verdict, why = own[0].verdict, sentences(f"{capitalized(grounds)}.", found)
        yield Finding(f"{who}: {verdict.words}", tone=_TONES[verdict], details=[why])
    for step in findings.next_steps(certificate)[:1]:
        flags = dict(re.findall(r"(--policy|--claim) (\w+)", step))
        yield Finding(f"Next: {step}", strong=True, details=[Verbatim(rerun(flags))] * bool(flags))


def _measurable(certificate: Verdicts) -> list[Result]:
    """Its results. One scenario has intervals under the narrower claim only."""
    return [
        result.model_copy(update=dict(result.these_scenarios) | {"verdict": result.verdict})
        if result.these_scenarios and result.counts["scenarios"] <= 1
        else result
        for result in certificate.results
    ]


def _figures(certificate: Verdicts) -> Iterator[Block]:
    policy, results = certificate.provenance.policy, _measurable(certificate)
    ranks = figure_tables.ranks_of(certificate.agreement)
    yield figure_tables.agreement_table(results, policy, ranks)
    yield from figure_tables.yes_no_tables(figure_tables.by_rank(results, ranks))
    yield from figure_tables.slice_tables(results)
    if any(result.claim != policy.claim for result in results):
        yield "With one scenario, these intervals and the checks below are about its episodes only."


def _evidence(certificate: Verdicts, opening: str) -> Iterator[Block]:
    """Without what the `opening` has said."""
    policy, results = certificate.provenance.policy, _measurable(certificate)
    said = findings.by_sentence(results, lambda result: _lines(result, policy, opening))
    for result in results:
        own = [line for line, about in said.items() if len(about) == 1 and about[0] is result]
        if blocks := list(_result(result, own, policy)):
            yield Section(f"{result.judge} on {result.title}", blocks)
    yield from figure_tables.systems_tables(results, certificate.provenance)
    shared = [
        line if len(about) == len(results) else f"{findings.whose(about)}: {line}"
        for line, about in said.items()
        if len(about) > 1
    ]
    shared += findings.judges_agreement(certificate).values()
    notes = [*findings.terms(certificate), *shared, *not_yet_shown(certificate.notes)]
    yield Bullets(notes, "Notes")


def _lines(result: Result, policy: Policy, opening: str) -> Iterator[str]:
    idle: dict[tuple[str, str], list[str]] = {}
    for name, check in findings.shown_checks(result).items():
        # A table has no probes or model families, and its owner can do nothing about that.
        is_moot = check.outcome == "not_run" and not (result.fingerprint or check.advice)
        if findings.check_finding(check) in opening or (is_moot and name not in policy.require):
            continue
        if check.outcome in _IDLE:
            reason = f"{check.summary} {check.advice or ''}".strip()
            idle.setdefault((_IDLE[check.outcome], reason), []).append(name)
        elif check.outcome != "pass" or name == "failures" or is_skewed(check):
            blocks = check.outcome != "inconclusive" or role_of(name, policy) == "required"
            yield f"{name} ({check.outcome}{'' if blocks else ', not blocking'}): {check.summary}"
    # Such as to look at one rater, which no verdict hangs on.
    if (advice := result.checks["alignment"].advice) and result.checks["alignment"].satisfies:
        yield from [advice] * (advice not in opening)
    yield from (f"{lead}: {', '.join(names)}. {why}" for (lead, why), names in idle.items())
    yield from findings.main_findings(result)
    found = {name: own for name, own in result.statistics.items() if own.value is not None}
    yield from (f"{result.words.statistics[n]}: {found[n]}." for n in _OF_CHOICES if n in found)
    if first := found.get("first_slot_rate"):
        yield f"First-slot rate: {first}, against {found['first_slot_chance'].value:.2f} by chance."
    if result.counts.get("candidates", 0) > 2 and "pearson" in found:
        yield f"Top-1 agreement corrected for chance, which is its r: {found['pearson']}."


def _result(result: Result, lines: Sequence[str], policy: Policy) -> Iterator[Block]:
    shown = findings.shown_checks(result)
    ran = {name: own for name, own in shown.items() if own.outcome not in _IDLE}
    if any("edits" in check.counts for check in ran.values()):
        yield Table.from_rows(_check_row(name, check, policy) for name, check in ran.items())
    if lines:
        yield Bullets(lines)
    failed = (name for name, own in ran.items() if own.outcome == "fail" and own.examples)
    if worst := next(failed, None):
        yield _example(worst, findings.named(ran[worst].examples[0], result))


def _check_row(name: str, check: Check, policy: Policy) -> Row:
    # The names of an estimate's parts and variants are compounds.
    main = (
        f"{key} {EstimateCell(found)}" for key, found in check.estimates.items() if key.isalpha()
    )
    return {
        "Check": name,
        "Role": role_of(name, policy),
        "Outcome": check.outcome,
        "Items": check.counts.get("pairs", check.counts.get("items", "")),
        "Estimates [95%]": ", ".join(main),
    }


def _example(check: str, example: Example) -> Finding:
    def excerpt(text: str) -> str:
        line = one_line(text)
        return line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}…"

    sides = []
    for side in (example.left, example.right):
        score = side.label or ("no score" if side.score is None else f"{side.score:.2f}")
        line = f"{side.title:<6} {score}  {excerpt(side.text or side.reasoning or '')}"
        sides.append(Verbatim(line.rstrip()))
    system = f" of {example.system}" if example.system else ""
    unit = f"unit {example.unit} in " if example.unit else ""
    case = excerpt(f"{unit}{example.trajectory}{system} ({example.kind})")
    return Finding(f"Worst case for `{check}`: {case}", tone="muted", details=sides)
