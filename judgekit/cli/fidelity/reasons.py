"""`judgekit fidelity reasons`."""

from typing import Annotated

from judgekit.cli.fidelity.options import CODEBOOK, Judge, Reference, Simulated
from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import ApiBase, AsJson, AuditFolder, CertificateFile, Concurrency
from judgekit.cli.progress import progress_bar


def reasons(
    simulated: Simulated,
    reference: Reference,
    codebook: Annotated[str | None, CODEBOOK] = None,
    judge: Judge = None,
    certificate: CertificateFile = None,
    api_base: ApiBase = None,
    concurrency: Concurrency = 16,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Test whether simulated reasons predict people's decisions as their own do.

    The reference holds the outcomes. Codes come from the columns `reason.NAME`, unless --judge
    codes the rationales by a --codebook, such as the built-in `reasons`.
    """
    from judgekit.fidelity.reasons.audit import audit_reasons

    with progress_bar("Coding") as progress:
        audit = audit_reasons(
            simulated,
            reference=reference,
            judge=judge,
            codebook=codebook,
            certificate=certificate,
            api_base=api_base,
            concurrency=concurrency,
            out=out,
            progress=progress,
        )
    finish(audit, out=out, as_json=as_json)
