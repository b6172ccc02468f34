"""One conversation from a log of model calls, each of which repeats what went before."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.trajectory.models import Kind

_Key = tuple[str, str, str]


@dataclass(frozen=True, kw_only=True)
class Part:
    """The piece of a message that becomes one event. Producers group these in different ways."""

    kind: Kind
    role: str
    text: str
    name: str | None = None
    """The speaker, or the tool of a call or a result."""
    call_id: str | None = None

    @property
    def key(self) -> _Key:
        """What stays the same when a part is sent again: ids and spacing may not."""
        if self.kind == "tool_call":
            return (self.kind, self.name or "", _canonical(self.text))
        return (self.kind, self.role, self.text.strip())


@dataclass(kw_only=True, eq=False)
class Call:
    """A tool call, which a model's reply, the tool's own record and later prompts all report."""

    part: Part
    actor: str
    result: dict[str, Any] | None = None
    was_read: bool = False


class History:
    """Collects events, each once. Parts are counted, so what was said twice stays twice."""

    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self._counts: Counter[_Key] = Counter()
        self._calls: defaultdict[_Key, list[Call]] = defaultdict(list)
        self._by_id: dict[str | None, Call] = {}
        self._waiting: list[Call] = []
        self._last_reply: _Key | None = None
        self._answered: set[tuple[str, tuple[_Key, ...]]] = set()

    def model_call(self, actor: str, inputs: Sequence[Part], outputs: Sequence[Part]) -> None:
        keys = tuple(part.key for part in inputs)
        said_again = self._ends_in_a_new_turn(actor, inputs, keys)
        met: Counter[_Key] = Counter()
        total = Counter(keys)
        open_calls: list[Call] = []
        for number, (part, key) in enumerate(zip(inputs, keys, strict=True), start=1):
            met[key] += 1
            is_new = met[key] > self._counts[key] or (said_again and number == len(inputs))
            if part.kind == "tool_call":
                # A prompt that was cut short holds the latest of several equal calls.
                skipped = max(0, self._counts[key] - total[key])
                if is_new:
                    self.add(actor, part)
                call = self._calls[key][skipped + met[key] - 1]
                self._by_id[part.call_id] = call
                open_calls.append(call)
            elif part.kind == "tool_result" and (answered := self._call_of(part, open_calls)):
                self._read_result(answered, part.text)
            elif is_new:
                self.add(actor, part)
        for part in outputs:
            self.add(actor, part)
        if outputs and not any(part.role == "assistant" for part in inputs):
            self._answered.add((actor, keys))

    def add(self, actor: str, part: Part) -> None:
        """A part that is known to be new. `actor` stands for the model."""
        key = part.key
        self._counts[key] += 1
        self._last_reply = key if part.role == "assistant" else None
        if part.kind == "tool_result":
            if call := self._call_of(part, self._waiting):
                self._read_result(call, part.text)
            else:
                self.events.append({"kind": part.kind, "tool": part.name, "text": part.text})
            return
        speaker = actor if part.role == "assistant" else part.role
        if part.kind != "tool_call":
            self.events.append(
                {"kind": part.kind, "actor": part.name or speaker, "text": part.text}
            )
            return
        call = Call(part=part, actor=speaker)
        self._calls[key].append(call)
        self._by_id[part.call_id] = call
        self._waiting.append(call)
        self.events.append(
            {"kind": part.kind, "actor": speaker, "tool": part.name, "text": part.text}
        )

    def start_tool(self, actor: str, part: Part) -> Call:
        """The call that a tool's own record belongs to. It is added if no model asked for it."""
        if part.call_id and (known := self._by_id.get(part.call_id)) in self._waiting:
            matches = [known]
        else:
            named = [call for call in self._waiting if call.part.name == part.name]
            matches = [call for call in named if call.part.key == part.key] or named
        if not matches:
            self.add(actor, part)
            return self._waiting.pop()
        self._waiting.remove(matches[0])
        return matches[0]

    def end_tool(self, call: Call, text: str) -> None:
        if call.result is None:
            tool = call.part.name
            call.result = {"kind": "tool_result", "tool": tool, "text": text, "to": call.actor}
            self.events.append(call.result)

    def _read_result(self, call: Call, text: str) -> None:
        """The result as the model first read it wins over the tool's record and later excerpts."""
        if call.was_read:
            return
        call.was_read = True
        if call in self._waiting:
            self._waiting.remove(call)
        if call.result is not None and text:
            call.result["text"] = text
        self.end_tool(call, text)

    def _call_of(self, result: Part, open_calls: list[Call]) -> Call | None:
        """By id, or else the first of `open_calls` that fits, which then leaves that list."""
        named = (call for call in open_calls if result.name in (None, call.part.name))
        call = (self._by_id.get(result.call_id) if result.call_id else None) or next(named, None)
        if call in open_calls:
            open_calls.remove(call)
        return call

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


def _canonical(arguments: str) -> str:
    try:
        return json.dumps(json.loads(arguments or "{}"), sort_keys=True)
    except (ValueError, RecursionError):
        return arguments.strip()
