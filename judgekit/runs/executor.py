"""The one place where judges are called, or where a dry run counts the calls that would be made."""

import shutil
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import count, takewhile
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Generic, ParamSpec, Protocol, TypeVar

from judgekit.errors import BudgetError, InputError, require_counts
from judgekit.judges.protocol import Judge, Response
from judgekit.llm.budget import current_tally, use_tally
from judgekit.llm.model import CallError
from judgekit.runs.costs import Estimator, Forecast, require_prices
from judgekit.runs.folder import locked
from judgekit.runs.recheck import recheck_cached
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress, leaders_first, run_all
from judgekit.runs.task import Task

C = TypeVar("C", bound=Task[Any])
C_co = TypeVar("C_co", bound=Task[Any], covariant=True)
K = TypeVar("K", bound=Hashable)
P = ParamSpec("P")


class Tasks(Iterable[C_co], Sized, Protocol):
    """Can be gone through more than once, like a list, but need not be held in memory."""


def execute(
    tasks: Tasks[C],
    store: Callable[[C, Any], None],
    *,
    judges: Sequence[Judge] | None = None,
    stored: int = 0,
    recheck: bool = False,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: Progress | None = None,
) -> None:
    """Perform each task and store its result as it arrives. Then close the judges.

    When the budget in force runs out, the calls under way are finished and stored before
    `BudgetError` is raised. A dry run counts the same tasks, and ends here.

    Args:
        tasks: Those that share work are reordered, so that one of them is done first.
        judges: Those of the tasks, by default.
        stored: How many further judgments need no call. Progress and forecasts include them.
        recheck: First ask anew a sample of what the cache would answer, and raise `JudgeError`
            if a model has changed.
    """
    require_counts(concurrency=concurrency)
    judges = judges_of(tasks) if judges is None else judges
    estimate(tasks, judges=judges, stored=stored)
    stop_if_dry_run()
    require_prices(judges)
    if not tasks:
        return
    if recheck:
        recheck_cached(tasks, judges, partial(_perform, concurrency=concurrency))
    done, total = count(stored), stored + len(tasks)

    def advance() -> None:
        if progress:
            progress(next(done), total)

    def keep(task: C, result: Any) -> None:
        store(task, result)
        advance()

    advance()
    ordered = leaders_first(tasks, lambda task: task.shared_work(), lead=concurrency)
    _perform(ordered, keep, judges, concurrency)


def _perform(
    tasks: Iterable[C], store: Callable[[C, Any], None], judges: Sequence[Judge], concurrency: int
) -> None:
    refusals: list[BudgetError] = []

    async def work(task: C) -> None:
        try:
            store(task, await task.perform())
        except BudgetError as error:
            refusals.append(error)

    affordable = takewhile(lambda _: not refusals, tasks)
    run_all(affordable, work, concurrency=concurrency, judges=judges)
    if refusals:
        raise refusals[0]


def judges_of(tasks: Iterable[Task[Any]]) -> list[Judge]:
    return list({task.judge.name: task.judge for task in tasks}.values())


def ask_each(
    keys: Sequence[K],
    ask: Callable[[K], Awaitable[None]],
    *,
    judge: Judge,
    stored: int = 0,
    save: Callable[[dict[K, str]], None] | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    progress: Progress | None = None,
) -> dict[K, str]:
    """Execute questions that are about no metric, and return the cause of each failure.

    `ask` keeps its own answer. However the calls end, `save` gets the failures so far. Only a
    kill passes it by, and then the cache still holds all that was paid for.
    """
    require_counts(concurrency=concurrency)
    require_prices([judge])
    failures: dict[K, str] = {}

    def store(task: _KeyedCall[K], response: Response) -> None:
        if response.error is not None:
            failures[task.key] = response.error

    tasks = [_KeyedCall(key, ask, judge=judge) for key in keys]
    try:
        execute(
            tasks, store, judges=[judge], stored=stored, concurrency=concurrency, progress=progress
        )
    finally:
        if save and not is_dry_run():
            save(failures)
    return failures


@dataclass(frozen=True)
class _KeyedCall(Task[Response], Generic[K]):
    key: K
    ask: Callable[[K], Awaitable[None]]

    async def perform(self) -> Response:
        try:
            await self.ask(self.key)
        except CallError as error:
            return Response.failed(str(error))
        return Response()


def dry_run(function: Callable[P, object], /, *args: P.args, **kwargs: P.kwargs) -> Forecast:
    """What a function that takes `budget`, such as `score`, would cost with these arguments.

    It sends nothing, needs no key, and changes no run, certificate or record.
    """
    try:
        with use_tally(Estimator()):
            function(*args, **kwargs)
    except DryRunStop as stop:
        return stop.forecast
    raise InputError(
        "A dry run takes a function that calls a judge, such as score, and then its arguments."
    )


class DryRunStop(Exception):  # noqa: N818
    """Leaves a function where it would go on to use the answers.

    A function with further calls to make suppresses it, and the counting goes on.
    """

    def __init__(self, forecast: Forecast) -> None:
        self.forecast = forecast


def is_dry_run() -> bool:
    return isinstance(current_tally(), Estimator)


def estimate(
    tasks: Iterable[Task[Any]],
    *,
    judges: Sequence[Judge] | None = None,
    stored: int = 0,
    is_expected: bool = True,
) -> None:
    """In a dry run, count the calls of these tasks. Otherwise, do not even read them."""
    if not isinstance(estimator := current_tally(), Estimator):
        return
    if judges is None:
        tasks = list(tasks)
        judges = judges_of(tasks)
    estimator.begin(judges, stored)
    tally = partial(estimator.count_task, is_expected=is_expected)
    run_all(tasks, tally, concurrency=1, judges=[])  # A batch judge would widen the run.
    run_all([], tally, concurrency=1, judges=judges)  # Closes them.


def stop_if_dry_run(*notes: str) -> None:
    """End a dry run with what it has counted, and these notes. A real run goes on."""
    if isinstance(estimator := current_tally(), Estimator):
        raise DryRunStop(estimator.forecast(notes))


@contextmanager
def workspace(folder: Path | None, files: Iterable[str]) -> Iterator[Path]:
    """The folder to store results in, locked.

    A dry run gets a copy of these files in it, and so meets every refusal that the run would.
    """
    if is_dry_run():
        with TemporaryDirectory(prefix="judgekit-") as scratch:
            copy = Path(scratch)
            with _copied(folder, files, copy) if folder else nullcontext():
                yield copy
    elif folder is None:
        raise InputError("Name a folder for the run with --out. Only a dry run needs none.")
    else:
        with locked(folder):
            yield folder


@contextmanager
def _copied(folder: Path, files: Iterable[str], copy: Path) -> Iterator[None]:
    """Errors name the folder, and not its copy."""
    if folder.is_file():
        raise InputError("cannot be used as a folder: it is a file.", file=folder)
    try:
        for name in files:
            if (folder / name).exists():
                shutil.copyfile(folder / name, copy / name)
        yield
    except OSError as error:
        problem = f"cannot be copied for a dry run: {error.strerror}."
        raise InputError(problem, file=folder) from None
    except InputError as error:
        raise InputError(str(error).replace(str(copy), str(folder))) from None
