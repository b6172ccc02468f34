"""What the audits' readers share. An input is one system's trajectories, or a table of its own."""

from collections.abc import Collection, Sequence
from pathlib import Path

from judgekit.errors import InputError, listing
from judgekit.files import PathLike
from judgekit.files.tables.load import load_tables
from judgekit.files.tables.numbers import AmbiguousNumberError, Notation
from judgekit.files.tables.table import Row, Table, plain_name

_TABLES = (".csv", ".tsv", ".xlsx", ".xls")


def is_table(path: PathLike, *, json_lines: bool = False) -> bool:
    """By its name. JSON Lines count only on request, as they mostly hold trajectories."""
    suffix = Path(path).suffix.lower()
    return suffix in _TABLES or (json_lines and suffix == ".jsonl")


def tables_with(path: PathLike, column: str) -> list[Table]:
    """Every sheet of the file if one has this column, and otherwise none."""

    def is_header(cells: Sequence[str]) -> bool:
        return column in map(plain_name, cells)

    tables = load_tables(path, is_header=is_header)
    return tables if any(is_header(table.header) for table in tables) else []


def find_column(table: Table, name: str) -> int | None:
    """In any case and spacing. Of two such columns, neither is taken for the one that is meant."""
    found = [at for at, each in enumerate(table.header) if plain_name(each) == plain_name(name)]
    if len(found) > 1:
        raise table.error(f"{len(found)} columns are named {name!r}. Keep one.")
    return found[0] if found else None


def require_column(table: Table, name: str) -> int:
    if (column := find_column(table, name)) is None:
        raise table.error(
            f"there is no column named {name!r}. Add it. The table has {listing(table.header, 12)}."
        )
    return column


def number_in(table: Table, row: Row, column: int, notation: Notation) -> float | None:
    """None if the cell holds no number."""
    try:
        return notation.number(table.text(row, column))
    except AmbiguousNumberError as error:
        raise table.error(str(error), row, column) from None


def check_one_system(systems: Collection[str], *, file: PathLike | None = None) -> None:
    if len(systems) > 1:
        raise InputError(
            f"the trajectories are of several systems: {listing(sorted(systems))}. "
            "Audit each by itself.",
            file=file,
        )
