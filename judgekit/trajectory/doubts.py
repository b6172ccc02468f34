"""What can make the scores of a set of trajectories mislead, though each can be scored."""

from collections.abc import Iterable, Iterator

from judgekit.errors import listing, warn
from judgekit.trajectory.mismatches import Mismatches
from judgekit.trajectory.models import Trajectory

_MOST_MISMATCHES = 10
_FEWEST_EVENTS_OF_A_COPY = 10
"""Shorter runs are often alike by chance."""


def doubts_about(trajectories: Iterable[Trajectory]) -> list[str]:
    """A message for each name or time of a scenario that they lack, and one for copies."""
    doubts = _Doubts()
    for trajectory in trajectories:
        doubts.add(trajectory)
    return doubts.messages()


def warning_of_doubts(trajectories: Iterable[Trajectory]) -> Iterator[Trajectory]:
    """Passes them on without holding any, and warns after the last."""
    doubts = _Doubts()
    for trajectory in trajectories:
        doubts.add(trajectory)
        yield trajectory
    for message in doubts.messages():
        warn(message)


class _Doubts:
    def __init__(self) -> None:
        self._mismatches = Mismatches()
        self._firsts: dict[tuple[str, str | None, int], str] = {}
        self._copies: list[str] = []

    def add(self, trajectory: Trajectory) -> None:
        self._mismatches.add(trajectory)
        if len(trajectory.events) < _FEWEST_EVENTS_OF_A_COPY:
            return
        events = tuple(
            (one.kind, one.actor, one.text, one.to, one.location, one.start, one.end, one.tool)
            for one in trajectory.events
        )
        key = trajectory.system, trajectory.scenario_id, hash(events)
        if (first := self._firsts.setdefault(key, trajectory.id)) != trajectory.id:
            self._copies.append(f"{trajectory.id!r} as {first!r} ({trajectory.system})")

    def messages(self) -> list[str]:
        found = [*self._mismatches.names(), *self._mismatches.times()]
        messages = found[:_MOST_MISMATCHES]
        if rest := len(found) - len(messages):
            messages.append(f"The trajectories lack {rest} more of the scenarios' names or times.")
        if self._copies:
            messages.append(
                f"Some trajectories have the same events: {listing(self._copies, 3)}. Each counts "
                "as an episode, so copies of one run make an interval too narrow. Give only one."
            )
        return messages
