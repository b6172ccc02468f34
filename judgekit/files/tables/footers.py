"""Totals and notes under a table, which are no data."""

import re
from dataclasses import replace

from judgekit.errors import warn
from judgekit.files.tables.table import Row, Table, plain_name

_SUMMARY = re.compile(r"(grand)?totals?|sum|mean|average|avg|median")


def without_footer(table: Table, key: int, *, bare_names: bool = False) -> Table:
    """`key` is the column that says whom or what a row is about.

    With `bare_names` a row may hold a name alone, so words by themselves are not taken for a note.
    """
    rows = list(table.rows)
    has_notes = bool(rows) and not bare_names and " " not in rows[0].cells[key]
    while len(rows) > 1 and _is_footer(rows[-1], key, has_notes=has_notes):
        row = rows.pop()
        text = next(filter(None, row.cells))
        warn(f"{table.place}, line {row.line}: left out {text!r:.60} as a total or note.")
    return replace(table, rows=tuple(rows))


def _is_footer(row: Row, key: int, *, has_notes: bool) -> bool:
    first, *rest = filter(None, row.cells)
    if row.record or row.cells[key] not in ("", first):
        return False
    is_note = not rest and ((has_notes and " " in first) or not any(map(str.isalnum, first)))
    return is_note or bool(_SUMMARY.fullmatch(plain_name(first)))
