"""One table with its layout: how it was read, and what its unread columns suggest."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from judgekit.errors import InputError, listing
from judgekit.files.tables.numbers import is_number
from judgekit.files.tables.table import Table, is_missing, plain_name
from judgekit.ratings.columns import is_header
from judgekit.ratings.layout import Layout
from judgekit.ratings.mapping import ColumnMap
from judgekit.ratings.row import Rating, RatingKey

_MANY_IDS = 10
_LONG_NUMBER = 7


@dataclass(frozen=True, kw_only=True)
class Sheet:
    table: Table
    layout: Layout
    columns: ColumnMap

    @property
    def ids(self) -> int:
        return self.layout.fields["trajectory"]

    @property
    def unread(self) -> list[int]:
        read = {*self.layout.fields.values(), *self.layout.scores}
        return [c for c, name in enumerate(self.table.header) if name and c not in read]

    def describe(self, ratings: Sequence[Rating]) -> str:
        label, header = self.table.label, self.table.header
        values = [row.score for row in ratings if row.score is not None]
        span = f" from {min(values):g} to {max(values):g}" if values else ""
        raters = listing(dict.fromkeys(row.rater for row in ratings)) or "nobody"
        metrics = listing(dict.fromkeys(row.metric for row in ratings), 8)
        parts = [f"{len(ratings)} ratings of {metrics or 'nothing'}{span} by {raters}"]
        if renamed := [
            c for c, name in self.layout.scores.items() if name not in (None, header[c])
        ]:
            parts.append(f"scores from {listing(map(label, renamed), 8)}")
        parts.append(f"joined on {label(self.ids)}")
        for name, column in self.layout.fields.items():
            if name not in ("trajectory", plain_name(header[column])):
                parts.append(f"{name} from {label(column)}")
        if self.unread:
            parts.append(f"not read: {listing(map(label, self.unread), 8)}")
        return f"{self.table.place}: {'; '.join(parts)}."

    def refuse_pooled_rows(self) -> None:
        """Stops where rows rate the same thing, and a column that was not read tells them apart."""
        fields, rows = self.layout.fields, self.table.rows
        identity = [fields[name] for name in RatingKey._fields if name in fields]
        known = {*fields, "rater"} if self.layout.raters_are_columns else set(fields)
        free = [name for name in ("rater", "system", "repeat") if name not in known]
        if not free or self._tell_apart(identity):
            return
        for column in self.unread:
            values = list(dict.fromkeys(self.table.column(column)))
            if (
                2 * len(values) <= len(rows)
                and all(values)
                and self._tell_apart([*identity, column])
            ):
                raise self._pooled(column, values, free)

    def _tell_apart(self, columns: list[int]) -> bool:
        rated = [
            (score, *(row.cells[column] for column in columns))
            for row in self.table.rows
            for score in self.layout.scores
            if not is_missing(row.cells[score])
        ]
        return len(set(rated)) == len(rated)

    def _pooled(self, column: int, values: list[str], free: list[str]) -> InputError:
        others = f", or likewise {' or '.join(free[1:])}" if free[1:] else ""
        return self.table.error(
            f"several rows rate the same trajectory, and this tells them apart: "
            f"{listing(f'{value!r:.30}' for value in values)}. If it names the {free[0]}, "
            f"{self.columns.advice(free[0], self.table.header[column])}{others}.",
            column=column,
        )

    def counts_rows(self) -> bool:
        """Whether the ids merely number the rows, and the user has not vouched for them."""
        ids = self.table.column(self.ids)
        if "trajectory" in self.columns.given or not all(
            i.isdecimal() and len(i) < 10 for i in ids
        ):
            return False
        numbers = set(map(int, ids))
        # A form's export has gaps where answers were deleted.
        return len(numbers) == len(ids) and max(numbers) <= 2 * len(ids)

    def id_columns(self) -> Iterator[int]:
        """Those that could name what was rated, by their name or by not holding scores."""
        for column, name in enumerate(self.table.header):
            values = set(self.table.column(column))
            named = column == self.ids or is_header([name])
            scores = any(is_number(v) and not (v.isdecimal() and v[_LONG_NUMBER:]) for v in values)
            many = len(values) >= _MANY_IDS or 2 * len(values) > len(self.table.rows) > 2
            if many and (named or not scores):
                yield column


def refuse_wrong_ids(judged: Sheet, labelled: Sheet) -> None:
    """Stops where two other columns match, and the ids that were chosen contradict them."""
    shared = set(judged.table.column(judged.ids)) & set(labelled.table.column(labelled.ids))
    if shared and not (judged.counts_rows() or labelled.counts_rows()):
        return
    theirs = list(labelled.id_columns())
    for left in judged.id_columns():
        for right in theirs:
            chosen = (left, right) == (judged.ids, labelled.ids)
            if not chosen and _matches_better(judged, left, labelled, right):
                raise _wrong_ids([(judged, left), (labelled, right)], counted=bool(shared))


def _matches_better(judged: Sheet, left: int, labelled: Sheet, right: int) -> bool:
    ours, theirs = set(judged.table.column(left)), set(labelled.table.column(right))
    if 2 * len((ours & theirs) - {""}) <= min(len(ours), len(theirs)):
        return False
    if any(
        c == sheet.ids and sheet.counts_rows() for sheet, c in ((judged, left), (labelled, right))
    ):
        return False  # Any small numbers match a counter.
    by_id = defaultdict(set)
    for row in judged.table.rows:
        by_id[row.cells[judged.ids]].add(row.cells[left])
    agree = [
        row.cells[right] in by_id[row.cells[labelled.ids]]
        for row in labelled.table.rows
        if row.cells[right] in ours
    ]
    return 2 * sum(agree) <= len(agree)


def _wrong_ids(sides: list[tuple[Sheet, int]], *, counted: bool) -> InputError:
    chosen = " and ".join(f"{s.table.label(s.ids)} in {s.table.place}" for s, _ in sides)
    better = " and ".join(sheet.table.label(column) for sheet, column in sides)
    fixes = " and ".join(
        sheet.columns.advice("trajectory", sheet.table.header[column])
        for sheet, column in sides
        if column != sheet.ids
    )
    cause = "pairs rows by their number" if counted else "matches no row"
    return InputError(
        f"A join on {chosen} {cause}, while {better} match. To join on those, {fixes}."
    )
