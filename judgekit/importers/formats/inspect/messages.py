"""Inspect's chat messages."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from judgekit.files import Name
from judgekit.importers.chat.conversation import as_text, placeholder
from judgekit.importers.chat.history import Part
from judgekit.importers.record import ForeignModel
from judgekit.trajectory.models import Kind

_REFERENCES = ("attachment://", "tc://")


class _Content(ForeignModel):
    type: str
    text: str = ""
    reasoning: str = ""
    summary: str | None = None
    redacted: bool = False
    # A tool that the provider ran.
    name: str | None = None
    arguments: Any = None
    result: Any = None
    error: str | None = None


class _ToolCall(ForeignModel):
    id: str | None = None
    function: Name
    arguments: Any = None


class _ToolError(ForeignModel):
    message: str


class Message(ForeignModel):
    id: str | None = None
    role: Literal["system", "user", "assistant", "tool"]
    content: list[_Content] | str
    reasoning: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | list[str] | None = None
    function: str | None = None
    error: _ToolError | None = None
    tool_error: str | None = None
    """What early logs have in place of `error`."""


def resolved(value: Any, attachments: Mapping[str, str], missing: set[str]) -> Any:
    """A value with the attachments that it refers to. References to none are put in `missing`."""
    if isinstance(value, list):
        return [resolved(item, attachments, missing) for item in value]
    if isinstance(value, dict):
        return {key: resolved(item, attachments, missing) for key, item in value.items()}
    if isinstance(value, str) and value.startswith(_REFERENCES):
        if (key := value.partition("://")[2]) in attachments:
            return attachments[key]
        missing.add(value)
    return value


def parts(message: Message) -> Iterator[Part]:
    content = message.content
    blocks = [_Content(type="text", text=content)] if isinstance(content, str) else content
    if message.role == "tool":
        error = message.error.message if message.error else message.tool_error
        call_id = message.tool_call_id if isinstance(message.tool_call_id, str) else None
        yield _result("\n".join(map(_text, blocks)), error, message.function, call_id)
        return
    if message.reasoning:
        yield Part(kind="think", role=message.role, text=message.reasoning)
    for block in blocks:
        yield from _block_parts(block, message.role)
    for call in message.tool_calls or ():
        yield _call(call.function, call.arguments, call.id)


def _block_parts(block: _Content, role: str) -> Iterator[Part]:
    if block.type == "tool_use":
        tool, call_id = block.name or "tool", as_text(block.extras.get("id"))
        yield _call(tool, block.arguments, call_id)
        yield _result(as_text(block.result), block.error, tool, call_id)
    elif (text := _text(block)).strip():
        speech: Kind = "observe" if role == "system" else "say"
        yield Part(kind="think" if block.type == "reasoning" else speech, role=role, text=text)


def _text(block: _Content) -> str:
    if block.type != "reasoning":
        return block.text if block.type == "text" else placeholder(block.type)
    if block.redacted:  # The reasoning is then ciphertext.
        return block.summary or placeholder("redacted reasoning")
    return block.reasoning or block.summary or ""


def _call(tool: str, arguments: Any, call_id: str | None) -> Part:
    text = as_text(arguments)
    return Part(kind="tool_call", role="assistant", text=text, name=tool, call_id=call_id)


def _result(text: str, error: str | None, tool: str | None, call_id: str | None) -> Part:
    if error is not None:
        text = f"{text}\nError: {error}".lstrip()
    return Part(kind="tool_result", role="tool", text=text, name=tool or None, call_id=call_id)
