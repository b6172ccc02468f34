"""Where a table holds its answers: whether it is long or wide, and which columns are metrics."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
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
    names_of,
    plain_name,
)
from judgekit.metrics.kind import Answered, MetricKind
from judgekit.metrics.yes_no import YES_NO, YesNo
from judgekit.ratings.calls import grouped
from judgekit.ratings.columns import (
    COLUMNS,
    FIELDS,
    NONE,
    PERHAPS_RATERS,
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
    words_of,
)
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
_SCALE = re.compile(
    r"[\s(\[]+([01]\s*(to|\.\.|[-–\s])\s*\d+|(/|out of)\s*\d+|\d\s*=[^()]*)[)\]]?$", re.IGNORECASE
)
_NO_RATERS = names_of(
    "round trial repeat run system model baseline response answer output turn step user agent "
    "assistant before after pre post",
    "",
)
MANY_IDS = 10
_LONGEST_LABEL = 25
_BY_CHANCE = ("source", "variant", "status")
_ANY_NUMBER = YesNo()
"""Reads a metric of no known kind. Its ends are never checked."""


Criteria = Collection[tuple[str, str]]
"""Each as the name of its metric, and its own."""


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


class KnownMetrics:
    """The metrics that the caller expects, and one spelling for each name that turns up."""

    unnamed = "score"
    """The metric of answers that name none, where none is expected."""

    def __init__(
        self,
        metrics: Collection[str] | None = None,
        kinds: Mapping[str, MetricKind] | None = None,
        *,
        only: bool = False,
        any_number: bool = False,
        criteria: Criteria = (),
        likely: Sequence[str] = (),
    ) -> None:
        """`any_number` is for a judge that may have its own scale, which is checked later.

        A table may name one of `criteria` in place of its metric, if no other has that name.
        """
        self._kinds, self._any_number = {} if kinds is None else kinds, any_number
        self.only = only
        """Whether the user chose the metrics, so that any other is passed over."""
        self.likely = likely
        """Where none is expected, those of the other side."""
        self._exact = {*self._kinds, *(metrics or ())}
        self._spelling = {plain_name(name): name for name in [*(metrics or ()), *self._kinds]}
        self.expected = {plain_name(name): name for name in metrics or self._kinds}
        self.criteria = {
            name: found[0]
            for name, found in grouped(set(criteria), lambda pair: plain_name(pair[1])).items()
            if len(found) == 1 and name not in self.expected
        }

    def spell(self, name: str) -> str:
        return name if name in self._exact else self._spelling.setdefault(plain_name(name), name)

    def resolve(self, name: str) -> tuple[str, str | None]:
        """The metric that a name stands for, and the criterion if it is one's."""
        return self.criteria.get(plain_name(name)) or (self.match(name) or self.spell(name), None)

    def skips(self, name: str) -> bool:
        return self.only and plain_name(self.resolve(name)[0]) not in self.expected

    def lone(self) -> str | None:
        """The metric of answers that name none, unless several are expected."""
        return None if len(self.expected) > 1 else next(iter(self.expected.values()), self.unnamed)

    def kind(self, metric: str, cell: Callable[[str], str] = lambda _: "") -> MetricKind:
        """What reads a metric's answers. `cell` gives the row's, by field."""
        return self._kinds.get(metric) or _ANY_NUMBER

    def problem(self, kind: MetricKind, text: str, given: Answered) -> str | None:
        """Why what was read from a cell is no answer, if it is none."""
        unchecked = kind is _ANY_NUMBER or (self._any_number and kind.ordered)
        return None if unchecked and given.score is not None else kind.cell_problem(text, given)

    def guess(self, name: str) -> str | None:
        """As `match`, or else the likely metric that the name means."""
        return self.match(name) or KnownMetrics(self.likely).match(name)

    def match(self, header: str) -> str | None:
        """The expected metric that a name means, also as `scores.kind` or `Kindness (1-5)`."""
        if plain_name(header) in self.expected or plain_name(header) in self.criteria:
            return self.spell(header)
        found = [name for name in self.expected.values() if _stem(name) == _stem(header)]
        return self.spell(found[0]) if len(found) == 1 else None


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
    if not any(form.id in layout.fields for layout in layouts):
        layouts = [_with_ids(layout, metrics) for layout in layouts]
    return [_completed(layout, metrics) for layout in layouts]


def _with_ids(layout: Layout, metrics: KnownMetrics) -> Layout:
    """The first column of many names holds the ids. Row numbers are only a guess."""
    table, id = layout.table, layout.form.id
    free = [c for c in layout.unread if not metrics.match(table.header[c])]
    after_scores = False
    for column in (c for c in free if not is_bookkeeping(table.header[c])):
        cells = set(table.values(column))
        numbers = list(filter(is_number, cells))
        if after_scores and (numbers or any(" " in cell for cell in cells)):
            continue  # More scores, or comments.
        if len(cells) >= MANY_IDS and all(map(str.isdecimal, numbers)):
            if numbers and are_counted(numbers):
                return replace(layout, guess={id: table.header[column]})
            return replace(layout, fields={**layout.fields, id: column})
        after_scores |= bool(numbers)
    return replace(layout, guess={id: table.header[free[0]]} if free else {})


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
        if sum(map(is_number, table.column(column))) >= min(MANY_IDS, len(table.rows)):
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
    if stacked := _raters_in_header(layout, metrics):
        return _by_rater_and_metric(layout, metrics, stacked)
    if "metric" in fields:
        if "score" in fields:
            return replace(layout, answers={fields["score"]: None})
        fix = layout.columns.advice("score")
        return layout.lacking("a column names the metric, but none holds the score", fix)
    if answers := _metric_columns(layout, metrics):
        fields = {name: column for name, column in fields.items() if name != "score"}
        return replace(layout, fields=fields, answers=answers)
    expected = metrics.expected.values()
    return layout.lacking(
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


def are_counted(ids: Collection[str]) -> bool:
    """Whether they may merely number rows. A form's export has gaps where answers were deleted."""
    are_small = all(one.isdecimal() and len(one) < 10 for one in ids)
    return are_small and max(map(int, ids)) <= 2 * len(ids)


def without_anchor(text: str) -> str:
    """The number of a form's answer, such as `1 - Not at all`. Any other text is as it was."""
    return anchored[1] if (anchored := _ANCHORED.fullmatch(text)) else text


def holds_yes_no(table: InputTable, column: int) -> bool:
    """In words, such as True or pass."""
    values = table.values(column)
    return 2 * sum(bool(YES_NO.find(value)) for value in values) > len(values)


def _stem(name: str) -> str:
    plain = plain_name(_SCALE.sub("", unicodedata.normalize("NFKC", name)))
    return re.sub(r"^(score|rating)s?|(ness)?(score|rating)?$", "", plain) or plain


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
    if name == "unit" and header != name and has_score:
        return len(set(values)) < 2  # One `step` throughout is a checkpoint.
    if (name == "unit" and header != name) or (name == "rater" and header in PERHAPS_RATERS):
        # Unless it tells rows apart, a `requirement` may be one more metric, and `who` a customer.
        rated = {"trajectory", "system", "rater", "repeat", "metric"} - {name}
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
    is_grid = "metric" not in layout.columns.given and _grid_cut(table, [*raters] or free)
    if "metric" not in layout.fields and (is_grid or layout.columns.marks):
        return _by_rater_and_metric(layout, metrics, free)
    if metric is None and "metric" not in layout.fields:
        known = listing(metrics.expected.values())
        fix = "Add a 'metric' column, or give --metric"
        return replace(layout, problem=f"nothing says which of {known} is rated. {fix}.")
    problem = "no column holds a rater's scores."
    return replace(layout, answers=dict.fromkeys(raters, metric), raters=raters, problem=problem)


def _raters_in_header(layout: Layout, metrics: KnownMetrics) -> list[int]:
    """The columns under two rows of names, where these are a grid or metrics above raters."""
    table = layout.table
    if {"rater", "metric"} & {*layout.fields, *layout.columns.given}:
        return []
    stacked = [column for column in _free_columns(layout) if table.header[column] in table.stacked]
    answering = _answering(table, stacked)
    tops = Counter(table.stacked[table.header[column]][0] for column in answering)
    has_metric_above = any(count > 1 and metrics.guess(top) for top, count in tops.items())
    return stacked if has_metric_above or _grid_cut(table, answering) else []


def _marks(layout: Layout, metrics: KnownMetrics) -> dict[str, str]:
    return {plain_name(mark): metrics.spell(name) for mark, name in layout.columns.marks.items()}


def _answering(table: InputTable, columns: Sequence[int]) -> list[int]:
    return [column for column in columns if may_be_metric(table, column) and table.values(column)]


def _grid_cut(table: InputTable, columns: Sequence[int]) -> list[str]:
    """The last halves of names such as `Ana tact`, `Bo tact` and `Ana wit`, if they are such."""
    cuts = [cut for column in columns for cut in halves(table, table.header[column])]
    firsts, lasts = (Counter(cut[at].casefold() for cut in cuts) for at in (0, 1))
    shared = [(a, b) for a, b in cuts if firsts[a.casefold()] > 1]
    is_grid = any(lasts[last.casefold()] > 1 for _, last in shared)
    return list(dict.fromkeys(last for _, last in shared)) if is_grid else []


def _by_rater_and_metric(layout: Layout, metrics: KnownMetrics, columns: Sequence[int]) -> Layout:
    """The name of any one metric shows which half of the columns' names is the rater."""
    table, mapping = layout.table, layout.columns
    marks, answering = _marks(layout, metrics), _answering(table, columns)
    cuts = [
        (column, who, what, marks.get(plain_name(what)) or metrics.guess(what))
        for column in columns
        if not _PROSE.fullmatch(plain_name(table.header[column]))
        for cut in halves(table, table.header[column])
        for who, what in (cut, cut[::-1])
    ]
    found = {column: (who, metric) for column, who, _, metric in cuts if metric}
    if not found:
        raise _unknown_halves(layout, metrics, answering or columns)
    people = dict.fromkeys(who for who, _ in found.values())
    for column, who, what, _ in cuts:
        if who in people and column in answering and not metrics.expected:
            found.setdefault(column, (who, metrics.spell(what)))
    are_people = layout.role == "human" and _NO_RATERS.isdisjoint(words_of(" ".join(people)))
    if not (are_people or mapping.raters_are_columns):
        fix = mapping.advice("rater", COLUMNS, otherwise="give each a row")
        problem = f"if {listing(people)} are raters, {fix}. If not, move them into a column."
        raise mapping.guessing({"rater": COLUMNS}, table.error(problem))
    others = [table.label(c) for c in _answering(table, _free_columns(layout)) if c not in found]
    if others and not metrics.only:
        warn(f"{table.place}: left out {listing(others, 12)}, for lack of a rater or metric.")
    answers = {column: found[column][1] for column in sorted(found)}
    return replace(layout, answers=answers, raters={c: who for c, (who, _) in found.items()})


def _unknown_halves(layout: Layout, metrics: KnownMetrics, columns: Sequence[int]) -> InputError:
    mapping, lasts = layout.columns, _grid_cut(layout.table, columns)
    names = [*metrics.expected.values()] or metrics.likely or lasts
    guess = dict(zip(names, lasts, strict=True)) if len(names) == len(lasts) else {}
    fix = mapping.advice_on(guess or {"METRIC": "NAME"})
    problem = (
        f"{listing(map(layout.table.label, columns))} may each name both a rater and a metric. "
        f"To say which names are the metrics', {fix}. If all columns "
        f"rate one metric, {mapping.advice_on({'rater': COLUMNS, 'metric': NONE})}."
    )
    return mapping.guessing(guess, layout.table.error(problem))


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
    for metric, found in by_metric.items():  # Its own name wins over `tone score`.
        own = [column for column in found if plain_name(table.header[column]) == plain_name(metric)]
        by_metric[metric] = own or found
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
    if _is_no_metric(table.header[column]):
        return False
    values = table.values(column)
    numbers = sum(is_number(without_anchor(value)) or value.startswith("=") for value in values)
    return numbers > 0 and 2 * numbers >= len(values)


def may_be_metric(table: InputTable, column: int) -> bool:
    """Numbers, short labels such as `good`, or a name with nothing under it."""
    header, values = table.header[column], table.values(column)
    plain = plain_name(header)
    if _INDEX.fullmatch(plain):
        after_a_name = any(table.header[:column])  # An index comes first.
        return not plain and after_a_name and any(map(is_number, values))
    if _is_no_metric(header) or _PROSE.fullmatch(plain):
        return False
    return any(map(is_number, values)) or all(len(value) <= _LONGEST_LABEL for value in values)


def _is_no_metric(header: str) -> bool:
    size = _SIZE.fullmatch(plain_name(header)) or names_a_length(header)
    return bool(size) or is_bookkeeping(header)
