"""`judgekit fidelity reasons`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import ApiBase, AuditFolder, CertificateFile
from judgekit.cli.shared import AsJson


def reasons(
    simulated: Annotated[Path, typer.Argument(help="Simulated answers: a table, or trajectories.")],
    *,
    reference: Annotated[
        Path, typer.Option(metavar="PATH", help="The same of people, with their outcomes.")
    ],
    judge: Annotated[
        str | None, typer.Option(metavar="J", help="Codes the rationales, unless they are coded.")
    ] = None,
    codebook: Annotated[
        str | None, typer.Option(metavar="FILE", help="Families of reasons; `reasons` is built in.")
    ] = None,
    certificate: CertificateFile = None,
    api_base: ApiBase = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Do simulated reasons predict what people decided, as their own reasons do?"""
    from judgekit.fidelity.reasons.audit import audit_reasons

    audit = audit_reasons(
        simulated,
        reference=reference,
        judge=judge,
        codebook=codebook,
        certificate=certificate,
        api_base=api_base,
        out=out,
    )
    finish(audit, out=out, as_json=as_json)
