"""Compares and ranks systems, by paired tests or Bradley-Terry, corrected for their number."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from math import fsum, hypot, inf
from typing import TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats, Indices, numbered
from judgekit.stats.jackknife import Claim, Jackknifed, Units
from judgekit.stats.means import NO_SPREAD, claim_for, error_floor, mean_score, reached

ERROR_RATE = 1 - CONFIDENCE_LEVEL
_POWER = 0.8

ScenarioScores: TypeAlias = Mapping[Hashable, Sequence[float]]
"""A system's episode scores by scenario, higher being better."""

_CONVERGED = 1e-9
_MOST_STEPS = 200
_CIRCULAR = "it runs in a circle with gaps that rest on better evidence"
_UNLINKED = "no chain of comparisons links all the systems, so they have no common scale"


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
            detectable=float(stdtrit(degrees, (1 - ERROR_RATE / 2, _POWER)).sum() * error),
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
    def of(
        cls,
        systems: Iterable[str],
        gaps: Mapping[tuple[str, str], Gap],
        firm: Collection[tuple[str, str]] = (),
        span: float = inf,
    ) -> "Ranking":
        """A system gives up a rank only to one that beats it after Holm's correction.

        `firm` gaps rest on better evidence. Another that runs in a circle with them has no test.
        """
        gaps = dict(zip(gaps, corrected(list(gaps.values()), span=span), strict=True))
        best = dict.fromkeys(systems, 1)
        worst = dict.fromkeys(best, len(best))
        if firm:
            at, wins = {name: i for i, name in enumerate(best)}, np.zeros((len(best),) * 2)
            for (a, b), gap in gaps.items():
                wins[(at[a], at[b]) if gap.ahead else (at[b], at[a])] = gap.significant
            circles = _groups(wins, "strong")
            for a, b in gaps.keys() - firm:
                if circles[at[a]] == circles[at[b]]:
                    bare = Estimate(value=gaps[a, b].estimate.value, reason=_CIRCULAR)
                    gaps[a, b] = replace(gaps[a, b], estimate=bare, adjusted_p_value=None)
        for (first, second), gap in gaps.items():
            if gap.significant:
                worst[first if gap.ahead else second] -= 1
                best[second if gap.ahead else first] += 1
        return cls(ranges={name: (best[name], worst[name]) for name in best}, gaps=gaps)


def paired_gap(a: ScenarioScores, b: ScenarioScores, *, bounds: tuple[float, float]) -> Gap:
    """`a` less `b`: the t interval on the differences of their shared scenarios' means."""
    return next(_gaps(*_tabulated([a, b]), bounds))


def shared_gap(
    a: ScenarioScores, b: ScenarioScores, *, bounds: tuple[float, float]
) -> tuple[Gap, Claim]:
    """`a` less `b` on the scenarios that they share, under the claim that a mean would get."""
    shared = [name for name in a if name in b]
    scores = ([score for name in shared for score in side[name]] for side in (a, b))
    scenarios = [[name for name in shared for _ in side[name]] for side in (a, b)]
    if all(claim_for(own) == "new_scenarios" for own in scenarios):
        return paired_gap(a, b, bounds=bounds), "new_scenarios"
    first, second = map(
        partial(mean_score, bounds=bounds, claim="these_scenarios"), scores, scenarios
    )
    return Gap.tested(_welch(first, second), len(shared)), "these_scenarios"


def corrected(gaps: Sequence[Gap], *, span: float) -> list[Gap]:
    """With Holm's p-values, and intervals that exclude 0 exactly where those are significant.

    The intervals are Bonferroni's. Where only Holm's test finds a gap, its interval takes the
    level of the step that found it, which is never below 95%. So each holds by itself, but they
    need not all hold together 95% of the time.
    """
    p_values = np.array([gap.p_value for gap in gaps if gap.p_value is not None], float)
    adjusted = iter(holm(p_values).tolist())

    def widened(gap: Gap) -> Gap:
        own = gap.estimate
        if gap.p_value is None:
            return gap
        p_value, tests = next(adjusted), len(p_values)
        if p_value < ERROR_RATE <= gap.p_value * tests:
            tests = int((p_values >= gap.p_value).sum())
        if own.value is not None and own.standard_error and own.degrees_of_freedom is not None:
            own = Estimate.around(
                own.value,
                standard_error=own.standard_error,
                degrees_of_freedom=own.degrees_of_freedom,
                method=str(own.method),
                confidence_level=bonferroni_level(tests),
            ).clipped(-span, span)
        return replace(gap, estimate=own, adjusted_p_value=p_value)

    return list(map(widened, gaps))


def rank_ranges(systems: Mapping[str, ScenarioScores], *, bounds: tuple[float, float]) -> Ranking:
    means, counts = _tabulated(list(systems.values()))
    gaps = (gap for i in range(len(systems)) for gap in _gaps(means[i:], counts[i:], bounds))
    pairs = dict(zip(combinations(systems, 2), gaps, strict=True))
    return Ranking.of(systems, pairs, span=bounds[1] - bounds[0])


def advances(
    new: ScenarioScores, best: ScenarioScores, *, resubmission: int, bounds: tuple[float, float]
) -> bool:
    """Whether an entry replaces its team's best. A team's second entry is resubmission 1."""
    level, gap = resubmission_level(resubmission), paired_gap(new, best, bounds=bounds)
    return gap.ahead and gap.p_value is not None and gap.p_value / 2 < level


def resubmission_level(resubmission: int) -> float:
    """The one-sided level for a team's k-th entry after its first. All of them sum to 0.05."""
    if resubmission < 1:
        raise ValueError(f"Resubmissions count from 1, not from {resubmission}.")
    return ERROR_RATE / (resubmission * (resubmission + 1))


def bonferroni_level(tests: int, confidence_level: float = CONFIDENCE_LEVEL) -> float:
    """The confidence level for each of several bounds that must hold together."""
    return 1 - (1 - confidence_level) / max(tests, 1)


def holm(p_values: ArrayLike) -> Floats:
    """Adjusted p-values, in the order given. The tests may depend on each other."""
    given = np.asarray(p_values, float)
    order, adjusted = np.argsort(given), np.empty(len(given))
    adjusted[order] = np.maximum.accumulate(given[order] * np.arange(len(given), 0, -1))
    return np.minimum(adjusted, 1.0)


def discoveries(p_values: Floats) -> int:
    """How many tests Benjamini and Yekutieli's rule rejects. They may depend on each other."""
    ranks = np.arange(1, len(p_values) + 1)
    limits = ERROR_RATE * ranks / (len(ranks) * (1 / ranks).sum())
    return int(ranks[np.sort(p_values) <= limits].max(initial=0))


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
    for at, (size, error, a, b, a_count, b_count) in enumerate(zip(*columns, strict=True), 1):
        if not size:
            estimate = Estimate.undefined("the systems share no scenario")
        elif size == 1:
            estimate = Estimate(value=a - b, reason="the systems share only one scenario")
        elif (ends := reached(bounds, (means[0], means[at])))[0] == ends[1]:
            estimate = Estimate(value=a - b, reason=NO_SPREAD)
        else:
            floors = error_floor(a, a_count, ends), error_floor(b, b_count, ends)
            estimate = Estimate.around(
                a - b,
                standard_error=max(error, *floors),
                degrees_of_freedom=float(size - 1),
                method="scenario jackknife",
            ).clipped(-span, span)
        yield Gap.tested(estimate, size)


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


@dataclass(frozen=True, kw_only=True)
class Strength:
    estimate: Estimate
    """In log-odds, with a mean of 0: a lead of 1 wins 73% of comparisons."""
    ranks: tuple[int, int]
    gaps: dict[str, Gap]
    """Its strength less that of each linked system after it, adjusted as the ranks are."""


def bradley_terry(
    a: Iterable[str], b: Iterable[str], outcomes: ArrayLike, clusters: Iterable[Hashable]
) -> dict[str, Strength]:
    """From each comparison's two systems, `a`'s share (1, 0, or 0.5 for a tie) and scenario."""
    sides = [name for pair in zip(a, b, strict=True) for name in pair]
    names, pairs = list(dict.fromkeys(sides)), numbered(sides).reshape(-1, 2)
    if not names:
        return {}
    shares, scenarios = np.asarray(outcomes, float), numbered(clusters)
    rivals = pairs[:, 0] != pairs[:, 1]
    groups = _groups(_wins(pairs, shares, len(names)), "weak")
    estimates = dict.fromkeys(names, Estimate.undefined("it was compared with no other system"))
    gaps = {}
    for group in np.unique(groups[pairs[rivals, 0]]):
        members, own = np.flatnonzero(groups == group), rivals & (groups[pairs[:, 0]] == group)
        lead = _fitted(np.searchsorted(members, pairs[own]), shares[own], scenarios[own])
        for i, member in enumerate(members):
            linked = len(members) == len(names)
            estimates[names[member]] = lead(i).estimate if linked else Estimate.undefined(_UNLINKED)
        for (i, first), (j, second) in combinations(enumerate(members), 2):
            gaps[names[first], names[second]] = lead(i, j)
    ranking = Ranking.of(names, gaps)
    return {
        name: Strength(
            estimate=estimates[name],
            ranks=ranking.ranges[name],
            gaps={other: gap for (own, other), gap in ranking.gaps.items() if own == name},
        )
        for name in names
    }


def _fitted(pairs: Indices, shares: Floats, scenarios: Indices) -> Callable[..., Gap]:
    """For systems that are all linked: the lead of one over another, or else over their mean."""
    size, units = int(pairs.max()) + 1, Units.of(scenarios.tolist())
    wins = _wins(pairs, shares, size)

    def deletions() -> Iterator[Floats]:
        for unit in range(len(units)):
            own = units.of_item == unit
            yield np.round(wins - _wins(pairs[own], shares[own], size), 9)

    # Where some systems never lose to the rest, the likelihood has no maximum. One added tie
    # between each two that met gives it one, and goes into every replicate alike.
    smoothed = any(_groups(rest, "strong").any() for rest in deletions())
    ties = 0.5 * smoothed * (wins + wins.T > 0)
    whole = _maximise(wins + ties, np.zeros(size))
    strengths = np.array([whole, *(_maximise(rest + ties, whole) for rest in deletions())])
    covariance = np.linalg.inv(_derivatives(wins + ties, whole)[1] + 1 / size) - 1 / size
    played = [len(np.unique(scenarios[(pairs == i).any(axis=1)])) for i in range(size)]

    def lead(*systems: int) -> Gap:
        contrast = np.subtract.reduce(np.eye(size)[[*systems]])
        values, count = strengths @ contrast, min(played[i] for i in systems)
        if count < 2:
            alone = Estimate(value=float(values[0]), reason="it rests on a single scenario")
            return Gap.tested(alone, count)
        # Replicates of an unbroken record all agree, and look certain. The floor is the pull of
        # one more upset, which is the model's own variance, up to its standard error.
        variance = float(contrast @ covariance @ contrast)
        estimate = Jackknifed(values=values, units=units, undefined=_UNLINKED).estimate(
            floor=min(variance, variance**0.5), degrees_of_freedom=count - 1
        )
        added = ", with one tie added to each pair of systems" if smoothed else ""
        return Gap.tested(replace(estimate, method=f"{estimate.method}{added}"), count)

    return lead


def _wins(pairs: Indices, shares: Floats, size: int) -> Floats:
    """How often the row beat the column, a tie counting half."""
    wins = np.zeros((size, size))
    np.add.at(wins, (pairs[:, 0], pairs[:, 1]), shares)
    np.add.at(wins, (pairs[:, 1], pairs[:, 0]), 1 - shares)
    return wins


def _groups(wins: Floats, connection: str) -> Indices:
    from scipy.sparse.csgraph import connected_components

    return np.asarray(connected_components(wins > 0, connection=connection)[1], np.intp)


def _derivatives(wins: Floats, strengths: Floats) -> tuple[Floats, Floats]:
    """The gradient of the log-likelihood, and the information."""
    games, chance = wins + wins.T, 1 / (1 + np.exp(strengths - strengths[:, None]))
    spread = games * chance * chance.T
    return (wins - games * chance).sum(axis=1), np.diag(spread.sum(axis=1)) - spread


def _maximise(wins: Floats, start: Floats) -> Floats:
    """Newton's method, in steps of at most 1. The added constant holds the mean at 0."""
    strengths = start
    for _ in range(_MOST_STEPS):
        gradient, information = _derivatives(wins, strengths)
        step = np.linalg.solve(information + 1 / len(wins), gradient)
        strengths = strengths + step / max(1.0, np.abs(step).max())
        if np.abs(step).max() < _CONVERGED:
            return strengths
    raise ArithmeticError("The Bradley-Terry fit did not converge.")
