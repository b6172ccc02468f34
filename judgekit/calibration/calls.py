"""From rows to arrays: what each rater's single calls gave each trajectory."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import TypeAlias, TypeVar

import numpy as np

from judgekit.ratings.mark import Mark
from judgekit.ratings.row import Rating, Status
from judgekit.stats.alpha import alpha, nominal_alpha
from judgekit.stats.arrays import ItemRatings
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim, Units

Item: TypeAlias = tuple[str | None, str]
"""A trajectory: its system and its id."""

K = TypeVar("K", bound=Hashable)
Row = TypeVar("Row", bound=Rating | Mark)


def item_of(row: Rating | Mark) -> Item:
    return row.system, row.trajectory


def grouped(rows: Iterable[Row], key: Callable[[Row], K]) -> dict[K, list[Row]]:
    groups: dict[K, list[Row]] = defaultdict(list)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)


@dataclass(frozen=True, kw_only=True)
class Rater:
    """One judge's or person's rows for one metric."""

    name: str
    rows: list[Rating]
    calls: dict[Item, list[float]]
    """The score of each repeat that gave one, in order."""

    @property
    def scores(self) -> dict[Item, float]:
        """The first call alone: a mean of repeats is steadier than any call that users get."""
        return {item: calls[0] for item, calls in self.calls.items()}


def raters(rows: Iterable[Rating]) -> list[Rater]:
    """From the rows of one metric."""
    return [
        Rater(name=name, rows=own, calls=scores_by_item(own))
        for name, own in grouped(rows, lambda row: row.rater).items()
    ]


def split_calls(rows: Iterable[Row]) -> list[list[Row]]:
    """One rater's rows per trajectory and repeat, in order: one row, or one for each agent."""
    in_order = sorted(rows, key=lambda row: row.repeat)
    return list(grouped(in_order, lambda row: (item_of(row), row.repeat)).values())


def call_status(call: Iterable[Rating | Mark]) -> Status:
    """The mean of the agents that happened not to fail is not the trajectory's score."""
    statuses = {row.status for row in call}
    return "failed" if "failed" in statuses else "ok" if "ok" in statuses else "not_applicable"


def counted_call(calls: Sequence[list[Row]]) -> list[Row]:
    """Of one trajectory's repeats, the first that gave a score, or else the very first."""
    return next((call for call in calls if call_status(call) == "ok"), calls[0])


def scores_by_item(rows: Iterable[Rating | Mark]) -> dict[Item, list[float]]:
    """The score of each of one rater's calls that gave one."""
    found: dict[Item, list[float]] = defaultdict(list)
    for call in split_calls(rows):
        scores = [row.score for row in call if row.score is not None]
        if scores and call_status(call) == "ok":
            found[item_of(call[0])].append(fmean(scores))
    return dict(found)


def pooled(group: Iterable[Rater]) -> dict[Item, list[float]]:
    """Each trajectory's scores, one per rater."""
    scores: dict[Item, list[float]] = defaultdict(list)
    for rater in group:
        for item, score in rater.scores.items():
            scores[item].append(score)
    return dict(scores)


def item_ratings(scores: Sequence[Sequence[float]]) -> ItemRatings:
    counts = np.array([len(own) for own in scores], np.intp)
    return ItemRatings(
        items=np.repeat(np.arange(len(scores)), counts),
        scores=np.array([score for own in scores for score in own], float),
        size=len(scores),
    )


def agreement(
    scores: Mapping[Item, Sequence[float]],
    clusters: Mapping[Item, str],
    claim: Claim,
    *,
    of: str,
    nominal: bool = False,
) -> Estimate:
    """Interval or nominal alpha among the scores of each trajectory. `of` says what they are."""
    several = {item: own for item, own in scores.items() if len(own) > 1}
    if not several:
        return Estimate.undefined(f"no trajectory has two {of}")
    units = Units.of((clusters[item] for item in several), claim)
    measure = nominal_alpha if nominal else alpha
    return measure(item_ratings(list(several.values())), units).estimate().clipped(-1, 1)
