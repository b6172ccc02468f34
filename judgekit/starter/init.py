"""Writes the starter files and their schemas: all of them or none, and over nobody's work."""

import json
import os
import shlex
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from judgekit.errors import InputError, listing
from judgekit.files import FORMAT_VERSION, PathLike, atomic_writer, read_bytes, read_text
from judgekit.starter.schemas import KINDS, NOTICE, schema_of
from judgekit.terminal import Printable, say

_TEMPLATES = Path(__file__).parent / "templates"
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


@dataclass(frozen=True, kw_only=True)
class Starter(Printable):
    """What `init` wrote, and the commands to go on with. Words in capitals are to be filled in."""

    folder: Path
    files: tuple[Path, ...]
    schemas: tuple[Path, ...]
    commands: tuple[str, ...]

    def show(self) -> None:
        for file in self.files:
            say(f"Wrote {file}", wrap=False)
        say(f"JSON Schemas for your editor are in {self.schemas[0].parent}", wrap=False)
        if self.commands:
            say("\nPut your own scenarios in scenarios.yaml, and any model in judge.yaml.")
            say("Then run these, with your own paths and name for the words in capitals:\n")
        for command in self.commands:
            say(f"  {command}", wrap=False)

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "folder": str(self.folder),
            "files": [str(file) for file in self.files],
            "schemas": [str(file) for file in self.schemas],
            "commands": list(self.commands),
        }


def init(folder: PathLike = ".", *, schemas_only: bool = False) -> Starter:
    """Write a starter rubric, scenarios, judge and board, and JSON Schemas for editors.

    If a file is in the way, nothing is written. `schemas_only` writes the schemas alone, and
    replaces those that judgekit wrote before.
    """
    folder = Path(folder)
    schemas = {folder / "schemas" / f"{kind}.schema.json": _schema_text(kind) for kind in KINDS}
    if schemas_only:
        _refresh(schemas)
        return Starter(folder=folder, files=(), schemas=tuple(schemas), commands=())
    files = {folder / name: read_text(_TEMPLATES / name) for name in _FILES}
    absent = {path: text for path, text in schemas.items() if _content(path) != text.encode()}
    if taken := [path for path in files | absent if os.path.lexists(path)]:
        raise InputError(
            f"init overwrites nothing, and these exist: {listing(taken)}. Name another folder, "
            "move them away, or add --schemas-only to refresh the schemas alone."
        )
    _create(files | absent)
    here = folder.samefile(Path())
    enter = () if here else (f"cd {shlex.quote(str(folder.absolute()))}",)
    return Starter(
        folder=folder, files=tuple(files), schemas=tuple(schemas), commands=enter + _COMMANDS
    )


def _schema_text(kind: str) -> str:
    return json.dumps(schema_of(kind), indent=2) + "\n"


def _content(path: Path) -> bytes:
    return read_bytes(path) if os.path.isfile(path) else b""  # noqa: PTH113 (It never raises.)


def _refresh(schemas: Mapping[Path, str]) -> None:
    earlier = [path for path in schemas if os.path.lexists(path)]
    if foreign := [path for path in earlier if NOTICE.encode() not in _content(path)]:
        raise InputError(
            f"judgekit did not write {listing(foreign)}, and replaces only its own schemas. "
            "Name another folder, or move them away."
        )
    _create({path: text for path, text in schemas.items() if path not in earlier})
    for path in earlier:
        _write(path, schemas[path])


def _create(texts: Mapping[Path, str]) -> None:
    """Make new files and their folders. A failure or an interrupt takes them all back."""
    with ExitStack() as undo:
        for path, text in texts.items():
            try:
                for parent in reversed(path.parents):
                    if not parent.is_dir():
                        parent.mkdir()
                        undo.callback(_remove_if_empty, parent)
                path.touch(exist_ok=False)  # Fails if the name was taken since it was looked at.
            except OSError as error:
                problem = f"cannot be made: {error.strerror}. Name another folder."
                raise InputError(problem, file=error.filename) from None
            undo.callback(path.unlink)
            _write(path, text)
        undo.pop_all()


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _write(path: Path, text: str) -> None:
    with atomic_writer(path) as file:
        file.write(text)
