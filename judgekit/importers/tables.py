"""The one reader of tables of runs: it finds the tables, their fields and their times."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.limits import LimitError
from judgekit.files.reading import decode_start
from judgekit.files.table_files import parse_tables, preview_delimited, tabulate_records
from judgekit.files.tables import (
    InputTable,
    Names,
    Row,
    columns_named,
    is_id,
    is_missing,
    is_number,
    names_of,
    plain_name,
    usual_columns,
    without_footer,
)
from judgekit.importers.source import Source
from judgekit.importers.values import first_item
from judgekit.trajectory.scenario import parse_moment
from judgekit.trajectory.secrets import is_secret

_PREVIEW_BYTES = 2**16
_NO_ROWS = "there are no rows under the header."

_RUNS = "conversation conv convo dialogue dialog episode transcript trace session chat thread"
RUN_NAMES: Names = {
    "trajectory": (
        names_of("trajectory traj", "id"),
        names_of(_RUNS, "id") | names_of("对话id 会话id", ""),
        names_of("run simulation game", "id"),
        names_of("trajectory episode session run", ""),
    ),
    "system": (names_of("system dialoguesystem"), names_of("model")),
    "scenario": (names_of("scenario", "id"), names_of("scenario"), names_of("task", "id")),
}
_RATERS = names_of("rater annotator reviewer grader coder metric criterion")

_Blame = Callable[[str, int], InputError]
"""The error for a problem with the value at an index."""

CLOCK = r"\d{1,2}:\d\d(?::\d\d(?:[.,]\d+)?)?(?:\s?[AaPp]\.?[Mm]\b\.?)?"
_YEAR_LAST = re.compile(r"(\d{1,2})([/.-]) ?(\d{1,2})\2 ?(\d{4}|\d\d)(?!\d),?")
_UNIX = re.compile(r"(1\d{9})(?:[.,](\d+)|(\d{3}|\d{6}|\d{9}))?")
_MONTHS = 12


@dataclass(frozen=True)
class TableReader:
    """Finds a format's tables in a source, and the column of each of its fields."""

    source: Source
    known: Names
    fits: Callable[["TableReader", Sequence[str]], bool]
    """Whether a row is a header of this format."""

    def is_header(self, cells: Sequence[str]) -> bool:
        return self.fits(self, cells)

    def named(self, header: Sequence[str]) -> set[str]:
        """The fields that a row of names may hold."""
        return {field for field in self.known if self.candidates(field, header)}

    def candidates(self, field: str, header: Sequence[str]) -> list[int]:
        """The columns that the user named for a field, or else those with its usual names."""
        if field in (mapping := self.source.columns):
            return columns_named(header, mapping[field])
        taken = set(map(plain_name, mapping.values()))
        groups = (group - taken for group in self.known[field])
        return usual_columns(dict(enumerate(map(plain_name, header))), groups)

    def preview(self) -> list[InputTable]:
        """The header and first rows of each table. Whatever is no table has none."""
        source = self.source
        try:
            if source.is_container:
                return self._tables() if source.is_workbook else []
            if source.samples:
                firsts = ((1, first_item(sample)) for sample in source.samples if sample != [])
                return [tabulate_records(firsts, place=source.label)]
            return [preview_delimited(opening_text(source), self.is_header)]
        except LimitError:
            raise
        except InputError:
            return []

    def sheets(self, content: Collection[str], lack: str) -> Iterator["Sheet"]:
        """Each table with rows and a `content` field. `lack` is what to say of one without."""
        tables = self._tables()
        faults = [
            lack if self.named(table.header).isdisjoint(content) else "" if table.rows else _NO_ROWS
            for table in tables
        ]
        for table, fault in zip(tables, faults, strict=True):
            if all(faults):
                found = listing(map(table.label, range(len(table.header))), 12)
                raise table.error(f"{fault} The columns are: {found}.")
            if fault:
                warn(f"{table.place}: left out, because {fault}")
        usable = [table for table, fault in zip(tables, faults, strict=True) if not fault]
        for number, table in enumerate(usable, start=1):
            id = f"{self.source.id}:sheet{number}" if len(usable) > 1 else self.source.id
            yield Sheet(table, self._fields(table), id)

    def _tables(self) -> list[InputTable]:
        return parse_tables(self.source.read(), file=self.source.label, is_header=self.is_header)

    def _fields(self, table: InputTable) -> dict[str, int]:
        found = {field: self.candidates(field, table.header) for field in self.known}
        for field, name in self.source.columns.items():
            if field not in found:
                raise table.error(f"--columns: {field!r} is no field. {suggest(field, self.known)}")
            if not found[field]:
                hint = suggest(name, table.header)
                raise table.error(f"--columns: no column is named {name!r}. {hint}")
        return {
            field: table.only(columns, field, f"Choose one with --columns {field}=NAME")
            for field, columns in found.items()
            if columns
        }


@dataclass(frozen=True)
class Sheet:
    """A table whose rows are read by field. A field without a column is blank."""

    table: InputTable
    fields: dict[str, int]
    id: str
    """For trajectories that bring none."""

    def text(self, row: Row, field: str) -> str:
        return self.table.text(row, self.fields[field]) if field in self.fields else ""

    def identifier(self, row: Row, field: str) -> str:
        return self.table.identifier(row, self.fields[field]) if field in self.fields else ""

    def name(self, row: Row, field: str) -> str:
        """The name in a cell, or nothing for a mark such as NA. A baseline may be called `none`."""
        name = self.identifier(row, field)
        return "" if is_missing(name) and (field, name) != ("system", "none") else name

    def empty_runs(self, key: int, rows: Iterable[Row]) -> Sequence[Row]:
        """Of rows without content, those that stand for a run, and not for a total or a note."""
        named = [row for row in rows if not is_missing(row.cells[key])]
        return without_footer(replace(self.table, rows=(self.table.rows[0], *named)), key).rows[1:]

    def spare_columns(self) -> dict[str, int]:
        """The other columns by name. Any of them may hold a reward, so they become metadata."""
        table, spare = self.table, dict[str, int]()
        for column, name in enumerate(table.header):
            if column in self.fields.values() or is_secret(name) or not any(table.column(column)):
                continue
            spare[name if name and name not in spare else f"{name} ({column + 1})".strip()] = column
        if telling := [table.label(one) for one in spare.values() if _may_be_content(table, one)]:
            warn(
                f"{table.place}: no judge sees the columns {listing(telling, 12)}, which are "
                "kept as metadata. If one is part of the run, name it with --columns."
            )
        return spare


def opening_text(source: Source) -> str:
    """Enough text to tell a format by. A fault in the encoding is left for a whole reading."""
    with source.open() as stream:
        start = stream.read(_PREVIEW_BYTES)
    return decode_start(start)


def metadata(row: Row, spare: dict[str, int]) -> dict[str, Any]:
    return {name: row.cells[column] for name, column in spare.items() if row.cells[column]}


def names_a_rater(header: Sequence[str]) -> bool:
    """Ratings often quote what was rated, and are no trajectories for that."""
    return any(plain_name(name) in _RATERS for name in header)


def read_moments(cells: Sequence[str], blame: _Blame) -> list[datetime | None]:
    """A moment for each filled cell. None for step numbers, and for days or clock times alone."""
    moments: list[datetime | None] = [None] * len(cells)
    filled = {index: cell for index, cell in enumerate(cells) if not is_missing(cell)}
    if not any(map(_is_moment, filled.values())):
        return moments
    day_first = _is_day_first(filled, blame)
    for index, cell in filled.items():
        try:
            moments[index] = _moment(cell, day_first)
        except ValueError:
            problem = f"{cell!r:.60} is not a date and time. Write it as 2023-02-14T17:00."
            raise blame(problem, index) from None
    zoned = {moment.tzinfo is None: index for index, moment in enumerate(moments) if moment}
    if len(zoned) > 1:
        raise blame("this time has no time zone, and others have one. Use one kind.", zoned[True])
    return moments


def _may_be_content(table: InputTable, column: int) -> bool:
    cells = set(table.column(column))
    groups_rows = is_id(table.header[column]) and 1 < len(cells) < len(table.rows)
    return groups_rows or not all(is_missing(cell) or is_number(cell) for cell in cells)


def _is_moment(cell: str) -> bool:
    if is_number(cell):
        return bool(_UNIX.fullmatch(cell))
    return ":" in cell and not re.fullmatch(CLOCK, cell)


def _is_day_first(cells: dict[int, str], blame: _Blame) -> bool:
    found = {index: _YEAR_LAST.match(cell) for index, cell in cells.items()}
    dates = {index: (int(date[1]), int(date[3])) for index, date in found.items() if date}
    day_first = [index for index, (first, _) in dates.items() if first > _MONTHS]
    month_first = [index for index, (_, second) in dates.items() if second > _MONTHS]
    fix = "Write the dates year first, as 2023-02-14 17:00."
    if day_first and month_first:
        day, month = cells[day_first[0]], cells[month_first[0]]
        problem = f"{day!r:.60} has the day first and {month!r:.60} the month. {fix}"
        raise blame(problem, max(day_first[0], month_first[0]))
    open_dates = [index for index, (first, second) in dates.items() if first != second]
    if open_dates and not day_first and not month_first:
        problem = "may have the day or the month first, and no other date tells which."
        raise blame(f"{cells[open_dates[0]]!r:.60} {problem} {fix}", open_dates[0])
    return bool(day_first)


def _moment(cell: str, day_first: bool) -> datetime:
    """Settles what only the column can tell, and leaves the spelling to `parse_moment`."""
    if unix := _UNIX.fullmatch(cell):
        return datetime.fromtimestamp(float(f"{unix[1]}.{unix[2] or unix[3] or 0}"), UTC)
    if date := _YEAR_LAST.match(cell):
        day, month = (date[1], date[3]) if day_first else (date[3], date[1])
        year = date[4] if len(date[4]) == 4 else str(datetime.strptime(date[4], "%y").year)
        cell = f"{year}-{month:0>2}-{day:0>2}{cell[date.end() :]}"
    return parse_moment(cell)
