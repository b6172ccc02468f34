"""`judgekit demo` and `judgekit init`, the commands to begin with."""

from pathlib import Path
from typing import Annotated, Any

import typer

from judgekit.cli.options import AsJson, Columns, Format, MapFolder, option, passing_on
from judgekit.cli.output import announce, print_result, progress_bar
from judgekit.extras import require_extra

_FULL = typer.Option("--full", help="Also probe the rejected model, and print every check.")
_FOLDER = typer.Argument(metavar="[DIR]", help="The folder to write in. It is made if need be.")
_SCHEMAS_ONLY = typer.Option("--schemas-only", help="Write or refresh the JSON Schemas alone.")
_FROM = option("PATH", "Draft the scenarios from these trajectories. Repeatable.", "--from")


def demo(
    out: Annotated[Path, option("DIR", "The folder for the results.")] = Path("demo-output"),
    full: Annotated[bool, _FULL] = False,
    as_json: AsJson = False,
) -> None:
    """Tune a small local model, calibrate it beside an untuned one and rules, and run a board."""
    require_extra("local", needed_by="The demo's model")
    from judgekit import demo as demonstration

    announce("Judging the bundled episodes. A first run downloads two models, 360 MB in all.")
    with progress_bar("Judging") as progress:
        result = demonstration.demo(out, full=full, announce=announce, progress=progress)
    print_result(result, as_json)


@passing_on(
    schemas_only=(Annotated[bool, _SCHEMAS_ONLY], False),
    trajectories=(Annotated[list[Path] | None, _FROM], None),
    format=(Format, None),
    columns=(Columns, None),
    map=(MapFolder, None),
)
def init(
    folder: Annotated[Path, _FOLDER] = Path(), as_json: AsJson = False, **options: Any
) -> None:
    """Write a starter rubric, scenarios, judge and board, and JSON Schemas for editors."""
    from judgekit import starter

    print_result(starter.init(folder, **options), as_json)
