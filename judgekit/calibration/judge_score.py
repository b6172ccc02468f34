"""A system's mean by a judge, withheld where too many calls failed, and beside people's."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from math import fsum, nan
from operator import attrgetter
from statistics import fmean
from types import MappingProxyType
from typing import NamedTuple, TypeAlias

from judgekit.calibration.policy import Thresholds
from judgekit.files.models import StrictModel
from judgekit.judges.checklist import score_of
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.kind import MetricKind, Series
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import (
    call_status,
    call_statuses,
    grouped,
    item_of,
    scores_by_item,
    split_calls,
)
from judgekit.ratings.rows import COMPUTED, BriefRating, Rating
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import Correction, LabelledScores, claim_for, mean_score, scenario_mean

UNCORRECTED = "judge's score, uncorrected"

Answered: TypeAlias = Mapping[tuple[str, int], Mapping[Criterion, float]]
"""By trajectory and repeat, how much of each criterion's part rests on answers, if not all."""


class JudgeScore(StrictModel):
    judge_score: Estimate
    claim: Claim
    trajectories: int
    scenarios: int
    calls: int
    """One per trajectory and repeat, however many agents it has, unless it does not apply."""
    failures: int
    failure_rate: float
    not_applicable_rate: float
    filled_means: tuple[float, float] | None
    """Where failures withhold the mean: what it would be were they all lowest, or all highest."""


class SystemScores(JudgeScore):
    """What the judge makes of one system, beside what people do."""

    system: str | None
    human_scale_score: Estimate
    offset: Estimate
    outside_labelled_range: bool = False
    """Whether the judge often scores it beyond all that it gave the labelled trajectories."""


def judge_score(
    ratings: Sequence[Rating | BriefRating],
    scale: MetricKind,
    max_failure_rate: float = Thresholds().max_failure_rate,
) -> JudgeScore:
    """With few scenarios, the interval is about those scenarios only, and `claim` says so."""
    statuses = call_statuses(ratings)
    calls = statuses["ok"] + statuses["failed"]
    failure_rate = statuses["failed"] / calls if calls else 0.0
    scores, clusters = per_trajectory(ratings)
    claim = claim_for(clusters)
    mean = mean_score(scores, clusters, bounds=scale.bounds, claim=claim)
    filled = None
    if failure_rate > max_failure_rate:
        mean = Estimate.undefined(f"withheld, as more than {100 * max_failure_rate:g}% failed")
        filled = _filled_mean(ratings, scale.min, scale), _filled_mean(ratings, scale.max, scale)
    return JudgeScore(
        judge_score=mean,
        claim=claim,
        trajectories=len(scores),
        scenarios=len(set(clusters)),
        calls=calls,
        failures=statuses["failed"],
        failure_rate=failure_rate,
        not_applicable_rate=statuses["not_applicable"] / statuses.total(),
        filled_means=filled,
    )


def per_trajectory(ratings: Sequence[Rating | BriefRating]) -> tuple[list[float], list[str]]:
    """Each trajectory's mean over repeats and any units, and its scenario."""
    last = dict(zip(map(attrgetter("system", "trajectory"), ratings), ratings, strict=True))
    found: dict[tuple[str | None, str], list[float]] = defaultdict(list)
    for item, calls in scores_by_item(ratings).items():
        found[item[:2]].append(fsum(calls) / len(calls))
    return [fsum(own) / len(own) for own in found.values()], [last[one].cluster for one in found]


def correction(
    metric: Metric,
    series: Series,
    ratings: Sequence[Rating | BriefRating],
    labels: Sequence[Rating],
    units: Sequence[Rating],
    *,
    counted: Sequence[Rating] | None = None,
    answered: Answered = MappingProxyType({}),
) -> Correction:
    """From one judge's rows for one system and metric, and that system's random labels.

    Labels of units come first. `counted` are the ratings with any penalty, which no label lifts.
    """
    given: dict[tuple[str | None, str, str | None], list[Rating]] = defaultdict(list)
    by_agent = any(one.agent and one.agent == one.unit for one in units)
    for row in (row for row in labels if series.of(row) is not None):
        unit = row.unit or (row.agent if by_agent else None)
        given[row.criterion or (unit and sole_criterion(metric)), row.trajectory, unit].append(row)

    def labelled(name: str | None, found: Sequence[_Pull]) -> LabelledScores:
        items = grouped(found, lambda one: (name, one.trajectory, one.unit))
        drawn = [given.get(item, []) for item in items]
        return LabelledScores(
            scores=[fmean(one.score for one in own) for own in items.values()],
            labels=[fmean([series.of(row) or 0 for row in own] or [nan]) for own in drawn],
            scenarios=[own[0].cluster for own in items.values()],
            weights=[1 / (own[0].sampling_probability or 1) if own else 1.0 for own in drawn],
            pulls=[sum(one.pull for one in own) for own in items.values()],
        )

    episodes, bounds = per_trajectory(counted or ratings), series.scale.bounds
    scores, clusters = scores_by_item(ratings), {item_of(row): row.cluster for row in ratings}
    whole = [_Pull(item[1], None, clusters[item], fmean(own), 1) for item, own in scores.items()]
    by_whole = Correction.of(*episodes, {"": labelled(None, whole)}, bounds=bounds)
    if not any(criterion for criterion, _, _ in given):
        return by_whole
    pulls = _pulls(metric, series, ratings, units, answered)
    answers = {name * bool(metric.checklist): labelled(name, own) for name, own in pulls.items()}
    by_unit = Correction.of(
        *episodes, answers, bounds=bounds, answer_bounds=(0, 1) if metric.checklist else bounds
    )
    only_whole = by_unit.mean().value is None and by_whole.mean().value is not None
    return by_whole if only_whole else by_unit


def sole_criterion(metric: Metric) -> str | None:
    """What a label of a unit is about where it names no criterion."""
    asked = [one.name for one in metric.criteria if not one.fact]
    return asked[0] if len(asked) == 1 else None


class _Pull(NamedTuple):
    """An answer, and how far its trajectory's score moves where it is higher by 1."""

    trajectory: str
    unit: str | None
    cluster: str
    score: float
    pull: float


def _pulls(
    metric: Metric,
    series: Series,
    ratings: Sequence[Rating | BriefRating],
    units: Sequence[Rating],
    answered: Answered,
) -> dict[str, list[_Pull]]:
    """By criterion, without the facts. A score is linear in its answers, so these are exact."""
    calls = [call[0] for call in split_calls(ratings) if call_status(call) == "ok"]
    repeats = Counter(call.trajectory for call in calls)
    good = grouped((u for u in units if u.status == "ok"), lambda u: (u.trajectory, u.repeat))
    found: dict[str, list[_Pull]] = defaultdict(list)
    for call in calls:
        key = call.trajectory, call.repeat
        rows = grouped(good.get(key, ()), lambda one: one.criterion)
        shares = answered.get(key) or {one: 1 for one in metric.criteria if one.name in rows}
        zeros = dict.fromkeys(shares, 0.0)
        for one, share in shares.items():
            slope = score_of(metric, zeros | {one: share}) - score_of(metric, zeros)
            for row in (row for row in rows.get(one.name, ()) if row.method != COMPUTED):
                pull = slope / len(rows[one.name]) / repeats[call.trajectory]
                score = series.of(row) or 0
                found[one.name].append(_Pull(call.trajectory, row.unit, call.cluster, score, pull))
    return found


def _filled_mean(ratings: Sequence[Rating | BriefRating], fill: float, scale: MetricKind) -> float:
    marks = (row if isinstance(row, BriefRating) else BriefRating.of(row) for row in ratings)
    filled = [m._replace(status="ok", score=fill) if m.status == "failed" else m for m in marks]
    mean = scenario_mean(*per_trajectory(filled), bounds=scale.bounds)
    assert mean.value is not None  # There is a failed rating, and so a filled score.
    return mean.value
