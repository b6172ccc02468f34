"""Controls that spoil what agents say: its order, its speaker, or the words themselves."""

import re
from collections.abc import Mapping, Sequence
from itertools import pairwise
from random import Random
from statistics import fmean
from string import ascii_lowercase

from judgekit.calibration.probes.appointments import broken_schedule, wrong_place
from judgekit.calibration.probes.edits import (
    HAN,
    Changes,
    Damaged,
    Position,
    at_each_position,
    by_actor,
    is_rated,
    part,
    sets_the_task,
    throughout,
    where,
    with_changes,
)
from judgekit.calibration.probes.registry import control
from judgekit.calibration.probes.rename import is_personal, replacer, with_short_forms
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.events import is_utterance
from judgekit.trajectory.models import Trajectory

_FEWEST_TURNS = 4
"""In a third of a dialogue. With fewer, too few of its turns can be spoiled."""
_SHUFFLES = 20

_WORD = re.compile(rf"[{HAN}]|[^\s{HAN}]+")
_FEWEST_WORDS = 8
"""Fewer different words than this may still make sense in another order."""


@control
def shuffled_dialogue(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Each speaker says its own lines in another order, so that they answer the wrong turns."""
    turns = where(trajectory, lambda event: is_utterance(event) and is_rated(event))

    def plant(position: Position | None) -> Trajectory | None:
        speakers = by_actor(trajectory, part(turns, position, least=_FEWEST_TURNS))
        # Two speakers' shuffles can cancel out and leave each answer after its question.
        shuffles = [_shuffle(trajectory, speakers, rng) for _ in range(_SHUFFLES)]
        best = max(shuffles, key=lambda changes: _non_sequiturs(trajectory, changes))
        return with_changes(trajectory, best) if _non_sequiturs(trajectory, best) else None

    return at_each_position(plant, metric) or _answer_first(trajectory)


def _shuffle(trajectory: Trajectory, speakers: Sequence[Sequence[int]], rng: Random) -> Changes:
    return {
        slot: {"text": trajectory.events[source].text}
        for own in speakers
        for slot, source in zip(own, rng.sample(own, len(own)), strict=True)
    }


def _non_sequiturs(trajectory: Trajectory, changes: Changes) -> int:
    """How many lines follow one that they never followed before."""
    lines = {i: event.text for i, event in enumerate(trajectory.events) if is_utterance(event)}
    after = lines | {index: change["text"] for index, change in changes.items()}
    known = set(pairwise(lines.values()))
    return sum(pair not in known for pair in pairwise(after.values()))


def _answer_first(trajectory: Trajectory) -> list[Damaged]:
    """Where everyone speaks once there is nothing to shuffle but the speakers."""
    events, turns = trajectory.events, where(trajectory, is_utterance)
    if len({events[i].text for i in turns}) < 2 or len(by_actor(trajectory, turns)) < len(turns):
        return []
    changes = {
        slot: events[source].model_dump(include={"actor", "to", "text", "location"})
        for slot, source in zip(turns, reversed(turns), strict=True)
    }
    return throughout(with_changes(trajectory, changes))


@control
def looping_dialogue(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Each speaker says one line again and again."""
    turns = where(trajectory, lambda event: is_utterance(event) and is_rated(event))

    def plant(position: Position | None) -> Trajectory | None:
        changes: Changes = {}
        for own in by_actor(trajectory, part(turns, position, least=_FEWEST_TURNS)):
            lines = [trajectory.events[index].text for index in own]
            mean = fmean(map(len, lines))
            _, usual = min((abs(len(line) - mean), at) for at, line in enumerate(lines))
            changes |= {index: {"text": lines[usual]} for index in own}
        return with_changes(trajectory, changes)

    return at_each_position(plant, metric)


@control
def swapped_roles(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Pairs of agents with different briefs exchange all that they say and do."""
    partner = _partners(_briefs(trajectory), rng)
    if not partner:
        return []
    # People's names are exchanged in text too, or agents would greet themselves.
    names = {old: new for old, new in partner.items() if is_personal(old) and is_personal(new)}
    rename = replacer(with_short_forms(names)) if names else str
    changes = {
        index: {
            "actor": event.actor and partner.get(event.actor, event.actor),
            "to": tuple(partner.get(name, name) for name in event.to),
            "text": rename(event.text),
        }
        for index, event in enumerate(trajectory.events)
    }
    return throughout(with_changes(trajectory, changes))


def _briefs(trajectory: Trajectory) -> dict[str, str]:
    """What each agent is meant to be, without its name. User and assistant are roles already."""
    roles = trajectory.scenario.roles if trajectory.scenario else {}
    personas = {agent.name: agent.persona or agent.goal for agent in trajectory.agents}
    return {
        name: (roles.get(name) or personas.get(name) or "").replace(name, "")
        or (name if sets_the_task(name) or name.casefold() == "assistant" else "")
        for name in trajectory.agent_names
    }


def _partners(briefs: Mapping[str, str], rng: Random) -> dict[str, str]:
    waiting = rng.sample(list(briefs), len(briefs))
    # Those with a brief pair off first, since such a swap spoils two parts.
    waiting.sort(key=lambda name: not briefs[name])
    partner: dict[str, str] = {}
    while waiting:
        one = waiting.pop(0)
        if other := next((name for name in waiting if briefs[name] != briefs[one]), None):
            waiting.remove(other)
            partner |= {one: other, other: one}
    return partner


@control
def garbled(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Nobody knows what the metric looks at, so times, places and words are all spoiled."""
    for damage in (broken_schedule, wrong_place):
        if results := damage(trajectory, metric, rng):
            trajectory, _ = rng.choice(results)
    return throughout(with_changes(trajectory, _word_salad(trajectory, rng)))


def _word_salad(trajectory: Trajectory, rng: Random) -> Changes:
    """The agents' words, dealt out again at random."""
    events = trajectory.events
    texts = {i: events[i].text for i in where(trajectory, is_rated) or range(len(events))}
    words = [word for text in texts.values() for word in _WORD.findall(text)]
    if len(set(words)) < _FEWEST_WORDS:
        return {
            index: {"text": "".join(rng.choices(ascii_lowercase, k=max(3, len(text))))}
            for index, text in texts.items()
        }
    deck = iter(rng.sample(words, len(words)))
    return {index: {"text": _WORD.sub(lambda _: next(deck), text)} for index, text in texts.items()}
