"""Conversations with tool use: the parts that every format reads, and the events that they make.

Events are plain data, so that validating the trajectory blames the record that they came from.
"""

import json
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

from judgekit.importers.values import as_text, filled, first_of
from judgekit.trajectory.events import EventKind

MODEL = "assistant"
"""The role of the model."""

_Key = tuple[str, str | None, str]


class Part(NamedTuple):
    """The piece of a message that becomes one event. Producers group these in different ways."""

    kind: EventKind
    role: str | None
    text: str
    speaker: str | None = None
    """A name to show in place of the role."""
    tool: str | None = None
    call_id: str | None = None
    start: datetime | None = None

    @property
    def is_blank(self) -> bool:
        """Whether it makes no event. A call without arguments and an empty result make one."""
        return self.kind not in ("tool_call", "tool_result") and not self.text.strip()

    @property
    def key(self) -> _Key:
        """What stays the same when a part is sent again: ids and spacing may not."""
        if self.kind != "tool_call":
            return self.kind, self.role, self.text.strip()
        with suppress(ValueError, RecursionError):
            return self.kind, self.tool, json.dumps(json.loads(self.text or "{}"), sort_keys=True)
        return self.kind, self.tool, self.text.strip()

    def is_same_call(self, other: "Part") -> bool:
        if self.call_id and other.call_id:
            return self.call_id == other.call_id or self.key == other.key
        return self.tool == other.tool

    @property
    def actor(self) -> str | None:
        return self.speaker or self.role

    def event(self) -> dict[str, Any]:
        actor = {} if self.kind == "tool_result" else {"actor": self.actor}
        known = filled({"tool": self.tool, "start": self.start})
        return {"kind": self.kind, "text": self.text} | actor | known

    def answer(self, result: "Part") -> dict[str, Any]:
        """The event of this call's result."""
        return result.event() | {"tool": self.tool, "to": self.actor}


def speech(role: str | None, text: str | None, *, speaker: str | None = None) -> Part:
    """What the system says, or nobody in particular, is an observation."""
    is_observed = role in (None, "system", "developer")
    return Part("observe" if is_observed else "say", role, text or "", speaker)


def thought(role: str, text: str | None, *, speaker: str | None = None) -> Part:
    return Part("think", role, text or "", speaker)


def tool_call(
    tool: str, arguments: Any, *, id: str | None = None, speaker: str | None = None
) -> Part:
    return Part("tool_call", MODEL, as_text(arguments), speaker, tool, id or None)


def tool_result(
    text: str, *, id: str | None = None, tool: str | None = None, failed: bool = False
) -> Part:
    text = f"[failed] {text}".rstrip() if failed else text
    return Part("tool_result", "tool", text, tool=tool, call_id=id or None)


_NO_RESULT = tool_result("[no result recorded]")


def with_error(result: str, error: str | None) -> str:
    """A tool's result, followed by the message of its error if it has one."""
    return result if error is None else f"{result}\nError: {error}".lstrip()


def events_of(parts: Iterable[Part]) -> list[dict[str, Any]]:
    """The events of a conversation, with each result sent to its caller.

    Events have no ids, so a tool's results must stand in the order of its calls. A result brings
    forward those of the earlier calls, with a stand-in for one that never comes.
    """
    kept = [part for part in parts if not part.is_blank]
    call_of = _answered_calls(kept)
    result_of = {call: result for result, call in call_of.items()}
    events, brought_forward = [], set()
    waiting: dict[tuple[str | None, str | None], deque[int]] = defaultdict(deque)
    for n, part in enumerate(kept):
        call = call_of.get(n)
        event = part.event() if call is None else kept[call].answer(part)
        if part.kind == "tool_call":
            waiting[part.actor, part.tool].append(n)
        elif call is not None and result_of[call] == n:
            calls = waiting[event["to"], event["tool"]]
            while calls and calls[0] <= call and (earlier := calls.popleft()) != call:
                brought_forward.add(result := result_of.get(earlier))
                events.append(kept[earlier].answer(_NO_RESULT if result is None else kept[result]))
        elif part.kind == "tool_result":  # It has no call to itself, so order alone pairs it.
            fits = (one for (_, tool), one in waiting.items() if event.get("tool") in (None, tool))
            if first := first_of(fits):
                first.popleft()
        elif (part.kind, part.actor) == ("say", "user"):
            waiting.clear()
        if n not in brought_forward:
            events.append(event)
    return events


def _answered_calls(parts: Sequence[Part]) -> dict[int, int]:
    """The place of each result's call, by the result's place.

    Some producers give no ids and some reuse them, so the latest calls come first, in order.
    """
    found = {}
    by_id: dict[str | None, int] = {}
    batch: list[int] = []  # The calls that were last made together, and have no result yet.
    for n, part in enumerate(parts):
        id = part.call_id
        if part.kind == "tool_call":
            if batch[-1:] != [n - 1] or parts[n - 1].actor != part.actor:
                batch = []
            batch.append(n)
            by_id[id] = n
        elif part.kind == "tool_result":
            ids = (id,) if id in by_id else (id, None)
            named = (call for call in batch if part.tool in (None, parts[call].tool))
            call = next((one for one in named if not id or parts[one].call_id in ids), None)
            if call is not None:
                batch.remove(call)
                found[n] = call
            elif id in by_id and (id or part.tool in (None, parts[by_id[id]].tool)):
                found[n] = by_id[id]
    return found


class History:
    """The parts of model calls, whose prompts repeat the conversation so far.

    Each part is kept once. Parts are counted, so what was said twice stays twice.
    A tool call, which a reply, the tool's own record and later prompts all report, is known by
    its place in `parts`.
    """

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._counts: Counter[_Key] = Counter()
        self._calls: defaultdict[_Key, list[int]] = defaultdict(list)
        self._by_id: dict[str | None, int] = {}
        self._waiting: list[int] = []
        self._results: dict[int, int] = {}
        self._read: set[int] = set()
        self._last_reply: _Key | None = None
        self._answered: set[tuple[str, tuple[_Key, ...]]] = set()

    def model_call(self, actor: str, inputs: Sequence[Part], outputs: Sequence[Part]) -> None:
        """`actor` is the name to show for the model."""
        keys = tuple(part.key for part in inputs)
        said_again = self._ends_in_a_new_turn(actor, inputs, keys)
        met: Counter[_Key] = Counter()
        total = Counter(keys)
        open_calls: list[int] = []
        for number, (part, key) in enumerate(zip(inputs, keys, strict=True), start=1):
            met[key] += 1
            is_new = met[key] > self._counts[key] or (said_again and number == len(inputs))
            if part.kind == "tool_call":
                # A prompt that was cut short holds the latest of several equal calls.
                skipped = max(0, self._counts[key] - total[key])
                if is_new:
                    self._add(actor, part)
                self._by_id[part.call_id] = call = self._calls[key][skipped + met[key] - 1]
                open_calls.append(call)
            elif not self._answers(part, open_calls) and is_new:
                self._add(actor, part)
        for part in outputs:
            self._add(actor, part)
        if outputs and not any(part.role == MODEL for part in inputs):
            self._answered.add((actor, keys))

    def start_tool(self, actor: str, part: Part) -> int:
        """The call that a tool's own record belongs to. It is added if no model asked for it."""
        if part.call_id and self._by_id.get(part.call_id) in self._waiting:
            matches = [self._by_id[part.call_id]]
        else:
            named = [call for call in self._waiting if self.parts[call].tool == part.tool]
            matches = [call for call in named if self.parts[call].key == part.key] or named
        if not matches:
            self._add(actor, part)
            return self._waiting.pop()
        self._waiting.remove(matches[0])
        return matches[0]

    def end_tool(self, call: int, text: str) -> None:
        if call not in self._results:
            self._results[call] = len(self.parts)
            self.parts.append(tool_result(text, id=str(call)))

    def _add(self, actor: str, part: Part) -> None:
        """A part that is known to be new."""
        key, place = part.key, len(self.parts)
        self._counts[key] += 1
        self._last_reply = key if part.role == MODEL else None
        if self._answers(part, self._waiting):
            return
        speaker = part.speaker or (actor if part.role == MODEL else None)
        self.parts.append(part._replace(speaker=speaker, call_id=str(place)))
        if part.kind == "tool_call":
            self._by_id[part.call_id] = place
            self._calls[key].append(place)
            self._waiting.append(place)

    def _answers(self, part: Part, open_calls: list[int]) -> bool:
        """Gives a result to the call with its id, or else to the first open one that fits."""
        if part.kind != "tool_result":
            return False
        named = (call for call in open_calls if part.tool in (None, self.parts[call].tool))
        is_known = part.call_id and part.call_id in self._by_id
        if (call := self._by_id[part.call_id] if is_known else next(named, None)) is None:
            return False
        for calls in (open_calls, self._waiting):
            if call in calls:
                calls.remove(call)
        self.end_tool(call, part.text)
        # The result as the model first read it wins over the tool's record and later excerpts.
        if part.text and call not in self._read:
            self.parts[self._results[call]] = tool_result(part.text, id=str(call))
        self._read.add(call)
        return True

    def _ends_in_a_new_turn(
        self, actor: str, inputs: Sequence[Part], keys: tuple[_Key, ...]
    ) -> bool:
        """Counting misses a repeated turn where a prompt has little history, or none."""
        if not inputs or (inputs[-1].kind, inputs[-1].role) != ("say", "user"):
            return False
        if (actor, keys) in self._answered:
            self._answered.remove((actor, keys))
            return True
        return len(keys) > 1 and keys[-2] == self._last_reply
