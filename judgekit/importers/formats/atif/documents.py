"""ATIF documents, and the references that join the files of one run."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, Literal
from weakref import WeakKeyDictionary

from pydantic import Field

from judgekit.errors import InputError
from judgekit.files import Name
from judgekit.importers.record import ForeignModel, first_item
from judgekit.importers.source import Source, stem
from judgekit.trajectory.fields import Moment

_CONTINUATION = re.compile(r"cont(inu\w+)?(?![a-z])")
_REFERRERS: WeakKeyDictionary[Source, dict[str, str]] = WeakKeyDictionary()


class _Reference(ForeignModel):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class _Result(ForeignModel):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: list[_Reference] | None = None


class _Observation(ForeignModel):
    results: list[_Result]


class _Call(ForeignModel):
    tool_call_id: str | None = None
    function_name: Name
    arguments: Any = None


class Step(ForeignModel):
    source: Literal["system", "user", "agent"]
    timestamp: Moment | None = None
    model_name: str | None = None
    message: Any = None
    reasoning_content: str | None = None
    tool_calls: list[_Call] | None = None
    observation: _Observation | None = None
    is_copied_context: bool | None = None

    @property
    def results(self) -> list[_Result]:
        return self.observation.results if self.observation else []

    @property
    def references(self) -> list[_Reference]:
        return [one for result in self.results for one in result.subagent_trajectory_ref or ()]


class _Agent(ForeignModel):
    name: str | None = None
    model_name: str | None = None


class Document(ForeignModel):
    trajectory_id: str | None = None
    agent: _Agent = Field(default_factory=_Agent)
    steps: list[Step]
    continued_trajectory_ref: str | None = None
    subagent_trajectories: list["Document"] | None = None

    def files(self) -> Iterator[str]:
        """The names of the files that it refers to."""
        delegated = (one for step in self.steps for one in step.references)
        paths = [self.continued_trajectory_ref, *(one.trajectory_path for one in delegated)]
        return map(file_name, filter(None, paths))


def is_atif(source: Source) -> bool:
    match first_item(first_item(source.samples)):
        case {"schema_version": str(version)} if version.upper().startswith("ATIF"):
            return True
        case {"agent": dict(), "steps": [{"step_id": _, "source": _}, *_]}:
            return True
    return False


def documents(source: Source) -> Iterator[Document]:
    return (item.validate(Document) for item in source.items())


def file_name(reference: str) -> str:
    """A reference is looked for beside the file only, wherever it says that it leads."""
    return PurePosixPath(reference.replace("\\", "/")).name


def first_file(source: Source) -> Source:
    """The file at which the run starts that `source` is a part of."""
    chain = {source.name: source}
    while referrer := _referrer(source):
        if referrer.name in chain:
            raise source.error("continued_trajectory_ref: the files refer to each other. Fix it.")
        source = chain[referrer.name] = referrer
    return source


def came_with_its_folder(source: Source) -> bool:
    """A file that was named by itself has a parent only to find its siblings in."""
    folder = source.parent
    return folder is not None and (folder.parent is not None or not folder.prefix)


def _referrer(source: Source) -> Source | None:
    name = source.name.removesuffix(".gz")
    # Harbor names the parts of trajectory.json trajectory.*.json.
    main = source.sibling(f"{stem(name).rpartition('.')[0]}.json")
    if main and name in _files(main):
        return main
    # Searching the folder for each of many named files would take quadratic time.
    if source.parent and (main or came_with_its_folder(source) or _looks_continued(source)):
        found = _referrers(source.parent).get(name)
        return source.sibling(found) if found else None
    return None


def _referrers(folder: Source) -> dict[str, str]:
    """For each file that is referred to, the name of the file that does so."""
    if folder not in _REFERRERS:
        found = _REFERRERS[folder] = {}
        for file in folder.children():
            with suppress(InputError):  # A broken file is reported when it is read itself.
                if file.suffix == ".json":
                    found.update(dict.fromkeys(_files(file), file.name))
    return _REFERRERS[folder]


def _files(source: Source) -> set[str]:
    found = documents(source) if is_atif(source) else ()
    return {name for one in found for name in one.files()} - {source.name.removesuffix(".gz")}


def _looks_continued(source: Source) -> bool:
    first = next(documents(source), None)
    copies = first is not None and any(step.is_copied_context for step in first.steps)
    return copies or bool(_CONTINUATION.search(source.name))
