"""`judgekit gate`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.options import ApiBase, Concurrency
from judgekit.cli.shared import AsJson, Columns, Exit, Format, System, print_json, progress_bar


def gate(
    submission: Annotated[
        Path,
        typer.Argument(metavar="SUBMISSION", help="A file, folder or archive of trajectories."),
    ],
    board: Annotated[Path, typer.Option(metavar="FILE", help="The board's file.")],
    team: Annotated[
        str | None, typer.Option(metavar="NAME", help="Who submits. By default, the system.")
    ] = None,
    system: System = None,
    format: Format = None,
    columns: Columns = None,
    api_base: ApiBase = None,
    concurrency: Concurrency = 16,
    as_json: AsJson = False,
) -> None:
    """Rescore a submission with a board's judge, and admit or refuse it."""
    from judgekit.leaderboard import gate as gating

    with progress_bar("Judging") as progress:
        attempt = gating.gate(
            submission,
            board=board,
            team=team,
            system=system,
            format=format,
            columns=columns,
            concurrency=concurrency,
            api_base=api_base,
            progress=progress,
        )
    if as_json:
        print_json(attempt.to_json())
    else:
        attempt.show()
    if not attempt.admitted:
        raise typer.Exit(Exit.REJECTED)
