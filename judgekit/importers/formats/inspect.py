"""Inspect's logs. One sample in one epoch is one trajectory."""

from collections.abc import Hashable, Iterable, Iterator, Mapping
from typing import Any, Literal

from pydantic import Field

from judgekit.errors import listing, warn
from judgekit.files.models import Name
from judgekit.importers.blocks import content_text
from judgekit.importers.parts import (
    MODEL,
    History,
    Part,
    events_of,
    speech,
    thought,
    tool_call,
    tool_result,
    with_error,
)
from judgekit.importers.record import ForeignModel, Imported, Record, under
from judgekit.importers.source import Source
from judgekit.importers.values import as_text, dig, filled, first_of, has_keys, placeholder

_REFERENCES = ("attachment://", "tc://")
_SCORING = ("scorer", "scorers")
_CONTENT = ("id", "epoch", "input", "messages", "output", "events_data", "limit")
_METADATA = (
    *("target", "choices", "scores", "metadata", "error", "limit", "invalidation", "uuid"),
    "score",  # Early logs have one.
)
_CRASHES = {"error": "Inspect recorded an error", "invalidation": "Inspect marks it as invalid"}


def recognises(source: Source) -> bool:
    header = _header(source)
    samples = header.samples if header else []
    return any(has_keys(dig(sample, "eval"), "task", "model", "created") for sample in samples)


def read(source: Source) -> Iterator[Imported]:
    header = _header(source)
    if header is None:
        raise source.error("an Inspect archive has a header.json, and this has none.")
    for record in header.records():
        log = record.validate(_EvalLog)
        if source.is_container:
            yield from _trajectories(log, _files(source.child("samples")), source.id, source)
        else:
            samples = record.holding(log.samples or []).items()
            yield from _trajectories(log, samples, record.id, source)


class _EvalLog(ForeignModel):
    task: Name = under("eval.task", default=...)
    model: Name = under("eval.model", default=...)
    sample_ids: list[Name] | None = under("eval.dataset.sample_ids")
    epochs: int | None = under("eval.config.epochs")
    status: str = "started"
    samples: list[Any] | None = None


class _StoredSample(ForeignModel):
    """A sample as it is stored. Early logs keep the events and attachments in `transcript`."""

    events: list[dict[str, Any]] = under("transcript.events", "events", default=[])
    attachments: dict[str, str] = under("transcript.content", "attachments", default={})


def _header(source: Source) -> Source | None:
    if not source.is_container:
        return source
    # An evaluation that has not ended has only its journal.
    return source.child("header.json") or source.child("_journal", "start.json")


def _files(folder: Source | None) -> Iterator[Record]:
    """A sample's id is its file's name, so an id with a slash makes a folder."""
    for child in folder.children() if folder else ():
        if child.child("skeleton.json"):
            raise child.error("chunked samples are not read. Give the log as it was first written.")
        yield from _files(child) if child.is_container else child.records()


def _trajectories(
    log: _EvalLog, records: Iterator[Record], log_id: str, source: Source
) -> Iterator[Imported]:
    found: set[tuple[str, int]] = set()
    with_side_calls = []

    def imported(at: Record | Source, id: str, epoch: int, events: Any, **about: Any) -> Imported:
        found.add((id, epoch))
        return at.imported(
            id=f"{log_id}/{id}/{epoch}",
            system=log.model,
            scenario=f"{log.task}/{id}",
            events=events,
            metadata={"epoch": epoch, **about},
        )

    for record in records:
        missing: set[str] = set()
        sample = _sample(record, missing)
        if sample.has_side_calls():
            with_side_calls.append(sample.id)
        about = filled({key: record.value.get(key) for key in _METADATA})
        causes = [cause for key, cause in _CRASHES.items() if key in about]
        if causes or missing:
            about["crashed"] = first_of(causes) or "the Inspect log lacks its attachments"
        yield imported(record, sample.id, sample.epoch, sample.events(), **about)
    if not found:
        raise source.error("this log has no samples. Run Inspect without --no-log-samples.")
    if log.status != "success":
        if log.sample_ids is None:
            raise source.error(
                f"the status is {log.status!r}, and the log does not say which samples it lacks. "
                "Finish it with `inspect eval-retry`, and give the new log."
            )
        planned = ((id, epoch + 1) for id in log.sample_ids for epoch in range(log.epochs or 1))
        for id, epoch in (one for one in planned if one not in found):
            yield imported(source, id, epoch, [], crashed="the Inspect log ends before it")
    if with_side_calls:
        warn(
            f"{source.label}: {len(with_side_calls)} sample(s) have model calls outside their "
            f"messages, which no judge sees: {listing(with_side_calls)}."
        )


def _sample(record: Record, missing: set[str]) -> "_EvalSample":
    stored = record.validate(_StoredSample)
    fields = {key: record.value[key] for key in _CONTENT if key in record.value}
    fields |= {"solver_calls": [], "scorer_calls": []}
    scoring = False  # It comes last.
    for event in stored.events:
        scoring |= event.get("event") in ("span_begin", "step") and event.get("type") in _SCORING
        if event.get("event") == "model" and not event.get("error"):
            whose = "scorer_calls" if scoring or event.get("role") == "grader" else "solver_calls"
            call = {key: event[key] for key in ("input", "input_refs", "output") if key in event}
            fields[whose].append(call)
    return record.holding(_resolved(fields, stored.attachments, missing)).validate(_EvalSample)


def _resolved(value: Any, attachments: Mapping[str, str], missing: set[str]) -> Any:
    """A value with the attachments that it refers to. References to none are put in `missing`."""
    if isinstance(value, list):
        return [_resolved(item, attachments, missing) for item in value]
    if isinstance(value, dict):
        return {key: _resolved(item, attachments, missing) for key, item in value.items()}
    if isinstance(value, str) and value.startswith(_REFERENCES):
        if (key := value.partition("://")[2]) in attachments:
            return attachments[key]
        missing.add(value)
    return value


def _shown(block: dict[str, Any]) -> str:
    match block.get("type"):
        case "text":
            return as_text(block.get("text"))
        case "image" | "audio" | "video" | "document":
            return placeholder(block["type"])
        case "reasoning" if block.get("redacted"):  # The reasoning is then ciphertext.
            return as_text(block.get("summary")) or placeholder("redacted reasoning")
        case "reasoning":
            return as_text(block.get("reasoning") or block.get("summary"))
    return content_text([block])


class _ToolCall(ForeignModel):
    id: str | None = None
    function: Name
    arguments: Any = None


class _InspectMessage(ForeignModel):
    id: str | None = None
    role: Literal["system", "user", "assistant", "tool"]
    content: list[dict[str, Any]] | str
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | list[str] | None = None
    function: str | None = None
    error: str | None = under("error.message", "tool_error", "error")

    @property
    def identity(self) -> Hashable:
        """Early logs give a message no id."""
        return self.id or tuple(part.key for part in _parts([self]))

    def parts(self) -> Iterator[Part]:
        content = self.content
        blocks = [{"type": "text", "text": content}] if isinstance(content, str) else content
        if self.role == "tool":
            text = with_error("\n".join(map(_shown, blocks)), self.error)
            id = self.tool_call_id if isinstance(self.tool_call_id, str) else None
            yield tool_result(text, id=id, tool=self.function or None)
            return
        yield thought(self.role, self.reasoning)
        for block in blocks:
            if (kind := block.get("type")) == "tool_use":  # The provider ran it.
                tool, id = as_text(block.get("name")) or "tool", as_text(block.get("id"))
                text = with_error(as_text(block.get("result")), block.get("error"))
                yield tool_call(tool, block.get("arguments"), id=id)
                yield tool_result(text, id=id, tool=tool)
            else:
                yield (thought if kind == "reasoning" else speech)(self.role, _shown(block))
        for call in self.tool_calls or ():
            yield tool_call(call.function, call.arguments, id=call.id)


class _OutputChoice(ForeignModel):
    message: _InspectMessage


class _ModelCall(ForeignModel):
    input: list[_InspectMessage] | str = Field(default_factory=list)
    input_refs: list[tuple[int, int]] | None = None
    """Ranges of the sample's pool of messages, which newer logs have in place of `input`."""
    choices: list[_OutputChoice] = under("output.choices", default=[])

    @property
    def reply(self) -> list[_InspectMessage]:
        return [choice.message for choice in self.choices[:1]]


class _EvalSample(_ModelCall):
    id: str
    epoch: int = 1
    messages: list[_InspectMessage] = Field(default_factory=list)
    solver_calls: list[_ModelCall]
    scorer_calls: list[_ModelCall]
    pool: list[_InspectMessage] = under("events_data.messages", default=[])
    limit: str | None = under("limit.type", "limit")

    def events(self) -> list[dict[str, Any]]:
        parts = _parts(self._conversation())
        if self._lacks_replies():
            history = History()
            for call in self.solver_calls:
                history.model_call(MODEL, _parts(self._prompt(call)), _parts(call.reply))
            parts = history.parts
        stop = self.limit and f"The run was stopped by a limit: {self.limit}."
        return events_of([*parts, speech("system", stop)])

    def has_side_calls(self) -> bool:
        """Whether the solver got replies that are not in its conversation, as from a sub-agent."""
        replies = (message for call in self.solver_calls for message in call.reply)
        unshown = _identities(replies) - _identities(self._conversation())
        return bool(unshown) and not self._lacks_replies()

    def _lacks_replies(self) -> bool:
        """A solver that calls a model by itself need not put anything in `messages`."""
        replied = any(call.choices for call in self.solver_calls)
        return replied and all(message.role != MODEL for message in self._own_messages())

    def _conversation(self) -> list[_InspectMessage]:
        messages = self._own_messages() or self._prompt(self)
        is_scorers = any(self.reply == call.reply for call in self.scorer_calls)
        has_reply = any(message.role == MODEL for message in messages)
        return messages if is_scorers or has_reply else [*messages, *self.reply]

    def _own_messages(self) -> list[_InspectMessage]:
        """A scorer may carry on the conversation itself, with the target in its question."""
        verdicts = [message for call in self.scorer_calls for message in call.reply]
        prompts = (message for call in self.scorer_calls for message in self._prompt(call))
        questions = [message for message in prompts if message.role in ("user", "system")]
        theirs = _identities([*verdicts, *questions]) - _identities(self.messages[:1])
        for call in self.solver_calls if theirs else ():
            theirs -= _identities([*self._prompt(call), *call.reply])
        end = len(self.messages)
        while end and self.messages[end - 1].identity in theirs:
            end -= 1
        return self.messages[:end]

    def _prompt(self, call: _ModelCall) -> list[_InspectMessage]:
        if isinstance(call.input, str):
            return [_InspectMessage(role="user", content=call.input)]
        pooled = (one for start, end in call.input_refs or () for one in self.pool[start:end])
        return call.input or list(pooled)


def _parts(messages: Iterable[_InspectMessage]) -> list[Part]:
    return [part for message in messages for part in message.parts() if not part.is_blank]


def _identities(messages: Iterable[_InspectMessage]) -> set[Hashable]:
    return {message.identity for message in messages}
