"""Which system each input belongs to."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

from judgekit.errors import InputError, listing, warn
from judgekit.importers.registry import all_importers
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory

Systems: TypeAlias = str | Sequence[str]
T = TypeVar("T")

# The folder in an id such as `old/seed1`, or the file in one such as `old:12`.
_ORIGIN = re.compile(r"(.+)(?::\d+|/[^/]+)")


def system_names(system: Systems | None) -> list[str]:
    given = [] if system is None else system if isinstance(system, list | tuple) else [system]
    names = []
    for name in given:
        if not isinstance(name, str):
            raise InputError(
                f"system: expected a name or a list of names, not {type(name).__name__}."
            )
        if not name.strip():
            raise InputError("the name of the system is empty. Give one, or leave it out.")
        names.append(name.strip())
    return names


def by_system(inputs: Iterable[T], system: Systems | None) -> dict[str | None, Iterable[T]]:
    """One name is for all the inputs, and several are for one each. None keeps their own."""
    names = system_names(system)
    if len(names) < 2:
        return {names[0] if names else None: inputs}
    listed = list(inputs)
    if len(names) != len(listed):
        raise InputError(
            f"There are {len(names)} systems ({listing(names)}) for {len(listed)} path(s). "
            "Give --system once for all paths, or once for each in their order, as in: "
            "runs/old runs/new --system old --system new."
        )
    groups: dict[str, list[T]] = defaultdict(list)
    for name, one in zip(names, listed, strict=True):
        groups[name].append(one)
    return dict(groups.items())


def warning_of_pooling(trajectories: Iterable[Trajectory]) -> Iterator[Trajectory]:
    """Passes them on, and warns where nameless runs lie in folders as those of systems would."""
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    origins: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    for one in trajectories:
        if match := _ORIGIN.fullmatch(one.id):
            sizes[one.system][match[1]] += 1
            origins[one.system, one.scenario_id].add(match[1])
        yield one
    # Folders that share no scenario are more likely one for each scenario.
    for system in dict.fromkeys(system for (system, _), own in origins.items() if len(own) > 1):
        groups = [origin for origin, size in sizes[system].items() if size > 1]
        if len(groups) > 1 and _is_stand_in(system):
            flags = " ".join(f"--system {name.rpartition('/')[2]}" for name in groups[:3])
            warn(
                f"The trajectories of {listing(groups)} are pooled as one system, {system!r}. "
                f"If they are several, give each its own path and name: PATH PATH ... {flags}. "
                "If they are one, name it with a single --system."
            )


def _is_stand_in(system: str) -> bool:
    """A format whose files name no system gives its own name, or none."""
    return system == UNNAMED_SYSTEM or any(one.name == system for one in all_importers())
