"""`judgekit report`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.options import AsJson, By, option, print_json
from judgekit.document.terminal import say


def report(
    path: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="A run, calibration or audit, or a board or its file."),
    ],
    out: Annotated[
        Path | None,
        option("FILE", "The file to write, if not DIR/report.html: .html, .tex, .csv or .md."),
    ] = None,
    certificate: Annotated[
        Path | None,
        option(
            "FILE", "For a run: its judges' certificate, if not the one that it was scored with."
        ),
    ] = None,
    by: By = None,
    as_json: AsJson = False,
) -> None:
    """Write the evidence as one HTML file that works offline, or as tables for a paper."""
    from judgekit.files.models import FORMAT_VERSION
    from judgekit.report.report import FORMATS, as_html, write_report
    from judgekit.runs.folder import is_run, open_run

    written = write_report(path, out=out, certificate=certificate, by=by or ())
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "out": str(written)})
        return
    is_page = FORMATS[written.suffix.lower()] is as_html
    say(f"Wrote the {'report' if is_page else 'tables'} to {written}", wrap=False)
    if is_run(path) and not open_run(path).finished:
        say("The run is not finished, so the page has no means.")
    elif is_page:
        say("For a paper's tables, add --out table.tex, or .csv for tidy rows, or .md.")
