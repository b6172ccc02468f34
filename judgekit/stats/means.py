"""Means and rates with intervals, and means corrected by people's labels.

The correction is PPI++ (arXiv 2311.01453). Its published interval takes items as independent, so
the interval here is the scenario jackknife, with the judge's weight refitted in each replicate.
"""

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import hypot
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.estimate import (
    CONFIDENCE_LEVEL,
    Estimate,
    Floats,
    centred,
    denoised,
    numbered,
    variance,
)
from judgekit.stats.jackknife import Claim, Jackknifed, Units

FEW_SCENARIOS = 10
"""Below this, the claim about these scenarios only is offered too."""
UNBOUNDED = 10**9
"""A scale that reaches this has no upper end, as minutes have none."""
NO_SPREAD = "all values are the least possible, and the scale has no upper end"
NO_LABELS = "the system has no labels"
_LIMITS = ("low", "high", "lower_bound", "upper_bound")
_BEYOND_CHANCE = 4
"""In standard errors."""


def mean_score(
    scores: ArrayLike, scenarios: Iterable[Hashable], *, bounds: tuple[float, float], claim: Claim
) -> Estimate:
    """The mean in which every scenario weighs the same, with the interval of this claim."""
    values, names = np.asarray(scores, dtype=float), list(scenarios)
    mean = weighted_mean(values, scenario_weights(names), Units.of(names, claim))
    ends = reached(bounds, values)
    if ends[0] == ends[1] and len(values) > 1:
        return Estimate(value=float(ends[0]), reason=NO_SPREAD)
    return mean.estimate(floor=error_floor(mean.values[0], len(values), ends)).clipped(*bounds)


def reached(bounds: tuple[float, float], values: ArrayLike) -> tuple[float, float]:
    """The ends for `error_floor`. Without an upper one, twice the largest value stands in.

    Such amounts have a long tail, and the largest value alone gives intervals that are too narrow.
    """
    if bounds[1] < UNBOUNDED:
        return bounds
    return bounds[0], 2 * float(np.max(values, initial=bounds[0])) - bounds[0]


def scenario_mean(
    scores: ArrayLike, scenarios: Iterable[Hashable], *, bounds: tuple[float, float]
) -> Estimate:
    """The mean to expect on new scenarios like these."""
    return mean_score(scores, scenarios, bounds=bounds, claim="new_scenarios")


def claim_for(scenarios: Sequence[Hashable]) -> Claim:
    """From each episode's scenario: few scenarios with reruns speak for themselves only."""
    few = len(set(scenarios)) < min(FEW_SCENARIOS, len(scenarios))
    return "these_scenarios" if few else "new_scenarios"


def scenario_weights(scenarios: Sequence[Hashable]) -> Floats:
    """Items of one scenario may err together, so that between them they count as one trial."""
    sizes = Counter(scenarios)
    return np.array([1 / sizes[scenario] for scenario in scenarios], float)


def error_floor(mean: float, count: float, bounds: tuple[float, float]) -> float:
    """The least standard error of a mean: the pull of one more score at the far end of the scale.

    A small sample can miss the rare far scores, and would then look certain.
    """
    return float(max(mean - bounds[0], bounds[1] - mean) / max(count, 1))


def weighted_mean(values: Floats, weights: Floats, units: Units) -> Jackknifed:
    return units.jackknife([values * weights, weights], np.divide, undefined="there are no scores")


def exact_bounds(
    events: float, trials: float, confidence_level: float = CONFIDENCE_LEVEL
) -> tuple[float, float]:
    """Clopper and Pearson's lower and upper bound, each one-sided."""
    from scipy.special import betaincinv

    others = trials - events
    lower = betaincinv(events, others + 1, 1 - confidence_level) if events > 0 else 0.0
    upper = betaincinv(events + 1, others, confidence_level) if others > 0 else 1.0
    return float(lower), float(upper)


def on_logit(plain: Estimate, bounds: tuple[float, float] = (0, 1)) -> Estimate:
    """A rate's t interval, taken on the logit so that it reaches further towards the middle."""
    from scipy.special import expit, logit

    if plain.value is None or not plain.standard_error:
        return plain.clipped(*bounds)
    least, span = bounds[0], bounds[1] - bounds[0]
    if 0 < (value := float(denoised(np.clip([(plain.value - least) / span], 0, 1))[0])) < 1:
        steps = (np.array([getattr(plain, name) for name in _LIMITS]) - plain.value) / span
        shares = expit(logit(value) + steps / value / (1 - value)).tolist()
    else:  # It has no logit. The error is the pull of one trial, which tells their number.
        trials, level = span / plain.standard_error, plain.confidence_level
        sides = ((1 + level) / 2, level)
        shares = [end for side in sides for end in exact_bounds(value * trials, trials, side)]
    limits = {name: least + span * share for name, share in zip(_LIMITS, shares, strict=True)}
    return replace(plain, **limits).clipped(*bounds)


def opposite(gap: Estimate) -> Estimate:
    """B less A, from A less B."""
    ends = {"low": gap.high, "high": gap.low}
    ends |= {"value": gap.value, "lower_bound": gap.upper_bound, "upper_bound": gap.lower_bound}
    negated: dict[str, Any] = {name: 0 - end for name, end in ends.items() if end is not None}
    return replace(gap, **negated)


def paired_difference(
    gained: float, lost: float, pairs: int, confidence_level: float = CONFIDENCE_LEVEL
) -> Estimate:
    """The share of pairs with an event on the first side only, less that on the second only.

    The exact bounds of the two shares are combined by recovering a variance from each (MOVER).
    With nothing `lost`, the upper bound is the exact one for `gained`.
    """
    if not pairs:
        return Estimate.undefined("there are no pairs")
    first, second = gained / pairs, lost / pairs
    # A pair cannot be in both counts, so they are negatively correlated.
    opposed = np.sqrt(first * second / ((1 - first) * (1 - second))) if gained and lost else 0.0

    def reach(one: float, other: float) -> float:
        return float(np.sqrt(one**2 + other**2 + 2 * opposed * one * other))

    def bounds(level: float) -> tuple[float, float]:
        first_low, first_high = exact_bounds(gained, pairs, level)
        second_low, second_high = exact_bounds(lost, pairs, level)
        return (
            max(first - second - reach(first - first_low, second_high - second), -1.0),
            min(first - second + reach(first_high - first, second - second_low), 1.0),
        )

    low, high = bounds((1 + confidence_level) / 2)
    lower_bound, upper_bound = bounds(confidence_level)
    return Estimate(
        value=first - second,
        low=low,
        high=high,
        lower_bound=lower_bound,
        upper_bound=upper_bound,
        confidence_level=confidence_level,
        method="exact paired proportions",
    )


class LabelledScores(NamedTuple):
    """One system's answers to one question, be they of episodes or of units."""

    scores: ArrayLike
    labels: ArrayLike
    """NaN where there is none."""
    scenarios: Sequence[Hashable]
    weights: ArrayLike = 1.0
    """Of each label: one over its chance of being drawn."""
    pulls: ArrayLike = 1.0
    """How far its episode's score moves where an answer is higher by 1. All have one sign."""


@dataclass(frozen=True, kw_only=True)
class _Question:
    """`LabelledScores` as sums by scenario, which is all that a jackknife needs."""

    sums: Floats
    """A row for each sum, and a column for each scenario."""
    centre: float
    two_answers: bool
    """Yes and no. The judge's weight may then be negative, and so stratifies by them."""
    bounds: tuple[float, float]

    @classmethod
    def of(
        cls, own: LabelledScores, episodes: Mapping[Hashable, int], bounds: tuple[float, float]
    ) -> Self:
        places = {name: at for at, name in enumerate(episodes)}
        at = np.array([places[name] for name in own.scenarios], np.intp)
        scores, labels = np.asarray(own.scores, float), np.asarray(own.labels, float)
        every = np.divide(own.pulls, np.array([*episodes.values()], float)[at])
        drawn, centre = np.where(np.isnan(labels), 0, own.weights), float(scores.mean())
        known, f, y = every * drawn, centred(scores), np.nan_to_num(labels - centre)
        rows = [every, every * f, known, known * f, known * y, known * f * f, known * f * y]
        rows += [drawn, drawn**2, every * f * f]
        return cls(
            sums=np.array([np.bincount(at, row, len(places)) for row in rows]),
            centre=centre,
            two_answers=set(scores.tolist()) == set(bounds) == {0, 1},
            bounds=bounds,
        )

    @property
    def labelled_scenarios(self) -> int:
        return int(np.count_nonzero(self.sums[7]))

    @property
    def labels(self) -> float:
        """Their effective number."""
        return float(self.sums[7].sum() ** 2 / self.sums[8].sum())

    def correction(self, units: Units) -> tuple[Floats, float]:
        """What people's answers would add to the system's mean, and its least standard error.

        Their mean is the labels', moved by how far the judge finds the labelled from the rest.
        The judge's weight is fitted, between 0 for the labels alone and 1 for classical PPI.
        """

        def added(scenarios: Floats, total: Floats, all_f: Floats, *labelled: Floats) -> Floats:
            n, sf, sy, sff, sfy = labelled
            spread, covariance = variance(n, sf, sff), sfy / n - sf * sy / n**2
            weight = np.where(spread > 0, covariance / spread, 0).clip(-self.two_answers, 1)
            people: Floats = sy / n + weight * (all_f / total - sf / n)
            return (total * people - all_f) / scenarios

        columns = [np.ones(len(units)), *self.sums[:7]]
        values = units.jackknife(columns, added, undefined=NO_LABELS).values
        total, all_f = self.sums[:2].sum(axis=1) / len(units)
        mean = self.centre + (values[0] + all_f) / total
        return values, abs(total) * error_floor(mean, self.labels, self.bounds)

    def looks_picked(self, units: Units) -> bool:
        """Whether the judge finds the labelled further from the rest than chance would."""
        total, all_f, n, sf, _, sff, *_, all_ff = self.sums.sum(axis=1)[:, None]
        if self.two_answers and variance(n, sf, sff)[0]:  # Both answers have labels.
            return False
        gap = units.jackknife([*self.sums[:4]], lambda a, b, c, d: b / a - d / c, undefined="")
        floor = np.sqrt(variance(total, all_f, all_ff)[0] / self.labels)
        error = gap.estimate(floor=floor).standard_error
        return bool(error and abs(gap.values[0]) > _BEYOND_CHANCE * error)


@dataclass(frozen=True, kw_only=True)
class Correction:
    """One system's scores, corrected with its own labels. What no answer pulls stays as it is."""

    means: Mapping[Hashable, float] = field(default_factory=dict)
    """The judge's, by scenario."""
    questions: Mapping[str, _Question] = field(default_factory=dict)
    bounds: tuple[float, float] = (0, 1)

    @classmethod
    def of(
        cls,
        scores: ArrayLike,
        scenarios: Sequence[Hashable],
        answers: Mapping[str, LabelledScores],
        *,
        bounds: tuple[float, float],
        answer_bounds: tuple[float, float] | None = None,
    ) -> Self:
        """From the episodes, and the answers by criterion. A lone question's name is empty."""
        episodes = Counter(scenarios)
        means = np.bincount(numbered(scenarios), np.asarray(scores) * scenario_weights(scenarios))
        questions = {
            name: _Question.of(own, episodes, answer_bounds or bounds)
            for name, own in answers.items()
            if len(own.scenarios)
        }
        return cls(
            means=dict(zip(episodes, means, strict=True)), questions=questions, bounds=bounds
        )

    def mean(self) -> Estimate:
        """On new scenarios."""
        if not any(one.labelled_scenarios for one in self.questions.values()):
            return Estimate.undefined(NO_LABELS)
        for name, one in self.questions.items():
            of = f" of {name}" * bool(name)
            if (labelled := one.labelled_scenarios) < FEW_SCENARIOS:
                return Estimate.undefined(
                    f"it needs labels{of} in {FEW_SCENARIOS} scenarios, and the system has them "
                    f"in {labelled}"
                )
            if one.looks_picked(Units.of(self.means)):
                return Estimate.undefined(
                    f"the labels{of} seem picked, as the judge scores their items unlike the rest"
                )
        mean, floor = self._jackknifed()
        found = mean.estimate(floor=floor, degrees_of_freedom=self._labelled - 1)
        are_rates = all(one.bounds == (0, 1) for one in self.questions.values())
        return on_logit(found, self.bounds) if are_rates else found.clipped(*self.bounds)

    def less(self, other: Self) -> Estimate:
        """The gap on the scenarios that they share, between two that each have a `mean`."""
        shared = [name for name in self.means if name in other.means]
        a, b = self._within(shared), other._within(shared)
        if (labelled := min(a._labelled, b._labelled)) < FEW_SCENARIOS:
            return Estimate.undefined(
                f"each system needs labels in {FEW_SCENARIOS} of the scenarios that they share, "
                f"and one has them in {labelled}"
            )
        (first, floor), (second, other_floor) = a._jackknifed(), b._jackknifed()
        floor = max(floor, other_floor)
        gap = (first - second).estimate(floor=floor, degrees_of_freedom=labelled - 1)
        span = self.bounds[1] - self.bounds[0]
        return gap.clipped(-span, span)

    @property
    def _labelled(self) -> int:
        return min((one.labelled_scenarios for one in self.questions.values()), default=0)

    def _within(self, scenarios: Sequence[Hashable]) -> Self:
        places = {name: at for at, name in enumerate(self.means)}
        kept = [places[name] for name in scenarios]
        questions = {n: replace(q, sums=q.sums[:, kept]) for n, q in self.questions.items()}
        return replace(self, means={n: self.means[n] for n in scenarios}, questions=questions)

    def _jackknifed(self) -> tuple[Jackknifed, float]:
        """As one statistic, since a scenario moves all its criteria together. And its floor."""
        units, means = Units.of(self.means), np.array([*self.means.values()])
        judged = weighted_mean(means, np.ones(len(means)), units)
        added, floors = zip(*(q.correction(units) for q in self.questions.values()), strict=True)
        return replace(judged, values=judged.values + sum(added)), hypot(*floors)


def human_scale_mean(
    scores: ArrayLike,
    labels: ArrayLike,
    scenarios: Iterable[Hashable],
    *,
    bounds: tuple[float, float],
    weights: ArrayLike = 1.0,
) -> Estimate:
    """One system's mean on new scenarios. `labels` are its own, and NaN where there is none."""
    own = LabelledScores(scores, labels, list(scenarios), weights)
    return Correction.of(scores, own.scenarios, {"": own}, bounds=bounds).mean()
