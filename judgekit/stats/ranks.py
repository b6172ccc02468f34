"""Which of several systems is better, by paired tests on the scenarios that they share."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from math import fsum
from typing import TypeAlias

import numpy as np

from judgekit.stats.arrays import Floats, numbered
from judgekit.stats.estimate import Estimate
from judgekit.stats.means import error_floor
from judgekit.stats.multiplicity import ERROR_RATE, holm

ScenarioScores: TypeAlias = Mapping[Hashable, Sequence[float]]
"""A system's episode scores by scenario, higher being better."""

POWER = 0.8


@dataclass(frozen=True, kw_only=True)
class Gap:
    """One system less another. Without an interval, it has no test and is not significant."""

    estimate: Estimate
    scenarios: int
    p_value: float | None = None
    """Two-sided, for this pair alone."""
    adjusted_p_value: float | None = None
    """After Holm's correction for the pairs that it was tested among."""
    detectable: float | None = None
    """The true gap that a test of this pair alone finds four times in five."""

    @classmethod
    def tested(cls, estimate: Estimate, scenarios: int) -> "Gap":
        from scipy.special import stdtr, stdtrit

        error, degrees = estimate.standard_error, estimate.degrees_of_freedom
        if estimate.value is None or not error or degrees is None:
            return cls(estimate=estimate, scenarios=scenarios)
        p_value = float(2 * stdtr(degrees, -abs(estimate.value) / error))
        return cls(
            estimate=estimate,
            scenarios=scenarios,
            p_value=p_value,
            adjusted_p_value=p_value,
            # Miller (arXiv 2411.00640), with t in place of z.
            detectable=float(stdtrit(degrees, (1 - ERROR_RATE / 2, POWER)).sum() * error),
        )

    @property
    def significant(self) -> bool:
        return self.adjusted_p_value is not None and self.adjusted_p_value < ERROR_RATE

    @property
    def ahead(self) -> bool:
        """Whether the first system has the higher score, significantly or not."""
        return (self.estimate.value or 0) > 0


@dataclass(frozen=True, kw_only=True)
class Ranking:
    ranges: dict[str, tuple[int, int]]
    """Each system's best and worst rank."""
    gaps: dict[tuple[str, str], Gap]
    """The first less the second. Each pair is here once, in the order of the systems given."""

    @classmethod
    def of(cls, systems: Iterable[str], gaps: Mapping[tuple[str, str], Gap]) -> "Ranking":
        """A system gives up a rank only to one that beats it after Holm's correction."""
        tested = {pair: gap.p_value for pair, gap in gaps.items() if gap.p_value is not None}
        adjusted = dict(zip(tested, holm(list(tested.values())).tolist(), strict=True))
        gaps = {pair: replace(g, adjusted_p_value=adjusted.get(pair)) for pair, g in gaps.items()}
        best = dict.fromkeys(systems, 1)
        worst = dict.fromkeys(best, len(best))
        for (first, second), gap in gaps.items():
            if gap.significant:
                worst[first if gap.ahead else second] -= 1
                best[second if gap.ahead else first] += 1
        return cls(ranges={name: (best[name], worst[name]) for name in best}, gaps=gaps)


def paired_gap(a: ScenarioScores, b: ScenarioScores, *, bounds: tuple[float, float]) -> Gap:
    """`a` less `b`: the t interval on the differences of their shared scenarios' means."""
    return next(_gaps(*_tabulated([a, b]), bounds))


def rank_ranges(systems: Mapping[str, ScenarioScores], *, bounds: tuple[float, float]) -> Ranking:
    means, counts = _tabulated(list(systems.values()))
    gaps = (gap for i in range(len(systems)) for gap in _gaps(means[i:], counts[i:], bounds))
    return Ranking.of(systems, dict(zip(combinations(systems, 2), gaps, strict=True)))


def resubmission_level(resubmission: int) -> float:
    """The one-sided level for a team's k-th entry after its first. All of them sum to 0.05."""
    if resubmission < 1:
        raise ValueError(f"Resubmissions count from 1, not from {resubmission}.")
    return ERROR_RATE / (resubmission * (resubmission + 1))


def advances(
    new: ScenarioScores, best: ScenarioScores, *, resubmission: int, bounds: tuple[float, float]
) -> bool:
    """Whether an entry replaces its team's best. A team's second entry is resubmission 1."""
    level, gap = resubmission_level(resubmission), paired_gap(new, best, bounds=bounds)
    return gap.ahead and gap.p_value is not None and gap.p_value / 2 < level


def _tabulated(systems: Sequence[ScenarioScores]) -> tuple[Floats, Floats]:
    """The means and the episode counts, with a row per system and a column per scenario."""
    columns = numbered(name for system in systems for name in system)
    rows = np.repeat(np.arange(len(systems)), [len(system) for system in systems])
    cells = [scores for system in systems for scores in system.values()]
    sums, counts = np.zeros((2, len(systems), columns.max(initial=-1) + 1))
    sums[rows, columns], counts[rows, columns] = list(map(fsum, cells)), list(map(len, cells))
    return sums / np.maximum(counts, 1), counts


def _gaps(means: Floats, counts: Floats, bounds: tuple[float, float]) -> Iterator[Gap]:
    """The first system against each of the others.

    The jackknife of a plain mean is the t interval, so all the rows are done at once as that.
    """
    shared = (counts[0] > 0) & (counts[1:] > 0)
    sizes = shared.sum(axis=1)
    divisor = np.maximum(sizes, 1)
    own, other = ((side * shared).sum(axis=1) / divisor for side in (means[0], means[1:]))
    episodes = ((side * shared).sum(axis=1) for side in (counts[0], counts[1:]))
    deviations = (means[0] - means[1:] - (own - other)[:, None]) * shared
    errors = np.sqrt((deviations**2).sum(axis=1) / divisor / np.maximum(sizes - 1, 1))
    span = bounds[1] - bounds[0]
    columns = (column.tolist() for column in (sizes, errors, own, other, *episodes))
    for size, error, a, b, a_count, b_count in zip(*columns, strict=True):
        if not size:
            estimate = Estimate.undefined("the systems share no scenario")
        elif size == 1:
            estimate = Estimate(value=a - b, reason="the systems share only one scenario")
        else:
            floors = error_floor(a, a_count, bounds), error_floor(b, b_count, bounds)
            estimate = Estimate.around(
                a - b,
                standard_error=max(error, *floors),
                degrees_of_freedom=float(size - 1),
                method="scenario jackknife",
            ).clipped(-span, span)
        yield Gap.tested(estimate, size)
