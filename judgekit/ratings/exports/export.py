"""The changes that a tool's step can make to a table."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from judgekit.errors import listing, warn
from judgekit.files.table_files import tabulate_records
from judgekit.files.tables import InputTable, columns_named, is_id, plain_name
from judgekit.ratings.columns import FIELDS, ColumnMap, Role

_OF_ITEMS = ("trajectory", "scenario", "system", "agent", "length")
_ITEM_NAMES = frozenset(("pair", "order")).union(*(n for f in _OF_ITEMS for n in FIELDS[f].names))


@dataclass
class Export:
    """A table on its way to the reader. A column that the user names is never renamed or lost."""

    table: InputTable
    role: Role
    columns: ColumnMap

    def has(self, *names: str) -> bool:
        return {*map(plain_name, names)} <= {*map(plain_name, self.table.header)}

    def cells(self, *names: str) -> list[str]:
        """For each row, the first of these columns that holds anything."""
        found = [column for name in names for column in columns_named(self.table.header, name)]
        if not found:
            return [""] * len(self.table.rows)
        return [next(filter(None, (row.cells[c] for c in found)), "") for row in self.table.rows]

    def rebuild(self, records: Iterable[tuple[int, Any]]) -> None:
        self.table = tabulate_records(records, place=self.table.place)

    def open_list(self, key: str, mark: str) -> None:
        """An API wraps its rows in an object. `mark` is a key that each of them has."""
        lists = [(row.line, row.record.get(key)) for row in self.table.rows if key in row.record]
        found = [(line, one) for line, own in lists if isinstance(own, list) for one in own]
        if found and all(isinstance(one, dict) and mark in one for _, one in found):
            self.rebuild(found)

    def put(self, name: str, cells: Sequence[str]) -> None:
        self.table = self.table.with_column(name, cells)

    def rename(self, new: Callable[[str], str]) -> None:
        header = tuple(old if self.columns.names(old) else new(old) for old in self.table.header)
        self.table = replace(self.table, header=header)

    def uncover_ids(self, prefix: str) -> None:
        """What raters were shown keeps its prefix, or a score in it would pass for their answer."""

        def new(old: str) -> str:
            bare = old.removeprefix(prefix)
            named = self.columns.names(bare) and not self.has(bare)
            return bare if named or is_id(bare) or plain_name(bare) in _ITEM_NAMES else old

        self.rename(new)

    def drop(self, pattern: str) -> None:
        """The columns whose plain names match: a tool's own numbers would pass for metrics."""
        table = self.table
        kept = [
            column
            for column, name in enumerate(table.header)
            if self.columns.names(name) or not re.fullmatch(pattern, plain_name(name))
        ]
        rows = tuple(own for row in table.rows if any((own := row.only(kept)).cells))
        self.table = replace(table, header=tuple(table.header[c] for c in kept), rows=rows)

    def leave_out(self, marks: Sequence[str], why: str) -> None:
        """The rows that have a mark."""
        if not (counts := Counter(filter(None, marks))):
            return
        which = listing(f"{count} marked {mark!r:.40}" for mark, count in counts.items())
        if all(marks):
            raise self.table.error(f"no row is left to read ({which}). {why}")
        warn(f"{self.table.place}: left out {counts.total()} rows ({which}). {why}")
        rows = tuple(row for row, mark in zip(self.table.rows, marks, strict=True) if not mark)
        self.table = replace(self.table, rows=rows)


def object_in(cell: str) -> Mapping[str, Any]:
    """The one JSON object that a cell holds in a list. Empty for any other text."""
    try:
        (found,) = json.loads(cell) if cell.startswith("[") else [None]
    except (ValueError, RecursionError):
        return {}
    return found if isinstance(found, dict) else {}


def text_of(value: object) -> str:
    """A lone choice comes in a list. Several stay as they are, and are no answer."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    if value is None or value == []:
        return ""
    return value.strip() if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
