"""`tune`: trajectories and labels in, a judge's file out, with its figures on unseen labels."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from statistics import mode
from tempfile import TemporaryDirectory
from typing import Any

from judgekit.calibration.calibrate import comparisons_in
from judgekit.calibration.checks.alignment import Alignment
from judgekit.calibration.checks.registry import JudgeEvidence, load_policy
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.inputs.asked import Asked
from judgekit.calibration.inputs.join import join_scores
from judgekit.calibration.inputs.labels import Labels, gather_labels
from judgekit.calibration.inputs.read import read_scores
from judgekit.calibration.inputs.sides import TableOptions
from judgekit.calibration.ledger import FIRST, Turn, enter_attempts, is_kept_beside
from judgekit.calibration.policy import DEFAULT_POLICY
from judgekit.errors import InputError, listing, require_counts
from judgekit.extras import require_extra
from judgekit.files.reading import PathLike, as_path
from judgekit.files.tables import Columns
from judgekit.importers.load import Systems, Trajectories, as_trajectories
from judgekit.judges.learned import records_of
from judgekit.judges.load import (
    JudgeSpec,
    approve,
    load_judge,
    load_judges,
    own_settings,
    read_settings,
    rebuild_judge,
    relocated,
)
from judgekit.judges.protocol import Judge, for_metrics
from judgekit.metrics.rubric import DEFAULT_RUBRIC, Rubric
from judgekit.ratings.read import Tables, as_tables
from judgekit.ratings.rows import COMPUTED, Rating
from judgekit.runs.costs import budgeted, require_prices
from judgekit.runs.executor import DryRunStop
from judgekit.runs.folder import Run, is_run, open_run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.score import chosen_rubric, score
from judgekit.runs.task import RunKind
from judgekit.trajectory.binding import Scenarios
from judgekit.tuning.choosing import gain
from judgekit.tuning.judge_file import check_out, write_judge
from judgekit.tuning.learning import Learner
from judgekit.tuning.lessons import Lesson, read_lessons
from judgekit.tuning.result import Tuned, Tuning
from judgekit.tuning.split import Split, split


def tune(
    trajectories: Trajectories,
    *,
    out: PathLike,
    human: Tables | None = None,
    rubric: Rubric | PathLike | None = None,
    judge: JudgeSpec | None = None,
    metrics: Sequence[str] = (),
    seed: int = 0,
    encoder: str | None = None,
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: Systems | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
    human_columns: Columns | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    budget: float | None = None,
    progress: Progress | None = None,
) -> Tuning:
    """Learn a judge from a part of the labelled scenarios, and measure it on the others.

    The held-out figures count as an attempt on those labels. Calibrating the judge on them
    afterwards is the same attempt.

    Args:
        trajectories: Trajectories, or paths in any supported format. A run folder also supplies
            its rubric, its judge and its labels.
        out: The judge's file. A fitted model is stored beside it.
        human: Tables of labels or filled sheets, or a run whose judge is to be imitated.
        rubric: A built-in name, a file, a run's `run.json` or a `Rubric`.
        judge: The one to improve. Without any, a small local model is fitted to the labels.
        metrics: The names of the metrics to tune. By default, all that have labels.
        seed: Decides which scenarios are held out.
        encoder: A Hugging Face encoder or its folder, for the fitted model. By default, one that
            reads the text's language.
        format: As for `load_trajectories`, like `scenario`, `system`, `columns` and `map`.
        human_columns: For the tables of labels, the column of each field.
        concurrency: How many judgments to have in flight.
        api_base: The address of the judge's server, in place of the one in its settings.
        budget: The most US dollars that this call may spend. Trials stop early to stay within
            it. If it does not cover the judge's plain answers, this raises `BudgetError`.
        progress: Called with the number of judgments done and their total.
    """
    require_counts(concurrency=concurrency)
    file = as_path(out, "out")
    given = trajectories if isinstance(trajectories, list | tuple) else [trajectories]
    paths = [path for path in given if isinstance(path, str | os.PathLike)]
    runs = [open_run(path) for path in paths if is_run(path)]
    tables = None if human is None else as_tables(human, "human")
    asked = chosen_rubric(rubric or _rubric_of(runs), metrics)
    teachers = [open_run(path) for path in tables or () if is_run(path)]
    others = [run for run in runs if not any(run.path.samefile(x.path) for x in teachers)]
    base = _given_judge(judge, others, asked, api_base)
    settings = base and own_settings(base)
    inputs = [*paths, *(tables or ()), rubric, judge]
    check_out(file, inputs)
    if base is None:
        require_extra("local", needed_by="Tuning without --judge")

    labelled, notes = _labels(runs, tables, teachers), list[str]()
    reading: dict[str, Any] = {"format": format, "columns": columns, "map": map, "pool": False}
    every = list(as_trajectories(trajectories, scenario=scenario, system=system, **reading))
    pace: dict[str, Any] = {"concurrency": concurrency, "progress": progress}
    with TemporaryDirectory(prefix="judgekit-") as scratch, budgeted(budget):
        require_prices([base] if base else [])
        options = TableOptions.of(metrics=metrics, human_columns=human_columns)
        found = read_lessons(every, asked, labelled, options, Path(scratch, "units"), notes)
        # An imitator inherits what its teacher learned, though the teacher's run may not show it.
        taught = (read_settings(x) for run in teachers for x in run.judges.values() if x)
        earlier = [x for one in (settings, *taught) if one for x in records_of(one)]
        parts = split(*found, every, seed, earlier, notes)
        learner = Learner(parts.lessons, file.stem, seed, encoder, notes, **pace)
        before: dict[Lesson, Comparison] = {}
        if base and settings:
            with suppress(DryRunStop):  # First, so that no trial uses up the budget for it.
                before = _examine(parts, asked, base, Path(scratch, "before"), **pace)
            tuned = learner.adjust(base, settings, parts.known)
        else:
            tuned = learner.fit()
        name = f"{base.name.removesuffix('-tuned')}-tuned" if base else "fitted"
        tuned = tuned.model_copy(update={"name": name, "learned_from": parts.learned})
        write_judge(tuned, learner.files, file, inputs)
        # Not read back, as the file lacks any secret in the server's address.
        placed = load_judge(relocated(tuned, lambda path: file.absolute().parent / path))
        after = _examine(parts, asked, placed, Path(scratch, "after"), **pace)

    homes, turns = tables or [run.path for run in runs], [FIRST] * len(after)
    if not parts.is_imitation:  # A model's labels would pass for people's that mostly agree.
        seen = {x.title: parts.seen if one in learner.chosen else () for one, x in after.items()}
        turns = enter_attempts([*after.values()], homes, file.parent, seen)
    attempts = max((turn.earlier for turn in turns), default=0)
    if attempts and not is_kept_beside(homes):
        counted = parts.learned.model_copy(update={"attempts": attempts})
        write_judge(tuned.model_copy(update={"learned_from": counted}), learner.files, file, inputs)
    results = []
    for (lesson, own), turn in zip(after.items(), turns, strict=True):
        results.append(_result(lesson, learner, before.get(lesson), own, turn))
        if causes := own.failure_causes:
            notes.append(f"{len(causes)} held-out judgments of {own.title} failed: {mode(causes)}.")
    return Tuning(
        path=file,
        seed=seed,
        learned_scenarios=len({x.scenario for one in parts.lessons for x in one.examples}),
        held_out_scenarios=len({row.cluster for row in parts.labels}),
        results=tuple(results),
        notes=tuple(notes),
    )


def _examine(
    parts: Split, rubric: Rubric, judge: Judge, folder: Path, **pace: Any
) -> dict[Lesson, Comparison]:
    """Scores the held-out part and meets it with its labels, as `score` and `calibrate` will."""
    lessons = {(one.metric.name, one.criterion): one for one in parts.lessons}
    metrics = [metric for metric, _ in lessons]
    run = score(parts.held_out, judge=judge, out=folder, rubric=rubric, metrics=metrics, **pace)
    labels = Labels(tables=[], rows=[*parts.labels])
    met = comparisons_in(join_scores(read_scores([run.path], labels, TableOptions(), units=True)))
    found = {(one.metric, one.criterion): one for one in met}
    return {lesson: found[key] for key, lesson in lessons.items() if key in found}


def _result(
    lesson: Lesson, learner: Learner, before: Comparison | None, after: Comparison, turn: Turn
) -> Tuned:
    policy, kind = load_policy(DEFAULT_POLICY), after.kind
    claim, name = policy.claim, kind.association_statistic
    statistics = after.statistics(claim)
    both = [item for item in after.items if before and item in before.judge.calls]
    return Tuned(
        metric=after.metric,
        criterion=after.criterion,
        chosen=learner.chosen.get(lesson, "untuned"),
        learned_items=len(lesson.examples),
        held_out_items=len(after.items),
        before=before and before.statistics(claim)[name],
        after=statistics[name],
        gain=before and gain(kind, after.sample(claim, both), before.sample(claim, both)),
        statistics=statistics,
        alignment=Alignment().run(JudgeEvidence(after, claim, policy, attempt=turn)),
        doubling=learner.doubling.get(lesson),
        attempts=turn.count,
    )


# What a run supplies


def _rubric_of(runs: Sequence[Run]) -> Rubric | str:
    for run in runs:
        run.require_kind(RunKind)
        if run.rubric != runs[0].rubric:
            raise InputError("These runs have different rubrics. Choose one with --rubric.")
    return runs[0].rubric if runs else DEFAULT_RUBRIC


def _given_judge(
    spec: JudgeSpec | None, runs: Sequence[Run], rubric: Rubric, api_base: str | None
) -> Judge | None:
    """The one that is named, which may be one of the runs', or else their only one."""
    stored = {name: own for run in runs for name, own in run.judges.items()}
    if spec is None and len(stored) > 1:
        raise InputError(f"There are several judges: {listing(stored)}. Choose one with --judge.")
    if (spec := next(iter(stored), None) if spec is None else spec) is None:
        return None
    if isinstance(spec, str) and spec in stored:
        judge = None
        if settings := stored[spec]:
            approve(judge := rebuild_judge(settings, api_base), api_base)
    else:
        [judge] = load_judges([spec], api_base=api_base)
    if judge is None or own_settings(judge) is None:
        raise InputError(
            f"{getattr(spec, 'name', spec)} is a Python object, which no judge's file can name. "
            "Give a model with --judge, or give trajectories and no judge to fit a local one."
        )
    return for_metrics(judge, rubric.metrics)


def _labels(runs: Sequence[Run], tables: Sequence[PathLike] | None, teachers: list[Run]) -> Labels:
    if tables is None and not runs:
        raise InputError("Give labels with --human FILE, or a run folder that has some.")
    others = None if tables is None else [path for path in tables if not is_run(path)]
    labels = Labels(tables=[], rows=[])
    if others or not teachers:
        labels = gather_labels([run.path for run in runs], others)
    for run in teachers:
        rows = list(_answers_in(run))
        labels = replace(
            labels, rows=labels.rows + rows, asked=[*labels.asked, Asked.of(run, rows)]
        )
    return labels


def _answers_in(run: Run) -> Iterator[Rating]:
    """A judge's own answers, as labels whose source is a model."""
    by_unit = {metric.name for metric in run.rubric.metrics if metric.has_units}
    rows = (*run.ratings(), *(row for row in run.units() if row.metric in by_unit))
    for row in rows:
        if row.status == "ok" and not (row.units or row.repeat or row.method == COMPUTED):
            yield row
