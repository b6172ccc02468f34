"""`judgekit report`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.shared import AsJson, print_json
from judgekit.terminal import say


def report(
    path: Annotated[
        Path,
        typer.Argument(metavar="DIR", help="A run, calibration or audit, or a board or its file."),
    ],
    out: Annotated[
        Path | None,
        typer.Option("--out", metavar="FILE", help="The file to write, if not DIR/report.html."),
    ] = None,
    certificate: Annotated[
        Path | None,
        typer.Option("--certificate", metavar="FILE", help="For a run: its judges' certificate."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Write the evidence as one HTML file that works offline."""
    from judgekit.files import FORMAT_VERSION
    from judgekit.report.report import write_report

    written = write_report(path, out=out, certificate=certificate)
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "out": str(written)})
    else:
        say(f"Wrote the report to {written}")
