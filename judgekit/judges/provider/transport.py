"""What a transport takes and returns, and the few ways in which a call can fail."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from judgekit.judges.prompt import Message
from judgekit.judges.reply import Reply


@dataclass(frozen=True, kw_only=True)
class Call:
    messages: Sequence[Message]
    parameters: Mapping[str, Any]
    """In OpenAI's words. A `response_format` stands for the schema of `reply_model`."""
    reply_model: type[Reply]


@dataclass(frozen=True, kw_only=True)
class Token:
    data: bytes
    """Bytes, since a token can end in the middle of a character."""
    logprob: float
    alternatives: Sequence["Token"] = ()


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


class Transport(Protocol):
    """Carries calls to one model. It never retries, repairs or drops a parameter."""

    async def send(self, call: Call) -> Completion:
        """One request. Raises `CallError`, or `JudgeError` if no call can succeed."""

    async def aclose(self) -> None: ...


class CallError(Exception):
    """This judgment failed, and others may succeed. The message is its cause, free of secrets."""

    status: int | None = None
    """Of the HTTP response, where there was one."""

    @property
    def was_sent(self) -> bool:
        """Whether the request may have reached the server."""
        return True


class TransientError(CallError):
    """The same call may succeed later."""

    def __init__(self, cause: str, *, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class RateLimitError(TransientError):
    """The endpoint wants fewer requests. Waiting helps, and the call is not at fault."""


class UnreachableError(TransientError):
    """No connection could be made."""

    @property
    def was_sent(self) -> bool:
        return False


class TooLongError(CallError):
    """The prompt does not fit the model's context."""

    def __init__(self, detail: str) -> None:
        super().__init__(f"too long for the judge's context: {detail}")


class CutOffError(CallError):
    """The reply ran out of room, and the server says so with an error."""


class RefusedParameterError(CallError):
    """The model does not take a parameter, or not this value of it."""

    def __init__(self, cause: str, *, parameter: str) -> None:
        super().__init__(cause)
        self.parameter = parameter

    @property
    def was_sent(self) -> bool:
        """Without a response, it was the client that refused."""
        return self.status is not None
