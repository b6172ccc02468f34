"""Agreement among people and of a judge with them: alpha, r, kappa, and who could replace whom."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from judgekit.stats.estimate import (
    Estimate,
    Floats,
    Indices,
    ItemRatings,
    Mask,
    centred,
    denoised,
    is_constant,
    scrambled,
    variance,
)
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.means import weighted_mean
from judgekit.stats.ranks import discoveries

Level = Literal["nominal", "ordinal", "interval"]

_ITEMS_PER_RATER = 30
_MOST_CONSTANTS = 101


class Judged(NamedTuple):
    """All of a judge's answers: a sample's own, in its order, and then those without a label."""

    answers: Floats
    units: Units


@dataclass(frozen=True, kw_only=True)
class Sample:
    """Items that each have one score from the judge and at least one rating from people."""

    judge: Floats
    people: ItemRatings
    units: Units
    judged: Judged | None = None

    @property
    def everything(self) -> Judged:
        """Where nothing else is known, the labelled items stand for all by their weights."""
        return self.judged or Judged(self.judge, self.units)

    @cached_property
    def paired(self) -> Floats:
        """The judge's score beside each individual rating."""
        return self.judge[self.people.items]

    @cached_property
    def differences(self) -> Floats:
        """The judge's score less people's mean, per item."""
        return self.judge - self.people.means

    @cached_property
    def excess(self) -> Floats:
        """The `differences` less the judge's general leniency."""
        return centred(self.differences)

    @cached_property
    def dissent(self) -> Floats:
        """The share of an item's raters who answer otherwise. Among equal shares, more is more."""
        against = self.people.sums(1.0 * (self.paired != self.people.scores))
        return against / (self.people.counts + 1e-6)


def alpha(ratings: ItemRatings, units: Units, level: Level = "interval") -> Jackknifed:
    """Agreement beyond chance, on the items that have two or more ratings."""
    pairable = ratings.counts[ratings.items] >= 2
    paired = replace(ratings, items=ratings.items[pairable], scores=ratings.scores[pairable])
    undefined = "all ratings are equal" if pairable.any() else "no item has two ratings"
    if level == "interval":
        return _interval_alpha(paired, units, undefined)
    statistic, content = _tallied_alpha(paired, level), paired.sums(scrambled(paired.scores))
    with np.errstate(divide="ignore", invalid="ignore"):
        return units.recompute(statistic, content=content, undefined=undefined)


def nominal_alpha(ratings: ItemRatings, units: Units) -> Jackknifed:
    """For a few categories, from sums: every unit is deleted, so it combines with other sums."""
    counts = np.where(ratings.counts >= 2, ratings.counts, 0.0)
    tally = [ratings.sums(1.0 * (ratings.scores == value)) for value in np.unique(ratings.scores)]
    tally = [np.where(counts > 0, column, 0.0) for column in tally]
    unlike = (counts**2 - sum(column**2 for column in tally)) / np.maximum(counts - 1, 1)

    def statistic(count: Floats, within: Floats, *totals: Floats) -> Floats:
        expected = denoised(count**2 - sum(total**2 for total in totals))
        return np.where(expected > 0, 1 - (count - 1) * within / expected, np.nan)

    undefined = "all ratings are equal" if counts.any() else "no item has two ratings"
    return units.jackknife([counts, unlike, *tally], statistic, undefined=undefined)


def pearson(sample: Sample) -> Jackknifed:
    """Over individual ratings: their mean has less noise than a person, and flatters the judge.

    A judge that never varies says nothing about the items, so its correlation is 0.
    """

    def statistic(*sums: Floats) -> Floats:
        judge, people, covariance, _ = moments(*sums)
        correlation = np.where(judge > 0, covariance / np.sqrt(judge * people), 0.0)
        return np.where(people > 0, correlation, np.nan)

    columns = _pair_columns(sample)
    return sample.units.jackknife(columns, statistic, undefined="the labels do not vary")


def kappa(sample: Sample) -> Jackknifed:
    """Quadratic kappa over individual ratings, in a form that needs no whole-number scores."""
    gaps = denoised(sample.paired - sample.people.scores)
    shift = gaps.mean() if gaps.size else 0.0

    def statistic(*sums: Floats) -> Floats:
        judge, people, covariance, gap = moments(*sums)
        return 2 * covariance / (judge + people + denoised(gap + shift) ** 2)

    columns = _pair_columns(sample)
    return sample.units.jackknife(columns, statistic, undefined="all ratings are equal")


def nominal_kappa(sample: Sample) -> Jackknifed:
    """Cohen's kappa over individual ratings. A judge that never varies gets 0."""
    judge, people = sample.paired, sample.people.scores
    values = np.unique(people)

    def statistic(count: Floats, same: Floats, *margins: Floats) -> Floats:
        own, theirs = np.split(np.array(margins).reshape(-1, len(count)) / count, 2)
        chance, varied = (own * theirs).sum(axis=0), denoised(1 - (theirs**2).sum(axis=0)) > 0
        return np.where(varied, denoised(same / count - chance) / (1 - chance), np.nan)

    marks = [side == value for side in (judge, people) for value in values]
    columns = [sample.people.sums(c * 1.0) for c in (np.ones(len(people)), judge == people, *marks)]
    return sample.units.jackknife(columns, statistic, undefined="the labels do not vary")


def spearman(sample: Sample) -> Jackknifed:
    return _rank_statistic(sample, _rho)


def kendall(sample: Sample) -> Jackknifed:
    """Tau-b."""
    return _rank_statistic(sample, _tau_b)


def offset(sample: Sample) -> Jackknifed:
    """How much higher the judge scores than people."""
    return weighted_mean(sample.differences, np.ones(len(sample.judge)), sample.units)


def mean_absolute_error(sample: Sample) -> Jackknifed:
    return weighted_mean(np.abs(sample.differences), np.ones(len(sample.judge)), sample.units)


def share_within(sample: Sample, points: int) -> Jackknifed:
    """The share of individual ratings within `points` of the judge's score, both rounded."""
    people = sample.people
    close = np.abs(_rounded(sample.paired) - _rounded(people.scores)) <= points
    return weighted_mean(people.sums(close * 1.0) / people.counts, people.counts, sample.units)


def confusion(sample: Sample) -> list[tuple[int, int, int, float]]:
    """(judge's score, person's rating, count, share) for each pair of rounded values that occurs.

    The share is of all items. Each counts by its weight, which its ratings divide among them.
    """
    people, weights = sample.people, sample.units.weights
    pairs = np.column_stack([_rounded(sample.paired), _rounded(people.scores)])
    cells, at, counts = np.unique(pairs, axis=0, return_inverse=True, return_counts=True)
    each = ((1 if weights is None else weights) / people.counts)[people.items]
    shares = np.bincount(at.ravel(), each / each.sum())
    return list(zip(*cells.T.tolist(), counts.tolist(), shares.tolist(), strict=True))


def histogram(scores: Floats) -> dict[int, int]:
    """The count of each rounded value that occurs."""
    values, counts = np.unique(_rounded(scores), return_counts=True)
    return dict(zip(values.tolist(), counts.tolist(), strict=True))


def alpha_estimate(sample: Sample) -> Estimate:
    people = sample.people
    twice = people.counts >= 2
    by_chance = float(twice.sum()) * _unlike_by_chance(people.scores[twice[people.items]])
    return _estimate(nominal_alpha(people, sample.units), by_chance).clipped(-1, 1)


def kappa_estimate(sample: Sample) -> Estimate:
    by_chance = len(sample.judge) * _unlike_by_chance(sample.people.scores)
    return _estimate(nominal_kappa(sample), by_chance).clipped(-1, 1)


def exact_agreement_estimate(sample: Sample) -> Estimate:
    return _estimate(share_within(sample, 0), len(sample.judge)).clipped(0, 1)


@dataclass(frozen=True)
class AltTest:
    """Could the judge replace a rater? By the test's own rule, if it beats half of them."""

    epsilon: float
    """The head start that the judge gets for being cheaper."""
    raters: int = 0
    """Those with enough items to be tested."""
    winning_rate: float | None = None
    """The share of raters that the judge beats."""
    advantage: float | None = None
    """How often the judge is at least as close to the other raters as the one left out."""
    constant_score: int | None = None
    constant_winning_rate: float | None = None
    constant_advantage: float | None = None
    reason: str | None = None
    """Why there are no figures."""


def alternative_annotator(
    judge: Floats, people: Floats, bounds: tuple[int, int], epsilon: float = 0.15
) -> AltTest:
    """The test of Calderon, Reichart and Dror (2025). It informs and never gates.

    It ignores scenarios and rewards guessing the centre, so the best constant judge within `bounds`
    stands beside it. `people` has a row per item and a column per rater, with NaN for a gap.
    """
    rated, raters = ~np.isnan(people), []
    shared = (rated.sum(axis=-1) > 1) & ~np.isnan(judge)
    if (people[rated] % 1 == 0).all():  # A tie counts for the judge, and 3.9 never ties with 4.
        judge = _rounded(np.nan_to_num(judge)).astype(float)
    for own in people.T if people.size else ():
        items = np.flatnonzero(~np.isnan(own) & shared)
        if len(items) >= _ITEMS_PER_RATER:
            # To be nearer to the other raters' mean is to have a lower RMSE against them.
            totals, counts = np.nansum(people[items], axis=1), rated[items].sum(axis=1)
            others = (totals - own[items]) / (counts - 1)
            raters.append((items, others, np.abs(own[items] - others)))
    if len(raters) < 2:
        reason = f"it needs 2 raters who each share {_ITEMS_PER_RATER} trajectories with another"
        return AltTest(epsilon=epsilon, reason=reason)

    def against_raters(scores: Floats) -> tuple[float, float]:
        """The winning rate and the advantage."""
        # 1 where the rater is nearer to the others, -1 where the judge is, and 0 for a tie.
        leads = [np.sign(denoised(np.abs(scores[at] - mean) - gap)) for at, mean, gap in raters]
        beaten = discoveries(np.array([_p_below(lead, epsilon) for lead in leads]))
        return beaten / len(raters), float(np.mean([(lead <= 0).mean() for lead in leads]))

    candidates = np.unique(np.linspace(*bounds, _MOST_CONSTANTS).round())
    constants = {int(score): against_raters(np.full(len(judge), score)) for score in candidates}
    best = max(constants, key=constants.__getitem__)
    return AltTest(epsilon, len(raters), *against_raters(judge), best, *constants[best])


def products(first: Floats, second: Floats) -> list[Floats]:
    """The columns whose sums give the `moments` of two variables."""
    x, y = centred(first), centred(second)
    return [np.ones(len(x)), x, y, x * x, y * y, x * y]


def moments(*sums: Floats) -> tuple[Floats, Floats, Floats, Floats]:
    """Both variances, the covariance and the gap between the means, from sums of `products`."""
    count, x, y, xx, yy, xy = sums
    first, second = variance(count, x, xx), variance(count, y, yy)
    covariance = np.where(first * second > 0, xy / count - x * y / count**2, 0.0)
    return first, second, covariance, (x - y) / count


def _interval_alpha(ratings: ItemRatings, units: Units, undefined: str) -> Jackknifed:
    def statistic(count: Floats, total: Floats, squares: Floats, within: Floats) -> Floats:
        spread = variance(count, total, squares)
        return np.where(spread > 0, 1 - (count - 1) * within / (count**2 * spread), np.nan)

    scores, counts = centred(ratings.scores), ratings.counts
    total, squares = ratings.sums(scores), ratings.sums(scores**2)
    within = (counts * squares - total**2) / np.maximum(counts - 1, 1)
    return units.jackknife([counts, total, squares, within], statistic, undefined=undefined)


def _tallied_alpha(ratings: ItemRatings, level: Level) -> Callable[[Mask], float]:
    """From how often each item got each value. That table is sparse, as values may all differ."""
    from scipy.sparse import csr_array

    values, value = np.unique(denoised(ratings.scores), return_inverse=True)
    cells, counts = (np.ones(len(value)), (ratings.items, value)), ratings.counts
    tally = csr_array(cells, shape=(ratings.size, len(values)))
    by_value, others = tally.T.tocsr(), np.maximum(counts - 1, 1)

    def on(keep: Mask) -> float:
        totals = by_value @ keep
        count = totals.sum()
        if level == "nominal":
            unlike, by_chance = counts**2 - tally.power(2).sum(axis=1), count**2 - (totals**2).sum()
        else:  # The distance between two values is that of their midranks, here centred.
            ranks = np.cumsum(totals) - (totals + count) / 2
            unlike = counts * (tally @ ranks**2) - (tally @ ranks) ** 2
            by_chance = count * (totals * ranks**2).sum()
        return float(1 - (count - 1) * (unlike / others)[keep].sum() / by_chance)

    return on


def _pair_columns(sample: Sample) -> list[Floats]:
    return [sample.people.sums(column) for column in products(sample.paired, sample.people.scores)]


def _rank_statistic(
    sample: Sample, prepare: Callable[[Indices, Indices], Callable[[Mask], float]]
) -> Jackknifed:
    """`prepare` gets each side's values as numbers in rising order, so no deletion sorts again."""
    judge, people = denoised(sample.judge), denoised(sample.people.means)
    correlate = prepare(*(np.unique(side, return_inverse=True)[1] for side in (judge, people)))

    def on(keep: Mask) -> float:
        return np.nan if is_constant(judge[keep]) or is_constant(people[keep]) else correlate(keep)

    side = "the judge's scores" if is_constant(judge) else "the mean labels"
    content = scrambled(judge + np.e * people)
    return sample.units.recompute(on, content=content, undefined=f"{side} do not vary")


def _rho(x: Indices, y: Indices) -> Callable[[Mask], float]:
    def midranks(values: Indices) -> Floats:
        counts = np.bincount(values)
        return np.asarray(np.cumsum(counts) - (counts - 1) / 2)[values]

    return lambda keep: float(np.corrcoef(midranks(x[keep]), midranks(y[keep]))[0, 1])


def _tau_b(x: Indices, y: Indices) -> Callable[[Mask], float]:
    """From the count of each pair of values. SciPy's takes longer to import than all the rest."""
    cells, cell = np.unique(x * len(y) + y, return_inverse=True)
    firsts, seconds = np.divmod(cells, max(len(y), 1))
    # Two cells are discordant where the earlier has a 1 in the highest bit in which their y differ.
    bits = []
    for bit in range(int(y.max(initial=0)).bit_length()):
        order = np.argsort(higher := seconds >> bit + 1, kind="stable")
        bits.append(
            (order, seconds[order] >> bit & 1, np.searchsorted(higher[order], higher[order]))
        )

    def on(keep: Mask) -> float:
        counts, discordant = np.bincount(cell[keep], minlength=len(cells)), 0
        for order, is_one, start in bits:
            ones = counts[order] * is_one
            earlier = np.cumsum(ones) - ones
            discordant += (earlier - earlier[start]) @ (counts[order] - ones)
        # The pairs of items that differ in x, in y, and in either.
        tallies = np.bincount(firsts, counts), np.bincount(seconds, counts), counts
        in_x, in_y, in_either = ((counts.sum() ** 2 - own @ own) / 2 for own in tallies)
        return float((in_x + in_y - in_either - 2 * discordant) / np.sqrt(in_x * in_y))

    return on


def _rounded(scores: Floats) -> Indices:
    return np.floor(denoised(scores) + 0.5).astype(np.intp)


def _estimate(agreement: Jackknifed, items_to_zero: float) -> Estimate:
    """Without a disagreement the jackknife sees no spread, so the error is what one would cost.

    `items_to_zero` is how many items would have to disagree for an agreement of 0.
    """
    is_flawless = items_to_zero > 0 and np.isclose(agreement.values[0], 1)
    return agreement.estimate(floor=1 / items_to_zero if is_flawless else 0.0)


def _unlike_by_chance(labels: Floats) -> float:
    shares = np.unique(labels, return_counts=True)[1] / max(len(labels), 1)
    return float(1 - (shares**2).sum())


def _p_below(values: Floats, limit: float) -> float:
    from scipy.special import stdtr

    gap, error = values.mean() - limit, values.std(ddof=1) / np.sqrt(len(values))
    return float(stdtr(len(values) - 1, gap / error) if error else gap >= 0)
