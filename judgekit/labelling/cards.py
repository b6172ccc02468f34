"""A card is something to read with the questions about it, on the page and on a sheet alike.

A `CardMaker` makes those of a run. What differs for choices among candidates is in choices.py.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

from judgekit.calibration.inputs.labels import NOT_APPLICABLE, Label, answered
from judgekit.errors import InputError, listing
from judgekit.files.models import StrictModel, Versioned, digest, validate
from judgekit.files.reading import json_lines, read_text
from judgekit.judges.protocol import Request
from judgekit.judges.windows import context_of
from judgekit.labelling.search import Setting, settings_of
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.rubric import Metric
from judgekit.ratings.rows import Rating, source_of
from judgekit.runs.folder import Run
from judgekit.runs.labels import Queued
from judgekit.runs.sample import SampledItem, SampledUnit
from judgekit.runs.task import Subject, rated_agents
from judgekit.trajectory.models import View
from judgekit.trajectory.units import SCOPES, Unit, units_of

Stored = TypeVar("Stored", bound=Versioned)
StoredLabel = TypeVar("StoredLabel", bound=Label)
Asked_co = TypeVar("Asked_co", bound="CardQuestion[Any]", covariant=True)

MARK = "\N{BLACK RIGHT-POINTING POINTER}"
"""It begins the lines that a question is about."""
_SHORTEST_NAME = 2
_UNWORDED = {"meanings": {}, "guide": "", "abstention": "Cannot tell"}


def unanswered(rater: str) -> dict[str, Any]:
    """The fields of a row for "cannot tell"."""
    why = {"status": "not_applicable", "error": "the rater could not tell"}
    return {"rater": rater, "source": source_of(rater, None), **why}


class Passage(NamedTuple):
    heading: str
    lines: Sequence[str]
    searchable: bool = False
    marked: Sequence[int] = ()
    """The places of the lines that the question is about."""
    settings: Sequence[Setting] = ()
    """Of each line, if it is a timeline."""


class Reading(NamedTuple):
    """One thing that a rater reads. It is written out only when it is shown."""

    passages: Callable[[], list[Passage]]
    whole_text: Callable[[], str] | None = None
    """What a sheet shows in place of the passages."""


@dataclass(frozen=True)
class BlindTrajectory(Subject):
    """A trajectory as a judge sees it."""

    hidden: re.Pattern[str] | None = None
    """Its system's name, where that would tell raters whose it is."""

    def whole(self) -> Reading:
        return Reading(lambda: self.passages(self.view), lambda: self.masked(self.view.text()))

    def passages(self, part: View, events: Collection[int] = ()) -> list[Passage]:
        """Some of it, with these events marked."""
        brief, facts, log = (
            [self.masked(line.text) for line in lines]
            for lines in (part.brief_lines, part.fact_lines, part.entries)
        )
        marked = [n for n, one in enumerate(part.entries) if any(e in one.numbers for e in events)]
        about = [self._setting(one.numbers) for one in part.entries]
        timeline = Passage("Timeline", log, searchable=True, marked=marked, settings=about)
        return [Passage("Scenario", brief), Passage("Facts", facts), timeline]

    @cached_property
    def _settings(self) -> dict[int, Setting]:
        return settings_of(self.view)

    def _setting(self, events: Sequence[int]) -> Setting:
        actor, where, _ = self._settings[events[0]]
        spans = [span for number in events for span in self._settings[number].spans]
        return Setting(self.masked(actor), self.masked(where), spans)

    def masked(self, text: str) -> str:
        return self.hidden.sub("[system]", text) if self.hidden else text

    def blank(self, rater: str, **fields: object) -> Rating:
        """The row that "cannot tell" gives."""
        about = {
            "trajectory": self.trajectory.id,
            "scenario": self.trajectory.scenario_id,
            "system": self.trajectory.system,
            "length": self.view.length,
            "content_hash": self.content_hash,
        }
        return Rating.model_validate(unanswered(rater) | about | fields)


class RaterReply(StrictModel):
    """An answer as the page sees it. With neither a value nor a text, it is "cannot tell"."""

    value: int | None = None
    written: str | None = None
    note: str | None = None


@dataclass(frozen=True, kw_only=True)
class CardQuestion(ABC, Generic[Stored]):
    """Turns a reply into a stored row and back, undoing any shuffle."""

    kind: MetricKind
    blank: Stored
    """The row that "cannot tell" gives. Any other answer is filled into it."""

    identity: ClassVar[tuple[str, ...]]
    """The fields of a row that say which question it answers."""
    writable: ClassVar[bool] = False
    """Whether the rater may write an answer instead."""

    @abstractmethod
    def wording(self) -> dict[str, Any]:
        """Its `topic` and `text` on the page, and any of what `_UNWORDED` leaves plain."""

    @abstractmethod
    def row(self, reply: RaterReply) -> Stored: ...

    @abstractmethod
    def reply(self, row: Stored) -> RaterReply | None:
        """None where the row holds an answer that this question does not offer."""

    @property
    def labels(self) -> tuple[str, ...]:
        """Where the numbers only stand for names, which may be any text, each of those."""
        return self.kind.names

    @cached_property
    def id(self) -> str:
        return self.id_of(self.blank)

    def id_of(self, row: Stored) -> str:
        return digest([getattr(row, name) for name in self.identity])

    def problem(self, reply: RaterReply) -> str | None:
        """Why the reply is no answer to this question, if it is none."""
        if reply.value is not None and reply.value not in self.kind.values:
            return f"Give a whole number from {self.kind.min} to {self.kind.max}."
        if reply.written is None:
            return None
        if not self.writable or reply.value is not None:
            return "A written answer has no place here."
        return None if reply.written.strip() else "The written answer is empty."

    def to_json(self) -> dict[str, Any]:
        """All that the page learns of it."""
        answers = {"low": self.kind.min, "high": self.kind.max, "labels": self.labels}
        return _UNWORDED | self.wording() | answers | {"writable": self.writable}


@dataclass(frozen=True, kw_only=True)
class MetricQuestion(CardQuestion[StoredLabel]):
    """A question from a rubric, which a sheet can ask too."""

    metric: Metric
    agent: str | None = None
    """Whom it is about, as raters know them, if not about all that is shown."""

    more_answers: ClassVar[tuple[str, ...]] = ()
    """Further ways to give none, in a sheet."""

    def wording(self) -> dict[str, Any]:
        metric = self.metric
        topic = f"{metric.name}: {self.agent}" if self.agent else metric.name
        guide = "\n".join(self.guidance())
        return {
            "topic": topic,
            "text": metric.question,
            "meanings": metric.meanings,
            "guide": guide,
        }

    def guidance(self) -> list[str]:
        """The instructions and examples that a judge gets too, a line for each."""
        examples = (f'Example: "{one.text}" Answer: {one.answer}' for one in self.metric.examples)
        return [*filter(None, self.metric.instructions.splitlines()), *examples]

    def legend(self) -> list[str]:
        """What a sheet says of the answers."""
        return self.metric.scale.legend(self.metric)

    def task(self) -> str:
        """What stands beside a sheet's cell for the answer."""
        return self.kind.task(self.metric, self.agent or "the record")

    @cached_property
    def code(self) -> str:
        """On a sheet. It holds the wording, so that the key to another question does not fit."""
        asked = [self.blank.to_json(), self.metric.question, sorted(self.legend()), self.task()]
        return f"q{digest(asked)[-12:]}"  # The letter keeps it from being read as a number.

    def row(self, reply: RaterReply) -> StoredLabel:
        return answered(self.blank, self.metric, reply.value, note=reply.note)


class RatingQuestion(MetricQuestion[Rating]):
    identity = ("system", "trajectory", "agent", "metric", "content_hash", "criterion", "unit")

    def reply(self, row: Rating) -> RaterReply | None:
        if row.status != "ok":
            return RaterReply(note=row.reasoning)
        if (value := self.kind.value(row)) is None or value not in self.kind:
            return None
        return RaterReply(value=round(value), note=row.reasoning)


class UnitQuestion(RatingQuestion):
    """Its `metric` is the plain one that a judge is given for the unit."""

    more_answers = (NOT_APPLICABLE,)

    @property
    def labels(self) -> tuple[str, ...]:
        words = tuple(self.kind.options)
        return words if all(map(str.isalpha, words)) else self.kind.names

    def wording(self) -> dict[str, Any]:
        topic = ": ".join(dict.fromkeys([self.metric.name, str(self.blank.criterion)]))
        return super().wording() | {"topic": topic, "abstention": "Not applicable, or cannot tell"}

    def guidance(self) -> list[str]:
        exempt = self.metric.not_applicable
        return [*super().guidance(), *([f"Not applicable: {exempt}"] if exempt else [])]

    def task(self) -> str:
        return f"Answer {', '.join(self.labels) or self.kind}, or '{NOT_APPLICABLE}'."


@dataclass(frozen=True, kw_only=True)
class Card(Generic[Asked_co]):
    code: str = ""
    """An id that shows no system, for an item of a sample."""
    readings: Mapping[str, Reading]
    """In this rater's order, by the name of each one's slot. A lone one has none."""
    questions: Sequence[Asked_co]

    def to_json(self) -> dict[str, Any]:
        """All that the page learns of it."""
        documents = [
            {"title": slot.title(), "sections": [one._asdict() for one in reading.passages()]}
            for slot, reading in self.readings.items()
        ]
        prompts = {question.id: question.to_json() for question in self.questions}
        return {"documents": documents, "prompts": prompts}


MetricCard: TypeAlias = Card[MetricQuestion[Any]]


class CardMaker:
    """Makes the cards of a run of ratings: one for each trajectory, or for each unit."""

    def __init__(self, run: Run, by_unit: Collection[str] = ()) -> None:
        self.run = run
        self.metrics = whole_metrics(run, by_unit)
        self._units: dict[tuple[str, str, str], dict[str | None, Unit]] = {}

    @cached_property
    def trajectories(self) -> dict[tuple[str, str], BlindTrajectory]:
        """By system and id."""
        every = self.run.trajectories()
        texts = [(one.system, one.blind().model_dump_json(exclude_defaults=True)) for one in every]
        systems, hidden = {one.system for one in every}, {}
        for system in systems if len(systems) > 1 else ():
            name = re.compile(rf"(?<![a-z0-9]){re.escape(system)}(?![a-z0-9])", re.IGNORECASE)
            # A word that the other systems use too, such as `new`, tells nothing.
            others = (text for whose, text in texts if whose != system)
            if len(system) >= _SHORTEST_NAME and not any(map(name.search, others)):
                hidden[system] = name
        return {(one.system, one.id): BlindTrajectory(one, hidden.get(one.system)) for one in every}

    def for_item(self, item: SampledItem, rater: str) -> MetricCard:
        """The card of one item of the sample. It has no question if no metric applies."""
        shown = self.trajectories[item.system, item.trajectory]
        return _rating_card(shown, self.metrics, rater, code=item.code)

    def for_unit(self, drawn: SampledUnit, rater: str, probability: float) -> MetricCard:
        """One question, and what the judge had to answer it from."""
        shown = self.trajectories[drawn.system, drawn.trajectory]
        metric = self.run.rubric.metric(drawn.metric)
        criterion = {one.name: one for one in metric.criteria}[drawn.criterion]
        scope = str(criterion.scope)
        if (key := (drawn.system, drawn.trajectory, scope)) not in self._units:
            self._units[key] = {one.id: one for one in units_of(shown.view, scope)}
        if (unit := self._units[key].get(drawn.unit)) is None:
            problem = f"{drawn.trajectory!r} no longer has the unit {drawn.unit!r}. Score it again."
            raise InputError(problem, file=self.run.path)
        # An event's title is cut short, perhaps within a system's name, where no mask finds it.
        is_event = SCOPES[scope].context == "surroundings"
        named = replace(unit, title=f"see\xa0{MARK}") if is_event else unit
        asked = metric.asking(criterion, shown.masked(named.asked(criterion.question)))
        request = Request(view=shown.view, metric=asked, agent=unit.agent, unit=unit)
        about = drawn.model_dump(include={"metric", "criterion", "unit"})
        blank = shown.blank(rater, **about, agent=unit.agent, sampling_probability=probability)
        reading = Reading(lambda: shown.passages(context_of([request]), unit.events))
        question = UnitQuestion(kind=asked.scale, metric=asked, blank=blank)
        return Card(code=drawn.code, readings={"": reading}, questions=[question])

    def for_queue(self, queue: Path, rater: str) -> list[MetricCard]:
        """The cards of the cases that `escalate` queued."""
        metrics = {metric.name: metric for metric in self.metrics}
        asked: dict[tuple[str, str], dict[str, Metric]] = {}
        for line, data in json_lines(read_text(queue), file=queue):
            case = validate(Queued, data, file=queue, line=line)
            key = case.system, case.trajectory
            shown, metric = self.trajectories.get(key), metrics.get(case.metric)
            if not (shown and metric) or shown.lacks(metric):
                problem = (
                    f"the run has no rating of {case.trajectory!r} of {case.system} on "
                    f"{case.metric} for people to give. Name the run that this queue was made from."
                )
                raise InputError(problem, file=queue, line=line)
            asked.setdefault(key, {})[metric.name] = metric
        if not asked:
            raise InputError("this queue is empty: no case waits for a label.", file=queue)
        # Shuffled, since a queue's order may follow the system or the judge's doubt.
        keys = sorted(asked, key=digest)
        return [_rating_card(self.trajectories[key], asked[key].values(), rater) for key in keys]


def whole_metrics(run: Run, by_unit: Collection[str]) -> list[Metric]:
    """The metrics that are asked of a whole run. What code computes is put to nobody."""
    judged = [metric for metric in run.rubric.metrics if not metric.is_computed]
    if not judged:
        raise InputError("code computes all of its metrics, so none needs labels.", file=run.path)
    asked = [one for one in judged if one.has_overall_question and one.name not in by_unit]
    if not (asked or by_unit):
        raise InputError(no_question([metric.name for metric in judged]))
    return asked


def no_question(names: Sequence[str]) -> str:
    return (
        f"People cannot be asked about {listing(names)}: the sample has no units of it, and it "
        "has no `question` for whole runs beside a `checklist`."
    )


def _rating_card(
    shown: BlindTrajectory, metrics: Iterable[Metric], rater: str, *, code: str = ""
) -> MetricCard:
    questions = [
        RatingQuestion(
            kind=metric.scale,
            metric=metric,
            agent=agent and shown.masked(agent),
            blank=shown.blank(rater, metric=metric.name, agent=agent),
        )
        for metric in filterfalse(shown.lacks, metrics)
        for agent in rated_agents(shown.trajectory, metric)
    ]
    return Card(code=code, readings={"": shown.whole()}, questions=questions)
