"""Reads scenario files, and gives each trajectory its scenario."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from judgekit.errors import InputError, listing, warn
from judgekit.files.models import validate
from judgekit.files.reading import PathLike
from judgekit.files.yaml import read_document
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.names import meant
from judgekit.trajectory.scenario import Scenario
from judgekit.trajectory.whereabouts import fold

Scenarios: TypeAlias = (
    PathLike | Scenario | Mapping[str, Any] | Sequence[Scenario | Mapping[str, Any]]
)


def bind_all(trajectories: Iterable[Trajectory], given: Scenarios | None) -> Iterator[Trajectory]:
    """Passes them on with their scenarios, and then tells of all that none fits."""
    if given is None:
        yield from trajectories
        return
    scenarios = _as_scenarios(given)
    unbound, used, lacks_one = [], set(), False
    for trajectory in trajectories:
        if bound := bind(trajectory, scenarios):
            used.add(bound.scenario_id)
        else:
            own = trajectory.scenario
            unbound.append(repr(trajectory.id) + (f" (keeps its own: {own.id!r})" if own else ""))
            lacks_one |= own is None or own == Scenario(id=own.id)
        yield bound or trajectory
    if unbound and not isinstance(scenarios, Scenario):
        unused = _patterns(each for each in scenarios if each.id not in used)
        message = (
            f"None of the scenarios ({listing(each.id for each in scenarios)}) fits "
            f"{len(unbound)} of the trajectories: {listing(unbound, 3)}. "
            + (f"Nothing matched {unused}. " if unused else "")
            + "Give a scenario the `id` that a trajectory names, or a `match` that fits its id."
        )
        # A trajectory without a scenario beside a scenario without one: they may be each other's.
        if lacks_one and unused:
            raise InputError(message)
        warn(message)


def bind(trajectory: Trajectory, scenarios: Scenario | Sequence[Scenario]) -> Trajectory | None:
    """One scenario applies to any trajectory. A list binds by scenario id, or else by `match`."""
    scenario = scenarios if isinstance(scenarios, Scenario) else _choose(trajectory, scenarios)
    return trajectory.model_copy(update={"scenario": scenario}) if scenario else None


def load_scenarios(path: PathLike) -> tuple[Scenario, ...] | Scenario:
    """A YAML or JSON file with one scenario, or with a list of them."""
    document = read_document(path)
    if not isinstance(document.data, list):
        return document.validate(Scenario)
    if not document.data:
        raise InputError("the list of scenarios is empty. Add at least one.", file=path)
    found: dict[str, Scenario] = {}
    for part in map(document.part, range(len(document.data))):
        if (scenario := part.validate(Scenario)).id in found:
            first = document.line_of([list(found).index(scenario.id), "id"])
            problem = f"id: {scenario.id!r} is also the id on line {first}. Give each its own."
            raise InputError(problem, file=path, line=part.line_of(["id"]))
        found[scenario.id] = scenario
    return tuple(found.values())


def _as_scenarios(given: Scenarios) -> tuple[Scenario, ...] | Scenario:
    """From a file, from one scenario's fields or from a list of them."""
    if isinstance(given, str | os.PathLike):
        return load_scenarios(given)
    if not isinstance(given, list | tuple):
        return _as_scenario(given, "scenario")
    if not given:
        raise InputError("scenario: the list of scenarios is empty. Add at least one.")
    return tuple(_as_scenario(one, f"scenario[{n}]") for n, one in enumerate(given))


def _as_scenario(given: object, place: str) -> Scenario:
    if not isinstance(given, Scenario | Mapping):
        raise InputError(
            f"{place}: expected a dict of a scenario's fields, not {type(given).__name__}. "
            "Give one dict, a list of dicts, or the path of one file."
        )
    return validate(Scenario, dict(given) if isinstance(given, Mapping) else given, file=place)


def _choose(trajectory: Trajectory, scenarios: Sequence[Scenario]) -> Scenario | None:
    id, ids = trajectory.scenario_id, {each.id for each in scenarios}
    if id and id not in ids:
        id = meant(id, ids)
    named = [each for each in scenarios if each.id == id]
    if len(named) > 1:
        raise InputError(f"{len(named)} scenarios have the id {named[0].id!r}. Give each its own.")
    # An id gains folders when namesakes are read beside it, which must not cost it its scenario.
    name = trajectory.id.rpartition("/")[2]
    fitting = named or _matching(trajectory.id, scenarios) or _matching(name, scenarios)
    if len(fitting) > 1:
        raise InputError(
            f"The trajectory {trajectory.id!r} fits several scenarios: {_patterns(fitting)}. "
            "Narrow the patterns until one fits."
        )
    return fitting[0] if fitting else None


def _matching(id: str, scenarios: Sequence[Scenario]) -> list[Scenario]:
    """In any case only where no pattern fits as written."""
    patterns = [(each, each.match) for each in scenarios if each.match]
    return [each for each, match in patterns if fnmatchcase(id, match)] or [
        each for each, match in patterns if fnmatchcase(fold(id), fold(match))
    ]


def _patterns(scenarios: Iterable[Scenario]) -> str:
    return listing(
        f"{each.id!r} (match: {each.match})" if each.match else repr(each.id) for each in scenarios
    )
