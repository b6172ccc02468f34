"""`calibrate`: a judge's scores and people's labels in, a certificate out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import get_args

from judgekit.calibration.calls import agreement, grouped, item_of, pooled, raters
from judgekit.calibration.categorical import numbered
from judgekit.calibration.certificate import Agreement, Certificate, Result
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.edits import Probe
from judgekit.calibration.folder import keep_newer_calibration, save_calibration
from judgekit.calibration.inputs.fitted import without_fitted
from judgekit.calibration.inputs.join import Joined, join
from judgekit.calibration.inputs.labels import gather_labels
from judgekit.calibration.inputs.options import Reading
from judgekit.calibration.inputs.read import Inputs, read_inputs
from judgekit.calibration.pairs import calibrate as pairs
from judgekit.calibration.policy import DEFAULT_POLICY, Policy, load_policy
from judgekit.calibration.probing.options import DEFAULT_PROBE_SIZE, Probing
from judgekit.calibration.probing.probe_runs import Probed, probe_runs
from judgekit.calibration.provenance import count_attempts, fingerprints, provenance
from judgekit.calibration.scored import scored_in
from judgekit.calibration.scores.assess import Dossier, assess, label_checks
from judgekit.calibration.scores.coverage import skipped
from judgekit.calibration.scores.family import kinship
from judgekit.calibration.verdict import Check
from judgekit.errors import InputError, listing, warn
from judgekit.files import PathLike
from judgekit.files.tables.columns import Columns
from judgekit.judges.cache import Cache
from judgekit.judges.load import JudgeSpec, load_judges
from judgekit.ratings.frames import Tables, as_tables
from judgekit.ratings.scales import StatedScale, as_scale
from judgekit.rubric import Rubric, load_rubric
from judgekit.runs.folder import is_run
from judgekit.runs.forecast import end_dry_run, is_dry_run
from judgekit.runs.paying import budgeted
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.stats.jackknife import Claim


def calibrate(
    scores: Tables,
    *,
    human: Tables | None = None,
    out: PathLike,
    rubric: Rubric | PathLike | None = None,
    scale: StatedScale | None = None,
    judge_scale: StatedScale | None = None,
    metrics: Sequence[str] = (),
    columns: Columns | None = None,
    human_columns: Columns | None = None,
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
        human: Tables of labels or filled sheets. Without any, the runs' own labels.
        out: The folder for the certificate, the rows behind it and the probes' ratings.
        rubric: Gives the tables' metrics and scales. A run has its own.
        scale: One scale for all the tables' metrics, such as `(1, 7)` or `"1:7"`.
        judge_scale: The scale of the tables' judge, if not people's. `(5, 1)` is a reversed one.
        metrics: The names of the metrics to read. By default, all that both sides have.
        columns: For the tables of scores, the column of each field, as in `{"trajectory": "Chat"}`.
        human_columns: The same for the tables of labels.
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
        size=DEFAULT_PROBE_SIZE if probe_size is None else probe_size,
        always=probe_size is not None,
        probes=list(probes) if isinstance(probes, Iterable) else [probes],
        judges={j.name: j for j in load_judges(judge, api_base=api_base)} if judge else {},
        api_base=api_base,
        concurrency=concurrency,
        announce=announce,
        progress=progress,
    )
    keep_newer_calibration(Path(out))
    terms, tables = _terms(policy, claim, probing), as_tables(scores, "judge")
    labels = gather_labels(tables, None if human is None else as_tables(human, "human"))
    reading = Reading.of(metrics, judge_scale, columns, human_columns)
    if pairs.is_pairwise(tables, labels):
        if reading.flags:
            raise InputError(f"These are pairs, so leave out {listing(reading.flags)}.")
        if probing.probes:
            raise InputError("Probes need a run of `score`, and these are pairs. Leave them out.")
        for flag, given in (("--rubric", rubric), ("--scale", scale)):
            if given is not None:
                warn(f"{flag} has no effect on pairs: a choice has no scale. Leave it out.")
        if is_dry_run():
            end_dry_run("Pairs are calibrated on their stored choices, with no call.")
        certificate = pairs.calibrate_pairs(tables, human=labels, policy=terms)
        save_calibration(Path(out), certificate, runs=filter(is_run, tables))
        return certificate
    inputs = read_inputs(
        tables,
        labels,
        rubric=None if rubric is None else load_rubric(rubric),
        scale=None if scale is None else as_scale(scale),
        reading=reading,
    )
    with budgeted(budget):
        return certify(inputs, terms, probing, Path(out))


def certify(inputs: Inputs, policy: Policy, probing: Probing, out: Path) -> Certificate:
    known, scored = fingerprints(inputs.scores, inputs.runs), scored_in(inputs.runs)
    joined = without_fitted(
        join(inputs.scores, inputs.labels, inputs.categorical), inputs.fitted_on
    )
    everything = list(_comparisons(joined, inputs))
    comparisons = [comparison for comparison in everything if _applies(comparison)]
    if not comparisons:
        raise InputError(
            f"Every score for {listing(inputs.scales)} is not_applicable, so there is nothing to "
            "calibrate. Label a metric that the judge scores."
        )

    def dossier(comparison: Comparison) -> Dossier:
        run = scored.get(comparison.key)
        return Dossier(
            fingerprint=known.get(comparison.key),
            scenarios=[one.scenario for one in run.trajectories.values()] if run else (),
            skipped=skipped(comparison, run, joined.unmatched),
            kinship=kinship(comparison, run, probing.judges.get(comparison.judge.name)),
        )

    def labelled(comparison: Comparison) -> dict[str, Check]:
        return label_checks(policy.claim, comparison, policy, dossiers[comparison.key])

    def result(one: Comparison, probed: Probed) -> Result:
        return assess(one, policy, dossiers[one.key], probed, attempts[one.metric])

    dossiers = {comparison.key: dossier(comparison) for comparison in comparisons}
    probed = probe_runs(comparisons, scored, labelled, policy, probing, out)
    attempts = count_attempts(comparisons, Cache())
    certificate = Certificate(
        results=tuple(map(result, comparisons, probed)),
        agreement=tuple(_agreements(comparisons, policy.claim)),
        provenance=provenance(comparisons, inputs.runs, policy),
        notes=(*joined.notes, *_notes(everything), *inputs.notes),
    )
    runs = [run.path for run in inputs.runs]
    save_calibration(out, certificate, runs=runs, scores=joined.scores, labels=joined.labels)
    return certificate


def _terms(policy: Policy | PathLike, claim: Claim | None, probing: Probing) -> Policy:
    own = [probe.name for probe in probing.probes]
    terms = load_policy(policy, extra_checks=own)
    if claim not in (None, *get_args(Claim)):
        raise InputError(f"The claim must be 'new_scenarios' or 'these_scenarios', not {claim!r}.")
    unnamed = [name for name in own if name not in terms.require + terms.veto]
    return terms.model_copy(update={"claim": claim or terms.claim, "veto": (*terms.veto, *unnamed)})


def _comparisons(joined: Joined, inputs: Inputs) -> Iterator[Comparison]:
    scores, labels = (
        grouped(side, lambda row: row.metric) for side in (joined.scores, joined.labels)
    )
    for metric, scale in inputs.scales.items():
        people = raters(numbered(labels.get(metric, ()), scale))
        for judge in raters(numbered(scores.get(metric, ()), scale)):
            yield Comparison(
                metric=metric,
                scale=scale,
                judge=judge,
                people=people,
                higher_is_better=metric not in inputs.lower_is_better,
            )


def _applies(comparison: Comparison) -> bool:
    return any(row.status != "not_applicable" for row in comparison.judge.rows)


def _agreements(comparisons: Sequence[Comparison], claim: Claim) -> Iterator[Agreement]:
    for metric in dict.fromkeys(comparison.metric for comparison in comparisons):
        own = [comparison for comparison in comparisons if comparison.metric == metric]
        people, judges = own[0].people, [comparison.judge for comparison in own]
        clusters = {item_of(row): row.cluster for rater in (*people, *judges) for row in rater.rows}
        # The claim about these scenarios is the only one that a single scenario allows.
        made: Claim = claim if len(set(clusters.values())) > 1 else "these_scenarios"
        nominal = bool(own[0].categories)
        yield Agreement(
            metric=metric,
            claim=made,
            among_people=agreement(pooled(people), clusters, made, of="labels", nominal=nominal),
            among_judges=agreement(pooled(judges), clusters, made, of="judges", nominal=nominal),
            people=tuple(sorted(person.name for person in people)),
            judges=tuple(sorted(judge.name for judge in judges)),
        )


def _notes(comparisons: Sequence[Comparison]) -> list[str]:
    """Each remark once, with the metrics that it holds for."""
    metrics: dict[str, list[str]] = {}
    for comparison in comparisons:
        for remark in _remarks(comparison):
            metrics.setdefault(remark, []).append(comparison.metric)
    return [f"{remark} ({', '.join(names)})." for remark, names in metrics.items()]


def _remarks(comparison: Comparison) -> Iterator[str]:
    judge = comparison.judge.name
    if not _applies(comparison):
        yield f"{judge} gets no verdict where it marks every trajectory not_applicable"
        return
    if comparison.categories:
        yield "For categories, kappa is Cohen's, with individual labels, and alpha is nominal"
    labelled = len(comparison.labels)
    if missing := labelled - len(comparison.items):
        yield f"{judge} has no score for {missing} of {labelled} labelled trajectories"
    if any(len(calls) > 1 for calls in comparison.judge.calls.values()):
        yield f"{judge} has repeats, and is measured against the labels on its first call alone"
    if comparison.copies:
        yield (
            f"Every label by {listing(comparison.copies)} equals the score of {judge}: "
            "check that neither was copied from the other"
        )
    elif any(person.name == judge for person in comparison.people):
        yield f"{judge} names both a judge and a rater of the labels: check that they are not one"
