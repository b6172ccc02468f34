"""`judgekit fidelity time-use`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.fidelity.options import CODEBOOK, Judge
from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import (
    ApiBase,
    AsJson,
    AuditFolder,
    CertificateFile,
    Columns,
    Concurrency,
    Format,
)
from judgekit.cli.progress import progress_bar


def time_use(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="The simulator's trajectories, or tables."),
    ],
    reference: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="People's trajectories, or tables. Repeatable."),
    ] = None,
    codebook: Annotated[str, CODEBOOK] = "activities",
    judge: Judge = None,
    certificate: CertificateFile = None,
    api_base: ApiBase = None,
    concurrency: Concurrency = 16,
    format: Format = None,
    columns: Columns = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare where simulated users' time goes with where people's does.

    A table has the columns user, minutes, and activity or category. Activities are coded by the
    codebook's keywords, unless --judge codes them.
    """
    from judgekit.fidelity.time_use.audit import audit_time_use

    with progress_bar("Coding") as progress:
        audit = audit_time_use(
            paths,
            reference=reference or None,
            codebook=codebook,
            judge=judge,
            certificate=certificate,
            api_base=api_base,
            concurrency=concurrency,
            format=format,
            columns=columns,
            out=out,
            progress=progress,
        )
    finish(audit, out=out, as_json=as_json)
