"""From a chat with tool use to events, whichever format the messages came in."""

import json
from typing import Any

from judgekit.trajectory.models import Kind


class Conversation:
    """Collects events in order, and pairs each tool result with its call.

    The events are plain data, so that validating the trajectory blames the record they came from.
    """

    def __init__(self) -> None:
        self.events: list[dict[str, Any]] = []
        self._calls: dict[str | None, tuple[str, str]] = {}

    def add(self, kind: Kind, actor: str | None, text: str | None) -> None:
        """Speech, a thought, an action or an observation. Without text there is no event."""
        if text and not text.isspace():
            self.events.append({"kind": kind, "actor": actor, "text": text})

    def call(self, actor: str, tool: str, arguments: Any, *, id: str | None = None) -> None:
        # Some producers reuse ids, so a result belongs to the nearest earlier call.
        self._calls[id] = (actor, tool)
        text = as_text(arguments)
        self.events.append({"kind": "tool_call", "actor": actor, "tool": tool, "text": text})

    def result(
        self, text: str, *, id: str | None = None, tool: str | None = None, failed: bool = False
    ) -> None:
        """What a tool gave back to its caller. An empty result is a result too."""
        caller, called = self._calls.get(id, (None, None))
        text = as_failure(text) if failed else text
        event = {"kind": "tool_result", "tool": tool or called, "text": text, "to": caller}
        self.events.append(event)


def as_text(value: Any) -> str:
    """Text as it is, and any other value as JSON."""
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def as_failure(result: str) -> str:
    return f"[failed] {result}".rstrip()


def placeholder(kind: object) -> str:
    """Stands for content that is not text, so that a judge knows that something was there."""
    return f"[{kind} not shown]"
