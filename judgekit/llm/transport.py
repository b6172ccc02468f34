"""What carries a call to a model that writes: the call, its completion, and how it can fail."""

import re
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import cache
from typing import Any, TypeAlias, TypeVar

from judgekit.llm.logprobs import Token
from judgekit.llm.model import CallError
from judgekit.llm.reply import (
    REPAIR,
    Message,
    Reply,
    UnusableReplyError,
    schema_of,
    schema_text,
    text_of,
)

REPAIRS = 2
"""How often a model is asked to mend an unusable reply."""

T = TypeVar("T")

_BEGIN = re.compile(r"<<<BEGIN DATA (\w+)>>>\n")
_CLAUDE = re.compile("claude|anthropic", re.IGNORECASE)

CACHE_CONTROL = {"cache_control": {"type": "ephemeral"}}
CACHE_BREAKPOINT = {"prompt_cache_breakpoint": {"mode": "explicit"}}
NEEDS_BREAKPOINT = re.compile(r"gpt-(5\.([6-9]|\d\d)|[6-9])")
"""These models cache no prefix that is not marked."""


@dataclass(frozen=True, kw_only=True)
class Call:
    messages: Sequence[Message]
    parameters: Mapping[str, Any]
    """In OpenAI's words. A `response_format` stands for the schema of `reply_type`."""
    reply_type: type[Reply]

    @property
    def text(self) -> str:
        """All that a provider may show the model."""
        return text_of(self.messages) + schema_text(self.reply_type)


@dataclass(frozen=True, kw_only=True)
class Usage:
    """The tokens that a provider bills for one request."""

    input: int
    """All of the prompt, with those read from or written to the provider's cache."""
    output: int
    cached_input: int = 0
    cache_write: int = 0


@dataclass(frozen=True, kw_only=True)
class Completion:
    text: str
    finish_reason: str | None = None
    refusal: str | None = None
    """The model's words, where it declines to answer."""
    tokens: Sequence[Token] = ()
    usage: Usage | None = None
    advice: str = ""
    """For the user, should the text be unusable."""


Write: TypeAlias = Callable[[Sequence[Message]], Awaitable[str]]
"""Has the model reply to these messages, with retries and under the budget."""


class Transport(ABC):
    """Carries calls to one model. It is made at the first request, so a dry run needs no key."""

    @abstractmethod
    async def send(self, call: Call) -> Completion:
        """One request, with no retry. Raises `CallError`, or `JudgeError` if none can succeed."""

    async def valid_reply(
        self, messages: Sequence[Message], write: Write, read: Callable[[str], T]
    ) -> T:
        """What `read` makes of the first reply that it accepts, or the last `UnusableReplyError`.

        After each that it does not, the model is told why, up to `REPAIRS` times.
        """
        reply = await write(messages)
        for _ in range(REPAIRS):
            try:
                return read(reply)
            except UnusableReplyError as error:
                repair = {"role": "user", "content": REPAIR.format(problem=error)}
            reply = await write([*messages, said_by_model(reply), repair])
        return read(reply)

    async def aclose(self) -> None:  # noqa: B027
        """Close its connections. It is not used again."""


class BadReplyError(CallError):
    """The reply ran out of room or broke the schema, and the server says so with an error."""

    def __init__(self, cause: str, *, text: str = "", is_cut: bool = True) -> None:
        super().__init__(cause)
        ending = "length" if is_cut else "stop"
        self.completion = Completion(text=text, finish_reason=ending, advice=cause)


class RefusedParameterError(CallError):
    """The model does not take a parameter, or not this value of it."""

    was_sent = may_be_billed = False  # Unless it comes in a response, the client has refused.

    def __init__(self, cause: str, *, parameter: str) -> None:
        super().__init__(cause)
        self.parameter = parameter


class TransientError(CallError):
    """The same call may succeed later."""

    def __init__(self, cause: str, *, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The endpoint wants fewer requests. Waiting helps, and the call is not at fault."""


class CrowdedError(RateLimitError):
    """The requests in flight have together filled the server's memory."""


class UnreachableError(TransientError):
    """No connection could be made."""

    was_sent = may_be_billed = False


def said_by_model(reply: str) -> Message:
    """An earlier reply as a message. Providers refuse a blank one."""
    return {"role": "assistant", "content": reply.strip() or "(empty)"}


@cache
def response_format(reply_type: type[Reply], model: str) -> dict[str, Any]:
    """The schema of a reply, as OpenAI's structured outputs take it."""
    # Claude refuses `maxItems`, whoever serves it. The prompt names the same limits.
    strict = _strict(schema_of(reply_type), without="maxItems" if _CLAUDE.search(model) else "")
    schema = {"name": reply_type.__name__, "schema": strict, "strict": True}
    return {"type": "json_schema", "json_schema": schema}


def with_cache_marker(
    messages: Sequence[Message], marker: Mapping[str, Any] = CACHE_CONTROL
) -> list[dict[str, Any]]:
    """The same text, with the first user message cut in two after its last data block."""
    marked: list[dict[str, Any]] = [dict(message) for message in messages]
    first = next(message for message in marked if message["role"] == "user")
    text = first["content"]
    if 0 < (end := _end_of_data(text)) < len(text.rstrip()):  # A blank part is refused.
        first["content"] = [
            {"type": "text", "text": text[:end], **deepcopy(marker)},
            {"type": "text", "text": text[end:]},
        ]
    return marked


def _end_of_data(text: str) -> int:
    """Skips each block whole, so that delimiters in a trajectory's own text move nothing."""
    end = 0
    while begin := _BEGIN.search(text, end):
        closing = f"\n<<<END DATA {begin[1]}>>>"
        if (found := text.find(closing, begin.end())) < 0:
            break
        end = found + len(closing)
    return end


def _strict(schema: Any, without: str) -> Any:
    """Strict mode wants every object closed, and each of its fields required."""
    if isinstance(schema, list):
        return [_strict(part, without) for part in schema]
    if not isinstance(schema, dict):
        return schema
    strict = {name: _strict(part, without) for name, part in schema.items() if name != without}
    if schema.get("type") == "object" and "properties" in schema:
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    return strict
