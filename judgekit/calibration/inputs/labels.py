"""Where a calibration's labels come from: tables, filled sheets, and the runs' own labels."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import cast

from judgekit.calibration.inputs.asked import Asked, passed_on
from judgekit.errors import InputError, JudgekitWarning, listing, warn
from judgekit.files.models import Versioned, digest, read_model
from judgekit.files.reading import PathLike, real
from judgekit.files.tables import InputTable, Row, columns_named, plain_name
from judgekit.files.writing import write_json
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import grouped
from judgekit.ratings.columns import WORDS, spelled
from judgekit.ratings.people import People
from judgekit.ratings.read import ROWS_FOR_HEADER, InMemoryTable, tables_in
from judgekit.ratings.rows import AnyRow, Preference, Rating, source_of
from judgekit.runs.folder import Run, is_run, open_run
from judgekit.runs.labels import LABELS
from judgekit.runs.sample import refuse_grown, reweighted

CODE, TEXT, ANSWER, NOTE = HEADINGS = ("question code", "text", "answer", "note")
CANNOT_TELL, NOT_APPLICABLE = "cannot tell", "not applicable"
_SHEET_KEYS = Path(LABELS, "sheets")

Label = Rating | Preference


@dataclass(frozen=True, kw_only=True)
class Labels:
    tables: list[PathLike]
    """Still to be read, as that takes the scores' metrics and scales."""
    rows: list[Label]
    """From runs and filled sheets."""
    runs: Sequence[Run] = ()
    """Those whose own labels were asked for."""
    asked: Sequence[Asked] = ()

    @property
    def blind(self) -> tuple[str, ...]:
        """The raters whom judgekit asked, and who so never saw the judge's answers."""
        return tuple(dict.fromkeys(row.rater for row in self.rows))

    def of(self, kind: type[AnyRow]) -> list[AnyRow]:
        return [row for row in self.rows if isinstance(row, kind)]


def gather_labels(scores: Sequence[PathLike], human: Sequence[PathLike] | None) -> Labels:
    """Without `human`, the runs' own. In it, `RUN/labels` stands for that run's."""
    _check_paths(scores, human)
    scored = [open_run(path) for path in scores if is_run(path)]
    folders = [Path(path) for path in human or () if _is_label_folder(Path(path))]
    sources = scored if human is None else [open_run(f.absolute().parent) for f in folders]
    found = [(run, label) for run in sources for label in run.labels()]
    tables = []
    for path in (path for path in human or () if Path(path) not in folders):
        if not is_run(path) and (sheet := _open_sheet(path)):
            found += _read_sheet(sheet, scored + sources)
        else:
            tables.append(path)
    if not found and not tables:
        raise InputError(
            f"There are no labels for {listing(folders or map(Path, scores))}. Collect some with "
            f"`judgekit label {next((run.path for run in sources), 'RUN')} --rater NAME`, "
            "or give a table or a filled sheet with --human."
        )
    for run in scored + sources:
        _refuse_stale(run, [label for source, label in found if source is run])
    labelled = {source.path.resolve() for source, _ in found}
    for run in (run for run in scored if run.path.resolve() in labelled):
        refuse_grown(run)
    folder = cache(real)
    by_run = grouped(found, lambda pair: folder(pair[0].path)).values()
    rows = [row for own in by_run for row in reweighted(own[0][0], [label for _, label in own])]
    asked = [
        *(Asked.of(own[0][0], (label for _, label in own)) for own in by_run),
        *passed_on(tables),
    ]
    return Labels(tables=tables, rows=list(map(People().named, rows)), runs=sources, asked=asked)


def _check_paths(scores: Sequence[PathLike], human: Sequence[PathLike] | None) -> None:
    if not (scores if human is None else human):
        raise InputError("A calibration needs at least one file of labels, or a run that has some.")
    files = [path for path in scores if not isinstance(path, InMemoryTable)]
    if missing := [path for path in files if human is None and not Path(path).exists()]:
        raise InputError("there is no such run or table.", file=missing[0])
    for given, fix in (
        (files, "Name each table in it"),
        (human or (), "Repeat --human for each file"),
    ):
        for folder in filter(Path.is_dir, map(Path, given)):
            if not (is_run(folder) or _is_label_folder(folder)):
                raise InputError(f"this folder is not a run. {fix}.", file=folder)
    judged = list(map(_identity, scores))
    for path in human or ():
        if _identity(path) in judged:
            raise InputError(
                "this is given both as the judge's scores and as the labels, and a judge cannot "
                "vouch for itself. Put people's ratings in a file of their own.",
                file=path,
            )
        if _is_label_folder(folder := Path(path).parent) and Path(path).suffix == ".jsonl":
            problem = f"a rater's file also holds what they undid. Give --human {folder} instead."
            raise InputError(problem, file=path)


def _identity(path: PathLike) -> object:
    return path.table.rows if isinstance(path, InMemoryTable) else Path(path).resolve()


def _is_label_folder(path: Path) -> bool:
    return path.name == LABELS and not path.is_file() and is_run(path.absolute().parent)


def _refuse_stale(run: Run, labels: Sequence[Label]) -> None:
    if not labels:
        return
    now = {row.subject: row.content_hash for row in run.rows()}
    if stale := [x for x in labels if now.get(x.subject, x.content_hash) != x.content_hash]:
        changed = listing(dict.fromkeys(label.subject for label in stale))
        raise InputError(
            f"{len(stale)} labels by {listing(dict.fromkeys(x.rater for x in stale))} are of "
            f"trajectories that have changed since: {changed}. "
            "Remove those labels, and label the trajectories again.",
            file=run.path,
        )


# Sheets: what `label` exports, and how a filled one is read back


class _SheetKey(Versioned):
    blanks: dict[str, Label]
    """By code, the label that "cannot tell" gives. Any other answer is filled into it."""


def save_key(run: Run, blanks: dict[str, Label]) -> None:
    key = _SheetKey(blanks=blanks).model_dump(mode="json")
    write_json(run.path / _SHEET_KEYS / f"{digest(key)[-12:]}.json", key)


def abstention(metric: Metric) -> str:
    """How "cannot tell" is written: in brackets where a label has taken the words."""
    return f"({CANNOT_TELL})" if metric.scale.find(CANNOT_TELL) else CANNOT_TELL


def answered(blank: AnyRow, metric: Metric, number: int | None, *, note: str | None) -> AnyRow:
    """With the answer that has this number. None is "cannot tell"."""
    fields: dict[str, object] = {"reasoning": note}
    if number is not None:
        fields |= {"status": "ok", "error": None, **blank.answer(metric.scale, number)}
    return cast("AnyRow", blank.model_copy(update=fields))


def _open_sheet(path: PathLike) -> InputTable | None:
    """The questions in a file, or None if it is some other table."""
    with warnings.catch_warnings(action="ignore", category=JudgekitWarning):  # Its reader warns.
        for rows in (ROWS_FOR_HEADER, None):  # Only a sheet is read to its end here.
            tables = tables_in(path, is_header=lambda cells: CODE in cells, rows=rows)
            if not (sheet := next((table for table in tables if CODE in table.header), None)):
                break
    return sheet


def _read_sheet(sheet: InputTable, runs: Sequence[Run]) -> Iterator[tuple[Run, Label]]:
    """Each answer, with the run that the sheet was exported from."""
    if lost := [name for name in (ANSWER, NOTE) if name not in sheet.header]:
        raise sheet.error(f"the column {lost[0]!r} is missing. Put its heading back.")
    code, answer, note = (sheet.header.index(name) for name in (CODE, ANSWER, NOTE))
    known = {
        name: (run, blank)
        for run in runs
        for file in sorted((run.path / _SHEET_KEYS).glob("*.json"))
        for name, blank in read_model(_SheetKey, file).blanks.items()
    }
    if others := [
        x for x in sheet.header if x not in HEADINGS and plain_name(x) not in ("", "source")
    ]:
        warn(
            f"{sheet.place}: left out {listing(map(repr, others))}. A sheet may add only 'source'."
        )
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
            for one in metric.criteria:
                if one.name == blank.as_rating().criterion:
                    metric = metric.asking(one, one.question)
            number = _number(run.kind.of(metric), metric, sheet, row)
            blank = blank.model_copy(update={"source": _source(sheet, row, blank)})
            yield run, answered(blank, metric, number, note=row.cells[note] or None)
    if not done:
        raise sheet.error(f"no question has an answer. Fill in the column {ANSWER!r}, and save.")
    if done < asked:
        warn(f"{sheet.place}: {asked - done} of {asked} questions have no answer.")


def _source(sheet: InputTable, row: Row, blank: AnyRow) -> str:
    """As in any table of labels: by a column, or else by the rater's name."""
    for column in columns_named(sheet.header, "source"):
        if word := spelled("source", text := row.cells[column]):
            return word
        if text:
            problem = f"{text!r:.60} is not a source. Use {', '.join(WORDS['source'])}."
            raise sheet.error(problem, row, column)
    return (
        blank.source if blank.source and blank.source != "human" else source_of(blank.rater, None)
    )


def _number(kind: MetricKind, metric: Metric, sheet: InputTable, row: Row) -> int | None:
    column = sheet.header.index(ANSWER)
    text, allowed = row.cells[column], kind.options
    # A spreadsheet may keep the apostrophe that marks text, or save +1 as 1 and 3 as 3.0.
    for spelling in (text, text.removeprefix("'")):
        for form in (str.casefold, _amount):
            found = [number for name, number in allowed.items() if form(name) == form(spelling)]
            if len(found) == 1:
                return found[0]
    if plain_name(text) in map(plain_name, (CANNOT_TELL, NOT_APPLICABLE)):
        return None
    if name := kind.find(text):
        return allowed[name]
    problem = f"{text!r:.60} is not an answer. Write {kind}, or {abstention(metric)!r}."
    raise sheet.error(problem, row, column)


def _amount(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text
