"""Starts or resumes a run folder, and never mixes it with another judge, rubric or input."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any, TypeAlias, cast

from judgekit.errors import InputError, listing, require_counts
from judgekit.files.reading import PathLike, as_path
from judgekit.files.writing import atomic_writer, json_line, keep_newer, write_json
from judgekit.judges.load import settings_of
from judgekit.judges.protocol import Judge
from judgekit.metrics.rubric import Rubric
from judgekit.ratings.rows import Preference, Rating, RatingKey
from judgekit.runs.executor import execute, workspace
from judgekit.runs.folder import (
    MANIFEST,
    ROW_FILES,
    TRAJECTORIES,
    JudgeRecord,
    Manifest,
    Run,
    is_run,
    open_run,
    read_manifest,
    stored_trajectories,
)
from judgekit.runs.garbage import collecting_seldom
from judgekit.runs.labels import LABELS
from judgekit.runs.log import Key, Log
from judgekit.runs.scheduler import Progress
from judgekit.runs.task import UNITS, MetricTask, RunKind
from judgekit.runs.wording import differences, topics_of
from judgekit.trajectory.models import Trajectory

AnyTask: TypeAlias = MetricTask[Any, Any]

_KEPT_CHARACTERS = 10_000_000
"""Trajectories up to this size in all stay in memory, which spares reading their copy."""


def write_run(
    kind: RunKind,
    trajectories: Iterable[Trajectory],
    *,
    judges: Sequence[Judge],
    out: PathLike | None,
    rubric: Rubric,
    repeats: int,
    concurrency: int,
    progress: Progress | None,
    recheck: bool = False,
) -> Run:
    """Make every judgment that the folder lacks."""
    require_counts(repeats=repeats, concurrency=concurrency)
    given = None if out is None else as_path(out, "out")
    with workspace(given, (MANIFEST, TRAJECTORIES, *ROW_FILES)) as folder, collecting_seldom():
        writer = _Writer(folder, judges, rubric, repeats, kind)

        def judge(keys: set[Key], *, recheck: bool = False) -> None:
            execute(
                _Pending(writer, keys),
                writer.store,
                judges=judges,
                stored=len(writer.keys) - len(keys),
                recheck=recheck,
                concurrency=concurrency,
                progress=progress,
            )

        writer.begin(trajectories)
        judge(writer.unanswered() | writer.outdated(), recheck=recheck)
        judge(writer.outdated())
        writer.finish()
    return open_run(folder)


def each_once(trajectories: Iterable[Trajectory]) -> Iterator[Trajectory]:
    """The same, unless two would share their rows."""
    seen: set[tuple[str, str]] = set()
    for one in trajectories:
        if (one.system, one.id) in seen:
            problem = f"Two trajectories of the system {one.system!r} have the id {one.id!r}."
            raise InputError(f"{problem} Give each its own.")
        seen.add((one.system, one.id))
        yield one


class _Writer:
    """A run may grow by trajectories, metrics, judges and repeats. A stored answer stays valid."""

    def __init__(
        self, folder: Path, judges: Sequence[Judge], rubric: Rubric, repeats: int, kind: RunKind
    ) -> None:
        self._folder, self._judges, self._rubric, self._repeats = folder, judges, rubric, repeats
        self._kind, self._answers = kind, kind.words.answers
        held = read_manifest(folder) if is_run(folder) else None
        self._refuse_foreign_files(held)
        self._log = Log(folder / kind.file, kind.row)
        self._units = Log(folder / UNITS, Rating)
        self._fingerprints = {
            judge.name: {metric.name: kind.fingerprint(judge, metric) for metric in rubric.metrics}
            for judge in judges
        }
        if held:
            self._adopt_fingerprints(held)
            self._refuse_rewording(held.rubric)
        self.keys: list[Key] = []
        self._kept: list[Trajectory] = []

    def begin(self, trajectories: Iterable[Trajectory]) -> None:
        """Copy the trajectories in. If one is bad, the folder stays as it was."""
        with atomic_writer(self._folder / TRAJECTORIES) as copy:
            for task in self._plan(self._copied(trajectories, copy.write)):
                self.keys.append(task.key)
                self._refuse_changed_trajectory(task)
            self._refuse_dropped_answers()
            self._save(finished=False)

    def unanswered(self) -> set[Key]:
        """With the ratings whose units failed in part, or are missing from their file."""
        entries = self._log.entries
        return {
            key
            for key, units in self._standing_units().items()
            if not self._answered_under(key)
            or entries[key].has_gaps
            or len(units) < entries[key].units
        }

    def outdated(self) -> set[Key]:
        """Answers from before the model began to refuse a setting."""
        return {key for key in self._answered() if self._answered_under(key) != self._digest(key)}

    def tasks(self) -> Iterator[AnyTask]:
        return self._plan(self._kept or stored_trajectories(self._folder))

    def store(self, task: AnyTask, row: Rating | Preference) -> None:
        if row.fingerprint not in (None, self._digest(row)):
            now = self._kind.fingerprint(task.judge, task.metric)
            self._fingerprints[row.rater][row.metric] = now
            self._save(finished=False)
        if isinstance(row, Rating) and row.parts:  # First, so that no stored rating lacks them.
            self._units.append(*row.parts)
        self._log.append(row)

    def finish(self) -> None:
        self._log.tidy(self.keys)
        units = [unit for own in self._standing_units().values() for unit in own]
        if self._units.path.exists():
            self._units.tidy(units)
        self._save(finished=True, units=len(units))

    def _standing_units(self) -> dict[Key, list[Key]]:
        """By rating. Not those behind a failed one that was made again in another way."""
        found: dict[Key, list[Key]] = {key: [] for key in self.keys}
        for unit, entry in self._units.entries.items():
            key = cast(RatingKey, unit)._replace(agent=None, criterion=None, unit=None)
            if key in found and (rating := self._log.entries.get(key)) and rating.units:
                now = self._digest(key), rating.content_hash
                if (entry.fingerprint, entry.content_hash) == now:
                    found[key].append(unit)
        return found

    def _plan(self, trajectories: Iterable[Trajectory]) -> Iterator[AnyTask]:
        return self._kind.plan(trajectories, self._judges, self._rubric.metrics, self._repeats)

    def _digest(self, key: Key | Rating | Preference) -> str:
        return self._fingerprints[key.rater][key.metric].digest

    def _answered_under(self, key: Key) -> str | None:
        entry = self._log.entries.get(key)
        return entry.fingerprint if entry else None

    def _answered(self) -> Iterator[Key]:
        return (key for key, entry in self._log.entries.items() if entry.fingerprint)

    def _save(self, *, finished: bool, units: int = 0) -> None:
        judges = {
            one.name: JudgeRecord(
                settings=settings_of(one), fingerprints=self._fingerprints[one.name]
            )
            for one in self._judges
        }
        manifest = Manifest(
            rubric=self._rubric,
            judges=judges,
            repeats=self._repeats,
            finished=finished,
            units=units,
            pairwise=self._kind.sides,
        )
        write_json(self._folder / MANIFEST, manifest.model_dump(mode="json"))

    def _refusal(self, problem: str) -> InputError:
        return InputError(f"{problem}. Choose another folder for this run.", file=self._folder)

    def _conflict(self, problem: str) -> InputError:
        return InputError(
            f"{problem}. Stored {self._answers} are never overwritten. To add to this run, also "
            "give what it holds, which is not judged again: each PATH with its --system and "
            "--scenario, each --judge, and the metrics of "
            f"--rubric {shlex.quote(str(self._folder / MANIFEST))}. To keep this command as it "
            "is, choose another folder with --out: cached answers are not paid for again.",
            file=self._folder,
        )

    def _refuse_foreign_files(self, held: Manifest | None) -> None:
        for name in (TRAJECTORIES, *ROW_FILES):
            if (self._folder / name).exists() and not held:
                raise self._refusal(f"this is not a run folder, and its {name} would be lost")
        keep_newer(self._folder / TRAJECTORIES, Trajectory)
        if held and (kind := Run(self._folder, held).kind).row is not self._kind.row:
            raise self._refusal(f"this is a run of {kind.contents}, and the two kinds do not mix")

    def _adopt_fingerprints(self, held: Manifest) -> None:
        # Only scores bind a folder, so a run that stopped on a mistyped model can be corrected.
        for judge, metric in sorted({(key.rater, key.metric) for key in self._answered()}):
            answers = f"{self._answers} by {judge} on {metric}"
            before = held.judges[judge].fingerprints.get(metric) if judge in held.judges else None
            now = self._fingerprints.get(judge, {}).get(metric)
            if not (before and now):
                raise self._conflict(f"it holds {answers}, which this run would not make")
            if changes := "; ".join(before.as_asked().changes_to(now.as_asked())):
                raise self._conflict(f"its {answers} have another fingerprint: {changes}")
            self._fingerprints[judge][metric] = before

    def _refuse_rewording(self, held: Rubric) -> None:
        """Only the folder's rubric tells what its raters were asked."""
        if (self._folder / LABELS).is_dir():
            found = differences(
                held, self._rubric, topics_of(held), pairwise=bool(self._kind.sides)
            )
            if changes := " ".join(one.text() for one in found if not one.is_guidance):
                raise self._refusal(f"its labels answer another question. {changes.rstrip('.')}")

    def _refuse_changed_trajectory(self, task: AnyTask) -> None:
        entry = self._log.entries.get(task.key)
        if not (entry and entry.fingerprint):
            return
        if any(one.crash for one in task.trajectories):
            raise self._conflict(f"{self._kind.subject(task.key)} was judged here, but it crashed")
        if entry.content_hash != task.content_hash:
            raise self._conflict(
                f"{self._kind.subject(task.key)} has changed since it was judged here: "
                + _what_changed(task.trajectories, stored_trajectories(self._folder))
            )

    def _refuse_dropped_answers(self) -> None:
        if not self.keys:
            raise InputError("There are no trajectories to score.")
        if dropped := sorted(set(self._answered()) - set(self.keys), key=str):
            raise self._conflict(
                f"it holds {len(dropped)} {self._answers} that this run would not make, "
                f"such as repeat {dropped[0].repeat} of {self._kind.subject(dropped[0])}"
            )

    def _copied(
        self, trajectories: Iterable[Trajectory], write: Callable[[str], int]
    ) -> Iterator[Trajectory]:
        size = 0
        for trajectory in each_once(trajectories):
            size += write(json_line(trajectory.to_json()))
            if size <= _KEPT_CHARACTERS:
                self._kept.append(trajectory)
            else:
                self._kept.clear()
            yield trajectory


@dataclass(frozen=True)
class _Pending:
    """Some of a run's tasks, planned anew each time so that they need not fit in memory."""

    writer: _Writer
    keys: set[Key]

    def __iter__(self) -> Iterator[AnyTask]:
        return (task for task in self.writer.tasks() if task.key in self.keys)

    def __len__(self) -> int:
        return len(self.keys)


def _what_changed(given: Sequence[Trajectory], stored: Iterable[Trajectory]) -> str:
    """The first differences from a stored namesake."""
    wanted = {(one.system, one.id): one for one in given}
    for before in stored:
        now = wanted.get((before.system, before.id))
        if now and now.content_hash() != before.content_hash():
            old, new = (one.blind().model_dump(mode="json") for one in (before, now))
            return listing(_fields(old, new, ""), 3)
    return (
        "the sides are swapped or renamed, the folder's trajectories were edited, or it was "
        "judged before judgekit matched the spellings of its names"
    )


def _fields(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            yield from _fields(old.get(name), new.get(name), f"{path}.{name}".lstrip("."))
    elif isinstance(old, list) and isinstance(new, list):
        for index, pair in enumerate(zip_longest(old, new)):
            yield from _fields(*pair, f"{path}[{index}]")
    elif old != new:
        yield f"{path} was {_shown(old)} and is now {_shown(new)}"


def _shown(value: object) -> str:
    return "absent" if value is None else f"{value!r:.60}"
