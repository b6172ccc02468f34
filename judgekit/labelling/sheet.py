"""A run's sample as a spreadsheet: each record line by line, and under it the questions."""

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from judgekit.calibration.inputs.labels import CANNOT_TELL, HEADINGS, abstention, save_key
from judgekit.document.formats import csv_text
from judgekit.errors import InputError
from judgekit.files.reading import PathLike
from judgekit.files.writing import Output
from judgekit.labelling.assignments import rater_names, sample_cards
from judgekit.labelling.cards import MARK, MetricCard, Passage
from judgekit.runs.folder import Run, open_run
from judgekit.text import without_overrides
from judgekit.trajectory.timeline import bullets

_PIECE = re.compile(r".{1,1500}$|.{750,1499}\s|.{1500}", re.DOTALL)
"""A cell holds 32,767 characters, but the tallest row shows only some 25 lines."""
_UNWRITABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_MOST_ROWS = 1_048_576
_LONGEST_MENU = 255
_MENUS = "Menus"
_WIDTHS = {"A": 16, "B": 110, "C": 24, "D": 40}

_INSTRUCTIONS = (
    "Read each record, then answer the questions under it in the column 'answer'.",
    f"Write '{CANNOT_TELL}' where the record does not let you answer. A note is optional.",
    "Go from the top and skip nothing. You may stop after any record.",
    "Work alone, and do not discuss the records until everyone has finished.",
    "Leave the column 'question code' and the headings as they are, and save in the same format.",
)


class _Line(NamedTuple):
    text: str
    heading: bool = False
    code: str | None = None
    """A question has one, and `answers`."""
    answers: tuple[str, ...] = ()
    any_text: bool = False
    """Whether the answers are names, which a spreadsheet must keep as text."""


@dataclass(frozen=True, kw_only=True)
class SheetSize:
    records: int
    questions: int
    lines: int
    words: int


def export_sheet(
    run: Run | PathLike,
    *,
    rater: str,
    out: PathLike,
    size: int | None = None,
    seed: int | None = None,
    whole: bool = False,
) -> SheetSize:
    """Write one rater's sheet, and its key into the run."""
    if not isinstance(run, Run) and Path(run).is_file():
        raise InputError("--export takes a run. Label decisions on the page.", file=run)
    out, (rater,) = Path(out), rater_names([rater])
    if (content := {".xlsx": _as_xlsx, ".csv": _as_csv}.get(out.suffix.lower())) is None:
        raise InputError("a sheet's name must end in .xlsx or .csv.", file=out)
    (output := Output("sheet", {out: None})).check()
    run = open_run(run)
    cards = sample_cards(run, [rater], size=size, seed=seed, whole=whole)[rater]
    lines = [line for number, card in enumerate(cards, 1) for line in _card_lines(number, card)]
    blanks = {one.code: one.blank for card in cards for one in card.questions}
    if not blanks:
        raise InputError("no metric applies to any trajectory of the sample.", file=run.path)
    save_key(run, blanks)
    instructions = [_Line(text) for text in (f"This sheet is for {rater} alone.", *_INSTRUCTIONS)]
    output.write(content(out, instructions, lines))
    words = sum(len(line.text.split()) for line in lines)
    return SheetSize(records=len(cards), questions=len(blanks), lines=len(lines), words=words)


def _card_lines(number: int, card: MetricCard) -> Iterator[_Line]:
    yield _Line(f"Record {number} ({card.code})", heading=True)
    for slot, reading in card.readings.items():
        if slot:
            yield _Line(f"The {slot} one", heading=True)
        text = reading.whole_text() if reading.whole_text else _marked(reading.passages())
        yield from (_Line(line) for line in text.splitlines() if line.strip())
    for question in card.questions:
        yield _Line(question.metric.question, heading=True)
        yield from map(_Line, [*question.guidance(), *question.legend()])
        if (none := abstention(question.metric)) != CANNOT_TELL:
            yield _Line(f"'{CANNOT_TELL}' is a label here. To give no label, write '{none}'.")
        answers = (*question.kind.options, none, *question.more_answers)
        any_text = bool(question.labels)
        yield _Line(question.task(), code=question.code, answers=answers, any_text=any_text)


def _marked(passages: Sequence[Passage]) -> str:
    lines = []
    for passage in (one for one in passages if one.lines):
        lines.append(f"{passage.heading}:")
        for place, line in enumerate(passage.lines):
            shown = line if passage.searchable else bullets([line])
            lines.append(f"{MARK} {shown}" if place in passage.marked else shown)
    return "\n".join(lines)


def _as_csv(path: Path, instructions: Sequence[_Line], lines: Sequence[_Line]) -> bytes:
    rows = _rows([*instructions, *lines], path)
    text = csv_text(HEADINGS, ((row.code, row.text, None, None) for row in rows))
    return text.encode("utf-8-sig")  # Without the mark, Excel takes it for the local code page.


def _as_xlsx(path: Path, instructions: Sequence[_Line], lines: Sequence[_Line]) -> bytes:
    from openpyxl import Workbook

    book = Workbook()
    guide = book.worksheets[0]
    guide.title, guide.column_dimensions["A"].width = "Instructions", _WIDTHS["B"]
    for number, row in enumerate(_rows(instructions, path), start=1):
        _as_text(guide.cell(number, 1), row.text)
    _fill(book.create_sheet("Labels"), _rows(lines, path))
    book.save(data := io.BytesIO())
    return data.getvalue()


def _fill(sheet: Any, rows: Sequence[_Line]) -> None:
    from openpyxl.styles import Alignment, Font, PatternFill

    bold, wrapped = Font(bold=True), Alignment(wrap_text=True, vertical="top")
    sheet.append(HEADINGS)
    sheet.freeze_panes = "A2"
    for (column, width), heading in zip(_WIDTHS.items(), sheet[1], strict=True):
        sheet.column_dimensions[column].width, heading.font = width, bold
    offers = dict.fromkeys((row.answers, row.any_text) for row in rows if row.code)
    menus = {offer: _menu(sheet, *offer) for offer in offers}
    for number, row in enumerate(rows, start=2):
        text = _as_text(sheet.cell(number, 2), row.text)
        text.alignment = wrapped
        if row.heading:
            text.font = bold
        if row.code:
            sheet.cell(number, 1, row.code)
            sheet.cell(number, 3).fill = PatternFill("solid", fgColor="FFF2CC")
            sheet.cell(number, 4).number_format = "@"  # A note that begins with = is text too.
            if row.any_text:  # Or the label +1 becomes a number, and 1-2 a date.
                sheet.cell(number, 3).number_format = "@"
            menus[row.answers, row.any_text].add(f"C{number}")


def _menu(sheet: Any, answers: Sequence[str], any_text: bool) -> Any:
    from openpyxl.worksheet.datavalidation import DataValidation

    menu = DataValidation(allow_blank=True, showErrorMessage=True)
    if any_text:
        menu.type, menu.formula1 = "list", _listed_in_cells(sheet.parent, answers)
    elif len(listed := ",".join(answers)) <= _LONGEST_MENU:
        menu.type, menu.formula1 = "list", f'"{listed}"'
    else:  # A wide scale. It only warns, so that the last answer, a phrase, can still be given.
        menu.type, menu.errorStyle = "whole", "warning"
        menu.formula1, menu.formula2 = answers[0], [x for x in answers if x[-1].isdigit()][-1]
    sheet.add_data_validation(menu)
    return menu


def _listed_in_cells(book: Any, labels: Sequence[str]) -> str:
    """Their range on a hidden sheet. A list within a formula is short, and splits at commas."""
    if _MENUS not in book:
        book.create_sheet(_MENUS).sheet_state = "hidden"
    sheet = book[_MENUS]
    first = sheet.max_row + 1
    for number, label in enumerate(labels, start=first):
        _as_text(sheet.cell(number, 1), _writable(label))
    return f"{_MENUS}!$A${first}:$A${sheet.max_row}"


def _writable(text: str) -> str:
    return _UNWRITABLE.sub("\N{REPLACEMENT CHARACTER}", without_overrides(text))


def _as_text(cell: Any, text: str) -> Any:
    cell.value = text
    cell.data_type, cell.quotePrefix = "s", True  # The prefix keeps it text after an edit too.
    return cell


def _rows(lines: Sequence[_Line], path: Path) -> list[_Line]:
    """A long line goes on in the rows below."""
    rows: list[_Line] = []
    for line in lines:
        *pieces, last = _PIECE.findall(_writable(line.text)) or [""]
        rows += (_Line(piece, heading=line.heading) for piece in pieces)
        rows.append(line._replace(text=last))
    if len(rows) >= _MOST_ROWS:
        problem = f"{len(rows):,} rows are more than a spreadsheet opens. Lower --size."
        raise InputError(problem, file=path)
    return rows
