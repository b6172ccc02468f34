"""Base classes for whatever is read from a file, and their errors in plain words."""

import hashlib
import json
from collections.abc import Callable, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import CoreSchema, ErrorDetails

from judgekit.errors import InputError, suggest
from judgekit.files.reading import PathLike, parse_json, read_text

FORMAT_VERSION = 1
"""Where every format begins. It never rises: a format that changes declares its own version."""

Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
FormatVersion = Annotated[int, Field(ge=1)]
ANY_CASE = BeforeValidator(lambda word: word.strip().lower() if isinstance(word, str) else word)
"""For a field that takes one of a few words."""
FieldPath = Sequence[int | str]
M = TypeVar("M", bound=BaseModel)

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode
_PROBLEMS = {
    "missing": "this field is required. Add it.",
    "tuple_type": "expected a list.",
    "model_type": "expected a mapping of fields.",
    "dict_type": "expected a mapping.",
    "string_type": "expected text.",
    "string_too_short": "this must not be empty.",
}


class FirstErrorModel(BaseModel):
    """Only one error is shown, and millions of them take memory whose lack aborts the process."""

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        schema = handler(source)
        parts: list[Any] = [schema]
        while parts:
            if isinstance(part := parts.pop(), list):
                parts += part
            elif isinstance(part, dict):
                if part.get("type") in ("list", "tuple"):
                    part["fail_fast"] = True
                parts += part.values()
        return schema


class StrictModel(FirstErrorModel):
    """Frozen, and a mistyped field is an error, not a silent default."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,  # A command uses few of the models that it imports.
    )

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    @model_validator(mode="before")
    @classmethod
    def _name_unknown_fields(cls, data: Any) -> Any:
        # Done here, ahead of pydantic, since only the class knows which field was meant.
        known = cls.__pydantic_fields__
        if not isinstance(data, dict) or data.keys() <= known.keys():
            return data
        fields = {}
        for key, value in data.items():
            if (name := field_name(key)) not in known:
                raise _UnknownFieldError(str(key), list(known))
            if name in fields:
                raise ValueError(f"{name} is given twice, in different spellings. Give it once.")
            fields[name] = value
        return fields


class Versioned(StrictModel):
    """The top of a file, or of a line in one.

    A subclass raises its format alone by declaring `format_version` with a higher default.
    """

    format_version: FormatVersion = FORMAT_VERSION
    """The version of the file's format."""

    @model_validator(mode="before")
    @classmethod
    def _check_version(cls, data: Any) -> Any:
        if problem := newer_problem(data, cls):
            raise ValueError(problem)
        return data

    @field_validator("format_version")
    @classmethod
    def _as_current(cls, version: int) -> int:
        """Once read, an older file is of today's format, so its hashes and copies are too."""
        if problem := newer_problem({"format_version": version}, cls):  # Written as text.
            raise ValueError(problem)
        return version_of(cls)


def validate(
    model: type[M],
    data: object,
    *,
    file: PathLike | None = None,
    line: int | Callable[[FieldPath], int | None] | None = None,
) -> M:
    """Build `model`, or raise an `InputError` that names the file, line and field."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        path, problem = _explain(error.errors()[0])
        # A model's own validators run first, and may trip over a later release's fields.
        if issubclass(model, Versioned) and (newer := newer_problem(data, model)):
            path, problem = (), newer
        field = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
        raise InputError(
            f"{field.lstrip('.')}: {problem}" if field else problem,
            file=file,
            line=line(path) if callable(line) else line,
        ) from None


def read_model(model: type[M], path: PathLike) -> M:
    """Build `model` from a JSON file."""
    return validate(model, parse_json(read_text(path), file=path), file=path)


def digest(data: object) -> str:
    """A short hash of JSON data that is the same in every process and release."""
    return hashlib.sha256(_canonical(data).encode()).hexdigest()[:16]


def field_name(key: object) -> str:
    """The field that a key stands for, whatever its letter case and the spaces around it."""
    return str(key).strip().lower()


def version_of(kind: type[Versioned]) -> int:
    """The version that is written, and the newest that is read."""
    version: int = kind.__pydantic_fields__["format_version"].default
    return version


def newer_problem(data: object, kind: type[Versioned]) -> str | None:
    """What to tell the user, if a later release wrote this record."""
    version = data.get("format_version") if isinstance(data, dict) else None
    if isinstance(version, int) and version > version_of(kind):
        known = f"this judgekit reads up to {version_of(kind)}"
        return f"this is format version {version}, and {known}. Upgrade judgekit."
    return None


class _UnknownFieldError(ValueError):
    def __init__(self, field: str, known: list[str]) -> None:
        super().__init__(f"unknown field. {suggest(field.lower(), known)}")
        self.field = field


def _explain(error: ErrorDetails) -> tuple[FieldPath, str]:
    # pydantic also lists that a key is at fault, and which branch of a union it tried.
    path = [part for part in error["loc"] if part != "[key]" and not str(part).startswith("list[")]
    cause = error.get("ctx", {}).get("error")
    if isinstance(cause, _UnknownFieldError):
        return [*path, cause.field], str(cause)
    if isinstance(cause, ValueError):
        return path, str(cause)
    if error["type"] in _PROBLEMS:
        return path, _PROBLEMS[error["type"]]
    message, found = error["msg"].replace("Tuple", "List"), error["input"]
    shown = f" (found {found!r:.60})" if isinstance(found, str | int | float) else ""
    return path, f"{message[0].lower()}{message[1:]}{shown}."
