"""Trajectories from files, folders and archives in any known format, and the system of each."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import count
from pathlib import Path, PurePath
from typing import Any, TypeAlias

from judgekit.errors import InputError, listing, warn
from judgekit.files.reading import PathLike, as_path, real
from judgekit.files.tables import Columns
from judgekit.files.writing import Output, json_line
from judgekit.importers.formats import all_importers, importer_named
from judgekit.importers.paths import expand, find, one_or_many, sources
from judgekit.importers.record import Imported
from judgekit.importers.source import stem
from judgekit.trajectory.binding import Scenarios, bind_all
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory

Paths: TypeAlias = PathLike | Iterable[PathLike]
Trajectories: TypeAlias = Trajectory | PathLike | Iterable[Trajectory | PathLike]
Systems: TypeAlias = str | Sequence[str]
_Files: TypeAlias = dict[tuple[str, str], tuple[str, str]]
"""By system and id, the file and the place of each trajectory that was read so far."""

# What the files or folders of one system are called, such as seed_3.
_PART = re.compile(r"(?<![a-z])(seed|trial|episode|epoch|repeat|part|shard|chunk|batch)[-_ =]?\d+")


def load_trajectories(
    paths: Paths,
    *,
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: Systems | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
) -> list[Trajectory]:
    """Read every trajectory in the files, folders, archives or glob patterns.

    Args:
        paths: One path or several.
        format: The format's name, if it is not to be detected from the content.
        scenario: A scenario for every trajectory, a list to bind them to, or a file of either.
            A scenario is a dict with the fields of the file.
        system: The name of the system, in place of any that the files give; or a list with a
            name for each path.
        columns: For a table of events, the column of each field, as in `{"actor": "Speaker"}`.
        map: For Generative Agents, the folder with `sector_maze.csv` and `sector_blocks.csv`.
    """
    runs = iter_trajectories(
        paths, format=format, scenario=scenario, system=system, columns=columns, map=map
    )
    return list(runs)


def convert(
    paths: Paths,
    *,
    out: PathLike,
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: Systems | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
) -> int:
    """Write the trajectories to `out` as JSON Lines, and return their number.

    The other arguments are those of `load_trajectories`. After an error `out` is as it was.
    """
    inputs = list(one_or_many(paths))
    file, read = as_path(out, "out"), expand(inputs)
    if file.suffix in (".gz", ".zip", ".tgz"):
        raise InputError("--out must name a plain file, such as runs.jsonl.", file=out)
    # The folders around an earlier output may hold it as one of their runs.
    around = [path for path in read if os.path.isfile(file) and real(path) in real(file).parents]  # noqa: PTH113
    found = [source.real_path for folder in sources(around) for _, source in find(folder, None)]
    output = Output("trajectories", {file: Trajectory}, [*read, *found, scenario])
    runs = iter_trajectories(
        inputs, format=format, scenario=scenario, system=system, columns=columns, map=map
    )
    counter = count()
    output.write(json_line(one.to_json()) for one, _ in zip(runs, counter, strict=False))
    return next(counter)


def iter_trajectories(paths: Paths, **reading: Any) -> Iterator[Trajectory]:
    """Like `load_trajectories`, but one at a time: JSON Lines is never held whole."""
    expand(inputs := list(one_or_many(paths)))  # A wrong path is told before any is read.
    yield from as_trajectories(inputs, pool=False, **reading)


def as_trajectories(
    given: Trajectories,
    *,
    system: Systems | None = None,
    scenario: Scenarios | None = None,
    pool: bool = True,
    **reading: Any,
) -> Iterator[Trajectory]:
    """For each system: the objects, then the trajectories of the paths, which are read together.

    Without `pool`, files that name no system are refused where they may be of several.
    `confined=True` is for other people's files: a link that leads out of their folder is refused.
    """
    files: _Files = {}
    # Each system is read apart, so that its ids do not depend on what is read beside it.
    groups = _by_system(one_or_many(given), system).items()
    read = (one for name, items in groups for one in _of_system(items, name, files, **reading))
    bound = bind_all(read, scenario)
    yield from bound if pool or system_names(system) else _refusing_to_pool(bound, files)


def system_names(system: Systems | None) -> list[str]:
    names = [] if system is None else system if isinstance(system, list | tuple) else [system]
    for name in names:
        if not isinstance(name, str):
            kind = type(name).__name__
            raise InputError(f"system: expected a name or a list of names, not {kind}.")
        if not name.strip():
            raise InputError("the name of the system is empty. Give one, or leave it out.")
    return [str(name).strip() for name in names]


def refuse_swapped_names(inputs: Sequence[object], names: Sequence[str | None]) -> None:
    """Where paths lack their own names, and one of them has another's."""
    given = [(one, str(name), _words(one)) for one, name in zip(inputs, names, strict=True)]
    strays = [(one, name, own) for one, name, own in given if own and name.casefold() not in own]
    swapped = [
        f"{one} is named {name!r}"
        for one, name, _ in strays
        if any(name.casefold() in words for _, other, words in strays if other != name)
    ]
    if len(swapped) > 1:
        raise InputError(
            f"The systems' names are in the wrong order: {listing(swapped)}. The first --system "
            "names the first path, and so on. A shell sorts the paths of a pattern. If you mean "
            "these names, rename the paths."
        )


def _of_system(
    items: Iterable[object], system: str | None, files: _Files, **reading: Any
) -> Iterator[Trajectory]:
    def named(one: Trajectory) -> Trajectory:
        return one if system is None else one.model_copy(update={"system": system})

    paths = []
    for item in items:
        if isinstance(item, Trajectory):
            yield named(item)
        elif isinstance(item, str | os.PathLike):
            paths.append(item)
        else:
            raise InputError(f"Expected a Trajectory or a path, not a {type(item).__name__}.")
    for imported, file in _import(expand(paths), **reading) if paths else ():
        trajectory = named(imported.trajectory)
        if (key := (trajectory.system, trajectory.id)) in files:
            raise InputError(
                f"id: {trajectory.id!r} of the system {trajectory.system!r} is also at "
                f"{files[key][1]}. Give each run its own id, or each path its own --system.",
                file=imported.place,
            )
        files[key] = file, imported.place
        yield trajectory


def _import(
    paths: list[Path], *, format: str | None = None, **reading: Any
) -> Iterator[tuple[Imported, str]]:
    """Each run once, with its file."""
    chosen = None if format is None else importer_named(str(format))
    origins: set[str | None] = set()
    for given in sources(paths, **reading):
        formats = set()
        for importer, source in find(given, chosen):
            try:
                for imported in importer.read(source):
                    formats.add(importer.name)
                    if imported.origin is None or imported.origin not in origins:
                        origins.add(imported.origin)
                        yield imported, source.label
            except RecursionError:  # The limit on depth does not see JSON within a string.
                raise source.error("a value is nested too deeply.") from None
        if not formats:
            raise given.error("holds no trajectories.")
        if given.map and "generative_agents" not in formats:
            warn(f"{given.label}: --map is not used, as no run here is of generative_agents.")


def _by_system(inputs: Iterable[Any], system: Systems | None) -> Mapping[str | None, Iterable[Any]]:
    """One name is for all the inputs, and several are for one each. None keeps their own."""
    names = system_names(system)
    if len(names) == 1 and isinstance(inputs, Sequence):
        _refuse_a_list_in_one_name(inputs, names[0])
    if len(names) < 2:
        return {names[0] if names else None: inputs}
    listed = list(inputs)
    if len(names) != len(listed):
        raise InputError(
            f"There are {len(names)} systems ({listing(names)}) for {len(listed)} path(s). "
            "Give --system once for all paths, or once for each in their order, as in: "
            "runs/old runs/new --system old --system new."
        )
    refuse_swapped_names(listed, names)
    groups: dict[str | None, list[Any]] = defaultdict(list)
    for name, one in zip(names, listed, strict=True):
        groups[name].append(one)
    return groups


def _refuse_a_list_in_one_name(inputs: Sequence[object], name: str) -> None:
    """A comma may well be part of a name, so its parts must fit the paths."""
    parts = [part.strip() for part in name.split(",")]
    if len(parts) < 2:
        return
    paths = list(filter(None, map(_words, inputs)))
    if len(parts) == len(paths) or all(any(p.casefold() in own for own in paths) for p in parts):
        raise InputError(
            f"The system {name!r} is one name, and would pool all the paths. If they are several "
            f"systems, give each its own path and name: PATH PATH ... {_flags(parts)}. If they "
            "are one, repeat the name for each path, or choose one without a comma."
        )


def _words(given: object) -> set[str]:
    """The names of a path's folders and file. Anything else has none."""
    parts = PurePath(given).parts if isinstance(given, str | os.PathLike) else ()
    return {word.casefold() for part in parts for word in (part, stem(part))}


def _flags(names: Iterable[str]) -> str:
    return " ".join(f"--system {shlex.quote(name)}" for name in names)


def _refusing_to_pool(trajectories: Iterable[Trajectory], files: _Files) -> Iterator[Trajectory]:
    """Passes them on, and stops after the last if nameless runs lie as those of systems would."""
    held: dict[str, dict[str, list[str | None]]] = defaultdict(lambda: defaultdict(list))
    for one in trajectories:
        if found := files.get((one.system, one.id)):
            held[one.system][found[0]].append(one.scenario_id)
        yield one
    for system, scenarios in held.items():
        # A format whose files name no system gives its own name, or none.
        is_nameless = system in (UNNAMED_SYSTEM, *(one.name for one in all_importers()))
        if is_nameless and (rivals := _rivals(scenarios)):
            names = [stem(path.name) for path in rivals[:3]]
            raise InputError(
                f"{listing(rivals)} name no system, and would be pooled into one mean. If they are "
                f"several systems, give each its own path and name: PATH PATH ... {_flags(names)}. "
                "If they are one, name it with a single --system."
            )


def _rivals(scenarios: Mapping[str, Sequence[str | None]]) -> list[PurePath]:
    """The sets of runs that share a scenario, or the lack of one. Other sets are one system's."""
    sets: dict[PurePath, list[tuple[str | None, str]]] = defaultdict(list)
    for file, own in scenarios.items():
        path = PurePath(file)
        sets[path if len(own) > 1 else path.parent] += [(scenario, path.name) for scenario in own]
    meetings: dict[object, dict[str, PurePath]] = defaultdict(dict)
    for path, runs in sets.items():
        for scenario, name in runs:
            if len(runs) > 1:
                meetings[scenario].setdefault(_PART.sub("", str(path).lower()), path)
            elif not re.search(r"\d", path.name):  # As in old/chat.json, and not run-2/chat.json.
                meetings[scenario, name][str(path)] = path
    return list({path: None for met in meetings.values() if len(met) > 1 for path in met.values()})
