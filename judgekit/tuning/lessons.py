"""What a judge learns from: labels beside its requests, met exactly as `calibrate` meets them."""

from collections.abc import Iterator, Mapping, Sequence
from contextvars import Context
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TypeAlias

from judgekit.calibration.calibrate import comparisons_in
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.inputs.join import join_scores
from judgekit.calibration.inputs.labels import Labels
from judgekit.calibration.inputs.read import read_scores
from judgekit.calibration.inputs.sides import Inputs, TableOptions
from judgekit.calibration.result import title_of
from judgekit.judges.protocol import Fingerprint, Judgment, Request
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.ratings.calls import grouped, item_of
from judgekit.ratings.rows import Rating
from judgekit.runs.score import score
from judgekit.trajectory.models import Trajectory, View


@dataclass(frozen=True, kw_only=True, eq=False)
class Example:
    """One request as a judge gets it in a run, with people's answer."""

    request: Request
    labels: tuple[float, ...]
    """Each rater's answer, as its number on the lesson's `kind`."""
    weight: float = 1
    """1 over the chance that it was drawn to be labelled."""
    scenario: str
    """Examples that share it are not independent, and are in one fold."""
    fold: int = 0


Answers: TypeAlias = dict[Example, Judgment]


@dataclass(frozen=True, kw_only=True, eq=False)
class Lesson:
    """The examples of one question: a metric, or one criterion of its checklist."""

    metric: Metric
    """As the rubric has it."""
    criterion: str | None
    """None unless the examples answer a criterion of the metric's checklist."""
    kind: MetricKind
    """Of the examples' answers."""
    examples: Sequence[Example]

    @property
    def title(self) -> str:
        return title_of(self.metric.name, self.criterion)


def read_lessons(
    trajectories: Sequence[Trajectory],
    rubric: Rubric,
    human: Labels,
    options: TableOptions,
    scratch: Path,
    notes: list[str],
) -> tuple[list[Lesson], list[Rating]]:
    """With their labels, which are read beside a stand-in's run, so that they meet its units."""
    listener = _Listener(rubric)
    # In a context of its own, as it takes no part in a dry run or a budget.
    run = Context().run(score, trajectories, judge=listener, rubric=rubric, out=scratch)
    inputs = join_scores(_on_both_sides(read_scores([run.path], human, options, units=True), notes))
    inputs = replace(inputs, labels=_people_first(inputs.labels))
    notes += [*inputs.join_notes, *inputs.table_notes]
    lessons = []
    for comparison in comparisons_in(inputs):
        metric, criterion = rubric.metric(comparison.metric), comparison.criterion
        if examples := list(_examples(comparison, criterion, listener.requests)):
            lessons.append(
                Lesson(metric=metric, criterion=criterion, kind=comparison.kind, examples=examples)
            )
        elif comparison.items:
            notes.append(
                f"{comparison.title} is not tuned: its labels are of whole trajectories, and a "
                "judge answers it unit by unit. Label the units."
            )
        else:
            notes.append(f"{comparison.title} is not tuned: it applies to nothing with a label.")
    return lessons, inputs.labels


def _on_both_sides(read: Inputs[Rating], notes: list[str]) -> Inputs[Rating]:
    """Only the questions that have labels. The join would call the others not calibrated."""

    def title(row: Rating) -> str:
        return title_of(row.metric, row.criterion)

    asked, labelled = grouped(read.scores, title), grouped(read.labels, title)
    for own, other, lack in ((asked, labelled, "labels"), (labelled, asked, "a question")):
        if alone := [name for name in own if name not in other]:
            notes.append(f"Not tuned, for lack of {lack}: {', '.join(alone)}.")
    scores = [row for row in read.scores if title(row) in labelled]
    return replace(read, scores=scores, labels=[row for row in read.labels if title(row) in asked])


def _people_first(labels: Sequence[Rating]) -> list[Rating]:
    """A model's label stands only where nobody else gave one."""

    def about(row: Rating) -> object:
        return item_of(row), row.metric, row.criterion

    given = {about(row) for row in labels if row.source != "model" and row.status == "ok"}
    return [row for row in labels if row.source != "model" or about(row) not in given]


def _examples(
    comparison: Comparison, criterion: str | None, requests: Mapping[object, Request]
) -> Iterator[Example]:
    """Of the items that one request answers."""
    rows = grouped(comparison.judge.rows, item_of)
    for item in comparison.items:
        row, *others = rows[item]
        key = _key(row.content_hash, row.metric, criterion, row.unit or row.agent)
        if not others and (request := requests.get(key)):
            labels, weight = tuple(comparison.labels[item]), comparison.weights.get(item, 1)
            yield Example(request=request, labels=labels, weight=weight, scenario=row.cluster)


def _key(content: str | None, metric: str, criterion: str | None, unit: str | None) -> object:
    """The join may have respelt a unit."""
    return content, metric, criterion, unit and unit.casefold().lstrip("0")


class _Listener:
    """A judge that keeps what it is asked, and always gives the lowest answer."""

    name, by_unit = "the rubric", True

    def __init__(self, rubric: Rubric) -> None:
        self.requests: dict[object, Request] = {}
        self._metrics = {metric.name: metric for metric in rubric.metrics}
        self._hash = cache(View.content_hash)
        self._fingerprint = Fingerprint(metric={}, model="none", scoring="lowest")

    def fingerprint(self, metric: Metric) -> Fingerprint:
        return self._fingerprint

    async def rate(self, request: Request) -> Judgment:
        metric, unit, view = self._metrics[request.metric.name], request.unit, request.view
        criterion = request.criterion.name if request.criterion and metric.checklist else None
        about = self._hash(view), metric.name
        self.requests[_key(*about, criterion, unit.id if unit else request.agent)] = request
        if metric.checklist and metric.has_overall_question:
            self.requests[_key(*about, None, None)] = Request(view=view, metric=metric)
        answer = request.metric.scale.answer(request.metric.scale.min)
        return Judgment(score=answer.score, label=answer.label)
