"""What keeps a folder of stored work whole beside other processes, and after a kill."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from judgekit.errors import InputError
from judgekit.files.reading import read_bytes
from judgekit.files.writing import json_line


@contextmanager
def holding(lock_file: Path, *, if_busy: str | None = None) -> Iterator[None]:
    """Wait for a lock, or else raise with the words `if_busy`. A killed process holds nothing."""
    folder = lock_file.parent
    # Another thread may be the one to let go, as that of the labelling page is.
    lock = filelock.FileLock(lock_file, blocking=not if_busy, thread_local=False)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except filelock.Timeout:
        raise InputError(str(if_busy), file=folder) from None
    except OSError as error:
        raise InputError(f"cannot be used as a folder: {error.strerror}.", file=folder) from None
    try:
        yield
    finally:
        lock.release()


def whole_lines(file: Path) -> tuple[bytes, bytes]:
    """A JSON Lines file, and apart any last line that was torn. An editor may leave a whole one."""
    data = read_bytes(file) if file.exists() else b""
    head, end, last = data.rpartition(b"\n")
    try:
        json.loads(last)
    except (ValueError, RecursionError):
        return head + end, last.strip()
    return data, b""


def append_lines(file: Path, rows: Iterable[object]) -> None:
    """Add rows that outlive a power cut, or else none. The caller must hold the file's lock."""
    whole, _ = whole_lines(file)
    lines = "".join(map(json_line, rows)).encode()
    if whole and not whole.endswith(b"\n"):
        lines = b"\n" + lines
    with file.open("ab", buffering=0) as stream:
        stream.truncate(len(whole))
        try:
            while lines:  # A disk that fills up takes a part without an error.
                lines = lines[stream.write(lines) :]
            os.fsync(stream.fileno())
        except OSError:
            stream.truncate(len(whole))
            raise
    if not whole:
        with suppress(OSError):  # Windows and some network disks cannot sync a folder.
            _sync_folders(file)


def _sync_folders(file: Path) -> None:
    """A new file needs its entry on the disk too, as does a new folder around it."""
    for folder in file.resolve().parents[:2]:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
