"""A reader that leaves early, as `head` does, changes neither the work nor the exit code."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any, TextIO


class _Stream:
    """Discards what nobody reads. Rich and typer would exit with 1, which means rejected."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        with self._or_discarding():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._or_discarding():
            self._stream.flush()

    def close(self) -> None:
        self._stream.close()

    @contextmanager
    def _or_discarding(self) -> Iterator[None]:
        try:
            yield
        except BrokenPipeError:
            with Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())


@contextmanager
def surviving_closed_pipes() -> Iterator[None]:
    out, err = (stream and _Stream(stream) for stream in (sys.stdout, sys.stderr))
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield
        finally:
            # Or Python would meet the closed pipe as it exits, and change the code to 120.
            for stream in filter(None, (out, err)):
                stream.flush()
