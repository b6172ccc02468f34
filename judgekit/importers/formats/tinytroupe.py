"""TinyTroupe. One cache, or one saved agent, is one trajectory.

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

from judgekit.files.models import Name
from judgekit.importers.record import ForeignModel, Imported, Record, under
from judgekit.importers.source import Source
from judgekit.importers.values import as_text, dig, filled, has_keys
from judgekit.trajectory.scenario import Moment
from judgekit.trajectory.secrets import without_secrets

# Early releases put this into every agent's head before each action.
_NUDGE = "I will now act a bit, and then issue DONE."
_LABELS = {
    "CONVERSATION": "",
    "THOUGHT": "Given the thought: ",
    "INTERNAL_GOAL_FORMULATION": "Given the goal: ",
}


def recognises(source: Source) -> bool:
    for value in source.samples:
        if isinstance(value, list) and any(map(_has_snapshot, value[:10])):
            return True
        kinds = (dig(value, "type"), dig(value, "json_serializable_class_name"))
        if has_keys(value, "episodic_memory") and "TinyPerson" in kinds:
            return True
    return False


def read(source: Source) -> Iterator[Imported]:
    for record in source.records():
        people = _people(record)
        if not (events := _Memories(people).events()):
            raise record.error("no agent remembers anything. Run the simulation first.")
        agents = [person.agent() for person in people]
        yield record.imported(system="tinytroupe", agents=agents, events=events)


def _has_snapshot(entry: Any) -> bool:
    state = entry[3] if isinstance(entry, list) and len(entry) == 4 else None
    return has_keys(state, "agents", "environments")


class _Action(ForeignModel):
    type: Name
    content: Any = None
    target: Any = None

    def event(self, actor: str) -> dict[str, Any] | None:
        text, target = _shown_text(self.content), _shown_text(self.target).strip()
        if self.type == "THINK":
            return {"kind": "think", "actor": actor, "text": text}
        if self.type == "DONE" and not text.strip():
            return None
        event = {"actor": actor, "to": [target] if target else []}
        if self.type == "TALK":
            return event | {"kind": "say", "text": text}
        return event | {"kind": "act", "text": f"{self.type}: {text}" if text else self.type}


class _Stimulus(ForeignModel):
    type: Name
    content: Any = None
    source: str | None = None

    def event(self, perceiver: str) -> dict[str, Any]:
        source = (self.source or "").strip()
        text = _LABELS.get(self.type, f"{self.type}: ") + _shown_text(self.content)
        actor = None if source in ("", perceiver) else source
        return {"kind": "observe", "actor": actor, "text": text}


class _MemoryEpisode(ForeignModel):
    content: Any
    action: _Action | None = under("content.action")
    actions: tuple[_Action, ...] = under("content.actions", default=())
    stimuli: tuple[_Stimulus, ...] = under("content.stimuli", default=())
    simulation_timestamp: Moment | None = None

    def items(self) -> list[_Action | _Stimulus]:
        if self.model_fields_set.isdisjoint(("action", "actions", "stimuli")):
            return [_Stimulus(type="NOTE", content=self.content)]
        return [*self.stimuli, *filter(None, self.actions or [self.action])]


class _EpisodicMemory(ForeignModel):
    memory: tuple[_MemoryEpisode, ...] = ()
    episodic_buffer: tuple[_MemoryEpisode, ...] = ()


class _TinyPerson(ForeignModel):
    name: Name = under("name", "persona.name", default=...)
    persona: dict[str, Any] = under("_persona", "persona", "_configuration", default={})
    episodic_memory: _EpisodicMemory

    def episodes(self) -> Iterator[tuple[_Action | _Stimulus, Moment | None]]:
        for episode in (*self.episodic_memory.memory, *self.episodic_memory.episodic_buffer):
            yield from ((item, episode.simulation_timestamp) for item in episode.items())

    def agent(self) -> dict[str, Any]:
        # Early releases kept the agent's final state in the persona, as `current_goals` and such.
        traits = (
            f"{key}: {as_text(value)}"
            for key, value in without_secrets(self.persona).items()
            if value and key != "name" and not key.startswith(("current_", "currently_"))
        )
        return {"name": self.name, "persona": "; ".join(traits) or None}


class _World(ForeignModel):
    agents: tuple[_TinyPerson, ...] = ()


class _Snapshot(ForeignModel):
    agents: tuple[_TinyPerson, ...]
    environments: tuple[_World, ...] = ()


def _people(record: Record) -> list[_TinyPerson]:
    if isinstance(record.value, dict):
        if "episodic_memory" not in record.value:
            raise record.error("this agent has no memory. Save it with include_memory=True.")
        return [record.validate(_TinyPerson)]
    # Work done in parallel is a mapping of outputs, with no snapshot.
    entries = [entry for entry in record.items() if not isinstance(entry.value, dict)]
    if not entries or not _has_snapshot(entries[-1].value):
        problem = "expected a cache entry: a list whose fourth item has agents and environments."
        raise (entries[-1] if entries else record).error(problem)
    last = entries[-1]
    if any(record.value[last.item :]) and last.item:
        raise last.error("work follows this last snapshot. Save the cache after a step.")
    snapshot = last.holding(last.value[3]).validate(_Snapshot)
    housed = (person for world in snapshot.environments for person in world.agents)
    return list({person.name: person for person in (*housed, *snapshot.agents)}.values())


@dataclass(kw_only=True, eq=False)
class _MemoryNode:
    """An event, or with none a point in a memory that only orders the others."""

    time: datetime | None
    event: dict[str, Any] | None = None
    hearers: list[str] = field(default_factory=list)
    later: list["_MemoryNode"] = field(default_factory=list)


class _Memories:
    """Matches what each agent heard with what the others said."""

    def __init__(self, people: Sequence[_TinyPerson]) -> None:
        self._people = {person.name: person for person in people}
        self._actions: dict[str, list[_MemoryNode]] = defaultdict(list)
        self._talks: dict[tuple[str | None, str], list[_MemoryNode]] = defaultdict(list)
        self._outside: dict[object, _MemoryNode] = {}
        for person in people:
            for item, time in person.episodes():
                if isinstance(item, _Action):
                    node = _MemoryNode(time=time, event=item.event(person.name))
                    self._actions[person.name].append(node)
                    if item.type == "TALK":
                        self._talks[person.name, _shown_text(item.content)].append(node)

    def events(self) -> list[dict[str, Any]]:
        chains = [list(self._chain(person)) for person in self._people.values()]
        for earlier, later in (pair for chain in chains for pair in pairwise(chain)):
            earlier.later.append(later)
        nodes = _in_order(list(dict.fromkeys(node for chain in chains for node in chain)))
        return [n.event | filled({"start": n.time, "to": n.hearers}) for n in nodes if n.event]

    def _chain(self, person: _TinyPerson) -> Iterator[_MemoryNode]:
        actions = iter(self._actions[person.name])
        unheard: dict[tuple[str | None, str], Iterator[_MemoryNode]] = {}
        seen: Counter[object] = Counter()
        for item, time in person.episodes():
            if isinstance(item, _Action):
                yield next(actions)
                continue
            words = (item.source, _shown_text(item.content))
            if words not in unheard:
                unheard[words] = self._audible(words, person.name)
            if item.type == "CONVERSATION" and (talk := next(unheard[words], None)):
                talk.hearers.append(person.name)
                talk.later.append(hearing := _MemoryNode(time=time))
                yield hearing
            elif item.content != _NUDGE:
                # A broadcast is in every memory, and is one event.
                seen[key := (item.type, words, time)] += 1
                new = _MemoryNode(time=time, event=item.event(person.name))
                node = self._outside.setdefault((key, seen[key]), new)
                node.hearers.append(person.name)
                yield node

    def _audible(self, words: tuple[str | None, str], hearer: str) -> Iterator[_MemoryNode]:
        """The world delivers to the target alone, or to everyone if it knows no such agent."""
        for talk in self._talks.get(words, ()):
            targets = self._people.keys() & (talk.event["to"] if talk.event else ())
            if not targets or hearer in targets:
                yield talk


def _in_order(nodes: list[_MemoryNode]) -> Iterator[_MemoryNode]:
    """Each node after those it follows, else by time. Not graphlib: memories may contradict."""
    numbers = {node: number for number, node in enumerate(nodes)}
    waiting = Counter(later for node in nodes for later in node.later)

    def rank(node: _MemoryNode) -> tuple[bool, datetime, int]:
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


def _shown_text(value: Any) -> str:
    """Content may be any data, and a judge is to read it."""
    return as_text(value if isinstance(value, str) else without_secrets(value))
