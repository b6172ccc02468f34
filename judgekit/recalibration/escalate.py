"""`escalate`: a cheap judge's run in; thresholds, merged ratings and a labelling queue out."""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from judgekit.calibration.inputs.asked import check_wording
from judgekit.calibration.inputs.join import join_scores
from judgekit.calibration.inputs.labels import gather_labels
from judgekit.calibration.inputs.raters import require_people
from judgekit.calibration.inputs.sides import Inputs, TableOptions
from judgekit.document.blocks import Block, Table
from judgekit.document.terminal import Printable
from judgekit.errors import InputError, listing, warn
from judgekit.files.models import read_model, validate
from judgekit.files.reading import PathLike
from judgekit.files.writing import Output, json_line, json_text, marked_by
from judgekit.judges.load import JudgeSpec, load_judge
from judgekit.metrics.rubric import Metric, with_scales
from judgekit.ratings.columns import UNMAPPED
from judgekit.ratings.read import Tables, as_tables, read_tables
from judgekit.ratings.rows import Rating
from judgekit.recalibration.cascade import Cascade, Decider, Promise, Stage, StoredThresholds
from judgekit.recalibration.labels import fitting_labels
from judgekit.runs.costs import budgeted
from judgekit.runs.executor import estimate, stop_if_dry_run
from judgekit.runs.folder import Run, locked, open_run
from judgekit.runs.labels import LABELS, QUEUED, Queued, standing_rows
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.task import RATINGS
from judgekit.stats.ranks import bonferroni_level

QUEUE_FILE = "queue.jsonl"


@dataclass(frozen=True, kw_only=True)
class Escalation(Printable):
    thresholds: StoredThresholds
    ratings: list[Rating]
    """One for each trajectory and metric. Its `method` says who decided it."""
    decided: dict[str, dict[Decider, int]]
    """By metric, how many trajectories each party decided."""
    stronger_judgments: int
    stronger_failures: dict[str, int]
    """By cause."""

    def to_json(self) -> dict[str, Any]:
        outcome = {"decided": self.decided, "stronger_failures": self.stronger_failures}
        return self.thresholds.model_dump(mode="json") | outcome

    def describe(self) -> Iterator[Block]:
        promise = self.thresholds.promise
        yield Table(
            ("Metric", "Judge", "Accepts", "Evidence"),
            [
                (metric, stage.scorer.judge, *_outcome(stage, promise))
                for metric, stages in self.thresholds.stages.items()
                for stage in stages
            ],
        )
        yield Table(
            ("Metric", "Cheap judge", "Stronger judge", "People", "Waiting", "N/A"),
            [(metric, *counts.values()) for metric, counts in self.decided.items()],
        )
        yield (
            f"On each metric, at most {100 * promise.max_disagreement:g}% of the accepted scores "
            f"are more than {promise.tolerance:g} from people's (95% confidence), for trajectories "
            "like the labelled ones."
        )


def escalate(
    run: PathLike,
    *,
    out: PathLike,
    human: Tables | None = None,
    people: Sequence[str] = (),
    judge: JudgeSpec | None = None,
    max_disagreement: float | None = None,
    tolerance: float | None = None,
    thresholds: PathLike | None = None,
    repeats: int | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    budget: float | None = None,
    progress: Progress | None = None,
) -> Escalation:
    """Keep the scores that a judge is sure of, and pass the rest to a stronger one or to people.

    The same call resumes the stronger judge's work, and takes in new answers to the queue.

    Args:
        run: The cheap judge's run folder.
        out: The folder for the thresholds, the merged ratings and the queue.
        human: Tables of labels that were drawn at random. By default, the run's own labels.
        people: Raters who labelled by themselves, though their labels look copied or averaged.
        judge: The stronger judge. Without one, unsure cases go straight to the queue.
        max_disagreement: The share of accepted scores that may disagree with people; 0.1.
        tolerance: The most points from people's mean that count as agreement; 0.5.
        thresholds: An earlier `thresholds.json`, to apply in place of fitting on labels.
        repeats: Calls for each of the stronger judge's judgments; 1.
        concurrency: How many judgments to have in flight.
        api_base: The address of the stronger judge's server.
        budget: The most US dollars that this call may spend. Then it raises `BudgetError`.
        progress: Called with the number of judgments done and their total.
    """
    opened, folder = open_run(run), Path(out)
    if not (judged := [metric for metric in opened.rubric.metrics if not metric.is_computed]):
        raise InputError("code computes every metric, so none needs escalating.", file=opened.path)
    metrics = with_scales(judged, "Escalation")
    tables = [] if human is None else as_tables(human, "human")
    marker = folder / "thresholds.json"
    files = {marker: StoredThresholds, folder / RATINGS: Rating, folder / QUEUE_FILE: Queued}
    output = Output("escalation", files, [*tables, thresholds, judge], marked_by(marker, "stages"))
    output.check()
    ratings = opened.ratings()
    drawn = _drawn_labels(opened, ratings, tables, people)
    asked = {"max_disagreement": max_disagreement, "tolerance": tolerance, "repeats": repeats}
    given = {name: value for name, value in asked.items() if value is not None}
    stored = None if thresholds is None else _stored(thresholds, metrics, given)
    if not stored and not any(label.status == "ok" for label in drawn):
        raise InputError(
            "there are no labels to fit thresholds on. Collect some with `judgekit label`, "
            "or give --human FILE or --thresholds FILE.",
            file=opened.path,
        )
    promise = stored.promise if stored else _promised(metrics, 2 if judge else 1, given)
    # The queue's labels decide their own cases. As those were picked, they move no threshold.
    queued = _matched(opened, ratings, standing_rows(opened.path / LABELS / QUEUED, Rating))
    opened.require_finished()
    if len(opened.judges) > 1:
        raise InputError(
            f"this run has {len(opened.judges)} judges, and an escalation starts from one. Score "
            "with the cheap judge alone, into another folder.",
            file=opened.path,
        )
    cascades = [Cascade(opened, m, promise, stored, (ratings, drawn, queued)) for m in metrics]
    passed_on: list[Cascade] = []
    repeats = 1 if repeats is None else repeats
    if judge is not None:
        stronger = load_judge(judge, api_base=api_base)
        passed_on = [cascade for cascade in cascades if cascade.is_worth_asking(stronger)]
        estimate(task for cascade in passed_on for task in cascade.most_tasks(stronger, repeats))
    elif any(len(cascade.stages) > 1 for cascade in cascades):
        warn("The thresholds have a stronger judge. Without --judge, its cases go to the queue.")
    stop_if_dry_run("A stronger judge that earns no threshold scores the labelled cases only.")
    with budgeted(budget), locked(folder):
        for cascade in passed_on:
            cascade.hand_over(stronger, repeats, folder, concurrency=concurrency, progress=progress)
        return _write(output, promise, cascades)


def _stored(file: PathLike, metrics: list[Metric], given: Collection[str]) -> StoredThresholds:
    for name in given:
        flag = name.replace("_", "-")
        raise InputError(f"these thresholds have settled --{flag}. Leave it out.", file=file)
    stored = read_model(StoredThresholds, file)
    if missing := [each.name for each in metrics if each.name not in stored.stages]:
        problem = f"there is no threshold for {listing(missing)}. Fit new thresholds on labels."
        raise InputError(problem, file=file)
    return stored


def _write(output: Output, promise: Promise, cascades: Sequence[Cascade]) -> Escalation:
    stages = {cascade.metric.name: tuple(cascade.stages) for cascade in cascades}
    thresholds = StoredThresholds(promise=promise, stages=stages)
    merged = {cascade.metric.name: cascade.merged() for cascade in cascades}
    rows = [pair for own in merged.values() for pair in own]
    waiting = (row for decider, row in rows if decider == "waiting")
    queue = (Queued(system=x.system, trajectory=x.trajectory, metric=x.metric) for x in waiting)
    output.write(
        json_text(thresholds.model_dump(mode="json")),
        (json_line(row.to_json()) for _, row in rows),
        (json_line(one.model_dump()) for one in queue),
    )
    asked = [row for each in cascades for case in each.stronger.values() for row in case.rows]
    failures = Counter(str(row.error) for row in asked if row.status == "failed")
    return Escalation(
        thresholds=thresholds,
        ratings=[row for _, row in rows],
        decided={
            name: {party: sum(who == party for who, _ in own) for party in get_args(Decider)}
            for name, own in merged.items()
        },
        stronger_judgments=len(asked),
        stronger_failures=dict(failures.most_common()),
    )


def _drawn_labels(
    run: Run, ratings: list[Rating], human: Sequence[PathLike], people: Sequence[str]
) -> list[Rating]:
    """The tables' labels, or else the run's own."""
    if not human:
        return _matched(run, ratings, fitting_labels(run.labels(), "Escalation"))
    given = gather_labels([run.path, run.path / RATINGS], human)
    for record in check_wording(given.asked, [run.rubric], UNMAPPED)[1]:
        warn(record)
    scales = {metric.name: metric.scale for metric in run.rubric.metrics}
    labels = given.of(Rating) + read_tables(given.tables, role="human", scales=scales)
    labels = _matched(run, ratings, fitting_labels(labels, "Escalation"))
    require_people(ratings, labels, TableOptions.of(people=people).people + given.blind)
    return labels


def _matched(run: Run, ratings: list[Rating], labels: list[Rating]) -> list[Rating]:
    known = {metric.name: metric.scale for metric in run.rubric.metrics}
    if others := [row.metric for row in labels if row.metric not in known]:
        warn(
            f"{len(others)} labels are left out, as the run has no metric "
            f"{listing(dict.fromkeys(others))}. Its metrics are {listing(sorted(known))}."
        )
    labels = [row for row in labels if row.metric in known and known[row.metric].ordered]
    if not labels:
        return []
    joined = join_scores(Inputs(scores=ratings, labels=labels, known_kinds=known))
    if left := len(labels) - len(joined.labels):
        warn(f"{left} of {len(labels)} labels match no trajectory of the run and are left out.")
    return joined.labels


def _promised(metrics: Sequence[Metric], stages: int, asked: Mapping[str, float]) -> Promise:
    given = {name: value for name, value in asked.items() if name in Promise.model_fields}
    promise = validate(Promise, given | {"stage_confidence_level": bonferroni_level(stages)})
    for metric in metrics:
        if promise.tolerance >= metric.scale.span:
            raise InputError(
                f"With a tolerance of {promise.tolerance:g}, all scores of {metric.name} "
                f"({metric.scale}) agree. Give a smaller one."
            )
    return promise


def _outcome(stage: Stage, promise: Promise) -> tuple[str, str]:
    if not stage.steps:
        return "nothing", f"needs labels worth {math.ceil(promise.fewest_scenarios)} scenarios"
    step = next((s for s in stage.steps if s.threshold == stage.threshold), stage.steps[0])
    evidence = (
        f"{step.disagreed:.1f} of {step.accepted:.1f} scenarios disagree, "
        f"at most {step.upper_bound:.1%}"
    )
    accepts = "nothing" if stage.threshold is None else f"confidence ≥ {stage.threshold:g}"
    return accepts, evidence
