"""Where each agent was and when, on one clock with the scenario, and what reached it there."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from functools import lru_cache
from typing import NamedTuple

from judgekit.trajectory.events import Content, Event, addressees
from judgekit.trajectory.scenario import Appointment

TRAVEL = "travel"
OUTDOORS = "outdoors"
"""The last level of the address of one who is in no building."""
ON_THE_WAY = "on the way to "
"""How the text of a walk between buildings starts."""

_SEPARATOR = re.compile("[:：，]")
_PURPOSE = re.compile(r", for (.+?)(?: \(|; |, then to |$)")
"""A walk names its activity where that is not the next one."""
_SUB_STEP = re.compile(r" \(|（")


@dataclass(frozen=True)
class Period:
    start: datetime
    end: datetime

    @property
    def duration(self) -> timedelta:
        return self.end - self.start

    def overlap(self, other: "Period") -> "Period | None":
        """The shared part, if it lasts any time at all."""
        start, end = max(self.start, other.start), min(self.end, other.end)
        return Period(start, end) if start < end else None


class Clock:
    """Puts every time into the zone of the first timed event."""

    def __init__(self, events: Sequence[Event]) -> None:
        given = [moment for e in events for moment in (e.start, e.end) if moment]
        offset = given[0].utcoffset() if given else None
        # A fixed offset, since Python subtracts two times of one named zone by their wall clocks.
        self._zone = None if offset is None else timezone(offset)
        moments = [self.read(moment) for moment in given]
        self.recording = Period(min(moments), max(moments)) if moments else None
        """From the first start to the last start or end; None without a clock."""

    def compares(self, moment: datetime) -> bool:
        """False where only the moment or only the events have a zone."""
        return self.recording is None or (moment.tzinfo is None) == (self._zone is None)

    def read(self, moment: datetime) -> datetime:
        """One that does not compare is only fit to be shown, with its hours as written."""
        if self._zone and moment.tzinfo:
            return moment.astimezone(self._zone)
        return moment.replace(tzinfo=self._zone) if self._zone or moment.tzinfo else moment

    def window(self, appointment: Appointment) -> Period:
        return Period(self.read(appointment.start), self.read(appointment.end))


def in_order_of_time(events: Sequence[Event], clock: Clock) -> list[tuple[int, Event]]:
    """Numbered events. One without a time follows the event that is listed before it."""
    numbered = list(enumerate(events, start=1))
    if clock.recording is None:
        return numbered
    times = [clock.recording.start]
    for event in events:
        times.append(clock.read(event.start) if event.start else times[-1])
    return sorted(numbered, key=lambda item: times[item[0]])


def minutes(duration: timedelta) -> float:
    return duration / timedelta(minutes=1)


def fold(text: str) -> str:
    """The form in which names are compared: no case, width, or difference in spacing."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def levels(address: str | None) -> tuple[str, ...]:
    """The parts of an address as written, widest first. A blank address has none."""
    return tuple(filter(None, map(str.strip, _SEPARATOR.split(address or ""))))


@lru_cache(maxsize=4096)
def place_key(address: str | None) -> tuple[str, ...]:
    """Equal for two spellings of one address."""
    return tuple(map(fold, levels(address)))


def lies_in(address: str, place: str) -> bool:
    """Whether the levels of `place` stand in `address`, whole and in a row."""
    have, want = place_key(address), place_key(place)
    starts = range(len(have)) if want else ()
    return any(have[first : first + len(want)] == want for first in starts)


def is_travel(event: Event) -> bool:
    """Whether this is a walk to another place, as either town's importer words it."""
    return event.kind == "act" and event.text.startswith((ON_THE_WAY, "前往 "))


def is_on_the_way(event: Event) -> bool:
    """Whether this is a walk, or happens between buildings. It has no place to suit."""
    return is_travel(event) or is_outdoors(event.location)


def is_outdoors(address: str | None) -> bool:
    return place_key(address)[-1:] == (OUTDOORS,)


def at_place(address: str) -> str:
    """Without a map, a walk may begin and end indoors, so the facts do not say `outdoors`."""
    return "on the way" if is_outdoors(address) else f"at {address}"


def addresses(events: Iterable[Event]) -> list[str]:
    """Each address once, in order of appearance."""
    written = dict.fromkeys(event.location for event in events)
    return [address for address in written if address and place_key(address)]


def share_a_world(events: Iterable[Event]) -> bool:
    """Whether the first level is only the name of the map, as in `world:house:room`."""
    return world_levels(addresses(events)) > 0


def world_levels(written: Iterable[str]) -> int:
    """How many levels of these addresses only name the map: 1 or 0."""
    keys = set(map(place_key, written))
    return int(
        len({key[0] for key in keys}) == 1
        and len({key[:2] for key in keys}) > 1
        and min(map(len, keys)) > 1
        and max(map(len, keys)) > 2
    )


def audiences(record: Content, clock: Clock) -> Iterator[tuple[int, Event, Collection[str] | None]]:
    """Each event in order of time, with the others who witnessed it. None stands for everyone.

    Speech to nobody reaches those at, within or around the speaker's address.
    """
    agents = set(record.agent_names) - {"system", "developer"}
    has_places = bool(addresses(record.events))
    places: dict[str | None, tuple[str, ...]] = defaultdict(tuple)
    at: dict[tuple[str, ...], set[str]] = defaultdict(set)
    within: dict[tuple[str, ...], set[str]] = defaultdict(set)

    def groups(place: tuple[str, ...]) -> list[set[str]]:
        """Agents are kept by place, so that no utterance looks at the whole town."""
        return [at[place], *(within[place[:depth]] for depth in range(1, len(place) + 1))]

    for number, event in in_order_of_time(record.events, clock):
        if (who := event.actor) and (place := place_key(event.location)):
            for group in groups(places[who]):
                group.discard(who)
            places[who] = place
            for group in groups(place):
                group.add(who)
        if event.to:
            yield number, event, addressees(event)
        elif event.kind == "say" and (here := places[who]):
            yield number, event, within[here].union(*(at[here[:n]] for n in range(1, len(here))))
        elif event.kind == "say" or who not in agents or (event.kind == "act" and not has_places):
            yield number, event, None
        else:
            yield number, event, ()


class Stretch(NamedTuple):
    """A time at one address or in one activity, and the number of the event that shows it."""

    label: str
    period: Period
    event: int


def stays(events: Sequence[Event], clock: Clock) -> dict[str, list[Stretch]]:
    """Each agent's addresses. It stays where it was last seen until its next located event."""
    return _stretches(events, clock, _address, linger=True)


def activities(events: Sequence[Event], clock: Clock) -> dict[str, list[Stretch]]:
    """Each agent's `act` events. One lasts until its end, or else until the next.

    Steps count towards their activity, and so do the walks to it.
    """
    found = _stretches(events, clock, _activity, linger=False)
    for own in found.values():
        for index in reversed(range(len(own) - 1)):
            walk, following = own[index : index + 2]
            if walk.label == TRAVEL and events[walk.event - 1].text.startswith(ON_THE_WAY):
                own[index] = walk._replace(label=following.label)
    return found


def main_activity(text: str) -> str:
    """`studying`, of `studying (taking notes)`."""
    return (_SUB_STEP.split(text)[0] or text) if text.endswith((")", "）")) else text


class _Claim(NamedTuple):
    start: datetime
    event: int
    end: datetime | None
    label: str


def _address(event: Event) -> str | None:
    return event.location if place_key(event.location) else None


def _activity(event: Event) -> str | None:
    if event.kind != "act":
        return None
    if is_travel(event):
        purpose = _PURPOSE.search(event.text)
        return purpose[1] if purpose else TRAVEL
    return main_activity(event.text.strip())


def _stretches(
    events: Sequence[Event], clock: Clock, label_of: Callable[[Event], str | None], *, linger: bool
) -> dict[str, list[Stretch]]:
    if clock.recording is None:
        return {}
    claims = defaultdict(list)
    for number, event in enumerate(events, start=1):
        if event.actor and event.start and (label := label_of(event)):
            end = event.end and clock.read(event.end)
            claims[event.actor].append(_Claim(clock.read(event.start), number, end, label))
    return {
        actor: list(_resolve(sorted(own), clock.recording.end, linger=linger))
        for actor, own in claims.items()
    }


def _resolve(claims: list[_Claim], until: datetime, *, linger: bool) -> Iterator[Stretch]:
    """The claim that began last holds. When it ends, one that it interrupted holds again."""
    running: list[_Claim] = []
    for claim, stop in zip(claims, [*(c.start for c in claims[1:]), until], strict=True):
        if running and running[-1].end is None:
            running.pop()
        running.append(claim)
        now, latest = claim.start, claim
        while running and now < stop:
            end = running[-1].end or stop
            if end <= now:
                running.pop()
                continue
            latest = running[-1]
            yield Stretch(latest.label, Period(now, min(end, stop)), latest.event)
            now = min(end, stop)
        # An arrival in the recording's last instant lasts no time, but it is still an arrival.
        if linger and (now < stop or (claim is claims[-1] and claim.start == until)):
            yield Stretch(latest.label, Period(now, stop), latest.event)
