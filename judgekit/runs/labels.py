"""People's labels of a run: one append-only file for each rater in the run's `labels` folder."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from judgekit.errors import warn
from judgekit.files import Name, PathLike, Versioned, decode, parse_json, read_bytes, validate
from judgekit.ratings.preference import Preference
from judgekit.ratings.row import Rating
from judgekit.runs.folder import read_manifest
from judgekit.runs.log import Key, Row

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


def run_labels(run: PathLike) -> list[Rating]:
    """The ratings that stand after undos. A pairwise run has none."""
    return [] if read_manifest(Path(run)).pairwise else standing_rows(Path(run) / LABELS, Rating)


def run_choices(run: PathLike) -> list[Preference]:
    """The choices that stand after undos. A run of scores has none."""
    pairwise = read_manifest(Path(run)).pairwise
    return standing_rows(Path(run) / LABELS, Preference) if pairwise else []


def label_files(folder: Path) -> list[Path]:
    return sorted(folder.glob("[!.]*.jsonl"))


def standing_rows(folder: Path, kind: type[Row]) -> list[Row]:
    rows: dict[Key, Row] = {}
    for file in label_files(folder):
        for number, fields, undone in label_lines(file):
            row = validate(kind, fields, file=file, line=number)
            rows.pop(row.key, None)
            if not undone:
                rows[row.key] = row
    return list(rows.values())


def label_lines(file: Path) -> Iterator[tuple[int, Any, bool]]:
    """Each line's number, its fields, and whether it is an undo."""
    *lines, last = read_bytes(file).split(b"\n")
    if is_torn(last):
        warn(f"The last line of {file} was cut off before it was acknowledged, and is left out.")
    else:
        lines.append(last)
    for number, line in enumerate(lines, start=1):
        if line.strip():
            fields = parse_json(decode(line, file=file), file=file, first_line=number)
            yield number, fields, isinstance(fields, dict) and fields.pop(UNDONE, None) is True


def is_torn(last: bytes) -> bool:
    """Whether what follows the last line end is half a row. An editor may leave a whole one."""
    try:
        json.loads(last)
    except ValueError:
        return bool(last.strip())
    return False
