"""A judge's score for each trajectory on one metric, and how sure of it the judge is."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgekit.calibration.calls import (
    Item,
    call_status,
    counted_call,
    grouped,
    item_of,
    scores_by_item,
    split_calls,
)
from judgekit.errors import InputError
from judgekit.ratings.row import Rating, Status

_ROUNDING = 1e-9


@dataclass(frozen=True, kw_only=True)
class Case:
    """One trajectory on one metric, as one judge saw it."""

    rows: list[Rating]
    """Of the call that counts: one row, or one for each agent."""
    score: float | None
    confidence: float | None

    @property
    def status(self) -> Status:
        return call_status(self.rows)

    def reaches(self, threshold: float | None) -> bool:
        if self.confidence is None or threshold is None:
            return False
        return self.confidence >= threshold


def agree(one: float, other: float, tolerance: float) -> bool:
    return abs(one - other) <= tolerance + _ROUNDING


def cases(rows: Sequence[Rating], tolerance: float) -> dict[Item, Case]:
    """From one judge's rows for one metric."""
    return {item: _case(own, tolerance) for item, own in grouped(rows, item_of).items()}


def require_confidence(found: dict[Item, Case], fix: str) -> None:
    scored = [case for case in found.values() if case.score is not None]
    if scored and all(case.confidence is None for case in scored):
        row = scored[0].rows[0]
        raise InputError(
            f"There is no telling how sure {row.rater} is on {row.metric}: its ratings have "
            f"neither probabilities nor repeats. {fix}"
        )


def _case(rows: list[Rating], tolerance: float) -> Case:
    calls = split_calls(rows)
    call = counted_call(calls)
    if not (scores := scores_by_item(rows).get(item_of(rows[0]))):
        return Case(rows=call, score=None, confidence=None)
    score, *repeated = scores
    masses = [_mass_near_score(row, tolerance) for row in call if row.score is not None]
    known = [mass for mass in masses if mass is not None]
    confidence = None
    if len(known) == len(masses):
        confidence = min(known)  # A mean of agents is as doubtful as the most doubtful of them.
    elif len(calls) > 1:  # A repeat that failed confirms nothing.
        confidence = sum(agree(score, other, tolerance) for other in repeated) / (len(calls) - 1)
    return Case(rows=call, score=score, confidence=confidence)


def _mass_near_score(row: Rating, tolerance: float) -> float | None:
    if not row.distribution or row.score is None:
        return None
    try:
        near = [p for at, p in row.distribution.items() if agree(float(at), row.score, tolerance)]
    except ValueError:
        raise InputError(
            f"The distribution that {row.rater} gives {row.trajectory!r} on {row.metric} has a "
            "key that is no number. Its keys must be values of the scale."
        ) from None
    return round(sum(near), 9)
