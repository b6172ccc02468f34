"""Where a table holds its answers: whether it is long or wide, and which columns are metrics."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Generic, NamedTuple, Self

from judgekit.errors import InputError, listing, warn
from judgekit.files.tables import (
    InputTable,
    IsHeader,
    columns_named,
    is_id,
    is_missing,
    is_number,
    plain_name,
)
from judgekit.metrics.yes_no import YES_NO
from judgekit.ratings.columns import (
    COLUMNS,
    FIELDS,
    NONE,
    SHEET,
    ColumnMap,
    Role,
    TableField,
    find_fields,
    halves,
    is_also_a_name,
    is_header,
    names_a_length,
    only_column,
    with_status_and_source,
)
from judgekit.ratings.known import KnownMetrics, near_names
from judgekit.ratings.rows import AnyRow, Rating, RatingKey

_INDEX = re.compile(r"(unnamed\d+|index|idx|row|rownumber|no|#|x|level0|formatversion)?")
_PROSE = re.compile(r".*(comments?|notes?|remarks?|reasons?|reasoning|rationale|explanation)")
_BOOKKEEPING = re.compile(
    r"(run|start|end|created|rated|submission)?(time|date|timestamp)|seed|temperature|cost|batch"
    r"|(duration|latency|elapsed)(s|ms|sec|inseconds)?|.*seconds"
)
_SIZE = re.compile(r"turns|(n|num)(turns|messages)|.*(tokens|wordcount)")
_ANY_SCORE = re.compile(
    r"(judges?|llm|model|ai|auto|(gpt|claude|gemini)[\do]*|humans?|expert|rater|annotator|your)?"
    r"(score|rating|grade|label|verdict)"
)
_ANCHORED = re.compile(r"([+-]?\d+)(?:\s+[-–—]\s*|\s*[-–—=:.)]\s+|\s*[=(]\s*)[^\W\d_]\D*")
MANY_IDS = 10
_LONGEST_LABEL = 25
_BY_CHANCE = ("source", "variant", "status")


class Answer(NamedTuple):
    """What a row says, and of what, before any scale is known."""

    metric: str
    criterion: str | None
    unit: bool
    agent: bool
    """Whether it names one."""
    text: str

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> Self:
        """From the fields of a `Rating`."""
        score, criterion = row.get("score"), row.get("criterion")
        text = str(row.get("label") or "" if score is None else score)
        unit, agent = (row.get(name) is not None for name in ("unit", "agent"))
        metric = str(row["metric"]).strip()
        return cls(metric, str(criterion) if criterion else None, unit, agent, text)


@dataclass(frozen=True, kw_only=True)
class TableFormat(Generic[AnyRow]):
    """What the rows of a table are: `RATINGS` here, or `CHOICES` in `choices.py`."""

    row: type[AnyRow]
    id: str
    """The field that names what was rated."""
    fields: Mapping[str, TableField]
    key: Sequence[str]
    """The fields in which no two rows are all alike."""
    separators: Sequence[str]
    """Those of them that tell apart two answers to one question."""
    is_header: IsHeader
    find_answers: Callable[["Layout", KnownMetrics], "Layout"]
    """Completes a layout that has its fields."""
    fix: str = "Correct it"
    """What a person should do about a cell that holds no answer."""


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A table, and what each of its columns is read as."""

    table: InputTable
    form: TableFormat[Any]
    role: Role
    columns: ColumnMap
    fields: Mapping[str, int]
    answers: Mapping[int, str | None] = field(default_factory=dict)
    """Each column of answers with its metric, which is None where a column names it row by row."""
    raters: Mapping[int, str] = field(default_factory=dict)
    """Of those columns that are one rater's."""
    problem: str = ""
    """Why the table holds no answers."""
    guess: Mapping[str, str] = field(default_factory=dict)
    """The pairs that would probably mend that."""

    @property
    def ids(self) -> int:
        return self.fields[self.form.id]

    @property
    def traits(self) -> dict[str, int]:
        """The column of each name that is to be kept."""
        found = {name: columns_named(self.table.header, name) for name in self.columns.kept}
        return {name: only_column(self.table, own, name) for name, own in found.items() if own}

    def cells(self, *names: str) -> list[tuple[str, ...]]:
        """Each row's for these fields, blank where the table lacks one."""
        blank = [""] * len(self.table.rows)
        columns = (self.table.column(self.fields[n]) if n in self.fields else blank for n in names)
        return list(zip(*columns, strict=True))

    @property
    def unread(self) -> list[int]:
        read = {*self.fields.values(), *self.answers}
        return [c for c, name in enumerate(self.table.header) if name and c not in read]

    def given(self) -> Iterator[Answer]:
        """Its different answers, under the names that the header or the metric column gives."""
        asked = self.cells("metric", "criterion", "unit", "agent")
        for column, metric in self.answers.items():
            distinct = dict.fromkeys(zip(asked, self.table.column(column), strict=True))
            for (name, criterion, unit, agent), text in distinct:
                if name := metric or unicodedata.normalize("NFC", name):
                    named = None if is_missing(criterion) else criterion
                    yield Answer(name, named, not is_missing(unit), not is_missing(agent), text)

    def lacking(self, what: str, fix: str) -> Self:
        """With the problem that a column is missing."""
        own = (column for column, name in enumerate(self.table.header) if name != SHEET)
        found = listing(map(self.table.label, own), 12)
        problem = f"{what}. {fix[0].upper()}{fix[1:]}. The columns are: {found}."
        return replace(self, problem=problem)

    def note(self, ratings: Sequence[Rating]) -> str:
        """How the table was read, given the ratings that came of it."""
        label, header = self.table.label, self.table.header
        values = [row.score for row in ratings if row.score is not None]
        span = f" from {min(values):g} to {max(values):g}" if values else ""
        raters = listing(dict.fromkeys(row.rater for row in ratings)) or "nobody"
        metrics = listing(dict.fromkeys(row.metric for row in ratings), 8)
        parts = [f"{len(ratings)} ratings of {metrics or 'nothing'}{span} by {raters}"]
        if renamed := [c for c, name in self.answers.items() if name not in (None, header[c])]:
            parts.append(f"scores from {listing(map(label, renamed), 8)}")
        joined = [self.ids, *([self.fields["unit"]] if "unit" in self.fields else [])]
        parts.append(f"joined on {' and '.join(map(label, joined))}")
        for name, column in self.fields.items():
            if name not in ("trajectory", "unit", plain_name(header[column])):
                parts.append(f"{name} from {label(column)}")
        if unread := [column for column in self.unread if column not in self.traits.values()]:
            parts.append(f"not read: {listing(map(label, unread), 8)}")
        return f"{self.table.place}: {'; '.join(parts)}."


def find_layouts(
    tables: Sequence[InputTable],
    form: TableFormat[Any],
    role: Role,
    metrics: KnownMetrics,
    columns: ColumnMap,
) -> list[Layout]:
    """Of a file's sheets. Ids are known by their cells only if no sheet has a name for them."""
    known = {*metrics.expected, *metrics.criteria}
    found = [(table, find_fields(table, form.fields, role, known, columns)) for table in tables]
    layouts = [Layout(table=t, form=form, role=role, columns=columns, fields=f) for t, f in found]
    are_named = any(form.id in layout.fields for layout in layouts)
    for at, layout in enumerate(layouts):
        if form.id not in layout.fields:
            layouts[at] = _with_ids(layout, metrics, may_choose=not are_named)
    return [_completed(layout, metrics) for layout in layouts]


def _with_ids(layout: Layout, metrics: KnownMetrics, *, may_choose: bool) -> Layout:
    """The only column of many names holds the ids. Among several, or of numbers, one is guessed."""
    table, id = layout.table, layout.form.id
    free = [c for c in layout.unread if not metrics.match(table.header[c])]
    cells = {c: set(table.values(c)) for c in free if not is_bookkeeping(table.header[c])}
    many = [c for c in cells if len(cells[c]) >= MANY_IDS and not _is_prose(table.header[c])]
    many = [c for c in many if all(map(str.isdecimal, filter(is_number, cells[c])))]
    names = [c for c in many if not any(map(is_number, cells[c]))]
    if may_choose and len(many) == len(names) == 1:
        return replace(layout, fields={**layout.fields, id: names[0]})
    # Numbers may only count the rows, and sentences are the worst guess.
    texts = [c for c in many if any(cell.split()[2:] for cell in cells[c])]
    likely = sorted(many, key=lambda c: (c in texts, c not in names)) or free
    return replace(layout, guess={id: table.header[likely[0]]} if likely else {})


def _completed(layout: Layout, metrics: KnownMetrics) -> Layout:
    table, id, columns = layout.table, layout.form.id, layout.columns
    if id not in layout.fields:
        fix = columns.advice(id, layout.guess.get(id, "COLUMN"))
        return layout.lacking("no column is known to hold the id of what was rated", fix)
    if not table.rows:
        return replace(layout, problem="there are no rows under the header.")
    meant = {
        name: column
        for name, column in layout.fields.items()
        if name in columns.given or not _means_something_else(layout, name)
    }
    layout = replace(layout, fields=with_status_and_source(table, meant, layout.role, columns))
    layout = layout.form.find_answers(layout, metrics)
    after = range(min(layout.answers, default=len(table.header)), len(table.header))
    for column in (c for c in after if not table.header[c]):
        answers = [one for one in table.values(column) if _is_answer(one)]
        if len(answers) >= min(MANY_IDS, len(table.rows)):
            problem = "this may hold ratings. Name their rater and metric above it, or remove it."
            raise table.error(problem, column=column)
    return layout


def _find_scores(layout: Layout, metrics: KnownMetrics) -> Layout:
    table, fields = layout.table, layout.fields
    if "metric" in fields and (marks := _marks(layout, metrics)):
        names = (marks.get(plain_name(name), name) for name in table.column(fields["metric"]))
        layout = replace(layout, table=table.with_column(table.header[fields["metric"]], names))
    if layout.columns.raters_are_columns:
        return _by_rater(layout, metrics)
    if _raters_in_header(layout, metrics):
        return _by_rater_and_metric(layout, metrics)
    if "metric" in fields:
        if "score" in fields:
            return replace(layout, answers={fields["score"]: None})
        fix = layout.columns.advice("score")
        return layout.lacking("a column names the metric, but none holds the score", fix)
    # Of `Wit` above `Score`, the lower name alone would pass for any metric.
    bare = [x for x in table.stacked if names_no_metric(x) and not layout.columns.names(x)]
    fields = {name: column for name, column in fields.items() if name != "score"}
    if bare and "score" not in layout.columns.given:
        header = tuple(" / ".join(table.stacked[x]) if x in bare else x for x in table.header)
        layout = replace(layout, table=replace(table, header=header), fields=fields)
    if answers := _metric_columns(layout, metrics):
        return replace(layout, fields=fields, answers=answers)
    expected = metrics.expected.values()
    return replace(layout, guess=near_names(expected, layout.table.header)).lacking(
        f"no column is named {listing(expected)}" if expected else "no column holds scores",
        "give each metric a column of numbers under its name, or use 'metric' and 'score' columns",
    )


RATINGS = TableFormat(
    row=Rating,
    id="trajectory",
    fields=FIELDS,
    key=RatingKey._fields,
    separators=("rater", "system", "repeat", "unit", "criterion"),
    is_header=is_header,
    find_answers=_find_scores,
)


def names_no_metric(name: str) -> bool:
    """Whether a name such as `GPT score` or `Human rating` says only who rated."""
    return bool(_ANY_SCORE.fullmatch(plain_name(name)))


def is_bookkeeping(header: str) -> bool:
    """Whether a column holds ids, row numbers, dates or the like."""
    plain = plain_name(header)
    return is_id(header) or plain == "id" or any(p.fullmatch(plain) for p in (_INDEX, _BOOKKEEPING))


def counts_up(cells: Sequence[str]) -> bool:
    """Whether they are row numbers: more than a scale has, and each one above the last."""
    if len(cells) < 2 * MANY_IDS or not (cells[0].isdecimal() and len(cells[0]) < 10):
        return False
    return all(cell == str(number) for number, cell in enumerate(cells, int(cells[0])))


def without_anchor(text: str) -> str:
    """The number of a form's answer, such as `1 - Not at all`. Any other text is as it was."""
    return anchored[1] if (anchored := _ANCHORED.fullmatch(text)) else text


def holds_yes_no(table: InputTable, column: int) -> bool:
    """In words, such as True or pass."""
    values = table.values(column)
    return 2 * sum(bool(YES_NO.find(value)) for value in values) > len(values)


def _is_answer(text: str) -> bool:
    return is_number(without_anchor(text)) or bool(YES_NO.find(text))


def _is_prose(header: str) -> bool:
    return bool(_PROSE.fullmatch(plain_name(header)))


def _means_something_else(layout: Layout, name: str) -> bool:
    """Whether a column has a field's name by chance, as its cells show."""
    table, fields = layout.table, layout.fields
    named = {field: plain_name(table.header[column]) for field, column in fields.items()}
    header, values = named[name], (v for v in table.column(fields[name]) if not is_missing(v))
    is_reply = named.get("score") in ("answer", "verdict")
    is_reply &= named.get("metric", "question") == "question"
    has_score = "score" in fields and not is_reply
    if name == "score":
        return is_reply
    if header == "question":
        # Beside columns of scores, or as a sentence, a question is what the agent was asked.
        return not has_score or any(len(cell) > 2 * _LONGEST_LABEL for cell in values)
    if name == "unit" and header != name:
        # One `step` throughout is a checkpoint, and among metrics a `requirement` may be one more.
        if has_score:
            return len(set(values)) < 2
        rated = ("trajectory", "system", "rater", "repeat", "metric")
        return len(set(layout.cells(*rated, name))) == len(set(layout.cells(*rated)))
    return name == "length" and header != name and not any(map(is_number, values))


def _by_rater(layout: Layout, metrics: KnownMetrics) -> Layout:
    table, metric = layout.table, None if "metric" in layout.fields else metrics.lone()
    free = _free_columns(layout)
    raters = {
        column: table.header[column]
        for column in free
        if _holds_scores(table, column)
        or is_also_a_name(table.header[column])
        or any(map(metrics.kind(metric or "").find, table.values(column)))
    }
    is_stacked = any(table.header[column] in table.stacked for column in _answering(table, free))
    is_grid = "metric" not in layout.columns.given and (
        is_stacked or _grid_cut(table, [*raters] or free)
    )
    if "metric" not in layout.fields and (is_grid or layout.columns.marks):
        return _by_rater_and_metric(layout, metrics)
    if metric is None and "metric" not in layout.fields:
        known = listing(metrics.expected.values())
        fix = "Add a 'metric' column, or give --metric"
        return replace(layout, problem=f"nothing says which of {known} is rated. {fix}.")
    problem = "no column holds a rater's scores."
    return replace(layout, answers=dict.fromkeys(raters, metric), raters=raters, problem=problem)


def _raters_in_header(layout: Layout, metrics: KnownMetrics) -> bool:
    """Whether two rows of names are a grid, or give one metric several columns."""
    table, mapping = layout.table, layout.columns
    is_said = mapping.find(table).keys() - (FIELDS.keys() - {"score"})
    if is_said or {"rater", "metric"} & {*layout.fields, *mapping.given}:
        return False
    stacked = [column for column in _free_columns(layout) if table.header[column] in table.stacked]
    answering, marks = _answering(table, stacked), _marks(layout, metrics)
    names = Counter(name for c in answering for name in table.stacked[table.header[c]])
    shared = (name for name, count in names.items() if count > 1)
    is_metric = any(metrics.guess(name) or plain_name(name) in marks for name in shared)
    return is_metric or bool(_grid_cut(table, answering))


def _marks(layout: Layout, metrics: KnownMetrics) -> dict[str, str]:
    return {plain_name(mark): metrics.spell(name) for mark, name in layout.columns.marks.items()}


def _answering(table: InputTable, columns: Sequence[int]) -> list[int]:
    return [column for column in columns if may_be_metric(table, column) and table.values(column)]


def _grid_cut(table: InputTable, columns: Sequence[int]) -> list[tuple[str, str]]:
    """The halves of names such as `Ana tact`, `Bo tact` and `Ana wit`, if they are such."""
    cuts = [cut for column in columns for cut in halves(table, table.header[column])]
    firsts, lasts = (Counter(cut[at].casefold() for cut in cuts) for at in (0, 1))
    shared = [(a, b) for a, b in cuts if firsts[a.casefold()] > 1]
    return shared if any(lasts[last.casefold()] > 1 for _, last in shared) else []


def _by_rater_and_metric(layout: Layout, metrics: KnownMetrics) -> Layout:
    """A metric's name shows which half of a column's name is left. Only the user knows its role."""
    table, mapping, free = layout.table, layout.columns, _free_columns(layout)
    marks, answering = _marks(layout, metrics), _answering(table, free)
    _refuse_ungrouped(table, free, answering)
    cuts = [
        (column, who, what, marks.get(plain_name(what)) or metrics.guess(what))
        for column in free
        if not _is_prose(table.header[column])
        for cut in halves(table, table.header[column])
        for who, what in (cut, cut[::-1])
    ]
    cuts.sort(key=lambda cut: len(cut[2]))  # `Ana overall tone` rates `overall tone`, not `tone`.
    found = {column: (who, metric) for column, who, _, metric in cuts if metric}
    if not found:
        raise _unknown_halves(layout, metrics, answering or free)
    people = dict.fromkeys(found[column][0] for column in sorted(found))
    if not mapping.raters_are_columns:
        fix = mapping.advice("rater", COLUMNS, otherwise="give each a row")
        alone = {found[column][1]: table.header[column] for column in sorted(found, reverse=True)}
        problem = (
            f"a metric has several columns. If {listing(people, 12)} are all raters, {fix}. "
            f"If not, remove the others or, to read one alone, {mapping.advice_on(alone)}."
        )
        guess = alone if names_no_metric(next(iter(people))) else {"rater": COLUMNS}
        raise mapping.guessing(guess, table.error(problem))
    for column, who, what, _ in cuts:
        if who in people and column in answering and not metrics.expected:
            found.setdefault(column, (who, metrics.spell(what)))
    for column, (who, metric) in found.items():
        parts = {part for cut in halves(table, who) for part in cut}
        if parts & people.keys() and metric not in marks.values() and not table.stacked:
            fix = mapping.advice(metric, metric, otherwise="give each rater a row")
            problem = f"if {who!r} is one more rater, {fix}. If not, rename or remove the column."
            raise table.error(problem, column=column)
    if (others := [table.label(c) for c in answering if c not in found]) and not metrics.only:
        warn(f"{table.place}: left out {listing(others, 12)}, for lack of a rater or metric.")
    answers = {column: found[column][1] for column in sorted(found)}
    return replace(layout, answers=answers, raters={c: who for c, (who, _) in found.items()})


def _refuse_ungrouped(table: InputTable, free: Sequence[int], answering: Sequence[int]) -> None:
    """Beside a centred upper name, or a last group wider than the others, groups are miscounted."""
    grouped = [column for column in answering if table.header[column] in table.stacked]
    names = {table.stacked[table.header[column]][1] for column in grouped}
    answers = {cell for column in grouped for cell in table.values(column)}
    for column in (c for c in table.ungrouped if c in free):
        is_alike = _holds_answers(table, column) or answers & {*table.values(column)}
        if table.header[column] in names or (column in answering and is_alike):
            raise table.error(
                "no name stands above these ratings, so nothing shows where each group ends. "
                "Write the upper name above every column of its group, or remove the column.",
                column=column,
            )


def _unknown_halves(layout: Layout, metrics: KnownMetrics, columns: Sequence[int]) -> InputError:
    table, mapping = layout.table, layout.columns
    cuts = _grid_cut(table, columns) or [x for c in columns for x in halves(table, table.header[c])]
    sides = [list(dict.fromkeys(cut[at] for cut in cuts)) for at in (0, 1)]
    names = [*metrics.expected.values()] or metrics.likely
    guess = near_names(names, sides[0] + sides[1])
    # Where raters are as many as metrics, their number does not show which half is which.
    fitting = [side for side in sides if len(side) == len(names)]
    if not guess and len(fitting) == 1:
        guess = dict(zip(names, fitting[0], strict=True))
    fix = mapping.advice_on(guess or {"METRIC": "NAME"})
    problem = (
        f"{listing(map(table.label, columns))} may each name both a rater and a metric. "
        f"To say which names are the metrics', {fix}. If all columns "
        f"rate one metric, {mapping.advice_on({'rater': COLUMNS, 'metric': NONE})}."
    )
    return mapping.guessing(guess, table.error(problem))


def _metric_columns(layout: Layout, metrics: KnownMetrics) -> dict[int, str]:
    table, fields, mapping = layout.table, layout.fields, layout.columns
    mapped = mapping.find(table)
    if "score" in mapped:
        return {fields["score"]: lone} if (lone := metrics.lone()) else {}
    by_metric = {
        metrics.spell(name): columns
        for name, columns in mapped.items()
        if name not in FIELDS and not metrics.skips(name)
    }
    stated = {*by_metric, *(c for columns in mapped.values() for c in columns)}
    free = [column for column in _free_columns(layout) if column not in stated]
    for column in free:
        if (metric := _metric_of(table, column, metrics)) and metric not in stated:
            by_metric.setdefault(metric, []).append(column)
    if not by_metric and len(metrics.expected) == 1:
        unnamed = [c for c in free if c == fields.get("score") or names_no_metric(table.header[c])]
        unnamed = [column for column in unnamed if _holds_answers(table, column)] or unnamed
        by_metric = {metrics.spell(*metrics.expected.values()): unnamed} if unnamed else {}
    used = {column for columns in by_metric.values() for column in columns}
    unread = (c for c in free if c not in used and plain_name(table.header[c]) not in _BY_CHANCE)
    doubtful = [column for column in unread if may_be_metric(table, column)]
    if by_metric and doubtful and not metrics.only:
        fix = mapping.advice("METRIC", otherwise="give it the metric's name, and numbers")
        warn(
            f"{table.place}: left out the column{'s' if doubtful[1:] else ''} "
            f"{listing(map(table.label, doubtful), 12)}. To read one as a metric, {fix}, "
            "or likewise as a field such as rater."
        )
    return {only_column(table, found, name, mapping): name for name, found in by_metric.items()}


def _free_columns(layout: Layout) -> list[int]:
    header = layout.table.header
    taken = {plain_name(header[c]) for name, c in layout.fields.items() if name != "score"}
    taken |= set(map(plain_name, layout.columns.kept))
    return [column for column, name in enumerate(header) if plain_name(name) not in taken]


def _metric_of(table: InputTable, column: int, metrics: KnownMetrics) -> str | None:
    header = table.header[column]
    if metrics.expected:
        return metrics.match(header)
    holds = _holds_answers if metrics.kind(header).find("yes") else _holds_scores
    return metrics.spell(header) if holds(table, column) else None


def _holds_answers(table: InputTable, column: int) -> bool:
    is_named = not _is_no_metric(table.header[column])
    return _holds_scores(table, column) or (is_named and holds_yes_no(table, column))


def _holds_scores(table: InputTable, column: int) -> bool:
    values = table.values(column)
    if _is_no_metric(table.header[column]) or counts_up(values):
        return False
    numbers = sum(is_number(without_anchor(value)) or value.startswith("=") for value in values)
    return numbers > 0 and 2 * numbers >= len(values)


def may_be_metric(table: InputTable, column: int) -> bool:
    """Numbers, short labels such as `good`, or a name with nothing under it."""
    header, values = table.header[column], table.values(column)
    plain = plain_name(header)
    if _INDEX.fullmatch(plain):
        after_a_name = any(table.header[:column])  # An index comes first.
        return not plain and after_a_name and any(map(is_number, values))
    if _is_no_metric(header) or _is_prose(header) or counts_up(values):
        return False
    return any(map(is_number, values)) or all(len(value) <= _LONGEST_LABEL for value in values)


def _is_no_metric(header: str) -> bool:
    size = _SIZE.fullmatch(plain_name(header)) or names_a_length(header)
    return bool(size) or is_bookkeeping(header)
