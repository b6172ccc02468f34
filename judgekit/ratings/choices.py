"""What is particular to a table of choices: its fields, and a winner that is a letter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from string import ascii_lowercase

from judgekit.errors import listing
from judgekit.files.reading import PathLike
from judgekit.files.tables import is_missing, names_of, plain_name
from judgekit.metrics.choice import Candidates
from judgekit.metrics.kind import Answered, Value
from judgekit.ratings.columns import FIELDS, TableField, is_header
from judgekit.ratings.known import KnownMetrics
from judgekit.ratings.layout import Layout, TableFormat
from judgekit.ratings.read import ROWS_FOR_HEADER, tables_in
from judgekit.ratings.rows import Preference, PreferenceKey

_FIELDS: Mapping[str, TableField] = {
    "pair": TableField(
        "id", names_of("pair", "id"), names_of("pair"), names_of("comparison battle")
    ),
    "winner": TableField("answer", names_of("winner", "")),
    "order": TableField("code", names_of("order", "")),
    "metric": TableField("metric", *FIELDS["metric"].names[:2]),  # A question is the agents' task.
    **{
        f"{name}_{side}": TableField(FIELDS[name].holds, names_of(name + side, ""))
        for name in ("system", "trajectory", "length")
        for side in "ab"
    },
}
_SHARED = {
    name: FIELDS[name] for name in FIELDS if name in Preference.model_fields.keys() - _FIELDS
}


def holds_choices(path: PathLike) -> bool:
    tables = tables_in(path, is_header=CHOICES.is_header, rows=ROWS_FOR_HEADER)
    return any(_names_choices(table.header) for table in tables)


class ChoiceMetrics(KnownMetrics):
    """`judged` tells how metrics are spelled, and the candidates of a row without an order."""

    unnamed = "preference"

    def __init__(self, judged: Sequence[Preference] = ()) -> None:
        super().__init__(list(dict.fromkeys(row.metric for row in judged)))
        self._candidates = {row.pair: row.candidates for row in judged}
        self._most = max(self._candidates.values(), default=2)

    def kind(self, metric: str, cell: Callable[[str], str] = lambda _: "") -> Candidates:
        if is_missing(order := cell("order")):
            return _letters(self._candidates.get(cell("pair"), self._most))
        return _letters(len(plain_name(order)))


class _Letters(Candidates):
    """A table names the winner by its letter, which is the same in every order."""

    def read(self, text: str, number: Callable[[], float | None]) -> Value:
        return Value(label=self.find(plain_name(text)))

    def cell_problem(self, text: str, given: Answered) -> str | None:
        if given.label:
            return None
        if is_missing(text):
            return "the table gives no winner"
        return f"{text!r:.60} is not {listing(self.slots)} or tie"


@cache
def _letters(count: int) -> _Letters:
    return _Letters(min=1, max=count + 1, slots=tuple(ascii_lowercase[:count]), ties=True)


def _names_choices(cells: Sequence[str]) -> bool:
    """Whether a row names two of the three columns that only a table of choices has."""
    names = {plain_name(cell) for cell in cells}
    marks = (_FIELDS[name] for name in ("pair", "winner", "order"))
    return sum(any(names & group for group in field.names) for field in marks) >= 2


def _find_winners(layout: Layout, metrics: KnownMetrics) -> Layout:
    if "winner" not in layout.fields:
        return layout.lacking("no column is named 'winner'", "add it")
    if layout.columns.raters_are_columns:
        return replace(layout, problem="choices need a row for each rater, not a column.")
    if "metric" in layout.fields:
        return replace(layout, answers={layout.fields["winner"]: None})
    if metric := metrics.lone():
        return replace(layout, answers={layout.fields["winner"]: metric})
    known = listing(metrics.expected.values())
    return replace(
        layout, problem=f"add a 'metric' column, to say which of {known} a row is about."
    )


CHOICES = TableFormat(
    row=Preference,
    id="pair",
    fields={**_FIELDS, **_SHARED},
    key=PreferenceKey._fields,
    separators=("rater", "order", "repeat"),
    is_header=lambda cells: _names_choices(cells) or is_header(cells),
    find_answers=_find_winners,
    fix="Give the candidate's letter, not its slot",
)
