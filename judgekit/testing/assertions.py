"""Assertions for a test suite. They pass on evidence only, and their messages give it."""

from collections.abc import Iterable, Iterator, Sequence
from math import isfinite

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.calibration.judge_score import judge_score
from judgekit.calibration.result import Result, Verdict, blockers
from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.reading import PathLike
from judgekit.leaderboard.resubmission import merits_of
from judgekit.metrics.rubric import Metric, require_scales
from judgekit.ratings.rows import Rating
from judgekit.runs.copies import distinct_ratings
from judgekit.runs.folder import Run, open_run, shortfall
from judgekit.stats.ranks import Gap, paired_gap


def assert_trusted(
    certificate: Certificate | PathLike,
    *,
    run: Run | PathLike | None = None,
    judge: str | None = None,
    metrics: Sequence[str] = (),
) -> None:
    """Fail unless the certificate trusts every judge on every metric, or those named.

    With `run`, the judges and metrics are the run's, and their fingerprints must match too.
    """
    __tracebackhide__ = True  # pytest then shows the caller's line.
    certificate = load_certificate(certificate)
    if run is None:
        problems = _untrusted(certificate, judge, metrics)
    else:
        problems = _uncertified(certificate, open_run(run), judge, metrics)
    _fail("Not trusted:", problems)


def assert_no_regression(
    candidate: Run | PathLike,
    baseline: Run | PathLike,
    *,
    margin: float,
    judge: str | None = None,
    metrics: Sequence[str] = (),
) -> None:
    """Fail unless the candidate is, with 95% confidence, less than `margin` points worse.

    Each run holds one system. The test is paired on the baseline's scenarios, none of which the
    candidate may lack. It must hold for every judge and metric of the baseline, or those named.
    """
    __tracebackhide__ = True
    if not isfinite(margin) or margin < 0:
        raise InputError(f"margin is {margin}. Give the loss that you accept, as 0 or more points.")
    new, old = open_run(candidate), open_run(baseline)
    problems = [
        f"{name} on {metric}: {problem}"
        for name in _chosen("judge", old.judges, judge)
        for metric in _chosen("metric", (each.name for each in old.rubric.metrics), metrics)
        if (problem := _regression(new, old, name, old.rubric.metric(metric), margin))
    ]
    _fail(f"{new.path} is not shown to be within {margin:g} of {old.path}:", problems)


def _fail(heading: str, problems: Iterable[str]) -> None:
    __tracebackhide__ = True
    if lines := list(problems):
        raise AssertionError("\n".join([heading, *lines]))


def _chosen(kind: str, known: Iterable[str], wanted: str | Sequence[str] | None) -> list[str]:
    """The names asked for, or else all. It is never empty, as that would pass any test."""
    names = list(dict.fromkeys(known))
    if not names:
        raise InputError(f"There is no {kind} to test. Give what `score` or `calibrate` wrote.")
    chosen = [wanted] if isinstance(wanted, str) else list(wanted or names)
    for name in chosen:
        if name not in names:
            raise InputError(f"There is no {kind} {name!r} to test. {suggest(name, names)}")
    return chosen


def _untrusted(
    certificate: Certificate, judge: str | None, metrics: Sequence[str]
) -> Iterator[str]:
    policy = certificate.provenance.policy.name
    for name in _chosen("judge", (result.judge for result in certificate.results), judge):
        own = {result.metric: result for result in certificate.results if result.judge == name}
        for result in map(own.__getitem__, _chosen("metric", own, metrics)):
            if result.verdict is not Verdict.TRUSTED:
                yield f"{name} on {result.metric}: {result.verdict.words} under the {policy} policy"
                yield from _blocking_checks(certificate, result)


def _uncertified(
    certificate: Certificate, run: Run, judge: str | None, metrics: Sequence[str]
) -> Iterator[str]:
    scenarios = [trajectory.scenario for trajectory in run.trajectories()]
    for name in _chosen("judge", run.judges, judge):
        for metric in _chosen("metric", (each.name for each in run.rubric.metrics), metrics):
            fingerprint = run.fingerprint(name, metric)
            standing = certificate.standing(fingerprint, metric, name, scenarios)
            if not standing.trusted:
                yield f"{name} on {metric}: {standing.note}"
                for result in certificate.results:
                    if (result.metric, result.fingerprint_digest) == (metric, fingerprint.digest):
                        yield from _blocking_checks(certificate, result)


def _blocking_checks(certificate: Certificate, result: Result) -> Iterator[str]:
    for name in blockers(result.checks, certificate.provenance.policy):
        check = result.checks[name]
        yield f"  {name} ({check.outcome}): {check.summary} {check.advice or ''}".rstrip()


def _regression(new: Run, old: Run, judge: str, metric: Metric, margin: float) -> str | None:
    """What stands against the candidate under one judge on one metric, if anything does."""
    require_scales([metric], "A test for regression")
    if metric.name not in (each.name for each in new.rubric.metrics):
        return "the candidate was not scored on this metric."
    fingerprint = old.fingerprint(judge, metric.name)
    # The fingerprint identifies a judge. Its name only serves to explain a mismatch.
    others = {name: new.fingerprint(name, metric.name) for name in new.judges}
    same = [name for name, other in others.items() if other.digest == fingerprint.digest]
    if not same:
        changes = fingerprint.changes_to(others.get(judge) or next(iter(others.values())))
        return f"the judge differs ({'; '.join(changes)}). Score both runs with the same one."
    if unfinished := [run for run in (new, old) if not run.finished]:
        return f"{unfinished[0].path}: {shortfall(unfinished[0])}"
    rows = _rows(new, same[0], metric), _rows(old, judge, metric)
    for run, own in zip((new, old), rows, strict=True):
        if (score := judge_score(own, metric.scale)).filled_means:
            return f"{score.failures} of {score.calls} judgments failed in {run.path}. Resume it."
    after, before = (merits_of(own, metric) for own in rows)
    if escaped := sorted(map(str, before.keys() - after.keys())):
        return (
            f"only the baseline got a score on {listing(escaped)}. See the candidate's ratings. To "
            "compare on fewer scenarios, score the baseline's episodes of those into a new folder."
        )
    gap = paired_gap(after, before, bounds=(metric.scale.min, metric.scale.max))
    if gap.scenarios and (left := sorted(map(str, after.keys() - before.keys()))):
        warn(f"{metric.name}: left out scenarios with a score in one run only: {listing(left)}.")
    return None if gap.estimate.surely_above(-margin) else _shortfall(gap, margin)


def _rows(run: Run, judge: str, metric: Metric) -> list[Rating]:
    rows = [row for row in distinct_ratings(run) if (row.rater, row.metric) == (judge, metric.name)]
    if len(systems := sorted({str(row.system) for row in rows})) > 1:
        problem = f"holds several systems ({listing(systems)}). Score each into its own folder."
        raise InputError(problem, file=run.path)
    if any(row.scenario is None for row in rows):
        problem = "has trajectories without a scenario to pair on. Score them with a scenario file."
        raise InputError(problem, file=run.path)
    return rows


def _shortfall(gap: Gap, margin: float) -> str:
    estimate = gap.estimate
    if not gap.scenarios:
        return "no scenario has a score in both runs. Use metrics that apply."
    evidence = f"The change towards better is {estimate} on {gap.scenarios} shared scenario(s)"
    if estimate.surely_below(-margin):
        return f"regressed. {evidence}."
    if estimate.lower_bound is not None:
        evidence += f", so a loss of {-estimate.lower_bound:z.2f} is not ruled out"
    return f"insufficient evidence. {evidence}. More scenarios would narrow that."
