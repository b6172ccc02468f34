"""What a judge is, what it takes and returns, and how its answers and quotations are checked."""

from __future__ import annotations

import asyncio
import re
import unicodedata
from collections.abc import Awaitable, Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol, Self, TypeVar, cast, runtime_checkable

from pydantic import Field

from judgekit.errors import BudgetError
from judgekit.files.models import StrictModel, digest
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.choice import PAIR, Winner
from judgekit.metrics.prompts import Quotation
from judgekit.metrics.rubric import Metric
from judgekit.ratings.rows import Evidence, Reading, Status, UnitCounts, WindowScore
from judgekit.trajectory.models import View
from judgekit.trajectory.units import SCOPES, Context, Unit

J = TypeVar("J", bound="Judge")
T = TypeVar("T")

_QUOTE_MARKS = re.compile("[\"'`‘’‚‛“”„‟«»‹›「」『』]")
_ELLIPSIS = re.compile(r"\[\.{3,}\]|\(\.{3,}\)|\.{3,}|\. \. \.")


@runtime_checkable
class Judge(Protocol):
    """A model, or a rule, with its settings."""

    @property
    def name(self) -> str:
        """The `rater` of its ratings."""

    def fingerprint(self, metric: Metric) -> Fingerprint:
        """What this judge is now. It can change after a call, when a model refuses a setting."""

    async def rate(self, request: Request) -> Judgment:
        """Answer, or return a failed judgment. Raise `JudgeError` only if no call can succeed."""


@runtime_checkable
class PairJudge(Judge, Protocol):
    """A judge that can also say which of two trajectories is better."""

    def pair_fingerprint(self, metric: Metric) -> Fingerprint:
        """Not that of its scores: trust in one does not carry over to the other."""

    async def choose(self, request: PairRequest) -> Choice:
        """Answer, or return a failed choice. Raise `JudgeError` only if no call can succeed."""


@runtime_checkable
class Closable(Protocol):
    """A judge that holds connections. A run closes it, and the next run may use it again."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Request:
    """One question about one trajectory, or about one unit of it."""

    view: View
    metric: Metric
    agent: str | None = None
    """The agent to rate, for a metric whose scope is `agent`, or the one in the unit."""
    repeat: int = 0
    """Requests that differ only in this number are separate calls, cached apart."""
    fresh: bool = False
    """Set with a `repeat` that is new. A judge that ignores `repeat` must then skip its cache."""
    shuffle: int = 0
    """Unless 0, the seed of another order for the questions of each call."""
    unit: Unit | None = None
    """What the question is about. `metric` then has that question, and its kind of answer."""
    criterion: Criterion | None = None
    """What is asked of the unit."""

    @property
    def context(self) -> Context:
        """What it needs to be shown."""
        return SCOPES[self.metric.scope].context if self.unit or self.agent else "record"


@dataclass(frozen=True, kw_only=True)
class PairRequest:
    """One question about two trajectories, in the order in which the judge is to see them."""

    first: View
    second: View
    metric: Metric
    repeat: int = 0

    @property
    def views(self) -> dict[str, View]:
        """The candidates by their slots."""
        return {"first": self.first, "second": self.second}


@dataclass(frozen=True, kw_only=True)
class Response:
    """What a judge returns for either kind of request."""

    status: Status = "ok"
    error: str | None = None
    reasoning: str | None = None
    absent: tuple[str, ...] | None = None

    @classmethod
    def failed(cls, cause: str) -> Self:
        return cls(status="failed", error=cause)

    @classmethod
    def not_applicable(cls, reason: str) -> Self:
        return cls(status="not_applicable", error=reason)


@dataclass(frozen=True, kw_only=True)
class Judgment(Response):
    """A judge's answer. The fields mean what they mean in a `Rating`."""

    score: float | None = None
    label: str | None = None
    evidence: tuple[Evidence, ...] = ()
    distribution: dict[str, float] | None = None
    method: str | None = None
    reading: Reading | None = None
    windows: tuple[WindowScore, ...] | None = None
    probability: float | None = None
    units: UnitCounts | None = None
    parts: tuple[UnitJudgment, ...] = ()
    """The answers about units that it is combined from."""


@dataclass(frozen=True, kw_only=True)
class UnitJudgment:
    criterion: str
    unit: Unit
    judgment: Judgment
    missed: bool | None

    @property
    def fields(self) -> dict[str, Any]:
        """Those of its row that the trajectory's rating does not share."""
        about = {"criterion": self.criterion, "unit": self.unit.id, "agent": self.unit.agent}
        return vars(self.judgment) | about | {"missed": self.missed}


@dataclass(frozen=True, kw_only=True)
class Choice(Response):
    """A judge's answer for a pair. It knows the candidates only by their slots."""

    winner: Winner | None = None
    """The better one, also on a metric where lower is better."""
    evidence: tuple[Evidence, ...] = ()


class Fingerprint(StrictModel):
    """Everything that decides a judge's score on one metric, other than the trajectory."""

    metric: dict[str, Any]
    """From `Metric.definition()`."""
    model: str
    scoring: str
    """The rule that turns the model's output into a score."""
    revision: str | None = None
    """The version of the weights or rules, where it can be known."""
    endpoint: str | None = None
    prompt: str | None = None
    """A hash of the prompt's template."""
    renderer: str | None = None
    """The version of the facts and timeline."""
    settings: dict[str, Any] = Field(default_factory=dict)
    """What was really sent."""
    refused: dict[str, Any] = Field(default_factory=dict)
    """Settings that were asked for and dropped. They were never sent, so they are not hashed."""
    context_tokens: int | None = None
    window_rule: str = "whole"
    members: tuple[Fingerprint, ...] = ()
    """The judges of a panel."""
    call_metrics: tuple[dict[str, Any], ...] = ()
    """All the metrics that are asked in the same call, in order, where there are several."""

    @cached_property
    def digest(self) -> str:
        """The short form that each rating carries."""
        return digest(self._identity())

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        copy = super().model_copy(update=update, deep=deep)
        vars(copy).pop("digest", None)  # pydantic copies it along with the fields.
        return copy

    def as_asked(self) -> Fingerprint:
        """The fingerprint before the model refused anything, known without a call."""
        members = tuple(member.as_asked() for member in self.members)
        settings = self.settings | self.refused
        return self.model_copy(update={"settings": settings, "refused": {}, "members": members})

    def changes_to(self, other: Fingerprint) -> list[str]:
        """Each part that differs, in words."""
        before, after = self._parts(), other._parts()
        return [
            _describe_change(part, before.get(part), after.get(part))
            for part in before | after
            if before.get(part) != after.get(part)
        ]

    def _identity(self) -> dict[str, Any]:
        # Defaults are left out, so that a field added later keeps stored digests valid.
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude={"refused", "members"})
        members = sorted(member.digest for member in self.members)
        return fields | {"members": members} if members else fields

    def _parts(self) -> dict[str, Any]:
        parts = self._identity()
        for group, label in (("metric", "the metric's"), ("settings", "the setting")):
            parts |= {f"{label} {name}": value for name, value in parts.pop(group, {}).items()}
        return parts


def winner_by(lead: float) -> Winner:
    """The winner, given by how much the first candidate is ahead."""
    return cast(Winner, PAIR.winner([lead, 0]))


def for_metrics(judge: J, metrics: Sequence[Metric]) -> J:
    """The judge for a run of these metrics, which it may then ask for in one call."""
    bind: Callable[[Sequence[Metric]], J] | None = getattr(judge, "for_metrics", None)
    return bind(metrics) if bind else judge


def shared_work(judge: Judge, request: Request) -> Hashable | None:
    """Equal for requests about one trajectory that cost less once one of them is answered."""
    ask: Callable[[Request], Hashable | None] | None = getattr(judge, "shared_work", None)
    return ask(request) if ask else None


async def rate_units(judge: Judge, requests: Sequence[Request]) -> list[Judgment]:
    """The checked answers about units of one trajectory, which a judge may ask together."""
    together = getattr(judge, "rate_units", None)
    if together and requests:
        answers = await together(requests)
    else:
        answers = [await judge.rate(request) for request in requests]
    return [_checked_unit(*pair) for pair in zip(answers, requests, strict=True)]


async def gather(calls: Iterable[Awaitable[T]]) -> list[T]:
    """A spent budget lets the calls under way finish, as they are paid for. No other error does."""
    tasks = [asyncio.ensure_future(call) for call in calls]
    try:
        return await asyncio.gather(*tasks)
    except BudgetError:
        await asyncio.gather(*tasks, return_exceptions=True)
        raise
    finally:
        for task in tasks:
            task.cancel()


def _checked_unit(answer: object, request: Request) -> Judgment:
    judgment = checked(answer, request.metric)
    problem = judgment.status == "ok" and request.metric.scale.unit_problem(judgment)
    return Judgment.failed(problem) if problem else judgment


def checked(judgment: object, metric: Metric) -> Judgment:
    """What a judge returned, or a failure if that is no answer to the metric."""
    if not isinstance(judgment, Judgment):
        return Judgment.failed(f"`rate` must return a Judgment, not {type(judgment).__name__}")
    if judgment.status != "ok":
        return judgment if judgment.score is None else Judgment.failed("the judge scored a failure")
    problem = metric.scale.problem(judgment)
    return Judgment.failed(problem) if problem else judgment


def evidence_of(cited: Quotation, view: View, candidate: str | None = None) -> Evidence:
    """A quotation, marked. One that does not match is kept, as it tells about the judge."""
    verified = is_quoted(cited.quote, view.event_text(cited.event) or "")
    return Evidence(event=cited.event, quote=cited.quote, verified=verified, candidate=candidate)


def is_quoted(quote: str, source: str) -> bool:
    """Whether the source holds the parts of the quotation between its ellipses, in order."""
    if quote in source:  # Most are exact.
        return any(map(str.isalnum, quote))
    parts = [part.strip() for part in _ELLIPSIS.split(_plain(quote))]
    rest = _plain(source)
    for part in filter(None, parts):
        _, found, rest = rest.partition(part)
        if not found:
            return False
    return any(character.isalnum() for part in parts for character in part)


def _plain(text: str) -> str:
    """Text without differences of case, whitespace and quote marks. NFKC spells out an ellipsis."""
    return " ".join(_QUOTE_MARKS.sub("", unicodedata.normalize("NFKC", text)).casefold().split())


def _describe_change(part: str, before: object, after: object) -> str:
    old, new = ("unset" if value is None else repr(value) for value in (before, after))
    return f"{part} was {old} and is {new}" if len(old + new) < 120 else f"{part} changed"
