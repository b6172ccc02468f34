"""A filled labelling sheet, and the key in the run that says what its codes stand for."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar, cast

from judgekit.errors import JudgekitWarning, warn
from judgekit.files import (
    PathLike,
    Versioned,
    digest,
    read_model,
    write_json,
)
from judgekit.files.tables.table import Row, Table, plain_name
from judgekit.ratings.frames import tables_in
from judgekit.ratings.preference import TIE, Preference
from judgekit.ratings.row import Rating
from judgekit.rubric import Categories, Metric
from judgekit.runs.folder import Run
from judgekit.runs.labels import LABELS

CODE, TEXT, ANSWER, NOTE = HEADINGS = ("question code", "text", "answer", "note")
CANNOT_TELL = "cannot tell"
SLOTS = ("first", "second")

Label = Rating | Preference
_Blank = TypeVar("_Blank", bound=Label)


class _Key(Versioned):
    blanks: dict[str, Label]
    """By code, the label that "cannot tell" gives. Any other answer is filled into it."""


def answers(blank: Label, metric: Metric) -> dict[str, int]:
    """What a rater may write, but for "cannot tell", each with its number."""
    if isinstance(blank, Preference):
        return {slot: number for number, slot in enumerate((*SLOTS, TIE), start=1)}
    values = metric.scale.values
    return dict(zip(metric.labels or map(str, values), values, strict=True))


def abstention(metric: Metric) -> str:
    """How "cannot tell" is written: in brackets where a label has taken the words."""
    taken = isinstance(metric.scale, Categories) and metric.scale.find(CANNOT_TELL)
    return f"({CANNOT_TELL})" if taken else CANNOT_TELL


def winners(blank: Preference) -> list[str]:
    """What the first, the second and a tie stand for, with the shuffle undone."""
    return [*(blank.order or "ab"), TIE]


def answered(blank: _Blank, metric: Metric, number: int | None, *, note: str | None) -> _Blank:
    """With the answer that has this number. None is "cannot tell"."""
    fields: dict[str, object] = {"reasoning": note}
    if number is not None:
        fields |= {"status": "ok", "error": None}
        if isinstance(blank, Preference):
            fields["winner"] = winners(blank)[number - 1]
        elif isinstance(metric.scale, Categories):
            fields["label"] = metric.scale.labels[number - metric.scale.min]
        else:
            fields["score"] = float(number)
    return cast("_Blank", blank.model_copy(update=fields))


def code_of(blank: Label) -> str:
    """The letter keeps a spreadsheet from reading it as a number."""
    return f"q{digest(blank.to_json())[-12:]}"


def save_key(run: Run, blanks: Sequence[Label]) -> None:
    key = _Key(blanks={code_of(blank): blank for blank in blanks}).model_dump(mode="json")
    write_json(_keys(run) / f"{digest(key)[-12:]}.json", key)


def open_sheet(path: PathLike) -> Table | None:
    """The questions in a file, or None if it is some other table."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", JudgekitWarning)  # Another table's own reader warns.
        tables = tables_in(path, is_header=lambda cells: CODE in cells)
    return next((table for table in tables if CODE in table.header), None)


def read_sheet(sheet: Table, runs: Sequence[Run]) -> Iterator[tuple[Run, Label]]:
    """Each answer, with the run that the sheet was exported from."""
    if lost := [name for name in (ANSWER, NOTE) if name not in sheet.header]:
        raise sheet.error(f"the column {lost[0]!r} is missing. Put its heading back.")
    code, answer, note = (sheet.header.index(name) for name in (CODE, ANSWER, NOTE))
    known = {name: (run, blank) for run in runs for name, blank in _blanks(run)}
    asked, done = 0, 0
    for row in sheet.rows:
        name, given = sheet.text(row, code), sheet.text(row, answer)
        if not name and given:
            raise sheet.error("this is on a row without a question. Move it to one.", row, answer)
        if not name and row.cells[note]:
            warn(f"{sheet.place}, line {row.line}: a note without a question is left out.")
        if name and name not in known:
            problem = (
                f"{name!r:.60} is the code of no sheet that was exported from these runs. Restore "
                "the code, or name the sheet's run: as the scores, or with --human RUN/labels."
            )
            raise sheet.error(problem, row, code)
        asked, done = asked + bool(name), done + bool(given)
        if given:
            run, blank = known[name]
            metric = run.rubric.metric(blank.metric)
            number = _number(blank, metric, sheet, row)
            yield run, answered(blank, metric, number, note=row.cells[note] or None)
    if not done:
        raise sheet.error(f"no question has an answer. Fill in the column {ANSWER!r}, and save.")
    if done < asked:
        warn(f"{sheet.place}: {asked - done} of {asked} questions have no answer.")


def _number(blank: Label, metric: Metric, sheet: Table, row: Row) -> int | None:
    column = sheet.header.index(ANSWER)
    text, allowed = row.cells[column], answers(blank, metric)
    # A spreadsheet may keep the apostrophe that marks text, or save +1 as 1 and 3 as 3.0.
    for spelling in (text, text.removeprefix("'")):
        for form in (str.casefold, _amount):
            found = [number for name, number in allowed.items() if form(name) == form(spelling)]
            if len(found) == 1:
                return found[0]
    if plain_name(text) == plain_name(CANNOT_TELL):
        return None
    choices = ", ".join(allowed) if isinstance(blank, Preference) else metric.scale
    problem = f"{text!r:.60} is not an answer. Write {choices}, or {abstention(metric)!r}."
    raise sheet.error(problem, row, column)


def _amount(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text


def _keys(run: Run) -> Path:
    return run.path / LABELS / "sheets"


def _blanks(run: Run) -> Iterator[tuple[str, Label]]:
    for file in sorted(_keys(run).glob("*.json")):
        yield from read_model(_Key, file).blanks.items()
