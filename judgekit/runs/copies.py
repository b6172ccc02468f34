"""Which of a run's episodes repeat another one, and so are no further evidence."""

from collections import defaultdict
from typing import Any

from judgekit.ratings.rows import Preference, Rating
from judgekit.runs.folder import Run, stored_trajectories
from judgekit.runs.task import Originals
from judgekit.trajectory.models import Trajectory

# An episode with so many events, or so much of the system's own text, does not recur by chance.
_EVENTS, _CHARACTERS = 10, 200
_REPEATS = 10
"""Fewer repeats of short episodes often come out even by chance."""


def originals(run: Run) -> Originals:
    """For the system and id of each copy, the id of the first of its kind.

    A long episode is a copy whatever its scenario is called. Short ones can be alike by chance,
    and then how often each came is the result. They are copies only where all of a scenario's come
    equally often, so that counting them once moves no mean.
    """
    long: dict[tuple[str, int], list[str]] = defaultdict(list)
    every: dict[tuple[str, str | None], dict[object, list[str]]] = defaultdict(dict)
    for one in stored_trajectories(run):
        essence = _essence(one)
        kind = one.id if one.crash else essence
        every[one.system, one.scenario_id].setdefault(kind, []).append(one.id)
        if not one.crash and _is_long(one):
            long[one.system, essence].append(one.id)
    groups = [(system, ids) for (system, _), ids in long.items()]
    for (system, _), kinds in every.items():
        sizes = [len(ids) for ids in kinds.values()]
        if len(set(sizes)) == 1 and sum(sizes) - len(sizes) >= _REPEATS:
            groups += [(system, ids) for ids in kinds.values()]
    # A long episode may be in both kinds of group, and its first across scenarios is the original.
    return {(system, id): first for system, (first, *rest) in groups[::-1] for id in rest}


def distinct_rows(run: Run) -> list[Any]:
    """The run's rows, without those about an item that repeats another."""
    return run.kind.distinct(run.rows(), originals(run))


def distinct_ratings(run: Run) -> list[Rating]:
    return run.kind.distinct(run.ratings(), originals(run))


def distinct_preferences(run: Run) -> list[Preference]:
    return run.kind.distinct(run.preferences(), originals(run))


def _is_long(trajectory: Trajectory) -> bool:
    own = (
        event.text
        for event in trajectory.events
        if event.kind not in ("observe", "tool_result") and event.actor != "user"
    )
    return len(trajectory.events) >= _EVENTS or sum(map(len, own)) >= _CHARACTERS


def _essence(trajectory: Trajectory) -> int:
    """All that was asked and done, without any id."""
    blind = trajectory.blind()
    asked = blind.scenario and blind.scenario.model_dump_json(exclude={"id"}, exclude_defaults=True)
    events = (
        (one.kind, one.actor, one.text, one.to, one.location, one.start, one.end, one.tool)
        for one in blind.events
    )
    return hash((asked or "{}", blind.agents, *events))
