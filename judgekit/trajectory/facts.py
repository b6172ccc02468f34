"""What code can establish from a trajectory: who was where and when, who heard what."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from datetime import datetime, timedelta
from functools import cached_property
from typing import Any

from judgekit.trajectory.attendance import Attendance, attendance_lines, find_attendance
from judgekit.trajectory.events import Content, addressees, is_utterance
from judgekit.trajectory.news import Spread, find_spread, hearer_lines, spread_lines
from judgekit.trajectory.timeline import Statement, counted, duration_text, first_few
from judgekit.trajectory.whereabouts import (
    Clock,
    Period,
    Stretch,
    activities,
    at_place,
    fold,
    levels,
    minutes,
    place_key,
    share_a_world,
    stays,
)

_SHORT_RUN = 20
"""Up to this many events, totals would only repeat the timeline."""
_MOST_AGENTS = 30
_TOP = 3


@dataclass(frozen=True, kw_only=True)
class TimeTotal:
    """One agent's total at one address or in one activity."""

    who: str
    name: str
    minutes: float


@dataclass(frozen=True, kw_only=True)
class Talk:
    """What one agent said to another. `listener` is None for speech addressed to nobody."""

    speaker: str
    listener: str | None
    utterances: int
    first_event: int


class Facts:
    """Each public cached property is a fact, counted when it is first asked for.

    To add one, add such a property, which `to_json` then has, and word it in `statements`.
    """

    def __init__(self, trajectory: Content, clock: Clock) -> None:
        self._trajectory, self._clock = trajectory, clock
        self._events = trajectory.events
        scenario = trajectory.scenario
        self._appointments = scenario.appointments if scenario else ()
        self._news = scenario.news if scenario else ()

    @cached_property
    def recording(self) -> Period | None:
        return self._clock.recording

    @cached_property
    def attendance(self) -> tuple[Attendance, ...]:
        if not self._appointments:
            return ()
        return tuple(find_attendance(self._appointments, self._stays, self._clock))

    @cached_property
    def places(self) -> tuple[TimeTotal, ...]:
        return tuple(_totals(self._stays, place_key))

    @cached_property
    def activities(self) -> tuple[TimeTotal, ...]:
        return tuple(_totals(activities(self._events, self._clock), fold))

    @cached_property
    def talks(self) -> tuple[Talk, ...]:
        numbers: dict[tuple[str, str | None], list[int]] = defaultdict(list)
        for number, event in enumerate(self._events, start=1):
            if event.actor and is_utterance(event):
                listeners: Sequence[str | None] = addressees(event)
                for listener in listeners or [None]:
                    numbers[event.actor, listener].append(number)
        return tuple(
            Talk(speaker=speaker, listener=listener, utterances=len(said), first_event=said[0])
            for (speaker, listener), said in numbers.items()
        )

    @cached_property
    def news(self) -> tuple[Spread, ...]:
        return tuple(find_spread(news, self._trajectory, self._clock) for news in self._news)

    def statements(self) -> Iterator[Statement]:
        """The selection that a judge is shown."""
        yield from map(Statement, attendance_lines(self.attendance, self.recording))
        for spread, news in zip(self.news, self._news, strict=True):
            yield from map(Statement, spread_lines(spread, news))
        for own in list(self._summaries.values())[:_MOST_AGENTS]:
            yield from own
        if len(self._summaries) > _MOST_AGENTS:
            rest = counted(len(self._summaries) - _MOST_AGENTS, "more agent")
            yield Statement(f"Not listed: the totals of {rest}.")

    def statements_about(self, agent: str) -> Sequence[Statement]:
        """One agent's facts, also those for which `statements` has no room."""
        return [*map(Statement, self._personal.get(agent, ())), *self._summaries.get(agent, ())]

    def to_json(self) -> dict[str, Any]:
        return {
            name: _plain(getattr(self, name))
            for name, member in vars(Facts).items()
            if isinstance(member, cached_property) and not name.startswith("_")
        }

    @cached_property
    def _stays(self) -> dict[str, list[Stretch]]:
        return stays(self._events, self._clock)

    @cached_property
    def _summaries(self) -> dict[str, list[Statement]]:
        if len(self._events) <= _SHORT_RUN:
            return {}
        world = int(share_a_world(self._events))
        lines = defaultdict(list)
        for who, times in _ranked((t.who, levels(t.name)[world], t.minutes) for t in self.places):
            spent = (f"{duration_text(time)} {at_place(area)}" for area, time in times)
            lines[who].append(f"{who} spent {first_few(spent, _TOP, 'place')}.")
        for who, times in _ranked((t.who, t.name, t.minutes) for t in self.activities):
            longest = (f"{_short(name)} ({duration_text(time)})" for name, time in times)
            listed = first_few(longest, _TOP, "activity", "activities")
            lines[who].append(f"{who}'s longest activities: {listed}.")
        talks = ((t.speaker, t.listener, t.utterances) for t in self.talks if t.listener)
        for who, counts in _ranked(talks):
            told = (f"{name} ({counted(n, 'time')})" for name, n in counts)
            lines[who].append(f"{who} spoke to {first_few(told, _TOP, 'agent')}.")
        return {who: [Statement(line, who) for line in own] for who, own in lines.items()}

    @cached_property
    def _personal(self) -> dict[str, list[str]]:
        rows, lines = defaultdict(list), defaultdict[str, list[str]](list)
        for row in self.attendance:
            rows[row.who].append(row)
        for who, own in rows.items():
            lines[who] += attendance_lines(own, self.recording, of_one=True)
        for spread, news in zip(self.news, self._news, strict=True):
            for who, line in hearer_lines(spread, news):
                lines[who].append(line)
        return lines


def _totals(
    stretches: Mapping[str, Iterable[Stretch]], key: Callable[[str], Hashable]
) -> Iterator[TimeTotal]:
    """Each agent's totals, longest first, under the first spelling of each name."""
    for who, own in stretches.items():
        spellings: dict[Hashable, str] = {}
        totals: dict[str, timedelta] = {}
        for stretch in own:
            name = spellings.setdefault(key(stretch.label), stretch.label)
            totals[name] = totals.get(name, timedelta()) + stretch.period.duration
        for name, total in sorted(totals.items(), key=lambda item: -item[1]):
            yield TimeTotal(who=who, name=name, minutes=minutes(total))


def _ranked(amounts: Iterable[tuple[str, str, float]]) -> list[tuple[str, list[tuple[str, int]]]]:
    """For each agent, the sum under each name, the largest first."""
    totals: dict[str, Counter[str]] = defaultdict(Counter)
    for who, name, amount in amounts:
        if amount:
            totals[who].update({name: amount})
    return [(who, own.most_common()) for who, own in totals.items()]


def _plain(value: object) -> object:
    if is_dataclass(value):
        return {name: _plain(item) for name, item in vars(value).items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value


def _short(activity: str) -> str:
    """The timeline has it whole."""
    return activity if len(activity) <= 80 else f"{activity[:77]}..."
