"""Surveys with a row for each rater and a column for each item: `trajectory=@columns`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

from judgekit.errors import listing, warn
from judgekit.files.tables import InputTable, Notation, columns_named, plain_name
from judgekit.ratings.columns import (
    COLUMNS,
    FIELDS,
    ColumnMap,
    Role,
    find_fields,
    with_status_and_source,
)
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import may_be_metric, without_anchor

_OF_ROWS = {
    name: one for name, one in FIELDS.items() if name not in ("trajectory", "score", "unit")
}
_GRID = re.compile(r".*\[(.+)\]", re.DOTALL)


def by_item(table: InputTable, role: Role, metrics: KnownMetrics, columns: ColumnMap) -> InputTable:
    """The long table, whose ids are in a column named `COLUMNS`."""
    fields = find_fields(table, _OF_ROWS, role, (), columns)
    fields = with_status_and_source(table, fields, role, columns)
    kept = sorted(
        {*fields.values(), *(c for n in columns.kept for c in columns_named(table.header, n))}
    )
    free = [c for c in range(len(table.header)) if c not in kept and may_be_metric(table, c)]
    marks = {name: name for name in metrics.expected.values()}
    marks |= columns.marks
    named = {column: _item(table.header[column], marks) for column in free}
    if not any(metric for _, metric in named.values()):
        if not (lone := metrics.lone()) and "metric" not in fields:
            known = listing(metrics.expected.values())
            raise table.error(f"nothing says which of {known} is rated. Give --metric.")
        named = {column: (item, lone or metrics.unnamed) for column, (item, _) in named.items()}
    items = {column: found for column, found in named.items() if found[1]}
    if role == "human" and "metric" not in fields:  # Not an age, or a consent.
        items = {c: one for c, one in items.items() if _answers(table, c, one[1], metrics)} or items
    if others := [table.label(c) for c in free if c not in items and table.values(c)]:
        warn(f"{table.place}: left out {listing(others, 12)}, as no item's answers.")

    added = [COLUMNS, "score", "metric", "rater"]
    new = [at for at, name in enumerate(added) if name not in fields]
    if len(table.rows) == 1 or "metric" in fields:
        new = [at for at in new if added[at] != "rater"]  # The file is the rater.
    response = columns_named(table.header, "ResponseId")
    rows = []
    for row in table.rows:
        rater = row.cells[response[0]] if response else f"{PurePath(table.place).stem} {row.line}"
        own = row.only(kept)
        for column, (item, metric) in items.items():
            cells = (item, table.text(row, column), metric, rater)
            rows.append(own.holding(*own.cells, *(cells[at] for at in new)))
    header = (*(table.header[c] for c in kept), *(added[at] for at in new))
    return replace(table, header=header, rows=tuple(rows))


def _item(header: str, marks: Mapping[str, str]) -> tuple[str, str]:
    """Its id and any metric, as in `chat7_tact`, `tact.chat7` or a form's `Tact [chat7]`."""
    grid = _GRID.fullmatch(header)
    for mark in sorted(marks, key=len, reverse=True):
        word = r"[\s_]".join(map(re.escape, mark.split("_")))
        if grid and plain_name(mark) in plain_name(header[: grid.start(1)]):
            return grid[1], marks[mark]
        if found := re.fullmatch(
            rf"{word}[\s_.:-]+(.+)|(.+?)[\s_.:-]+{word}", header, re.IGNORECASE
        ):
            return found[1] or found[2], marks[mark]
    return grid[1] if grid else header, ""


def _answers(table: InputTable, column: int, metric: str, metrics: KnownMetrics) -> bool:
    """Whether any cell is an answer on the metric's scale."""
    kind = metrics.kind(metric)

    def is_answer(text: str) -> bool:
        number = Notation(frozenset(text) & {".", ","}).number
        return not metrics.problem(
            kind, text, kind.read(text, lambda: number(without_anchor(text)))
        )

    return any(map(is_answer, set(table.values(column))))
