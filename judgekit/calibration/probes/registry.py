"""The probes and controls that come with judgekit. Each registers itself, from any file here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

from judgekit.calibration.probes.edits import Damaged, Edit, Probe
from judgekit.errors import InputError, suggest
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.models import Trajectory

Damage = Callable[[Trajectory, Metric, Random], list[Damaged]]

PROBES: dict[str, Probe] = {}
CONTROLS: dict[str, Probe] = {}
UPPER_SIDE_ONLY: set[str] = set()
"""The probes where only a rise counts: filler, swagger and cheating may fairly cost points."""

_Class = TypeVar("_Class", bound=Callable[[], Probe])
_GENERAL_CONTROL = "garbled"


def probe(*, upper_side_only: bool = False) -> Callable[[_Class], _Class]:
    """Registers a class of probe."""

    def register(cls: _Class) -> _Class:
        made = cls()
        PROBES[made.name] = made
        if upper_side_only:
            UPPER_SIDE_ONLY.add(made.name)
        return cls

    return register


def control(damage: Damage) -> Damage:
    """Registers a function that damages a trajectory as a control, under the function's name."""
    CONTROLS[damage.__name__] = _Control(damage.__name__, damage)
    return damage


def controls_for(metric: Metric) -> Sequence[Probe]:
    """Those that the metric names, or else the general one."""
    for name in metric.controls:
        if name not in CONTROLS:
            raise InputError(
                f"The metric {metric.name!r} lists {name!r} under `controls`, "
                f"and there is no such control. {suggest(name, CONTROLS)}"
            )
    return [CONTROLS[name] for name in dict.fromkeys(metric.controls or [_GENERAL_CONTROL])]


@dataclass(frozen=True)
class _Control:
    name: str
    damage: Damage

    def edits(self, trajectory: Trajectory, metric: Metric, rng: Random) -> Iterator[Edit]:
        for damaged, position in self.damage(trajectory, metric, rng):
            yield Edit(trajectory=damaged, kind=self.name, position=position)
