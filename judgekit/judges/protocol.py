"""What every judge takes, returns and offers."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import TYPE_CHECKING, Literal, Protocol, Self, TypeAlias, TypeVar, runtime_checkable

if TYPE_CHECKING:
    from judgekit.judges.fingerprint import Fingerprint
    from judgekit.ratings.row import Evidence, Reading, Status, WindowScore
    from judgekit.rubric import Metric
    from judgekit.trajectory.view import View

Winner: TypeAlias = Literal["first", "second", "tie"]


@dataclass(frozen=True, kw_only=True)
class Request:
    """One question about one trajectory."""

    view: View
    metric: Metric
    agent: str | None = None
    """The agent to rate, for a metric whose scope is `agent`."""
    repeat: int = 0
    """Requests that differ only in this number are separate calls, cached apart."""
    fresh: bool = False
    """Set with a `repeat` that is new. A judge that ignores `repeat` must then skip its cache."""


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


@dataclass(frozen=True, kw_only=True)
class Choice(Response):
    """A judge's answer for a pair. It knows the candidates only by their slots."""

    winner: Winner | None = None
    """The better one, also on a metric where lower is better."""
    evidence: tuple[Evidence, ...] = ()


def checked(judgment: object, metric: Metric) -> Judgment:
    """What a judge returned, or a failure if that is no answer to the metric."""
    if not isinstance(judgment, Judgment):
        return Judgment.failed(f"`rate` must return a Judgment, not {type(judgment).__name__}")
    score = judgment.score
    if judgment.status != "ok":
        return judgment if score is None else Judgment.failed("the judge scored a failure")
    if metric.labels:
        if judgment.label in metric.labels and score is None:
            return judgment
        given = judgment.label if score is None else score
        return Judgment.failed(f"{given!r} is not one of the labels {metric.scale}")
    if isinstance(score, bool) or not isinstance(score, Real) or float(score) not in metric.scale:
        return Judgment.failed(f"the score {score!r} is off the scale {metric.scale}")
    return judgment


def winner_by(lead: float) -> Winner:
    """The winner, given by how much the first candidate is ahead."""
    if lead == 0:
        return "tie"
    return "first" if lead > 0 else "second"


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
class Combining(Judge, Protocol):
    """A judge that may ask for several metrics in one call."""

    def for_metrics(self, metrics: Sequence[Metric]) -> Self:
        """The judge for a run of these metrics. One that already names its own stays as it is."""


J = TypeVar("J", bound=Judge)


def for_metrics(judge: J, metrics: Sequence[Metric]) -> J:
    return judge.for_metrics(metrics) if isinstance(judge, Combining) else judge


def shared_work(judge: Judge, request: Request) -> Hashable | None:
    """Equal for requests about one trajectory that cost less once one of them is answered."""
    ask: Callable[[Request], Hashable | None] | None = getattr(judge, "shared_work", None)
    return ask(request) if ask else None


@runtime_checkable
class Closable(Protocol):
    """A judge that holds connections. A run closes it, and the next run may use it again."""

    async def aclose(self) -> None: ...
