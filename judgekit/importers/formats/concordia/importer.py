"""Tells the generations of logs apart. One log is one trajectory."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from judgekit.errors import InputError
from judgekit.files import parse_json
from judgekit.importers.formats.concordia.page import read_tabs
from judgekit.importers.formats.concordia.scenes import add_scenes
from judgekit.importers.formats.concordia.steps import Log, add_log, add_page_steps
from judgekit.importers.formats.concordia.story import Story
from judgekit.importers.protocol import Imported
from judgekit.importers.record import Record
from judgekit.importers.source import Source

# The viewer's script holds the log's parts as JSON, one to a line.
_VIEWER_PARTS = {
    "CONTENT_STORE": "content_store",
    "ENTRIES": "entries",
    "GM_MEMORIES": "game_master_memories",
}
_VIEWER_LINE = re.compile(rf"\s*const ({'|'.join(_VIEWER_PARTS)}) = (.*)")
_PAGE_MARKS = (
    "li {border: 2px solid black;}",
    "<p>Click on the buttons to see the detailed logs:</p>",
    "const CONTENT_STORE = ",
)
_MEMORY_TABS = ("GM", "Game Master Memories")


class Concordia:
    name = "concordia"

    def recognises(self, source: Source) -> bool:
        if not (head := _page_head(source)):
            return any(map(_is_log, source.samples))
        if "tabcontent" in head or "tablinks" in head:
            with suppress(InputError):
                return _is_marked(head) or _is_marked(source.text)
        return False

    def read(self, source: Source) -> Iterator[Imported]:
        if not _page_head(source):
            for record in source.records():
                yield _from_log(record)
        elif parts := _viewer_parts(source):
            yield _from_log(Record(value=parts, file=source.label, id=source.id))
        else:
            yield _from_page(Record(value=source.text, file=source.label, id=source.id))


def _page_head(source: Source) -> str:
    """The start of an HTML file, and nothing for any other."""
    head = source.head_text.lstrip()
    return head if head.startswith("<") and not source.is_container else ""


def _is_marked(text: str) -> bool:
    return any(mark in text for mark in _PAGE_MARKS)


def _is_log(value: Any) -> bool:
    return isinstance(value, dict) and {"content_store", "entries"} <= value.keys()


def _viewer_parts(source: Source) -> dict[str, Any]:
    parts = {}
    for number, line in source.lines():
        if found := _VIEWER_LINE.match(line):
            text = found[2].rstrip().removesuffix(";")
            parts[_VIEWER_PARTS[found[1]]] = parse_json(text, file=source.label, first_line=number)
    return parts


def _from_log(record: Record) -> Imported:
    log = record.validate(Log)
    story = Story(file=record.place, size=len(json.dumps(record.value)))
    add_log(story, log)
    return _imported(record, story)


def _from_page(record: Record) -> Imported:
    tabs = read_tabs(record.value, file=record.place)
    story = Story(file=record.place, size=len(record.value))
    memories = next((tabs[name].lines for name in _MEMORY_TABS if name in tabs), [])
    entries = next((tab.entries for tab in tabs.values() if tab.entries), [])
    if any("Step" in entry for entry in entries):
        add_page_steps(story, entries, memories)
    elif entries:
        add_scenes(story, tabs, memories)
    return _imported(record, story)


def _imported(record: Record, story: Story) -> Imported:
    if not story.events:
        raise record.error("the log holds no events. Check that the simulation took a step.")
    return Imported.of({"id": record.id, **story.fields()}, place=record.place)


IMPORTER = Concordia()
