"""The operands and options that several audits take."""

from pathlib import Path
from typing import Annotated

import typer

Simulated = Annotated[
    Path, typer.Argument(metavar="PATH", help="The simulator's trajectories, or a table.")
]
Reference = Annotated[Path, typer.Option(metavar="PATH", help="People's trajectories, or a table.")]
Judge = Annotated[
    str | None, typer.Option(metavar="J", help="A litellm model, local/<model> or a YAML file.")
]
CODEBOOK = typer.Option(metavar="C", help="A built-in codebook or a file.")
