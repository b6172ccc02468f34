"""Answers: who answered about what, why, and for people with what outcome."""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judgekit.errors import InputError
from judgekit.fidelity.inputs import find_column, is_table, number_in, require_column, tables_with
from judgekit.fidelity.reasons.trajectories import RunTable, tabulate_runs
from judgekit.files import PathLike
from judgekit.files.tables.footers import without_footer
from judgekit.files.tables.numbers import Notation, is_number
from judgekit.files.tables.table import Row, Table, is_missing
from judgekit.importers.load import Trajectories, as_trajectories

Key = tuple[str, str]
"""The respondent and the item."""

_KEY_COLUMNS = ("respondent", "item")


@dataclass(frozen=True, kw_only=True)
class Answers:
    """A file's rows, sorted by key so that their order cannot change a result."""

    table: Table
    rows: dict[Key, Row]

    def has(self, name: str) -> bool:
        return find_column(self.table, name) is not None

    def under(self, prefix: str) -> list[str]:
        """What follows `prefix` in the names of columns."""
        names = self.table.header
        return sorted(name[len(prefix) :] for name in names if name.lower().startswith(prefix))

    def texts(self, name: str, keys: Sequence[Key]) -> list[str]:
        column = _column(self.table, name)
        return [self.table.text(self.rows[key], column) for key in keys]

    def numbers(self, name: str, keys: Sequence[Key], *, signs: bool = False) -> list[float]:
        """NaN where a cell is empty."""
        column = _column(self.table, name)
        notation = Notation.of(self.table.column(column))

        def read(row: Row) -> float:
            if is_missing(cell := row.cells[column]):
                return math.nan
            value = number_in(self.table, row, column, notation)
            if value is None or (signs and value not in (1, 0, -1)):
                problem = f"{cell!r:.60} is not {'1, 0 or -1' if signs else 'a number'}."
                raise self.table.error(f"{problem} Correct it.", row, column)
            return value

        # Cells repeat, and each is read once.
        cells, values = self.texts(name, keys), dict[str, float]()
        for key, cell in zip(keys, cells, strict=True):
            if cell not in values:
                values[cell] = read(self.rows[key])
        return [values[cell] for cell in cells]

    def feature(self, name: str, keys: Sequence[Key]) -> list[float] | list[str]:
        """Numbers if the column holds nothing else, or else categories."""
        cells = self.texts(name, keys)
        given = {cell for cell in cells if not is_missing(cell)}
        return self.numbers(name, keys) if given and all(map(is_number, given)) else cells


def read_answers(given: Trajectories, *, side: str) -> Answers:
    """A table with a column `respondent` holds answers, and all else is read as trajectories."""
    if not isinstance(given, str | os.PathLike):
        return _keyed(tabulate_runs(as_trajectories(given), place=f"the {side} trajectories"))
    if table := _answer_table(given):
        return _keyed(table)
    try:
        return _keyed(tabulate_runs(as_trajectories(given), place=str(given)))
    except InputError as error:
        if not is_table(given, json_lines=True):
            raise
        hint = "It was read as trajectories. A table of answers needs a column 'respondent'."
        raise InputError(f"{error} {hint}") from None


def _answer_table(path: PathLike) -> Table | None:
    try:
        tables = tables_with(path, "respondent")
    except InputError:
        if is_table(path, json_lines=True) and Path(path).is_file():
            raise
        return None  # Such as a folder, a pattern or a database of trajectories.
    if not tables:
        return None
    if len(tables) > 1:
        raise InputError("there are several sheets. Keep only that of the answers.", file=path)
    return without_footer(tables[0], _column(tables[0], "respondent"))


def _keyed(table: Table) -> Answers:
    if not table.rows:
        raise table.error("there are no answers.")
    columns = [_column(table, name) for name in _KEY_COLUMNS]
    rows: dict[Key, Row] = {}
    for row in table.rows:
        respondent, item = (table.identifier(row, column) for column in columns)
        if not (respondent and item):
            raise table.error("the respondent or the item is empty. Fill in both.", row)
        if (first := rows.setdefault((respondent, item), row)) is not row:
            raise table.error(_repeated(table, first, respondent), row)
    return Answers(table=table, rows=dict(sorted(rows.items())))


def _repeated(table: Table, first: Row, respondent: str) -> str:
    if not isinstance(table, RunTable):
        return f"line {first.line} has the same respondent and item. Keep one of the two."
    return (
        f"{respondent!r} answers the same item in {first.record['trajectory']!r}. Keep one of the "
        "two, or name who answers under 'respondent' in the metadata of each."
    )


def _column(table: Table, name: str) -> int:
    if isinstance(table, RunTable) and find_column(table, name) is None:
        raise table.error(
            f"no metadata holds {name!r}. Put it in that of the respondent's events, "
            "or of a trajectory that has one respondent."
        )
    return require_column(table, name)
