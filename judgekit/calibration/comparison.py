"""One judge beside the people who labelled the same metric."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from judgekit.calibration.calls import Item, Rater, item_of, item_ratings, pooled
from judgekit.ratings.row import Rating, Source
from judgekit.rubric import Categories, Scale
from judgekit.stats.agreement import Sample
from judgekit.stats.jackknife import Claim, Units

_TOO_MANY_FOR_CHANCE = 10


@dataclass(frozen=True, kw_only=True)
class Comparison:
    metric: str
    scale: Scale
    judge: Rater
    people: Sequence[Rater]
    higher_is_better: bool = True

    @property
    def key(self) -> tuple[str, str]:
        return self.judge.name, self.metric

    @property
    def categories(self) -> tuple[str, ...]:
        """The labels of a categorical metric, whose numbers the scores then are."""
        return self.scale.labels if isinstance(self.scale, Categories) else ()

    def oriented(self, score: float) -> float:
        """Mirrored within the scale if need be, so that higher is better. Labels are left alone."""
        if self.higher_is_better or self.categories:
            return score
        return self.scale.min + self.scale.max - score

    @cached_property
    def labels(self) -> dict[Item, list[float]]:
        return pooled(self.people)

    @cached_property
    def items(self) -> list[Item]:
        """The trajectories that have both a score and a label."""
        return [item for item in self.judge.calls if item in self.labels]

    @cached_property
    def clusters(self) -> dict[Item, str]:
        return {item_of(row): row.cluster for row in self.judge.rows}

    @cached_property
    def label_rows(self) -> list[Rating]:
        """The rows behind the labels of `items`."""
        rows = (row for person in self.people for row in person.rows)
        return [row for row in rows if row.status == "ok" and item_of(row) in self.judge.calls]

    @cached_property
    def lengths(self) -> dict[Item, float]:
        """Of those `items` that have one: the judge's own figure, or else the labels'."""
        known = {item_of(row): row.length for row in self.label_rows if row.length}
        own = {item_of(row): row.length for row in self.judge.rows if row.length}
        # The two sides may count in different units, so they are never mixed.
        lengths = own or known
        return {item: lengths[item] for item in self.items if item in lengths}

    @property
    def sources(self) -> set[Source]:
        return {row.source or "human" for row in self.label_rows}

    @cached_property
    def copies(self) -> list[str]:
        """The raters whose every label equals the judge's score."""
        own = self.judge.scores
        return [person.name for person in self.people if _is_copy(person.scores, own)]

    @property
    def own_labels(self) -> set[str]:
        """The raters that are the judge itself: by fingerprint, or by both name and scores."""
        fingerprints = {row.fingerprint for row in self.judge.rows} - {None}
        same = {row.rater for row in self.label_rows if row.fingerprint in fingerprints}
        return same | ({self.judge.name} & set(self.copies))

    def sample(self, claim: Claim, items: Iterable[Item] | None = None) -> Sample:
        chosen = self.items if items is None else list(items)
        return Sample(
            judge=np.array([self.judge.calls[item][0] for item in chosen], float),
            people=item_ratings([self.labels[item] for item in chosen]),
            units=Units.of((self.clusters[item] for item in chosen), claim),
        )


def _is_copy(first: dict[Item, float], second: dict[Item, float]) -> bool:
    shared = first.keys() & second.keys()
    return len(shared) >= _TOO_MANY_FOR_CHANCE and all(first[i] == second[i] for i in shared)
