"""The judgments that a run asks for, and the rows that come of them."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeAlias, TypeVar

from pydantic import ValidationError

from judgekit.errors import JudgekitError
from judgekit.judges.checklist import rate
from judgekit.judges.learned import tuned_on
from judgekit.judges.protocol import (
    Fingerprint,
    Judge,
    Judgment,
    Request,
    Response,
    shared_work,
)
from judgekit.metrics.kind import MetricKind, Words
from judgekit.metrics.rubric import Metric
from judgekit.ratings.rows import Preference, Rating, RatingKey, compacted
from judgekit.runs.log import Key, Row
from judgekit.trajectory.models import Trajectory, View

R = TypeVar("R", bound=Response)
T = TypeVar("T")

Originals: TypeAlias = Mapping[tuple[str | None, str | None], str]
"""For the system and id of each copied trajectory, the id of the one that it repeats."""

RATINGS = "ratings.jsonl"
UNITS = "units.jsonl"
CRASHED = "the episode crashed"
"""How the cause begins where the system failed, and not the judge."""


@dataclass(frozen=True)
class Subject:
    """A trajectory with what its tasks share, so that it is rendered and hashed once."""

    trajectory: Trajectory

    @cached_property
    def view(self) -> View:
        return View(self.trajectory)

    @cached_property
    def content_hash(self) -> str:
        return self.view.content_hash()

    def lacks(self, metric: Metric) -> Sequence[str]:
        """What the metric needs and this trajectory does not have."""
        if self.trajectory.crash:
            return ["proper end" if self.trajectory.events else "events"]
        if metric.rates_agents and not self.trajectory.agent_names:
            return ["agents"]
        return self.view.lacks(metric.needs)


@dataclass(frozen=True, kw_only=True)
class Task(ABC, Generic[T]):
    """What the executor needs of a task, whether or not that is about a metric."""

    judge: Judge

    @abstractmethod
    async def perform(self) -> T:
        """Ask the judge. The result has a `status`."""

    def unanswerable(self) -> str | None:
        """Why it would make no call, where that is known beforehand."""
        return None

    def shared_work(self) -> Hashable | None:
        """Equal for tasks that cost less once one of them is done."""
        return None


@dataclass(frozen=True, kw_only=True)
class MetricTask(Task[Row], Generic[R, Row]):
    """One judgment of a metric. Whatever a usable judge does, a row comes of it."""

    metric: Metric
    repeat: int = 0

    _response: ClassVar[type[Any]]

    @property
    def kind(self) -> MetricKind:
        """The kind of answer that it asks for."""
        return self.metric.scale

    @property
    @abstractmethod
    def key(self) -> Key: ...

    @property
    @abstractmethod
    def content_hash(self) -> str: ...

    @property
    @abstractmethod
    def trajectories(self) -> Sequence[Trajectory]: ...

    @abstractmethod
    async def _ask(self) -> R: ...

    @abstractmethod
    def _row(self, response: R) -> Row: ...

    async def perform(self) -> Row:
        response = await self._respond()
        try:
            return self._row(response)
        except ValidationError as error:  # Nothing checks a user's own judge before this.
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc']))}: {first['msg']}"
            return self._row(self._response.failed(f"the judgment is not valid: {problem}"))

    async def _respond(self) -> Any:
        if crash := next(filter(None, (one.crash for one in self.trajectories)), None):
            return self._response.failed(f"{CRASHED} ({crash}), so the system must run it again")
        if reason := self.unanswerable():
            return self._response.not_applicable(reason)
        try:
            response = await self._ask()
        except JudgekitError:
            raise
        except Exception as error:  # One bad case in a user's judge must not end the run.
            return self._response.failed(f"the judge raised {type(error).__name__}: {error}")
        if response.status == "ok":
            return response
        return replace(response, error=response.error or "the judge gave no cause")


@dataclass(frozen=True, kw_only=True)
class RatingTask(MetricTask[Judgment, Rating]):
    """Rates one trajectory, or one agent in it."""

    subject: Subject
    agent: str | None = None
    variant: str | None = None
    fresh: bool = False
    shuffle: int = 0

    _response = Judgment

    @property
    def content_hash(self) -> str:
        return self.subject.content_hash

    @property
    def trajectories(self) -> Sequence[Trajectory]:
        return [self.subject.trajectory]

    @property
    def key(self) -> RatingKey:
        trajectory = self.subject.trajectory
        return RatingKey(
            system=trajectory.system,
            trajectory=trajectory.id,
            agent=self.agent,
            metric=self.metric.name,
            rater=self.judge.name,
            variant=self.variant,
            repeat=self.repeat,
        )

    def fingerprint(self) -> Fingerprint:
        return self.judge.fingerprint(self.metric)

    def shared_work(self) -> Hashable | None:
        if self.unanswerable() or (work := shared_work(self.judge, self._request)) is None:
            return None
        return self.content_hash, self.judge.name, work

    def _row(self, judgment: Judgment) -> Rating:
        scored = judgment.status == "ok"
        # Read after the call, which may have shown that the model refuses a setting.
        digest = self.fingerprint().digest if scored or judgment.parts else None
        shared: dict[str, Any] = self.key._asdict() | {
            "scenario": self.subject.trajectory.scenario_id,
            "length": self.subject.view.length,
            "source": "model",
            "fingerprint": digest,
            "content_hash": self.content_hash,
            "tuned_on": tuned_on(self.judge, self.subject.trajectory),
        }
        parts = tuple(compacted(Rating(**shared | one.fields)) for one in judgment.parts)
        own: dict[str, Any] = {"parts": parts, "fingerprint": digest if scored else None}
        return Rating(**shared | vars(judgment) | own)

    @cached_property
    def _request(self) -> Request:
        return Request(
            view=self.subject.view,
            metric=self.metric,
            agent=self.agent,
            repeat=self.repeat,
            fresh=self.fresh,
            shuffle=self.shuffle,
        )

    async def _ask(self) -> Judgment:
        if getattr(self.judge, "is_remote", False):  # Its worker finds and combines the units.
            return await self.judge.rate(self._request)
        return await rate(self.judge, self._request)

    def unanswerable(self) -> str | None:
        missing = self.subject.lacks(self.metric)
        return f"the trajectory has no {', '.join(missing)}" if missing else None


def rated_agents(trajectory: Trajectory, metric: Metric) -> Sequence[str | None]:
    """Whom a metric is asked about. None stands for the whole trajectory."""
    return (trajectory.agent_names if metric.rates_agents else ()) or [None]


def plan(
    trajectories: Iterable[Trajectory],
    judges: Sequence[Judge],
    metrics: Sequence[Metric],
    repeats: int,
) -> Iterator[RatingTask]:
    """Every task, a trajectory at a time, so that a provider's prefix cache serves each metric."""
    for trajectory in trajectories:
        subject = Subject(trajectory)
        yield from (
            RatingTask(subject=subject, judge=judge, metric=metric, agent=agent, repeat=repeat)
            for judge in judges
            for metric in metrics
            for agent in rated_agents(trajectory, metric)
            for repeat in range(repeats)
        )


class RunKind:
    """What a run asks and holds: ratings of single trajectories, unless a subclass says otherwise.

    Higher layers dispatch on the type of `Run.kind`.
    """

    row: ClassVar[type[Rating | Preference]] = Rating
    file: ClassVar[str] = RATINGS
    """Where the rows are stored."""
    width: ClassVar[int] = 1
    """How many trajectories make one item."""
    words: ClassVar[Words] = Words()
    contents: ClassVar[str] = "scores"
    """What tells a reader this kind of run from another."""
    arguments: ClassVar[str] = "PATH..."
    """Those of the command that makes it."""
    sides: Any = None
    """The systems, where it is about a fixed two."""

    def of(self, metric: Metric) -> MetricKind:
        """The kind of answer that the metric gets in such a run."""
        return metric.scale

    def plan(
        self,
        trajectories: Iterable[Trajectory],
        judges: Sequence[Any],
        metrics: Sequence[Metric],
        repeats: int,
    ) -> Iterator[MetricTask[Any, Any]]:
        return plan(trajectories, judges, metrics, repeats)

    def fingerprint(self, judge: Any, metric: Metric) -> Fingerprint:
        """Of a judge that can take this kind's tasks."""
        found: Fingerprint = judge.fingerprint(metric)
        return found

    def subject(self, key: Any) -> str:
        """What messages call the item that a row's key is about."""
        return f"the trajectory {key.trajectory!r} from the system {key.system!r}"

    def distinct(self, rows: Iterable[Any], copies: Originals) -> list[Any]:
        """Without the rows about an item that repeats another."""
        return [row for row in rows if (row.system, row.trajectory) not in copies]
