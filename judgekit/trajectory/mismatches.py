"""What scenarios name and their trajectories lack: a person, a place, a time or a keyword."""

import difflib
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from judgekit.errors import listing, warn
from judgekit.trajectory.clock import Clock, Period
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.places import addresses, fold, levels, lies_in, place_key
from judgekit.trajectory.scenario import News
from judgekit.trajectory.speech import is_mentioned, is_utterance

_SIMILAR = 0.75
_LISTED = 12


@dataclass(frozen=True, kw_only=True)
class Doubt:
    """Why scores may mislead, though each can be given."""

    fact: str
    """One sentence that is true even if nothing is amiss, so that it can stand in a paper."""
    advice: str

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}"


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
    effect="such a person counts neither for nor against the agents",
    holds=str.__eq__,
    spellings=lambda agents, _: agents,
    choices=set,
)
_PLACE = _Kind(
    one="a place",
    many="places",
    effect="an appointment there counts as missed",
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

    def doubts(self, *, near_only: bool) -> Iterator[Doubt]:
        """One for the names that no trajectory has, and one for those that some spell otherwise."""
        kind = self._kind
        lacking: dict[str, dict[str, str | None]] = defaultdict(dict)
        for name, instead in self._instead.items():
            # What occurs together with a name is no other spelling of it.
            rivals = {*kind.spellings(instead, name)} - {*kind.spellings(self._beside[name], name)}
            near = _nearest(name, sorted(rivals))
            occurs = any(kind.holds(one, name) for one in self._known)
            if near or not (occurs or near_only):
                lacking["some" if occurs else "any"][name] = near
        return (self._doubt(nearest, extent) for extent, nearest in lacking.items())

    def _doubt(self, nearest: Mapping[str, str | None], extent: str) -> Doubt:
        kind = self._kind
        scenarios = (scenario for name in nearest for scenario in self._scenarios[name])
        known = set().union(*(self._instead[name] for name in nearest))
        are_not = f"are not {kind.many}" if len(nearest) > 1 else f"is not {kind.one}"
        return Doubt(
            fact=f"{listing(map(repr, nearest), _LISTED)}, of {_named(scenarios)}, {are_not} "
            f"in {extent} of these trajectories, and {kind.effect}.",
            advice=f"{self._guesses(nearest)}Their {kind.many}: "
            f"{listing(sorted(kind.choices(known)), _LISTED)}. "
            "If a name is wrong, correct the scenario.",
        )

    def _guesses(self, nearest: Mapping[str, str | None]) -> str:
        if self._kind is _PERSON and (brackets := _brackets(nearest)):
            return brackets
        guesses = [
            f"{near!r} for {name!r}" if len(nearest) > 1 else repr(near)
            for name, near in nearest.items()
            if near
        ]
        return f"Did you mean {listing(guesses, _LISTED)}? " if guesses else ""


class Mismatches:
    """Takes trajectories one at a time. A place that one of them never reaches is no mismatch."""

    def __init__(self) -> None:
        self._people, self._places = _Names(_PERSON), _Names(_PLACE)
        self._asked: Counter[tuple[str, str]] = Counter()
        self._unrecorded: dict[tuple[str, str], list[Period]] = defaultdict(list)
        self._mentioned: dict[tuple[str, News], bool] = {}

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
        for news in scenario.news:
            told = scenario.id, news
            if not self._mentioned.get(told) and any(map(is_utterance, trajectory.events)):
                self._mentioned[told] = is_mentioned(news, trajectory.events)

    def names(self, *, near_only: bool = False) -> Iterator[Doubt]:
        yield from self._people.doubts(near_only=near_only)
        yield from self._places.doubts(near_only=near_only)

    def times(self) -> Iterator[Doubt]:
        """What a judge does depends on whether the scenario has an appointment left."""
        missed = {key: own for key, own in self._unrecorded.items() if len(own) == self._asked[key]}
        reached = {scenario for scenario, _ in self._asked.keys() - missed.keys()}
        if keys := [key for key in missed if key[0] not in reached]:
            yield self._unreached(
                keys,
                "so no score there measures attendance: the rules judge gives none, while a model "
                "is still asked, and under the built-in rubric rates place and time by the "
                "agents' activities instead",
            )
        if keys := [key for key in missed if key[0] in reached]:
            yield self._unreached(keys, "so attendance is counted at the other appointments only")

    def _unreached(self, keys: list[tuple[str, str]], effect: str) -> Doubt:
        longest = max(self._unrecorded[keys[0]], key=lambda recording: recording.duration)
        which = listing((f"of {scenario!r} {dates}" for scenario, dates in keys), 3)
        return Doubt(
            fact=f"No recording reaches the appointment{'s' * (len(keys) > 1)} {which}, {effect}.",
            advice=f"The longest recording of {keys[0][0]!r} runs {_dates(longest)}. "
            "If a time is wrong, correct the scenario.",
        )

    def keywords(self) -> Iterator[Doubt]:
        if unsaid := [key for key, mentioned in self._mentioned.items() if not mentioned]:
            words = dict.fromkeys(word for _, news in unsaid for word in news.keywords)
            ids = listing(dict.fromkeys(repr(news.id) for _, news in unsaid))
            yield Doubt(
                fact=f"No utterance has a keyword ({listing(map(repr, words))}) of the news {ids}, "
                f"of {_named(scenario for scenario, _ in unsaid)}, so the facts say that nobody "
                "heard it.",
                advice=f"{_brackets(words)}If a keyword is wrong, correct the scenario.",
            )


def warn_of_misspellings(trajectories: Iterable[Trajectory]) -> None:
    """Near misses only, for scenarios that are known to fit other trajectories."""
    mismatches = Mismatches()
    for trajectory in trajectories:
        mismatches.add(trajectory)
    for doubt in mismatches.names(near_only=True):
        warn(str(doubt))


def _named(scenarios: Iterable[str]) -> str:
    ids = dict.fromkeys(map(repr, scenarios))
    return f"the scenario{'s' * (len(ids) > 1)} {listing(ids, 3)}"


def _brackets(names: Iterable[str]) -> str:
    """YAML reads `a, b` as one text."""
    several = next((name for name in names if "," in name), None)
    return f"Commas make a list only in brackets: [{several}]. " if several else ""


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
