"""The files in a run folder that hold people's labels."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TypeVar

from judgekit.errors import warn
from judgekit.files.models import Name, Versioned, validate
from judgekit.files.reading import decode, json_lines
from judgekit.ratings.people import People
from judgekit.runs.durable import whole_lines
from judgekit.runs.log import Key, Row

V = TypeVar("V", bound=Versioned)

LABELS = "labels"
QUEUED = "queue"
"""Inside `labels`: answers to cases that were picked, not drawn, and so can certify nothing."""
UNDONE = "undone"
"""A line with this field set to true withdraws the label that it repeats."""


class Queued(Versioned):
    """One line of a queue file."""

    system: Name
    trajectory: Name
    metric: Name


def standing_rows(folder: Path, kind: type[Row]) -> list[Row]:
    """Each person's last word on each question, however they spelt their name."""
    people = People()
    rows: dict[Key, list[Row]] = {}
    for row, undone, _ in label_rows(label_files(folder), kind):
        # Under another spelling, a pair may have been shown in the other order.
        asked = people.named(row).model_copy(update={"order": None}).key
        kept = [x for x in rows.pop(asked, ()) if x.rater == row.rater and x.key != row.key]
        rows[asked] = kept if undone else [*kept, row]
    return [people.named(row) for own in rows.values() for row in own]


def label_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.jsonl"))


def label_rows(files: Iterable[Path], kind: type[V]) -> Iterator[tuple[V, bool, str]]:
    """Each row, whether it is an undo, and its file and line."""
    for file in files:
        whole, torn = whole_lines(file)
        if torn:
            warn(f"Left out the last line of {file}: it was cut off before it was acknowledged.")
        for line, fields in json_lines(decode(whole, file=file), file=file):
            undone = isinstance(fields, dict) and fields.pop(UNDONE, None) is True
            yield validate(kind, fields, file=file, line=line), undone, f"{file}, line {line}"
