"""A new project's first files, and the JSON Schemas with which editors check them.

Each schema is made from the model that reads its kind of file.
"""

import ast
import inspect
import json
import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from judgekit.calibration.checks.registry import check_names
from judgekit.calibration.policy import Policy
from judgekit.calibration.probes.registry import CONTROLS
from judgekit.document.blocks import Block, Finding, Section, Verbatim
from judgekit.document.terminal import Printable
from judgekit.errors import InputError
from judgekit.fidelity.time_use_diary import Codebook
from judgekit.files.limits import check_settings_size
from judgekit.files.models import FORMAT_VERSION, Versioned, version_of
from judgekit.files.reading import PathLike, read_text
from judgekit.files.tables import Columns
from judgekit.files.writing import Output
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.leaderboard.board import BoardFile
from judgekit.llm.settings import JudgeSettings, PanelSettings
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.kind import kind_names
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.starter_draft import draft_scenarios
from judgekit.trajectory.computed import FACTS
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.scenario import TIME_OF_DAY, Appointment, News, Scenario
from judgekit.trajectory.units import SCOPES

_TEMPLATES = Path(__file__).parent / "starter_files"
_FILES = ("rubric.yaml", "scenarios.yaml", "judge.yaml", "board.yaml")
_COMMANDS = (
    "judgekit show TRAJECTORIES --scenario scenarios.yaml",
    "judgekit score TRAJECTORIES --scenario scenarios.yaml --rubric rubric.yaml "
    "--judge judge.yaml --out run",
    "judgekit label run --rater NAME",
    "judgekit calibrate run --out calibration",
    "judgekit gate SUBMISSION --board board.yaml",
    "judgekit leaderboard board.yaml",
)

_TEXT = {"type": "string", "minLength": 1}
# Any name, since a policy may name the user's own probes. Editors offer the built-in ones.
_CHECK = {"anyOf": [{"enum": list(check_names())}, _TEXT]}
_ONE_OR_MORE = {"type": ["array", "string"], "minItems": 1}
_FACT = {"enum": [*FACTS, None]}

# What validators demand or allow beyond a field's type.
_FIELD_RULES: dict[type[BaseModel], dict[str, JsonSchemaValue]] = {
    Appointment: {"who": _ONE_OR_MORE},
    Codebook: {"categories": {"minProperties": 2}},
    Criterion: {
        "expect": {"type": ["boolean", "string"], "enum": [True, False, "yes", "no"]},
        "fact": _FACT,
        "scope": {"enum": [*SCOPES, None]},
    },
    Metric: {
        "fact": _FACT,
        "scope": {"enum": list(SCOPES)},
        "controls": {"items": {"enum": list(CONTROLS)}},
        "labels": {"type": ["object", "array"], "items": _TEXT, "minItems": 2, "minProperties": 2},
    },
    News: {"keywords": _ONE_OR_MORE},
    PanelSettings: {"members": {"minItems": 2}},
    Policy: {
        "require": {"items": _CHECK, "contains": {"const": "alignment"}},
        "veto": {"items": _CHECK},
    },
    Rubric: {"metrics": {"minItems": 1}},
}
_ASKS = [{"required": [name]} for name in ("question", "fact", "checklist")]
_SCALE_OR_LABELS = {
    "if": {"required": ["labels"]},
    "then": {"properties": {"scale": False, "anchors": {"maxProperties": 0}}},
    "else": {"anyOf": [{"required": ["scale"]}, *_ASKS[1:]]},
}

FILE_MODELS: dict[str, Any] = {
    "rubric": Rubric,
    "scenario": Scenario | Annotated[list[Scenario], Field(min_length=1)],
    "judge": JudgeSettings | PanelSettings,
    "board": BoardFile,
    "policy": Policy,
    "codebook": Codebook | Rubric,  # Of activities, or of reasons.
    "trajectory": Trajectory,
}

NOTICE = "Written by judgekit. `judgekit init --schemas-only` replaces this file."
"""Marks a file as one that a refresh may replace, so it must never be reworded."""


@dataclass(frozen=True, kw_only=True)
class Starter(Printable):
    """What `init` wrote, and the commands to go on with. Words in capitals are to be filled in."""

    folder: Path
    files: tuple[Path, ...]
    schemas: tuple[Path, ...]
    commands: tuple[str, ...]

    def describe(self) -> Iterator[Block]:
        yield from (Verbatim(f"Wrote {file}") for file in self.files)
        yield Verbatim(f"JSON Schemas for your editor are in {self.schemas[0].parent}")
        if self.commands:
            commands = Finding(
                "Then run these, with your own paths and name for the words in capitals:",
                details=[Verbatim(command) for command in self.commands],
            )
            first = "Say in scenarios.yaml what should happen, and name any model in judge.yaml."
            yield Section(first, [commands])

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "folder": str(self.folder),
            "files": [str(file) for file in self.files],
            "schemas": [str(file) for file in self.schemas],
            "commands": list(self.commands),
        }


def init(
    folder: PathLike = ".",
    *,
    schemas_only: bool = False,
    trajectories: Trajectories | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
) -> Starter:
    """Write a starter rubric, scenarios, judge and board, and JSON Schemas for editors.

    If a file is in the way, nothing is written. `schemas_only` writes the schemas alone.
    The scenarios are drafted from any `trajectories`, which are read as `score` reads them.
    """
    folder = Path(folder)
    schemas = {
        folder / "schemas" / f"{kind}.schema.json": json.dumps(schema_of(kind), indent=2) + "\n"
        for kind in FILE_MODELS
    }
    files = {} if schemas_only else {folder / name: read_text(_TEMPLATES / name) for name in _FILES}
    if trajectories is not None:
        if schemas_only:
            raise InputError("--schemas-only writes no scenarios. Leave out it or --from.")
        draft = draft_scenarios(
            as_trajectories(trajectories, format=format, columns=columns, map=map)
        )
        check_settings_size(len(draft.encode()), file=folder / "scenarios.yaml")
        files[folder / "scenarios.yaml"] = draft
    texts = files | schemas
    output = Output("starter file", dict.fromkeys(texts), (), _has_notice)
    output.check()
    output.write(*texts.values())
    enter = () if folder.samefile(Path()) else (f"cd {shlex.quote(str(folder.absolute()))}",)
    reading = _reading_flags(format, columns, map)
    steps = (re.sub("TRAJECTORIES|SUBMISSION", lambda at: at[0] + reading, x) for x in _COMMANDS)
    commands = () if schemas_only else (*enter, *steps)
    return Starter(folder=folder, files=tuple(files), schemas=tuple(schemas), commands=commands)


def _reading_flags(format: str | None, columns: Columns | None, map: PathLike | None) -> str:
    """The draft's names fit only trajectories that are read in the same way."""
    if isinstance(columns, Mapping):
        columns = ",".join(f"{field}={column}" for field, column in columns.items())
    given = {"format": format, "columns": columns, "map": map and Path(map).absolute()}
    return "".join(f" --{flag} {shlex.quote(str(one))}" for flag, one in given.items() if one)


def schema_of(kind: str) -> dict[str, Any]:
    """The schema of a kind of file, in draft 7, which every editor reads."""
    schema = TypeAdapter(FILE_MODELS[kind]).json_schema(
        schema_generator=_AsRead, ref_template="#/definitions/{model}"
    )
    definitions = schema.pop("$defs", {})
    head = {"$schema": "http://json-schema.org/draft-07/schema#", "$comment": NOTICE}
    return head | schema | {"title": f"judgekit {kind}", "definitions": definitions}


class _AsRead(GenerateJsonSchema):
    """Takes the readers' shorthand, and describes each field by its docstring."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        text = super().str_schema(schema)
        return text if schema.get("strict") else text | {"type": ["string", "number"]}

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> JsonSchemaValue:
        # The format `date-time` would demand seconds and a zone.
        return {
            "type": "string",
            "pattern": TIME_OF_DAY.pattern,
            "patternErrorMessage": "Expected a date and time, such as 2023-02-14T17:00.",
        }

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        mapping = super().dict_schema(schema)
        if "keys_schema" in schema and schema["keys_schema"]["type"] == "int":
            mapping["propertyNames"] = {
                "pattern": r"^[+-]?\d+$",
                "patternErrorMessage": "Expected a whole number.",
            }
        return mapping

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False  # It would only repeat the field's name.

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        model, made = schema["cls"], super().model_schema(schema)
        bases = reversed(model.__mro__[: model.__mro__.index(BaseModel)])
        descriptions = {name: text for base in bases for name, text in _docstrings(base).items()}
        for name, field in made["properties"].items():
            _merge_types(field)
            field |= _FIELD_RULES.get(model, {}).get(name, {})
            field["description"] = descriptions[name] + _default(field)
        if issubclass(model, Versioned):
            made["properties"]["format_version"]["maximum"] = version_of(model)
        if model is Criterion:
            made["anyOf"] = _ASKS[:2]
        if model is Metric:
            made["required"].remove("scale")
            made |= _SCALE_OR_LABELS | {"anyOf": _ASKS}
            if names := kind_names():
                scale = made["properties"]["scale"]
                scale["anyOf"] = [{"$ref": scale.pop("$ref")}, {"enum": names}]
        return made


def _merge_types(field: JsonSchemaValue) -> None:
    """Write a choice of plain types as one list, since editors repeat a hover for each branch."""
    branches = field.get("anyOf", [])
    if not branches or any("type" not in one or "enum" in one for one in branches):
        return
    types = []
    for branch in field.pop("anyOf"):
        types += branch["type"] if isinstance(branch["type"], list) else [branch["type"]]
        field |= branch  # Each keyword binds only the values of its own type.
    field["type"] = types


def _default(field: JsonSchemaValue) -> str:
    default = field.get("default")
    if default in (None, "", []) or isinstance(default, dict):
        return ""
    return f" By default {json.dumps(default)}."


@cache  # Finding a class's source parses its whole module, and the models share their bases.
def _docstrings(model: type) -> dict[str, str]:
    """Read here, since pydantic's `use_attribute_docstrings` would parse source at every import."""
    (definition,) = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    found = {}
    for pair in pairwise(definition.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                found[name] = " ".join(text.split())
    return found


def _has_notice(file: Path) -> bool:
    return NOTICE.encode() in file.read_bytes()
