"""The logs of Concordia 2: numbered steps, each with the entities' and a game master's state."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import groupby, takewhile
from typing import Any

from pydantic import Field

from judgekit.errors import listing, warn
from judgekit.files import Name
from judgekit.importers.formats.concordia.store import Store
from judgekit.importers.formats.concordia.story import Story, bare, distinct_lines
from judgekit.importers.record import ForeignModel, dig

_ENTITY = re.compile(r"Entity(?: \[(.*)\])?", re.S)
_ATTEMPT_MEMORY = "[putative_event]"


class Entry(ForeignModel):
    step: int
    entity_name: Name
    entry_type: str
    summary: str = ""
    deduplicated_data: dict[str, Any] = Field(default_factory=dict)


class Log(ForeignModel):
    content_store: dict[str, Any]
    entries: list[Entry]
    game_master_memories: list[str] | None = None


@dataclass(frozen=True, kw_only=True)
class _Step:
    number: str
    entities: list[tuple[str, Any]] = field(default_factory=list)
    game_masters: list[Any] = field(default_factory=list)


def add_log(story: Story, log: Log) -> None:
    store = Store(log.content_store, file=story.file)
    steps, unknown = [], []
    for number, entries in groupby(enumerate(log.entries), key=lambda pair: pair[1].step):
        steps.append(step := _Step(number=str(number)))
        for index, entry in entries:
            data = store.resolve(entry.deduplicated_data, where=f"entries[{index}]")
            state = dig(data, "value") or data
            if entry.entry_type in ("entity", "action"):
                step.entities.append((entry.entity_name, state))
            elif entry.entry_type == "step":
                step.game_masters.append(state)
            else:
                unknown.append(entry.model_dump() | {"deduplicated_data": story.text(data)})
    if unknown:
        # Not events, since a simulation may log its scores this way.
        types = listing(dict.fromkeys(repr(entry["entry_type"]) for entry in unknown))
        warn(f"{story.file}: entries of the unknown type {types} went to metadata.")
        story.metadata["other_entries"] = unknown
    _Narrator(story).tell(steps, log.game_master_memories or [])


def add_page_steps(story: Story, entries: list[dict[str, Any]], memories: list[str]) -> None:
    steps = []
    for entry in entries:
        steps.append(step := _Step(number=story.text(entry.get("Step"))))
        for key, state in entry.items():
            if entity := _ENTITY.fullmatch(key):
                step.entities.append((entity[1] or "Unknown", state))
            elif isinstance(state, dict):
                step.game_masters.append(state)
    _Narrator(story).tell(steps, memories)


class _Narrator:
    """Tells each step as observations, attempts and outcomes, and no echo of an outcome."""

    def __init__(self, story: Story) -> None:
        self._story = story
        self._outcomes: set[str] = set()
        self._observed: set[str] = set()

    def tell(self, steps: Iterable[_Step], memories: list[str]) -> None:
        silent = [step.number for step in steps if not self._step(step)]
        if silent:
            warn(f"{self._story.file}: no action or outcome is logged in step {listing(silent)}.")
        # Without an attempt among the memories, nothing tells where the premise ends.
        before = list(takewhile(lambda memory: _ATTEMPT_MEMORY not in memory, memories))
        if len(before) < len(memories):
            self._story.premise = distinct_lines(before)

    def _step(self, step: _Step) -> bool:
        """Whether anything happened."""
        story, metadata = self._story, {"step": step.number}
        for master in step.game_masters:
            views = dig(master, "make_observation")
            for name, view in views.items() if isinstance(views, dict) else ():
                story.observe(self._news(self._action(view)), to=[name], metadata=metadata)
        attempts, before = [], len(story.events)
        for name, state in step.entities:
            if name not in story.agents:
                story.agents[name] = self._brief(state)
            attempts.append(attempt := self._action(state))
            story.attempt(name, attempt or "[no action logged]", metadata=metadata)
        for master in step.game_masters:
            outcome = self._action(dig(master, "resolve"))
            if bare(outcome) != bare("\n".join(attempts)):
                story.observe(outcome.removeprefix("Event:"), metadata=metadata)
            self._outcomes.update(map(bare, [outcome, *outcome.split("\n")]))
        return len(story.events) > before

    def _action(self, state: Any) -> str:
        return self._story.text(dig(state, "__act__", "Value") or dig(state, "Value"))

    def _news(self, observation: str) -> str:
        lines = observation.split("\n")
        self._observed.update(map(bare, [observation, *lines]))
        return "\n".join(line for line in lines if bare(line) not in self._outcomes)

    def _brief(self, state: Any) -> dict[str, Any]:
        """An agent's goal, and what it knows from before the log, such as formative memories."""
        known = map(bare, self._story.text(dig(state, "__observation__", "Value")).split("\n"))
        persona = distinct_lines(
            line for line in known if line not in self._observed and line not in self._outcomes
        )
        goal = self._story.text(dig(state, "Goal", "Value"))
        return {"persona": persona or None, "goal": goal or None}
