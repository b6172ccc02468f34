"""The Agent Trajectory Interchange Format, in which one run may be spread over several files."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC
from itertools import count, pairwise
from pathlib import PurePosixPath
from typing import Any, Literal
from weakref import WeakKeyDictionary

from pydantic import Field

from judgekit.errors import InputError, listing
from judgekit.files.limits import check_depth
from judgekit.files.models import Name, digest
from judgekit.importers.blocks import content_text
from judgekit.importers.parts import Part, events_of, speech, thought, tool_call, tool_result
from judgekit.importers.record import ForeignModel, Imported, under
from judgekit.importers.source import Source, stem
from judgekit.importers.values import as_list, as_text, dig, first_item, first_of, placeholder
from judgekit.trajectory.scenario import Moment

_CONTINUATION = re.compile(r"cont(inu\w+)?(?![a-z])")
_REFERRERS: WeakKeyDictionary[Source, dict[str, str]] = WeakKeyDictionary()

_NO_TEXT = "(no assistant text)"  # OpenClaw's filler, since `message` is required.


def recognises(source: Source) -> bool:
    match first_item(first_item(source.samples)):
        case {"schema_version": str(version)} if version.upper().startswith("ATIF"):
            return True
        case {"agent": dict(), "steps": [{"step_id": _, "source": _}, *_]}:
            return True
    return False


def read(source: Source) -> Iterator[Imported]:
    first, id = _first_file(source), source.id
    if first is not source:
        if source.parent and source.parent.is_walked:
            return  # The walk meets the first file too.
        id = id.removesuffix(source.name).removesuffix(stem(source.name)) + stem(first.name)
    trial, steps = _harbor_trial(first)
    later = [file for file in steps.values() if file]
    if later and later.pop(0).label != first.label:
        return  # It is read with the trial's first step.
    for record in first.items():
        document = record.validate(_AtifDocument)
        runs = [_DocumentChain(first, document)]
        runs += (_DocumentChain(file, one) for file in later for one in _documents(file))
        parts = list(runs[0].parts)
        for before, run in pairwise(run.parts for run in runs):
            # A task's step that resumes the one before repeats it.
            parts += run[len(before) :] if run[: len(before)] == before else run
        about = {key: trial[key] for key in ("verifier_result", "step_results") if trial.get(key)}
        lost = [name for name, file in steps.items() if not file]
        if missing := lost + [name for run in runs for name in run.missing]:
            about["incomplete"] = f"the record of {listing(missing)} is missing"
        yield record.imported(
            origin=os.path.abspath(record.place),  # noqa: PTH100 (A link goes by its own name.)
            id=id + record.id.removeprefix(first.id),
            system=document.system,
            scenario=trial.get("task_name") or document.task,
            events=events_of(parts),
            metadata=document.extras | runs[-1].last.extras | about,
        )


class _SubagentReference(ForeignModel):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class _StepResult(ForeignModel):
    source_call_id: str | None = None
    content: Any = None
    subagents: list[_SubagentReference] | None = under("subagent_trajectory_ref")


class _StepCall(ForeignModel):
    tool_call_id: str | None = None
    function_name: Name
    arguments: Any = None


class _AtifStep(ForeignModel):
    source: Literal["system", "user", "agent"]
    timestamp: Moment | None = None
    model_name: str | None = None
    message: Any = None
    reasoning_content: str | None = None
    tool_calls: list[_StepCall] | None = None
    results: list[_StepResult] | None = under("observation.results", "observation")
    is_copied_context: bool | None = None
    is_sidechain: bool | None = under("extra.is_sidechain")
    """Harbor lists the steps of Claude Code's subagents among the agent's own."""
    agent_id: Any = under("extra.agent_id")

    @property
    def references(self) -> list[_SubagentReference]:
        return [one for result in self.results or () for one in result.subagents or ()]

    def parts(self, actor: str) -> Iterator[Part]:
        yield thought(actor, self.reasoning_content)
        if self.source == "system":
            yield speech("system", content_text(self.message))
        elif self.message != _NO_TEXT:
            yield speech(actor, content_text(self.message))
        calls = self.tool_calls or []
        for call in calls:
            yield tool_call(call.function_name, call.arguments, id=call.tool_call_id, speaker=actor)
        for result in self.results or ():
            text = content_text(result.content)
            if result.source_call_id or len(calls) == 1:
                yield tool_result(text, id=result.source_call_id or calls[0].tool_call_id)
            else:
                yield speech(None, text)


class _AtifDocument(ForeignModel):
    trajectory_id: str | None = None
    agent: dict[str, Any] = Field(default_factory=dict)
    steps: list[_AtifStep]
    continued_trajectory_ref: str | None = None
    subagent_trajectories: list["_AtifDocument"] | None = None

    @property
    def has_copies(self) -> bool:
        return any(step.is_copied_context for step in self.steps)

    @property
    def system(self) -> str:
        own = (step.model_name for step in self.steps if not step.is_sidechain)
        names = self.agent.get("name"), self.agent.get("model_name") or first_of(own)
        return "/".join(map(as_text, filter(None, names)))

    @property
    def task(self) -> str | None:
        """ATIF names none, so runs that were asked the same before they began share a scenario."""
        asked: list[str] = []
        for step in self.steps:
            if step.source == "agent" and asked:
                break
            if step.source == "user" and not step.is_sidechain:
                asked.append(content_text(step.message))
        return f"task-{digest(asked)}" if asked else None


def _harbor_trial(source: Source) -> tuple[dict[str, Any], dict[str, Source | None]]:
    """Harbor's result beside `agent/`, or beside `steps/<name>/agent/` with each step's file."""
    folder = source.parent.parent if source.parent and source.parent.name == "agent" else None
    steps = folder.parent if folder and folder.parent and folder.parent.name == "steps" else None
    file = (steps and steps.sibling("result.json")) or (folder and folder.child("result.json"))
    trial = file.samples[0] if file and file.samples else None
    if not isinstance(trial, dict):
        return {}, {}
    names = [as_text(dig(step, "step_name")) for step in as_list(trial.get("step_results"))]
    if not (steps and folder and folder.name in names):
        return trial, {}
    return trial, {name: steps.child(name, "agent", source.name) for name in names}


class _DocumentChain:
    """Reads a run from its first document. Each file and each subagent is read once."""

    def __init__(self, source: Source, first: _AtifDocument) -> None:
        self._source = source
        self.parts: list[Part] = []
        self._opened = {source.name.removesuffix(".gz")}
        self.missing: list[str] = []
        self._texts: set[str] = set()
        self._subagents = (f"subagent {number}" for number in count(1))
        self.last = first
        """The document with the totals."""
        self._add_chain(first, user="user", agent="agent", depth=0)

    def _add_chain(self, document: _AtifDocument | None, user: str, agent: str, depth: int) -> None:
        source = self._source
        check_depth(depth, file=source.label)
        while document:
            if document.has_copies and all(part.is_blank for part in self.parts):
                raise source.error("this continues a run. Put the run's first file beside it.")
            for delegated in filter(None, self._add_steps(document, user, agent)):
                self._add_chain(delegated, agent, next(self._subagents), depth + 1)
            self.last, path = document, document.continued_trajectory_ref
            if path and not depth and not source.sibling(_file_name(path)):
                raise source.error(f"the run continues in {path!r}. Put that file beside it.")
            document = self._open(path) if path else None

    def _add_steps(
        self, document: _AtifDocument, user: str, agent: str
    ) -> Iterator[_AtifDocument | None]:
        """Add them one by one, and yield each subagent's document where its work belongs."""
        embedded = dict(enumerate(document.subagent_trajectories or ()))
        numbers = {one.trajectory_id: n for n, one in embedded.items() if one.trajectory_id}
        inline: defaultdict[str, str] = defaultdict(lambda: next(self._subagents))
        for step in document.steps:
            pair = (agent, inline[as_text(step.agent_id)]) if step.is_sidechain else (user, agent)
            self._add_step(step, pair[step.source != "user"])
            for one in step.references:
                if one.trajectory_id in numbers:
                    yield embedded.pop(numbers[one.trajectory_id], None)
                else:
                    yield self._open(one.trajectory_path or one.trajectory_id or "a subagent")
        yield from embedded.values()

    def _add_step(self, step: _AtifStep, actor: str) -> None:
        texts = [content_text(step.message)]
        texts += (f"{one.function_name} {as_text(one.arguments)}" for one in step.tool_calls or ())
        texts += (content_text(result.content) for result in step.results or ())
        new = [text for text in dict.fromkeys(texts) if text not in self._texts]
        self._texts.update(new)
        if step.is_copied_context:
            # Context that no earlier step holds, such as a summary, is shown but is nobody's turn.
            self.parts += (speech(None, text, speaker="context") for text in new)
        else:
            time = step.timestamp and step.timestamp.replace(tzinfo=step.timestamp.tzinfo or UTC)
            self.parts += (part._replace(start=time) for part in step.parts(actor))

    def _open(self, reference: str) -> _AtifDocument | None:
        name = _file_name(reference)
        if name in self._opened:
            return None
        self._opened.add(name)
        file = self._source.sibling(name)
        if (document := next(_documents(file), None) if file else None) is None:
            self.missing.append(reference)
            self.parts.append(speech(None, placeholder("a subagent's work")))
        return document


def _first_file(source: Source) -> Source:
    """The file at which the run starts that `source` is a part of."""
    chain = {source.name: source}
    while referrer := _referrer(source):
        if referrer.name in chain:
            raise source.error("continued_trajectory_ref: the files refer to each other. Fix it.")
        source = chain[referrer.name] = referrer
    return source


def _referrer(source: Source) -> Source | None:
    name, folder = source.name.removesuffix(".gz"), source.parent
    if folder is None:
        return None
    # Harbor names the parts of trajectory.json trajectory.*.json.
    main = folder.child(f"{stem(name).rpartition('.')[0]}.json")
    if main and name in _files(main):
        return main
    # Searching the folder for each of many named files would take quadratic time.
    if not (main or folder.is_walked):
        first = next(_documents(source), None)
        if not ((first and first.has_copies) or _CONTINUATION.search(source.name)):
            return None
    return folder.child(found) if (found := _referrers(folder).get(name)) else None


def _referrers(folder: Source) -> dict[str, str]:
    """For each file that is referred to, the name of the file that does so."""
    if folder not in _REFERRERS:
        found = _REFERRERS[folder] = {}
        for file in (file for file in folder.children() if file.suffix == ".json"):
            with suppress(InputError):  # A broken file is reported when it is read itself.
                found.update(dict.fromkeys(_files(file), file.name))
    return _REFERRERS[folder]


def _files(source: Source) -> set[str]:
    """The names of the other files that it refers to."""
    paths = []
    for document in _documents(source) if recognises(source) else ():
        paths.append(document.continued_trajectory_ref)
        paths += (one.trajectory_path for step in document.steps for one in step.references)
    return {_file_name(path) for path in paths if path} - {source.name.removesuffix(".gz")}


def _documents(source: Source) -> Iterator[_AtifDocument]:
    return (item.validate(_AtifDocument) for item in source.items())


def _file_name(reference: str) -> str:
    """A reference is looked for beside the file only, wherever it says that it leads."""
    return PurePosixPath(reference.replace("\\", "/")).name
