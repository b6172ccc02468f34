"""Trajectories as a table of answers: a row for each respondent of each run."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from judgekit.errors import InputError, listing
from judgekit.fidelity.inputs import check_one_system
from judgekit.files.tables.records import tabulate_records
from judgekit.files.tables.table import Row, Table
from judgekit.trajectory.models import Trajectory

_OF_THE_RUN = ("item", "stimulus", "context")
_OF_ONE_AGENT = ("outcome", "reason")
_CHAT_MODEL = "assistant"


class RunTable(Table):
    """Its errors name a trajectory and its metadata, where a table's name a line and a column."""

    def error(self, problem: str, row: Row | None = None, column: int | None = None) -> InputError:
        if column is not None:
            problem = f"metadata {self.label(column)}: {problem}"
        if row is not None:
            problem = f"trajectory {row.record['trajectory']!r}: {problem}"
        return InputError(problem, file=self.place)


def tabulate_runs(runs: Iterable[Trajectory], *, place: str) -> RunTable:
    systems, records = set(), list[dict[str, Any]]()
    for run in runs:
        systems.add(run.system)
        try:
            records += [_answer(run, *each) for each in _respondents(run)]
        except InputError as error:
            raise InputError(f"trajectory {run.id!r}: {error}", file=place) from None
    check_one_system(systems, file=place)
    table = tabulate_records(enumerate(records, 1), place=place)
    return RunTable(place=place, header=table.header, rows=table.rows)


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
        raise InputError(
            f"the metadata's respondent {named!r:.60} is none of {listing(agents)}. "
            "Name the agent that answers."
        )
    return [(agents[0], named)]


def _answer(run: Trajectory, agent: str, respondent: Any) -> dict[str, Any]:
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
    } | _metadata(run, agent)
    if answer["item"] is None:
        raise InputError("there is no scenario. Give it one, or an 'item' in its metadata.")
    return answer


def _metadata(run: Trajectory, agent: str) -> dict[str, Any]:
    """That of the agent's events, over the run's. A group's outcome is not that of each member."""
    names = (*_OF_THE_RUN, *_OF_ONE_AGENT)
    own: dict[str, Any] = {}
    for event in run.events:
        for name, value in _fields(event.metadata if event.actor == agent else {}, names):
            if own.setdefault(name, value) != value:
                raise InputError(
                    f"the events of {agent!r} differ in the metadata {name!r}. "
                    "Give each answer a trajectory of its own."
                )
    alone = len(_respondents(run)) == 1
    return dict(_fields(run.metadata, names if alone else _OF_THE_RUN)) | own


def _fields(metadata: Mapping[str, Any], names: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    for name, value in metadata.items():
        if name.lower().partition(".")[0] not in names or value in (None, ""):
            continue
        if isinstance(value, dict):
            yield from ((f"{name}.{key}".lower(), each) for key, each in value.items())
        else:
            yield name.lower(), value
