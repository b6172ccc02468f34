"""What the two town simulators share: activities, conversations and thoughts become events."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from judgekit.trajectory.whereabouts import fold


class Activity(NamedTuple):
    """A deed, which lasts until the agent's next one, or a thought."""

    time: datetime
    agent: str
    text: str
    place: str | None = None
    """Without one, the agent stays where it was."""


class TownConversation(NamedTuple):
    """Each line is said to all the other people."""

    time: datetime
    people: Sequence[str]
    lines: Sequence[tuple[str, str]]


def town_events(
    activities: Iterable[Activity],
    conversations: Iterable[TownConversation],
    thoughts: Iterable[Activity],
    *,
    end: datetime,
) -> list[dict[str, Any]]:
    """In order of time. `end` is that of the recording."""
    events: list[dict[str, Any]] = []
    current: dict[str, dict[str, Any]] = defaultdict(dict)
    by_agent = sorted(activities, key=lambda activity: activity.agent)
    items: list[Activity | TownConversation] = [*by_agent, *conversations]
    for item in sorted(items, key=lambda item: item.time):
        if isinstance(item, TownConversation):
            for speaker, text in item.lines:
                others = [name for name in item.people if name != speaker]
                said = {"kind": "say", "actor": speaker, "text": text, "start": item.time}
                events.append(said | {"to": others, "location": current[speaker].get("location")})
            continue
        last = current[item.agent]
        place = item.place or last.get("location")
        if (last.get("text"), last.get("location")) != (item.text, place):
            last["end"] = item.time
            act = {"kind": "act", "actor": item.agent, "text": item.text, "start": item.time}
            current[item.agent] = act | {"location": place, "end": end}
            events.append(current[item.agent])
    return sorted([*events, *_new_thoughts(thoughts)], key=itemgetter("start"))


def _new_thoughts(thoughts: Iterable[Activity]) -> Iterator[dict[str, Any]]:
    """One for each agent and moment. What it has already thought that day is left out."""
    seen = set()
    moments = defaultdict(list)
    for time, agent, text, _ in sorted(thoughts, key=lambda thought: thought[:2]):
        words = text.strip().rstrip(".")
        if words and (key := (agent, time.date(), fold(words))) not in seen:
            seen.add(key)
            moments[time, agent].append(words)
    for (time, agent), texts in moments.items():
        yield {"kind": "think", "actor": agent, "text": "; ".join(texts), "start": time}
