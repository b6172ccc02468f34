"""`judgekit fidelity population`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from judgekit.cli.fidelity.options import Reference, Simulated
from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import AsJson, AuditFolder


def population(
    simulated: Simulated,
    reference: Reference,
    negative: Annotated[
        list[str] | None,
        typer.Option(metavar="ACTION", help="An action that counts as negative. Repeatable."),
    ] = None,
    by: Annotated[
        Literal["agent", "scenario", "trajectory"],
        typer.Option(
            metavar="agent|scenario|trajectory", help="What counts as one user in trajectories."
        ),
    ] = "agent",
    weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The weight of each reference user.")
    ] = None,
    simulated_weights: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The weight of each simulated user.")
    ] = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Test whether simulated users are busier, more alike, kinder or plainer than people.

    A table has the columns user and action.
    """
    from judgekit.fidelity.population.audit import audit_population

    audit = audit_population(
        simulated,
        reference=reference,
        negative=negative or (),
        by=by,
        weights=weights,
        simulated_weights=simulated_weights,
        out=out,
    )
    finish(audit, out=out, as_json=as_json)
