"""`score`: trajectories in, a run folder out."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Literal

from judgekit.errors import InputError, suggest
from judgekit.files.reading import PathLike, as_path
from judgekit.files.tables import Columns
from judgekit.importers.load import Systems, Trajectories, as_trajectories
from judgekit.judges.load import JudgeSpec, load_judges
from judgekit.judges.protocol import Judge, for_metrics
from judgekit.metrics.rubric import DEFAULT_RUBRIC, Rubric, load_rubric
from judgekit.runs.costs import budgeted
from judgekit.runs.folder import MANIFEST, TRAJECTORIES, Run, is_run, open_run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.task import RunKind
from judgekit.runs.writer import write_run
from judgekit.trajectory.binding import Scenarios
from judgekit.trajectory.mismatches import checking_scenarios

_EXECUTORS = ("local", "ray")


def score(
    trajectories: Trajectories,
    *,
    judge: JudgeSpec | Sequence[JudgeSpec],
    out: PathLike | None,
    rubric: Rubric | PathLike = DEFAULT_RUBRIC,
    metrics: Sequence[str] = (),
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: Systems | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
    repeats: int = 1,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    context_tokens: int | None = None,
    budget: float | None = None,
    executor: Literal["local", "ray"] = "local",
    ray_address: str | None = None,
    progress: Progress | None = None,
    recheck: bool = False,
) -> Run:
    """Have each judge rate each trajectory on each metric, and store the ratings in `out`.

    The same call resumes a run that was interrupted, and tries its failed judgments again.

    Args:
        trajectories: Trajectories, or paths in any supported format.
        judge: A litellm model name, `local/<model>`, `rules`, a settings file or a `Judge`;
            or a list of them.
        out: The run folder. A dry run also takes None.
        rubric: A built-in name, a file, a run's `run.json` or a `Rubric`.
        metrics: The names of the metrics to score. All of the rubric's by default.
        format: As for `load_trajectories`, like `scenario`, `system`, `columns` and `map`.
        repeats: How many separate calls to make for each judgment.
        concurrency: How many judgments to have in flight.
        api_base: The address of the server, in place of the one in a judge's settings.
        context_tokens: The context of each model, in place of the one in its settings.
        budget: The most US dollars that this call may spend. Then it raises `BudgetError`.
        executor: `ray` spreads the judgments over a Ray cluster.
        ray_address: The head of that cluster.
        progress: Called with the number of judgments done and their total.
        recheck: Ask anew a sample of what the cache would answer, and raise `JudgeError` if the
            model has changed. The command does so under a certificate.
    """
    judges = load_judges(judge, api_base=api_base, context_tokens=context_tokens)
    rubric = chosen_rubric(rubric, metrics)
    judges = [for_metrics(one, rubric.metrics) for one in judges]
    if scenario or system:
        _refuse_own_input(trajectories, out)
    given = as_trajectories(
        trajectories,
        format=format,
        scenario=scenario,
        system=system,
        columns=columns,
        map=map,
        pool=False,
    )
    with budgeted(budget, judges), _placed(judges, executor, ray_address) as placed:
        return write_run(
            RunKind(),
            checking_scenarios(given, needs_scenario=rubric.needs_scenario),
            judges=placed,
            out=out,
            rubric=rubric,
            repeats=repeats,
            concurrency=concurrency,
            progress=progress,
            recheck=recheck,
        )


def chosen_rubric(rubric: Rubric | PathLike, metrics: Sequence[str]) -> Rubric:
    """With only these metrics, if any are named. A run's `run.json` gives the rubric it holds."""
    if isinstance(rubric, str | os.PathLike) and Path(rubric).name == MANIFEST:
        rubric = open_run(Path(rubric).parent).rubric
    whole = load_rubric(rubric)
    return whole.only([metrics] if isinstance(metrics, str) else metrics) if metrics else whole


def _refuse_own_input(given: object, out: PathLike | None) -> None:
    """A run rewrites its copy of the trajectories, so it cannot be the source of changed ones."""
    if out is None or not is_run(folder := as_path(out, "out").resolve()):
        return
    own = folder, folder / TRAJECTORIES
    for path in given if isinstance(given, list | tuple) else [given]:
        if isinstance(path, str | os.PathLike) and Path(path).resolve() in own:
            problem = "this input would be changed in place. Choose another folder with --out."
            raise InputError(problem, file=path)


def _placed(
    judges: Sequence[Judge], executor: str, address: str | None
) -> AbstractContextManager[Sequence[Judge]]:
    """The judges where the executor runs them."""
    if executor not in _EXECUTORS:
        raise InputError(f"There is no executor {executor!r}. {suggest(str(executor), _EXECUTORS)}")
    if executor == "local" and address is not None:
        raise InputError("A Ray address needs the executor ray. Add --executor ray.")
    if executor == "local":
        return nullcontext(judges)
    from judgekit.runs.ray.driver import on_ray

    return on_ray(judges, address=address)
