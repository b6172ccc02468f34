"""`judgekit fidelity influence`."""

from typing import Annotated

import typer

from judgekit.cli.fidelity.options import Judge
from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import (
    ApiBase,
    AsJson,
    AuditFolder,
    CertificateFile,
    Columns,
    Concurrency,
    Format,
    Paths,
)
from judgekit.cli.progress import progress_bar
from judgekit.fidelity.influence.defaults import MARGIN


def influence(
    paths: Paths,
    agent: Annotated[str, typer.Option(metavar="NAME", help="Whose followers to count.")] = "bot",
    control: Annotated[
        list[str] | None, typer.Option(metavar="SYSTEM", help="A baseline system. Repeatable.")
    ] = None,
    margin: Annotated[
        float, typer.Option(metavar="SHARE", help="The least lead over a control that matters.")
    ] = MARGIN,
    ablations_of: Annotated[
        str | None, typer.Option(metavar="SYSTEM", help="Compare the other systems with this one.")
    ] = None,
    pro: Annotated[str | None, typer.Option(metavar="SENTENCE", help="One side.")] = None,
    con: Annotated[str | None, typer.Option(metavar="SENTENCE", help="The other side.")] = None,
    judge: Judge = None,
    model: Annotated[
        str | None, typer.Option(metavar="local/NAME", help="Read stances by its perplexities.")
    ] = None,
    certificate: CertificateFile = None,
    api_base: ApiBase = None,
    concurrency: Concurrency = 16,
    format: Format = None,
    columns: Columns = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Test whether an agent gains more followers than trivial policies do.

    Stances come from the posts' metadata, unless --judge or --model reads them.
    """
    from judgekit.fidelity.influence.audit import audit_influence

    with progress_bar("Reading stances") as progress:
        audit = audit_influence(
            paths,
            agent=agent,
            controls=control or (),
            margin=margin,
            ablations_of=ablations_of,
            pro=pro,
            con=con,
            judge=judge,
            model=model,
            certificate=certificate,
            api_base=api_base,
            concurrency=concurrency,
            format=format,
            columns=columns,
            out=out,
            progress=progress,
        )
    finish(audit, out=out, as_json=as_json)
