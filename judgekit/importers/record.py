"""Other tools' JSON, with the place that errors name, and the trajectories made of it."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from pydantic import AliasChoices, AliasPath, ConfigDict, Field

from judgekit.errors import InputError
from judgekit.files.models import FirstErrorModel, M, validate
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory


class Imported(NamedTuple):
    """A trajectory, and where it stood in the words of a message: "runs.jsonl, line 3"."""

    trajectory: Trajectory
    place: str
    origin: str | None = None
    """For a run that several files lead to: the same from each, so that it counts once."""


@dataclass(frozen=True)
class Record:
    """A JSON document, a line of JSON Lines, an item of a list in either, or a table's row."""

    value: Any
    file: str
    id: str
    """An id for a trajectory that brings none: the source's, with the line or item number."""
    line: int | None = None
    item: int | None = None

    @property
    def place(self) -> str:
        line = f", line {self.line}" if self.line else ""
        item = f", item {self.item}" if self.item else ""
        return f"{self.file}{line}{item}"

    def items(self) -> Iterator["Record"]:
        """Each item of a list. Any other value is its own only item."""
        if not isinstance(self.value, list):
            yield self
            return
        for number, value in enumerate(self.value, start=1):
            yield replace(self, value=value, id=f"{self.id}:{number}", item=number)

    def holding(self, value: Any) -> "Record":
        """Another value that errors should blame on the same place."""
        return replace(self, value=value)

    def validate(self, model: type[M]) -> M:
        return validate(model, self.value, file=self.place)

    def error(self, problem: str) -> InputError:
        return InputError(problem, file=self.place)

    def imported(self, *, origin: str | None = None, **fields: object) -> Imported:
        """Its trajectory, from fields as plain data. A fault in them is blamed on its place."""
        named = {"id": self.id, **fields, "system": fields.get("system") or UNNAMED_SYSTEM}
        return Imported(validate(Trajectory, named, file=self.place), self.place, origin)


class ForeignModel(FirstErrorModel):
    """The part of another tool's data that we read. Producers add fields, so extras are kept."""

    model_config = ConfigDict(extra="allow", frozen=True, coerce_numbers_to_str=True)

    @property
    def extras(self) -> dict[str, Any]:
        return self.model_extra or {}


def under(*paths: str, default: Any = None) -> Any:
    """A field that is read from the first of these keys, or dotted paths, that the data has.

    Name a path's parent after it, so that a parent of another shape is refused and not passed over.
    """
    aliases = AliasChoices(*(AliasPath(*path.split(".")) for path in paths))
    return Field(default, validation_alias=aliases)
