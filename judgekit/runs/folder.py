"""Reads a run folder: what was judged, by whom, and the judges' rows."""

import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import not_
from pathlib import Path
from typing import Any

from pydantic import Field

from judgekit.errors import InputError, UnfinishedError, listing
from judgekit.files.models import StrictModel, Versioned, read_model
from judgekit.files.reading import PathLike, as_path
from judgekit.files.writing import remove_leftovers
from judgekit.importers.load import iter_trajectories, load_trajectories
from judgekit.judges.load import found_near
from judgekit.judges.protocol import Fingerprint
from judgekit.metrics.rubric import Rubric
from judgekit.ratings.rows import Preference, Rating
from judgekit.runs.choices import PREFERENCES, Choices, Sides
from judgekit.runs.durable import holding
from judgekit.runs.labels import LABELS, standing_rows
from judgekit.runs.log import latest_rows
from judgekit.runs.task import RATINGS, UNITS, RunKind
from judgekit.trajectory.mismatches import Mismatch, find_mismatches
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.names import matched

MANIFEST = "run.json"
TRAJECTORIES = "trajectories.jsonl"
ROW_FILES = (RATINGS, PREFERENCES, UNITS)
ONE_RUN = (
    "To have several systems or judges in one table, score them into one folder: "
    "cached answers are not paid for again."
)


class JudgeRecord(StrictModel):
    settings: dict[str, Any] | None
    """Enough to call the judge again; None for a judge that is a user's own object."""
    fingerprints: dict[str, Fingerprint]
    """By metric."""


class Manifest(Versioned):
    rubric: Rubric
    judges: dict[str, JudgeRecord]
    repeats: int
    finished: bool = False
    """Whether every judgment has a row, be it a failed one."""
    pairwise: Sides | None = Field(default=None, exclude_if=lambda sides: sides is None)
    units: int = Field(default=0, exclude_if=not_)
    """How many rows `units.jsonl` had when the run finished."""


@dataclass(frozen=True, repr=False)
class Run:
    """A run folder, opened for reading."""

    path: Path
    _manifest: Manifest

    def __repr__(self) -> str:
        return f"Run({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def rubric(self) -> Rubric:
        return self._manifest.rubric

    @property
    def judges(self) -> dict[str, dict[str, Any] | None]:
        """Each judge's settings by its name."""
        records = self._manifest.judges.items()
        return {name: found_near(record.settings, self.path) for name, record in records}

    @property
    def repeats(self) -> int:
        return self._manifest.repeats

    def fingerprint(self, judge: str, metric: str) -> Fingerprint:
        return self._manifest.judges[judge].fingerprints[metric]

    @property
    def kind(self) -> RunKind:
        """What it holds, and so how it is read."""
        sides = self._manifest.pairwise
        return RunKind() if sides is None else Choices(sides)

    @property
    def pairwise(self) -> bool:
        """Whether `compare` wrote it, so that it holds preferences in place of ratings."""
        return self._manifest.pairwise is not None

    @property
    def sides(self) -> Sides:
        """The two systems of a pairwise run."""
        if self._manifest.pairwise is None:
            raise self._holds_no(Choices)
        return self._manifest.pairwise

    @property
    def rows_file(self) -> Path:
        return self.path / self.kind.file

    @property
    def finished(self) -> bool:
        """Whether every judgment has a row, be it a failed one."""
        now = read_manifest(self.path)  # The run may have grown since it was opened.
        # A copy of the folder that broke off says that it is finished, and has too few rows.
        each = len(now.judges) * now.repeats  # A board may ask a trajectory for one metric only.
        is_whole = _lines(self.rows_file) >= each * _lines(self.path / TRAJECTORIES)
        return now.finished and is_whole and _lines(self.path / UNITS) >= now.units

    def require_finished(self) -> None:
        """Raise `UnfinishedError` unless it is. The first judgments are no sample of the rest."""
        if not self.finished:
            raise UnfinishedError(shortfall(self), file=self.path)

    def rows(self, *, partial: bool = False) -> list[Any]:
        """Its ratings or preferences. Those of an unfinished run are given only with `partial`."""
        if not partial:
            self.require_finished()
        return latest_rows(self.rows_file, self.kind.row)

    def ratings(self, *, partial: bool = False) -> list[Rating]:
        """Those of a run that is not finished are given only with `partial`."""
        self.require_kind(RunKind)
        return self.rows(partial=partial)

    def units(self, *, partial: bool = False) -> list[Rating]:
        """A row for each unit and criterion. A rating of one agent is such a row too."""
        agents = (
            row.model_copy(update={"unit": row.agent, "criterion": row.metric})
            for row in self.ratings(partial=partial)
            if row.agent
        )
        return [*latest_rows(self.path / UNITS, Rating), *agents]

    def preferences(self, *, partial: bool = False) -> list[Preference]:
        """Those of a run that is not finished are given only with `partial`."""
        self.require_kind(Choices)
        return self.rows(partial=partial)

    def labels(self) -> list[Any]:
        """People's rows, of the same type as the judges', that stand after undos."""
        return standing_rows(self.path / LABELS, self.kind.row)

    def trajectories(self) -> list[Trajectory]:
        return load_trajectories(self.path / TRAJECTORIES, format="judgekit")

    def require_kind(self, kind: type[RunKind]) -> None:
        if self.kind.row is not kind.row:
            raise self._holds_no(kind)

    def _holds_no(self, kind: type[RunKind]) -> InputError:
        return InputError(
            f"this run holds {self.kind.contents}, not {kind.contents}. "
            f"`judgekit {kind.words.command}` makes those.",
            file=self.path,
        )


def _lines(path: Path) -> int:
    """None count in a file that ends within a line."""
    if not path.exists():
        return 0
    with path.open("rb") as file:
        whole = [line.endswith(b"\n") for line in file if not line.isspace()]
    return len(whole) * all(whole)


def shortfall(run: Run) -> str:
    """How far an unfinished run got, and what finishes it."""
    now = read_manifest(run.path)
    kind, done = run.kind, len(run.rows(partial=True))
    names = list(now.judges)  # They do for the judges, as the tasks are only counted.
    total = sum(
        1 for _ in kind.plan(stored_trajectories(run), names, now.rubric.metrics, now.repeats)
    )
    progress = f"{min(done, total)} of {total} judgments"
    if (units := _lines(run.path / UNITS)) < now.units:
        progress += f", and {units} of the {now.units} rows of {UNITS}"
    return (
        f"this run is not finished, with {progress}. To finish it, "
        f"repeat the command that began it: `judgekit {kind.words.command} {kind.arguments} --out "
        f"{shlex.quote(str(run.path))}`, with the same judge and options. Stored answers are not "
        "paid for again."
    )


def stored_trajectories(run: PathLike) -> Iterable[Trajectory]:
    """They pass by one at a time. Ratings can be read without them."""
    copy = Path(run) / TRAJECTORIES
    return iter_trajectories(copy, format="judgekit") if copy.exists() else ()


def mismatches_in(run: Run) -> list[Mismatch]:
    respelt: dict[tuple[str | None, str], str] = {}

    def noted(one: Trajectory) -> Trajectory:
        if matched(one) is not one:  # No other can have been judged on other facts than today's.
            respelt[one.system, one.id] = one.content_hash()
        return one

    stored = map(noted, stored_trajectories(run))
    doubts = find_mismatches(stored, needs_scenario=run.rubric.needs_scenario)
    # The hash in a pair's row is of both sides together, and says nothing of either.
    rows = run.ratings(partial=True) if respelt and not run.pairwise else ()
    if stale := [
        row.trajectory
        for row in rows
        if row.fingerprint
        and respelt.get((row.system, row.trajectory)) not in (None, row.content_hash)
    ]:
        names = listing(dict.fromkeys(map(repr, stale)), 3)
        fact = f"The scores of {names} took two spellings of a name for two names."
        doubts.append(Mismatch(fact=fact, advice="Score the run again, into a new folder."))
    return doubts


def is_run(path: PathLike) -> bool:
    return (Path(path) / MANIFEST).is_file()


def open_run(path: PathLike) -> Run:
    """The run that `score` or `compare` wrote to a folder."""
    if isinstance(path, list | tuple):
        raise InputError(f"Expected one run, not a {type(path).__name__}. {ONE_RUN}")
    if not is_run(as_path(path, "run")):
        raise InputError(f"this is not a run folder: it has no {MANIFEST}.", file=path)
    return Run(Path(path), read_manifest(Path(path)))


def runs_among(paths: Iterable[PathLike]) -> list[Run]:
    """The runs among runs and tables. A run's own table must be as finished as the run."""
    runs = []
    for path in paths:
        if is_run(path):
            runs.append(open_run(path))
        elif (file := Path(path).resolve()).name in ROW_FILES and is_run(file.parent):
            open_run(file.parent).require_finished()
    return runs


def read_manifest(folder: Path) -> Manifest:
    return read_model(Manifest, folder / MANIFEST)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder and hold it against other processes."""
    busy = "another process is writing here. Wait for it, or choose another folder."
    with holding(folder / ".lock", if_busy=busy):
        remove_leftovers(folder)
        yield
