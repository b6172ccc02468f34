"""Who did what for how long, from trajectories or a table, and the codebook of activities."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple, Self

from pydantic import model_validator

from judgekit.errors import InputError, listing, suggest
from judgekit.fidelity.tables import NamedTable, check_one_system, is_table, tables_with
from judgekit.files.models import Name, StrictModel, Versioned
from judgekit.files.reading import PathLike, locate
from judgekit.files.yaml import read_document
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.importers.paths import one_or_many
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.whereabouts import TRAVEL, fold, is_travel

DEFAULT_CODEBOOK = "activities"
UNCODED = "uncoded"
_DAY = 24 * 60

Hours = list[tuple[float, float]]
"""Parts of the day, in order and apart, as minutes after midnight."""

# Not \b, since Chinese has no spaces between words.
_LETTER = "[0-9a-z\u00df-\u024f\u0370-\u052f]"


class Category(StrictModel):
    """One kind of activity."""

    meaning: Name
    """What belongs here, as a judge reads it."""
    keywords: tuple[Name, ...] = ()
    """Whole words in any case. A closing * stands for any ending."""


class Codebook(Versioned):
    """The kinds of activity that an audit of time use tells apart."""

    name: Name
    """The codebook's name in the audit."""
    categories: dict[Name, Category]
    """Two or more kinds of activity, by name."""

    @model_validator(mode="after")
    def _check_categories(self) -> Self:
        if len(self.categories) < 2:
            raise ValueError("categories needs at least two entries.")
        if UNCODED in self.categories:
            raise ValueError(f"{UNCODED!r} is kept for time without a category. Rename it.")
        owners: dict[str, str] = {}
        for name, category in self.categories.items():
            for keyword in category.keywords:
                if not fold(keyword).strip("*"):
                    raise ValueError(f"a keyword of {name} is only *. Give it a beginning.")
                if (owner := owners.setdefault(fold(keyword), name)) != name:
                    raise ValueError(f"{keyword!r} is a keyword of {owner} and {name}. Keep one.")
        return self

    @property
    def metric(self) -> Metric:
        """For a judge, which may find that no category fits."""
        labels = {name: category.meaning for name, category in self.categories.items()}
        labels[UNCODED] = "None of the others fits, or the text does not tell."
        question = "The text describes what a person is doing. Which kind of activity is it?"
        return Metric.model_validate({"name": "activity", "question": question, "labels": labels})

    def by_keywords(self, texts: Sequence[str]) -> list[str | None]:
        """The category of each text's first keyword, and of the longer where two tie."""
        owners = {word: name for name, one in self.categories.items() for word in one.keywords}
        words = sorted(owners, key=len, reverse=True)
        pattern = re.compile("|".join(f"({_pattern(word)})" for word in words))
        matches = (pattern.search(fold(text)) for text in texts)
        return [owners[words[m.lastindex - 1]] if m and m.lastindex else None for m in matches]


def _pattern(keyword: str) -> str:
    word = fold(keyword)
    before = f"(?<!{_LETTER})" if re.match(_LETTER, word[0]) else ""
    after = f"(?!{_LETTER})" if re.match(_LETTER, word[-1]) else ""
    return before + re.escape(word.rstrip("*")) + after


def load_codebook(codebook: PathLike) -> Codebook:
    file = locate(codebook, folder="rubrics/codebooks", kind="codebook")
    return read_document(file).validate(Codebook)


class Spell(NamedTuple):
    user: tuple[str | None, str]
    """The scenario, if any, and the name."""
    minutes: float
    activity: str
    category: str | None = None
    start: float | None = None
    """In minutes after midnight. A table has no clock."""


@dataclass(kw_only=True)
class Diary:
    spells: list[Spell] = field(default_factory=list)
    untimed: int = 0
    """Actions that lack an actor, a start or an end."""
    overlapping: int = 0
    spans: list[tuple[float, float]] = field(default_factory=list)
    """Of each trajectory: the minute after midnight at which it starts, and its minutes."""

    @property
    def hours(self) -> Hours | None:
        """The times of day that any of its trajectories covers. None if it holds a table."""
        if any(spell.start is None for spell in self.spells):
            return None
        hours: Hours = []
        for start, end in sorted(part for span in self.spans for part in _of_day(*span)):
            if hours and start <= hours[-1][1]:
                start, end = hours[-1][0], max(end, hours.pop()[1])
            hours.append((start, end))
        return hours

    def within(self, hours: Hours) -> Self:
        """With only the part of each spell that falls in these hours, on any day."""
        spells = []
        for spell in self.spells:
            days, rest = divmod(spell.minutes, _DAY)
            parts = _shared(_of_day(spell.start or 0, rest), hours)
            if minutes := days * _length(hours) + _length(parts):
                spells.append(spell._replace(minutes=minutes))
        return replace(self, spells=spells)


def within_shared_hours(diaries: list[Diary], notes: list[str]) -> list[Diary]:
    """The simulator's and the reference's, cut to the times of day that both cover."""
    ours, theirs = (diary.hours for diary in diaries)
    if ours is None or theirs is None or ours == theirs:
        return diaries
    hours = _shared(ours, theirs)
    diaries = [diary.within(hours) for diary in diaries]
    if not all(diary.spells for diary in diaries):
        raise InputError(
            f"The simulator covers {_in_words(ours)} and the reference {_in_words(theirs)}, and "
            "they share no hours in which both do something. Give runs of the same hours."
        )
    notes.append(f"Only the hours that both sides cover are compared: {_in_words(hours)}.")
    return diaries


def _in_words(hours: Hours) -> str:
    return listing("-".join(f"{int(m) // 60:02}:{int(m) % 60:02}" for m in part) for part in hours)


def _shared(first: Hours, second: Hours) -> Hours:
    parts = ((max(a, c), min(b, d)) for a, b in first for c, d in second)
    return [(start, end) for start, end in parts if start < end]


def _of_day(start: float, minutes: float) -> Hours:
    end = start + min(minutes, _DAY)
    return [(start, end)] if end <= _DAY else [(0, end - _DAY), (start, _DAY)]


def _length(hours: Hours) -> float:
    return sum(end - start for start, end in hours)


def read_diary(given: Trajectories, categories: Collection[str], **reading: Any) -> Diary:
    """A table with a column `minutes` is a diary, and all else is read as trajectories."""
    diary, others = Diary(), []
    for item in one_or_many(given):
        tables = []
        if isinstance(item, str | os.PathLike) and is_table(item):
            tables = tables_with(item, "minutes")
        diary.spells += [spell for table in tables for spell in _spells(table, categories)]
        if not tables:
            others.append(item)
    _add_actions(diary, as_trajectories(others, **reading), categories)
    return diary


def _spells(table: NamedTable, categories: Collection[str]) -> Iterator[Spell]:
    says_what = "activity" in table or "category" in table
    if not ("user" in table and "minutes" in table and says_what):
        raise table.error("a diary needs the columns user, minutes, and activity or category.")
    for row in table.named_rows("user"):
        activity, category = row.optional("activity"), row.optional("category")
        if category not in ("", UNCODED, *categories):
            problem = f"the codebook has no {category!r:.60}. {suggest(category, categories)}"
            raise row.error("category", problem)
        user, minutes = (None, row.identifier("user")), row.number("minutes")
        if minutes is None or minutes < 0:
            raise row.unexpected("minutes", "a duration, as a number from 0 up")
        if minutes:
            yield Spell(user, minutes, activity, category or None)


def _add_actions(
    diary: Diary, trajectories: Iterable[Trajectory], categories: Collection[str]
) -> None:
    systems = set()
    for trajectory in trajectories:
        systems.add(trajectory.system)
        actions = [event for event in trajectory.events if event.kind == "act"]
        timed = [
            (event.start, event.end, event.actor, event.text, is_travel(event))
            for event in actions
            if event.actor and event.start and event.end and event.end > event.start
        ]
        diary.untimed += len(actions) - len(timed)
        busy_until: dict[str, datetime] = {}
        for start, end, actor, text, walks in sorted(timed):
            diary.overlapping += start < busy_until.get(actor, start)
            busy_until[actor] = max(end, busy_until.get(actor, end))
            since_midnight, minutes = _span(start, end)
            user = trajectory.scenario_id, actor
            category = TRAVEL if walks and TRAVEL in categories else None
            diary.spells.append(Spell(user, minutes, text, category, start=since_midnight))
        if timed:
            diary.spans.append(_span(min(timed)[0], max(busy_until.values())))
    check_one_system(systems)


def _span(start: datetime, end: datetime) -> tuple[float, float]:
    return start.hour * 60 + start.minute + start.second / 60, (end - start).total_seconds() / 60
