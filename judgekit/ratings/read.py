"""Reading people's, other tools' and judgekit's own tables, from files or from Python."""

import math
import os
import re
import warnings
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, Generic, Protocol, TypeAlias, runtime_checkable

from judgekit.errors import InputError, JudgekitWarning, suggest, warn
from judgekit.files.reading import PathLike
from judgekit.files.table_files import load_tables, tabulate_records
from judgekit.files.tables import InputTable, IsHeader, is_number, plain_name, refuse_lookalikes
from judgekit.files.writing import refuse_newer
from judgekit.metrics.kind import MetricKind
from judgekit.ratings.cells import CellReader, is_own_table, own_ratings
from judgekit.ratings.columns import NONE, ROWS, SHEET, UNMAPPED, ColumnMap, Role
from judgekit.ratings.exports import label_studio, langfuse, mturk, qualtrics
from judgekit.ratings.exports.export import Export
from judgekit.ratings.exports.survey import by_item
from judgekit.ratings.known import Criteria, KnownMetrics
from judgekit.ratings.layout import MANY_IDS, RATINGS, Answer, Layout, TableFormat, find_layouts
from judgekit.ratings.mistakes import refuse_pooled_rows
from judgekit.ratings.people import People
from judgekit.ratings.rows import AnyRow, Preference, Rating, described, first_repeat

ROWS_FOR_HEADER = 1000
_EXACT_BELOW = 1e15
_AVERAGE = re.compile(
    r"(human|rater|expert|team)?(average|avg|mean|median|consensus|majority)(score|rating|vote)?"
)


@runtime_checkable
class DataFrame(Protocol):
    """That of pandas, Polars or Arrow."""

    @property
    def columns(self) -> Any: ...


_Record: TypeAlias = Mapping[str, Any] | Rating | Preference
_One: TypeAlias = PathLike | DataFrame | Iterable[_Record]
Tables: TypeAlias = _One | Iterable[_One]
_Lines: TypeAlias = Iterable[tuple[int, Any]]
"""Rows, each with its line."""


@dataclass(frozen=True)
class InMemoryTable:
    """Goes wherever a file's path does, under a name that no file has."""

    name: str
    table: InputTable

    def __fspath__(self) -> str:
        return self.table.place

    __str__ = __fspath__


def as_tables(given: Tables, role: Role) -> list[PathLike]:
    """One or several of: a path, a data frame, a list of records."""
    whole = isinstance(given, str | os.PathLike | DataFrame | Mapping) or hasattr(given, "to_frame")
    items = [given] if whole or not isinstance(given, Iterable) else list(given)
    tables: list[Any] = [items] if items and _is_record(items[0]) else items
    names = [role] if len(tables) == 1 else [f"{role} {n + 1}" for n in range(len(tables))]
    return [
        table if isinstance(table, str | os.PathLike) else _in_memory(table, name)
        for table, name in zip(tables, names, strict=True)
    ]


def tables_in(path: PathLike, *, is_header: IsHeader, rows: int | None = None) -> list[InputTable]:
    if isinstance(path, InMemoryTable):
        return [path.table]
    return load_tables(path, is_header=is_header, rows=rows)


def _is_record(item: object) -> bool:
    if isinstance(item, Mapping):  # Unless it holds whole columns.
        return not all(isinstance(value, list | Mapping | DataFrame) for value in item.values())
    return isinstance(item, Rating | Preference)


def _in_memory(given: Any, name: str) -> InMemoryTable:
    place = f"<{name}>"
    records = _frame_records(given, place) if isinstance(given, DataFrame) else given
    if not isinstance(records, list | tuple) or not all(map(_is_record, records)):
        raise InputError(
            f"this {type(given).__name__} is no table. Give a path, a data frame, a list "
            "with one dict for each row, or a list of such tables.",
            file=place,
        )
    table = tabulate_records(enumerate(map(_plain, records), start=1), place=place)
    if not table.rows:
        raise InputError("the table is empty.", file=place)
    return InMemoryTable(name, table)


def _frame_records(frame: Any, place: str) -> Any:
    if convert := getattr(frame, "to_dicts", None) or getattr(frame, "to_pylist", None):
        return convert()
    if not hasattr(frame, "reset_index"):
        return frame
    if named := [name for name in frame.index.names if name and name not in frame.columns]:
        frame = frame.reset_index(named)
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise InputError(f"two columns are named {twice!r}. Rename or drop one.", file=place)
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def _plain(value: Any) -> Any:
    """As JSON would hold it."""
    if isinstance(value, Rating | Preference):
        return value.to_json()
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if hasattr(value, "tolist"):  # NumPy's numbers and arrays.
        value = value.tolist()
    if isinstance(value, list | tuple):
        return list(map(_plain, value))
    if not isinstance(value, float):
        return value if value is None or isinstance(value, str | int) else str(value)
    # One blank turns a column of whole ids into floats, which round the long ones.
    if abs(value) >= _EXACT_BELOW:
        return f"{value:e}"
    return None if math.isnan(value) else int(value) if value.is_integer() else value


def read_tables(
    paths: Iterable[PathLike], *, role: Role, scales: Mapping[str, MetricKind] | None = None
) -> list[Rating]:
    """The ratings in long or wide tables. `scales` names the metrics, and checks their answers."""
    rows = TableFiles(paths, RATINGS, role).read(KnownMetrics(kinds=scales)).rows
    refuse_units(rows)
    return rows


def refuse_units(rows: Iterable[Rating]) -> None:
    """An answer about a unit would pass for a rating of its trajectory, or be averaged into one."""
    for row in (row for row in rows if row.unit or row.criterion):
        raise InputError(
            f"{row.rater} answers {described(row)}, and only `calibrate` reads rows about units. "
            "Give one rating for each trajectory."
        )


@dataclass(frozen=True, kw_only=True)
class TableRows(Generic[AnyRow]):
    """What was read from several files."""

    rows: list[AnyRow]
    sources: list[tuple[Layout, list[AnyRow]]]
    """Each table that judgekit did not write, with all the rows that it gave."""
    doubts: list[str]
    """The raters that were left out, in words."""

    @property
    def layouts(self) -> list[Layout]:
        return [layout for layout, _ in self.sources]


class TableFiles(Generic[AnyRow]):
    """Parsed tables, which name their metrics before any scale is known.

    A file without a rater column is one rater's. Labels by `known` people get that spelling.
    """

    def __init__(
        self,
        paths: Iterable[PathLike],
        form: TableFormat[AnyRow],
        role: Role,
        columns: ColumnMap = UNMAPPED,
        known: Iterable[str] = (),
    ) -> None:
        files, self._people = list(paths), People(known)
        self.likely: Sequence[str] = ()
        """The metrics of the other side, once they are known."""
        self._answers: dict[object, list[Answer]] = {}
        self._form, self._role, self._columns = form, role, columns
        self._files = [
            (file, rater, self._load(file))
            for file, rater in zip(files, _file_raters(files), strict=True)
        ]
        columns.check([t for _, _, tables in self._files for t in tables if not is_own_table(t)])

    def __len__(self) -> int:
        return len(self._files)

    def layouts(self, expected: Collection[str] | None, criteria: Criteria = ()) -> list[Layout]:
        """Of the tables that hold answers, but for judgekit's own."""
        metrics = KnownMetrics(expected, criteria=criteria, likely=self.likely)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", JudgekitWarning)  # `read` says what is left out.
            foreign = (tables for _, _, tables in self._files if not is_own_table(tables[0]))
            return [layout for tables in foreign for layout in self._answered(tables, metrics)]

    def answers(self, expected: Collection[str] | None, criteria: Criteria = ()) -> list[Answer]:
        """The different ones, blanks included, with a criterion's name resolved to its metric."""
        if (key := (tuple(expected or ()), frozenset(criteria))) not in self._answers:
            own = (row for _, _, (t, *_) in self._files if is_own_table(t) for row in t.rows)
            found = [Answer.of(row.record) for row in own]
            found += [one for layout in self.layouts(expected, criteria) for one in layout.given()]
            resolve = KnownMetrics(expected, criteria=criteria).resolve
            named = ((one, *resolve(one.metric)) for one in dict.fromkeys(found))
            self._answers[key] = [
                one._replace(metric=metric, criterion=one.criterion or criterion)
                for one, metric, criterion in named
            ]
        return list(self._answers[key])

    def check_mapped(self, metrics: Collection[str] = ()) -> None:
        """Refuses a mapping for what is neither a field nor one of these metrics."""
        known = [*self._form.fields, *metrics]
        for name in self._columns.given:
            if plain_name(name) not in map(plain_name, known):
                problem = f"{name!r} is no field, and no metric of the other side."
                raise InputError(f"{self._columns.flag}: {problem} {suggest(name, known)}")

    def read(self, metrics: KnownMetrics) -> TableRows[AnyRow]:
        rows: list[Any] = []
        places: list[str] = []
        lines: list[int] = []
        sources: list[tuple[Layout, Any]] = []

        def add(table: InputTable, found: _Lines) -> list[Any]:
            start = len(rows)
            for line, row in found:
                lines.append(line)
                rows.append(row)
            places.extend([table.place] * (len(rows) - start))
            return rows[start:]

        for file, rater, tables in self._files:
            if is_own_table(tables[0]):
                add(tables[0], self._named(own_ratings(tables[0], self._role, metrics)))
                continue
            before = len(rows)
            for layout in self._unpooled(tables, metrics):
                sources.append((layout, add(layout.table, self._rows(layout, rater, metrics))))
                self._refuse_all_edited(*sources[-1])
            if len(rows) == before:
                warn(f"{file}: every answer is blank, so the file adds no ratings.")
        self._refuse_duplicates(rows, places, lines)
        for field in ("rater", "system", "scenario"):
            last = {getattr(row, field, None) or "": at for at, row in enumerate(rows)}
            refuse_lookalikes(field, {n: f"{places[x]}, line {lines[x]}" for n, x in last.items()})
        doubts = []
        for rater in _averages(rows) if self._role == "human" else ():
            doubts.append(
                f"Left out the rater {rater!r}: a summary of the others would overstate how well "
                "people agree."
            )
            warn(f"{doubts[-1]} If it is a person, rename it.")
            for own in (rows, *(own for _, own in sources)):
                own[:] = [row for row in own if row.rater != rater]
        return TableRows(rows=rows, sources=sources, doubts=doubts)

    def _load(self, file: PathLike) -> list[InputTable]:
        form, columns = self._form, self._columns
        named = set(map(plain_name, columns.given.values()))
        named |= {"responseid"}  # Or Qualtrics' second header may pass for the first.
        tables = tables_in(
            file, is_header=lambda row: form.is_header(row) or bool(named & {*map(plain_name, row)})
        )
        refuse_newer(((r.line, r.record) for r in tables[0].rows if r.record), form.row, file=file)
        exports = [Export(table, self._role, columns) for table in tables]
        for export, tool in product(exports, (label_studio, langfuse, mturk, qualtrics)):
            tool.simplify(export)  # Each leaves other tools' tables as they are.
        return [columns.with_sheet(export.table) for export in exports]

    def _answered(self, tables: Sequence[InputTable], metrics: KnownMetrics) -> list[Layout]:
        """The layouts of those of a file's tables that hold answers."""
        columns = self._columns
        if columns.items_are_columns:
            tables = [by_item(table, self._role, metrics, columns) for table in tables]
        layouts = find_layouts(tables, self._form, self._role, metrics, columns)
        answered = [layout for layout in layouts if layout.answers]
        if not answered:
            likeliest = max(layouts, key=lambda one: (len(one.fields), len(one.table.rows)))
            raise columns.guessing(likeliest.guess, likeliest.table.error(likeliest.problem))
        by_sheet = SHEET in columns.given.values()
        rated = {plain_name(one.table.header[c]) for one in answered for c in one.answers}
        for layout in layouts:
            if not layout.answers:
                is_alike = not rated.isdisjoint(map(plain_name, layout.table.header))
                if is_alike and self._form.id in layout.guess and layout.table.rows[MANY_IDS:]:
                    raise columns.guessing(layout.guess, layout.table.error(layout.problem))
                has_numbers = any(is_number(x) for row in layout.table.rows for x in row.cells)
                why = layout.problem if has_numbers else "it holds no scores."
                warn(f"{layout.table.place}: left out, because {why}")
            elif len(answered) > 1 and not ("rater" in layout.fields or layout.raters or by_sheet):
                fix = columns.advice("rater", SHEET, otherwise="save each as a file")
                error = layout.table.error(
                    "several sheets hold ratings, and they may be one rater's or each another's. "
                    f"Add a 'rater' column to each or, if each sheet is a rater, {fix}."
                )
                raise columns.guessing({"rater": SHEET}, error)
        return answered

    def _unpooled(self, tables: Sequence[InputTable], metrics: KnownMetrics) -> list[Layout]:
        """A column that is asked about is not first said to be left out."""
        with warnings.catch_warnings(record=True, action="always") as held:
            layouts = self._answered(tables, metrics)
        for layout in layouts:
            refuse_pooled_rows(layout)
        for warning in held:
            warn(warning.message)
        return layouts

    def _rows(self, layout: Layout, rater: str, metrics: KnownMetrics) -> _Lines:
        rows = self._named(CellReader(layout, metrics).rows(rater))
        return _as_repeats(rows) if self._columns.given.get("repeat") == ROWS else rows

    def _named(self, rows: _Lines) -> _Lines:
        if self._role != "human":
            return rows
        return ((line, self._people.named(row)) for line, row in rows)

    def _refuse_all_edited(self, layout: Layout, rows: Sequence[Rating]) -> None:
        edited = rows and "variant" in layout.fields and all(row.variant for row in rows)
        if edited and self._columns.flag:
            raise layout.table.error(
                "a variant marks an edited trajectory, which is left out, and every row has one. "
                f"If this means something else, {self._columns.advice('variant', NONE)}.",
                column=layout.fields["variant"],
            )

    def _refuse_duplicates(self, rows: list[AnyRow], places: list[str], lines: list[int]) -> None:
        if not (found := first_repeat(rows)):
            return
        (first, again), (*some, last) = found, map(repr, self._form.separators)
        row, is_one_table = rows[again], places[first] == places[again]
        problem = (
            f"{row.rater!r} already rated {described(row)} "
            f"{'on' if is_one_table else f'in {places[first]},'} line {lines[first]}. Remove one, "
            f"or tell them apart with a {', '.join(some)} or {last} column."
        )
        if is_one_table and self._columns.flag:
            problem += f" If they are repeats, {self._columns.advice('repeat', ROWS)}."
        raise InputError(problem, file=places[again], line=lines[again])


def _as_repeats(rows: _Lines) -> _Lines:
    """Rows that rate the same thing again are numbered in their order."""
    seen: Counter[object] = Counter()
    for line, row in rows:
        yield line, row.model_copy(update={"repeat": seen[row.key]})
        seen[row.key] += 1


def _averages(labels: Sequence[AnyRow]) -> list[str]:
    """The raters that are named as an average and stand beside a person."""
    named = {name for name in {row.rater for row in labels} if _AVERAGE.fullmatch(plain_name(name))}
    answers = [
        (row.rater, row.key._replace(rater="", repeat=0))
        for row in labels
        if named and row.status == "ok"
    ]
    by_people = {question for rater, question in answers if rater not in named}
    return sorted({rater for rater, asked in answers if rater in named and asked in by_people})


def _file_raters(files: Sequence[PathLike]) -> list[str]:
    """Each file's name, with as much of its path as tells it from the others."""
    paths = [
        Path(file.name if isinstance(file, InMemoryTable) else file).absolute() for file in files
    ]
    real = [path.resolve() for path in paths]
    if twice := [file for file, path in zip(files, real, strict=True) if real.count(path) > 1]:
        raise InputError("this file is given twice. Give it once.", file=twice[0])
    choices = [
        [
            "/".join((*path.parent.parts[start:], path.stem))
            for start in range(len(path.parts), 0, -1)
        ]
        + [path.name, str(path)]
        for path in paths
    ]
    uses = Counter(name for names in choices for name in set(names))
    return [next((name for name in names if uses[name] == 1), names[-1]) for names in choices]
