"""The arguments and options that several commands take, and their exit codes."""

import inspect
import json
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from enum import IntEnum
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]
Flags = Mapping[str, tuple[object, object]]
"""Options by name, each with its annotation and its default."""


def option(metavar: str, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help)


Paths = Annotated[
    list[Path],
    typer.Argument(metavar="PATH...", help="Files, folders or archives of trajectories."),
]
Format = Annotated[str | None, option("F", "The format, if not to be detected.")]
ScenarioFile = Annotated[Path | None, option("FILE", "A scenario, or a list of them.")]
System = Annotated[str | None, option("NAME", "The system that made the runs.")]
Systems = Annotated[
    list[str] | None, option("NAME", "The system that made the runs. Once, or once per PATH.")
]
Columns = Annotated[
    str | None, option("MAPPING", "A table's columns, as in actor=Speaker,text=Line.")
]
MapFolder = Annotated[Path | None, option("DIR", "The map of a Generative Agents town.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON document and nothing else.")]
Metrics = Annotated[list[str] | None, option("M", "Only this metric. Repeatable.", "--metric")]
ApiBase = Annotated[
    str | None, option("URL", "The address of the judge's server, with any secret in it.")
]
Concurrency = Annotated[int, option("N", "Judgments in flight.")]
CertificateFile = Annotated[Path | None, option("FILE", "The judge's certificate, or its folder.")]
By = Annotated[
    list[str] | None,
    option(
        "KEY", "Add a table by agent, criterion, scenario, model or a metadata key. Repeatable."
    ),
]
Human = Annotated[
    list[Path] | None,
    option(
        "FILE",
        "A table of people's ratings, or a filled sheet. Repeatable. Without it, the "
        "labels that `judgekit label` stored in the runs.",
    ),
]
TablesRubric = Annotated[str | None, option("R", "The rubric of the tables' metrics.")]
TablesScale = Annotated[
    str | None, option("MIN:MAX", "One scale for all the tables' metrics, or yes_no.")
]
JudgeScale = Annotated[
    str | None, option("MIN:MAX", "The scale of a table's judge, if not people's. 5:1 is reversed.")
]
ScoreColumns = Annotated[
    str | None, option("MAPPING", "The scores' columns, as in trajectory=Chat,rater=LLM.")
]
HumanColumns = Annotated[
    str | None,
    option(
        "MAPPING",
        "The labels' columns, likewise. rater=@columns reads a column for each rater, "
        "rater=@sheet a sheet, and trajectory=@columns a column for each item.",
    ),
]
People = Annotated[
    list[str] | None,
    option(
        "NAME",
        "A rater who labelled by themselves, though their labels look copied or averaged.",
        "--person",
    ),
]
PolicyName = Annotated[str, option("P", "default, strict, recorded, demo or a YAML file.")]
Seed = Annotated[int, option("N", "Decides all that is random.")]
AuditFolder = Annotated[Path | None, option("DIR", "The folder for the audit and its report.")]

READING: Flags = {
    "format": (Format, None),
    "columns": (Columns, None),
    "map": (MapFolder, None),
    "scenario": (ScenarioFile, None),
    "system": (Systems, None),
}
CALLING: Flags = {"api_base": (ApiBase, None), "concurrency": (Concurrency, 16)}

_LIMITS = {
    "max_file_mb": (float, "Megabytes in one input, unpacked. By default 2048."),
    "max_record_mb": (float, "Megabytes in one line or tightly packed document. By default 128."),
    "max_settings_mb": (float, "Megabytes in a rubric, scenario or the like. By default 1."),
    "max_depth": (int, "Levels of nesting in an input. By default 200."),
    "encoding": (str, "The code page of inputs that are not Unicode, such as cp1250 or gbk."),
}


class Exit(IntEnum):
    DONE = 0
    REJECTED = 1
    BAD_INPUT = 2
    INSUFFICIENT_EVIDENCE = 3
    INCOMPLETE = 4


def print_json(data: object) -> None:
    print(json.dumps(data, indent=2, allow_nan=False))


def with_limits(command: Command) -> Command:
    @wraps(command)
    def limited(**options: Any) -> None:
        from judgekit.files.limits import limits, refusing_beyond_memory

        with limits(**{name: options.pop(name) for name in _LIMITS}), refusing_beyond_memory():
            command(**options)

    flags = {
        name: (Annotated[kind | None, option("NAME" if kind is str else "N", help)], None)
        for name, (kind, help) in _LIMITS.items()
    }
    return add_flags(limited, flags)


def with_force(command: Command) -> Command:
    @wraps(command)
    def forced(**options: Any) -> None:
        from judgekit.files.writing import force

        with force() if options.pop("force") else nullcontext():
            command(**options)

    help = "Also replace an edited or foreign file. Never inputs, labels, ratings or a record."
    flag = Annotated[bool, typer.Option("--force", help=help)]
    return add_flags(forced, {"force": (flag, False)})


def passing_on(**flags: tuple[object, object]) -> Callable[[Command], Command]:
    """Flags that a command only hands to the library. Those with a value are its `**options`."""

    def declare(command: Command) -> Command:
        @wraps(command)
        def given(**values: Any) -> None:
            command(**{n: one for n, one in values.items() if one is not None or n not in flags})

        return add_flags(given, flags)

    return declare


def add_flags(command: Command, flags: Flags) -> Command:
    """Show typer further options of a wrapper."""
    added = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, annotation=kind, default=default)
        for name, (kind, default) in flags.items()
    ]
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    command.__signature__ = inspect.Signature([*own, *added])  # type: ignore[attr-defined]
    return command
