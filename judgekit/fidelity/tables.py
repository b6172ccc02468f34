"""Tells an audit's own tables from trajectories."""

from collections.abc import Sequence
from pathlib import Path

from judgekit.files import PathLike
from judgekit.files.tables.load import load_tables
from judgekit.files.tables.table import Table, plain_name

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
