"""Judges' answers and people's labels in, a certificate out, for every kind of metric."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

from judgekit.calibration.certificate import Certificate, calibration_output, save_calibration
from judgekit.calibration.checks.alignment import dissenter
from judgekit.calibration.checks.registry import JudgeEvidence, load_policy, run_checks
from judgekit.calibration.choices import comparison_for
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.inputs.read import read_inputs
from judgekit.calibration.inputs.sides import Inputs, TableOptions
from judgekit.calibration.learned import without_learned
from judgekit.calibration.ledger import enter_attempts, learned_by, ledger_notes
from judgekit.calibration.policy import DEFAULT_POLICY, Policy
from judgekit.calibration.probe_plan import Probing
from judgekit.calibration.probes.edits import Probe
from judgekit.calibration.probing import probed
from judgekit.calibration.ranking import ranking
from judgekit.calibration.result import (
    Assessment,
    ConfusionCell,
    MetricAgreement,
    Provenance,
    Result,
    decide,
    not_run,
    title_of,
)
from judgekit.calibration.scored import scored_in
from judgekit.calibration.slices import check_keys, slices
from judgekit.errors import InputError, listing
from judgekit.files.models import digest
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.judges.load import JudgeSpec, load_judges
from judgekit.metrics.rubric import Rubric, stored_labels
from judgekit.ratings.calls import grouped
from judgekit.ratings.read import Tables, as_tables
from judgekit.ratings.rows import Rating
from judgekit.ratings.scales import StatedScale
from judgekit.runs.costs import budgeted
from judgekit.runs.executor import is_dry_run, stop_if_dry_run, workspace
from judgekit.runs.folder import Run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.stats.agreement import confusion, histogram
from judgekit.stats.jackknife import Claim
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.scenario import Scenario


def calibrate(
    scores: Tables = (),
    *,
    human: Tables | None = None,
    out: PathLike | None = None,
    rubric: Rubric | PathLike | None = None,
    scale: StatedScale | None = None,
    judge_scale: StatedScale | None = None,
    metrics: Sequence[str] = (),
    columns: Columns | None = None,
    human_columns: Columns | None = None,
    people: Sequence[str] = (),
    by: Sequence[str] = (),
    policy: Policy | PathLike = DEFAULT_POLICY,
    claim: Claim | None = None,
    judge: JudgeSpec | Sequence[JudgeSpec] | None = None,
    probes: Iterable[Probe] = (),
    probe_size: int | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    budget: float | None = None,
    announce: Callable[[str], None] | None = None,
    progress: Progress | None = None,
) -> Certificate:
    """Measure each judge on each metric, and write `out/certificate.json`.

    A run's judge is called again for the policy's probes and controls. The same call resumes.

    Args:
        scores: Runs, or ratings tables from anywhere: files, data frames or lists of records.
            Without any, the labels' own agreement is measured, and there is no verdict.
        human: Tables of labels or filled sheets. Without any, the runs' own labels.
        out: The folder for the certificate, the rows behind it and the probes' ratings. Only
            labels alone and a dry run can do without.
        rubric: Gives the tables' metrics and scales. A run has its own.
        scale: One scale for all the tables' metrics, such as `(1, 7)` or `"1:7"`.
        judge_scale: The scale of the tables' judge, if not people's. `(5, 1)` is a reversed one.
        metrics: The names of the metrics to read. By default, all that both sides have.
        columns: For the tables of scores, the column of each field, as in `{"trajectory": "Chat"}`.
        human_columns: The same for the tables of labels.
        people: Raters who labelled by themselves, though their labels look copied or averaged.
        by: What to cut each result by, in its `slices`: a column of either table, `system`,
            `scenario`, `agent`, or a key of a run's metadata.
        policy: A built-in name, a file or a `Policy`.
        claim: `new_scenarios` or `these_scenarios`, in place of the policy's own.
        judge: Those of the runs' judges that are your own objects. The others are rebuilt.
        probes: Your own. One that the policy does not name has a veto.
        probe_size: How many edits to try for each probe. 0 makes no call. By default 200, and none
            for a judge that the labels already reject, or where one scenario rules out a verdict.
        concurrency: How many calls to have in flight.
        api_base: The address of the judge's server, with any secret that the run did not store.
        budget: The most US dollars that this call may spend. Then it raises `BudgetError`.
        announce: Told, before the first call, their number and whatever rules out trust.
        progress: Called with the number of calls done and their total.
    """
    probing = Probing(
        size=probe_size,
        probes=list(probes) if isinstance(probes, Iterable) else [probes],
        judges={j.name: j for j in load_judges(judge, api_base=api_base)} if judge else {},
        api_base=api_base,
        concurrency=concurrency,
        announce=announce,
        progress=progress,
    )
    own = [probe.name for probe in probing.probes]
    terms = load_policy(policy, extra_checks=own, claim=claim)
    vetoes = (*terms.veto, *(name for name in own if name not in terms.named))
    terms = terms.model_copy(update={"veto": vetoes})
    tables = [] if isinstance(scores, list | tuple) and not scores else as_tables(scores, "judge")
    given = None if human is None else as_tables(human, "human")
    if not (tables or given):
        raise InputError("Give a run or a table of scores, or labels alone with --human FILE.")
    if out is not None:
        calibration_output(Path(out), [*tables, *(given or ()), rubric, policy]).check()
    elif tables and not is_dry_run():
        raise InputError("Give a folder for the certificate, with --out DIR.")
    options = TableOptions.of(
        rubric=rubric,
        scale=scale,
        judge_scale=judge_scale,
        metrics=metrics,
        columns=columns,
        human_columns=human_columns,
        people=people,
        by=by,
    )
    inputs = read_inputs(tables, given, options, needs_length="length" in terms.named)
    if not tables:
        return _among_people(inputs, terms, out)
    with budgeted(budget), workspace(None, ()) if out is None else nullcontext(Path(out)) as folder:
        return certify(inputs, terms, probing, folder, labelled=given or tables, by=options.by)


def certify(
    inputs: Inputs[Any],
    policy: Policy,
    probing: Probing,
    out: Path,
    *,
    labelled: Sequence[PathLike] = (),
    by: Sequence[str] = (),
) -> Certificate:
    """Compare each judge with people, probe it, run the checks, and save the outcome in `out`."""
    inputs = without_learned(inputs)
    everything = list(comparisons_in(inputs))
    if known := learned_by(everything, labelled, out):
        inputs = without_learned(inputs, known)
        everything = list(comparisons_in(inputs))
    comparisons = [comparison for comparison in everything if comparison.applies]
    if not comparisons:
        answer = next(iter(inputs.kinds.values())).words.answer
        raise InputError(
            f"Every {answer} for {listing(inputs.kinds)} is not_applicable, so there is nothing to "
            "calibrate. Label a metric that the judge answers."
        )
    check_keys(comparisons, by)
    turns = enter_attempts(comparisons, labelled, out)
    evidence = [
        JudgeEvidence(one, policy.claim, policy, {}, probing.judges.get(one.judge.name), turn)
        for one, turn in zip(comparisons, turns, strict=True)
    ]
    labels = {id(row): row for one in comparisons for row in one.label_rows}  # Judges share them.
    by_metric = grouped(comparisons, lambda comparison: comparison.title)
    certificate = Certificate(
        results=tuple(_result(one, by) for one in probed(evidence, probing, out)),
        agreement=tuple(_agreement(judges, policy.claim) for judges in by_metric.values()),
        provenance=_provenance(labels.values(), inputs.runs, policy),
        notes=(
            *inputs.join_notes,
            *_remarks(everything),
            *inputs.table_notes,
            *ledger_notes(labelled),
        ),
        doubts=inputs.doubts,
    )
    runs = [run.path for run in inputs.runs]
    save_calibration(out, certificate, runs=runs, scores=inputs.scores, labels=inputs.labels)
    return certificate


def _among_people(inputs: Inputs[Any], policy: Policy, out: PathLike | None) -> Certificate:
    """With no judge there is no verdict."""
    stop_if_dry_run("People's agreement takes no call.")
    comparisons = list(comparisons_in(inputs))
    named = (f"{one.title}: {note}" for one in comparisons if (note := dissenter(one)))
    rows = [row for one in comparisons for person in one.people for row in person.rows]
    certificate = Certificate(
        results=(),
        agreement=tuple(_agreement([one], policy.claim) for one in comparisons),
        provenance=_provenance(rows, inputs.runs, policy),
        notes=(*named, *inputs.join_notes, *inputs.table_notes),
        doubts=inputs.doubts,
    )
    if out is not None:
        save_calibration(Path(out), certificate, runs=(), scores=(), labels=inputs.labels)
    return certificate


def comparisons_in(inputs: Inputs[Any]) -> Iterator[Comparison]:
    """One for each judge, metric and labelled criterion."""
    runs = scored_in(inputs.runs)
    scores, labels, unmatched = (
        grouped(rows, lambda row: (row.metric, row.as_rating().criterion))
        for rows in (inputs.scores, inputs.labels, inputs.unmatched)
    )
    criteria = grouped(scores or labels, lambda key: key[0])
    for metric, kind in inputs.kinds.items():
        keys = criteria.get(metric, ())
        unlabelled = tuple(key[1] for key in keys if key[1] and key not in labels)
        for key in keys:
            if key in labels or key[1] is None:
                yield from comparison_for(kind).of_each_judge(
                    metric,
                    kind,
                    scores.get(key, ()),
                    labels.get(key, ()),
                    level="unit" if metric in inputs.by_unit else "trajectory",
                    criterion=key[1],
                    unlabelled_criteria=unlabelled,
                    unmatched=unmatched.get(key, ()),
                    higher_is_better=title_of(*key) not in inputs.lower_is_better,
                    runs=runs,
                )


def _remarks(comparisons: Sequence[Comparison]) -> Iterator[str]:
    """Each once, with the metrics that it holds for."""
    remarks = ((remark, one.title) for one in comparisons for remark in one.remarks())
    for remark, found in grouped(remarks, lambda pair: pair[0]).items():
        yield f"{remark} ({', '.join(metric for _, metric in found)})."


def _result(evidence: JudgeEvidence, by: Sequence[str]) -> Result:
    comparison, thresholds = evidence.comparison, evidence.thresholds
    counts, answers, lengths = comparison.counts(), comparison.answers(), comparison.known_lengths()
    narrower = None
    too_few = counts["scenarios"] < min(thresholds.min_scenarios, counts["items"])
    if too_few and evidence.claim == "new_scenarios":
        narrower = _assessment(replace(evidence, claim="these_scenarios"))
    fingerprint = comparison.scored.fingerprint if comparison.scored else None
    digests = (row.fingerprint for row in comparison.judge.rows if row.status == "ok")
    scenarios = tuple(sorted({row.scenario for row in comparison.label_rows if row.scenario}))
    return Result(
        **dict(_assessment(evidence)),
        judge=comparison.judge.name,
        metric=comparison.metric,
        level=comparison.level,
        criterion=comparison.criterion,
        unlabelled_criteria=comparison.unlabelled_criteria,
        scale=comparison.scale,
        lower_is_better=not comparison.higher_is_better,
        labels=stored_labels(comparison.scale),
        these_scenarios=narrower,
        systems=tuple(comparison.systems(thresholds.max_failure_rate)),
        counts=counts,
        confusion=tuple(
            ConfusionCell(judge=judge, human=human, count=count, share=share)
            for judge, human, count, share in confusion(answers)
        ),
        histograms={"judge": histogram(answers.judge), "human": histogram(answers.people.scores)},
        fingerprint=fingerprint,
        fingerprint_digest=fingerprint.digest if fingerprint else next(digests, None),
        scenarios=scenarios,
        scenario_hashes=_scenario_hashes(set(scenarios), comparison.trajectories()),
        length_range=(min(lengths), max(lengths)) if lengths else None,
        attempts=evidence.attempt.count,
        alternative_annotator=comparison.alternative_annotator(),
        slices=tuple(slices(comparison, by, evidence.claim)),
    )


def _assessment(evidence: JudgeEvidence) -> Assessment:
    comparison, checks = evidence.comparison, run_checks(evidence)
    no_form = not_run("It has no form for this kind of answer.")
    return Assessment(
        verdict=decide(checks, evidence.policy),
        claim=evidence.claim,
        statistics=comparison.statistics(evidence.claim),
        checks=checks | {name: no_form for name in evidence.policy.named if name not in checks},
    )


def _agreement(judges: Sequence[Comparison], claim: Claim) -> MetricAgreement:
    """From the comparisons of one metric."""
    first = judges[0]
    everyone = (*first.people, *(comparison.judge for comparison in judges))
    if len({row.cluster for rater in everyone for row in rater.rows}) < 2:
        claim = "these_scenarios"  # The only one that a single scenario allows.
    among_people, among_judges = first.alphas(judges, claim)
    return MetricAgreement(
        metric=first.metric,
        criterion=first.criterion,
        claim=claim,
        among_people=among_people,
        among_judges=among_judges,
        people=tuple(sorted(person.name for person in first.people)),
        judges=tuple(sorted(comparison.judge.name for comparison in judges if comparison.judged)),
        ranking=ranking(judges, claim),
    )


# What a certificate rests on


def _provenance(labels: Collection[Rating], runs: Sequence[Run], policy: Policy) -> Provenance:
    named = {row.scenario for row in labels if row.scenario}
    definitions = {
        digest(trajectory.scenario.model_dump(mode="json", exclude_defaults=True))
        for run in runs
        for trajectory in run.trajectories()
        if trajectory.scenario and trajectory.scenario.id in named
    }
    # A label of a whole trajectory keeps the form that stored hashes have.
    rows = ((r, filter(None, (r.criterion, r.unit, r.sampling_probability))) for r in labels)
    given = {repr((*row.key[:-2], row.score, row.source, *more)) for row, more in rows}
    return Provenance(
        labels_hash=digest(sorted(given)),
        scenarios_hash=digest([sorted({row.cluster for row in labels}), sorted(definitions)]),
        policy_hash=digest(policy.model_dump(mode="json")),
        policy=policy,
        label_sources=tuple(sorted({row.source or "human" for row in labels})),
    )


def _scenario_hashes(ids: set[str], known: Iterable[Trajectory]) -> tuple[str, ...]:
    """Where only a table names a scenario, it stands for one with an id and nothing else."""
    found = [one.scenario for one in known if one.scenario and one.scenario.id in ids]
    bare = [Scenario(id=name) for name in ids - {scenario.id for scenario in found}]
    return tuple(sorted({scenario.content_hash() for scenario in found + bare}))
