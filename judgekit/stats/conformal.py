"""Guarantees from held-out data: prediction ranges, and thresholds that bound a risk.

Thresholds are tested in a fixed order and the first miss ends the walk, so that trying many needs
no correction (Jung et al., Trust or Escalate).
"""

import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.estimate import numbered
from judgekit.stats.means import exact_bounds

_ROUNDING = 1e-9  # In floats 100 * 0.55 exceeds 55, which would cost a rank.

THRESHOLDS = (0.9999, 0.999, 0.995, 0.99, 0.98, 0.97, *(step / 20 for step in range(19, -1, -1)))


def conformal_radius(
    residuals: ArrayLike, *, level: float, groups: Iterable[Hashable] | None = None
) -> float:
    """How far from a prediction the next outcome lies at most, with probability `level`.

    It is the ceil((n + 1) * level)-th smallest absolute residual, and infinite where that rank
    exceeds n. The residuals must be held out, and exchangeable with the next one.

    With `groups`, the next outcome is of a new group: n counts the groups, and the residuals of
    each share one rank (hierarchical conformal prediction).
    """
    if not 0 < level < 1:
        raise ValueError(f"The level must lie between 0 and 1, not {level}.")
    errors = np.abs(np.asarray(residuals, dtype=float)).ravel()
    if np.isnan(errors).any():
        raise ValueError("A residual is not a number.")
    group = np.arange(errors.size) if groups is None else numbered(groups)
    sizes, order = np.bincount(group), np.argsort(errors)
    ranks = np.cumsum(1 / sizes[group[order]])
    reached = np.searchsorted(ranks, (len(sizes) + 1) * level - _ROUNDING)
    return float(errors[order[reached]]) if reached < errors.size else math.inf


@dataclass(frozen=True)
class Step:
    """One threshold that was tested. Its counts are in scenarios, and so may be fractions."""

    threshold: float
    accepted: float
    disagreed: float
    upper_bound: float
    qualifies: bool


def fewest_trials(max_disagreement: float, confidence_level: float) -> float:
    """With fewer than this, not even a record without a fault keeps the bound under the limit."""
    return math.log(1 - confidence_level) / math.log(1 - max_disagreement)


def walk(
    confidences: ArrayLike,
    disagrees: ArrayLike,
    weights: ArrayLike,
    *,
    max_disagreement: float,
    confidence_level: float,
) -> list[Step]:
    """The steps from strict to loose, up to the first miss. A NaN confidence is never accepted."""
    weight = np.asarray(weights, float)
    accepts = np.asarray(confidences, float) >= np.array(THRESHOLDS)[:, None]
    trials, events = accepts @ weight, accepts @ (weight * np.asarray(disagrees, bool))
    # The start looks at no outcome. At the very fewest trials one slip would end the walk, so it
    # starts further on where the labels allow.
    fewest = fewest_trials(max_disagreement, confidence_level)
    start = max(fewest, min(trials[-1] / 3, 4 * fewest))
    steps = []
    for threshold, accepted, disagreed in zip(THRESHOLDS, trials, events, strict=True):
        if accepted < start:
            continue
        _, bound = exact_bounds(disagreed, accepted, confidence_level)
        qualifies = bound <= max_disagreement
        steps.append(Step(threshold, float(accepted), float(disagreed), bound, qualifies))
        if not qualifies:
            break
    return steps


def loosest(steps: Sequence[Step]) -> float | None:
    """The threshold that a walk allows. None accepts nothing."""
    return min((step.threshold for step in steps if step.qualifies), default=None)
