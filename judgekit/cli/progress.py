"""What a command tells on standard error while it works."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit.cli.shared import Exit
from judgekit.terminal import console, say

_SECONDS_BETWEEN_LINES = 15


class _ProgressLines:
    """For a pipe or a log, where no bar can be redrawn. Quick work prints nothing."""

    def __init__(self, title: str) -> None:
        self._title, self._done, self._first = title, -1, 0
        self._start = self._said = 0.0

    def __call__(self, done: int, total: int) -> None:
        now = monotonic()
        if not 0 <= self._done <= done:  # A new stage has a pace of its own.
            self._start, self._said, self._first = now, now, done
        self._done = done
        if now - self._said >= _SECONDS_BETWEEN_LINES and self._first < done < total:
            seconds = (now - self._start) / (done - self._first) * (total - done)
            left = timedelta(seconds=round(seconds))
            say(f"{self._title}: {done:,} of {total:,}, about {left} left.", stderr=True)
            self._said = now


@contextmanager
def progress_bar(title: str) -> Iterator[Callable[[int, int], None]]:
    """For work that can be resumed: a callback for (done, total) that draws on standard error."""
    errors = console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(title, total=None)
        try:
            if errors.is_terminal:
                yield lambda done, total: bar.update(task, completed=done, total=total)
            else:
                yield _ProgressLines(title)
        except KeyboardInterrupt:
            say("Interrupted. The same command resumes from here.", stderr=True)
            raise typer.Exit(Exit.INCOMPLETE) from None


def announce(sentence: str) -> None:
    say(sentence, stderr=True)
