"""Reads scenario files, and gives each trajectory its scenario."""

import os
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from judgekit.errors import InputError, listing, warn
from judgekit.files import Document, PathLike, read_document, validate
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.scenario import Scenario

Scenarios: TypeAlias = (
    PathLike | Scenario | Mapping[str, Any] | Sequence[Scenario | Mapping[str, Any]]
)


def as_scenarios(given: Scenarios) -> tuple[Scenario, ...] | Scenario:
    """From a file, from one scenario's fields or from a list of them."""
    if isinstance(given, str | os.PathLike):
        return load_scenarios(given)
    if not isinstance(given, list | tuple):
        return _as_scenario(given, "scenario")
    if not given:
        raise InputError("scenario: the list of scenarios is empty. Add at least one.")
    return tuple(_as_scenario(one, f"scenario[{index}]") for index, one in enumerate(given))


def _as_scenario(given: object, place: str) -> Scenario:
    if isinstance(given, Scenario):
        return given
    if isinstance(given, Mapping):
        return validate(Scenario, dict(given), file=place)
    raise InputError(
        f"{place}: expected a dict of a scenario's fields, not {type(given).__name__}. "
        "Give one dict, a list of dicts, or the path of one file."
    )


def load_scenarios(path: PathLike) -> tuple[Scenario, ...] | Scenario:
    """A YAML or JSON file with one scenario, or with a list of them."""
    document = read_document(path)
    if not isinstance(document.data, list):
        return document.validate(Scenario)
    if not document.data:
        raise InputError("the list of scenarios is empty. Add at least one.", file=path)
    scenarios = []
    firsts: dict[str, Document] = {}
    for part in map(document.part, range(len(document.data))):
        scenario = part.validate(Scenario)
        if first := firsts.get(scenario.id):
            raise InputError(
                f"id: {scenario.id!r} is also the id on line {first.line_of(['id'])}. "
                "Give each scenario its own.",
                file=path,
                line=part.line_of(["id"]),
            )
        firsts[scenario.id] = part
        scenarios.append(scenario)
    return tuple(scenarios)


def bind(trajectory: Trajectory, scenarios: Scenario | Sequence[Scenario]) -> Trajectory:
    """One scenario applies to any trajectory. A list binds by scenario id, or else by `match`."""
    scenario = scenarios if isinstance(scenarios, Scenario) else _choose(trajectory, scenarios)
    return trajectory.model_copy(update={"scenario": scenario}) if scenario else trajectory


def _choose(trajectory: Trajectory, scenarios: Sequence[Scenario]) -> Scenario | None:
    named = [each for each in scenarios if each.id == trajectory.scenario_id]
    if len(named) > 1:
        raise InputError(f"{len(named)} scenarios have the id {named[0].id!r}. Give each its own.")
    fitting = named or [s for s in scenarios if s.match and fnmatchcase(trajectory.id, s.match)]
    if len(fitting) > 1:
        patterns = listing(f"{each.id!r} (match: {each.match})" for each in fitting)
        raise InputError(
            f"The trajectory {trajectory.id!r} fits several scenarios: {patterns}. "
            "Narrow the patterns until one fits."
        )
    if fitting:
        return fitting[0]
    own = trajectory.scenario_id
    warn(
        f"None of the scenarios ({listing(each.id for each in scenarios)}) fits the trajectory "
        f"{trajectory.id!r}, so it {f'keeps its own, {own!r}' if own else 'has none'}. "
        f"Add {'a scenario with that id, or ' if own else ''}a `match` pattern that fits "
        f"{trajectory.id!r}."
    )
    return None
