"""What code can establish from a trajectory: who was where and when, who heard what."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from typing import Any

from judgekit.trajectory.attendance import Attendance, attendance
from judgekit.trajectory.clock import Clock, Period, minutes
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.places import fold, place_key
from judgekit.trajectory.speech import Spread, Talk, spread, talks
from judgekit.trajectory.stretches import Stretch, activities, stays


@dataclass(frozen=True, kw_only=True)
class TimeSpent:
    """One agent's total at one address or in one activity."""

    who: str
    name: str
    minutes: float


@dataclass(frozen=True, kw_only=True)
class Facts:
    """Everything that was counted. A judge is shown a selection, in words."""

    recording: Period | None
    attendance: tuple[Attendance, ...]
    places: tuple[TimeSpent, ...]
    activities: tuple[TimeSpent, ...]
    talks: tuple[Talk, ...]
    news: tuple[Spread, ...]

    def to_json(self) -> dict[str, Any]:
        return {name: _plain(value) for name, value in asdict(self).items()}


def find_facts(trajectory: Trajectory, clock: Clock) -> Facts:
    scenario, events = trajectory.scenario, trajectory.events
    whereabouts = stays(events, clock)
    return Facts(
        recording=clock.recording,
        attendance=tuple(attendance(scenario.appointments if scenario else (), whereabouts, clock)),
        places=tuple(_totals(whereabouts, place_key)),
        activities=tuple(_totals(activities(events, clock), fold)),
        talks=tuple(talks(events)),
        news=tuple(spread(news, trajectory, clock) for news in (scenario.news if scenario else ())),
    )


def _totals(
    stretches: Mapping[str, Iterable[Stretch]], key: Callable[[str], Hashable]
) -> Iterator[TimeSpent]:
    """Each agent's totals, longest first, under the first spelling of each name."""
    for who, own in stretches.items():
        spellings: dict[Hashable, str] = {}
        totals: dict[str, timedelta] = {}
        for stretch in own:
            name = spellings.setdefault(key(stretch.label), stretch.label)
            totals[name] = totals.get(name, timedelta()) + stretch.period.duration
        for name, total in sorted(totals.items(), key=lambda item: -item[1]):
            yield TimeSpent(who=who, name=name, minutes=minutes(total))


def _plain(value: object) -> object:
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.isoformat() if isinstance(value, datetime) else value
