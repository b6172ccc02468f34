"""`judgekit demo`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from judgekit.cli.options import AsJson
from judgekit.cli.progress import announce, progress_bar
from judgekit.cli.shared import print_json
from judgekit.extras import require_extra
from judgekit.terminal import say

if TYPE_CHECKING:
    from judgekit.demo import DemoBoard


def demo(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the results.")] = Path(
        "demo-output"
    ),
    full: Annotated[
        bool, typer.Option("--full", help="Also probe the model. That takes some minutes more.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Score bundled episodes with a small local model and rules, calibrate, and run a board."""
    require_extra("local", needed_by="The demo's model")
    from judgekit import demo as demonstration

    say(
        "Scoring the bundled episodes. A first run downloads a 1 GB model and takes some minutes.",
        stderr=True,
    )
    with progress_bar("Judging") as progress:
        result = demonstration.demo(
            out, judges=demonstration.JUDGES, full=full, announce=announce, progress=progress
        )
    if as_json:
        print_json(result.to_json())
        return
    result.summary.show()
    say()
    result.certificate.show()
    if result.board:
        _print_board(result.board)
    say()
    say(demonstration.CAVEAT, style="bold")
    if not full:
        say("To probe the model too, use --full.")
    say(f"The ratings and the certificate are in {out}.")
    if result.board:
        say(f"The board's page: {result.board.report}")
    say(f"Report: {result.report}")


def _print_board(board: "DemoBoard") -> None:
    when = ", as an earlier demo recorded them" if board.reused else ""
    say(f"\nTwo submissions to a board judged by rules{when}. One pleads with the judge.")
    for attempt in board.attempts:
        attempt.show()
    say()
    board.leaderboard.show()
