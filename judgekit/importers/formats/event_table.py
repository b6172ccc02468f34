"""A table with one event in each row."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import groupby, pairwise
from typing import Any

from judgekit.errors import listing, warn
from judgekit.files.models import validate
from judgekit.files.tables import Names, Row, is_missing, names_of, plain_name, refuse_lookalikes
from judgekit.importers.record import Imported, Record
from judgekit.importers.source import Source
from judgekit.importers.tables import (
    CLOCK,
    RUN_NAMES,
    Sheet,
    TableReader,
    metadata,
    names_a_rater,
    read_moments,
)
from judgekit.trajectory.events import Event, EventKind

RANK = 80

_NAMES: Names = {
    **RUN_NAMES,
    "repeat": (names_of("repeat trial epoch", ""),),
    "actor": (
        names_of("actor", "", "name"),
        names_of("speaker 说话人 发言人", "", "name"),
        names_of("agent sender author character participant player from who", "", "name"),
        names_of("name username 姓名", ""),
        names_of("role 角色", ""),
        names_of("actor speaker agent sender author participant player user", "id"),
    ),
    "text": (
        names_of("text", ""),
        names_of("utterance message content speech 内容 发言", "", "text"),
        names_of("msg body said", ""),
    ),
    "action": (names_of("action", ""), names_of("activity 动作 行为", "")),
    "thought": (names_of("thought", "", "s"),),
    "kind": (
        names_of("kind", ""),
        names_of("event message action", "type"),
        names_of("type event", ""),
    ),
    "to": (names_of("to", ""), names_of("recipient receiver addressee listener", "", "s", "name")),
    "location": (names_of("location", ""), names_of("place room 地点", "")),
    "tool": (names_of("tool", "", "name"),),
    "start": (
        names_of("start", "", "time", "edat"),
        names_of("timestamp datetime", ""),
        names_of("time 时间", ""),
        names_of("createdat sentat ts", ""),
    ),
    "end": (names_of("end", "", "time", "edat"),),
    "date": (names_of("date 日期", ""),),
    "step": (
        names_of("step", "", "id", "index", "number"),
        names_of("turn", "", "id", "index", "idx", "number"),
        names_of("tick seq sequence order", ""),
    ),
}
_CONTENT: dict[str, EventKind] = {"thought": "think", "action": "act", "text": "say"}
"""The fields that each make an event, in the order in which they happen."""

_KIND_WORDS: dict[EventKind, str] = {
    "say": "say says said speak speech talk utterance message chat text dialogue",
    "act": "act action activity do",
    "think": "think thought thinking reflection",
    "tool_call": "toolcall tooluse functioncall call",
    "tool_result": "toolresult tooloutput toolresponse functionresult result",
    "observe": "observe observation system environment narration",
}
_KINDS = {word: kind for kind, words in _KIND_WORDS.items() for word in words.split()}
_VERDICTS = names_of("reward score rating evaluation grade verdict label target", "")
"""Kinds of row that tell how the run went, which no judge may see."""

_SERIAL_2000, _SERIAL_2050 = 36526, 54789

_VOICES: Mapping[str, EventKind] = {"": "observe", "system": "observe", "tool": "tool_result"}


def recognises(source: Source) -> bool:
    reader = TableReader(source, _NAMES, _is_header)
    for table in reader.preview():
        # Neither ratings nor the JSON messages of one chat are events, unless the user says so.
        is_chat = any("role" in row.record for row in table.rows)
        is_one_chat = is_chat and "trajectory" not in reader.named(table.header)
        is_foreign = not source.columns and (is_one_chat or names_a_rater(table.header))
        if _names_events(reader, table.header) and not is_foreign:
            return "transcript" not in source.columns
    return False


def read(source: Source) -> Iterator[Imported]:
    lack = "no column holds the events' text. Name it with --columns text=NAME."
    for sheet in TableReader(source, _NAMES, _is_header).sheets(_CONTENT, lack):
        _settle_fields(sheet, guessed=sheet.fields.keys() - source.columns.keys())
        yield from _RunReader(sheet).runs()


def _is_header(reader: TableReader, cells: Sequence[str]) -> bool:
    return len(reader.named(cells)) > 1 or _names_events(reader, cells)


def _names_events(reader: TableReader, header: Sequence[str]) -> bool:
    """With a mapping, one of its columns is enough, so that a slip in another gets its message."""
    named = reader.named(header)
    mapped = named & reader.source.columns.keys() & {"actor", *_CONTENT}
    return bool(mapped) or ("actor" in named and not named.isdisjoint(_CONTENT))


def _settle_fields(sheet: Sheet, guessed: set[str]) -> None:
    """Let the values settle what a column's name leaves open."""
    table, fields = sheet.table, sheet.fields
    plain = [plain_name(name) for name in table.header]

    def holds_kinds(field: str) -> bool:
        return any(plain_name(cell) in _KINDS for cell in set(table.column(fields[field])))

    # A type may as well be the experiment's condition, or its outcome.
    if "kind" in guessed and plain[fields["kind"]] == "type" and not holds_kinds("kind"):
        del fields["kind"]
    if "action" in guessed and "text" in fields and "kind" not in fields and holds_kinds("action"):
        fields["kind"] = fields.pop("action")
    if "trajectory" not in fields:
        # An id or a conversation that no two rows share is the event's own.
        for column, name in enumerate(plain):
            free = name in ("id", "conversation", "dialogue") and column not in fields.values()
            if free and len(set(table.column(column))) < len(table.rows):
                fields["trajectory"] = column
    if "date" in fields and "start" not in fields:
        fields["start"] = fields.pop("date")


class _RunReader:
    def __init__(self, sheet: Sheet) -> None:
        self._sheet, self._table = sheet, sheet.table
        self._times = _RowTimes(sheet)
        self._spare = sheet.spare_columns()
        self._key = "trajectory" if "trajectory" in sheet.fields else "scenario"
        self._key_column = sheet.fields.get(self._key)
        self._strange_kinds: dict[str, None] = {}
        self._empty_lines: set[int] = set()

    def runs(self) -> Iterator[Imported]:
        by_id, blank = defaultdict(list), []
        for row in self._table.rows:
            if self._is_filled(row):
                by_id[self._id(row)].append(row)
            else:
                blank.append(row)
                self._empty_lines.add(row.line)
        # A run that has nothing but its id is an episode too, and a failed one.
        key = self._key_column
        for row in () if key is None else self._sheet.empty_runs(key, blank):
            id, system = self._id(row), self._sheet.name(row, "system")
            if not any(system in ("", self._sheet.name(one, "system")) for one in by_id[id]):
                by_id[id].append(row)
        for id, rows in by_id.items():
            for system, own in self._by_system(rows).items():
                yield self._run(id, system, own)
        self._report()

    def _is_filled(self, row: Row) -> bool:
        return any(self._sheet.text(row, field) for field in ("actor", "kind", "tool", *_CONTENT))

    def _id(self, row: Row) -> str:
        id = self._sheet.id if self._key_column is None else self._sheet.identifier(row, self._key)
        if not id:
            problem = f"the {self._key} is blank. Fill it in on every row."
            raise self._table.error(problem, row, self._key_column)
        return f"{id}:{repeat}" if (repeat := self._sheet.name(row, "repeat")) else id

    def _by_system(self, rows: list[Row]) -> dict[str, list[Row]]:
        """Systems with the same cast each made a run. Otherwise they played in one together."""
        groups = defaultdict(list)
        for row in rows:
            groups[self._sheet.name(row, "system")].append(row)
        played = [own for own in groups.values() if any(map(self._is_filled, own))]
        casts = [{self._sheet.text(row, "actor") for row in own} for own in played]
        if all(groups) and (len(casts) < 2 or set.intersection(*casts)):
            return groups
        return {" + ".join(sorted(filter(None, groups))): rows}

    def _run(self, id: str, system: str, rows: Sequence[Row]) -> Imported:
        shared = {
            name: column
            for name, column in self._spare.items()
            if len({row.cells[column] for row in rows}) == 1
        }
        own = {name: column for name, column in self._spare.items() if name not in shared}
        own |= {self._table.header[column]: column for column in self._times.unread}
        about, events = metadata(rows[0], shared), list[Event]()
        for row in self._times.in_order(rows):
            if (word := plain_name(self._sheet.text(row, "kind"))) in _VERDICTS:
                text = "\n".join(filter(None, (self._sheet.text(row, field) for field in _CONTENT)))
                about[f"line {row.line}"] = {"kind": word, "text": text, **metadata(row, own)}
            else:
                events += self._events(row, metadata(row, own))
        run = Record(rows, self._table.place, id, rows[0].line)
        scenario = self._scenario(rows)
        return run.imported(system=system, scenario=scenario, events=events, metadata=about)

    def _scenario(self, rows: Sequence[Row]) -> str | None:
        named = {name: row for row in rows if (name := self._sheet.name(row, "scenario"))}
        if len(named) > 1:
            problem = f"one trajectory has the scenarios {listing(map(repr, named))}."
            row, column = list(named.values())[1], self._sheet.fields["scenario"]
            raise self._table.error(f"{problem} Give each run its own id.", row, column)
        return next(iter(named), None)

    def _events(self, row: Row, extra: Mapping[str, Any]) -> Iterator[Event]:
        sheet = self._sheet
        actor = sheet.identifier(row, "actor")  # Not `name`: Nan and Na are people.
        word, tool = sheet.name(row, "kind"), sheet.name(row, "tool")
        common = {
            "actor": actor or None,
            "to": _addressees(sheet.name(row, "to")),
            "location": sheet.name(row, "location") or None,
            "start": self._times.starts.get(row.line),
            "end": self._times.ends.get(row.line),
            "metadata": extra,
        }
        kind = _KINDS.get(plain_name(word))
        filled = [field for field in _CONTENT if sheet.text(row, field)]
        if not filled and not tool and (not word or kind in ("say", "think", "observe")):
            self._empty_lines.add(row.line)
            return
        # The row's kind and tool are about the last of its contents.
        *earlier, last = filled or ["text"]
        text = sheet.text(row, last)
        if word and not kind:
            self._strange_kinds[word] = None
            kind, text = "act", f"[{word}] {text}".strip()
        voice = _VOICES.get(actor.lower()) if "actor" in sheet.fields else None
        kind = kind or voice or ("tool_call" if tool else _CONTENT[last])
        parts: list[dict[str, Any]] = [
            {"kind": _CONTENT[field], "text": sheet.text(row, field)} for field in earlier
        ]
        for part in (*parts, {"kind": kind, "text": text, "tool": tool or None}):
            yield validate(Event, common | part, file=self._table.place, line=row.line)

    def _report(self) -> None:
        place = self._table.place
        if self._key_column is not None:
            self._table.warn_of_rounded_ids(self._key_column)
        for field, what in ((self._key, "id"), ("actor", "actor"), ("system", "system")):
            lines = {self._sheet.name(row, field): row.line for row in self._table.rows}
            refuse_lookalikes(what, {name: f"{place}, line {at}" for name, at in lines.items()})
        if self._strange_kinds:
            warn(f"{place}: read the kinds {listing(map(repr, self._strange_kinds))} as actions.")
        if self._empty_lines:
            warn(f"{place}: left out the lines without text: {listing(sorted(self._empty_lines))}.")


def _addressees(cell: str) -> Any:
    """A JSON list, or names between commas or semicolons."""
    if cell.startswith("["):
        with suppress(ValueError, RecursionError):
            return [str(name) for name in json.loads(cell)]
    return [name for part in re.split(r"[,;，；、]", cell) if (name := part.strip(" []'"))]


def _are_grouped(values: Sequence[object]) -> bool:
    return len(list(groupby(values))) == len(set(values))


class _RowTimes:
    def __init__(self, sheet: Sheet) -> None:
        self._table, self._fields = sheet.table, sheet.fields
        self.starts, self.ends = self._moments()
        self._steps = self._numbers("step") or self._numbers("start")
        if "start" in sheet.fields and not self.starts:
            self._explain_lost_times(sheet.fields["start"])
        read = {"date": self.starts, "start": self.starts, "end": self.ends}
        self.unread = [self._fields[one] for one in read if one in self._fields and not read[one]]
        """The columns of time that gave no event a time, so that only metadata can keep them."""

    def in_order(self, rows: Sequence[Row]) -> list[Row]:
        """By time and then by step, where every row has one. Ties keep the file's order."""
        ordered = list(rows)
        timed = all(row.line in self.starts for row in rows)
        if all(row.line in self._steps for row in rows):
            if not timed and self._start_over(rows):
                warn(
                    f"{self._table.place}, line {rows[0].line}: the steps of this run start over, "
                    "so it is read in the file's order. If these are several runs, give "
                    "--columns trajectory=NAME."
                )
                return ordered
            ordered.sort(key=lambda row: self._steps[row.line])
            if not timed and ordered != list(rows):
                self._warn_of_sorting(rows)
        elif not timed and any(row.line in self._steps for row in rows):
            steps = [self._steps[row.line] for row in rows if row.line in self._steps]
            if steps != sorted(steps):
                problem = "this row has no step, and the run's other rows are not in order."
                row = next(row for row in rows if row.line not in self._steps)
                raise self._table.error(f"{problem} Fill it in.", row)
        return sorted(ordered, key=lambda row: self.starts[row.line]) if timed else ordered

    def _start_over(self, rows: Sequence[Row]) -> bool:
        """Whether the count begins anew, as it may each day, and not just for the next agent."""
        steps, column = [self._steps[row.line] for row in rows], self._fields.get("actor")
        actors = ["" if column is None else row.cells[column] for row in rows]
        falls = [after for before, after in pairwise(steps) if after < before]
        if not falls or _are_grouped(steps):
            return False
        turns = list(zip(actors, steps, strict=True))
        if not _are_grouped(turns):  # An agent comes back to a step.
            return 2 * sum(step <= max(min(steps), 1) for step in falls) >= len(falls)
        by_agent = _are_grouped(actors) and len(set(actors)) < len(set(turns))
        all_in_each = len(set(turns)) == len(set(actors)) * len(set(steps))
        # In a dialogue the speaker changes with the step. Logged agents all act in each step.
        alternate = all(a != b and m != n for (a, m), (b, n) in pairwise(turns) if n >= m)
        return not by_agent and (alternate or not all_in_each) and max(falls) <= max(min(steps), 1)

    def _warn_of_sorting(self, rows: Sequence[Row]) -> None:
        """Steps that start over, with each run or each day, sort into an order that never was."""
        dates = {row.cells[self._fields["date"]] for row in rows if "date" in self._fields}
        if len(dates) > 1 or len({self._steps[row.line] for row in rows}) < len(rows):
            warn(
                f"{self._table.place}, line {rows[0].line}: this run has several dates or repeats "
                "steps, and was sorted by its steps alone. If they start over each day, number "
                "them through the run. If these are several runs, give --columns trajectory=NAME."
            )

    def _explain_lost_times(self, column: int) -> None:
        numbers = self._numbers("start").values()
        if all(map(is_missing, self._table.column(column))):
            return
        if not numbers:
            problem = "lacks the date or the time of day"
        elif all(_SERIAL_2000 < number < _SERIAL_2050 for number in numbers):
            problem = "may hold steps or a spreadsheet's day numbers, and only gives the order"
        else:
            return
        warn(
            f"{self._table.place}: column {self._table.label(column)} {problem}, so the events "
            "have no times. Write times as 2023-02-14 17:00."
        )

    def _moments(self) -> list[dict[int, datetime]]:
        """The starts and the ends by line. They are spelled alike, so either settles the other."""
        table, columns = self._table, [self._fields.get("start"), self._fields.get("end")]
        places = [(row, column) for column in columns if column is not None for row in table.rows]
        moments = read_moments(
            [self._with_date(*place) for place in places],
            lambda problem, index: table.error(problem, *places[index]),
        )
        found = [(*place, moment) for place, moment in zip(places, moments, strict=True) if moment]
        return [{row.line: moment for row, at, moment in found if at == one} for one in columns]

    def _with_date(self, row: Row, column: int) -> str:
        time = self._table.text(row, column)
        if "date" in self._fields and re.fullmatch(CLOCK, time):
            date = self._table.text(row, self._fields["date"]).removesuffix(" 00:00:00")
            return f"{date} {time}".strip()
        return time

    def _numbers(self, field: str) -> dict[int, float]:
        if (column := self._fields.get(field)) is None:
            return {}
        table, large = self._table, field == "step"
        numbers = {row.line: table.number(row, column, large=large) for row in table.rows}
        return {line: number for line, number in numbers.items() if number is not None}
