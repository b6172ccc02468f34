"""One timeline from several agents' memories.

Each agent remembers what it did and what it heard, and a whole step shares one timestamp.
So an utterance is matched with its hearings, and nobody answers before hearing the question.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from typing import Any

from judgekit.importers.formats.tinytroupe.state import Action, Person, Stimulus, shown_text

# Early releases put this into every agent's head before each action.
_NUDGE = "I will now act a bit, and then issue DONE."
_LABELS = {
    "CONVERSATION": "",
    "THOUGHT": "Given the thought: ",
    "INTERNAL_GOAL_FORMULATION": "Given the goal: ",
}


@dataclass(kw_only=True, eq=False)
class _Node:
    """An event, or with none a point in a memory that only orders the others."""

    time: datetime | None
    event: dict[str, Any] | None = None
    hearers: list[str] = field(default_factory=list)
    later: list["_Node"] = field(default_factory=list)


def weave(people: Sequence[Person]) -> list[dict[str, Any]]:
    loom = _Loom(people)
    chains = [list(loom.chain(person)) for person in people]
    for chain in chains:
        for earlier, later in pairwise(chain):
            earlier.later.append(later)
    nodes = list(dict.fromkeys(node for chain in chains for node in chain))
    return [
        node.event | {"start": node.time} | ({"to": node.hearers} if node.hearers else {})
        for node in _in_order(nodes)
        if node.event
    ]


class _Loom:
    def __init__(self, people: Sequence[Person]) -> None:
        self._names = {person.name for person in people}
        self._deeds: dict[str, list[_Node]] = defaultdict(list)
        self._talks: dict[tuple[str | None, str], list[_Node]] = defaultdict(list)
        self._outside: dict[object, _Node] = {}
        for person in people:
            for item, time in person.episodes():
                if isinstance(item, Action):
                    node = _Node(time=time, event=_deed(person.name, item))
                    self._deeds[person.name].append(node)
                    if item.type == "TALK":
                        self._talks[person.name, shown_text(item.content)].append(node)

    def chain(self, person: Person) -> Iterator[_Node]:
        deeds = iter(self._deeds[person.name])
        unheard: dict[tuple[str | None, str], Iterator[_Node]] = {}
        seen: Counter[object] = Counter()
        for item, time in person.episodes():
            if isinstance(item, Action):
                yield next(deeds)
                continue
            words = (item.source, shown_text(item.content))
            if words not in unheard:
                unheard[words] = self._audible(words, person.name)
            if item.type == "CONVERSATION" and (talk := next(unheard[words], None)):
                talk.hearers.append(person.name)
                talk.later.append(hearing := _Node(time=time))
                yield hearing
            elif item.content != _NUDGE:
                # A broadcast is in every memory, and is one event.
                seen[key := (item.type, words, time)] += 1
                new = _Node(time=time, event=_perception(person.name, item))
                node = self._outside.setdefault((key, seen[key]), new)
                node.hearers.append(person.name)
                yield node

    def _audible(self, words: tuple[str | None, str], hearer: str) -> Iterator[_Node]:
        """The world delivers to the target alone, or to everyone if it knows no such agent."""
        for talk in self._talks.get(words, ()):
            targets = self._names.intersection(talk.event["to"] if talk.event else ())
            if not targets or hearer in targets:
                yield talk


def _deed(actor: str, action: Action) -> dict[str, Any] | None:
    text, target = shown_text(action.content), shown_text(action.target).strip()
    if action.type == "THINK":
        return {"kind": "think", "actor": actor, "text": text}
    if action.type == "DONE" and not text.strip():
        return None
    event = {"actor": actor, "to": [target] if target else []}
    if action.type == "TALK":
        return event | {"kind": "say", "text": text}
    return event | {"kind": "act", "text": f"{action.type}: {text}" if text else action.type}


def _perception(perceiver: str, stimulus: Stimulus) -> dict[str, Any]:
    source = (stimulus.source or "").strip()
    label = _LABELS.get(stimulus.type, f"{stimulus.type}: ")
    actor = None if source in ("", perceiver) else source
    return {"kind": "observe", "actor": actor, "text": label + shown_text(stimulus.content)}


def _in_order(nodes: list[_Node]) -> Iterator[_Node]:
    """Each node after those it follows, else by time. Not graphlib: memories may contradict."""
    numbers = {node: number for number, node in enumerate(nodes)}
    waiting = Counter(later for node in nodes for later in node.later)

    def rank(node: _Node) -> tuple[bool, datetime, int]:
        time = node.time.replace(tzinfo=None) if node.time else datetime.min
        return waiting[node] > 0, time, numbers[node]

    queue, done = sorted(map(rank, nodes)), set()
    while queue:
        node = nodes[heapq.heappop(queue)[-1]]
        if node not in done:
            done.add(node)
            yield node
            for later in node.later:
                waiting[later] -= 1
                if not waiting[later]:
                    heapq.heappush(queue, rank(later))
