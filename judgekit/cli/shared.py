"""What the commands share: exit codes, JSON output, and a way to add flags to many."""

import inspect
import json
from collections.abc import Callable, Mapping
from enum import IntEnum


class Exit(IntEnum):
    DONE = 0
    REJECTED = 1
    BAD_INPUT = 2
    INSUFFICIENT_EVIDENCE = 3
    INCOMPLETE = 4


def add_flags(
    command: Callable[..., None], flags: Mapping[str, tuple[object, object]]
) -> Callable[..., None]:
    """Show typer further options of a wrapper, each with its annotation and its default."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in flags.items()
    ]
    own = inspect.signature(command).parameters.values()
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return command


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))
