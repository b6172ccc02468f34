"""Differences between systems' means, with intervals that hold together."""

from collections.abc import Hashable, Sequence
from dataclasses import replace
from math import hypot

from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import claim_for, episode_mean
from judgekit.stats.multiplicity import bonferroni_level, holm
from judgekit.stats.ranks import Gap, ScenarioScores, paired_gap


def shared_gap(
    a: ScenarioScores, b: ScenarioScores, *, bounds: tuple[float, float]
) -> tuple[Gap, Claim]:
    """`a` less `b` on the scenarios that they share, under the claim that a mean would get."""
    shared = [name for name in a if name in b]
    sides = [_episodes(side, shared) for side in (a, b)]
    if all(claim_for(scenarios) == "new_scenarios" for _, scenarios in sides):
        return paired_gap(a, b, bounds=bounds), "new_scenarios"
    first, second = (episode_mean(*side, bounds=bounds) for side in sides)
    return Gap.tested(_welch(first, second), len(shared)), "these_scenarios"


def corrected(gaps: Sequence[Gap], *, span: float) -> list[Gap]:
    """With Bonferroni's intervals and Holm's p-values, among those that have a test."""
    p_values = [gap.p_value for gap in gaps if gap.p_value is not None]
    level, adjusted = bonferroni_level(len(p_values)), iter(holm(p_values).tolist())

    def widened(gap: Gap) -> Gap:
        own = gap.estimate
        if own.value is None or not own.standard_error or own.degrees_of_freedom is None:
            return gap
        estimate = Estimate.around(
            own.value,
            standard_error=own.standard_error,
            degrees_of_freedom=own.degrees_of_freedom,
            method=str(own.method),
            confidence_level=level,
        )
        return replace(gap, estimate=estimate.clipped(-span, span), adjusted_p_value=next(adjusted))

    return list(map(widened, gaps))


def _episodes(
    side: ScenarioScores, scenarios: Sequence[Hashable]
) -> tuple[list[float], list[Hashable]]:
    scores = [score for name in scenarios for score in side[name]]
    return scores, [name for name in scenarios for _ in side[name]]


def _welch(first: Estimate, second: Estimate) -> Estimate:
    """Once the scenarios are fixed, two systems' episodes are separate samples."""
    assert first.value is not None  # Both have an episode in each shared scenario.
    assert second.value is not None
    value = first.value - second.value
    spreads = [
        (side.standard_error, side.degrees_of_freedom)
        for side in (first, second)
        if side.standard_error and side.degrees_of_freedom
    ]
    if len(spreads) < 2:
        return Estimate(value=value, reason="one of the systems has only one episode")
    error = hypot(*(own for own, _ in spreads))
    return Estimate.around(
        value,
        standard_error=error,
        degrees_of_freedom=error**4 / sum(own**4 / degrees for own, degrees in spreads),
        method="episode jackknife",
    )
