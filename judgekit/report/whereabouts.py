"""The data of a page's chart of who was where."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from judgekit.trajectory.events import Event, is_utterance
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.whereabouts import (
    Clock,
    Stretch,
    addresses,
    levels,
    lies_in,
    place_key,
    share_a_world,
    stays,
)


class _Visit(NamedTuple):
    """Unbroken time at one place, and the event that began it."""

    place: str
    start: float
    end: float
    event: int


def whereabouts(trajectory: Trajectory) -> dict[str, Any]:
    """A lane for each agent, with its stays and speech; or under `missing` why there is none."""
    events, clock = trajectory.events, Clock(trajectory.events)
    if clock.recording is None:
        return {"missing": "the recording has no clock"}
    if not clock.recording.duration:
        return {"missing": "the recording is a single instant"}
    if not (stretches := stays(events, clock)):
        return {"missing": "the recording puts no agent in a place"}

    appointments = trajectory.scenario.appointments if trajectory.scenario else ()
    venues = list(dict.fromkeys(appointment.place for appointment in appointments))
    names = _place_names(events, venues)
    visits = {who: _visits(own, names) for who, own in stretches.items()}
    # Colours run out, so venues come first, then the places of the most visitors.
    at_venue = {name for at, name in names.items() if any(lies_in(at, v) for v in venues)}
    visitors = Counter(
        place for own in visits.values() for place in dict.fromkeys(v.place for v in own)
    )
    places = sorted(visitors, key=lambda place: (place not in at_venue, -visitors[place]))
    ranks = {place: rank for rank, place in enumerate(places)}
    speech = _speech(events, clock)
    expected = (who for appointment in appointments for who in appointment.who)
    return {
        "start": _seconds(clock.recording.start),
        "end": _seconds(clock.recording.end),
        "places": places,
        "appointments": [
            {
                "who": appointment.who,
                "place": appointment.place,
                "start": _seconds(clock.read(appointment.start)),
                "end": _seconds(clock.read(appointment.end)),
            }
            for appointment in appointments
        ],
        "lanes": [
            {
                "who": who,
                "visits": [(ranks[visit.place], *visit[1:]) for visit in visits.get(who, ())],
                "speech": speech.get(who, ()),
            }
            for who in dict.fromkeys([*trajectory.agent_names, *visits, *expected])
        ],
    }


def _seconds(moment: datetime) -> float:
    """The wall clock as if it were UTC, so that no reader's own time zone moves it."""
    return moment.replace(tzinfo=UTC).timestamp()


def _place_names(events: Sequence[Event], venues: Sequence[str]) -> dict[str, str]:
    """Each address cut to the widest level that tells places apart, or down to its venue."""
    known = addresses(events)
    first = int(share_a_world(events))
    one_building = len({place_key(address)[: first + 1] for address in known}) == 1
    spellings: dict[tuple[str, ...], str] = {}
    names = {}
    for address in known:
        parts = levels(address)
        depth = max([first + 1 + one_building, *(_depth(parts, venue) for venue in venues)])
        name = ": ".join(parts[first:depth])
        names[address] = spellings.setdefault(place_key(name), name)
    return names


def _depth(parts: Sequence[str], venue: str) -> int:
    """How many levels of an address it takes to reach the venue; 0 if it lies elsewhere."""
    return next((n for n in range(1, len(parts) + 1) if lies_in(":".join(parts[:n]), venue)), 0)


def _visits(stretches: Iterable[Stretch], names: dict[str, str]) -> list[_Visit]:
    visits: list[_Visit] = []
    for stretch in stretches:
        place, end = names[stretch.label], _seconds(stretch.period.end)
        if visits and visits[-1].place == place:
            visits[-1] = visits[-1]._replace(end=end)
        else:
            visits.append(_Visit(place, _seconds(stretch.period.start), end, stretch.event))
    return visits


def _speech(events: Sequence[Event], clock: Clock) -> dict[str, list[tuple[float, int]]]:
    """Per agent, each moment at which it speaks, with the first utterance of that moment."""
    moments: dict[str, dict[float, int]] = defaultdict(dict)
    for number, event in enumerate(events, start=1):
        if event.actor and event.start and is_utterance(event):
            moments[event.actor].setdefault(_seconds(clock.read(event.start)), number)
    return {who: sorted(own.items()) for who, own in moments.items()}
