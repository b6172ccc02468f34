"""From the cells of one table to rows. An answer is read by its metric's kind."""

import re
from collections.abc import Iterator, Set
from functools import cache
from typing import Any

from judgekit.errors import warn
from judgekit.files.models import validate
from judgekit.files.tables import (
    AmbiguousNumberError,
    InputTable,
    Notation,
    Row,
    is_missing,
    plain_name,
    without_footer,
)
from judgekit.metrics.kind import MetricKind, Value
from judgekit.ratings.columns import NONE, WORDS, Role, spelled
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import Layout, without_anchor
from judgekit.ratings.rows import Rating, compacted, source_of

_NO_ERROR = ("false", "no", "0")


class CellReader:
    """Reads a table by its layout. A judge's bad answer is a failure, and a person's an error."""

    def __init__(self, layout: Layout, metrics: KnownMetrics) -> None:
        self._layout, self._role, self._metrics = layout, layout.role, metrics
        self._table, self._fields, self._columns = layout.table, layout.fields, layout.columns
        holding = {column: layout.form.fields[name].holds for name, column in self._fields.items()}
        numeric = [*layout.answers, *(column for column in holding if holding[column] == "length")]
        self._notation = Notation.of(cell for c in numeric for cell in self._table.column(c))
        self._repeats = _number_repeats(self._table, self._fields.get("repeat"))
        self._traits = layout.traits if "traits" in layout.form.row.model_fields else {}
        # Most cells recur in thousands of rows, and are read once.
        self._values: dict[str, dict[str, Any]] = {name: {} for name in self._fields}
        self._resolve, self._skips = cache(metrics.resolve), cache(metrics.skips)
        self._answers: dict[object, tuple[Value, str | None]] = {}

    def rows(self, rater: str) -> Iterator[tuple[int, Any]]:
        """Each of the format's rows, with its line. `rater` stands in where no column names one."""
        table, form = self._table, self._layout.form
        for name, column in self._fields.items():
            if form.fields[name].holds == "id":
                table.warn_of_rounded_ids(column)
        for row in self._accepted():
            for column, metric in self._layout.answers.items():
                if fields := self._read(row, column, metric):
                    name = fields.setdefault("rater", self._layout.raters.get(column, rater))
                    if self._role == "human" and "source" not in fields:
                        fields["source"] = source_of(name.strip(), fields.get("fingerprint"))
                    read = validate(form.row, fields, file=table.place, line=row.line)
                    yield row.line, compacted(read)

    def _accepted(self) -> list[Row]:
        """Work that a crowd's requester turned down is no rating."""
        rows = without_footer(self._table, self._layout.ids).rows
        kept = [row for row in rows if self._status(row) != "rejected"]
        if left := len(rows) - len(kept):
            column = self._table.label(self._fields["status"])
            warn(f"{self._table.place}: left out {left} rows that {column} marks as rejected.")
        return kept

    def _read(self, row: Row, column: int, metric: str | None) -> dict[str, Any] | None:
        """The fields for one cell of answers. None where it is blank, or of no chosen metric."""
        if (named := metric or self._text(row, "metric")) and self._skips(named):
            return None
        kind = self._metrics.kind(self._resolve(named)[0], lambda name: self._text(row, name))
        if metric is None and kind.field not in self._fields:
            column = self._own_column(row, kind, column)
        text, status = self._table.text(row, column), self._status(row)
        is_blank = status == "ok" and is_missing(text) and not kind.find(text)  # "none" may be one.
        if is_blank and (self._role == "human" or self._rates_nothing(row)):
            return None
        metric, criterion = self._resolve(metric or self._value(row, "metric"))
        fields: dict[str, Any] = {"criterion": criterion} if criterion else {}
        for name, at in self._fields.items():
            if (value := self._values[name].get(row.cells[at])) is None or row.uncalculated:
                value = self._value(row, name)
            if value is not None:
                fields[name] = value
        fields |= {"metric": metric, "status": status}
        if self._traits:
            traits = {name: row.cells[at] for name, at in self._traits.items() if row.cells[at]}
            fields["traits"] = traits or None
        if status != "ok":
            return {"error": f"the table marks this as {status}"} | fields
        return self._with_answer(fields, row, column, kind)

    def _with_answer(
        self, fields: dict[str, Any], row: Row, column: int, kind: MetricKind
    ) -> dict[str, Any]:
        if (key := (fields["metric"], kind, text := row.cells[column])) not in self._answers:
            given = kind.read(text, lambda: self._number(row, column))
            self._answers[key] = given, self._metrics.problem(kind, text, given)
        given, problem = self._answers[key]
        if problem is None:
            if "error" in self._fields and self._call_failed(row):
                return fields | {"status": "failed"}
            return fields | {kind.field: getattr(given, kind.field, given.label), "error": None}
        if self._role == "judge":
            return {"error": problem} | fields | {"status": "failed"}
        fix = f"{self._layout.form.fix}, or leave it blank."
        if given.score is not None:
            fix += " If the scale is wrong, give --scale MIN:MAX or --rubric."
        raise self._table.error(f"{problem}. {fix}", row, column)

    def _own_column(self, row: Row, kind: MetricKind, scores: int) -> int:
        """A long table with several kinds of metric may hold its labels beside its scores."""
        named = (c for c, name in enumerate(self._table.header) if plain_name(name) == kind.field)
        return next((column for column in named if row.cells[column]), scores)

    def _rates_nothing(self, row: Row) -> bool:
        return not any(row.cells[column] for column in (self._layout.ids, *self._layout.answers))

    def _call_failed(self, row: Row) -> bool:
        """For a row with an answer. Some tools fill in a default where a call failed."""
        text = self._text(row, "error")
        if self._text(row, "status") or is_missing(text) or text.casefold() in _NO_ERROR:
            return False
        if self._role == "judge" and "error" not in self._columns.given:
            problem = f"{text!r:.60} stands beside an answer, so the call may have failed."
            raise self._columns.question(
                self._table, problem, {"error": self._fields["error"]}, row
            )
        return "error" in self._columns.given

    def _status(self, row: Row) -> str:
        return ("status" in self._fields and self._value(row, "status")) or "ok"

    def _value(self, row: Row, name: str) -> Any:
        """That of any field but the answer."""
        known, cell = self._values[name], row.cells[self._fields[name]]
        if cell not in known or row.uncalculated:
            known[cell] = self._parse(row, name)
        return known[cell]

    def _parse(self, row: Row, name: str) -> object:
        if (holds := self._layout.form.fields[name].holds) == "answer":
            return None
        column, text = self._fields[name], self._text(row, name)
        if name in (self._layout.form.id, "rater", "metric"):
            if required := self._table.identifier(row, column):
                return required  # Not is_missing(): NA may be someone's initials.
            raise self._table.error(f"the {name} is blank. Fill it in.", row, column)
        match holds:
            case "id" | "name" if text == "none" or not is_missing(text):
                return self._table.identifier(row, column)  # A baseline may be called none.
            case "code" if text == "none" or not is_missing(text):
                return plain_name(self._table.identifier(row, column)) or None
            case "text":
                return text or None
            case "word":
                return self._word(row, name)
            case "repeat":
                return self._repeats.get(text, 0)
            case "length" if not is_missing(text):
                return self._length(row, column, text)
            case "chance" if not is_missing(text):
                return self._chance(row, column, text)
        return None

    def _text(self, row: Row, name: str) -> str:
        return self._table.text(row, self._fields[name]) if name in self._fields else ""

    def _word(self, row: Row, name: str) -> str | None:
        text = self._text(row, name)
        if word := spelled(name, text):
            return word
        if is_missing(text):
            return None
        problem = (
            f"{text!r:.60} is not a {name}. Use {', '.join(WORDS[name])}. If the column means "
            f"something else, {self._columns.advice(name, NONE, otherwise='rename it')}."
        )
        raise self._table.error(problem, row, self._fields[name])

    def _length(self, row: Row, column: int, text: str) -> float:
        length = self._number(row, column, large=True)
        if length is None or length < 0:
            problem = f"{text!r:.60} is not a length. Give a number from 0 up, or leave it blank."
            raise self._table.error(problem, row, column)
        return length

    def _chance(self, row: Row, column: int, text: str) -> float:
        number = Notation(frozenset(text) & {".", ","}).number(text.removesuffix("%").strip())
        if number is None or not 0 < (chance := number / (100 if "%" in text else 1)) <= 1:
            problem = f"{text!r:.60} is not a probability. Give a number above 0, up to 1."
            raise self._table.error(problem, row, column)
        return chance

    def _number(self, row: Row, column: int, *, large: bool = False) -> float | None:
        try:
            return self._notation.number(without_anchor(row.cells[column]), large=large)
        except AmbiguousNumberError as error:
            raise self._table.error(str(error), row, column) from None


def _number_repeats(table: InputTable, column: int | None) -> dict[str, int]:
    """Whole numbers stand for themselves, and labels such as `round1` are numbered in order."""
    if column is None:
        return {}
    labels = sorted(set(table.values(column)))
    numbers = [re.fullmatch(r"(\d{1,9})(?:[.,]0+)?", label) for label in labels]
    if all(numbers):
        return {number[0]: int(number[1]) for number in numbers if number}
    return {label: number for number, label in enumerate(labels)}


def is_own_table(table: InputTable) -> bool:
    """Whether judgekit wrote these ratings, so that each row is read whole."""

    def is_own(fields: Set[str]) -> bool:
        marked = "format_version" in fields or (
            fields <= Rating.model_fields.keys() and fields & {"evidence", "distribution"}
        )
        return bool(marked) and fields >= {"trajectory", "metric", "rater"}

    return bool(table.rows) and all(is_own(row.record.keys()) for row in table.rows)


def own_ratings(
    table: InputTable, role: Role, metrics: KnownMetrics
) -> Iterator[tuple[int, Rating]]:
    for row in table.rows:
        rating = validate(Rating, row.record, file=table.place, line=row.line)
        if metrics.skips(rating.metric):
            continue
        if (metric := metrics.spell(rating.metric)) != rating.metric:
            rating = rating.model_copy(update={"metric": metric})
        if role == "human" and not rating.source:
            source = source_of(rating.rater, rating.fingerprint)
            rating = rating.model_copy(update={"source": source})
        kind = metrics.kind(rating.metric)
        # A label in place of a number is left for the join to refuse.
        label = None if kind.ordered else rating.label
        text = label if rating.score is None else f"{rating.score:g}"
        if text and (problem := metrics.problem(kind, text, rating)):
            if role == "human":
                raise table.error(f"score: {problem}. Correct it, or remove the line.", row)
            rating = rating.as_failed(problem)
        yield row.line, compacted(rating)
