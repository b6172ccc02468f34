"""Finds the tables of events in a file."""

from collections.abc import Iterator, Sequence
from functools import partial

from judgekit.files.tables.table import Table
from judgekit.importers.formats.event_table.fields import CONTENT, NAMES, find_fields
from judgekit.importers.formats.event_table.runs import RunReader
from judgekit.importers.protocol import Imported
from judgekit.importers.source import Source
from judgekit.importers.tabular.columns import ColumnFinder, names_a_rater
from judgekit.importers.tabular.sheets import preview, sheets


class EventTable:
    name = "event_table"
    rank = 80

    def recognises(self, source: Source) -> bool:
        if "transcript" in source.columns:
            return False
        columns = ColumnFinder(NAMES, source.columns)
        return any(
            _names_events(columns, table.header)
            and (bool(source.columns) or not _is_foreign(columns, table))
            for table in preview(source, partial(_is_header, columns))
        )

    def read(self, source: Source) -> Iterator[Imported]:
        columns = ColumnFinder(NAMES, source.columns)
        for table, id in sheets(source, partial(_is_header, columns), partial(_problem, columns)):
            yield from RunReader(table, find_fields(table, columns)).runs(id)


def _is_header(columns: ColumnFinder, cells: Sequence[str]) -> bool:
    return len(columns.named(cells)) > 1 or _names_events(columns, cells)


def _names_events(columns: ColumnFinder, header: Sequence[str]) -> bool:
    """With a mapping, one of its columns is enough, so that a slip in another gets its message."""
    named = columns.named(header)
    mapped = named & columns.mapping.keys() & {"actor", *CONTENT}
    return bool(mapped) or ("actor" in named and not named.isdisjoint(CONTENT))


def _is_foreign(columns: ColumnFinder, table: Table) -> bool:
    """Ratings, or the JSON messages of one chat."""
    is_chat = any("role" in row.record for row in table.rows)
    ungrouped = "trajectory" not in columns.named(table.header)
    return names_a_rater(table.header) or (is_chat and ungrouped)


def _problem(columns: ColumnFinder, table: Table) -> str | None:
    if columns.named(table.header).isdisjoint(CONTENT):
        return "no column holds the events' text. Name it with --columns text=NAME."
    return None


IMPORTER = EventTable()
