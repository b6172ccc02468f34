"""Whether an episode is another one over again, whole or with a few events added or cut."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache
from typing import TypeAlias

from judgekit.files import digest
from judgekit.leaderboard.attempt import Attempt
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.submission import plain
from judgekit.trajectory.models import Event, Trajectory
from judgekit.trajectory.places import place_key

_LEAST_EVENTS = 5
"""Shorter episodes can lie within one another by chance."""
_LEAST_SHARE = 2 / 3

Events: TypeAlias = list[list[object]]
Matches: TypeAlias = Iterator[tuple[str, str]]
"""The id of a near-copy, and what it copies."""


def signature(episode: Trajectory) -> str:
    """A hash of what happened. Ids, scenario, personas, metadata and spacing do not count."""
    return digest(events_of(episode))


def copies(
    episodes: Sequence[Trajectory], entries: Sequence[Attempt], board: Board
) -> Iterator[str]:
    """A clause for each episode that copies one of the entries', or an earlier one of its own."""
    exact = {found: _name(id, one) for one in entries for id, found in one.signatures.items()}
    near = dict(_near_copies(episodes, entries, board))
    for episode in episodes:
        if (found := signature(episode)) in exact:
            yield f"{episode.id} repeats {exact[found]}"
        elif episode.id in near:
            yield f"{episode.id} repeats {near[episode.id]}"
        exact.setdefault(found, episode.id)


def _near_copies(
    episodes: Sequence[Trajectory], entries: Sequence[Attempt], board: Board
) -> Matches:
    own: dict[str | None, list[tuple[str, Events]]] = defaultdict(list)
    for episode in episodes:
        own[episode.scenario_id].append((episode.id, events_of(episode)))

    @cache
    def calibrated() -> list[Events]:
        return [*map(events_of, board.run.trajectories())]

    def matches(name: str, other: Events, among: Iterable[tuple[str, Events]]) -> Matches:
        for id, events in among:
            short, long = sorted((events, other), key=len)
            # What a calibrated episode also holds, and adds to, is given: a fixed opening, say.
            if is_near_copy(short, long) and not any(_within(short, one) for one in calibrated()):
                change = "added" if events is long else "cut"
                yield id, f"{name}, with {len(long) - len(short)} of {len(long)} events {change}"

    for group in own.values():
        for index, (id, events) in enumerate(group, start=1):
            yield from matches(id, events, group[index:])
    for entry in entries:
        for one in board.run_of(entry).trajectories():
            yield from matches(_name(one.id, entry), events_of(one), own.get(one.scenario_id, ()))


def is_near_copy(one: Events, other: Events) -> bool:
    """A share of common events would not do: honest runs of a scenario can have most in common."""
    short, long = sorted((one, other), key=len)
    return len(short) >= max(_LEAST_EVENTS, _LEAST_SHARE * len(long)) and _within(short, long)


def _within(short: Events, long: Events) -> bool:
    """Whether `long` is all of `short`, in order, and more."""
    rest = iter(long)
    return len(short) < len(long) and all(event in rest for event in short)


def _name(id: str, entry: Attempt) -> str:
    return f"{id} of {entry.system} (attempt {entry.number})"


def events_of(episode: Trajectory) -> Events:
    return [_essence(event) for event in episode.events]


def _essence(event: Event) -> list[object]:
    return [
        event.kind,
        *(plain(text or "") for text in (event.actor, event.text, event.tool)),
        sorted(map(plain, event.to)),
        [plain(level) for level in place_key(event.location)],
        *map(_to_the_second, (event.start, event.end)),
    ]


def _to_the_second(moment: datetime | None) -> str | None:
    return moment.replace(tzinfo=None, microsecond=0).isoformat() if moment else None
