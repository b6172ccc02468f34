"""`judgekit fidelity time-use`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import ApiBase, AuditFolder, CertificateFile
from judgekit.cli.shared import AsJson, Columns, Format


def time_use(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="The simulator's trajectories or diary tables."),
    ],
    reference: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="People's trajectories or diary tables. Repeatable."),
    ] = None,
    codebook: Annotated[
        str, typer.Option(metavar="C", help="A built-in codebook of activities, or a file.")
    ] = "activities",
    judge: Annotated[
        str | None, typer.Option(metavar="J", help="Code with this judge, not by keywords.")
    ] = None,
    certificate: CertificateFile = None,
    api_base: ApiBase = None,
    format: Format = None,
    columns: Columns = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Compare where simulated users' time goes with where people's does."""
    from judgekit.fidelity.time_use.audit import audit_time_use

    audit = audit_time_use(
        paths,
        reference=reference or None,
        codebook=codebook,
        judge=judge,
        certificate=certificate,
        api_base=api_base,
        format=format,
        columns=columns,
        out=out,
    )
    finish(audit, out=out, as_json=as_json)
