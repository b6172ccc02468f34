"""Columns that play no part in a calibration, and look as if they should."""

from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches

from judgekit.errors import doubt, listing
from judgekit.files.tables.numbers import is_number
from judgekit.files.tables.table import is_missing
from judgekit.ratings.columns import words_of
from judgekit.ratings.layout import is_bookkeeping
from judgekit.ratings.mapping import ColumnMap
from judgekit.ratings.sheet import Sheet

_TASKS = frozenset(("prompt", "task", "question", "problem", "scenario", "topic"))


def doubt_unused_lengths(sheets: Sequence[Sheet], metrics: Collection[str], top: int) -> None:
    """For tables without lengths. Numbers up to `top` pass for scores on some other metric."""
    for sheet in _undecided(sheets, "length"):
        idle = [c for c, name in sheet.layout.scores.items() if name and name not in metrics]
        if found := [c for c in sorted(sheet.unread + idle) if _may_be_length(sheet, c, top)]:
            doubt(
                f"The length check did not run, and {sheet.table.place} has unused numbers in "
                f"{listing(map(sheet.table.label, found))}.",
                _fix(sheet, "length", found[0], "If that is the length of what was rated"),
            )


def doubt_unused_scenarios(sheets: Sequence[Sheet]) -> None:
    """For tables without scenarios."""
    for sheet in _undecided(sheets, "scenario"):
        if found := [column for column in sheet.unread if _may_be_scenario(sheet, column)]:
            doubt(
                f"Trajectories that share a {sheet.table.label(found[0])} in {sheet.table.place} "
                "count as independent, so the intervals may be too narrow.",
                _fix(sheet, "scenario", found[0], "If that names their task"),
            )


def doubt_lone_metrics(scored: list[str], labelled: list[str], columns: ColumnMap) -> None:
    """One left over on each side may be one metric under two names."""
    ours = [name for name in scored if name not in labelled]
    theirs = [name for name in labelled if name not in scored]
    if ours and theirs:
        [nearest] = get_close_matches(theirs[0], ours, n=1, cutoff=0)
        doubt(
            f"There is no verdict on {listing(ours)} (scores only) or {listing(theirs)} "
            "(labels only).",
            f"If two are one metric, name them alike, or {columns.advice(nearest, theirs[0])}. "
            "If not, choose the metrics with --metric.",
        )


def _undecided(sheets: Sequence[Sheet], field: str) -> Iterator[Sheet]:
    return (sheet for sheet in sheets if field not in sheet.columns.given)


def _fix(sheet: Sheet, field: str, column: int, condition: str) -> str:
    advice = sheet.columns.advice(field, sheet.table.header[column])
    return f"{condition}, {advice}. If not, say {field}=@none there."


def _may_be_length(sheet: Sheet, column: int, top: int) -> bool:
    values = {cell for cell in sheet.table.column(column) if not is_missing(cell)}
    if is_bookkeeping(sheet.table.header[column]) or not all(map(is_number, values)):
        return False
    scores = (v.replace(",", ".").partition(".")[0] for v in values)
    return len(values) > 1 and any(whole.isdecimal() and int(whole) > top for whole in scores)


def _may_be_scenario(sheet: Sheet, column: int) -> bool:
    words = set(words_of(sheet.table.header[column])) - {"id", "name", "number", "no"}
    groups, items = (len(set(sheet.table.column(c))) for c in (column, sheet.ids))
    return len(words) == 1 and words <= _TASKS and 1 < groups < items
