"""From trajectories to a seeded sample of the single decisions in them."""

import os
import random
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Sequence
from datetime import datetime
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

from judgekit.errors import InputError, require_counts, suggest
from judgekit.files.models import digest
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.files.writing import Output, json_line
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.importers.paths import expand, one_or_many
from judgekit.labelling.decisions.records import Decision, answers_folder
from judgekit.trajectory.binding import Scenarios
from judgekit.trajectory.events import Agent, Event
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.names import matched
from judgekit.trajectory.timeline import bullets, counted, moment_text, timeline_entries
from judgekit.trajectory.whereabouts import Clock, fold, in_order_of_time, lies_in

_ENVIRONMENT = (None, "environment", "narrator", "game master")

_MODULES = {"say": "dialogue", "act": "action", "think": "reflection", "tool_call": "tool call"}


class _Point(NamedTuple):
    """A decision before its context is written, which only those that are drawn need."""

    trajectory: Trajectory
    events: Sequence[tuple[int, Event]]
    position: int
    agent: str
    module: str
    scenario: str


def extract_decisions(
    trajectories: Trajectories,
    *,
    out: PathLike,
    size: int = 100,
    seed: int = 0,
    history: int = 30,
    modules: Collection[str] = (),
    agents: Collection[str] = (),
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: str | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
) -> list[Decision]:
    """Write up to `size` decisions, spread evenly over modules and then over scenarios.

    An event's module is its `metadata.module`, or else follows from its kind.

    Args:
        trajectories: Trajectories, or paths in any supported format.
        out: The JSON Lines file to write.
        size: How many to draw.
        seed: Decides which.
        history: How many of the latest events a context holds.
        modules: Only these, if any are named.
        agents: Only these, if any are named.
        format: As for `load_trajectories`, like `scenario`, `system`, `columns` and `map`.
    """
    require_counts(size=size, history=history)
    items = list(one_or_many(trajectories))
    paths = [one for one in items if isinstance(one, str | os.PathLike)]
    output = Output("decisions", {Path(out): Decision}, [*(paths and expand(paths)), scenario])
    if Path(out).is_file() and any(answers_folder(out).glob("*.jsonl")):
        raise InputError("answers rest on these decisions. Choose another --out.", file=out)
    output.check()
    given = as_trajectories(
        items, format=format, scenario=scenario, system=system, columns=columns, map=map
    )
    points = [point for trajectory in given for point in _points(trajectory)]
    if not points:
        raise InputError("No named agent speaks, acts, thinks or calls a tool in these runs.")
    points = _only(points, "agent", agents)
    points = _only(points, "module", modules)
    random.Random(seed).shuffle(points)
    points = _in_turns(points, lambda point: (point.module, point.scenario))
    points = _in_turns(points, lambda point: point.module)
    decisions = [_decision(point, history) for point in points[:size]]
    output.write(json_line(one.model_dump(mode="json")) for one in decisions)
    return decisions


def _points(trajectory: Trajectory) -> Iterator[_Point]:
    events = in_order_of_time(trajectory.events, Clock(trajectory.events))
    scenario = trajectory.scenario_id or trajectory.id
    activities: dict[str, str] = {}
    last_talk = {
        (who, event.start): position
        for position, (_, event) in enumerate(events)
        if event.kind == "say"
        for who in (event.actor, *event.to)
    }
    for position, (_, event) in enumerate(events):
        if not (event.actor and event.kind in _MODULES and _deed(event)):
            continue
        if event.kind == "act":
            if activities.get(event.actor) == event.text:
                continue  # A simulator logs one activity at every step for as long as it lasts.
            activities[event.actor] = event.text
            if event.end and last_talk.get((event.actor, event.start), 0) > position:
                continue  # It may sum up the conversation that follows, which nobody could foresee.
        module = str(event.metadata.get("module") or "").strip() or _MODULES[event.kind]
        yield _Point(trajectory, events, position, event.actor, module, scenario)


def _deed(event: Event) -> str:
    text = event.text.strip()
    return f"{event.tool}({text})" if event.kind == "tool_call" and event.tool else text


def _only(points: list[_Point], field: str, wanted: Collection[str]) -> list[_Point]:
    wanted = [wanted] if isinstance(wanted, str) else wanted
    known = sorted({getattr(point, field) for point in points})
    for name in wanted:
        if name not in known:
            raise InputError(f"No decision has the {field} {name!r}. {suggest(name, known)}")
    return [point for point in points if not wanted or getattr(point, field) in wanted]


def _in_turns(points: list[_Point], group: Callable[[_Point], Hashable]) -> list[_Point]:
    """Each group's first, then each group's second, and so on."""
    turns: dict[Hashable, Iterator[int]] = defaultdict(count)
    return sorted(points, key=lambda point: next(turns[group(point)]))


def _decision(point: _Point, history: int) -> Decision:
    trajectory, (number, event) = point.trajectory, point.events[point.position]
    before = [past for _, past in point.events[: point.position]]
    return Decision(
        id=digest([trajectory.system, trajectory.id, number]),
        scenario=point.scenario,
        agent=point.agent,
        module=point.module,
        context=_context_of(trajectory, before, event, history=history),
        candidates=(_deed(event),),
        origin=f"{trajectory.system}, {trajectory.id}, event {number}",
    )


# What the agent knew


def _context_of(
    trajectory: Trajectory, before: Sequence[Event], event: Event, *, history: int
) -> str:
    """The brief of the event's actor, and the last `history` events that it witnessed before."""
    # From here on nothing later is in reach, not even another agent's name or the clock's zone.
    trajectory = matched(trajectory.model_copy(update={"events": (*before, event)}))
    *before, event = trajectory.events
    agent, clock = event.actor or "", Clock(trajectory.events)
    now = event.start and clock.read(event.start)
    witnessed = _witnessed(agent, before, trajectory.agent_names)
    known = [seen for past in witnessed if (seen := _as_of(now, past, clock))]
    # What the environment says first is an agent's instructions, which hold to the end.
    opening = len(list(takewhile(lambda past: past.kind == "observe", known[:history])))
    omitted = max(len(known) - opening - history, 0)
    kept = [*known[:opening], *known[opening + omitted :]]
    parts = [
        bullets(_brief(trajectory, agent)),
        f"What {agent} has witnessed"
        + (f", without {counted(omitted, 'earlier event')}:" if omitted else ":"),
        "\n".join(entry.text for entry in timeline_entries(kept, clock)) or "Nothing yet.",
        f"It is now {moment_text(now, None)}." if now else "",
        f"{agent} turns to {', '.join(event.to)}." if event.kind == "say" and event.to else "",
    ]
    return "\n".join(filter(None, parts))


def _brief(trajectory: Trajectory, name: str) -> Iterator[str]:
    """No appointments or requirements: they are what the agent is measured by, not told."""
    scenario = trajectory.scenario
    # A description tends to give away news that this agent has yet to hear.
    if scenario and scenario.description and all(news.source == name for news in scenario.news):
        yield scenario.description.strip()
    agent = next((one for one in trajectory.agents if one.name == name), Agent(name=name))
    role = scenario.roles.get(name) if scenario else None
    for trait, text in {"role": role, "persona": agent.persona, "goal": agent.goal}.items():
        if text:
            yield f"{name}'s {trait}: {text.strip()}"


def _as_of(now: datetime | None, event: Event, clock: Clock) -> Event | None:
    """What was known of an event. When something will end is not known while it lasts."""
    if not (event.start and event.end):
        return event
    start, end = clock.read(event.start), clock.read(event.end)
    if now and end < now:
        return event
    # An activity that begins with the decision is written up afterwards: a simulator puts the
    # summary of a conversation there, ahead of its first line.
    if event.kind == "act" and start == now:
        return None
    if now and start < now < end and event.kind in ("say", "think", "tool_result"):
        return None  # Its words were not all there yet.
    return event.model_copy(update={"end": None})


def _witnessed(agent: str, events: Sequence[Event], agents: Sequence[str]) -> Iterator[Event]:
    places: dict[str | None, str] = {}
    caller = None
    for event in events:
        if event.actor and event.location:
            places[event.actor] = event.location
        if event.kind == "tool_call":
            caller = event.actor
        place = event.location or places.get(event.actor)
        if (audience := _audience(event, caller, agents)) is None:
            if _is_near(places.get(agent), place):
                yield event if event.location else event.model_copy(update={"location": place})
        elif agent in audience:
            yield event


def _audience(event: Event, caller: str | None, agents: Sequence[str]) -> list[str | None] | None:
    """Who alone can know of an event. None where that is whoever is near."""
    if event.kind == "think":
        return [event.actor]
    if event.to:
        return [event.actor, *event.to]
    if event.kind == "tool_result":
        return [event.actor if event.actor in agents else caller]
    if event.kind == "observe" and event.actor in ("system", "developer"):
        return [name for name in agents if name != "user"]  # A chat's system prompt.
    # Any other name may be that of an agent who has yet to act, and whose brief this is.
    if event.kind == "observe" and (event.actor and fold(event.actor)) not in _ENVIRONMENT:
        return [event.actor]
    return [event.actor] if event.kind == "tool_call" else None


def _is_near(own: str | None, place: str | None) -> bool:
    return not place or bool(own and (lies_in(own, place) or lies_in(place, own)))
