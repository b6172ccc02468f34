"""Rejects a table whose unread columns suggest that it was misread.

They may hold raters, units, better ids, lengths or scenarios. Each error says how to settle it.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence

from judgekit.errors import InputError, listing
from judgekit.files.tables import is_id, is_missing, is_number
from judgekit.metrics.kind import MetricKind
from judgekit.ratings.columns import UnsettledError, is_header, words_of
from judgekit.ratings.known import KnownMetrics, range_in
from judgekit.ratings.layout import MANY_IDS, Layout, counts_up, is_bookkeeping
from judgekit.ratings.rows import Preference, Rating

_LONG_NUMBER = 7
_TASKS = "prompt task question problem scenario topic query instruction situation group cluster"
_FEWEST_ITEMS = 30
_FILLERS = "id name number no num idx index key text title input"
_NO_TASKS = "hit batch run job project experiment model system judge rater agent"


def refuse_pooled_rows(layout: Layout) -> None:
    """Stops where rows rate the same thing, and a column that was not read tells them apart."""
    table, fields = layout.table, layout.fields
    identity = [fields[name] for name in layout.form.key if name in fields]
    known = {*fields, "rater"} if layout.columns.raters_are_columns else set(fields)
    free = [name for name in layout.form.separators if name not in known]
    if not free or _tell_apart(layout, identity):
        return
    for column in layout.unread:
        values = list(dict.fromkeys(table.column(column)))
        few = 2 * len(values) <= len(table.rows)
        if few and all(values) and _tell_apart(layout, [*identity, column]):
            others = f", or likewise {' or '.join(free[1:])}" if free[1:] else ""
            error = table.error(
                f"several rows rate the same {layout.form.id}, and this tells them apart: "
                f"{listing(f'{value!r:.30}' for value in values)}. If it names the {free[0]}, "
                f"{layout.columns.advice(free[0], table.header[column])}{others}.",
                column=column,
            )
            raise layout.columns.guessing({free[0]: table.header[column]}, error)


def refuse_wrong_ids(judged: Layout, labelled: Layout) -> None:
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


def refuse_named_scales(layouts: Sequence[Layout], kinds: Mapping[str, MetricKind]) -> None:
    """Stops where a name such as `Tone (1-10)` states another scale than the one it is read on."""
    for layout in layouts:
        table, is_judge = layout.table, layout.role == "judge"
        above = {name: " / ".join(both) for name, both in table.stacked.items()}
        named = {above.get(table.header[c], table.header[c]): x for c, x in layout.answers.items()}
        if "metric" in layout.fields:  # A name that was mapped there is the other side's.
            own = dict.fromkeys(table.column(layout.fields["metric"]))
            named |= {name: name for name in own if name.lower() not in layout.columns.given}
        for name, metric in named.items():
            ends, kind = range_in(name), kinds.get(KnownMetrics(kinds).resolve(metric or "")[0])
            if ends and kind and kind.ordered and ends != (kind.min, kind.max):
                flag, stated = "--judge-scale" if is_judge else "--scale", f"{ends[0]}:{ends[1]}"
                error = table.error(
                    f"{name!r} states another scale than {kind}. If that is its scale, "
                    f"give {flag} {stated}. If not, take it out of the name."
                )
                raise UnsettledError(error, flag, stated) if is_judge else error


def refuse_unused_lengths(
    layouts: Sequence[Layout],
    rows: Sequence[Rating | Preference],
    metrics: Collection[str],
    top: int,
) -> None:
    """Stops where no row has a length, and a column may hold it.

    Numbers up to `top` pass for scores on some other metric than `metrics`.
    """
    for layout in layouts:
        fields = [name for name, field in layout.form.fields.items() if field.holds == "length"]
        idle = [c for c, name in layout.answers.items() if name and name not in metrics]
        found = [c for c in sorted(layout.unread + idle) if _may_be_length(layout, c, top)]
        if len(found) >= len(fields) and fields[0] not in layout.columns.given:
            if any(all(getattr(row, name) for name in fields) for row in rows):
                return
            problem = (
                "the check for a bias towards length needs the length of what was rated, and "
                f"{listing(map(layout.table.label, found))} may hold it."
            )
            guess = dict(zip(fields, found, strict=False))
            raise layout.columns.question(layout.table, problem, guess)


def refuse_unused_scenarios(layouts: Sequence[Layout], rows: Sequence[Rating | Preference]) -> None:
    """Stops where no row has a scenario, and a column may hold it."""
    if any(row.scenario for row in rows):
        return
    for layout in (each for each in layouts if "scenario" not in each.columns.given):
        found = [column for column in layout.unread if _may_be_scenario(layout, column)]
        # An id that several systems share may be that of their task.
        ids = set(layout.table.column(layout.ids))
        items = set(layout.cells(layout.form.id, "system"))
        if "system" in layout.fields and len(items) >= max(2 * len(ids), _FEWEST_ITEMS):
            found.append(layout.ids)
        for column in found:
            fields = ("scenario", "trajectory") if column == layout.ids else ("scenario",)
            groups = len(set(layout.table.column(column)))
            problem = (
                f"this puts what was rated into {groups} groups, and may name their task. "
                "Those that share a task are not independent."
            )
            raise layout.columns.question(layout.table, problem, dict.fromkeys(fields, column))


def _tell_apart(layout: Layout, columns: list[int]) -> bool:
    items = list(zip(*map(layout.table.column, columns), strict=True))
    rated = [
        (answer, item)
        for answer in layout.answers
        for item, cell in zip(items, layout.table.column(answer), strict=True)
        if not is_missing(cell)
    ]
    return len(set(rated)) == len(rated)


def _matches_better(judged: Layout, left: int, labelled: Layout, right: int) -> bool:
    ours, theirs = set(judged.table.column(left)), set(labelled.table.column(right))
    if 2 * len((ours & theirs) - {""}) <= min(len(ours), len(theirs)):
        return False
    if any(c == side.ids and _counts_rows(side) for side, c in ((judged, left), (labelled, right))):
        return False  # Any small numbers match a counter.
    known = set(zip(judged.table.column(judged.ids), judged.table.column(left), strict=True))
    agree = [
        (row.cells[labelled.ids], row.cells[right]) in known
        for row in labelled.table.rows
        if row.cells[right] in ours
    ]
    return 2 * sum(agree) <= len(agree)


def _wrong_ids(sides: list[tuple[Layout, int]], *, counted: bool) -> InputError:
    chosen = " and ".join(f"{s.table.label(s.ids)} in {s.table.place}" for s, _ in sides)
    better = " and ".join(layout.table.label(column) for layout, column in sides)
    wrong = [(s.columns, s.table.header[column]) for s, column in sides if column != s.ids]
    fixes = " and ".join(columns.advice("trajectory", name) for columns, name in wrong)
    cause = "pairs rows by their number" if counted else "matches no row"
    problem = f"A join on {chosen} {cause}, while {better} match. To join on those, {fixes}."
    columns, name = wrong[0]
    if not columns.flag:
        return InputError(problem)
    # This overrules an earlier guess, which knew only one side.
    return UnsettledError(problem, columns.flag, str(columns.saying({"trajectory": name})))


def _counts_rows(layout: Layout) -> bool:
    """Whether the ids merely number the rows, and the user has not vouched for them."""
    ids = layout.table.column(layout.ids)
    if "trajectory" in layout.columns.given or not all(i.isdecimal() and len(i) < 10 for i in ids):
        return False
    numbers = set(map(int, ids))
    # A form's export has gaps where answers were deleted, and a second batch starts above 1.
    return len(numbers) == len(ids) and max(numbers) - min(numbers) <= 2 * len(ids)


def _id_columns(layout: Layout) -> Iterator[int]:
    """Those that could name what was rated, by their name or by not holding scores."""
    for column, name in enumerate(layout.table.header):
        values = set(layout.table.column(column))
        named = column == layout.ids or is_header([name])
        scores = any(is_number(v) and not (v.isdecimal() and v[_LONG_NUMBER:]) for v in values)
        many = len(values) >= MANY_IDS or 2 * len(values) > len(layout.table.rows) > 2
        if many and (named or not scores):
            yield column


def _may_be_length(layout: Layout, column: int, top: int) -> bool:
    values = set(layout.table.values(column))
    if is_bookkeeping(layout.table.header[column]) or not all(map(is_number, values)):
        return False
    wholes = (value.replace(",", ".").partition(".")[0] for value in values)
    large = any(whole.isdecimal() and float(whole) > top for whole in wholes)
    varies = len(values) > 1 and not counts_up(layout.table.values(column))
    return varies and large and _describes(layout, column, "agent", "unit")


def _may_be_scenario(layout: Layout, column: int) -> bool:
    header = layout.table.header[column]
    words = set(words_of(header)) - set(_FILLERS.split())
    named = len(words) == 1 and words <= set(_TASKS.split())
    if not named and not (is_id(header) and words.isdisjoint(_NO_TASKS.split())):
        return False
    groups = set(layout.table.column(column))
    count = len(set(layout.cells(layout.form.id, "system")))
    return 1 < len(groups) < count and _describes(layout, column)


def _describes(layout: Layout, column: int, *parts: str) -> bool:
    """A rater's age, or the time that they took, differs between the rows of one item."""
    items = layout.cells(layout.form.id, "system", *parts)
    cells = zip(items, layout.table.column(column), strict=True)
    filled = {(item, cell) for item, cell in cells if not is_missing(cell)}
    return len(filled) == len(dict(filled))
