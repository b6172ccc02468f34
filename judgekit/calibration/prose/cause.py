"""The one cause of a verdict, and the one thing to do about it."""

from dataclasses import dataclass, field

from judgekit.calibration.certificate import Assessment, Provenance, Result
from judgekit.calibration.policy import Policy
from judgekit.calibration.prose.findings import of_pairs, offset_finding, use_of
from judgekit.calibration.verdict import PRECONDITIONS, Verdict, blockers

_ON_LABELS = ("length", "self_preference")


@dataclass(frozen=True, kw_only=True)
class Cause:
    brief: str
    """Without figures, so that several results can share it."""
    detail: str = ""
    advice: str | None = None
    flags: dict[str, str] = field(default_factory=dict)
    """To calibrate again with, where that is the advice."""
    checks: tuple[str, ...] = ()
    """Those of which the detail leaves nothing to say."""


def cause_of(result: Result, provenance: Provenance) -> Cause:
    policy = provenance.policy
    if result.verdict is Verdict.TRUSTED:
        return _trusted(result, provenance)
    names = blockers(result.checks, policy)
    if result.verdict is not Verdict.REJECTED and names[0] not in PRECONDITIONS:
        # What no further label could mend comes first.
        if result.these_scenarios:
            return _few_scenarios(result, result.these_scenarios, policy)
        if missing := [name for name in names if result.checks[name].outcome == "not_run"]:
            return _not_run(result, missing, policy)
    check = result.checks[names[0]]
    return Cause(
        brief=f"`{names[0]}` {'fails' if check.outcome == 'fail' else 'is inconclusive'}.",
        detail=check.summary,
        advice=check.advice,
        checks=(names[0],),
    )


def _trusted(result: Result, provenance: Provenance) -> Cause:
    brief = "Every required check passes."
    if shifted := offset_finding(result):
        brief += " Trust covers the order of its scores, not their level, which is off."
    return Cause(brief=brief, detail=shifted or "", advice=use_of(result, provenance))


def _few_scenarios(result: Result, narrower: Assessment, policy: Policy) -> Cause:
    would = narrower.verdict.words
    if names := blockers(narrower.checks, policy):
        first = narrower.checks[names[0]].outcome
        same = ", ".join(name for name in names if narrower.checks[name].outcome == first)
        would += f" ({first.replace('_', ' ')}: {same})"
    return Cause(
        brief=f"Trust on new scenarios takes {policy.thresholds.min_scenarios} labelled "
        f"scenarios (found {result.counts['scenarios']}).",
        detail=f"For these scenarios alone, the evidence so far gives: {would}.",
        advice="Score and label more scenarios, or ask for a verdict about these alone.",
        flags={"--claim": "these_scenarios"},
    )


def _not_run(result: Result, missing: list[str], policy: Policy) -> Cause:
    check = result.checks[missing[0]]
    names = tuple(name for name, other in result.checks.items() if other == check)
    required = ", ".join(name for name in missing if name in names)
    uncallable = (result.fingerprint is None or of_pairs(result)) and missing[0] not in _ON_LABELS
    return Cause(
        brief=f"The {policy.name} policy requires {required}. {check.summary}",
        advice=check.advice,
        flags={"--policy": "recorded"} if uncallable else {},
        checks=names,
    )
