"""A certificate in the terminal: the verdicts, each one's checks, and what to do next."""

from judgekit.calibration.certificate import Certificate, Provenance, Result
from judgekit.calibration.findings import (
    findings,
    human_scale_note,
    next_steps,
    of_pairs,
    shown_checks,
    terms,
)
from judgekit.calibration.policy import Policy
from judgekit.calibration.verdict import Check, Example, role_of
from judgekit.errors import listing
from judgekit.stats.estimate import Estimate
from judgekit.terminal import print_list, print_table, say

_STYLES = {"trusted": "green", "rejected": "red", "insufficient_evidence": "yellow"}
_IDLE = {"not_run": "Not run", "not_applicable": "Not applicable"}
_EXCERPT = 120


def print_certificate(certificate: Certificate) -> None:
    for line in terms(certificate):
        say(line)
    for result in certificate.results:
        _print_result(result, certificate.provenance)
    among_judges = [
        f"{agreement.metric}: alpha = {agreement.among_judges}"
        for agreement in certificate.agreement
        if agreement.among_judges.value is not None
    ]
    print_list("Agreement among the judges, who may also share a bias", among_judges)
    print_list("Notes", certificate.notes)
    print_list("What to do next", next_steps(certificate))
    print_table(
        ("Metric", "Judge", "Items", "Judge's r", "Labels' alpha", "Verdict"),
        map(_verdict_row, certificate.results),
    )


def _verdict_row(result: Result) -> tuple[str, ...]:
    return (
        result.metric,
        result.judge,
        str(result.counts["items"]),
        _brief(result.statistics.get("kappa" if result.labels else "pearson")),
        _brief(result.statistics.get("human_alpha")),
        result.verdict.words,
    )


def _print_result(result: Result, provenance: Provenance) -> None:
    verdict, checks, policy = result.verdict, shown_checks(result), provenance.policy
    say(f"\n{result.judge} on {result.metric}: {verdict.words}", style=_STYLES[verdict])
    ran = {name: check for name, check in checks.items() if check.outcome not in _IDLE}
    print_table(
        ("Check", "Role", "Outcome", "Estimate [95%]", "To settle"),
        (_check_row(name, check, policy) for name, check in ran.items()),
    )
    for name, check in ran.items():
        if check.outcome != "pass" or name == "failures":
            say(f"  {name}: {check.summary}")
            if check.examples:
                _print_example(check.examples[0])
    reasons: dict[tuple[str, str], list[str]] = {}
    for name, check in checks.items():
        if name not in ran:
            reasons.setdefault((_IDLE[check.outcome], check.summary), []).append(name)
    for (lead, reason), names in reasons.items():
        say(f"  {lead}: {', '.join(names)}. {reason}")
    for line in findings(result):
        say(f"  {line}")
    _print_systems(result, provenance)


def _print_systems(result: Result, provenance: Provenance) -> None:
    if of_pairs(result):
        return
    names = [scores.system or "all" for scores in result.systems]
    lacking: dict[str | None, list[str]] = {}
    for name, scores in zip(names, result.systems, strict=True):
        if scores.human_scale_score.value is None:
            lacking.setdefault(scores.human_scale_score.reason, []).append(name)
    if any(scores.human_scale_score.value is not None for scores in result.systems):
        scale = "Human" if provenance.label_sources == ("human",) else "Label"
        print_table(
            ("System", "Judge score [95%]", f"{scale}-scale score [95%]"),
            (
                (name, _brief(scores.judge_score), _brief(scores.human_scale_score))
                for name, scores in zip(names, result.systems, strict=True)
            ),
        )
        say(f"  {human_scale_note(provenance)}")
    for reason, systems in lacking.items():
        say(f"  No human-scale score for {listing(systems)}: {reason}.")


def _check_row(name: str, check: Check, policy: Policy) -> tuple[str, ...]:
    role = role_of(name, policy)
    headline = next((f"{key} {_brief(found)}" for key, found in check.estimates.items()), "")
    return (
        name,
        role,
        check.outcome,
        headline,
        f"about {check.needed:,} more" if check.needed else "",
    )


def _print_example(example: Example) -> None:
    system = f" of {example.system}" if example.system else ""
    say(_one_line(f"{example.trajectory}{system} ({example.kind})", "    Worst: "), style="dim")
    for side in (example.left, example.right):
        score = side.label or ("no score" if side.score is None else f"{side.score:.2f}")
        say(_one_line(side.text or side.reasoning or "", f"      {side.title:<6} {score}  "))


def _one_line(text: str, lead: str) -> str:
    line = " ".join(text.split())
    return (lead + (line if len(line) <= _EXCERPT else f"{line[:_EXCERPT]}…")).rstrip()


def _brief(estimate: Estimate | None) -> str:
    if estimate is None or estimate.value is None:
        return "undefined"
    return f"{estimate.value:z.2f} [none]" if estimate.low is None else str(estimate)
