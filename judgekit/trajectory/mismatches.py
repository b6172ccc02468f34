"""What scenarios name and their trajectories lack: a person, a place or a time."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass

from judgekit.errors import listing, warn
from judgekit.trajectory.clock import Clock, Period
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.places import addresses, fold, levels, lies_in, place_key

_SIMILAR = 0.75
_LISTED = 12


@dataclass(frozen=True, kw_only=True)
class _Kind:
    """How people, or places, are looked for and spoken of."""

    one: str
    many: str
    effect: str
    holds: Callable[[str, str], bool]
    """Whether what a trajectory has is the name that is wanted."""
    spellings: Callable[[Collection[str], str], Iterable[str]]
    """What the name might have been meant as."""
    choices: Callable[[Collection[str]], Iterable[str]]


def _runs(visited: Collection[str], place: str) -> list[str]:
    """Every run of as many levels as the place has, or a shorter address whole."""
    length = len(place_key(place))
    return [
        ":".join(parts[first : first + length])
        for parts in map(levels, visited)
        for first in range(max(1, len(parts) - length + 1))
    ]


def _widest_places(visited: Collection[str]) -> set[str]:
    """The first level that tells the addresses apart, since a map's name stands in all."""
    parts = list(map(levels, visited))
    shared = zip(*parts, strict=False)
    depth = next((n for n, names in enumerate(shared) if len(set(names)) > 1), None)
    return {":".join(own) if depth is None else own[depth] for own in parts}


_PERSON = _Kind(
    one="an agent",
    many="agents",
    effect="As it stands, that person counts neither for nor against the agents",
    holds=str.__eq__,
    spellings=lambda agents, _: agents,
    choices=set,
)
_PLACE = _Kind(
    one="a place",
    many="places",
    effect="If the agents never went there, nothing is wrong: it is scored as missed",
    holds=lies_in,
    spellings=_runs,
    choices=_widest_places,
)


class _Names:
    """The names of one kind that are asked for, and those that occur."""

    def __init__(self, kind: _Kind) -> None:
        self._kind = kind
        self._known: set[str] = set()
        self._scenarios: dict[str, dict[str, None]] = defaultdict(dict)
        self._instead: dict[str, set[str]] = defaultdict(set)
        self._beside: dict[str, set[str]] = defaultdict(set)

    def add(self, scenario: str, wanted: Iterable[str], known: Collection[str]) -> None:
        self._known.update(known)
        for name in wanted if known else ():
            if any(self._kind.holds(one, name) for one in known):
                self._beside[name].update(known)
            else:
                self._instead[name].update(known)
                self._scenarios[name][scenario] = None

    def problems(self, *, near_only: bool) -> Iterator[str]:
        kind = self._kind
        for name, instead in self._instead.items():
            # What occurs together with a name is no other spelling of it.
            rivals = {*kind.spellings(instead, name)} - {*kind.spellings(self._beside[name], name)}
            near = _nearest(name, sorted(rivals))
            occurs = any(kind.holds(one, name) for one in self._known)
            if near or not (occurs or near_only):
                yield (
                    f"{name!r}, of the scenario {listing(map(repr, self._scenarios[name]), 3)}, "
                    f"is not {kind.one} in {'some' if occurs else 'any'} of these trajectories. "
                    + (f"Did you mean {near!r}? " if near else "")
                    + f"Their {kind.many}: {listing(sorted(kind.choices(instead)), _LISTED)}. "
                    f"If the name is wrong, correct the scenario. {kind.effect}."
                )


class Mismatches:
    """Takes trajectories one at a time. A place that one of them never reaches is no mismatch."""

    def __init__(self) -> None:
        self._people, self._places = _Names(_PERSON), _Names(_PLACE)
        self._asked: Counter[tuple[str, str]] = Counter()
        self._unrecorded: dict[tuple[str, str], list[Period]] = defaultdict(list)

    def add(self, trajectory: Trajectory) -> None:
        scenario = trajectory.scenario
        if scenario is None or not (scenario.appointments or scenario.news):
            return
        people = [who for appointment in scenario.appointments for who in appointment.who]
        people += [news.source for news in scenario.news]
        self._people.add(scenario.id, people, trajectory.agent_names)
        places = [appointment.place for appointment in scenario.appointments]
        self._places.add(scenario.id, places, addresses(trajectory.events))
        clock = Clock(trajectory.events)
        if recording := clock.recording:
            for window in map(clock.window, scenario.appointments):
                key = scenario.id, _dates(window)
                self._asked[key] += 1
                if recording.end <= window.start or recording.start >= window.end:
                    self._unrecorded[key].append(recording)

    def names(self, *, near_only: bool = False) -> Iterator[str]:
        yield from self._people.problems(near_only=near_only)
        yield from self._places.problems(near_only=near_only)

    def times(self) -> Iterator[str]:
        for (scenario, dates), recordings in self._unrecorded.items():
            if len(recordings) == self._asked[scenario, dates]:
                longest = max(recordings, key=lambda recording: recording.duration)
                yield (
                    f"No recording reaches the appointment of the scenario {scenario!r} {dates}, "
                    f"so it is not scored. The longest runs {_dates(longest)}. "
                    "If the time is wrong, correct the scenario."
                )


def warn_of_misspellings(trajectories: Iterable[Trajectory]) -> None:
    """Near misses only, for scenarios that are known to fit other trajectories."""
    mismatches = Mismatches()
    for trajectory in trajectories:
        mismatches.add(trajectory)
    for message in mismatches.names(near_only=True):
        warn(message)


def _dates(period: Period) -> str:
    start, end = (moment.isoformat(timespec="minutes") for moment in (period.start, period.end))
    return f"from {start} to {end}"


def _nearest(name: str, candidates: Iterable[str]) -> str | None:
    wanted, known = fold(name), {fold(candidate): candidate for candidate in candidates}
    near = difflib.get_close_matches(wanted, known, n=1, cutoff=_SIMILAR)
    near += [other for other in known if _is_part(wanted, other) or _is_part(other, wanted)]
    return known[near[0]] if near else None


def _is_part(short: str, long: str) -> bool:
    """As `cafe` is of `hobbs cafe`. Scripts without spaces have no words to go by."""
    return f" {short} " in f" {long} " if short.isascii() else short in long
