"""`judgekit gate`, `judgekit withdraw` and `judgekit leaderboard`, the commands of a board."""

import json
import shlex
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from judgekit.cli.options import (
    AsJson,
    Columns,
    Concurrency,
    Exit,
    Format,
    MapFolder,
    option,
    passing_on,
)
from judgekit.cli.output import print_result, progress_bar
from judgekit.document.terminal import say
from judgekit.errors import InputError, suggest

if TYPE_CHECKING:
    from judgekit.leaderboard.results import Leaderboard

_ENDINGS = {"table": ".txt", "markdown": ".md"}
"""Every other format is named after its files' ending."""

_Board = Annotated[Path, option("FILE", "The board's file.")]
_TEAM = option(
    "NAME", "Who submits. By default, the system. A team holds one entry on each metric."
)
_SYSTEM = option("NAME", "Picks one of the submission's systems, or renames its only one.")
_API_BASE = option(
    "URL", "The certified address of the judge's server, with any secret that it needs."
)


@passing_on(
    team=(Annotated[str | None, _TEAM], None),
    system=(Annotated[str | None, _SYSTEM], None),
    format=(Format, None),
    columns=(Columns, None),
    map=(MapFolder, None),
    api_base=(Annotated[str | None, _API_BASE], None),
    concurrency=(Concurrency, 16),
)
def gate(
    submission: Annotated[
        Path,
        typer.Argument(metavar="SUBMISSION", help="A file, folder or archive of trajectories."),
    ],
    board: _Board,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Rescore a submission with a board's judge, and admit or refuse it.

    --dry-run checks the board and the submission at no cost, and records nothing.
    """
    from judgekit.leaderboard import gate as gating

    with progress_bar("Judging") as progress:
        attempt = gating.gate(submission, board=board, progress=progress, **options)
    print_result(attempt, as_json)
    if not attempt.admitted:
        raise typer.Exit(Exit.REJECTED)
    if not as_json:
        say(f"\nSee the ranks: judgekit leaderboard {shlex.quote(str(board))}", wrap=False)


def withdraw(
    attempt: Annotated[
        int, typer.Argument(metavar="ATTEMPT", help="Its number, as the leaderboard gives it.")
    ],
    board: _Board,
    reason: Annotated[str | None, option("TEXT", "Why, for the leaderboard's readers.")] = None,
    as_json: AsJson = False,
) -> None:
    """Take an entry out of a board's ranks, and keep the record of it.

    It cannot be undone. The attempt still counts, and its name and episodes stay taken.
    """
    from judgekit.leaderboard.withdraw import withdraw as take_out

    print_result(take_out(attempt, board=board, reason=reason), as_json)


def leaderboard(
    board: Annotated[
        list[Path],
        typer.Argument(metavar="BOARD | RUN...", help="A board's file, or pairwise run folders."),
    ],
    format: Annotated[
        str | None,
        option(
            "F",
            "table, json, markdown, or an ending that `report` takes: csv, html, tex. "
            "By default a table, or what the ending of --out says.",
        ),
    ] = None,
    out: Annotated[Path | None, option("FILE", "Write to this file instead of printing.")] = None,
    certificate: Annotated[Path | None, option("FILE", "For pairwise runs: their judge's.")] = None,
    as_json: AsJson = False,
) -> None:
    """Rank a board's entries, with intervals and rank ranges. No judge is called."""
    from judgekit.files.writing import Output
    from judgekit.leaderboard.standings import rank

    if as_json and not out and format not in (None, "json"):
        raise InputError(
            f"--json and --format {format} both want to print. Drop one, or add --out."
        )
    write = _writer(format, out)
    ranked = rank(board, certificate=certificate)
    if out:
        inputs = [certificate, *(file for path in board for file in _files_of(path))]
        Output("leaderboard", {out: None}, inputs).write(write(ranked))
        say(f"Leaderboard: {out}", stderr=as_json)
    if as_json or (not out and format in (None, "table")):
        print_result(ranked, as_json)
    elif not out:
        sys.stdout.write(write(ranked))


def _writer(format: str | None, out: Path | None) -> Callable[["Leaderboard"], str]:
    """Any format of a report. Where a leaderboard has a form of its own, that comes first."""
    by_name = _ENDINGS.get(format or "table", f".{format}")
    ending = out.suffix.lower() if out and not format else by_name
    own: dict[str, Callable[[Leaderboard], str]] = {
        ".txt": lambda ranked: f"{ranked}\n",
        ".json": lambda ranked: json.dumps(ranked.to_json(), indent=2, allow_nan=False) + "\n",
        ".csv": lambda ranked: ranked.to_csv(),
        ".md": lambda ranked: ranked.to_markdown(),
    }
    if ending in own:
        return own[ending]

    from judgekit.report.board import BoardReport
    from judgekit.report.report import FORMATS

    if ending in FORMATS:
        return lambda ranked: FORMATS[ending](BoardReport(ranked))
    endings = dict.fromkeys([*own, *FORMATS])
    if format:
        names = [*_ENDINGS, *(ending.removeprefix(".") for ending in endings)]
        raise InputError(f"--format: there is no format {format!r}. {suggest(format, names)}")
    problem = f"its ending names no format. Use {', '.join(endings)}, or give --format."
    raise InputError(problem, file=out)


def _files_of(path: Path) -> list[Path]:
    """A board's file, and those that it names."""
    from judgekit.files.yaml import read_document
    from judgekit.leaderboard.board import BOARD_FILE

    if not (file := path / BOARD_FILE if path.is_dir() else path).is_file():
        return []
    fields = read_document(file).data
    named = (fields.get(name) for name in ("certificate", "scenarios", "policy"))
    return [file, *(file.parent / name for name in named if isinstance(name, str))]
