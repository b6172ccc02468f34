"""The loosest confidence at which a judge's disagreement with people stays under a limit.

Thresholds are tested in a fixed order and the first miss ends the walk, so that trying many needs
no correction (Jung et al., Trust or Escalate).
"""

import math
from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.arrays import Floats
from judgekit.stats.proportions import exact_bounds

THRESHOLDS = (0.9999, 0.999, 0.995, 0.99, 0.98, 0.97, *(step / 20 for step in range(19, -1, -1)))


@dataclass(frozen=True, kw_only=True)
class Step:
    """One threshold that was tested. Its counts are in scenarios, and so may be fractions."""

    threshold: float
    accepted: float
    disagreed: float
    upper_bound: float
    qualifies: bool


def scenario_weights(scenarios: Sequence[Hashable]) -> Floats:
    """Items of one scenario may err together, so that between them they count as one trial."""
    sizes = Counter(scenarios)
    return np.array([1 / sizes[scenario] for scenario in scenarios], float)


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
        step = Step(
            threshold=threshold,
            accepted=float(accepted),
            disagreed=float(disagreed),
            upper_bound=bound,
            qualifies=bound <= max_disagreement,
        )
        steps.append(step)
        if not step.qualifies:
            break
    return steps


def loosest(steps: Sequence[Step]) -> float | None:
    """The threshold that a walk allows. None accepts nothing."""
    return min((step.threshold for step in steps if step.qualifies), default=None)
