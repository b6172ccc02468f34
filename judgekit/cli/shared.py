"""Options, exit codes and output that the commands share."""

import inspect
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from enum import IntEnum
from pathlib import Path
from time import monotonic
from typing import Annotated

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit.terminal import console, say

_SECONDS_BETWEEN_LINES = 15


class Exit(IntEnum):
    DONE = 0
    REJECTED = 1
    BAD_INPUT = 2
    INSUFFICIENT_EVIDENCE = 3
    INCOMPLETE = 4


Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Files, folders or archives of trajectories."),
]
Format = Annotated[
    str | None, typer.Option("--format", metavar="F", help="The format, if not to be detected.")
]
ScenarioFile = Annotated[
    Path | None, typer.Option("--scenario", metavar="FILE", help="A scenario, or a list of them.")
]
System = Annotated[
    str | None, typer.Option("--system", metavar="NAME", help="The system that made the runs.")
]
Systems = Annotated[
    list[str] | None,
    typer.Option(
        "--system", metavar="NAME", help="The system that made the runs. Once, or once per PATH."
    ),
]
Columns = Annotated[
    str | None,
    typer.Option(
        "--columns", metavar="MAPPING", help="A table's columns, as in actor=Speaker,text=Line."
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]


def add_flags(
    command: Callable[..., None], flags: Mapping[str, tuple[object, object]]
) -> Callable[..., None]:
    """Show typer further options of a wrapper, each with its annotation and its default."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in flags.items()
    ]
    own = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return command


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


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
