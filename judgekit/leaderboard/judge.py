"""The board's judge: rebuilt from its run, held to its certificate, and checked for drift."""

import os
import secrets
import shlex
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import numpy as np

from judgekit.calibration.checks.limits import Limit
from judgekit.calibration.policy import on_scale
from judgekit.calibration.probe_plan import spread
from judgekit.calibration.result import Result
from judgekit.errors import InputError, listing
from judgekit.files.models import validate
from judgekit.judges.load import JudgeSpec, load_judge, own_settings, rebuild_judge
from judgekit.judges.protocol import Judge, for_metrics
from judgekit.leaderboard.board import LEAST_DRIFT_SAMPLE, Board
from judgekit.leaderboard.record import MISMATCH, UNTRUSTED, Reason
from judgekit.leaderboard.submission import failures
from judgekit.llm.model import models_of
from judgekit.llm.settings import JudgeSettings, public_url
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, grouped, item_of, scores_by_item
from judgekit.ratings.rows import Rating
from judgekit.runs.executor import execute
from judgekit.runs.folder import MANIFEST
from judgekit.runs.recheck import with_refusals
from judgekit.runs.scheduler import Progress
from judgekit.runs.task import RatingTask, plan
from judgekit.stats.estimate import Estimate, Floats
from judgekit.stats.jackknife import Units
from judgekit.stats.means import weighted_mean

_DRIFT_FALSE_ALARMS = 0.01
"""The share of attempts at which an unchanged judge may be taken to have moved."""
_TAILS = 4
"""Per metric: two for the shift, and one each for the excess and the scatter."""
_CALLS = 2
"""Per trajectory. The second tells the judge's noise from a change."""
_EFFECTS = {
    "shift": "its scores shift by {}",
    "excess": "they lie {} further from the stored ones than from each other",
    "scatter": "their squared distance from the stored ones is {} more than the certificate allows",
}


def judge_of(board: Board, given: JudgeSpec | None, api_base: str | None) -> Judge:
    """A wrong argument raises here, so that it is not taken for a fault of the board."""
    stored = board.run.judges[board.judge_name]
    if stored is None and given is None:
        raise InputError(
            f"the judge {board.judge_name} is a Python object, which its run cannot rebuild. "
            "Pass it in, as in gate(submission, board=board, judge=judge).",
            file=board.path,
        )
    if stored is not None and api_base is not None:
        _require_address(board, load_judge(stored), api_base)
    try:
        if given is None:
            judge = rebuild_judge(stored or {}, api_base)
        else:
            judge = load_judge(given, api_base=api_base)
        judge = for_metrics(judge, board.run.rubric.metrics)
    except InputError as error:
        raise InputError(f"judge: {error}") from None
    fix = "Pass that one." if stored is None else "Leave `judge` out, and the gate rebuilds it."
    if judge.name != board.judge_name:
        raise InputError(f"judge: the board's judge is {board.judge_name}, not {judge.name}. {fix}")
    if given is not None and stored is not None:
        changes = (one for m in board.metrics for one in _changes_since_run(board, judge, m))
        if found := listing(dict.fromkeys(changes), 3):
            raise InputError(f"judge: this is not the judge of the board's run: {found}. {fix}")
    return judge


def certificate_reasons(board: Board, judge: Judge) -> Iterator[Reason]:
    if mismatch := board.policy_mismatch:
        yield Reason(
            code=MISMATCH,
            message=f"The certificate {mismatch}. The maintainer must calibrate under the "
            f"board's policy, or name the certificate's in `policy` of {board.path.name}.",
        )
    by_cause = _by_cause(board, lambda metric: _distrust(board, metric))
    rest = by_cause.pop("", "")
    if causes := "; ".join(f"{names} ({why})" for why, names in by_cause.items()):
        narrow = rest and f", or rank only the others with `metrics: [{rest}]`"
        yield Reason(
            code=UNTRUSTED,
            message=f"{board.judge_name} is not trusted on {causes}. "
            f"The maintainer must calibrate it until it is{narrow}.",
        )
    yield from _void(board, lambda metric: _other_judge(board, judge, metric))


def changed_in_use(board: Board, judge: Judge) -> Iterator[Reason]:
    """Only calls show which settings a model takes today."""
    then, now = board.fingerprint, judge.fingerprint
    return _void(board, lambda m: _changed("the judge now", then(m.name).changes_to(now(m))))


def measure_drift(
    board: Board, judge: Judge, *, concurrency: int, progress: Progress | None = None
) -> tuple[dict[str, Estimate], list[Reason]]:
    """By metric, how far the scores of a fixed sample of the calibrated run moved, and any faults.

    Nothing of it is stored or resumed: an earlier answer says nothing about the judge today.
    """
    rows = [row for row in board.run.ratings() if row.rater == board.judge_name]
    stored = {metric.name: _drift_sample(rows, metric, board) for metric in board.judged}
    tasks = list(_drift_tasks(board, judge, stored))
    fresh: list[Rating] = []
    execute(
        tasks,
        lambda _, row: fresh.append(row),
        judges=[judge],
        concurrency=concurrency,
        progress=progress,
    )
    if failed := list(failures(board, fresh, too_many=True, of="the drift sample")):
        return {}, [Reason(code="too_many_failures", message=words) for words in failed]
    shifts, reasons = {}, []
    for metric in board.judged:
        now = scores_by_item(row for row in fresh if row.metric == metric.name)
        calls = {item: scores for item, scores in now.items() if len(scores) == _CALLS}
        if len(calls) < LEAST_DRIFT_SAMPLE // 2:
            finding = f"only {len(calls)} calibrated trajectories can be judged again"
        else:
            limits = _drift_limits(stored[metric.name], calls, metric, board)
            shifts[metric.name] = limits["shift"].estimate
            finding = "; ".join(
                _EFFECTS[name].format(one.estimate) for name, one in limits.items() if one.suspect
            )
        if finding:
            message = (
                f"On {metric.name}, the judge does not score as it did when calibrated: {finding}. "
                "The maintainer must restore the judge, or score and calibrate again."
            )
            reasons.append(Reason(code="judge_drift", message=message))
    return shifts, reasons


def _result_for(board: Board, metric: Metric) -> Result | None:
    """The fingerprint identifies the judge. Its name only serves to explain a mismatch."""
    if metric.is_computed or not board.certificate:
        return None
    digest = board.terms.fingerprints[metric.name]
    results = [result for result in board.certificate.results if result.metric == metric.name]
    named = [result for result in results if result.judge == board.judge_name]
    same = [result for result in named + results if result.fingerprint_digest == digest]
    return next(iter(same + named), None)


def _require_address(board: Board, own: Judge, api_base: str) -> None:
    """The address is part of the fingerprint, so `api_base` can only add its secret."""
    settings = own_settings(own)
    served = [one.settings for one in models_of(settings) if one.has_address] if settings else []
    if not served:
        return
    validate(JudgeSettings, served[0].model_dump() | {"api_base": api_base})
    whole = board.fingerprint(board.metrics[0].name)
    known = [one.api_base for one in served] + [one.endpoint for one in (whole, *whole.members)]
    addresses = dict.fromkeys(public_url(one) for one in known if one)
    if public_url(api_base) not in addresses:
        where = listing(addresses) or "its provider's own address"
        raise InputError(
            f"--api-base (api_base): the certificate holds for {board.judge_name} at {where}, "
            f"and not at {public_url(api_base)}. If the server has moved, serve it at the old "
            "address again, or score and calibrate at the new one."
        )


def _by_cause(board: Board, cause: Callable[[Metric], str]) -> dict[str, str]:
    """The names of the metrics that each cause holds for, so that it is told once."""
    found = grouped(board.metrics, cause)
    return {words: ", ".join(metric.name for metric in own) for words, own in found.items()}


def _distrust(board: Board, metric: Metric) -> str:
    if metric.is_computed or not board.certificate:
        return ""
    result = _result_for(board, metric)
    if result and not result.fingerprint and not _is_of_run(board, result):
        return ""  # Recorded scores of an unknown judge: a mismatch, and nothing more is known.
    fingerprint = (result and result.fingerprint) or board.fingerprint(metric.name)
    scenarios = board.scenarios_for(metric.name)
    standing = board.certificate.standing(fingerprint, metric.name, board.judge_name, scenarios)
    if standing.trusted:
        return ""
    return standing.note if result else "the certificate holds no result"


def _other_judge(board: Board, judge: Judge, metric: Metric) -> str:
    result, run = _result_for(board, metric), board.fingerprint(metric.name)
    if result and not _is_of_run(board, result):
        changes = result.fingerprint.changes_to(run) if result.fingerprint else []
        return _changed("the board's run", changes or ["it was issued for recorded scores"])
    return _changed("the judge now", _changes_since_run(board, judge, metric))


def _changes_since_run(board: Board, judge: Judge, metric: Metric) -> list[str]:
    """Those that show without a call."""
    run, now = board.fingerprint(metric.name), judge.fingerprint(metric)
    if len(now.members) == len(run.members):
        now = with_refusals(now, of=run)
    return run.changes_to(now)


def _is_of_run(board: Board, result: Result) -> bool:
    return result.fingerprint_digest == board.terms.fingerprints[result.metric]


def _changed(what: str, changes: list[str]) -> str:
    return f"{what}: {'; '.join(changes)}" if changes else ""


def _void(board: Board, change: Callable[[Metric], str]) -> Iterator[Reason]:
    for words, names in _by_cause(board, change).items():
        if words:
            fix = f"The maintainer must restore the judge, or {_renewal(board)}"
            message = f"On {names}, the certificate does not hold for {words}. {fix}"
            yield Reason(code=MISMATCH, message=message)


def _renewal(board: Board) -> str:
    """The steps that put a board back into service, with its rubric, labels and record."""
    home, settings, held = board.path.parent, board.settings, board.run.path
    folders = (Path(f"{held if held.name else held.resolve()}-{number}") for number in count(2))
    run = next(folder for folder in folders if not folder.exists())
    score = _command("score", held, "--rubric", held / MANIFEST, "--judge", "JUDGE", "--out", run)
    steps = [f"run {score}, where JUDGE is the model or file of {board.judge_name}"]
    fields = [f"`run: {os.path.relpath(run, home)}`"]
    if settings.certificate and board.judged:
        old = home / settings.certificate
        joined = (old if old.is_dir() else old.parent) / "joined" / "labels.jsonl"
        policy = home / settings.policy if (home / settings.policy).is_file() else settings.policy
        labels, out = joined if joined.is_file() else "LABELS", f"{run}-calibration"
        calibrate = _command("calibrate", run, "--human", labels, "--policy", policy, "--out", out)
        steps.append(f"run {calibrate}")
        fields.append(f"`certificate: {os.path.relpath(out, home)}`")
    steps.append(f"write {' and '.join(fields)} in {board.path}")
    return (
        f"renew the board: {'; then '.join(steps)}. Its record stays, and "
        f"{_command('leaderboard', board.path)} then says how to enter its entries again."
    )


def _command(*words: object) -> str:
    return f"`{shlex.join(['judgekit', *map(str, words)])}`"


def _drift_sample(rows: Sequence[Rating], metric: Metric, board: Board) -> dict[Item, float]:
    own = [row for row in rows if row.metric == metric.name]
    scores = scores_by_item(own)
    clusters = {item_of(row): row.cluster for row in own if item_of(row) in scores}
    return {item: scores[item][0] for item in islice(spread(clusters), board.settings.drift_sample)}


def _drift_tasks(
    board: Board, judge: Judge, stored: dict[str, dict[Item, float]]
) -> Iterator[RatingTask]:
    # Random, since a number from the record would come again after a kill, or in a copy of it.
    first = secrets.randbits(48)
    for task in plan(board.calibrated, [judge], board.judged, _CALLS):
        if (task.key.system, task.key.trajectory, None) in stored[task.metric.name]:
            yield replace(task, repeat=first + task.repeat, fresh=True)


def _drift_limits(
    stored: dict[Item, float], calls: dict[Item, list[float]], metric: Metric, board: Board
) -> dict[str, Limit]:
    """The probes' shift and excess, with time for the edit, and a ceiling on noise."""
    items = [item for item in stored if item in calls]
    then = np.array([stored[item] for item in items])
    first, second = np.array([calls[item] for item in items]).T
    units = Units.of(items)  # The sample is fixed, so only the calls are random.
    level = 1 - _DRIFT_FALSE_ALARMS / (_TAILS * len(board.judged))
    point = on_scale(1, metric.scale.span)

    def mean(values: Floats) -> Estimate:
        found = weighted_mean(values, np.ones(len(items)), units)
        # Scores that never moved in a small sample may still move now and then.
        return found.estimate(floor=point / len(items), confidence_level=level)

    # A judge that uses a narrow part of the scale is held to a margin that is as narrow.
    margin = board.policy.thresholds.probe_margin * (min(point, float(then.std())) or point)
    moves = np.array([first - then, second - then])
    excess = np.abs(moves).mean(axis=0) - np.abs(first - second)
    scatter = (moves**2).mean(axis=0) - _most_scatter(float(then.var(ddof=1)), metric, board)
    return {
        "shift": Limit(mean(moves.mean(axis=0)), -margin, margin),
        "excess": Limit(mean(excess), high=margin),
        "scatter": Limit(mean(scatter), high=margin**2),
    }


def _most_scatter(variance: float, metric: Metric, board: Board) -> float:
    """The largest mean squared difference between two calls of the judge that was certified.

    A judge that has turned random passes the shift and the excess. But one that correlates `r`
    with people correlates at least `r` squared with itself.
    """
    result = _result_for(board, metric)
    pearson = result.statistics.get("pearson") if result else None
    least = max(pearson.low or 0, 0) if pearson else 0
    return 2 * variance * (1 - least**2)
