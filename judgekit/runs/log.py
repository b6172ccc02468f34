"""A run's rows: appended to as they arrive, and tidied to one row per key at the end."""

import sys
import weakref
from collections.abc import Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Generic, NamedTuple, TypeAlias, TypeVar

from judgekit.errors import InputError
from judgekit.files.models import validate
from judgekit.files.reading import decode, parse_json
from judgekit.files.writing import atomic_writer, json_line
from judgekit.ratings.rows import Preference, PreferenceKey, Rating, RatingKey

Key: TypeAlias = RatingKey | PreferenceKey
Row = TypeVar("Row", bound=Rating | Preference)

_OPENING = b'{"format_version":'


class LogEntry(NamedTuple):
    """What resuming needs to know of a row. The rest stays on disk."""

    offset: int
    fingerprint: str | None
    """None unless the row holds a score or a winner, or is about a unit."""
    content_hash: str | None
    units: int
    """How many rows of units stand behind it."""
    has_gaps: bool
    """Whether some of those failed."""


class Log(Generic[Row]):
    """The rows on disk. A later row replaces an earlier one with the same key."""

    def __init__(self, path: Path, kind: type[Row]) -> None:
        self.path = path
        self.entries: dict[Key, LogEntry] = {}
        self._end = 0
        self._file: FileIO | None = None
        for row, size in whole_rows(path, kind):
            self._index(row, size)

    def append(self, *rows: Row) -> None:
        """Hand rows to the operating system, so that they outlive this process."""
        lines = [json_line(row.to_json()).encode(errors="backslashreplace") for row in rows]
        data = b"".join(lines)
        try:
            file, written = self._file or self._open(), 0
            while written < len(data):  # A disk that fills up takes a part without an error.
                written += file.write(data[written:])
        except OSError as error:
            self._close()
            problem = f"cannot be written: {error.strerror}. The same command resumes the run."
            raise InputError(problem, file=self.path) from None
        for row, line in zip(rows, lines, strict=True):
            self._index(row, len(line))

    def tidy(self, keys: Iterable[Key]) -> None:
        """Keep just these rows, in this order. The log must not be used afterwards."""
        self._close()
        self.path.touch()
        with atomic_writer(self.path) as tidied, self.path.open("rb") as log:
            for key in keys:
                log.seek(self.entries[key].offset)
                tidied.write(log.readline().decode())

    def _open(self) -> FileIO:
        self._file = FileIO(self.path, "a")
        weakref.finalize(self, self._file.close)  # For a run that stops early.
        self._file.truncate(self._end)  # A kill or a full disk may have left half a row.
        return self._file

    def _close(self) -> None:
        if self._file:
            self._file.close()
        self._file = None

    def _index(self, row: Row, size: int) -> None:
        is_unit, units = (row.criterion, row.units) if isinstance(row, Rating) else (None, None)
        fingerprint = row.fingerprint if row.status == "ok" or is_unit else None
        judged, failed = (units.judged, units.failed) if units else (0, 0)
        self.entries[row.key] = LogEntry(
            self._end, _shared(fingerprint), _shared(row.content_hash), judged, failed > 0
        )
        self._end += size


def _shared(digest: str | None) -> str | None:
    """One copy in memory of what many rows repeat."""
    return digest and sys.intern(digest)


def latest_rows(path: Path, kind: type[Row]) -> list[Row]:
    """The latest row of each key."""
    return list({row.key: row for row, _ in whole_rows(path, kind)}.values())


def whole_rows(path: Path, kind: type[Row]) -> Iterator[tuple[Row, int]]:
    """Each row with its size in bytes. A last line without its end was torn, and is left out."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, start=1):
            if line.endswith(b"\n"):
                data = parse_json(decode(line, file=path).rstrip(), file=path, first_line=number)
                yield validate(kind, data, file=path, line=number), len(line)
            elif number == 1 and not _OPENING.startswith(line[: len(_OPENING)]):
                problem = "this is not judgekit's, and would be lost. Choose another folder."
                raise InputError(problem, file=path)
