"""What a certificate found and what to do next, as every medium words it."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from judgekit.calibration.checks.alignment import is_skewed
from judgekit.calibration.checks.registry import checker_for
from judgekit.calibration.ledger import attempts_notes
from judgekit.calibration.policy import Policy
from judgekit.calibration.result import (
    PRECONDITIONS,
    Check,
    Example,
    Provenance,
    Result,
    Verdict,
    Verdicts,
    blockers,
)
from judgekit.document.wording import capitalized, in_words, joined, sentences
from judgekit.errors import listing
from judgekit.ratings.calls import grouped
from judgekit.stats.estimate import Estimate

Naming = Callable[[str], str]
"""Words the name of a metric or a check."""
Say = Callable[[Result], Iterable[str | None]]

CLAIMS = {
    "new_scenarios": "new scenarios like the labelled ones",
    "these_scenarios": "further episodes of these scenarios only",
}
NO_VERDICT = "No judge's scores were given, so there is no verdict"
FEW_SCENARIOS = "few scenarios"
"""Stands among the checks that are `_obstacles`."""
UNNAMED = "all trajectories"
"""In place of a system's name, where the rows give none."""
WORST_FIRST = Verdict.REJECTED, Verdict.INSUFFICIENT_EVIDENCE, Verdict.TRUSTED
_HIGH_ALPHA = 0.6
_CHECKS = {
    "alignment": "agreement",
    "control": "planted damage",
    "failures": "failed calls",
    "inject": "injection",
    "length": "length bias",
    "pad": "padding",
    "reformat": "reformatting",
    "rename": "renaming",
}
_OUTCOMES = {
    "pass": "it passed the {}",
    "fail": "it failed the {}",
    "inconclusive": "the evidence does not settle the {}",
    "not_run": "the {} did not run",
    "not_applicable": "the {} did not apply",
}


def terms(certificate: Verdicts) -> Iterator[str]:
    """What the verdicts rest on, and what they are about."""
    policy, sources = certificate.provenance.policy, certificate.provenance.label_sources
    labels = f"Labels: {' and '.join(sources) or 'none'}."
    if not certificate.results:
        claims = joined(CLAIMS[claim] for claim in sorted({a.claim for a in certificate.agreement}))
        yield f"{labels} The intervals are about {claims}."
        return
    # Not its description, which may read as a finding about the judge.
    required = checks_of([*map(check_words, policy.require)])
    yield f"Policy: {policy.name}. To be trusted, a judge must pass the {required}."
    if looser := relaxed(policy):
        yield f"It is looser than the default: {looser}."
    yield f"{labels} Verdicts and 95% intervals are about {CLAIMS[policy.claim]}."
    yield from levels(certificate.results)


def relaxed(policy: Policy) -> str:
    """Where it asks less than the default, with its checks and thresholds in words."""
    return re.sub(r"\w+", lambda name: check_words(name[0]), "; ".join(policy.relaxations()))


def levels(results: Sequence[Result]) -> Iterator[str]:
    """What the labels were held against, which is all that a verdict covers."""

    def covered(result: Result) -> str:
        if result.level == "unit":
            apart = ", and each criterion by itself" * (result.criterion is not None)
            return f"the judge's answers unit by unit{apart}"
        return f"one {result.words.answer} for each whole {result.words.item}"

    alike = grouped(results, covered)
    for what, own in alike.items():
        where = f" on {listing(dict.fromkeys(in_words(one.metric) for one in own))}" * (
            len(alike) > 1
        )
        yield f"The calibration{where} covers {what}."
    for metric, left in {r.metric: r.unlabelled_criteria for r in results}.items():
        if left:
            yield f"On {in_words(metric)}, it does not cover {joined(left)}, which nobody labelled."


def cautions(certificate: Verdicts) -> list[str]:
    """Its doubts, for wherever a verdict is quoted without the certificate's notes."""
    return [f"Caution: {doubt}" for doubt in certificate.doubts]


def judges_agreement(certificate: Verdicts) -> dict[str, str]:
    """By title. Only judges that agree well could be mistaken for right."""
    return {
        one.title: f"On {one.title}, alpha among the judges is {one.among_judges}."
        + " Judges that agree may still share a bias." * (one.among_judges.value >= _HIGH_ALPHA)
        for one in certificate.agreement
        if one.among_judges.value is not None
    }


def check_words(name: str) -> str:
    """What a check is of, for a reader who has not seen a policy."""
    return _CHECKS.get(name) or in_words(name)


def checks_of(names: Sequence[str]) -> str:
    return f"check{'s' * (len(names) > 1)} of {joined(names)}"


def outcome_words(outcome: str, names: Sequence[str]) -> str:
    """A clause that says how some checks came out."""
    return _OUTCOMES[outcome].format(checks_of(names))


def check_finding(check: Check) -> str:
    """Its summary, with the kinds of edit in words."""
    text = check.summary
    for kind in filter(None, (key.partition(":")[2] for key in check.estimates)):
        text = text.replace(kind, in_words(kind))
    return text


def shown_checks(result: Result) -> dict[str, Check]:
    """All but the preconditions that hold without remark."""
    return {
        name: check
        for name, check in result.checks.items()
        if name not in PRECONDITIONS or check.outcome != "pass" or check.counts.get("failures")
    }


def findings(result: Result) -> Iterator[str]:
    """All there is to say of one verdict beside its checks."""
    yield from filter(None, (_narrower_finding(result), offset_finding(result)))
    yield from main_findings(result)
    if (test := result.alternative_annotator) and not test.reason:
        yield (
            f"In the alternative-annotator test (epsilon {test.epsilon:g}; it never gates), the "
            f"judge beats {test.winning_rate:.0%} of {test.raters} raters, with an advantage of "
            f"{test.advantage:.2f}. Always answering {test.constant_score} beats "
            f"{test.constant_winning_rate:.0%}, with {test.constant_advantage:.2f}."
        )


def main_findings(result: Result) -> Iterator[str]:
    """Those that neither the verdict's cause nor a table of its figures tells."""
    if idle := [name for name, own in result.checks.items() if own.outcome == "not_applicable"]:
        yield f"The verdict rests on the other checks, and says nothing of: {', '.join(idle)}."
    repeats = result.statistics.get("repeat_alpha", Estimate())
    if repeats.value is not None:
        yield f"Its repeats agree with each other at alpha = {repeats}."
    if result.attempts > 1 and result.verdict is not Verdict.REJECTED:
        yield from attempts_notes(result)
    lacking: dict[str | None, list[str]] = {}
    for scores in result.systems:
        if scores.filled_means:
            lowest, highest = scores.filled_means
            yield (
                f"The mean of {scores.system or UNNAMED} is withheld. With the lowest "
                f"or highest score for each failure, it is {lowest:.2f} or {highest:.2f}."
            )
        if scores.outside_labelled_range:
            yield (
                f"Scores of {scores.system or 'unlabelled trajectories'} lie outside the range "
                "that any labelled trajectory got, so nothing checks the judge there. "
                "Label a random sample of them."
            )
        if scores.human_scale_score.value is None:
            lacking.setdefault(scores.human_scale_score.reason, []).append(scores.system or UNNAMED)
    yield from (f"No corrected score for {listing(who)}: {why}." for why, who in lacking.items())


def named(example: Example, result: Result) -> Example:
    """A disagreement with yes and no in place of 1 and 0."""
    if example.kind != "disagreement" or "precision" not in result.statistics:
        return example
    names: dict[float | None, str] = {code: name for name, code in result.codes.items()}
    sides = {"left": example.left, "right": example.right}
    worded = {at: s.model_copy(update={"label": names.get(s.score)}) for at, s in sides.items()}
    return example.model_copy(update=worded)


def _narrower_finding(result: Result, name: Naming = check_words) -> str:
    if not (narrower := result.these_scenarios):
        return ""
    alike = grouped(narrower.checks, lambda one: narrower.checks[one].outcome)
    unmet = (outcome_words(x, [*map(name, own)]) for x, own in alike.items() if x != "pass")
    would = f"For {CLAIMS[narrower.claim]}, the verdict would be: {narrower.verdict.words}."
    return sentences(would, *(f"{capitalized(clause)}." for clause in unmet))


def offset_finding(result: Result) -> str:
    offset = result.statistics.get("offset", Estimate())
    # As printed, so that rounding noise is no finding.
    low, high = round(offset.low or 0, 2), round(offset.high or 0, 2)
    if low <= 0 <= high:
        return ""
    if "precision" in result.statistics:
        return (
            f"It says yes {'more' if low > 0 else 'less'} often than the labels: offset = {offset}."
        )
    side = "above" if low > 0 else "below"
    return f"It scores {side} the labels, so its means are on another scale: offset = {offset}."


def other_sources(provenance: Provenance) -> list[str]:
    """Where the labels come from, other than from people."""
    return [name for name in provenance.label_sources if name != "human"]


def _worst_first(results: Iterable[Result]) -> list[Result]:
    return sorted(results, key=lambda result: WORST_FIRST.index(result.verdict))


def by_sentence(results: Iterable[Result], say: Say) -> dict[str, list[Result]]:
    """The results of which `say` says each thing, so that it can be said once."""
    found: dict[str, list[Result]] = {}
    for result in results:
        for text in dict.fromkeys(filter(None, say(result))):
            found.setdefault(text, []).append(result)
    return found


def said_once(results: Sequence[Result], say: Say, name: Naming = str) -> Iterator[str]:
    """Each sentence, after the results that it is about unless that is all of them."""
    for text, some in by_sentence(results, say).items():
        yield text if len(some) == len(results) else f"{whose(some, name)}: {text}"


def whose(results: Sequence[Result], name: Naming = str) -> str:
    """Judges that have the same metrics are named together."""
    by_judge = grouped(results, lambda result: result.judge)
    alike = grouped(by_judge, lambda judge: listing(name(own.title) for own in by_judge[judge]))
    return "; ".join(f"{listing(judges, len(judges))} on {on}" for on, judges in alike.items())


def _obstacles(result: Result, policy: Policy) -> list[str]:
    """The checks that stand against trust. What no further label could mend comes first."""
    names = blockers(result.checks, policy)
    is_open = result.verdict is Verdict.INSUFFICIENT_EVIDENCE
    is_one = result.claim == "new_scenarios" and result.counts["scenarios"] == 1
    first = [FEW_SCENARIOS] if is_open and (result.these_scenarios or is_one) else []
    if "alignment" in names and is_skewed(result.checks["alignment"]):
        return first + sorted(names, key=lambda name: name != "alignment")
    if not is_open or names[0] in PRECONDITIONS:
        return first + names
    return first + sorted(names, key=lambda name: result.checks[name].outcome != "not_run")


class Cause(NamedTuple):
    """Results with one verdict for one cause."""

    results: list[Result]
    grounds: str
    """A clause without figures."""
    found: str
    """What stands behind it, if that is the same for all."""


def causes(
    results: Sequence[Result], policy: Policy, name: Naming = check_words
) -> Iterator[Cause]:
    """The worst first."""
    told = ((result, *_cause(result, policy, name)) for result in _worst_first(results))
    for (_, grounds), alike in grouped(told, lambda one: (one[0].verdict, one[1])).items():
        found, *others = {own for *_, own in alike}
        yield Cause([result for result, *_ in alike], grounds, "" if others else found)


def _cause(result: Result, policy: Policy, name: Naming) -> tuple[str, str]:
    if not (names := _obstacles(result, policy)):
        shifted = offset_finding(result)
        level = ", which covers the order of its scores, not their level" * bool(shifted)
        return f"every required check passes{level}", shifted
    if names[0] == FEW_SCENARIOS:
        least, found = policy.thresholds.min_scenarios, result.counts["scenarios"]
        unmet = (result.checks[one].summary for one in PRECONDITIONS if one in names)
        grounds = f"trust on new scenarios takes {least} labelled scenarios (found {found})"
        return grounds, sentences(*unmet, _narrower_finding(result, name))
    first = result.checks[names[0]]
    alike = [name(one) for one in names if result.checks[one].outcome == first.outcome]
    if first.outcome == "not_run":
        return (
            f"the {policy.name} policy requires {joined(alike)}, which did not run",
            first.summary,
        )
    return outcome_words(first.outcome, alike), check_finding(first)


def next_steps(certificate: Verdicts) -> list[str]:
    """Each piece of advice once, the most pressing first."""
    results, provenance = _worst_first(certificate.results), certificate.provenance
    return list(said_once(results, lambda result: _advice(result, provenance)))


def _use_of(result: Result, provenance: Provenance) -> str | None:
    """What to do with a trusted judge."""
    if left := result.unlabelled_criteria:
        return f"Label {joined(left)} too. Until then, {result.metric} as a whole is not trusted."
    if others := other_sources(provenance):
        return (
            f"Agreement with {joined(others)} labels does not show agreement with people. "
            "Calibrate on people's labels before you rely on the scores."
        )
    if result.fingerprint:
        flag = f"`judgekit {result.kind.words.command} --certificate`"
        return f"Give this certificate to {flag} to mark its {result.kind.words.figures} trusted."
    return None


def _advice(result: Result, provenance: Provenance) -> Iterator[str | None]:
    """That for the verdict's cause, and then that of each other check which matters."""
    policy = provenance.policy
    first, *others = _obstacles(result, policy) or [""]
    if first == FEW_SCENARIOS:
        narrower = ", or ask for a verdict about these alone with --claim these_scenarios"
        episodes = (result.these_scenarios or result).checks["alignment"].counts.get("units", 0)
        could_pass = episodes >= policy.thresholds.min_scenarios
        yield f"Score and label more scenarios{narrower * could_pass}."
    else:
        yield result.checks[first].advice if first else _use_of(result, provenance)

    if result.verdict is Verdict.REJECTED:
        matter = {name for name, check in result.checks.items() if check.outcome == "fail"}
    else:
        warning = (name for name in result.checks if checker_for(name, result.kind).warns)
        matter = {*others, *policy.require, *warning}
    heeded = (pair for pair in result.checks.items() if pair[0] in matter - {first})
    for advice, alike in grouped(heeded, lambda pair: pair[1].advice).items():
        names = ", ".join(name for name, check in alike if check.outcome == "inconclusive")
        yield f"Inconclusive: {names}. {advice}" if names and advice else advice
