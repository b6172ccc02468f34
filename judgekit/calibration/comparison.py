"""One judge beside the people who labelled the same metric, and the figures of that."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from judgekit.calibration.item_table import ItemTable
from judgekit.calibration.judge_score import SystemScores, judge_score
from judgekit.calibration.result import title_of
from judgekit.calibration.scored import Scored
from judgekit.errors import InputError
from judgekit.metrics.kind import Level, MetricKind, Words
from judgekit.ratings.calls import Item, Rater, call_statuses, grouped, item_of, pooled, raters
from judgekit.ratings.rows import Preference, Rating, Source
from judgekit.runs.task import CRASHED
from judgekit.stats.agreement import AltTest, Sample, alternative_annotator, offset
from judgekit.stats.design import is_picked, within_correlation, within_share
from judgekit.stats.estimate import (
    LABELS_TO_REJECT,
    Estimate,
    Floats,
    Indices,
    ItemRatings,
    item_ratings,
    numbered,
)
from judgekit.stats.jackknife import Claim, Jackknifed, Units
from judgekit.stats.means import (
    FEW_SCENARIOS,
    NO_LABELS,
    error_floor,
    human_scale_mean,
    on_logit,
    weighted_mean,
)
from judgekit.trajectory.models import Trajectory

_TOO_MANY_FOR_CHANCE = 10
# Any sample of labels misses a few extreme scores, and nearly reaches others.
_RANGE_MARGIN = 1 / 16
_MOST_OUTSIDE = 0.05
_BEYOND_CHANCE = 4  # In standard errors.
_PICKED = "the labels are not a random sample"


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One judge's answers on one metric and people's, each as its number on `scale`."""

    metric: str
    level: Level = "trajectory"
    criterion: str | None = None
    unlabelled_criteria: tuple[str, ...] = ()
    kind: MetricKind
    judge: Rater
    people: Sequence[Rater]
    labels: Mapping[Item, list[float]]
    """Each item's, one for each person."""
    weights: Mapping[Item, float]
    """1 over the chance of a label, where that is stated."""
    judged: Sequence[Any]
    labelled: Sequence[Any]
    """The rows of the judge and of the people, as they were read."""
    unmatched: Sequence[Any] = ()
    """The labels of items that no judge has a row for."""
    higher_is_better: bool = True
    runs: Mapping[tuple[str, str], Scored] = field(default_factory=dict)
    """What `scored_in` found."""
    _samples: dict[Claim, Sample] = field(default_factory=dict, init=False, compare=False)

    @classmethod
    def of_each_judge(
        cls,
        metric: str,
        kind: MetricKind,
        scores: Sequence[Any],
        labels: Sequence[Any],
        **more: Any,
    ) -> Iterator[Self]:
        """From the rows of one metric. `more` are the fields that have a default."""
        people = raters(cls.numbered(row, kind) for row in labels)
        drawn = (row for person in people for row in person.rows if row.sampling_probability)
        weights = {item_of(row): 1 / (row.sampling_probability or 1) for row in drawn}
        more |= {"people": people, "labels": pooled(people), "weights": weights, "labelled": labels}
        # People's agreement needs no judge.
        for name, rows in (grouped(scores, lambda row: row.rater) or {"": []}).items():
            judge = Rater(name=name, rows=[cls.numbered(row, kind) for row in rows])
            yield cls(metric=metric, kind=kind, judge=judge, judged=rows, **more)

    @staticmethod
    def numbered(row: Any, kind: MetricKind) -> Rating:
        """A row as a rating whose score is the number of its answer."""
        assert isinstance(row, Rating)
        if row.agent is not None and row.unit is None and not kind.ordered:
            raise InputError(
                f"{row.metric} gives each agent a label, and calibration compares one label for "
                "each trajectory. Make each agent's part a trajectory, and use the scope "
                "`trajectory`."
            )
        if row.status != "ok":
            return row
        if (number := kind.value(row)) is None:
            raise InputError(
                f"{row.rater} answers {row.metric} for {row.trajectory!r} with "
                f"{row.label or row.score!r}, which is not one of its labels: {kind}."
            )
        return row if number == row.score else row.model_copy(update={"score": float(number)})

    @property
    def key(self) -> tuple[str, str]:
        """Shared by the criteria of a checklist."""
        return self.judge.name, self.metric

    @property
    def title(self) -> str:
        return title_of(self.metric, self.criterion)

    @cached_property
    def words(self) -> Words:
        return self.kind.words.at(self.level)

    @property
    def scale(self) -> MetricKind:
        return self.kind

    @property
    def scored(self) -> Scored | None:
        """None for a table's judge."""
        return self.runs.get(self.key)

    def trajectories(self) -> Iterable[Trajectory]:
        """Those whose content the runs hold."""
        return self.scored.trajectories.values() if self.scored else ()

    @property
    def applies(self) -> bool:
        """Whether the judge found the metric applicable to anything."""
        return any(row.status != "not_applicable" for row in self.judge.rows)

    # The items

    @cached_property
    def items(self) -> list[Item]:
        """Those that have both a score and a label."""
        return [item for item in self.judge.calls if item in self.labels]

    @property
    def clusters(self) -> dict[Item, str]:
        return self.judge.clusters

    @cached_property
    def label_rows(self) -> list[Rating]:
        """The rows behind the labels of `items`."""
        rows = (pair for one in self.people for pair in zip(one.items, one.rows, strict=True))
        return [row for item, row in rows if item in self.judge.calls and row.status == "ok"]

    @cached_property
    def lengths(self) -> dict[Item, float]:
        """Of those `items` that have one: the judge's own figure, or else the labels'."""
        # The two sides may count in different units, so they are never mixed.
        for rows in (self.judge.rows, self.label_rows):
            if lengths := {item_of(row): row.length for row in rows if row.length}:
                return {item: lengths[item] for item in self.items if item in lengths}
        return {}

    def sample(self, claim: Claim, items: Iterable[Item] | None = None) -> Sample:
        """The judge's first call beside the labels. Some `items` keep the weights of the whole."""
        if items is not None and (chosen := list(items)) != self.items:
            return self._part(self._table.places(chosen), claim)
        if claim not in self._samples:
            self._samples[claim] = self._stratified(np.arange(len(self.judge.calls)), claim)
        return self._samples[claim]

    def _part(self, at: Indices, claim: Claim) -> Sample:
        weights = self.sample(claim).units.weights
        return self._table.sample(at, claim, None if weights is None else weights[at])

    @cached_property
    def _table(self) -> ItemTable:
        return ItemTable(self.judge, self.people, self.items, self.labels, self.weights)

    def _stratified(self, at: Indices, claim: Claim, *, even: bool = False) -> Sample:
        return self.kind.reweighted(self._table.standing_for(at, claim, even=even))

    def within(self, claim: Claim) -> tuple[Jackknifed, Estimate] | None:
        """Within trajectories: the judge's r, and the share of the labels' variance.

        None unless a labelled unit has another beside it.
        """
        trajectories, size = self._table.trajectories, len(self.items)
        if self.level != "unit" or not (np.bincount(trajectories)[trajectories[:size]] > 1).any():
            return None
        sample, ordered = self.sample(claim), self.kind.ordered
        person, at, scores = self._table.by_person
        sets = numbered(person * len(trajectories) + trajectories[at])
        kept = np.bincount(sets)[sets] > 1
        share = Estimate.undefined("few trajectories have two labelled units")
        if len(np.unique(trajectories[at[kept]])) >= LABELS_TO_REJECT:
            labels = ItemRatings(items=at[kept], scores=scores[kept], size=size)
            share = within_share(sample, labels, numbered(sets[kept]), ordered).estimate()
        return within_correlation(sample, trajectories, ordered), share

    @cached_property
    def looks_picked(self) -> bool:
        """Evidently no random sample, and neither a stated chance nor reweighting mends that."""
        sample = self.sample("new_scenarios")
        if self.weights or not sample.judged or self._rates:
            return False
        return is_picked(sample, self._table.systems, self.kind.ordered)

    # Where the labels come from, and what the judge left unanswered

    @cached_property
    def sources(self) -> set[Source]:
        return {row.source or "human" for row in self.label_rows}

    @property
    def own_labels(self) -> set[str]:
        """The raters that are the judge itself: by fingerprint, or by both name and scores."""
        fingerprints = {row.fingerprint for row in self.judge.rows} - {None}
        same = {row.rater for row in self.label_rows if row.fingerprint in fingerprints}
        for person in (one for one in self.people if one.name == self.judge.name):
            shared = person.scores.keys() & self.judge.scores.keys()
            are_equal = all(person.scores[item] == self.judge.scores[item] for item in shared)
            if are_equal and len(shared) >= _TOO_MANY_FOR_CHANCE:
                same.add(person.name)
        return same

    @cached_property
    def failures(self) -> dict[str | None, tuple[int, int]]:
        """Each system's failed calls, and all its calls that apply."""
        rows = grouped(filter(was_asked, self.judge.rows), lambda row: row.system)
        tallies = {system: call_statuses(rows[system]) for system in sorted(rows, key=str)}
        return {system: (n["failed"], n["failed"] + n["ok"]) for system, n in tallies.items()}

    @property
    def failure_causes(self) -> list[str]:
        asked = filter(was_asked, self.judged)
        return [row.error for row in asked if row.status == "failed" and row.error]

    @cached_property
    def skipped(self) -> int:
        """The labelled items that were the judge's to score, and are absent or not_applicable."""
        labelled = set(self.labels) | {item_of(row) for row in self.unmatched if row.status == "ok"}
        failed = {item_of(row) for row in self.judge.rows if row.status == "failed"}
        unscored = labelled.difference(self.judge.calls, failed)
        if self.scored:
            return sum(map(self.scored.was_due, unscored))
        systems = {row.system for row in self.judge.rows} | {None}
        return sum(system in systems for system, *_ in unscored)

    # The figures of a certificate

    def counts(self) -> dict[str, int]:
        items, labels = self.items, self.labels
        return {
            "items": len(items),
            "scenarios": len(np.unique(self._table.scenarios[: len(items)])),
            "labels": len(self._table.people.scores),
            "raters": len({row.rater for row in self.label_rows}),
            "scored_without_label": len(self.judge.calls) - len(items),
            "labelled_without_score": len(labels) - len(items),
        }

    def statistics(self, claim: Claim, items: Iterable[Item] | None = None) -> dict[str, Estimate]:
        """On all the items, or on some. If these include unlabelled ones, they stand alone."""
        if items is not None:
            return self._of_part(list(items), claim)
        found = self.kind.statistics(self.sample(claim))
        if self.looks_picked and "offset" in found:
            found["offset"] = Estimate.undefined(_PICKED)
        in_order = all(unit and unit.isdecimal() for *_, unit in self.clusters)
        if in_order and "precision" in found:
            found["first_miss_agreement"] = self._first_miss_agreement(claim)
        repeats = self._alpha(self.judge.calls, self.clusters, claim, of="repeats")
        return found | {"repeat_alpha": repeats}

    def _of_part(self, items: list[Item], claim: Claim) -> dict[str, Estimate]:
        if not all(item in self.labels for item in items):
            return self.kind.statistics(self._stratified(self._table.places(items), claim))
        found = self.kind.statistics(self.sample(claim, items))
        if (whole := self._rates.get("human_rate")) and whole.value is None:
            # One of the judge's answers has no label, so labels cannot stand for all its items.
            found |= {name: whole for name in found if name not in ("precision", "human_alpha")}
        return found

    @cached_property
    def _rates(self) -> dict[str, Estimate]:
        return self.kind.rates(self.sample("new_scenarios"))

    def _first_miss_agreement(self, claim: Claim) -> Estimate:
        """A person's first miss is known only if they labelled every unit before it."""
        if self._looks_drawn_by_answer or any(weight > 1 for weight in self.weights.values()):
            return Estimate.undefined("only a sample of the units is labelled")
        miss = self.kind.best(not self.higher_is_better)
        in_order = sorted(self.clusters, key=lambda item: int(item[2] or 0))
        units = grouped(in_order, lambda item: item[:2])

        def first(rater: Rater, items: list[Item], absent: float | None) -> Item | None:
            return next((item for item in items if rater.scores.get(item, absent) == miss), None)

        found, same = [], []
        for person in self.people:
            for trajectory in dict.fromkeys(item[:2] for item in person.scores):
                own = units.get(trajectory, [])
                if (theirs := first(person, own, miss)) and theirs in person.scores:
                    found.append(theirs)
                    same.append(first(self.judge, own, None) == theirs)
        if not found:
            return Estimate.undefined("no trajectory is labelled from its start up to a miss")
        independent = _units(found, self.clusters, claim)
        share = weighted_mean(np.array(same, float), np.ones(len(same)), independent)
        trajectories = len({item[:2] for item in found})
        return on_logit(share.estimate(floor=error_floor(share.values[0], trajectories, (0, 1))))

    def answers(self) -> Sample:
        """What the confusion table and the histograms count."""
        return self.sample("these_scenarios")

    def known_lengths(self) -> list[float]:
        return list(self.lengths.values())

    def systems(self, max_failure_rate: float) -> Iterator[SystemScores]:
        """Each system's mean by the judge, and on the labels' scale with its own labels alone."""
        if not self.kind.ordered:
            return
        scale, rows = self.scale, grouped(self.judge.rows, lambda row: row.system)
        table, scored = self._table, grouped(self.judge.calls, lambda item: item[0])
        for system in sorted(rows, key=str):
            score = judge_score(rows[system], scale, max_failure_rate)
            at = table.places(scored.get(system, []))
            found = {"judge_score": score.judge_score, **self._beside(at, score.claim)}
            # Failures may hide the worst episodes from the corrected mean as from the plain one.
            if score.filled_means:
                found |= dict.fromkeys(("judge_score", "human_scale_score"), score.judge_score)
            yield SystemScores(
                **dict(score) | found,
                system=system,
                outside_labelled_range=_is_outside(
                    table.means[at], table.means[: len(self.items)], scale.span
                ),
            )

    def _beside(self, at: Indices, claim: Claim) -> dict[str, Estimate]:
        """What its labels say of one system, as fields of `SystemScores`."""
        scale, table, labelled = self.scale, self._table, at[at < len(self.items)]
        # As in a summary, trajectories count by scenario. In a rate of units, each counts once.
        rates = self.kind.rates(self._stratified(at, claim, even=self.level == "trajectory"))
        found = {"offset": Estimate.undefined(NO_LABELS)}
        if rates:
            found["judge_score"] = rates["judge_rate"]
        if self.looks_picked:
            return dict.fromkeys(("offset", "human_scale_score"), Estimate.undefined(_PICKED))
        if labelled.size:
            lenience = rates.get("offset") or offset(self._part(labelled, claim)).estimate()
            found["offset"] = lenience.clipped(-scale.span, scale.span)
        if rates and len(np.unique(table.scenarios[labelled])) >= FEW_SCENARIOS:
            rate = rates["human_rate"]
            return found | {
                "human_scale_score": Estimate(reason=rate.reason) if rate.reason else rate
            }
        corrected = human_scale_mean(
            table.means[at],
            table.mean_labels[at],
            table.scenarios[at].tolist(),
            bounds=scale.bounds,
            weights=table.weights[at],
        )
        return found | {"human_scale_score": corrected}

    def alternative_annotator(self) -> AltTest | None:
        """None where the labels need weights, which the test has no place for."""
        if not self.kind.ordered or self.weights:
            return None
        if self._looks_drawn_by_answer or self.looks_picked:
            return None
        person, at, scores = self._table.by_person
        people = np.full((len(self.items), len(self.people)), np.nan)
        people[at, person] = scores
        return alternative_annotator(self._table.answers[: len(people)], people, self.kind.bounds)

    @classmethod
    def alphas(cls, judges: Sequence[Self], claim: Claim) -> tuple[Estimate, Estimate]:
        """Among the people and among the judges of one metric, on all that they rated."""
        first, own = judges[0], [comparison.judge for comparison in judges]
        clusters = dict(pair for one in (*first.people, *own) for pair in one.clusters.items())
        return (
            first._alpha(first.labels, clusters, claim, of="labels"),
            first._alpha(pooled(own), clusters, claim, of="judges"),
        )

    def remarks(self) -> Iterator[str]:
        """What a reader of the certificate must know of these figures."""
        judge, total, words = self.judge.name, len(self.labels), self.words
        if not self.applies:
            yield f"{judge} gets no verdict where it marks every {words.item} not_applicable"
            return
        if note := words.note:
            yield note
        if self._looks_drawn_by_answer:
            yield (
                f"The labels look drawn by the answers of {judge}, or of a judge like it. Its "
                "figures are reweighted to its own rate of yes, and its confusion table is not. If "
                "another judge's answers chose them, add a sampling_probability column"
            )
        if missing := total - len(self.items):
            yield f"{judge} has no {words.answer} for {missing} of {total} labelled {words.items}"
        if any(len(calls) > 1 for calls in self.judge.calls.values()):
            yield f"{judge} has repeats, and is measured against the labels on its first call alone"
        if any(person.name == judge for person in self.people):
            yield (
                f"{judge} names both a judge and a rater of the labels: check that they are not one"
            )

    @cached_property
    def _looks_drawn_by_answer(self) -> bool:
        """Whether reweighting moved the labelled items' rate of yes further than chance would."""
        sample = self.sample("new_scenarios")
        if self.weights or (weights := sample.units.weights) is None:
            return False
        rate = np.average(sample.judge, weights=weights)
        error = np.sqrt(rate * (1 - rate) / len(weights))
        return bool(abs(sample.judge.mean() - rate) > _BEYOND_CHANCE * error)

    def _alpha(
        self,
        scores: Mapping[Item, Sequence[float]],
        clusters: Mapping[Item, str],
        claim: Claim,
        *,
        of: str,
    ) -> Estimate:
        """Among the scores of each item. `of` says what they are."""
        several = {item: own for item, own in scores.items() if len(own) > 1}
        if not several:
            return Estimate.undefined(f"no {self.words.item} has two {of}")
        weights = np.array([self.weights.get(item, 1) for item in several], float)
        units = _units(list(several), clusters, claim, weights if of == "labels" else None)
        alpha = self.kind.alpha(item_ratings(list(several.values())), units)
        return alpha.estimate().clipped(-1, 1)


def was_asked(row: Rating | Preference) -> bool:
    """An episode that crashed is its system's failure, and was never put to the judge."""
    return not (row.error or "").startswith(CRASHED)


def _units(
    items: Sequence[Item], clusters: Mapping[Item, str], claim: Claim, weights: Floats | None = None
) -> Units:
    """The units of one trajectory are never independent of each other."""
    units = Units.of(map(clusters.__getitem__, items), claim, (item[:2] for item in items))
    return units if weights is None else units.weighted(weights)


def _is_outside(scores: Floats, labelled: Floats, span: int) -> bool:
    """Whether the judge often scores a system where no label has checked it."""
    if not labelled.size or not scores.size:
        return False
    beyond = np.maximum(labelled.min() - scores, scores - labelled.max())
    return bool((beyond > _RANGE_MARGIN * span).mean() > _MOST_OUTSIDE)
