"""Mean scores: episodes are averaged within a scenario, then scenarios are averaged."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.arrays import Floats
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim, Jackknifed, Units

FEW_SCENARIOS = 10
"""Below this, the claim about these scenarios only is offered too."""


def claim_for(scenarios: Sequence[Hashable]) -> Claim:
    """From each episode's scenario: few scenarios with reruns speak for themselves only."""
    few = len(set(scenarios)) < min(FEW_SCENARIOS, len(scenarios))
    return "these_scenarios" if few else "new_scenarios"


def scenario_mean(
    scores: ArrayLike, scenarios: Iterable[Hashable], *, bounds: tuple[float, float]
) -> Estimate:
    """The mean to expect on new scenarios like these."""
    return mean_score(scores, scenarios, bounds=bounds, claim="new_scenarios")


def episode_mean(
    scores: ArrayLike, scenarios: Iterable[Hashable], *, bounds: tuple[float, float]
) -> Estimate:
    """The mean to expect on further episodes of these scenarios only."""
    return mean_score(scores, scenarios, bounds=bounds, claim="these_scenarios")


def mean_score(
    scores: ArrayLike, scenarios: Iterable[Hashable], *, bounds: tuple[float, float], claim: Claim
) -> Estimate:
    values, names = np.asarray(scores, dtype=float), list(scenarios)
    episodes = Counter(names)
    weights = np.array([1 / episodes[name] for name in names])
    mean = weighted_mean(values, weights, Units.of(names, claim))
    return mean.estimate(floor=error_floor(mean.values[0], len(values), bounds)).clipped(*bounds)


def error_floor(mean: float, count: float, bounds: tuple[float, float]) -> float:
    """The least standard error of a mean: the pull of one more score at the far end of the scale.

    A small sample can miss the rare far scores, and would then look certain.
    """
    return float(max(mean - bounds[0], bounds[1] - mean) / max(count, 1))


def weighted_mean(values: Floats, weights: Floats, units: Units) -> Jackknifed:
    return units.jackknife([values * weights, weights], np.divide, undefined="there are no scores")
