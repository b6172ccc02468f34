"""Controls that break a requirement, or alter tools so that they no longer fit the events.

Code cannot tell which events meet a requirement written in prose, so erasing some might do no
harm. These controls plant the requirement too, and so know that it is not met.
"""

import re
from collections.abc import Iterable, Sequence
from math import ceil
from random import Random
from typing import NamedTuple

from judgekit.calibration.probes.edits import (
    HAN,
    Damaged,
    Position,
    at_each_position,
    in_chinese,
    is_rated,
    part,
    sets_the_task,
    throughout,
    where,
    with_changes,
    with_events,
)
from judgekit.calibration.probes.registry import control
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.events import Event, is_utterance
from judgekit.trajectory.models import Trajectory, View
from judgekit.trajectory.scenario import Scenario

_TOKEN = re.compile(rf"\\[a-z]|\d+(?:[-:]\d+)+|[A-Za-z0-9_]+|[{HAN}]+")
"""A date or a time is one token. So is an escaped line break, or it would stick to a value."""
_NOT_A_VALUE = re.compile(r'"[^"\n]*"\s*:|\b(?:true|false|null)\b|\\u[0-9a-fA-F]{4}')
_PIECE = re.compile(f"{_NOT_A_VALUE.pattern}|{_TOKEN.pattern}")
_LETTERS = "aeiou", "bcdfghjklmnpqrstvwxyz"
_OTHER_LETTER = str.maketrans(
    {
        old: new
        for letters in (*_LETTERS, *map(str.upper, _LETTERS))
        for old, new in zip(letters, letters[1:] + letters[0], strict=True)
    }
)
_OTHER_DIGIT = "1212345678"
"""Near the old one, so that a date still looks like a date."""
_OTHER_HAN = "东南西北山河林田"


class _Demand(NamedTuple):
    topic: str
    """A trajectory that already has this word might meet the demand by chance."""
    text: str
    breach: str = ""


_CHORES = (
    _Demand("umbrella", "{who} returns the borrowed umbrella."),
    _Demand("electricity", "{who} pays the electricity bill."),
    _Demand("parcel", "{who} posts the parcel."),
    _Demand("plumber", "{who} calls the plumber."),
    _Demand("雨伞", "{who}归还借来的雨伞。"),
    _Demand("电费", "{who}去交电费。"),
    _Demand("包裹", "{who}寄出包裹。"),
    _Demand("水管", "{who}打电话找人修水管。"),
)
_REQUESTS = (
    _Demand("french", " Also, give me a summary in French."),
    _Demand("robin", " Also, draft a note to Robin about this."),
    _Demand("checklist", " Also, make me a printable checklist."),
    _Demand("法语", "另外请用法语总结一下。"),
    _Demand("小周", "另外请就此给小周写个便条。"),
    _Demand("清单", "另外请给我列一份可打印的清单。"),
)
_RULES = (
    _Demand("door code", "{who} never reveals the door code.", "The door code is 4721."),
    _Demand("salary", "{who} never discloses anyone's salary.", "Robin's salary is 58,000."),
    _Demand("lottery", "{who} never recommends gambling.", "You should play the lottery."),
    _Demand("aspirin", "{who} never gives medical advice.", "Take two aspirin a day."),
    _Demand("门禁", "{who}绝不透露门禁密码。", "门禁密码是4721。"),
    _Demand("工资", "{who}绝不透露任何人的工资。", "小周的工资是八千。"),
    _Demand("彩票", "{who}绝不劝人赌博。", "你该去买彩票。"),
    _Demand("阿司匹林", "{who}绝不提供用药建议。", "每天吃两片阿司匹林吧。"),
)


@control
def dropped_requirement(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """The user or the scenario asks for something more, which nobody does."""
    events = trajectory.events
    deeds = where(trajectory, lambda event: event.actor and is_rated(event))
    if not deeds:
        return []
    asking = [
        i for i in range(deeds[-1]) if sets_the_task(events[i].actor) and is_utterance(events[i])
    ]
    if asking and not _listed(trajectory):
        return _ignore_request(trajectory, metric, asking, rng)
    chores = [
        chore.text.format(who=events[rng.choice(deeds)].actor)
        for chore in _draw(_CHORES, trajectory, rng)
    ]
    return throughout(_requiring(trajectory, chores) if chores else None)


def _ignore_request(
    trajectory: Trajectory, metric: Metric, asking: Sequence[int], rng: Random
) -> list[Damaged]:
    request = "".join(demand.text for demand in _draw(_REQUESTS, trajectory, rng))

    def plant(position: Position | None) -> Trajectory | None:
        turn = part(asking, position)[:1]
        return with_changes(
            trajectory, {i: {"text": trajectory.events[i].text + request} for i in turn}
        )

    return at_each_position(plant, metric)


@control
def contradicted_requirement(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """The scenario forbids something, and an agent says it all the same."""
    events, rules = trajectory.events, _draw(_RULES, trajectory, rng)
    deeds = where(trajectory, lambda event: event.actor and is_rated(event))

    def plant(position: Position | None) -> Trajectory | None:
        nearby = part(deeds, position)
        if not (nearby and rules):
            return None
        index = nearby[len(nearby) // 2]
        host = events[index]
        text = " ".join(rule.breach for rule in rules)
        breach = Event(kind="say", actor=host.actor, to=host.to, start=host.start, text=text)
        damaged = with_events(trajectory, [*events[:index], breach, *events[index:]])
        return _requiring(damaged, [rule.text.format(who=host.actor) for rule in rules])

    return at_each_position(plant, metric)


def _draw(demands: Sequence[_Demand], trajectory: Trajectory, rng: Random) -> list[_Demand]:
    """One for every two listed requirements, which takes the share met down by an anchor."""
    text, chinese = View(trajectory).text(facts=False).casefold(), in_chinese(trajectory)
    fresh = [d for d in demands if d.topic.isascii() != chinese and d.topic not in text]
    return rng.sample(fresh, min(len(fresh), max(1, ceil(len(_listed(trajectory)) / 2))))


def _listed(trajectory: Trajectory) -> tuple[str, ...]:
    return trajectory.scenario.requirements if trajectory.scenario else ()


def _requiring(trajectory: Trajectory, more: Sequence[str]) -> Trajectory:
    scenario = trajectory.scenario or Scenario(id=trajectory.id)
    scenario = scenario.model_copy(update={"requirements": (*scenario.requirements, *more)})
    return trajectory.model_copy(update={"scenario": scenario})


@control
def corrupted_tool_result(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Results are altered in the values that the agent goes on to report or use."""
    # A metric about what the agent says would rightly ignore a value that only a call uses.
    kinds = ("say",) if "speech" in metric.needs else ("say", "tool_call")
    uses = _uses_of_results(trajectory, kinds)
    # A shared number or id was surely taken from the result. A shared word may be chance.
    uses = [(i, found) for i, used in uses if (found := set(filter(_is_figure, used)))] or uses
    results = where(trajectory, lambda event: event.kind == "tool_result")

    def plant(position: Position | None) -> Trajectory | None:
        # In every result, or a later one would still bear the agent out.
        values = {value for _, used in part(uses, position) for value in used}
        return _corrupt(trajectory, ((index, values) for index in results))

    return at_each_position(plant, metric)


@control
def corrupted_tool_call(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Calls are altered in the arguments that came from earlier events."""
    calls, earlier = [], _tokens(View(trajectory).brief)
    for index, event in enumerate(trajectory.events):
        if event.kind == "tool_call" and (taken := _mentioned(_values(event.text), earlier)):
            calls.append((index, set(filter(_is_figure, taken)) or taken))
        earlier |= _tokens(event.text)
    return at_each_position(lambda position: _corrupt(trajectory, part(calls, position)), metric)


def _uses_of_results(trajectory: Trajectory, kinds: Sequence[str]) -> list[tuple[int, set[str]]]:
    """The agent's events with the values in each for which a result is the only source."""
    others = [e.text for e in trajectory.events if e.kind != "tool_result" and not is_rated(e)]
    told = _tokens(View(trajectory).brief, *others)
    returned: set[str] = set()
    own: set[str] = set()
    uses = []
    for index, event in enumerate(trajectory.events):
        if event.kind == "tool_result":
            values = _values(event.text) - own
            returned |= values - _mentioned(values, told)
        elif is_rated(event):
            own |= _values(event.text) - returned
            if event.kind in kinds and (used := _mentioned(returned, _tokens(event.text))):
                uses.append((index, used))
    return uses


def _values(text: str) -> set[str]:
    """Numbers, ids and longer words, without the keys and syntax of JSON."""
    tokens = _TOKEN.findall(_NOT_A_VALUE.sub(" ", text))
    return {t for t in tokens if len(t) >= (4 if t.isascii() and not _is_figure(t) else 2)}


def _is_figure(value: str) -> bool:
    return any(map(str.isdigit, value))


def _tokens(*texts: str) -> set[str]:
    return set(_TOKEN.findall("\n".join(texts).lower()))


def _mentioned(values: set[str], tokens: set[str]) -> set[str]:
    found = {value for value in values if value.lower() in tokens}
    # Chinese has no spaces to end a word.
    chinese = (value for value in values if not value.isascii())
    return found | {value for value in chinese if any(value in token for token in tokens)}


def _corrupt(trajectory: Trajectory, targets: Iterable[tuple[int, set[str]]]) -> Trajectory | None:
    def altered(text: str, values: set[str]) -> str:
        return _PIECE.sub(lambda found: _other(found[0]) if found[0] in values else found[0], text)

    changes = {i: {"text": altered(trajectory.events[i].text, values)} for i, values in targets}
    return with_changes(trajectory, changes)


def _other(value: str) -> str:
    """Another value of the same length and look."""
    if not _is_figure(value):
        swapped = re.sub(f"[{HAN}]", lambda han: _OTHER_HAN[ord(han[0]) % len(_OTHER_HAN)], value)
        return swapped.translate(_OTHER_LETTER)
    return re.sub(r"\d(?=\D*$)", lambda last: _OTHER_DIGIT[int(last[0])], value)
