"""One file for a run, a calibration, a board or an audit: a page, or tables for a paper."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from pkgutil import resolve_name

from judgekit.calibration.certificate import (
    CERTIFICATE_FILE,
    REPORT_FILE,
    Certificate,
    open_calibration,
    report_output,
)
from judgekit.document.blocks import Reportable
from judgekit.document.formats import csv_text
from judgekit.errors import InputError, listing, warn
from judgekit.files.models import FORMAT_VERSION, read_model
from judgekit.files.reading import PathLike
from judgekit.leaderboard.board import BOARD_FILE
from judgekit.leaderboard.results import Leaderboard
from judgekit.leaderboard.standings import rank
from judgekit.report.board import BoardReport
from judgekit.report.calibration import CalibrationReport
from judgekit.report.choices import ChoicesReport
from judgekit.report.html import html_text
from judgekit.report.paper import as_latex, as_markdown
from judgekit.report.scores import ScoresReport
from judgekit.runs.folder import MANIFEST, ONE_RUN, is_run, open_run
from judgekit.summary.summarize import as_keys, certificate_for


def as_html(report: Reportable) -> str:
    return html_text(report.page())


def as_csv(report: Reportable) -> str:
    rows = [row | {"format_version": FORMAT_VERSION} for row in report.rows()]
    headings = list(dict.fromkeys(name for row in rows for name in row))
    return csv_text(headings, ([row.get(name) for name in headings] for row in rows))


FORMATS: dict[str, Callable[[Reportable], str]] = {
    ".html": as_html,
    ".htm": as_html,
    ".tex": as_latex,
    ".csv": as_csv,
    ".md": as_markdown,
}
"""By the file's ending. A new format is one more function here."""

_ADD_ONS = {"audit.json": "judgekit.fidelity.audit:Audit"}
"""The file that marks an add-on's folder, and the `Reportable` model that it holds."""
_MARKS = (BOARD_FILE, CERTIFICATE_FILE, MANIFEST, *_ADD_ONS)


def write_report(
    path: PathLike | Certificate | Leaderboard | Reportable,
    *,
    out: PathLike | None = None,
    certificate: Certificate | PathLike | None = None,
    by: str | Sequence[str] = (),
) -> Path:
    """Write a page that works offline, or tables for a paper, and return the file's path.

    Args:
        path: The folder of a run, a calibration, an audit or a board, the board's YAML file, or
            what `score`, `compare`, `calibrate`, `rank` or an audit returned.
        out: The file to write, whose ending names the format: `.html`, `.tex`, `.csv` or `.md`.
            By default `report.html` in that folder or, where there is none, the current one.
        certificate: For a run: the certificate that stands behind its judges, in place of the
            one that the run keeps.
        by: For a run of scores: keys that each add a table, as for `summarize`.
    """
    source = Path(path) if isinstance(path, str | os.PathLike) else path
    given = source if isinstance(source, Path) else None
    if given and not given.exists():
        raise InputError("there is no such file or folder.", file=given)
    folder = Path() if given is None else given if given.is_dir() else given.parent
    # Several boards can share a folder.
    board = f"{given.stem}." if given and _is_board(given) and given.name != BOARD_FILE else ""
    target = folder / (board + REPORT_FILE) if out is None else Path(out)
    if (ending := target.suffix.lower()) not in FORMATS:
        raise InputError(
            "its ending names no format of a report. Use .html for the page, or for the tables "
            f"{', '.join(end for end, write in FORMATS.items() if write is not as_html)}.",
            file=target,
        )
    if certificate is not None and not (given and is_run(folder)):
        raise InputError(
            "a certificate is given only with a run, and this is none. A calibration and a "
            "board have their own, so leave it out.",
            file=given,
        )
    report = _opened(given, folder, certificate) if given else _of_result(source)
    if by:
        if not isinstance(report, ScoresReport):
            raise InputError("Only a run of scores has tables by a key. Leave out --by.")
        report = replace(report, by=as_keys(by))
    if FORMATS[ending] is not as_html:
        if not report.rows():
            raise InputError("There are no figures for a table yet. The .html report shows why.")
        for warning in report.warnings():
            warn(warning)
    report_output(target, default=out is None).write(FORMATS[ending](report))
    return target


def _of_result(result: object) -> Reportable:
    if isinstance(result, Certificate):
        return CalibrationReport(result)
    if isinstance(result, Leaderboard):
        return BoardReport(result)
    if isinstance(result, Reportable):
        return result
    raise InputError(
        "A report is of one folder, run, certificate, leaderboard or audit, not of a "
        f"{type(result).__name__}. For a summary's tables, give its run. {ONE_RUN}"
    )


def _opened(source: Path, folder: Path, certificate: Certificate | PathLike | None) -> Reportable:
    marked = next((source / mark for mark in _MARKS if (source / mark).is_file()), source)
    if certificate is not None or marked.name == MANIFEST:
        run = open_run(folder)
        of_kind = ChoicesReport if run.pairwise else ScoresReport
        return of_kind(run, certificate_for(run, certificate))
    if _is_board(marked):
        return BoardReport(rank(marked))
    if marked.name == CERTIFICATE_FILE:
        calibration = open_calibration(folder)
        return CalibrationReport(calibration.certificate, calibration)
    if marked.name in _ADD_ONS:
        stored: Reportable = read_model(resolve_name(_ADD_ONS[marked.name]), marked)
        return stored
    within = sorted({found.parent for mark in _MARKS for found in source.glob(f"*/{mark}")})
    raise InputError(
        "this is no run, calibration or board, nor an audit. "
        f"Name a folder with one of {', '.join(_MARKS)}"
        + (f", such as {listing(within)}." if within else "."),
        file=source,
    )


def _is_board(path: Path) -> bool:
    return path.is_file() and path.suffix in (".yaml", ".yml")
