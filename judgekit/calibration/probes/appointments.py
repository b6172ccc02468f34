"""Controls in which agents go to the wrong place, or fail to keep time."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from random import Random

from judgekit.calibration.probes.edits import (
    Changes,
    Damaged,
    Position,
    at_each_position,
    by_actor,
    half,
    in_chinese,
    part,
    throughout,
    where,
    with_changes,
    with_events,
)
from judgekit.calibration.probes.registry import control
from judgekit.calibration.probes.shown import counts_events
from judgekit.judges.rules import kept_time
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.attendance import Attendance
from judgekit.trajectory.events import Event
from judgekit.trajectory.models import Trajectory, View
from judgekit.trajectory.whereabouts import (
    Clock,
    addresses,
    in_order_of_time,
    levels,
    lies_in,
    place_key,
    share_a_world,
    stays,
)

_ODD_PLACES = ("Scrapyard", "Car Wash", "Quarry", "Sewage Works")
_ODD_PLACES_CHINESE = ("废品站", "洗车场", "采石场", "污水厂")

_LEAST_DELAY = timedelta(minutes=15)
"""Clearly past the rubric's 10 minutes of grace."""
_FEWEST_ACTIVITIES = 4
"""Fewer than this may well make sense in any order."""
_DAYTIME = range(8, 21)


@control
def wrong_place(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Half of those expected miss their appointment, or else half act where it makes no sense."""
    expected = [row for row in View(trajectory).facts.attendance if row.covered]
    if expected and not counts_events(metric):
        return throughout(_miss_appointments(trajectory, expected, rng))
    return _misplace_activities(trajectory, metric, rng)


def _miss_appointments(
    trajectory: Trajectory, expected: Sequence[Attendance], rng: Random
) -> Trajectory | None:
    elsewhere = [
        address
        for address in addresses(trajectory.events)
        if not any(lies_in(address, row.place) or lies_in(row.place, address) for row in expected)
    ] or _odd_places(trajectory)
    changes: Changes = {}
    came = [row for row in expected if row.arrival]
    for row in half(came, rng, of=len(expected)) if elsewhere else ():
        place = rng.choice(elsewhere)
        changes |= {index: {"location": place} for index in _presence(trajectory, row)}
    return with_changes(trajectory, changes)


def _presence(trajectory: Trajectory, row: Attendance) -> Iterator[int]:
    """The events that put someone at an appointment, with an arrival before it began."""
    clock = Clock(trajectory.events)
    lasting = {
        stay.event - 1
        for stay in stays(trajectory.events, clock)[row.who]
        if stay.period.start < row.end and stay.period.end > row.start
    }
    for index, event in enumerate(trajectory.events):
        if event.actor == row.who and event.start and lies_in(event.location or "", row.place):
            during = row.start <= clock.read(event.start) < row.end
            if during or index in lasting:
                yield index


def _misplace_activities(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    events, places = trajectory.events, _odd_places(trajectory)
    located = where(trajectory, lambda event: event.actor and place_key(event.location))
    agents = by_actor(trajectory, located)
    # Talk alone suits any place.
    active = [own for own in agents if any(events[index].kind == "act" for index in own)]
    strays = [(own, rng.choice(places)) for own in half(active, rng, of=len(agents)) if places]

    def plant(position: Position | None) -> Trajectory | None:
        changes: Changes = {}
        for own, place in strays:
            moved = part(own, position)
            if not any(events[index].kind == "act" for index in moved):
                return None
            changes |= {index: {"location": place} for index in moved}
        return with_changes(trajectory, changes)

    return at_each_position(plant, metric)


def _odd_places(trajectory: Trajectory) -> list[str]:
    """Places that suit no everyday activity, on this trajectory's map, and unknown to it."""
    events = trajectory.events
    world = levels(addresses(events)[0])[:1] if share_a_world(events) else ()
    known = " ".join([View(trajectory).brief, *addresses(events)]).casefold()
    places = _ODD_PLACES_CHINESE if in_chinese(trajectory) else _ODD_PLACES
    return [":".join([*world, place]) for place in places if place.casefold() not in known]


@control
def broken_schedule(trajectory: Trajectory, metric: Metric, rng: Random) -> list[Damaged]:
    """Half of those who came are late, or else half of the agents keep senseless hours."""
    if not counts_events(metric) and (came := _arrivals(trajectory)):
        return throughout(_come_late(trajectory, came, rng))
    timed = where(trajectory, lambda e: e.kind == "act" and e.start and e.text.strip())
    agents = by_actor(trajectory, timed)
    victims = half(agents, rng, of=len(agents))
    if jumbled := at_each_position(lambda position: _jumble(trajectory, victims, position), metric):
        return jumbled
    return throughout(_move_to_night(trajectory, victims))


def _arrivals(trajectory: Trajectory) -> list[Attendance]:
    return [row for row in View(trajectory).facts.attendance if row.arrival]


def _come_late(
    trajectory: Trajectory, came: Sequence[Attendance], rng: Random
) -> Trajectory | None:
    punctual = [row for row in came if kept_time(row)]
    damaged = trajectory
    for row in half(punctual, rng, of=len(came)):
        damaged = with_changes(damaged, _delay(damaged.events, row)) or damaged
    # If the recording begins with the latecomers, it now begins later and nobody is late.
    after = _arrivals(damaged)
    worse = after and sum(map(kept_time, after)) / len(after) < len(punctual) / len(came)
    return _sorted(damaged) if worse else None


def _delay(events: Sequence[Event], row: Attendance) -> Changes:
    """Squeeze the visit into its second half. What came before lasts that much longer."""
    if not (row.arrival and row.recorded):
        return {}
    arrival, until = row.arrival, min(row.departure or row.recorded.end, row.recorded.end)
    late = row.recorded.start + max(_LEAST_DELAY, _whole_minutes(row.recorded.duration / 2))
    if late >= until:
        return {}
    clock = Clock(events)

    def squeeze(moment: datetime | None) -> datetime | None:
        if moment is None or not arrival <= clock.read(moment) < until:
            return moment
        progress = (clock.read(moment) - arrival) / (until - arrival)
        return late + _whole_minutes((until - late) * progress)

    return {
        index: {"start": squeeze(event.start), "end": squeeze(event.end)}
        for index, event in enumerate(events)
        if event.actor == row.who
    }


def _whole_minutes(duration: timedelta) -> timedelta:
    return duration - duration % timedelta(minutes=1)


def _jumble(
    trajectory: Trajectory, victims: Sequence[Sequence[int]], position: Position | None
) -> Trajectory | None:
    """The briefest activity gets the longest slot and so on, which spoils order and length."""
    events, changes = trajectory.events, {}
    for own in victims:
        slots = part(own, position)
        if len({events[index].text for index in slots}) < _FEWEST_ACTIVITIES:
            return None
        ranked = sorted(slots, key=lambda index: _duration(events[index]))
        for slot, source in zip(ranked, reversed(ranked), strict=True):
            changes[slot] = {"text": events[source].text, "location": events[source].location}
    return with_changes(trajectory, changes)


def _duration(event: Event) -> timedelta:
    return event.end - event.start if event.start and event.end else timedelta()


def _move_to_night(trajectory: Trajectory, victims: Sequence[Sequence[int]]) -> Trajectory | None:
    """Daytime activities start at two the next morning."""
    changes: Changes = {}
    for own in victims:
        first = trajectory.events[own[0]].start
        if first and first.hour in _DAYTIME:
            shift = timedelta(hours=24 + 2 - first.hour)
            for index in own:
                start, end = trajectory.events[index].start, trajectory.events[index].end
                changes[index] = {"start": start and start + shift, "end": end and end + shift}
    damaged = with_changes(trajectory, changes)
    return damaged and _sorted(damaged)


def _sorted(trajectory: Trajectory) -> Trajectory:
    """A log out of order would give the edit away."""
    numbered = in_order_of_time(trajectory.events, Clock(trajectory.events))
    return with_events(trajectory, (event for _, event in numbered))
