"""Has a judge answer a metric unit by unit, and combines the answers into its rating."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from math import fsum
from statistics import fmean

from judgekit.errors import listing
from judgekit.judges.protocol import Judge, Judgment, Request, UnitJudgment, checked, rate_units
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.rubric import Metric
from judgekit.ratings.rows import COMPUTED, UnitCounts
from judgekit.trajectory.attendance import attendance_lines
from judgekit.trajectory.computed import FACTS
from judgekit.trajectory.units import Unit, sampled, units_of

FAILURE_LIMIT = 0.05
"""The share of a criterion's units that may fail. The rest stand for them.

By default a policy allows a judge the same share of failed ratings.
"""
_MOST_EVIDENCE = 10


async def rate(judge: Judge, request: Request) -> Judgment:
    """The judge's checked answer to any metric."""
    metric = request.metric
    if not metric.has_units or (metric.has_overall_question and not takes_units(judge, metric)):
        return checked(await judge.rate(request), metric)
    found = {scope: units_of(request.view, scope) for scope in metric.scopes}
    asked = [
        (criterion, unit)
        for criterion in metric.criteria
        for unit in _chosen(found[str(criterion.scope)], criterion, metric)
    ]
    requests = [_about(request, *pair) for pair in asked if not pair[0].fact]
    answers = iter(await rate_units(judge, requests))
    judged = [
        _judged(
            metric, one, unit, _computed(request, one.fact, unit) if one.fact else next(answers)
        )
        for one, unit in asked
    ]
    counts = UnitCounts(
        total=sum(len(found[str(one.scope)]) for one in metric.criteria),
        judged=len(judged),
        failed=sum(one.judgment.status == "failed" for one in judged),
        not_applicable=sum(one.judgment.status == "not_applicable" for one in judged),
    )
    return replace(combined(metric, judged), units=counts, parts=tuple(judged))


def takes_units(judge: Judge, metric: Metric | None = None) -> bool:
    """Whether it answers a checklist's criteria where it could be asked one overall question."""
    said = getattr(judge, "by_unit", False)
    return bool(metric is None or said(metric)) if callable(said) else bool(said)


def _chosen(units: Sequence[Unit], criterion: Criterion, metric: Metric) -> Sequence[Unit]:
    return units if criterion.fact else sampled(units, metric.sample)


def _about(request: Request, criterion: Criterion, unit: Unit) -> Request:
    metric = request.metric.asking(criterion, unit.asked(criterion.question))
    if criterion.lookback is not None:
        unit = replace(unit, lookback=criterion.lookback)
    return replace(request, metric=metric, agent=unit.agent, unit=unit, criterion=criterion)


def _computed(request: Request, fact: str, unit: Unit) -> Judgment:
    answer = FACTS[fact].answer(request.view, unit)
    if isinstance(answer, str):
        return replace(Judgment.not_applicable(answer), method=COMPUTED)
    rows = [unit.attendance] if unit.attendance else []
    why = next(attendance_lines(rows, request.view.facts.recording), None)
    return Judgment(score=float(answer), method=COMPUTED, reasoning=why)


def _judged(metric: Metric, criterion: Criterion, unit: Unit, judgment: Judgment) -> UnitJudgment:
    missed = metric.is_miss(criterion, judgment.score)
    return UnitJudgment(criterion=criterion.name, unit=unit, judgment=judgment, missed=missed)


def combined(metric: Metric, judged: Sequence[UnitJudgment]) -> Judgment:
    answered: dict[Criterion, list[UnitJudgment]] = {}
    for criterion in metric.criteria:
        own = [one for one in judged if one.criterion == criterion.name]
        good = [one for one in own if one.judgment.status == "ok"]
        failed = [one.judgment.error for one in own if one.judgment.status == "failed"]
        if len(failed) > FAILURE_LIMIT * (asked := len(failed) + len(good)):
            return Judgment.failed(
                f"{len(failed)} of {asked} units of {criterion.name} failed: {failed[0]}"
            )
        if good:
            answered[criterion] = good
    if not answered:
        lack = f"the trajectory has no {' and no '.join(metric.scopes).replace('_', ' ')}"
        return Judgment.not_applicable(str(judged[0].judgment.error) if judged else lack)
    answers = [one for own in answered.values() for one in own]
    if metric.checklist:
        means = {c: fmean(one.judgment.score or 0 for one in own) for c, own in answered.items()}
        pooled = Judgment(score=score_of(metric, means))
    else:
        pooled = Judgment(**metric.scale.pool([one.judgment for one in answers])._asdict())
    cited = (quote for one in answers if one.missed for quote in one.judgment.evidence)
    readings = {one.judgment.reading for one in answers}
    absent = {member for one in answers for member in one.judgment.absent or ()}
    return replace(
        pooled,
        absent=tuple(sorted(absent)) or None,
        method=COMPUTED if metric.is_computed else "units",
        reasoning=" ".join(_accounts(answered)),
        evidence=tuple(islice(dict.fromkeys(cited), _MOST_EVIDENCE)),
        reading=next((one for one in ("windows", "passages") if one in readings), "whole"),
    )


def score_of(metric: Metric, means: Mapping[Criterion, float]) -> float:
    """A trajectory's score, from the mean answer to each criterion that applies."""
    if not metric.checklist:
        return fsum(means.values())
    share = fsum(one.weight * (mean if one.expect else 1 - mean) for one, mean in means.items())
    return metric.scale.min + metric.scale.span * min(share / fsum(one.weight for one in means), 1)


def _accounts(answered: dict[Criterion, list[UnitJudgment]]) -> Iterator[str]:
    for criterion, own in answered.items():
        missed = [one.unit.title or "the trajectory" for one in own if one.missed]
        if own[0].missed is None:
            yield f"{criterion.name}: {len(own)} answered."
        else:
            misses = f"; missed: {listing(missed, 3)}" if missed else ""
            yield f"{criterion.name}: {len(own) - len(missed)} of {len(own)} pass{misses}."
