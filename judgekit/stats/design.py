"""What a pooled correlation hides: how units differ within trajectories, and picked labels."""

import numpy as np

from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import Floats, Indices, ItemRatings, denoised
from judgekit.stats.jackknife import Jackknifed
from judgekit.stats.means import weighted_mean

_BEYOND_CHANCE = 1 - 1e-4


def within_correlation(sample: Sample, trajectories: Indices, ordered: bool) -> Jackknifed:
    """The judge's r with the labels, given its own mean for the trajectory.

    `trajectories` are of all that it judged. That mean takes in unlabelled units, so that a
    trajectory with a single label counts too.
    """
    answers, size = sample.everything.answers, len(sample.judge)
    several = (np.bincount(trajectories) > 1)[trajectories[:size]]
    people, sums = sample.people, np.zeros((3, size))
    for own, theirs in zip(
        *(_columns(x, answers, ordered) for x in (answers, people.scores)), strict=True
    ):
        usual = _means(own, trajectories)[:size]
        given = np.column_stack([np.ones(size), usual])[people.items] * several[people.items, None]
        left = theirs * several[people.items]
        left = denoised(left - given @ np.linalg.lstsq(given, left)[0])
        apart = denoised(own[:size] - usual)[people.items]
        sums += [people.sums(column) for column in (apart * left, apart**2, left**2)]

    def statistic(both: Floats, judge: Floats, labels: Floats) -> Floats:
        return np.where(denoised(judge * labels) > 0, both / np.sqrt(judge * labels), 0.0)

    return sample.units.jackknife([*sums], statistic, undefined="")


def within_share(sample: Sample, labels: ItemRatings, sets: Indices, ordered: bool) -> Jackknifed:
    """The share of the labels' variance that lies between the units of a trajectory.

    `sets` numbers the labels by rater and trajectory, and each has two or more. Where an item has
    several raters, only what they agree on counts.
    """
    sizes, count = np.bincount(sets)[sets], labels.counts
    shared, scores = np.zeros(labels.size), sample.people.scores
    for column in _columns(labels.scores, scores, ordered):
        apart = (column - _means(column, sets)) * np.sqrt(sizes / (sizes - 1))
        squares = labels.sums(apart**2)
        products = (labels.sums(apart) ** 2 - squares) / np.maximum(count * (count - 1), 1)
        shared += np.where(count > 1, products, squares)
    total = sum(column.var() for column in _columns(scores, scores, ordered))
    return weighted_mean(shared / (total or 1), np.minimum(count, 1), sample.units)


def is_picked(sample: Sample, systems: Indices, ordered: bool) -> bool:
    """Whether the labelled answers differ from their systems' in mean or spread, beyond chance.

    `systems` are of all that was judged. To label some systems more than others is no picking.
    """
    answers, size = sample.everything.answers, len(sample.judge)
    if not 0 < size < len(answers):
        return False
    columns = _columns(answers, answers, ordered)
    if ordered:
        columns.append((answers - _means(answers, systems)) ** 2)
    # A sample of most items varies less. The limit keeps a few odd unlabelled ones from counting.
    finite = np.sqrt(max(1 - size / np.isin(systems, systems[:size]).sum(), 1 / 4))
    for column in columns:
        apart = denoised(column - _means(column, systems))
        floor = np.sqrt(_means(apart**2, systems)[:size].mean() / size)
        gap = weighted_mean(apart[:size], np.ones(size), sample.units).estimate(
            floor=floor, confidence_level=_BEYOND_CHANCE
        )
        if gap.value and gap.high and floor and abs(gap.value) > finite * (gap.high - gap.value):
            return True
    return False


def _columns(answers: Floats, among: Floats, ordered: bool) -> list[Floats]:
    """Categories have no mean, so each becomes a column of 0 and 1."""
    return [answers] if ordered else [1.0 * (answers == value) for value in np.unique(among)]


def _means(values: Floats, groups: Indices) -> Floats:
    """For each value, the mean of its group."""
    return (np.bincount(groups, values) / np.maximum(np.bincount(groups), 1))[groups]
