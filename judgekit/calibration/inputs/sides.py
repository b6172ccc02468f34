"""The two sides of a calibration, the judges' rows and people's, whatever kind the rows are."""

import shlex
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Generic, Self, TypeVar

from judgekit.calibration.inputs.asked import check_wording, rubrics_behind
from judgekit.calibration.inputs.labels import Labels
from judgekit.calibration.inputs.raters import refuse_mixed_judges
from judgekit.errors import InputError, JudgekitWarning, listing, warn
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.rubric import Rubric, load_rubric
from judgekit.ratings.columns import UNMAPPED, ColumnMap, UnsettledError
from judgekit.ratings.layout import Answer, Layout, TableFormat
from judgekit.ratings.mistakes import refuse_unused_scenarios
from judgekit.ratings.read import TableFiles
from judgekit.ratings.rows import AnyRow, Preference, Rating
from judgekit.ratings.scales import Ends, StatedScale, as_ends, as_scale
from judgekit.runs.copies import distinct_rows
from judgekit.runs.folder import Run, is_run, runs_among

_Read = TypeVar("_Read")
_MOST_GUESSES = 12


@dataclass(frozen=True, kw_only=True)
class TableOptions:
    """What the user says of the tables."""

    rubric: Rubric | None = None
    scale: Scale | None = None
    judge_scale: Ends | None = None
    metrics: tuple[str, ...] = ()
    """The only ones to read. Without any, all."""
    columns: ColumnMap = UNMAPPED
    human_columns: ColumnMap = UNMAPPED
    people: tuple[str, ...] = ()
    """The raters who are stated to be people, whatever their labels look like."""

    @property
    def by(self) -> tuple[str, ...]:
        """The columns that are kept in each row's `traits`."""
        return self.columns.kept

    def saying(self, flag: str, value: str) -> Self:
        if flag == "--judge-scale":
            return replace(self, judge_scale=as_ends(value))
        columns = ColumnMap.of(value, flag, self.by)
        if flag == "--columns":
            return replace(self, columns=columns)
        return replace(self, human_columns=self.human_columns.saying(columns.given))

    @classmethod
    def of(
        cls,
        *,
        rubric: Rubric | PathLike | None = None,
        scale: StatedScale | None = None,
        metrics: Sequence[str] = (),
        judge_scale: StatedScale | None = None,
        columns: Columns | None = None,
        human_columns: Columns | None = None,
        people: Sequence[str] = (),
        by: Sequence[str] = (),
    ) -> Self:
        """From the arguments of `calibrate`."""
        return cls(
            judge_scale=None if judge_scale is None else as_ends(judge_scale),
            columns=ColumnMap.of(columns, kept=_names(by)),
            human_columns=ColumnMap.of(human_columns, "--human-columns", _names(by)),
            rubric=None if rubric is None else load_rubric(rubric),
            scale=None if scale is None else as_scale(scale),
            metrics=_names(metrics),
            people=_names(people),
        )


AS_NAMED = TableOptions()


@dataclass(frozen=True, kw_only=True)
class Inputs(Generic[AnyRow]):
    """The judges' rows and people's, as they were read or, later, joined."""

    scores: list[AnyRow]
    labels: list[AnyRow]
    """Once joined, only those of something that a judge has a row for."""
    unmatched: list[AnyRow] = field(default_factory=list)
    """The other labels."""
    kinds: Mapping[str, MetricKind] = field(default_factory=dict)
    """Of each metric that is on both sides."""
    known_kinds: Mapping[str, MetricKind] = field(default_factory=dict)
    """Of those, and of every other metric for which a rubric or a scale states one."""
    by_unit: frozenset[str] = frozenset()
    """The metrics whose rows are answers about units. Their kinds are those of such answers."""
    lower_is_better: frozenset[str] = frozenset()
    runs: Sequence[Run] = ()
    layouts: Sequence[Layout] = ()
    """Of the tables of other tools and people."""
    people: tuple[str, ...] = ()
    """The raters who are known to be people."""
    join_notes: tuple[str, ...] = ()
    """What was left out for lack of a match."""
    table_notes: tuple[str, ...] = ()
    """How the tables were read, and the warnings that this gave."""
    doubts: tuple[str, ...] = ()
    """The notes on raters who may not be people, or who saw another wording."""


@dataclass(frozen=True, kw_only=True)
class OpenedInputs(Generic[AnyRow]):
    """The rows of runs and filled sheets, and the tables that are still to be read."""

    runs: list[Run]
    labelled_runs: Sequence[Run]
    scores: list[AnyRow]
    labels: list[AnyRow]
    score_files: TableFiles[AnyRow]
    label_files: TableFiles[AnyRow]
    options: TableOptions


def read_sides(
    form: TableFormat[AnyRow],
    read: Callable[[OpenedInputs[AnyRow]], Inputs[AnyRow]],
    scores: Sequence[PathLike],
    human: Labels,
    options: TableOptions,
) -> Inputs[AnyRow]:
    """Opens both sides for `read`, and keeps its warnings: a certificate outlives the terminal."""
    runs, tables = runs_among(scores), [path for path in scores if not is_run(path)]
    rubrics = [*rubrics_behind(scores)] or [*filter(None, [options.rubric])]
    mapping, reworded = check_wording(human.asked, rubrics, options.human_columns, options.metrics)
    with _noting_warnings() as warned:
        sides = OpenedInputs(
            runs=runs,
            labelled_runs=human.runs,
            scores=[row for run in runs for row in distinct_rows(run)],
            labels=human.of(form.row),
            score_files=TableFiles(tables, form, "judge", options.columns),
            label_files=TableFiles(human.tables, form, "human", mapping, human.blind),
            options=options,
        )
        inputs = read(sides)
    refuse_mixed_judges((row.as_rating() for row in inputs.scores), runs)
    refuse_unused_scenarios(inputs.layouts, inputs.scores + inputs.labels)
    notes = [*inputs.table_notes, *warned, *reworded]
    # A certificate is passed on, so it does not tell where its tables lay.
    for path in sorted(map(Path, [*tables, *human.tables]), key=lambda path: -len(str(path))):
        if path.is_absolute():
            notes = [note.replace(str(path), path.name) for note in notes]
    people = options.people + human.blind
    inputs = replace(inputs, runs=runs, people=people, doubts=(*inputs.doubts, *reworded))
    return replace(inputs, table_notes=tuple(dict.fromkeys(notes)))


def asking_at_once(read: Callable[[TableOptions], _Read], options: TableOptions) -> _Read:
    """Where `read` needs a flag, it goes on with a guess, so that one error tells all it needs."""
    try:
        return read(options)
    except UnsettledError as error:
        errors: list[InputError] = [error]
    flags = {}
    while isinstance(last := errors[-1], UnsettledError) and len(errors) < _MOST_GUESSES:
        flags[last.flag] = last.guess
        try:
            with warnings.catch_warnings(action="ignore", category=JudgekitWarning):
                read(options := options.saying(last.flag, last.guess))
            break
        except InputError as error:
            errors.append(error)
    given = " ".join(f"{flag} {shlex.quote(guess)}" for flag, guess in flags.items())
    problems = "\nThen: ".join(map(str, errors))
    if not isinstance(errors[-1], UnsettledError):
        problems += "\nThe guess below does not settle this last point."
    raise InputError(f"{problems}\nCheck this guess, and give it if it is right: {given}")


def metrics_in(rows: Iterable[Rating | Preference | Answer]) -> list[str]:
    return list(dict.fromkeys(row.metric for row in rows))


def shared_metrics(scored: list[str], labelled: list[str]) -> list[str]:
    shared = [metric for metric in scored if metric in labelled]
    if not shared:
        raise InputError(
            f"No metric is on both sides. The scores have: {listing(scored) or 'none'}. "
            f"The labels have: {listing(labelled) or 'none'}. Give them the same names."
        )
    return shared


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(names))


@contextmanager
def _noting_warnings() -> Iterator[list[str]]:
    """Warnings are kept, and go on to the user too."""
    notes: list[str] = []
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", JudgekitWarning)
            yield notes
    finally:
        for message in (each.message for each in caught):
            if isinstance(message, JudgekitWarning):
                notes.append(str(message))
            warn(message)
