"""The fields of a ratings table, and which column holds each, by its name or its cells.

A new field is a line in `FIELDS`, and a field of the same name in the row's model.
"""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Literal, Self

from judgekit.errors import InputError, listing, suggest
from judgekit.files.tables import (
    Columns,
    InputTable,
    Row,
    columns_named,
    is_id,
    is_missing,
    names_of,
    parse_columns,
    plain_name,
    usual_columns,
)

NONE, SHEET, COLUMNS, ROWS = "@none", "@sheet", "@columns", "@rows"

Role = Literal["judge", "human"]

_ITEMS = "conversation conv dialogue dialog episode transcript trace session sample item example"
_PEOPLE = "annotator judge reviewer coder grader labeler labeller evaluator worker"
_LENGTHS = (
    "length wordcount words nwords numwords charcount charactercount chars nchars numchars "
    "responselength textlength"
)
_PARTS = "step turn requirement"
_UNITS = frozenset(("length", "len", "words", "chars", "characters", "tokens"))
_COUNTED = frozenset(("word", "char", "character", "token"))
# Not `prompt`, `completion` or `total`: such tokens are as likely the judge's own.
_OF_LENGTH = names_of(f"{_ITEMS} n num number no of in count chat text trajectory", "") | names_of(
    "response reply answer output message summary", ""
)
RANGE = re.compile(r"[(\[]\s*([01])\s*(?:to|\.\.|[-–])\s*(\d{1,3})\s*[)\]]")
"""As in `Tone (1-5)`."""
_WORD = re.compile(r"[A-Z]+(?![a-z])|[^\W\d_][^\W\d_A-Z]*")


class TableField:
    """How a field's cells are read, and its column's usual names, from the surest group down."""

    def __init__(
        self,
        holds: Literal[
            "id", "name", "code", "text", "word", "repeat", "length", "chance", "metric", "answer"
        ],
        *names: frozenset[str],
    ) -> None:
        self.holds, self.names = holds, names


FIELDS: Mapping[str, TableField] = {
    "trajectory": TableField(
        "id",
        names_of("trajectory traj", "id"),
        names_of("trajectory"),
        names_of(f"{_ITEMS} text chat", "id"),
        names_of("id uid uuid runid", ""),
        names_of(f"{_ITEMS} run", "", "name"),
    ),
    "metric": TableField(
        "metric",
        names_of("metric"),
        names_of("criterion criteria dimension aspect"),
        names_of("question"),
    ),
    "criterion": TableField("name", names_of("criterion", ""), names_of("criterion")),
    "score": TableField(
        "answer",
        names_of("score", ""),
        names_of("rating", ""),
        names_of("value grade label", ""),
        names_of("answer verdict", ""),
    ),
    "rater": TableField(
        "name", names_of("rater"), names_of(_PEOPLE) | names_of("judgemodel ratedby", "")
    ),
    "scenario": TableField("name", names_of("scenario", "id"), names_of("scenario")),
    "system": TableField(
        "name", names_of("system"), names_of("dialoguesystem dialogsystem agentsystem")
    ),
    "agent": TableField("name", names_of("agent")),
    "unit": TableField(
        "name",
        names_of("unit", ""),
        names_of("unit"),
        names_of(_PARTS, "id", "number", "num", "no", "index", "idx"),
        names_of(_PARTS, "", "name"),
    ),
    "sampling_probability": TableField(
        "chance", names_of("sampling inclusion", "probability", "prob")
    ),
    "repeat": TableField(
        "repeat", names_of("repeat"), names_of("repetition replicate trial round epoch", "")
    ),
    "length": TableField("length", *(names_of(name, "") for name in _LENGTHS.split())),
    "reasoning": TableField("text", names_of("reasoning", "")),
    "source": TableField("word", names_of("source", "")),
    "status": TableField("word", names_of("status", ""), names_of("assignmentstatus", "")),
    "error": TableField("text", names_of("error", "")),
    "variant": TableField("name", names_of("variant", "")),
    "fingerprint": TableField("text", names_of("fingerprint", "")),
    "content_hash": TableField("text", names_of("contenthash", "")),
    "tuned_on": TableField("name", names_of("tunedon", "")),
}
_KNOWN = frozenset().union(*(names for each in FIELDS.values() for names in each.names))

_APPROVED = ("approved", "accepted", "submitted", "awaitingreview")
_JUDGES = ("llmjudge", "aijudge", "modeljudge", "llmasjudge", "llmasajudge")
WORDS: Mapping[str, Mapping[str, tuple[str, ...]]] = {
    "status": {
        "ok": ("ok", "success", "done", "complete", "completed", *_APPROVED),
        "not_applicable": ("notapplicable", "na"),
        "failed": ("failed", "failure", "error", "timeout"),
        "rejected": ("rejected", "returned", "timedout"),
    },
    "source": {
        "human": ("human", "person", "expert", "crowd", "annotation"),
        "model": (
            *("model", "llm", "ai", "llmgenerated", "aigenerated", "modelgenerated", "code"),
            *_JUDGES,
        ),
        "constructed": ("constructed",),
    },
}
"""For each field, its own words with what people and tools write for them."""

_WORK = frozenset(("assignment", "submission", "review", "approval", "annotation", "label"))
_STATES = frozenset(("status", "state", "review", "approval", "decision", "qc"))
_RATERS = frozenset(("rater", "annotator", "labeler", "labeller", "label", "annotation", "rating"))
_KINDS = frozenset(("source", "type", "kind", "origin"))
_MARKS = frozenset(("reject", "rejected", "rejection", "exclude", "excluded", "discarded"))
_UNMARKED = ("false", "no", "0", "n")
_MOST_SOURCES = 10


class UnsettledError(InputError):
    """Tables could be read in several ways, of which the likeliest is `guess` given to `flag`."""

    def __init__(self, error: InputError | str, flag: str, guess: str) -> None:
        super().__init__(str(error))
        self.flag, self.guess = flag, guess


@dataclass(frozen=True)
class ColumnMap:
    """What the user says of the columns, and how an error tells them to say more."""

    given: Mapping[str, str] = field(default_factory=dict)
    """From a field or a metric to a column's name, `NONE`, `SHEET`, `COLUMNS` or `ROWS`."""
    flag: str | None = None
    """The option that gives it, where the command has one."""
    kept: tuple[str, ...] = ()
    """The columns whose cells go into each row's `traits`, if a table has them."""

    @classmethod
    def of(cls, columns: Columns | None, flag: str = "--columns", kept: Sequence[str] = ()) -> Self:
        given = parse_columns(columns, flag=flag, example="trajectory=Chat,rater=Name")
        return cls(given, flag, tuple(kept))

    @property
    def raters_are_columns(self) -> bool:
        return self.given.get("rater") == COLUMNS

    @property
    def items_are_columns(self) -> bool:
        return self.given.get("trajectory") == COLUMNS

    def names(self, column: str) -> bool:
        """Whether the user speaks of a column, so that it has to stay under its name."""
        return plain_name(column) in map(plain_name, (*self.given.values(), *self.kept))

    @property
    def marks(self) -> dict[str, str]:
        """By the name that a metric has in the table, its own."""
        return {mark: name for name, mark in self.given.items() if name not in FIELDS}

    def saying(self, more: Mapping[str, str]) -> Self:
        return replace(self, given={**self.given, **more})

    def __str__(self) -> str:
        """As the flag takes it. In a metric's name, a comma does not count."""
        return ",".join(f"{name.replace(',', '')}={column}" for name, column in self.given.items())

    def advice(self, name: str, column: str = "COLUMN", *, otherwise: str | None = None) -> str:
        """How to say that a column holds a field, beside what was said already."""
        if self.flag:
            return f'give {self.flag} "{self.saying({name: column})}"'
        return otherwise or f"name it {name!r}"

    def advice_on(self, pairs: Mapping[str, str]) -> str:
        return self.saying(pairs).advice(*next(iter(pairs.items())))

    def guessing(self, guess: Mapping[str, str], error: InputError) -> InputError:
        """The error, with what would probably mend it."""
        is_new = guess and {*map(plain_name, self.given)}.isdisjoint(map(plain_name, guess))
        if self.flag and is_new:
            return UnsettledError(error, self.flag, str(self.saying(guess)))
        return error

    def question(
        self, table: InputTable, problem: str, guess: Mapping[str, int], row: Row | None = None
    ) -> InputError:
        """The error that asks whether these columns hold these fields."""
        names = {name: table.header[column] for name, column in guess.items()}
        name, column = next(iter(guess.items()))
        yes = self.advice_on(names)
        no = self.advice(name, NONE, otherwise="rename or remove the column")
        error = table.error(f"{problem} If so, {yes}. If not, {no}.", row, column)
        return self.guessing(names, error)

    def find(self, table: InputTable) -> dict[str, list[int]]:
        """The columns of each name that this table has. Another table may have the others."""
        found = {name: columns_named(table.header, column) for name, column in self.given.items()}
        return {name: columns for name, columns in found.items() if columns}

    def with_sheet(self, table: InputTable) -> InputTable:
        """With the sheet's name as one more column, if a field is to come from it."""
        if SHEET not in self.given.values() or not table.sheet:
            return table
        return table.with_column(SHEET, [table.sheet] * len(table.rows))

    def check(self, tables: Sequence[InputTable]) -> None:
        """Refuses a column that no table has."""
        if self.given and not tables:
            raise InputError(f"{self.flag}: there is no table of other tools or people to read.")
        found = {name for table in tables for name in self.find(table)}
        for mark, name in self.marks.items():
            if self.items_are_columns or any(self._mentions(table, mark) for table in tables):
                found.add(name)
        spread = ("rater" if self.raters_are_columns else "trajectory", COLUMNS)
        for name, column in self.given.items():
            if name in found or column == NONE or (name, column) in (("repeat", ROWS), spread):
                continue
            headers = dict.fromkeys(cell for table in tables for cell in table.header)
            problem = {
                COLUMNS: f"either the rater or the trajectory can be {COLUMNS}, and not {name!r}.",
                SHEET: f"{SHEET} needs an xlsx workbook. Name a column instead.",
            }.get(column, f"no column is named {column!r}. {suggest(column, headers)}")
            if name in WORDS and spelled(name, column):
                problem = (
                    f"this takes a column. Add one named {name!r}, with {column!r} in each row."
                )
            raise InputError(f"{self.flag}: {problem}")

    def _mentions(self, table: InputTable, metric: str) -> bool:
        """Whether it stands beside a rater in a column's name, or in a column of metrics."""
        double = table.header if self.raters_are_columns else table.stacked
        names = [half for name in double for cut in halves(table, name) for half in cut]
        plain = dict(enumerate(map(plain_name, table.header)))
        for column in usual_columns(plain, FIELDS["metric"].names):
            names += set(table.column(column))
        return plain_name(metric) in map(plain_name, names)


UNMAPPED = ColumnMap()


def find_fields(
    table: InputTable,
    known: Mapping[str, TableField],
    role: Role,
    metrics: Collection[str],
    mapping: ColumnMap,
) -> dict[str, int]:
    """The column of each known field that the table has. `metrics` are names that are no field."""
    mapped = {n: only_column(table, found, n) for n, found in mapping.find(table).items()}
    names = {
        column: plain
        for column, name in enumerate(table.header)
        if (plain := plain_name(name)) not in metrics or plain == "score"
        if column not in mapped.values()
    }
    absent = {name for name, column in mapping.given.items() if column == NONE}
    absent |= {"rater", "score"} if mapping.raters_are_columns else set()
    sought = [name for name in known if name not in {*mapped, *absent}]
    fields = {
        name: only_column(table, columns, name, mapping)
        for name in sought
        if (columns := usual_columns(names, known[name].names))
    }
    fields |= {name: column for name, column in mapped.items() if name in known}
    lengths = [column for column in names if names_a_length(table.header[column])]
    if mapping.raters_are_columns:
        lengths = [column for column in lengths if not is_also_a_name(table.header[column])]
    if lengths and "length" in sought:
        fields.setdefault("length", lengths[0])  # Any unit will do.
    others = [c for c, name in names.items() if is_id(table.header[c]) and name not in _KNOWN]
    if others and "trajectory" in known and "trajectory" not in fields:
        fields["trajectory"] = only_column(table, others, "trajectory", mapping)
    if "unit" in fields and "trajectory" not in fields and is_id(table.header[fields["unit"]]):
        fields["trajectory"] = fields.pop("unit")  # With no other id, each turn stands alone.
    if fields.get("criterion") == fields.get("metric"):
        fields.pop("criterion", None)  # Alone, it names the metric.
    models = [column for column, name in names.items() if name in names_of("model llm")]
    if models and "system" in known:
        found = _model_field(table, models[0], fields, absent, role, mapping)
        fields |= {name: column for name, column in found.items() if name not in absent}
    return fields


def spelled(field: str, text: str) -> str | None:
    """The field's own word for a cell."""
    return next((word for word, known in WORDS[field].items() if plain_name(text) in known), None)


def with_status_and_source(
    table: InputTable, found: Mapping[str, int], role: Role, mapping: ColumnMap
) -> dict[str, int]:
    """The fields, with `source` and `status` told by their cells as well as by their names."""
    fields = dict(found)
    if "source" in fields and "source" not in mapping.given:
        values = set(table.values(fields["source"]))
        # A text to translate is a source too. Among labels, a few unknown words are an error.
        is_other = role == "judge" or len(values) > _MOST_SOURCES
        if is_other and not _sources(values):
            del fields["source"]
    if role == "judge":
        return fields
    for column in (c for c in range(len(table.header)) if c not in found.values()):
        words, values = set(words_of(table.header[column])), set(table.values(column))
        if "source" not in {*fields, *mapping.given} and _names_models(words, values):
            fields["source"] = column
        elif "status" in mapping.given:
            continue
        elif words & _STATES and "rejected" in map(plain_name, values):
            if "status" in fields or not words & _WORK:
                problem = "this may mark ratings that were rejected."
                raise mapping.question(table, problem, {"status": column})
            fields["status"] = column
    if "status" not in {*fields, *mapping.given}:
        _refuse_marked(table, mapping)
    return fields


def _sources(cells: set[str]) -> set[str]:
    """Those that the cells name beyond doubt: `code` is also a kind of task."""
    return {spelled("source", cell) or "" for cell in cells if plain_name(cell) != "code"} - {""}


def _names_models(header: set[str], cells: set[str]) -> bool:
    """Whether a column says that a model or a program gave some of the ratings."""
    if {"source", "type"} <= header:  # MLflow's.
        named = {spelled("source", cell) for cell in cells if cell}
        if "model" in named and None not in named:
            return True
    is_judge = any(plain_name(cell) in _JUDGES for cell in cells)
    return bool(header & _KINDS and (is_judge or (header & _RATERS and "model" in _sources(cells))))


def only_column(
    table: InputTable, columns: Sequence[int], name: str, mapping: ColumnMap = UNMAPPED
) -> int:
    """The one column meant by a name."""
    fix = f"Name the right one {name!r}, and rename or remove the others"
    if mapping.flag and len({table.header[column] for column in columns}) == len(columns):
        fix = f"To choose, {mapping.advice(name)}"
    elif name not in FIELDS:
        fix += ". If each is a rater's, put the raters' names in a row above"
    return table.only(columns, name, fix)


def is_header(cells: Sequence[str]) -> bool:
    """Whether a row names an id column."""
    ids = FIELDS["trajectory"].names
    return any(any(plain_name(cell) in names for names in ids) or is_id(cell) for cell in cells)


def words_of(header: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(header)]


def halves(table: InputTable, name: str) -> list[tuple[str, str]]:
    """Each way to read a column's name as two: by its header's rows, or between its words."""
    words = list(re.finditer(rf"(?:[^\W\d_]+|\d+)(?:\s*{RANGE.pattern})?", name))
    cuts = [
        (name[words[0].start() : left.end()], name[right.start() : words[-1].end()])
        for left, right in pairwise(words)
    ]
    return [table.stacked[name]] if name in table.stacked else cuts


def names_a_length(header: str) -> bool:
    """`Reply length (words)` and `n_tokens` do. `Word choice` and `Length penalty` do not."""
    words = set(words_of(header))
    measures = words & _UNITS or (words & _COUNTED and "count" in words)
    return bool(measures) and words <= _UNITS | _COUNTED | _OF_LENGTH


def is_also_a_name(header: str) -> bool:
    """Among columns of raters, Len is a person, and losing a person can lower the bar."""
    return words_of(header) == ["len"]


def _model_field(
    table: InputTable,
    column: int,
    fields: Mapping[str, int],
    absent: set[str],
    role: Role,
    mapping: ColumnMap,
) -> dict[str, int]:
    """A `model` column names whichever of the judge and the system no other column does."""
    has_rater = "rater" in {*fields, *absent} or role == "human"
    if "system" in {*fields, *absent}:
        return {} if has_rater else {"rater": column}
    if has_rater:
        return {"system": column}
    name, models = table.header[column], table.column(column)
    judge, system = (mapping.advice(field, name) for field in ("rater", "system"))
    fix = (
        f"For the judge, {judge}. For the system, {system}"
        if mapping.flag
        else "Name it rater or system"
    )
    values = listing(dict.fromkeys(table.values(column))) or "this"
    problem = f"{values} could name the judge or the system that was judged. {fix}."
    # Judges rate the same items, and systems each have their own.
    ids = table.column(fields.get("trajectory", 0))
    are_systems = len(set(models)) > 1 and len(set(zip(ids, models, strict=True))) == len(set(ids))
    guess = {"system" if are_systems else "rater": name}
    raise mapping.guessing(guess, table.error(problem, column=column))


def _refuse_marked(table: InputTable, mapping: ColumnMap) -> None:
    for column, name in enumerate(table.header):
        words = set(words_of(name))
        if words & _MARKS and words <= _MARKS | {"is", "time", "reason"}:
            cells = table.column(column)
            marked = sum(not is_missing(c) and c.casefold() not in _UNMARKED for c in cells)
            if 0 < marked < len(cells):
                other = mapping.advice("status", NONE, otherwise="rename the column")
                raise table.error(
                    f"this marks {marked} rows. If their ratings were rejected, remove them, or "
                    f"write rejected in a 'status' column. If not, {other}.",
                    column=column,
                )
