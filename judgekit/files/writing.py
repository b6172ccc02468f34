"""Writers that leave either the old file or the whole new one."""

import json
import os
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import msgspec

from judgekit.errors import InputError
from judgekit.files.reading import PathLike, read_bytes


@contextmanager
def atomic_writer(path: PathLike) -> Iterator[TextIO]:
    """A text file that takes the place of `path` once the block ends without an error."""
    target = Path(path)
    partial = target.parent / f".{target.name}.{uuid.uuid4().hex[:8]}.part"
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        # backslashreplace turns a lone surrogate into the JSON escape that it came from.
        with partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}.", file=path) from None
    finally:
        with suppress(OSError):
            partial.unlink()


def remove_leftovers(folder: Path) -> None:
    """Delete what killed writers left half written. The caller must hold the folder's lock."""
    for partial in folder.glob(f".*.{'[0-9a-f]' * 8}.part"):
        with suppress(OSError):
            partial.unlink()


def json_line(data: object) -> str:
    try:
        return msgspec.json.encode(data).decode() + "\n"  # Several times as fast as `json`.
    except UnicodeEncodeError:  # Half an emoji, which only an escape can hold.
        return json.dumps(data) + "\n"


def write_json(path: PathLike, data: object) -> None:
    with atomic_writer(path) as file:
        json.dump(data, file, ensure_ascii=False, indent=2, allow_nan=False)
        file.write("\n")


def write_json_lines(path: PathLike, rows: Iterable[object]) -> None:
    with atomic_writer(path) as file:
        file.writelines(map(json_line, rows))


def spare_others(target: Path, kind: str, is_own: Callable[[bytes], bool]) -> None:
    """Refuse to replace a file that is not of this kind: a README has the ending of a table."""
    if target.is_file() and (old := read_bytes(target)) and not is_own(old):
        raise InputError(
            f"this exists, and is no {kind} of this kind. Name another file, or remove it.",
            file=target,
        )
