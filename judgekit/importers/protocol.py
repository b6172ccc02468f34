"""What it takes to add a format."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol, Self

from judgekit.files import validate
from judgekit.importers.source import Source
from judgekit.trajectory.models import Trajectory


@dataclass(frozen=True, kw_only=True)
class Imported:
    """A trajectory, and where it stood in the words of a message: "runs.jsonl, line 3"."""

    trajectory: Trajectory
    place: str
    origin: str | None = None
    """For a run that several files lead to: the same from each, so that it counts once."""

    @classmethod
    def of(cls, fields: object, *, place: str, origin: str | None = None) -> Self:
        """From a trajectory's fields as plain data. Any fault in them is blamed on `place`."""
        return cls(trajectory=validate(Trajectory, fields, file=place), place=place, origin=origin)


class Importer(Protocol):
    """Reads one format. It is offered files, folders and archives, the outermost first.

    It may have a `rank`, 0 by default. Of those that recognise a source, the lowest reads it.
    """

    @property
    def name(self) -> str:
        """What `--format` calls it."""

    def recognises(self, source: Source) -> bool:
        """Whether the content is of this format. Whoever takes a folder takes all that is in it."""

    def read(self, source: Source) -> Iterator[Imported]:
        """Each trajectory, or an `InputError`. `--format` may send a file that is not ours."""
