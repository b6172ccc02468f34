"""Cuts a run's ratings by agent, criterion, scenario, model or a key of the metadata."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from types import MappingProxyType
from typing import NamedTuple

from judgekit.errors import InputError
from judgekit.judges.checklist import combined
from judgekit.judges.protocol import Judgment, UnitJudgment
from judgekit.metrics.ordinal import SHARE
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, grouped, item_of
from judgekit.ratings.rows import BriefRating, Reading, UnitCounts
from judgekit.summary.units import Answer, Answers, Call
from judgekit.trajectory.events import AGENT_MODELS
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.names import meant
from judgekit.trajectory.units import Unit

AGENT, CRITERION, SCENARIO, MODEL = "agent", "criterion", "scenario", "model"
ALWAYS = AGENT, CRITERION, SCENARIO
NO_VALUE, ALL_SYSTEMS = "(none)", "(all)"


class Traits(NamedTuple):
    """What a trajectory can be cut by."""

    values: Mapping[str, str]
    """Of the keys that were asked for."""
    agents: Sequence[str]
    models: Mapping[str, str]
    """By agent."""


class Part(NamedTuple):
    """A slice's rows, and the metric that they are ratings of."""

    metric: Metric
    rows: list[BriefRating]
    lacking: Mapping[str, set[str]] = MappingProxyType({})
    """By system, the criteria that have answers only outside it."""
    answer: str | None = None
    """Where the ratings are shares of one answer."""


def traits_of(trajectories: Iterable[Trajectory], by: Sequence[str]) -> dict[Item, Traits]:
    """Raises `InputError` for a key that none of them has."""
    known = dict.fromkeys(ALWAYS)
    found: dict[Item, Traits] = {}
    for one in trajectories:
        values = {
            key: value if isinstance(value, str) else json.dumps(value)
            for key, value in (one.metadata | {SCENARIO: one.scenario_id}).items()
            if isinstance(value, str | int | float)
        }
        given = one.metadata.get(AGENT_MODELS)
        models = {a: str(m) for a, m in given.items() if m} if isinstance(given, dict) else {}
        known |= dict.fromkeys([*[MODEL] * bool(models), *values])
        asked = {key: values[key] for key in by if key in values}
        found[one.system, one.id, None] = Traits(asked, one.agent_names, models)
    for key in by:
        if key not in known:
            hint = f" No trajectory has `{AGENT_MODELS}` in its metadata." * (key == MODEL)
            raise InputError(
                f"There is no {key!r} to group by.{hint} Choose from: {', '.join(known)}."
            )
    return found


def cut(key: str, whole: Part, answers: Answers, traits: Mapping[Item, Traits]) -> dict[str, Part]:
    """One judge's ratings on one metric, by the key's values."""
    metric = whole.metric
    if key == CRITERION:
        names = [one.name for one in metric.criteria]
        parts = _of_units(whole, answers, lambda _, one: one.criterion, lambda _: names, _alone)
        return {name: parts[name]._replace(lacking={}) for name in names if name in parts}

    def whose(item: Item, agent: str | None) -> str | None:
        if agent is None or key == AGENT or item not in traits:
            return agent if key == AGENT else None
        models = traits[item].models
        return models.get(meant(agent, models), NO_VALUE)

    def value(row: BriefRating) -> str:
        own = traits.get(item_of(row))
        return (own and own.values.get(key)) or NO_VALUE

    def everyone(item: Item) -> set[str | None]:
        return {whose(item, agent) for agent in traits[item].agents} if item in traits else set()

    if key == AGENT or (key == MODEL and any(one.models for one in traits.values())):
        parts = _of_units(whole, answers, lambda item, one: whose(item, one.agent), everyone)
    else:
        parts = {name: whole._replace(rows=own) for name, own in grouped(whole.rows, value).items()}
    return dict(sorted(parts.items()))


def _alone(metric: Metric, name: str) -> Part:
    """A checklist's criterion as a metric, whose score is the share that passes."""
    for one in metric.checklist:
        if one.name == name:
            passing = one.model_copy(update={"expect": one.expect == metric.higher_is_better})
            own = {"checklist": (passing,), "scale": SHARE, "higher_is_better": True}
            return Part(metric.model_copy(update=own), [], answer="yes" if passing.expect else "no")
    return Part(metric, [])


def _of_units(
    whole: Part,
    answers: Answers,
    value: Callable[[Item, Answer], str | None],
    every: Callable[[Item], Iterable[str | None]],
    empty: Callable[[Metric, str], Part] = lambda metric, _: Part(metric, []),
) -> dict[str, Part]:
    """Each rating made anew from some of its units, by the code that made it from all."""
    parts: dict[str, Part] = {}

    def part(name: str) -> Part:
        if name not in parts:
            parts[name] = empty(whole.metric, name)
        return parts[name]

    lost: list[BriefRating] = []
    answered: dict[str, dict[str | None, set[str]]] = defaultdict(lambda: defaultdict(set))
    for row in whole.rows:
        item = item_of(row)
        if row.agent:  # A rating of one agent is its own unit.
            unit = Answer(row.metric, row.agent, row.agent, row.status, None, None, None)
            part(value(item, unit) or NO_VALUE).rows.append(row)
            continue
        groups = grouped(answers.get(Call.of(row), ()), partial(value, item))
        if not groups and row.status != "ok":
            lost.append(row)
        for name, own in groups.items():
            answered[str(row.system)][name] |= {one.criterion for one in own if one.status == "ok"}
            if name is not None:
                part(name).rows.append(_rated(part(name).metric, row, own))
    # A crashed episode has no units, and must not vanish from the slices that it belongs to.
    for row in lost if parts else ():
        for name in filter(None, every(item_of(row))):
            part(name).rows.append(row)
    known = {system: set().union(*own.values()) for system, own in answered.items()}
    for name, found in parts.items():
        lacking = {s: known[s] - own[name] for s, own in answered.items() if own[name]}
        parts[name] = found._replace(lacking=lacking)
    return parts


def _rated(metric: Metric, row: BriefRating, own: Sequence[Answer]) -> BriefRating:
    def judged(one: Answer) -> UnitJudgment:
        given = Judgment(status=one.status, score=one.score, label=one.label, error=one.error)
        return UnitJudgment(criterion=one.criterion, unit=Unit(), judgment=given, missed=None)

    found = combined(metric, list(map(judged, own)))
    counts = UnitCounts(
        total=len(own),
        judged=len(own),
        failed=sum(one.status == "failed" for one in own),
        not_applicable=sum(one.status == "not_applicable" for one in own),
    )
    reading: Reading = "passages" if any(one.in_passages for one in own) else "whole"
    rating = row._replace(status=found.status, score=found.score, label=found.label)
    return rating._replace(reading=reading, units=counts, shares=found.distribution, facts=())
