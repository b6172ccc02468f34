"""Reads a survey from a table or trajectories: who answered about what, why, with what outcome."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.errors import InputError, listing
from judgekit.fidelity.tables import NamedRow, NamedTable, check_one_system, is_table, tables_with
from judgekit.files.reading import PathLike
from judgekit.files.table_files import tabulate_records
from judgekit.files.tables import Row, is_missing, is_number
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.trajectory.models import Trajectory

_OF_THE_RUN = ("item", "stimulus", "context")
_OF_ONE_AGENT = ("outcome", "reason")
_CHAT_MODEL = "assistant"

Key = tuple[str, str]
"""The respondent and the item."""


class Answers(NamedTuple):
    """A file's rows, sorted by key so that their order cannot change a result."""

    table: NamedTable
    rows: dict[Key, NamedRow]

    def under(self, prefix: str) -> list[str]:
        """What follows `prefix` in the names of columns."""
        names = self.table.header
        return sorted(name[len(prefix) :] for name in names if name.lower().startswith(prefix))

    def texts(self, name: str, keys: Sequence[Key]) -> list[str]:
        return [self.rows[key].text(name) for key in keys]

    def numbers(self, name: str, keys: Sequence[Key], *, signs: bool = False) -> list[float]:
        """NaN where a cell is empty."""
        return [_number(self.rows[key], name, signs=signs) for key in keys]

    def feature(self, name: str, keys: Sequence[Key]) -> list[float] | list[str]:
        """Numbers if the column holds nothing else, or else categories."""
        cells = self.texts(name, keys)
        given = {cell for cell in cells if not is_missing(cell)}
        return self.numbers(name, keys) if given and all(map(is_number, given)) else cells


class _RunTable(NamedTable):
    """Its errors name a trajectory and its metadata, where a table's name a line and a column."""

    def error(self, problem: str, row: Row | None = None, column: int | None = None) -> InputError:
        if column is not None:
            problem = f"metadata {self.label(column)}: {problem}"
        if row is not None:
            problem = f"trajectory {row.record['trajectory']!r}: {problem}"
        return InputError(problem, file=self.place)

    def lacks(self, name: str) -> str:
        return (
            f"no metadata holds {name!r}. Put it in that of the respondent's events, "
            "or of a trajectory that has one respondent."
        )


def read_answers(given: Trajectories, *, side: str) -> Answers:
    """A table with a column `respondent` holds answers, and all else is read as trajectories."""
    if not isinstance(given, str | os.PathLike):
        return _from_runs(as_trajectories(given), place=f"the {side} trajectories")
    if table := _answer_table(given):
        return _keyed(table, table.named_rows("respondent"))
    try:
        return _from_runs(as_trajectories(given), place=str(given))
    except InputError as error:
        if not is_table(given, json_lines=True):
            raise
        hint = "It was read as trajectories. A table of answers needs a column 'respondent'."
        raise InputError(f"{error} {hint}") from None


def _number(row: NamedRow, name: str, *, signs: bool) -> float:
    if is_missing(cell := row.text(name)):
        return math.nan
    if (value := row.number(name)) is None or (signs and value not in (1, 0, -1)):
        problem = f"{cell!r:.60} is not {'1, 0 or -1' if signs else 'a number'}. Correct it."
        raise row.error(name, problem)
    return value


def _answer_table(path: PathLike) -> NamedTable | None:
    try:
        tables = tables_with(path, "respondent")
    except InputError:
        if is_table(path, json_lines=True) and Path(path).is_file():
            raise
        return None  # Such as a folder, a pattern or a database of trajectories.
    if len(tables) > 1:
        raise InputError("there are several sheets. Keep only that of the answers.", file=path)
    return tables[0] if tables else None


def _keyed(table: NamedTable, rows: Sequence[NamedRow]) -> Answers:
    if not rows:
        raise table.error("there are no answers.")
    by_key: dict[Key, NamedRow] = {}
    for row in rows:
        key = row.identifier("respondent"), row.identifier("item")
        if by_key.setdefault(key, row) is not row:
            problem = f"{key[0]!r} answers {key[1]!r} a second time. Keep one of the two"
            raise table.error(f"{problem}, or give each another 'respondent'.", row.row)
    return Answers(table=table, rows=dict(sorted(by_key.items())))


def _from_runs(runs: Iterable[Trajectory], *, place: str) -> Answers:
    systems, records = set(), list[dict[str, Any]]()
    for run in runs:
        systems.add(run.system)
        try:
            respondents = _respondents(run)
            records += [_answer(run, *each, alone=len(respondents) == 1) for each in respondents]
        except InputError as error:
            raise InputError(f"trajectory {run.id!r}: {error}", file=place) from None
    check_one_system(systems, file=place)
    table = _RunTable.of(tabulate_records(enumerate(records, 1), place=place))
    return _keyed(table, [NamedRow(table, row) for row in table.rows])


def _respondents(run: Trajectory) -> list[tuple[str, Any]]:
    """Each agent that answers, with the id that pairs it with a person."""
    agents, named = run.agent_names, run.metadata.get("respondent")
    if not agents:
        raise InputError("there is no agent. Give its think and say events an actor.")
    if named is None:
        return [(agent, agent) for agent in agents]
    for agent in (str(named), _CHAT_MODEL):
        if agent in agents:
            return [(agent, named)]
    if len(agents) > 1:
        problem = f"the metadata's respondent {named!r:.60} is none of {listing(agents)}."
        raise InputError(f"{problem} Name the agent that answers.")
    return [(agents[0], named)]


def _answer(run: Trajectory, agent: str, respondent: Any, *, alone: bool) -> dict[str, Any]:
    spoke = [
        at
        for at, event in enumerate(run.events)
        if event.actor == agent and event.kind in ("think", "say")
    ]
    # What came after its last word cannot have been echoed.
    seen = [
        event.text
        for event in run.events[: max(spoke, default=0)]
        if (event.kind == "observe" or (event.kind == "say" and event.actor != agent))
        and (not event.to or agent in event.to)
    ]
    answer = {
        "trajectory": run.id,
        "respondent": respondent,
        "item": run.scenario_id,
        "rationale": "\n".join(run.events[at].text for at in spoke),
        "stimulus": "\n".join(seen) or (run.scenario and run.scenario.description),
    } | _metadata(run, agent, alone=alone)
    if answer["item"] is None:
        raise InputError("there is no scenario. Give it one, or an 'item' in its metadata.")
    return answer


def _metadata(run: Trajectory, agent: str, *, alone: bool) -> dict[str, Any]:
    """That of the agent's events, over the run's. A group's outcome is not that of each member."""
    names = (*_OF_THE_RUN, *_OF_ONE_AGENT)
    own: dict[str, Any] = {}
    for event in run.events:
        for name, value in _fields(event.metadata if event.actor == agent else {}, names):
            if own.setdefault(name, value) != value:
                problem = f"the events of {agent!r} differ in the metadata {name!r}."
                raise InputError(f"{problem} Give each answer a trajectory of its own.")
    return dict(_fields(run.metadata, names if alone else _OF_THE_RUN)) | own


def _fields(metadata: Mapping[str, Any], names: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    for name, value in metadata.items():
        if name.lower().partition(".")[0] not in names or value in (None, ""):
            continue
        if isinstance(value, dict):
            yield from ((f"{name}.{key}".lower(), each) for key, each in value.items())
        else:
            yield name.lower(), value
