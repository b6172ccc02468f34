"""`fit_recalibration`: judges' scores and people's labels in, a stored recalibration out."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

import numpy as np
from pydantic import Field

from judgekit.calibration.inputs.join import fitted_marks, join_scores, label_marks, without_fitted
from judgekit.calibration.inputs.labels import gather_labels
from judgekit.calibration.inputs.raters import require_people
from judgekit.calibration.inputs.read import read_scores
from judgekit.calibration.inputs.sides import Inputs, TableOptions, metrics_in
from judgekit.calibration.learned import without_learned
from judgekit.document.blocks import Block, Bullets, Cell, EstimateCell, Table
from judgekit.document.terminal import Printable
from judgekit.errors import InputError, listing, not_yet_shown, suggest
from judgekit.files.models import Versioned
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.files.writing import Output, json_text, marked_by
from judgekit.metrics.rubric import Rubric, leave_out
from judgekit.ratings.calls import Item, item_of, raters
from judgekit.ratings.read import Tables, as_tables
from judgekit.ratings.rows import Rating
from judgekit.ratings.scales import StatedScale
from judgekit.recalibration.labels import fitting_labels
from judgekit.recalibration.maps import (
    Answers,
    Combined,
    Input,
    Map,
    Monotone,
    Predictions,
    TrainingData,
    answers_in,
    digests_in,
    features,
    held_out,
    lacks,
)
from judgekit.stats.conformal import conformal_radius
from judgekit.stats.estimate import Floats

LEAST_SCENARIOS = 5
_LEAST_ANSWERED = 0.8

Method = Literal["monotone", "combined"]


class Recalibration(Printable, Versioned):
    """The maps of one fit, as plain JSON with all that applying them needs."""

    maps: tuple[Map, ...] = Field(min_length=1)
    level: float = Field(gt=0, lt=1)
    """The share of labels that the ranges are to hold."""
    notes: tuple[str, ...] = ()
    fitted_on: tuple[str, ...] = Field(min_length=1)
    """A mark for each label that was used, so that none of them certifies the result."""

    def describe(self) -> Iterator[Block]:
        columns: dict[str, Callable[[Map], Cell]] = {
            "Metric": lambda each: each.metric,
            "Map": lambda each: each.name,
            "Labels": lambda each: each.held_out.labels,
            "Before": lambda each: EstimateCell(each.held_out.before.rmse),
            "After": lambda each: EstimateCell(each.held_out.after.rmse),
            "Always the mean": lambda each: EstimateCell(each.held_out.always_mean),
            f"{100 * self.level:g}% range": lambda each: (
                "the scale" if each.radius is None else f"±{each.radius:.2f}"
            ),
        }
        if any(each.predictor.offsets for each in self.maps):
            columns["Knowing the rater"] = lambda x: EstimateCell(x.held_out.knowing_rater.rmse)
        yield "RMSE against single labels of held-out scenarios, with 95% intervals:"
        yield Table.of(self.maps, columns)
        yield Bullets(not_yet_shown(self.notes), "Notes")


def fit_recalibration(
    scores: Tables,
    *,
    human: Tables | None = None,
    out: PathLike,
    method: Method = "monotone",
    level: float = 0.9,
    rubric: Rubric | PathLike | None = None,
    scale: StatedScale | None = None,
    judge_scale: StatedScale | None = None,
    metrics: Sequence[str] = (),
    columns: Columns | None = None,
    human_columns: Columns | None = None,
    people: Sequence[str] = (),
) -> Recalibration:
    """Learn what people would say from what the judges said, and write that to `out`.

    Args:
        scores: Runs, or ratings tables from anywhere: files, data frames or lists of records.
        human: Tables of labels for the same trajectories. Without any, the runs' own labels.
        out: The JSON file to write.
        method: `monotone` gives a curve per judge and metric. `combined` gives one regression per
            labelled metric, on every judge and metric.
        level: The share of labels that a trajectory's range is to hold.
        rubric: Gives the tables' metrics and scales. A run has its own.
        scale: One scale for all the tables' metrics, such as `(1, 7)` or `"1:7"`.
        judge_scale: The scale of the tables' judge, if not people's. `(5, 1)` is a reversed one.
        metrics: The names of the metrics to read. By default, all that both sides have.
        columns: For the tables of scores, the column of each field, as in `{"trajectory": "Chat"}`.
        human_columns: The same for the tables of labels.
        people: Raters who labelled by themselves, though their labels look copied or averaged.
    """
    if method not in get_args(Method):
        raise InputError(f"There is no method {method!r}. {suggest(method, get_args(Method))}")
    if not 0 < level < 1:
        raise InputError(f"The level must lie between 0 and 1, as 0.9 does, and is {level}.")
    tables = as_tables(scores, "judge")
    label_tables = None if human is None else as_tables(human, "human")
    if (file := Path(out)).suffix != ".json":
        raise InputError("--out must name a file that ends in .json.", file=out)
    read_from = [*tables, *(label_tables or ()), rubric]
    output = Output("recalibration", {file: Recalibration}, read_from, marked_by(file, "maps"))
    output.check()
    options = TableOptions.of(
        rubric=rubric,
        scale=scale,
        judge_scale=judge_scale,
        metrics=metrics,
        columns=columns,
        human_columns=human_columns,
        people=people,
    )
    read = _fittable(read_scores(tables, gather_labels(tables, label_tables), options))
    fitted_on = fitted_marks(tables)
    joined = without_learned(without_fitted(join_scores(read), fitted_on))
    notes = [*joined.join_notes, *require_people(joined.scores, joined.labels, read.people)]
    answers, kinds, ends = answers_in(joined.scores), read.known_kinds, options.judge_scale
    inputs = [  # Also of the metrics that nobody labelled.
        Input(judge=judge, metric=name, fingerprint=digest, scale=kinds.get(name), judge_scale=ends)
        for (judge, name), digest in sorted(digests_in(read.scores).items())
    ]

    maps: list[Map] = []
    for metric in read.kinds:
        fitting = _Fitting(joined, metric, answers, level, notes)
        if method == "combined":
            maps += fitting.combined(inputs)
        else:
            for own in (each for each in inputs if each.metric == metric):
                maps += fitting.fit(f"{own.judge} recalibrated", [own], Monotone)
    if not maps:
        raise InputError(f"Nothing could be fitted. {' '.join(notes)} Label more scored scenarios.")
    recalibration = Recalibration(
        maps=tuple(maps),
        level=level,
        notes=tuple(dict.fromkeys([*notes, *_warnings(maps, level), *read.table_notes])),
        fitted_on=tuple(sorted(label_marks(joined.labels) | fitted_on)),
    )
    output.write(json_text(recalibration.to_json()))
    return recalibration


def line_up(
    inputs: Sequence[Input], answers: Answers, labels: Sequence[Rating], metric: str
) -> tuple[TrainingData, Floats]:
    """Each label that has all its inputs, and the judges' mean score for it as they gave it."""
    clusters: Mapping[Item, str] = {item_of(row): row.cluster for row in labels}
    rows = [
        (item, person.name, label)
        for person in raters(labels)
        for item, label in person.scores.items()
        if not lacks(inputs, answers, item)
    ]
    data = TrainingData(
        features=np.array([features(inputs, answers, item) for item, _, _ in rows]),
        labels=np.array([label for _, _, label in rows]),
        raters=np.array([rater for _, rater, _ in rows], np.str_),
        # Numbered by name, so that the order of the rows cannot change the folds.
        scenarios=np.unique([clusters[item] for item, _, _ in rows], return_inverse=True)[1],
    )
    own = [answers[each.key] for each in inputs if each.metric == metric]
    before = [[judge[item].score for item, _, _ in rows] for judge in own]
    return data, np.array(before, float).mean(axis=0)


class _Fitting:
    """Fits the maps of one labelled metric, and adds to `notes` what had to be left out."""

    def __init__(
        self, joined: Inputs[Rating], metric: str, answers: Answers, level: float, notes: list[str]
    ) -> None:
        self.metric, self.scale = metric, joined.kinds[metric]
        self.labels = [row for row in joined.labels if row.metric == metric]
        self.answers, self.level, self.notes = answers, level, notes

    def combined(self, inputs: Sequence[Input]) -> Iterator[Map]:
        """An input with many gaps would cost all the others those trajectories."""
        items = {item_of(row) for row in self.labels if row.status == "ok"}
        answered = {
            each: [item for item in items if not lacks([each], self.answers, item)]
            for each in inputs
        }
        kept = [each for each in inputs if len(answered[each]) >= _LEAST_ANSWERED * len(items)]
        if sparse := [each for each in inputs if each not in kept]:
            self.notes.append(
                f"Left out of the map for {self.metric}, for scoring under {_LEAST_ANSWERED:.0%} "
                f"of its labelled trajectories: {listing(sparse)}."
            )
        if any(each.metric == self.metric for each in kept):
            full = [self._with_distribution(each, answered[each]) for each in kept]
            yield from self.fit("combined", full, Combined)
        else:
            self.notes.append(f"No map for {self.metric}: no judge of that metric is left.")

    def _with_distribution(self, source: Input, items: Sequence[Item]) -> Input:
        given = [self.answers[source.key][item].distribution or {} for item in items]
        if all(given):
            return source.model_copy(update={"values": tuple(sorted(set().union(*given)))})
        if any(given):
            self.notes.append(f"Only some ratings by {source} have a distribution: none is used.")
        return source

    def fit(
        self, name: str, inputs: Sequence[Input], method: type[Monotone | Combined]
    ) -> Iterator[Map]:
        data, before = line_up(inputs, self.answers, self.labels, self.metric)
        repeats = [len(own) for person in raters(self.labels) for own in person.calls.values()]
        given = len(repeats)
        if again := sum(repeats) - given:
            self.notes.append(
                f"{again} labels of {self.metric} are left out, as their rater had labelled that "
                "trajectory before."
            )
        if left := given - len(data.labels):
            self.notes.append(
                f"{left} of {given} labels of {self.metric} are left out of {name!r}, since a "
                "judge's score for their trajectory is missing."
            )
        if (scenarios := len(set(data.scenarios))) < LEAST_SCENARIOS:
            self.notes.append(
                f"No map {name!r} for {self.metric}: it needs labels and scores in at least "
                f"{LEAST_SCENARIOS} scenarios, and has them in {scenarios}."
            )
            return
        predicted = Predictions.cross_fitted(method.fit, data, self.scale)
        yield Map(
            name=name,
            metric=self.metric,
            scale=self.scale,
            inputs=tuple(inputs),
            predictor=method.fit(data),
            radius=self._radius(data, predicted.after),
            radius_knowing_rater=self._radius(data, predicted.knowing_rater),
            held_out=held_out(data, before, predicted),
        )

    def _radius(self, data: TrainingData, predicted: Floats) -> float | None:
        radius = conformal_radius(data.labels - predicted, level=self.level, groups=data.scenarios)
        return radius if math.isfinite(radius) else None


def _fittable(read: Inputs[Rating]) -> Inputs[Rating]:
    unordered = sorted(name for name, kind in read.known_kinds.items() if not kind.ordered)
    leave_out(unordered, "Recalibration", others=any(kind.ordered for kind in read.kinds.values()))
    scores = [row for row in read.scores if row.metric not in unordered]
    labels = [row for row in read.labels if row.metric not in unordered]
    labelled = metrics_in(labels := fitting_labels(labels, "Recalibration"))
    kinds = {name: kind for name, kind in read.kinds.items() if name in labelled}
    return replace(read, scores=scores, labels=labels, kinds=kinds)


def _warnings(maps: list[Map], level: float) -> Iterator[str]:
    if idle := listing(m for m in maps if not m.held_out.gain_over_mean.surely_above(0)):
        yield f"Not clearly better than always answering the mean: {idle}."
    if unbounded := listing(m for m in maps if m.radius is None):
        yield f"Too few scenarios for a {100 * level:g}% range, so it is the scale: {unbounded}."
