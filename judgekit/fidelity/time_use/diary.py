"""Who did what for how long, from trajectories or from a table."""

import os
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from judgekit.errors import suggest
from judgekit.fidelity.inputs import check_one_system, find_column, is_table, number_in, tables_with
from judgekit.fidelity.time_use.codebook import UNCODED
from judgekit.files.tables.footers import without_footer
from judgekit.files.tables.numbers import Notation
from judgekit.files.tables.table import Row, Table
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.importers.paths import one_or_many
from judgekit.trajectory.models import Trajectory

_COLUMNS = ("user", "minutes", "activity", "category")


@dataclass(frozen=True, kw_only=True)
class Spell:
    user: tuple[str | None, str]
    """The scenario, if any, and the name."""
    minutes: float
    activity: str
    category: str | None = None


@dataclass(kw_only=True)
class Diary:
    spells: list[Spell] = field(default_factory=list)
    untimed: int = 0
    """Actions that lack an actor, a start or an end."""
    overlapping: int = 0


def read_diary(given: Trajectories, categories: Collection[str], **reading: Any) -> Diary:
    """A table with a column `minutes` is a diary, and all else is read as trajectories."""
    diary, others = Diary(), []
    for item in one_or_many(given):
        if tables := _diary_tables(item):
            diary.spells += [spell for table in tables for spell in _rows(table, categories)]
        else:
            others.append(item)
    _add_actions(diary, as_trajectories(others, **reading))
    return diary


def _diary_tables(item: object) -> list[Table]:
    if isinstance(item, str | os.PathLike) and is_table(item):
        return tables_with(item, "minutes")
    return []


def _rows(table: Table, categories: Collection[str]) -> Iterator[Spell]:
    columns = {name: at for name in _COLUMNS if (at := find_column(table, name)) is not None}
    if not ({"user", "minutes"} <= columns.keys() and {"activity", "category"} & columns.keys()):
        raise table.error("a diary needs the columns user, minutes, and activity or category.")
    table = without_footer(table, columns["user"])
    notation = Notation.of(table.column(columns["minutes"]))
    for row in table.rows:
        activity, category = (
            table.text(row, columns[name]) if name in columns else ""
            for name in ("activity", "category")
        )
        if category not in ("", UNCODED, *categories):
            problem = f"the codebook has no {category!r:.60}. {suggest(category, categories)}"
            raise table.error(problem, row, columns["category"])
        if not (user := table.identifier(row, columns["user"])):
            raise table.error("this is empty. Name the user.", row, columns["user"])
        minutes = _minutes(table, row, columns["minutes"], notation)
        if minutes:
            yield Spell(
                user=(None, user), minutes=minutes, activity=activity, category=category or None
            )


def _minutes(table: Table, row: Row, column: int, notation: Notation) -> float:
    minutes = number_in(table, row, column, notation)
    if minutes is None or minutes < 0:
        problem = f"{table.text(row, column)!r:.60} is no duration. Write a number from 0 up."
        raise table.error(problem, row, column)
    return minutes


def _add_actions(diary: Diary, trajectories: Iterable[Trajectory]) -> None:
    systems = set()
    for trajectory in trajectories:
        systems.add(trajectory.system)
        actions = [event for event in trajectory.events if event.kind == "act"]
        timed = [
            (event.start, event.end, event.actor, event.text)
            for event in actions
            if event.actor and event.start and event.end and event.end > event.start
        ]
        diary.untimed += len(actions) - len(timed)
        busy_until: dict[str, datetime] = {}
        for start, end, actor, text in sorted(timed):
            diary.overlapping += start < busy_until.get(actor, start)
            busy_until[actor] = max(end, busy_until.get(actor, end))
            minutes = (end - start).total_seconds() / 60
            user = (trajectory.scenario_id, actor)
            diary.spells.append(Spell(user=user, minutes=minutes, activity=text))
    check_one_system(systems)
