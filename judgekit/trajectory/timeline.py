"""The events as numbered lines: in their order, with all their text, and repeats merged.

Times, counts and bullets are worded here for the facts too, and not by `document.wording`: a
change to what judges read outdates their ratings.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import NamedTuple

from judgekit.trajectory.events import Event
from judgekit.trajectory.whereabouts import (
    Clock,
    Period,
    is_outdoors,
    is_travel,
    levels,
    place_key,
    share_a_world,
)

# Whatever str.splitlines() takes for the end of a line.
_LINE_BREAK = re.compile("\r\n|[\n\r\v\f\x1c-\x1e\x85\u2028\u2029]")
# Half an emoji, left where a producer cut its text short. It cannot be printed or sent.
_LONE_SURROGATE = re.compile(r"[\ud800-\udfff]")
_UNNAMED = {"observe": "Environment", "tool_result": "Tool"}
_VERBS = {"say": "says", "think": "thinks"}


class TimelineEntry(NamedTuple):
    """One item of the timeline, and the numbers of the events that it stands for."""

    numbers: tuple[int, ...]
    text: str
    day: date | None = None
    """When it starts. The text gives the date only where it changes."""


def timeline_entries(
    events: Sequence[Event],
    clock: Clock,
    numbers: Iterable[int] | None = None,
    apart: Collection[int] = (),
) -> tuple[TimelineEntry, ...]:
    """Of all events, or those with these `numbers`. Each of `apart` begins an entry."""
    numbers = range(1, len(events) + 1) if numbers is None else numbers
    shown = {number: events[number - 1] for number in numbers}
    return tuple(_entries(_groups(shown, clock, apart), drop_world=share_a_world(shown.values())))


class Statement(NamedTuple):
    """A bullet of the scenario or the facts."""

    text: str
    background_of: str | None = None
    """The agent whose persona, goal or totals it gives. Not every window needs those."""


def indented(text: str) -> str:
    """Only judgekit starts a line at the margin, so no text can pose as an event or a heading."""
    if text.isprintable():  # Most text is, and then it has no line break or surrogate.
        return text
    return _LINE_BREAK.sub("\n  ", _LONE_SURROGATE.sub("\N{REPLACEMENT CHARACTER}", text))


def bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {indented(line)}" for line in lines)


def moment_text(moment: datetime, today: date | None) -> str:
    """With the date unless it is `today`, and with seconds unless they are zero."""
    time = f"{moment:%H:%M:%S}" if moment.second else f"{moment:%H:%M}"
    return time if moment.date() == today else f"{moment.date()} {time}"


def period_text(period: Period, today: date | None) -> str:
    start, end = moment_text(period.start, today), moment_text(period.end, period.start.date())
    if period.start.date() != period.end.date():
        return f"{start} to {end}"
    return f"{start}-{end}" if period.duration else start


def only_day(recording: Period | None) -> date | None:
    """The date that goes without saying, in a recording of one day."""
    if recording and recording.start.date() == recording.end.date():
        return recording.start.date()
    return None


def counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def first_few(items: Iterable[str], most: int, noun: str, plural: str = "") -> str:
    """Names what the rest are, or after `144 minutes` they would read as more minutes."""
    words = list(items)
    rest = len(words) - most
    more = f" and {rest} more {noun if rest == 1 else plural or f'{noun}s'}"
    return ", ".join(words[:most]) + (more if rest > 0 else "")


def duration_text(minutes: float) -> str:
    if minutes < 1:
        return counted(max(1, round(minutes * 60)), "second")
    return counted(round(minutes), "minute") if minutes < 180 else f"{minutes / 60:.1f} hours"


def percent(share: float) -> str:
    """Rounded, but never to 0% or 100%, which say never and always."""
    return f"{min(max(share, 0.01), 0.99) if 0 < share < 1 else share:.0%}"


@dataclass(kw_only=True, slots=True)
class _Repeated:
    """An event and its repeats."""

    event: Event
    numbers: list[int]
    period: Period | None
    has_end: bool
    end_is_implied: bool = False
    """The actor's next activity starts just as this one ends."""
    may_go_on: bool = False


def _groups(events: dict[int, Event], clock: Clock, apart: Collection[int]) -> list[_Repeated]:
    groups: list[_Repeated] = []
    latest: dict[str | None, _Repeated] = {}
    for number, event in events.items():
        start = event.start and clock.read(event.start)
        period = Period(start, clock.read(event.end or start)) if start else None
        new = _Repeated(event=event, numbers=[number], period=period, has_end=bool(event.end))
        old = latest.get(event.actor)
        if old and number not in apart and _repeats(old, new):
            old.numbers.append(number)
            old.has_end = new.has_end
            if old.period and period:
                old.period = Period(old.period.start, max(old.period.end, period.end))
            continue
        if old and old.period and old.event.kind == event.kind == "act":
            old.end_is_implied = old.period.end == start and old.numbers[0] not in apart
        groups.append(new)
        latest[event.actor] = new
    for group in groups:
        if group.numbers[0] in apart and group.period and clock.recording:
            group.may_go_on = group.event.kind == "act" and group.period.end == clock.recording.end
    return groups


def _repeats(old: _Repeated, new: _Repeated) -> bool:
    """Whether `new` adds nothing but time to its actor's latest group."""
    if old.event.text != new.event.text or _manner(old.event) != _manner(new.event):
        return False
    is_activity = new.event.kind == "act" and not new.event.to
    # Speech merges only with its neighbour, so that a dialogue going in circles stays in sight.
    # So does an act without a time, since only its position says when it happened.
    if not (is_activity and new.period) and old.numbers[-1] + 1 != new.numbers[0]:
        return False
    if old.period is None or new.period is None:
        return old.period is new.period
    paused = is_activity and old.has_end and old.period.end < new.period.start
    return old.period.start <= new.period.start and not paused


def _manner(event: Event) -> tuple[object, ...]:
    return event.kind, event.to, place_key(event.location), event.tool


def _entries(groups: Iterable[_Repeated], *, drop_world: bool) -> Iterator[TimelineEntry]:
    """The date and each actor's place are written only when they change."""
    today: date | None = None
    places: dict[str | None, tuple[str, ...]] = {}
    for group in groups:
        event, count, when, where = group.event, len(group.numbers), "", ""
        if period := group.period:
            if group.end_is_implied and count == 1:
                period = Period(period.start, period.start)
            # After a line with two dates, the next one says which holds.
            when, today = period_text(period, today), only_day(period)
        if (place := place_key(event.location)) and place != places.get(event.actor):
            # The first address is written whole, so that the world is named once.
            skipped = 1 if drop_world and places else 0
            places[event.actor] = place
            if not (is_travel(event) and is_outdoors(event.location)):  # Its text says as much.
                where = f"at {':'.join(levels(event.location)[skipped:])}"
        parts = (
            f"[{group.numbers[0]}]",
            when,
            event.actor or _UNNAMED.get(event.kind, "Someone"),
            where,
            _verb(event),
            f"to {', '.join(event.to)}" if event.to else "",
            f"({count} times)" if count > 1 else "",
            "(until the recording ends)" if group.may_go_on else "",
        )
        head = " ".join(filter(None, parts))
        text = indented(f"{head}: {event.text}" if event.text else head)
        yield TimelineEntry(tuple(group.numbers), text, period.start.date() if period else None)


def _verb(event: Event) -> str:
    if event.kind == "tool_call":
        return f"calls {event.tool or 'a tool'}"
    if event.kind == "tool_result":
        return f"result of {event.tool}" if event.tool else "result"
    if event.kind == "observe" and event.actor:
        return "(observation)"
    return _VERBS.get(event.kind, "")
