"""Every attempt on a board, in order. It is only ever appended to."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from judgekit.errors import InputError, warn
from judgekit.files import (
    atomic_writer,
    decode,
    json_line,
    parse_json,
    read_bytes,
    validate,
)
from judgekit.leaderboard.attempt import Attempt

RECORD = ".record"
ATTEMPTS = "attempts.jsonl"
_BOARD_ENDINGS = (".yaml", ".yml", ".json")
_PENDING = "pending"
_NOT_FOR_GIT = f"/{_PENDING}/\n.lock\n.*.part\n"


@dataclass(frozen=True)
class Record:
    """The folder beside a board's file. Reading it takes no lock and writes nothing."""

    folder: Path

    def attempts(self) -> list[Attempt]:
        file = self.folder / ATTEMPTS
        attempts: list[Attempt] = []
        for number, line in enumerate(self._whole_lines().split(b"\n"), start=1):
            if not line.strip():
                continue
            data = parse_json(decode(line, file=file), file=file, first_line=number)
            attempts.append(validate(Attempt, data, file=file, line=number))
            if attempts[-1].number != len(attempts):
                problem = (
                    f"number: expected {len(attempts)}, found {attempts[-1].number}. The record "
                    "was edited or merged. Restore it, and gate the later submissions again."
                )
                raise InputError(problem, file=file, line=number)
        return attempts

    @contextmanager
    def workspace(self, key: str) -> Iterator[Path]:
        """Where a submission is scored. It outlives a refusal or a kill, so that a retry resumes.

        A second gate on the same submission waits here.
        """
        with self._holding(f"{key}.lock"):
            yield self.pending(key)

    def pending(self, key: str) -> Path:
        """A workspace to read, without holding or making it."""
        return self.folder / _PENDING / key

    @contextmanager
    def locked(self) -> Iterator[list[Attempt]]:
        """The attempts so far, to which no other process adds until the block ends."""
        with self._holding("record.lock"):
            yield self.attempts()

    def append(self, attempt: Attempt, workspace: Path) -> None:
        """Only while `locked`. The run moves in first, so that no line names a missing one."""
        whole = self._whole_lines()
        line = json_line(attempt.to_json()).encode(errors="backslashreplace")
        with self._writing():
            if attempt.run:
                self._keep(workspace, self.folder / attempt.run)
            with (self.folder / ATTEMPTS).open("ab") as file:
                file.truncate(len(whole))
                file.write(line if whole[-1:] in (b"", b"\n") else b"\n" + line)
                file.flush()
                os.fsync(file.fileno())

    def _keep(self, workspace: Path, run: Path) -> None:
        if run.exists():  # A gate was killed between this move and its line.
            shutil.rmtree(run)
        run.parent.mkdir(exist_ok=True)
        workspace.rename(run)

    def _whole_lines(self) -> bytes:
        """Without a last line that a kill tore. One that only lost its line end is whole."""
        file = self.folder / ATTEMPTS
        data = read_bytes(file) if file.exists() else b""
        end = data.rfind(b"\n") + 1
        try:
            parse_json(decode(data[end:], file=file), file=file)
        except InputError:
            return data[:end]
        return data

    @contextmanager
    def _holding(self, name: str) -> Iterator[None]:
        lock = filelock.FileLock(self.folder / _PENDING / name)
        with self._writing():
            (self.folder / _PENDING).mkdir(parents=True, exist_ok=True)
            lock.acquire()
        try:
            if not (self.folder / ".gitignore").exists():
                with atomic_writer(self.folder / ".gitignore") as file:
                    file.write(_NOT_FOR_GIT)
            yield
        finally:
            lock.release()

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}.", file=self.folder) from None


def warn_of_stray_records(file: Path) -> None:
    """A record is found by the board's name, so a renamed board would start afresh in silence."""
    own = file.with_suffix(RECORD)
    if (own / ATTEMPTS).exists():
        return
    boards = {one.stem for one in file.parent.iterdir() if one.suffix in _BOARD_ENDINGS}
    for attempts in sorted(file.parent.glob(f"*{RECORD}/{ATTEMPTS}")):
        if attempts.parent.stem not in boards:
            warn(
                f"This board's record, {own}, holds no attempt, and {attempts.parent} belongs to "
                f"no board. If you renamed the board's file, rename that folder to {own.name}."
            )
