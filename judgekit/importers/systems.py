"""Which system each input belongs to."""

import os
import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePath
from typing import TypeAlias, TypeVar

from judgekit.errors import InputError, listing, warn
from judgekit.importers.registry import all_importers
from judgekit.importers.source import stem
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory

Systems: TypeAlias = str | Sequence[str]
T = TypeVar("T")

# The folder in an id such as `old/seed1`, or the file in one such as `old:12`.
_ORIGIN = re.compile(r"(.+)(?::\d+|/([^/]+))")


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
    if len(names) == 1 and isinstance(inputs, Sequence):
        _warn_of_a_list_in_one_name(inputs, names[0])
    if len(names) < 2:
        return {names[0] if names else None: inputs}
    listed = list(inputs)
    if len(names) != len(listed):
        raise InputError(
            f"There are {len(names)} systems ({listing(names)}) for {len(listed)} path(s). "
            "Give --system once for all paths, or once for each in their order, as in: "
            "runs/old runs/new --system old --system new."
        )
    warn_of_swapped_names(listed, names)
    groups: dict[str, list[T]] = defaultdict(list)
    for name, one in zip(names, listed, strict=True):
        groups[name].append(one)
    return dict(groups.items())


def warn_of_swapped_names(inputs: Sequence[object], names: Sequence[str | None]) -> None:
    """Where a path lacks its own name, and the path of another system has it."""
    given = [(one, str(name), _words(one)) for one, name in zip(inputs, names, strict=True)]
    swapped = [
        f"{one} is named {name!r}"
        for one, name, own in given
        if own
        and name.casefold() not in own
        and any(name.casefold() in words for _, other, words in given if other != name)
    ]
    if swapped:
        warn(
            f"The systems' names seem to be in the wrong order: {listing(swapped)}. The first "
            "--system names the first path, and so on. A shell sorts the paths of a pattern."
        )


def _warn_of_a_list_in_one_name(inputs: Sequence[object], name: str) -> None:
    """A comma may well be part of a name, so its parts must fit the paths."""
    parts = [part.strip() for part in name.split(",")]
    if len(parts) < 2:
        return
    paths = list(filter(None, map(_words, inputs)))
    if len(parts) == len(paths) or all(any(p.casefold() in own for own in paths) for p in parts):
        warn(
            f"The system {name!r} is one name, so all the paths are pooled under it. If they are "
            f"several systems, give each its own path and name: PATH PATH ... {_flags(parts)}."
        )


def _words(given: object) -> set[str]:
    """The names of a path's folders and file. Anything else has none."""
    parts = PurePath(given).parts if isinstance(given, str | os.PathLike) else ()
    return {word.casefold() for part in parts for word in (part, stem(part))}


def _flags(names: Iterable[str]) -> str:
    return " ".join(f"--system {shlex.quote(name)}" for name in names)


def warning_of_pooling(trajectories: Iterable[Trajectory]) -> Iterator[Trajectory]:
    """Passes them on, and warns where nameless runs lie in folders as those of systems would."""
    sizes: dict[str, Counter[str]] = defaultdict(Counter)
    origins: dict[tuple[str, str | None], set[str]] = defaultdict(set)
    firsts: dict[tuple[str, str | None, str], str] = {}
    with_namesakes: set[str] = set()
    for one in trajectories:
        if match := _ORIGIN.fullmatch(one.id):
            origin, name = match.groups()
            sizes[one.system][origin] += 1
            origins[one.system, one.scenario_id].add(origin)
            first = name and firsts.setdefault((one.system, one.scenario_id, name), origin)
            if first and first != origin:
                with_namesakes |= {first, origin}
        yield one
    # Folders that share no scenario are more likely one for each scenario.
    for system in dict.fromkeys(system for (system, _), own in origins.items() if len(own) > 1):
        groups = [own for own, size in sizes[system].items() if size > 1 or own in with_namesakes]
        if len(groups) > 1 and _is_stand_in(system):
            flags = _flags(name.rpartition("/")[2] for name in groups[:3])
            warn(
                f"The trajectories of {listing(groups)} are pooled as one system, {system!r}. "
                f"If they are several, give each its own path and name: PATH PATH ... {flags}. "
                "If they are one, name it with a single --system."
            )


def _is_stand_in(system: str) -> bool:
    """A format whose files name no system gives its own name, or none."""
    return system == UNNAMED_SYSTEM or any(one.name == system for one in all_importers())
