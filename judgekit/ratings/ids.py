"""Whether two tables are about to be joined on the wrong columns."""

from collections import defaultdict
from collections.abc import Iterator

from judgekit.errors import InputError
from judgekit.files.tables.numbers import is_number
from judgekit.ratings.columns import is_header
from judgekit.ratings.sheet import Sheet

_MANY_IDS = 10
_LONG_NUMBER = 7


def refuse_wrong_ids(judged: Sheet, labelled: Sheet) -> None:
    """Stops where two other columns match, and the ids that were chosen contradict them."""
    shared = set(judged.table.column(judged.ids)) & set(labelled.table.column(labelled.ids))
    if shared and not (_counts_rows(judged) or _counts_rows(labelled)):
        return
    theirs = list(_id_columns(labelled))
    for left in _id_columns(judged):
        for right in theirs:
            chosen = (left, right) == (judged.ids, labelled.ids)
            if not chosen and _matches_better(judged, left, labelled, right):
                raise _wrong_ids([(judged, left), (labelled, right)], counted=bool(shared))


def _matches_better(judged: Sheet, left: int, labelled: Sheet, right: int) -> bool:
    ours, theirs = set(judged.table.column(left)), set(labelled.table.column(right))
    if 2 * len((ours & theirs) - {""}) <= min(len(ours), len(theirs)):
        return False
    if any(
        c == sheet.ids and _counts_rows(sheet) for sheet, c in ((judged, left), (labelled, right))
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


def _counts_rows(sheet: Sheet) -> bool:
    """Whether the ids merely number the rows, and the user has not vouched for them."""
    ids = sheet.table.column(sheet.ids)
    if "trajectory" in sheet.columns.given or not all(i.isdecimal() and len(i) < 10 for i in ids):
        return False
    numbers = set(map(int, ids))
    # A form's export has gaps where answers were deleted.
    return len(numbers) == len(ids) and max(numbers) <= 2 * len(ids)


def _id_columns(sheet: Sheet) -> Iterator[int]:
    """Those that could name what was rated, by their name or by not holding scores."""
    for column, name in enumerate(sheet.table.header):
        values = set(sheet.table.column(column))
        named = column == sheet.ids or is_header([name])
        scores = any(is_number(v) and not (v.isdecimal() and v[_LONG_NUMBER:]) for v in values)
        many = len(values) >= _MANY_IDS or 2 * len(values) > len(sheet.table.rows) > 2
        if many and (named or not scores):
            yield column
