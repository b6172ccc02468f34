"""All that is particular to a run that compares two systems: its tasks and rows."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from judgekit.files.models import StrictModel, digest
from judgekit.judges.protocol import Choice, Fingerprint, Judgment, PairJudge, PairRequest
from judgekit.judges.rules import RulesJudge
from judgekit.metrics.choice import PAIR, TIE
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import SHARE
from judgekit.metrics.rubric import Metric
from judgekit.ratings.rows import Preference, PreferenceKey, RatingKey
from judgekit.runs.task import MetricTask, Originals, RatingTask, RunKind, Subject
from judgekit.trajectory.models import Trajectory

PREFERENCES = "preferences.jsonl"
ORDERS = ("ab", "ba")


class ComparedSystem(StrictModel):
    """One of the two systems."""

    system: str
    unpaired: tuple[str, ...]
    """The ids of its trajectories that had no counterpart."""


class Sides(StrictModel):
    a: ComparedSystem
    b: ComparedSystem


@dataclass(frozen=True)
class Choices(RunKind):
    """A run of preferences. Its trajectories are stored two by two: a, b, a, b."""

    sides: Sides

    row = Preference
    file = PREFERENCES
    width = 2
    words = PAIR.words
    contents = "choices between pairs"
    arguments = "A B"

    def of(self, metric: Metric) -> MetricKind:
        return PAIR

    def plan(
        self,
        trajectories: Iterable[Trajectory],
        judges: Sequence[PairJudge],
        metrics: Sequence[Metric],
        repeats: int,
    ) -> Iterator["PairTask"]:
        subjects = map(Subject, trajectories)
        for a, b in zip(subjects, subjects, strict=False):
            yield from (
                PairTask(a=a, b=b, order=order, judge=judge, metric=metric, repeat=repeat)
                for judge in judges
                for order in ORDERS  # Before the metric, so that a prefix cache serves each.
                for metric in metrics
                for repeat in range(repeats)
            )

    def fingerprint(self, judge: PairJudge, metric: Metric) -> Fingerprint:
        return judge.pair_fingerprint(metric)

    def subject(self, key: PreferenceKey) -> str:
        return f"the pair {key.pair!r}"

    def distinct(self, rows: Iterable[Preference], copies: Originals) -> list[Preference]:
        """Without the pairs that repeat another on both sides."""
        firsts: dict[object, str] = {}
        return [
            row
            for row in rows
            if firsts.setdefault((*episodes(row, copies),), row.pair) == row.pair
        ]


@dataclass(frozen=True, kw_only=True)
class PairTask(MetricTask[Choice, Preference]):
    """Chooses between two trajectories, shown in one order."""

    judge: PairJudge
    a: Subject
    b: Subject
    order: str

    kind = PAIR
    _response = Choice

    @property
    def key(self) -> PreferenceKey:
        pair = pair_id(self.a.trajectory, self.b.trajectory)
        return PreferenceKey(pair, self.metric.name, self.judge.name, self.order, self.repeat)

    @property
    def content_hash(self) -> str:
        # The key does not name the systems, so this keeps a renamed one out of the folder.
        return digest([[side.trajectory.system, side.content_hash] for side in (self.a, self.b)])

    @property
    def trajectories(self) -> Sequence[Trajectory]:
        return self.a.trajectory, self.b.trajectory

    def unanswerable(self) -> str | None:
        for side in (self.a, self.b):
            if missing := side.lacks(self.metric):
                return f"the trajectory of {side.trajectory.system} has no {', '.join(missing)}"
        return None

    async def _ask(self) -> Choice:
        first, second = (self.a, self.b) if self.order == "ab" else (self.b, self.a)
        request = PairRequest(
            first=first.view, second=second.view, metric=self.metric, repeat=self.repeat
        )
        judge = RulesJudge() if self.metric.is_computed else self.judge
        choice: object = await judge.choose(request)
        if not isinstance(choice, Choice):
            return Choice.failed(f"`choose` must return a Choice, not {type(choice).__name__}")
        if choice.status != "ok" and choice.winner is not None:
            return Choice.failed("the judge named a winner in a failure")
        if choice.status == "ok" and choice.winner not in self._letters:
            return Choice.failed(f"the winner {choice.winner!r} is not first, second or tie")
        evidence = (
            cited.model_copy(update={"candidate": self._letters[str(cited.candidate)]})
            for cited in choice.evidence
        )
        return replace(choice, evidence=tuple(evidence))

    @property
    def _letters(self) -> dict[str, str]:
        return {"first": self.order[0], "second": self.order[1], "tie": TIE}

    def _row(self, choice: Choice) -> Preference:
        a, b = self.a.trajectory, self.b.trajectory
        return Preference(
            **self.key._asdict(),
            **vars(choice) | {"winner": choice.winner and self._letters[choice.winner]},
            scenario=a.scenario_id or b.scenario_id,
            system_a=a.system,
            system_b=b.system,
            trajectory_a=a.id,
            trajectory_b=b.id,
            length_a=self.a.view.length,
            length_b=self.b.view.length,
            source="model",
            fingerprint=self.judge.pair_fingerprint(self.metric).digest if choice.winner else None,
            content_hash=self.content_hash,
        )


@dataclass(frozen=True, kw_only=True)
class ShareTask(RatingTask):
    """A choice as a rating: the share that `subject` wins, in the order that `agent` gives."""

    judge: PairJudge
    rival: Subject

    kind = SHARE

    @cached_property
    def _choice(self) -> PairTask:
        same: dict[str, Any] = {"judge": self.judge, "metric": self.metric, "repeat": self.repeat}
        return PairTask(a=self.subject, b=self.rival, order=str(self.agent), **same)

    @property
    def key(self) -> RatingKey:
        return super().key._replace(trajectory=self._choice.key.pair)

    @property
    def content_hash(self) -> str:
        return self._choice.content_hash

    def fingerprint(self) -> Fingerprint:
        return self.judge.pair_fingerprint(self.metric)

    def shared_work(self) -> None:
        return None

    def unanswerable(self) -> str | None:
        return self._choice.unanswerable()

    async def _ask(self) -> Judgment:
        row = await self._choice.perform()
        share = row.as_rating().score
        return Judgment(status=row.status, error=row.error, reasoning=row.reasoning, score=share)


def episodes(row: Preference, copies: Originals) -> Iterator[tuple[str | None, str | None]]:
    """The system and id of a pair's two sides, or of what they copy."""
    for system, id in ((row.system_a, row.trajectory_a), (row.system_b, row.trajectory_b)):
        yield system, copies.get((system, id), id)


def pair_id(a: Trajectory, b: Trajectory) -> str:
    return a.id if a.id == b.id else f"{a.id} vs {b.id}"
