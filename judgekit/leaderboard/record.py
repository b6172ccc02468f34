"""The attempts on a board, and the record that holds them in order and is only ever appended to."""

import shutil
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from operator import not_
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, model_validator

from judgekit.document.blocks import Block, Bullets, Finding
from judgekit.document.terminal import Printable
from judgekit.errors import InputError, listing
from judgekit.files.models import Name, StrictModel, Versioned, validate
from judgekit.files.reading import decode, json_lines
from judgekit.files.writing import atomic_writer, refusing_unwritable
from judgekit.runs.durable import append_lines, holding, whole_lines
from judgekit.stats.estimate import Estimate

RUNS = "runs"
UNTRUSTED, MISMATCH = "certificate_untrusted", "certificate_mismatch"

RECORD = ".record"
ATTEMPTS = "attempts.jsonl"
_WITHDRAWN = "withdrawn"
_PENDING = "pending"
_NOT_FOR_GIT = f"/{_PENDING}/\n.lock\n.*.part\n"


class Reason(StrictModel):
    """Why a submission is refused or flagged. The code is stable, and the message is for people."""

    code: str
    message: str


def is_unready(reasons: Iterable[Reason]) -> bool:
    """Whether the board's certificate is at fault, so that no submission could be admitted."""
    return any(reason.code in (UNTRUSTED, MISMATCH) for reason in reasons)


class Entrant(StrictModel):
    """An admitted attempt, without its scores. A system in pairwise runs has only a name."""

    system: str
    team: str | None = None
    attempt: int | None = None

    @property
    def who(self) -> str:
        return f"{self.system} ({self.team}, attempt {self.attempt})"


class Withdrawal(Printable, Entrant):
    """An admitted attempt that was taken out of the ranks. It stays on the record."""

    time: datetime
    reason: str
    successors: dict[str, Entrant] = Field(default_factory=dict, exclude_if=not_)
    """By metric, the attempt that became the team's entry in its place."""
    along: tuple[Entrant, ...] = Field(default=(), exclude_if=not_)
    """The attempts that hold its episodes too. A leaderboard lists each by itself instead."""

    @property
    def words(self) -> str:
        return f"{self.who}, on {self.time:%Y-%m-%d}: {self.reason}"

    def describe(self) -> Iterator[Block]:
        yield Finding(f"Withdrawn: {self.words}", strong=True)
        if self.along:
            yield f"With it, for the same episodes: {', '.join(one.who for one in self.along)}."
        for metric, one in self.successors.items():
            yield Finding(f"On {metric}, {one.who} takes its place, and is not withheld.")
        yield "It still counts as an attempt, and its name and episodes stay taken."


class Placing(StrictModel):
    """What the resubmission rule made of an admitted attempt on one metric."""

    stands: bool
    """Whether it became its team's entry."""
    against: Entrant | None
    """The team's entry until then, or else the withdrawn attempt that it had to beat."""
    judge_score: Estimate | None
    """Withheld unless it stands."""


class Terms(StrictModel):
    """What an attempt was judged under. Scores under different terms cannot be compared."""

    fingerprints: dict[str, str]
    """The judge's, by ranked metric."""
    scenarios: dict[str, str]
    """A hash of each definition, by id."""
    applies: dict[str, tuple[str, ...]]
    """The scenarios on which each metric is required."""
    episodes: int
    min_coverage: float

    def changes_to(self, now: "Terms") -> Iterator[str]:
        for name in ("episodes", "min_coverage"):
            if (old := getattr(self, name)) != (new := getattr(now, name)):
                yield f"{name} changed from {old} to {new}"
        for name, before, after in (
            ("metrics", self.fingerprints, now.fingerprints),
            ("scenarios", self.scenarios, now.scenarios),
        ):
            for verb, one, other in (("gained", after, before), ("lost", before, after)):
                if ids := listing(sorted(one.keys() - other)):
                    yield f"{name} {verb} {ids}"
        if ids := _differing(self.scenarios, now.scenarios):
            yield f"the definition of {ids} changed"
        if ids := _differing(self.fingerprints, now.fingerprints):
            yield f"the judge or the rubric changed on {ids}"
        same_scenarios = self.scenarios.keys() == now.scenarios.keys()
        if same_scenarios and (ids := _differing(self.applies, now.applies)):
            yield f"applies changed for {ids}"


def _differing(before: dict[str, Any], after: dict[str, Any]) -> str:
    return listing(sorted(key for key in before.keys() & after if before[key] != after[key]))


class Attempt(Printable, Versioned):
    """One submission at the gate, and what came of it. It is true if it was admitted."""

    number: int | None = Field(ge=1)
    """Its place on the record. None if the board was not ready: then nothing is recorded."""
    time: datetime
    team: Name
    system: Name
    admitted: bool
    reasons: tuple[Reason, ...] = ()
    flags: tuple[Reason, ...] = ()
    """What a reader should know. A flag does not refuse."""
    terms: Terms
    run: Annotated[str, StringConstraints(pattern=rf"^{RUNS}/[0-9a-f]+$")] | None = None
    """The rescored run of an admitted attempt, relative to the record's folder."""
    signatures: dict[str, str] = Field(default_factory=dict)
    """Only in old records. Copies are now found from the run."""
    drift: dict[str, Estimate] = Field(default_factory=dict)
    """By metric, the judge's fresh scores minus its calibrated ones, if it came to that."""
    placings: dict[str, Placing] = Field(default_factory=dict)
    """By metric, if it was admitted."""
    successors: dict[str, Entrant] = Field(default_factory=dict, exclude_if=not_)
    """Only on a withdrawal's line: by metric, what took its place."""

    @model_validator(mode="after")
    def _check_outcome(self) -> Self:
        if self.admitted == bool(self.reasons) or self.admitted != bool(self.run):
            raise ValueError("an admitted attempt has a run, and a refused one has reasons.")
        return self

    def __bool__(self) -> bool:
        return self.admitted

    @property
    def entrant(self) -> Entrant:
        return Entrant(system=self.system, team=self.team, attempt=self.number)

    def describe(self) -> Iterator[Block]:
        who = self.system + ("" if self.team == self.system else f" of {self.team}")
        if self.number is None:
            yield from describe_unready(f"{who} was not admitted")
        elif self.admitted:
            yield Finding(f"Admitted: {who} (attempt {self.number})", tone="good", strong=True)
        else:
            yield Finding(f"Refused: {who} (attempt {self.number})", tone="bad", strong=True)
        yield Bullets([f"{metric}: {_placed(one)}" for metric, one in self.placings.items()])
        if any(placing.against for placing in self.placings.values()):
            yield "A team holds one entry on each metric, and only a significant gain replaces it."
        yield from describe_reasons(self.reasons, self.flags)


def describe_unready(consequence: str) -> Iterator[Block]:
    yield Finding(f"The board is not ready, so {consequence}.", tone="bad", strong=True)
    yield "Its maintainer must mend it. Nothing was recorded, and nothing counts against the team."


def describe_reasons(reasons: Sequence[Reason], flags: Sequence[Reason]) -> Iterator[Block]:
    for title, found in (("Reasons", reasons), ("Flags", flags)):
        yield Bullets([f"{one.code}: {one.message}" for one in found], title)


def _placed(placing: Placing) -> str:
    if not (old := placing.against):
        if not placing.stands:
            return "its score stays withheld, as an earlier attempt is withdrawn or not back whole."
        return f"{placing.judge_score}, the team's first entry."
    held = f"{old.system} (attempt {old.attempt})"
    if placing.stands:
        return f"{placing.judge_score}, which replaces {held}."
    return f"did not advance, so its score is withheld and {held} stays the one to beat."


@dataclass(frozen=True)
class BoardRecord:
    """The folder beside a board's file. Reading it takes no lock and writes nothing."""

    folder: Path

    def attempts(self) -> list[Attempt]:
        """As the gate decided them, whether or not they were withdrawn later."""
        return self._read()[0]

    def withdrawals(self) -> dict[int | None, Withdrawal]:
        """By the attempt's number."""
        return self._read()[1]

    def _read(self) -> tuple[list[Attempt], dict[int | None, Withdrawal]]:
        """A withdrawal is a second line under its attempt's number, with the one reason for it."""
        file = self.folder / ATTEMPTS
        attempts: list[Attempt] = []
        withdrawals = {}
        for number, data in json_lines(decode(whole_lines(file)[0], file=file), file=file):
            one = validate(Attempt, data, file=file, line=number)
            codes = [reason.code for reason in one.reasons]
            if codes == [_WITHDRAWN] and any(one.entrant == old.entrant for old in attempts):
                why = one.reasons[0].message
                withdrawals[one.number] = Withdrawal(
                    **dict(one.entrant), time=one.time, reason=why, successors=one.successors
                )
            elif one.number == len(attempts) + 1 and _WITHDRAWN not in codes:
                attempts.append(one)
            else:
                problem = (
                    f"number: expected {len(attempts) + 1}, found {one.number}. The record "
                    "was edited or merged. Restore it, and gate the later submissions again."
                )
                raise InputError(problem, file=file, line=number)
        return attempts, withdrawals

    def withdraw(
        self, attempts: Iterable[Attempt], reason: str, successors: dict[str, Entrant]
    ) -> None:
        """Add that second line for each. Only while `locked`."""
        why = Reason(code=_WITHDRAWN, message=reason)
        now = datetime.now(UTC).replace(microsecond=0)
        for attempt in attempts:
            same = attempt.model_dump(include={"number", "team", "system", "terms"})
            same |= {"time": now, "successors": successors}
            self.append(Attempt(**same, admitted=False, reasons=(why,)))

    def workspace(self, key: str) -> Path:
        """Where a submission is scored. It outlives a refusal or a kill, so a retry resumes."""
        return self.folder / _PENDING / key

    def append(self, attempt: Attempt, workspace: Path | None = None) -> None:
        """Only while `locked`. The run moves in first, so that no line names a missing one."""
        with refusing_unwritable(self.folder):
            if attempt.run and workspace:
                self._keep(workspace, self.folder / attempt.run)
            append_lines(self.folder / ATTEMPTS, [attempt.to_json()])

    def _keep(self, workspace: Path, run: Path) -> None:
        if run.exists():  # A gate was killed between this move and its line.
            shutil.rmtree(run)
        run.parent.mkdir(exist_ok=True)
        workspace.rename(run)

    @contextmanager
    def locked(self, key: str = "record") -> Iterator[None]:
        """Keeps other processes from adding to the record, or out of one submission's workspace."""
        with holding(self.folder / _PENDING / f"{key}.lock"):
            if not (self.folder / ".gitignore").exists():
                with atomic_writer(self.folder / ".gitignore") as file:
                    file.write(_NOT_FOR_GIT)
            yield
