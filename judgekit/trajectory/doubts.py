"""What can make the scores of a set of trajectories mislead, though each can be scored."""

from collections.abc import Iterable, Iterator

from judgekit.errors import listing, warn
from judgekit.rubric import DEFAULT_RUBRIC, Rubric
from judgekit.trajectory.mismatches import Doubt, Mismatches
from judgekit.trajectory.models import Trajectory

_FEWEST_EVENTS_OF_A_COPY = 10
"""Shorter runs are often alike by chance."""
_OF_THE_SCENARIO = {"location_adherence", "temporal_adherence", "requirement_consistency"}
"""The metrics of the default rubric that ask something else where there is no scenario."""


def doubts_about(trajectories: Iterable[Trajectory], rubric: Rubric | None = None) -> list[Doubt]:
    """One of each kind. Whether a trajectory needs a scenario depends on the rubric."""
    doubts = _Doubts(rubric)
    for trajectory in trajectories:
        doubts.add(trajectory)
    return list(doubts.found())


def warning_of_doubts(trajectories: Iterable[Trajectory], rubric: Rubric) -> Iterator[Trajectory]:
    """Passes them on without holding any, and warns after the last."""
    doubts = _Doubts(rubric)
    for trajectory in trajectories:
        doubts.add(trajectory)
        yield trajectory
    for doubt in doubts.found():
        warn(str(doubt))


class _Doubts:
    def __init__(self, rubric: Rubric | None) -> None:
        metrics = rubric.metrics if rubric and rubric.name == DEFAULT_RUBRIC else ()
        self._need_scenarios = any(metric.name in _OF_THE_SCENARIO for metric in metrics)
        self._total = self._without_scenario = 0
        self._mismatches = Mismatches()
        self._firsts: dict[tuple[str, str | None, int], str] = {}
        self._copies: list[str] = []

    def add(self, trajectory: Trajectory) -> None:
        self._total += 1
        self._without_scenario += trajectory.scenario is None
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

    def found(self) -> Iterator[Doubt]:
        if self._need_scenarios and (count := self._without_scenario):
            some = f"{count} of the {self._total} trajectories {'have' if count > 1 else 'has'} no"
            yield Doubt(
                fact=f"{some if count < self._total else 'No trajectory has a'} scenario, and "
                "without one no score measures attendance or its requirements: the rules judge "
                "gives none, while a model goes by the agents' own activities and plans instead.",
                advice="Give --scenario a file with a scenario that fits each.",
            )
        yield from self._mismatches.names()
        yield from self._mismatches.times()
        yield from self._mismatches.keywords()
        if self._copies:
            yield Doubt(
                fact=f"Some trajectories have the same events, {listing(self._copies, 3)}, and "
                "each counts as an episode.",
                advice="Copies of one run make an interval too narrow. Give only one.",
            )
