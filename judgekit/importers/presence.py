"""Where the agents of Stanford's town are. A step's address only says where one is heading."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from itertools import groupby, pairwise, product
from math import hypot
from typing import NamedTuple

from judgekit.importers.source import Source
from judgekit.importers.town import Activity
from judgekit.importers.values import dig
from judgekit.trajectory.whereabouts import ON_THE_WAY, OUTDOORS, main_activity

_Tile = tuple[int, int]
TownMap = Mapping[_Tile, str]
"""The building of each tile, as `world:building`."""

_WIDTH_OF_THE_VILLE = 140
_STEPS_TO_SETTLE = 10
"""An agent that stops this soon after the run starts has not come from another building."""
_TILES_AROUND = 6
"""One who talks this near to a known spot in a building is taken to be in that building."""


class AgentStep(NamedTuple):
    """An agent at a step in which its tile, its activity or its conversation changed."""

    position: int
    """Of the step in the recording."""
    time: datetime
    agent: str
    activity: str
    address: str | None
    """None while it talks or waits."""
    tile: _Tile | None
    stands: bool
    """Whether the next step changes nothing."""


def read_map(folder: Source) -> TownMap:
    """From the simulator's `matrix` folder, or from one that holds the two files."""
    homes = {"sector_maze.csv": "maze", "sector_blocks.csv": "special_blocks"}
    grid, legend = (folder.child(name) or folder.child(homes[name], name) for name in homes)
    if not (grid and legend):
        raise folder.error("a map is a folder with sector_maze.csv and sector_blocks.csv.")
    blocks = (list(map(str.strip, line.split(","))) for _, line in legend.lines())
    names = {code: ":".join(levels) for code, *levels in blocks}
    rows = [row.split(",") for row in grid.text.strip().splitlines()] or [[]]
    info = folder.child("maze_meta_info.json")
    # The simulator saves all its rows on one line.
    width = len(rows[0]) if rows[1:] else dig(info and info.json, "maze_width")
    if not isinstance(width, int) or width < 1:
        width = _WIDTH_OF_THE_VILLE
    codes = enumerate(code.strip() for row in rows for code in row)
    return {(n % width, n // width): names[code] for n, code in codes if code in names}


def fits(town_map: TownMap, steps: Sequence[AgentStep]) -> bool:
    """Whether agents mostly stand in the building of their address, as they do in any run."""
    stands = [
        town_map.get(step.tile) == _building(step.address)
        for step in steps
        if step.stands and step.address and step.tile
    ]
    return all(step.tile for step in steps) and 2 * sum(stands) >= len(stands)


def present_activities(steps: Sequence[AgentStep], town_map: TownMap | None) -> list[Activity]:
    """Each activity at the place where it is done, and the walks between buildings."""
    world = next((step.address.partition(":")[0] for step in steps if step.address), None)
    outdoors = world and f"{world}:{OUTDOORS}"
    settled = {step.agent for step in steps if step.stands and step.position < _STEPS_TO_SETTLE}
    spots = {step.tile: step.address for step in steps if step.stands and step.address}
    tracks: dict[str, list[_Position]] = {}
    places: dict[str, str | None] = {}
    for step in steps:
        heading, last = _building(step.address), places.get(step.agent)
        if town_map is not None and step.tile:
            building = town_map.get(step.tile)
        elif step.address:
            began_there = step.agent not in places and step.agent in settled
            is_there = step.stands or not step.tile or began_there or heading == _building(last)
            building = heading if is_there else None
        else:
            building = _building(last) if last != outdoors else None
            building = building or _nearest(step.tile, spots)
        if building and building in (heading, _building(last)):
            place = step.address if building == heading else last
        else:
            place = building or outdoors
        places[step.agent] = place
        toward = None if step.stands or heading == building else heading
        tracks.setdefault(step.agent, []).append(_Position(step.time, step.activity, place, toward))
    return [one for agent, track in tracks.items() for one in _activities(agent, track)]


class _Position(NamedTuple):
    time: datetime
    activity: str
    place: str | None
    toward: str | None
    """The other building that it walks to."""


def _building(address: str | None) -> str | None:
    return address and ":".join(address.split(":")[:2])


def _nearest(tile: _Tile | None, spots: Mapping[_Tile | None, str]) -> str | None:
    if tile is None:
        return None
    offsets = product(range(-_TILES_AROUND, _TILES_AROUND + 1), repeat=2)
    near = ((hypot(x, y), spots.get((tile[0] + x, tile[1] + y))) for x, y in offsets)
    return _building(min((one for one in near if one[1]), default=(0, None))[1])


def _activities(agent: str, track: Sequence[_Position]) -> Iterator[Activity]:
    changes = [next(same) for _, same in groupby(track, lambda position: position[1:])]
    # The way to the door belongs to the stay, or each walk would be two events.
    to_the_door = {
        index
        for index, (now, after) in enumerate(pairwise(changes[1:]), start=1)
        if now.toward and not changes[index - 1].toward and now.activity == after.activity
        if now.place == changes[index - 1].place != after.place
    }
    kept = [position for index, position in enumerate(changes) if index not in to_the_door]
    # A walk is one event, however it turns, as long as it serves one activity.
    runs = groupby(kept, lambda one: (one.place, one.toward and main_activity(one.activity)))
    parts = [list(part) for _, part in runs]
    for index, part in enumerate(parts):
        first = part[0]
        if not first.toward:
            yield from (Activity(one.time, agent, one.activity, one.place) for one in part)
            continue
        # An activity that is over before the agent arrives would otherwise be told nowhere.
        told = [following[0].activity for following in parts[index + 1 : index + 2]]
        legs = []
        for toward, leg in groupby(part, lambda one: one.toward or ""):
            missed = "; ".join(one.activity for one in leg if one.activity not in told)
            legs.append(toward.rpartition(":")[2] + (f", for {missed}" if missed else ""))
        place = _building(first.place)
        yield Activity(first.time, agent, ON_THE_WAY + ", then to ".join(legs), place)
