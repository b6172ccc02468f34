"""What scenarios name and their trajectories lack: a person, a place, a time or a keyword.

A record may also say that it lacks a part of itself.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher

from judgekit.errors import InputError, listing, warn
from judgekit.trajectory.attendance import reaches
from judgekit.trajectory.events import is_utterance
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.names import bare, matched, name_key
from judgekit.trajectory.news import is_mentioned
from judgekit.trajectory.scenario import Scenario
from judgekit.trajectory.whereabouts import Clock, Period, addresses, levels, lies_in, place_key

_SIMILAR = 0.75
_LISTED = 12
_CORRECT = "Correct the scenario, or list what is right as written under its `exact`."


@dataclass(frozen=True, kw_only=True)
class Mismatch:
    """Why scores may mislead."""

    fact: str
    """One sentence that is true even if nothing is amiss, so that it can stand in a paper."""
    advice: str
    stops: bool = False
    """Whether a score would be wrong, or else right only by a guess."""

    def __str__(self) -> str:
        return f"{self.fact} {self.advice}"


def find_mismatches(
    trajectories: Iterable[Trajectory], *, needs_scenario: bool = False
) -> list[Mismatch]:
    """One of each kind."""
    return list(_MismatchSearch(trajectories).found(needs_scenario))


def checking_scenarios(
    trajectories: Iterable[Trajectory], *, needs_scenario: bool
) -> Iterator[Trajectory]:
    """Passes them on without holding any, and after the last stops or warns."""
    search = _MismatchSearch()
    for trajectory in trajectories:
        search.add(trajectory)
        yield trajectory
    _stop_at(found := list(search.found(needs_scenario)))
    for mismatch in found:
        warn(str(mismatch))


def refuse_mismatches(trajectories: Iterable[Trajectory]) -> None:
    """Only what stops, for scenarios that are known to fit other trajectories."""
    _stop_at(_MismatchSearch(trajectories).of_names_and_times())


def _stop_at(mismatches: Iterable[Mismatch]) -> None:
    if stops := [str(mismatch) for mismatch in mismatches if mismatch.stops]:
        raise InputError("\n".join(stops))


class _MismatchSearch:
    """Takes trajectories one at a time. A place that one of them never reaches is no mismatch."""

    def __init__(self, trajectories: Iterable[Trajectory] = ()) -> None:
        self._total = self._without_scenario = 0
        self._incomplete: dict[str, None] = {}
        self._people, self._places = _NameSearch(), _PlaceSearch()
        self._zoneless: dict[str, bool] = {}
        """By scenario, whether it is the events that have no zone."""
        self._longest: dict[tuple[str, str], Period] = {}
        """By scenario and an appointment's dates, the longest recording."""
        self._reached: set[tuple[str, str]] = set()
        self._unsaid: dict[tuple[str, str], list[str]] = {}
        """By scenario and news, its keywords, until an utterance has one."""
        for trajectory in trajectories:
            self.add(trajectory)

    def add(self, trajectory: Trajectory) -> None:
        scenario = trajectory.scenario
        self._total += 1
        self._without_scenario += scenario is None
        if (cause := trajectory.metadata.get("incomplete")) and not trajectory.crash:
            why = f" ({cause:.200})" if isinstance(cause, str) else ""
            self._incomplete[f"{trajectory.id!r} of {trajectory.system!r}{why}"] = None
        if scenario is None or not (scenario.appointments or scenario.news):
            return
        trajectory = matched(trajectory)
        scenario = trajectory.scenario or scenario
        people = [who for appointment in scenario.appointments for who in appointment.who]
        people += [news.source for news in scenario.news]
        self._people.add(scenario, people, trajectory.agent_names)
        places = [appointment.place for appointment in scenario.appointments]
        self._places.add(scenario, places, addresses(trajectory.events))
        self._add_times(scenario, Clock(trajectory.events))
        for news in scenario.news if any(map(is_utterance, trajectory.events)) else ():
            if self._unsaid.get(key := (scenario.id, news.id)) != []:
                doubtful = [one for one in news.keywords if one not in scenario.exact]
                self._unsaid[key] = [] if is_mentioned(news, trajectory.events) else doubtful

    def _add_times(self, scenario: Scenario, clock: Clock) -> None:
        if (recording := clock.recording) is None:
            return
        for appointment in scenario.appointments:
            if not clock.compares(appointment.start):
                self._zoneless[scenario.id] = recording.start.tzinfo is None
                continue
            key = scenario.id, _dates(window := clock.window(appointment))
            if self._longest.setdefault(key, recording).duration < recording.duration:
                self._longest[key] = recording
            if reaches(recording, window):
                self._reached.add(key)

    def found(self, needs_scenario: bool) -> Iterator[Mismatch]:
        count = self._without_scenario
        if count and needs_scenario:
            some = f"{count} of the {self._total} trajectories {'have' if count > 1 else 'has'} no"
            yield Mismatch(
                fact=f"{some if count < self._total else 'No trajectory has a'} scenario, and "
                "without one a score leaves out the criteria about appointments and requirements.",
                advice="Give --scenario a file with a scenario that fits each.",
            )
        if self._incomplete:
            yield Mismatch(
                fact=f"The record is incomplete for {len(self._incomplete)} of the {self._total} "
                f"trajectories, so a judge sees only a part: {listing(self._incomplete, 3)}.",
                advice="Record these runs again in full, or leave them out.",
            )
        yield from self.of_names_and_times()
        if unsaid := {key: words for key, words in self._unsaid.items() if words}:
            words = dict.fromkeys(word for own in unsaid.values() for word in own)
            ids = listing(dict.fromkeys(repr(news) for _, news in unsaid))
            yield Mismatch(
                fact=f"No utterance has a keyword ({listing(map(repr, words))}) of the news {ids}, "
                f"of {_named(scenario for scenario, _ in unsaid)}, so the facts say that nobody "
                "heard it.",
                advice=f"{_brackets(words)}{_CORRECT}",
                stops=bool(_brackets(words)),
            )

    def of_names_and_times(self) -> Iterator[Mismatch]:
        yield from self._people.found()
        yield from self._places.found()
        if self._zoneless:
            sides = ["events", "appointments"]
            zoned, other = sides[::-1] if next(iter(self._zoneless.values())) else sides
            yield Mismatch(
                fact=f"In {_named(self._zoneless)}, the {zoned} have a time zone and the {other} "
                "have none, so their times cannot be compared.",
                advice=f"Give the scenario the zone in which the {other} are timed, as in "
                "`timezone: Europe/Berlin` or `timezone: UTC`.",
                stops=True,
            )
        # What a judge does depends on whether the scenario has an appointment left.
        missed = [key for key in self._longest if key not in self._reached]
        reached = {scenario for scenario, _ in self._reached}
        if keys := [key for key in missed if key[0] not in reached]:
            yield self._unreached(keys, "so no score there measures attendance")
        if keys := [key for key in missed if key[0] in reached]:
            yield self._unreached(keys, "so attendance is counted at the other appointments only")

    def _unreached(self, keys: list[tuple[str, str]], effect: str) -> Mismatch:
        which = listing((f"of {scenario!r} {dates}" for scenario, dates in keys), 3)
        longest = _dates(self._longest[keys[0]])
        return Mismatch(
            fact=f"No recording reaches the appointment{'s' * (len(keys) > 1)} {which}, {effect}.",
            advice=f"The longest recording of {keys[0][0]!r} runs {longest}. "
            "If a time is wrong, correct the scenario.",
        )


class _NameSearch:
    """The people who are asked for, and those who occur."""

    one, many = "an agent", "agents"
    effect = "such a person counts neither for nor against the agents"

    def __init__(self) -> None:
        self._known: set[str] = set()
        self._scenarios: dict[str, dict[str, None]] = defaultdict(dict)
        self._instead: dict[str, set[str]] = defaultdict(set)
        self._beside: dict[str, set[str]] = defaultdict(set)

    def occurs(self, name: str, known: Collection[str]) -> bool:
        return name in known

    def spellings(self, name: str, known: Collection[str]) -> set[str]:
        """What the name might have been meant as."""
        return set(known)

    def choices(self, known: set[str]) -> set[str]:
        return known

    def add(self, scenario: Scenario, wanted: Collection[str], known: Collection[str]) -> None:
        self._known.update(known)
        for name in wanted if known else ():
            # What is asked for beside a name, or occurs together with it, is no other spelling.
            self._beside[name].update(one for one in wanted if "," not in name and one != name)
            if self.occurs(name, known):
                self._beside[name].update(known)
            elif name not in scenario.exact:
                self._instead[name].update(known)
                self._scenarios[name][scenario.id] = None

    def found(self) -> Iterator[Mismatch]:
        """One for the names that seem misspelt, and one for the others that no trajectory has."""
        lacking: dict[bool, dict[str, str | None]] = defaultdict(dict)
        for name, instead in self._instead.items():
            rivals = self.spellings(name, instead) - self.spellings(name, self._beside[name])
            near = max(sorted(rivals), key=lambda one: _likeness(name, one), default=None)
            if near and _likeness(name, near) >= _SIMILAR:
                lacking[True][name] = near
            elif not self.occurs(name, self._known):
                lacking[False][name] = None
        return (self._mismatch(nearest, stops=stops) for stops, nearest in lacking.items())

    def _mismatch(self, nearest: Mapping[str, str | None], *, stops: bool) -> Mismatch:
        scenarios = (scenario for name in nearest for scenario in self._scenarios[name])
        known = set().union(*(self._instead[name] for name in nearest))
        are_not = f"are not {self.many}" if len(nearest) > 1 else f"is not {self.one}"
        some = "some" if any(self.occurs(name, self._known) for name in nearest) else "any"
        pairs = (f"{near!r} for {name!r}" for name, near in nearest.items())
        guesses = pairs if len(nearest) > 1 else map(repr, nearest.values())
        guess = f"Did you mean {listing(guesses, _LISTED)}? " if stops else ""
        # An address may hold commas.
        guess = guess if isinstance(self, _PlaceSearch) else _brackets(nearest) or guess
        return Mismatch(
            fact=f"{listing(map(repr, nearest), _LISTED)}, of {_named(scenarios)}, {are_not} "
            f"in {some} of these trajectories, and {self.effect}.",
            advice=f"{guess}Their {self.many}: {listing(sorted(self.choices(known)), _LISTED)}. "
            + _CORRECT,
            stops=stops,
        )


class _PlaceSearch(_NameSearch):
    """The same for places, which are parts of addresses."""

    one, many = "a place", "places"
    effect = "an appointment there counts as missed"

    def occurs(self, name: str, known: Collection[str]) -> bool:
        return any(lies_in(address, name) for address in known)

    def spellings(self, name: str, known: Collection[str]) -> set[str]:
        """Every run of as many levels as the place has, or a shorter address whole."""
        length = len(place_key(name))
        return {
            ":".join(parts[first : first + length])
            for parts in map(levels, known)
            for first in range(max(1, len(parts) - length + 1))
        }

    def choices(self, known: set[str]) -> set[str]:
        """The first level that tells the addresses apart, since a map's name stands in all."""
        parts = list(map(levels, known))
        shared = zip(*parts, strict=False)
        depth = next((n for n, names in enumerate(shared) if len(set(names)) > 1), None)
        return {":".join(own) if depth is None else own[depth] for own in parts}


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


def _likeness(name: str, other: str) -> float:
    """From 0 to 1, of the words in which they differ: `North Hall` is not like `South Hall`."""
    if name_key(name) == name_key(other):
        return 1
    words = [re.split("[ ,]+", bare(one)) for one in (name, other)]
    first, second = (
        " ".join(w for w in own if w not in rest) for own, rest in (words, words[::-1])
    )
    if re.findall(r"\d+", first) != re.findall(r"\d+", second):
        return 0
    # As `cafe` is of `hobbs cafe`. Scripts without spaces have no words to go by.
    short, long = sorted((first, second), key=len)
    is_part = not short or (not short.isascii() and short in long)
    return max(SequenceMatcher(None, first, second).ratio(), _SIMILAR * is_part)
