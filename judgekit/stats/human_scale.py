"""What people would score a system, from the judge's scores and a random sample of labels.

The estimator is PPI++ (arXiv 2311.01453). Its published interval takes items as independent, so
the interval here is the scenario jackknife, with the judge's weight refitted in each replicate.
"""

from collections import Counter
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.arrays import Floats, centred, variance
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.means import FEW_SCENARIOS, error_floor


@dataclass(frozen=True, kw_only=True)
class LabelledScores:
    """One system's episodes. A label is NaN where there is none."""

    scores: Floats
    labels: Floats
    scenarios: list[Hashable]

    @classmethod
    def of(cls, scores: ArrayLike, labels: ArrayLike, scenarios: Iterable[Hashable]) -> Self:
        return cls(
            scores=np.asarray(scores, float),
            labels=np.asarray(labels, float),
            scenarios=list(scenarios),
        )

    def within(self, scenarios: Collection[Hashable]) -> Self:
        kept = [i for i, name in enumerate(self.scenarios) if name in scenarios]
        return self.of(self.scores[kept], self.labels[kept], (self.scenarios[i] for i in kept))

    @property
    def labelled_scenarios(self) -> int:
        return len({self.scenarios[i] for i in np.flatnonzero(~np.isnan(self.labels))})


def human_scale_mean(
    scores: ArrayLike,
    labels: ArrayLike,
    scenarios: Iterable[Hashable],
    *,
    bounds: tuple[float, float],
) -> Estimate:
    """One system's mean on new scenarios. `labels` are its own, and NaN where there is none."""
    system = LabelledScores.of(scores, labels, scenarios)
    labelled = system.labelled_scenarios
    if not labelled:
        return Estimate.undefined("the system has no labels")
    if labelled < FEW_SCENARIOS:
        return Estimate.undefined(
            f"it needs labels in {FEW_SCENARIOS} scenarios, and the system has them in {labelled}"
        )
    mean = _corrected_mean(system, Units.of(system.scenarios))
    floor = _floor(mean, system, bounds)
    return mean.estimate(floor=floor, degrees_of_freedom=labelled - 1).clipped(*bounds)


def human_scale_gap(
    a: LabelledScores, b: LabelledScores, *, bounds: tuple[float, float]
) -> Estimate:
    """`a` less `b` on the scenarios that they share, each corrected with its own labels."""
    shared = set(a.scenarios) & set(b.scenarios)
    a, b = a.within(shared), b.within(shared)
    labelled = min(a.labelled_scenarios, b.labelled_scenarios)
    if labelled < FEW_SCENARIOS:
        return Estimate.undefined(
            f"each system needs labels in {FEW_SCENARIOS} of the scenarios that they share, "
            f"and one has them in {labelled}"
        )
    units, split = Units.of(a.scenarios + b.scenarios), len(a.scenarios)
    first, second = (
        _corrected_mean(system, Units(of_item=own, strata=units.strata, name=units.name))
        for system, own in ((a, units.of_item[:split]), (b, units.of_item[split:]))
    )
    floor, span = max(_floor(first, a, bounds), _floor(second, b, bounds)), bounds[1] - bounds[0]
    gap = (first - second).estimate(floor=floor, degrees_of_freedom=labelled - 1)
    return gap.clipped(-span, span)


def _corrected_mean(system: LabelledScores, units: Units) -> Jackknifed:
    """The labels' mean, moved by how far the judge finds the labelled episodes from the rest.

    The judge's weight is fitted, between 0 for the labels alone and 1 for classical PPI.
    """
    episodes = Counter(system.scenarios)
    every = np.array([1 / episodes[name] for name in system.scenarios])
    known = every * ~np.isnan(system.labels)
    f, y = centred(system.scores), np.nan_to_num(system.labels)

    def corrected(
        total: Floats, all_f: Floats, n: Floats, sf: Floats, sy: Floats, sff: Floats, sfy: Floats
    ) -> Floats:
        spread, covariance = variance(n, sf, sff), sfy / n - sf * sy / n**2
        weight = np.where(spread > 0, np.clip(covariance / spread, 0, 1), 0)
        return sy / n + weight * (all_f / total - sf / n)

    columns = [every, every * f, known, known * f, known * y, known * f * f, known * f * y]
    return units.jackknife(columns, corrected, undefined="the system has no labels")


def _floor(mean: Jackknifed, system: LabelledScores, bounds: tuple[float, float]) -> float:
    return error_floor(mean.values[0], int((~np.isnan(system.labels)).sum()), bounds)
