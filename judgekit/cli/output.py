"""What a command prints: its result, its progress, and the exit code's cause."""

import os
import shlex
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from datetime import timedelta
from time import monotonic
from typing import TYPE_CHECKING, Any, Protocol, TextIO

import typer
from rich.progress import MofNCompleteColumn, Progress

from judgekit.cli.options import Exit, print_json
from judgekit.cli.spending import spent_so_far
from judgekit.document.blocks import causes
from judgekit.document.terminal import console, say, show

if TYPE_CHECKING:
    from judgekit.calibration.certificate import Certificate
    from judgekit.runs.folder import Run

_SECONDS_BETWEEN_LINES = 15


class _Result(Protocol):
    def to_json(self) -> dict[str, Any]: ...
    def show(self) -> None: ...


def print_result(result: _Result, as_json: bool, **more: object) -> None:
    """Print a result for a reader, or as JSON with `more` fields."""
    if as_json:
        print_json(result.to_json() | more)
    else:
        result.show()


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


class _Stream:
    """Discards what nobody reads. Rich and typer would exit with 1, which means rejected."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._or_discard(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._or_discard(self._stream.flush)

    def _or_discard(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except BrokenPipeError:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())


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


def finish_run(
    run: "Run", certificate: "Certificate | None", as_json: bool, by: Sequence[str] = ()
) -> None:
    from judgekit.labelling.assignments import scenario_shortage
    from judgekit.runs.copies import originals
    from judgekit.runs.task import UNITS
    from judgekit.summary.common import WARNING
    from judgekit.summary.labels import keep_certificate
    from judgekit.summary.summarize import certificate_for, summarize
    from judgekit.summary.units import describe_misses, read_answers

    if certificate:
        keep_certificate(run, certificate)
    certificate = certificate_for(run, certificate)
    summary, out = summarize(run, certificate=certificate, by=by), run.path
    if as_json:
        print_json({"run": str(out)} | summary.to_json() | spent_so_far())
    else:
        # The warnings came before the first call.
        notes = tuple(note for note in summary.notes if not note.startswith(WARNING))
        summary.model_copy(update={"notes": notes}).show()
        folder = shlex.quote(str(out))
        has_units = (out / UNITS).exists()
        if has_units and not by:
            show(describe_misses(run, read_answers(run, originals(run))))
        say(f"{run.rows_file.stem.capitalize()}: {run.rows_file}")
        if has_units:
            say(f"Units: {out / UNITS}" + " (for tables, add --by agent or criterion)" * (not by))
        if sum(summary.not_applicable.values()) == summary.judgments:
            say("Nothing was scored: no judgment applied. To see what the trajectories hold:")
            say(f"  judgekit show {folder}")
        elif not (certificate or all(metric.is_computed for metric in run.rubric.metrics)):
            if shortage := scenario_shortage(run):
                say(shortage, style="yellow")
            say(
                "To learn whether to trust them, label a sample (or give --human FILE) "
                "and calibrate:"
            )
            say(f"  judgekit label {folder} --rater NAME\n  judgekit calibrate {folder} --out DIR")
        else:
            command = f"judgekit report {folder}{''.join(f' --by {shlex.quote(k)}' for k in by)}"
            say(f"For a paper's tables:\n  {command} --out table.tex", wrap=False)
    exit_on_failures(summary.failures, summary.judgments)


def exit_on_failures(failures: dict[str, int], judgments: int) -> None:
    from judgekit.runs.task import CRASHED

    if failed := sum(failures.values()):
        retry = " The same command tries them again." * any(CRASHED not in c for c in failures)
        show(causes(f"{failed} of {judgments} judgments failed.{retry}", failures), stderr=True)
        raise typer.Exit(Exit.INCOMPLETE)
