"""A result from format 1, whose rule was looser, held to today's rule by its stored figures."""

from math import sqrt
from typing import TypeVar

from judgekit.calibration.checks.alignment import OBSERVED, PROVEN, ceiling, measured_alpha
from judgekit.calibration.checks.registry import StoredCheck, checker_for
from judgekit.calibration.ledger import Turn
from judgekit.calibration.policy import Policy, Thresholds
from judgekit.calibration.result import Assessment, Check, Result, decide
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate

_Assessed = TypeVar("_Assessed", bound=Assessment)
_AGAIN = "Run `judgekit calibrate` again."
_FOUND = {
    "fail": "This certificate is from an earlier rule. Under today's, its figures reject the judge",
    "inconclusive": "This certificate is from an earlier rule. Under today's, its figures decide "
    "nothing",
}


def reworked(result: Result, policy: Policy) -> Result:
    narrower = result.these_scenarios and _assessed(result.these_scenarios, result, policy)
    return _assessed(result, result, policy).model_copy(update={"these_scenarios": narrower})


def _assessed(one: _Assessed, result: Result, policy: Policy) -> _Assessed:
    if one.verdict != decide(one.checks, policy):
        return one  # It was edited, and is refused as it stands.
    checks, bars = dict(one.checks), policy.thresholds
    if "alignment" in checks:
        checks["alignment"] = _alignment(checks["alignment"], result, bars)
    if (length := checks.get("length")) and length.outcome == "inconclusive":
        found = checker_for("length", result.kind).recheck(StoredCheck(length, result, bars))
        checks["length"] = length.model_copy(update={"withholds": found.withholds})
    return one.model_copy(update={"checks": checks, "verdict": decide(checks, policy)})


def _alignment(old: Check, result: Result, bars: Thresholds) -> Check:
    """What did not pass then never does now, as the figures may not have been the cause."""
    labels = result.histograms.get("human", {}).values()
    counts = {"labels": sum(labels), "unusual_labels": sum(labels) - max(labels, default=0)}
    estimates = old.estimates | _margins(old, result, bars)
    check = old.model_copy(update={"estimates": estimates, "counts": old.counts | counts})
    found = checker_for("alignment", result.kind).recheck(StoredCheck(check, result, bars))
    # That rule also rejected on an alpha from too few items.
    stands = {
        "pass": found.outcome == "pass",
        "fail": not old.counts.get("rated_twice") or measured_alpha(old),
    }
    outcome = old.outcome if stands.get(old.outcome, True) else "inconclusive"
    if (outcome := "fail" if found.outcome == "fail" else outcome) == old.outcome:
        return check
    summary = f"{_FOUND[outcome]}. It said: {old.summary}"
    words = {"outcome": outcome, "summary": summary, "advice": _AGAIN, "needed": None}
    return check.model_copy(update=words)


def _margins(old: Check, result: Result, bars: Thresholds) -> dict[str, Estimate]:
    """Each lies between r and a contrast that is stored, so its error is at most the larger."""
    r = old.estimates.get(result.kind.association_statistic, Estimate())
    if r.value is None or r.standard_error is None or not r.degrees_of_freedom:
        return {}
    alpha = found.value if (found := measured_alpha(old)) else None
    least = sqrt(bars.alpha_floor if alpha is None else max(alpha, 0))
    # Not knowing how the attempts were spread, take this one for the last.
    strict = 1 - Turn(earlier=max(result.attempts - 1, 0)).level
    margins = {}
    for name, contrast, bar, confidence in (
        (PROVEN, "proven_margin", bars.proven_of_ceiling * ceiling(alpha, bars), strict),
        (OBSERVED, "observed_margin", bars.observed_of_ceiling * least, CONFIDENCE_LEVEL),
    ):
        stored = r if alpha is None else old.estimates.get(contrast, Estimate())
        if stored.standard_error is None:
            return {}
        margins[name] = Estimate.around(
            r.value - bar,
            standard_error=max(r.standard_error, stored.standard_error),
            degrees_of_freedom=r.degrees_of_freedom,
            method="from stored figures",
            confidence_level=confidence,
        )
    return margins
