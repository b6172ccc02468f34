"""How the audits read their tables: by the names of columns, in any case and spacing."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

from judgekit.errors import InputError, listing
from judgekit.files.reading import PathLike
from judgekit.files.table_files import load_tables
from judgekit.files.tables import InputTable, Row, plain_name, without_footer

_TABLES = (".csv", ".tsv", ".xlsx", ".xls")


@dataclass(frozen=True, kw_only=True)
class NamedTable(InputTable):
    """A table that finds its columns by name, and remembers them for its other rows."""

    _positions: dict[str, int | None] = field(default_factory=dict)

    @classmethod
    def of(cls, table: InputTable) -> Self:
        return cls(place=table.place, header=table.header, rows=table.rows)

    def __contains__(self, name: str) -> bool:
        return self.find(name) is not None

    def find(self, name: str) -> int | None:
        """The position of the column with this name, if there is one. Two are an error."""
        if name not in self._positions:
            plain = plain_name(name)
            found = [at for at, each in enumerate(self.header) if plain_name(each) == plain]
            if len(found) > 1:
                raise self.error(f"{len(found)} columns are named {name!r}. Keep one.")
            self._positions[name] = found[0] if found else None
        return self._positions[name]

    def require(self, name: str) -> int:
        if (column := self.find(name)) is None:
            raise self.error(self.lacks(name))
        return column

    def lacks(self, name: str) -> str:
        return (
            f"there is no column named {name!r}. Add it. The table has {listing(self.header, 12)}."
        )

    def named_rows(self, key: str, *, bare_names: bool = False) -> list["NamedRow"]:
        """The rows above any footer. `key` is the column that says whom a row is about."""
        body = self.of(without_footer(self, self.require(key), bare_names=bare_names))
        return [NamedRow(body, row) for row in body.rows]


class NamedRow(NamedTuple):
    """A row whose cells are read by name. Its errors give the file, the line and the column."""

    table: NamedTable
    row: Row

    def text(self, name: str) -> str:
        return self.table.text(self.row, self.table.require(name))

    def optional(self, name: str) -> str:
        """The cell's text, which is empty where the table has no such column."""
        return self.text(name) if name in self.table else ""

    def identifier(self, name: str) -> str:
        if not (text := self.table.identifier(self.row, self.table.require(name))):
            raise self.error(name, "the cell is empty. Fill it in.")
        return text

    def number(self, name: str) -> float | None:
        """None if the cell holds none."""
        return self.table.number(self.row, self.table.require(name))

    def error(self, name: str, problem: str) -> InputError:
        return self.table.error(problem, self.row, self.table.find(name))

    def unexpected(self, name: str, expected: str) -> InputError:
        return self.error(name, f"expected {expected}, not {self.text(name)!r:.60}.")


def is_table(path: PathLike, *, json_lines: bool = False) -> bool:
    """Whether its name is a table's. JSON Lines mostly hold trajectories, so count on request."""
    suffix = Path(path).suffix.lower()
    return suffix in _TABLES or (json_lines and suffix == ".jsonl")


def tables_with(path: PathLike, column: str) -> list[NamedTable]:
    """Every sheet of the file if one has this column, and otherwise none."""
    tables = _load(path, [column])
    return tables if any(column in table for table in tables) else []


def read_rows(path: PathLike, key: str, *others: str, bare_names: bool = False) -> list[NamedRow]:
    """The rows of every sheet, under a header with these columns. `key` is as for `named_rows`."""
    tables = [table for table in _load(path, [key, *others]) if table.rows]
    return [row for table in tables for row in table.named_rows(key, bare_names=bare_names)]


def check_one_system(systems: Collection[str], *, file: PathLike | None = None) -> None:
    """Refuse trajectories, given in place of a table, that are not all of one simulator."""
    if len(systems) > 1:
        problem = f"the trajectories are of several systems: {listing(sorted(systems))}."
        raise InputError(f"{problem} Audit each by itself.", file=file)


def _load(path: PathLike, columns: Iterable[str]) -> list[NamedTable]:
    needed = set(map(plain_name, columns))
    tables = load_tables(path, is_header=lambda cells: needed <= set(map(plain_name, cells)))
    return list(map(NamedTable.of, tables))
