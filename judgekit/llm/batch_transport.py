"""A transport that gathers calls into batches, and answers them one by one."""

import asyncio
import hashlib
import json
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar
from uuid import uuid4

import tenacity

from judgekit.errors import JudgeError, warn
from judgekit.llm.batches import Batches, BatchResults, FullQueueError, NotFoundError, Vendor
from judgekit.llm.cache import Cache
from judgekit.llm.model import CallError, TooLongError
from judgekit.llm.reply import Message, UnusableReplyError
from judgekit.llm.transport import (
    Call,
    Completion,
    RefusedParameterError,
    TransientError,
    Transport,
    Write,
)

T = TypeVar("T")

_LASTING = (RefusedParameterError, TooLongError)
"""Their tickets stay: a resumed run needs the same answer to reach the calls that followed."""
_WRAPPING = 128
"""The most bytes that a batch puts around a request."""
_QUIET = 1.0
"""Seconds without a further call, after which a batch leaves."""


@dataclass(frozen=True, kw_only=True)
class Ticket:
    """The right to one reply. Equal requests, as of repeats, each have their own."""

    request: str
    """A hash of what was sent."""
    custom_id: str

    @property
    def token(self) -> str:
        return self.custom_id.partition("-")[0]


@dataclass(kw_only=True)
class _Gathering:
    token: str = field(default_factory=lambda: uuid4().hex)
    tickets: list[Ticket] = field(default_factory=list)
    lines: list[bytes] = field(default_factory=list)
    length: int = 0


_taken: ContextVar[list[Ticket]] = ContextVar("taken")
"""The tickets whose replies one question has had so far: the first, repairs, and more room."""


class BatchTransport(Transport):
    """Each request has a ticket in the cache from before it leaves until its reply is taken."""

    def __init__(self, vendor: Vendor) -> None:
        cache = Cache()
        self._vendor = vendor
        self._judge = vendor.endpoint.settings.rater
        self._tickets = Tickets(cache, vendor.endpoint.public)
        self._batches = Batches(vendor, cache)
        self._results: dict[str, asyncio.Task[BatchResults]] = {}
        self._gathering: _Gathering | None = None
        self._most_requests = self._vendor.most_requests
        self._turn: AbstractAsyncContextManager[None] = nullcontext()

    async def valid_reply(
        self, messages: Sequence[Message], write: Write, read: Callable[[str], T]
    ) -> T:
        """A resumed run reaches a waiting repair only by way of the reply that needed it.

        So a question's tickets are spent together, when it is answered or has failed.
        """
        taken: list[Ticket] = []
        _taken.set(taken)
        try:
            reply = await super().valid_reply(messages, write, read)
        except (CallError, UnusableReplyError):
            self._tickets.spend(*taken)
            raise
        self._tickets.spend(*taken)
        return reply

    async def send(self, call: Call) -> Completion:
        request = hashlib.sha256(self._body(call)).hexdigest()
        return await self._resume(call, request) or await self._submit(call, request)

    async def aclose(self) -> None:
        for task in self._results.values():
            task.cancel()
        await asyncio.gather(*self._results.values(), return_exceptions=True)
        await self._vendor.aclose()
        self._batches.close()

    async def _resume(self, call: Call, request: str) -> Completion | None:
        """The reply that an earlier process paid for. Its failures cost nothing, and are let go."""
        while ticket := self._tickets.claim(request):
            if ticket.token not in self._results:
                attaching = asyncio.create_task(self._batches.attach(ticket.token))
                self._results[ticket.token] = attaching
            try:
                results = await asyncio.shield(self._results[ticket.token])
            except NotFoundError:
                warn(f"The provider no longer has a batch of {self._judge}. It is submitted again.")
            except (TransientError, FullQueueError):
                pass
            else:
                try:
                    return self._read(results, ticket, call)
                except _LASTING:
                    raise
                except (CallError, JudgeError):
                    pass
            self._tickets.spend(ticket)
        return None

    @tenacity.retry(retry=tenacity.retry_if_exception_type(FullQueueError))
    async def _submit(self, call: Call, request: str) -> Completion:
        ticket, gathering = self._gather(call, request)
        try:
            results = await asyncio.shield(self._results[ticket.token])
            return self._read(results, ticket, call)
        except _LASTING:
            raise
        except (CallError, FullQueueError) as error:
            self._tickets.spend(ticket)
            if isinstance(error, FullQueueError):
                self._shrink(len(gathering.tickets), error)
            raise

    def _read(self, results: BatchResults, ticket: Ticket, call: Call) -> Completion:
        try:
            completion = self._vendor.read(results.take(ticket.custom_id), call)
        except (KeyError, TypeError, AttributeError):
            raise TransientError("its result is outside the batch protocol") from None
        _taken.get().append(ticket)
        return completion

    def _body(self, call: Call) -> bytes:
        return json.dumps(self._vendor.body(call), separators=(",", ":")).encode()

    def _gather(self, call: Call, request: str) -> tuple[Ticket, _Gathering]:
        body, gathering = self._body(call), self._gathering
        size = len(body) + _WRAPPING
        if size > self._vendor.most_bytes:
            raise TooLongError.because(f"the request has {size} bytes, more than a batch may hold")
        if (
            gathering is None
            or len(gathering.tickets) >= self._most_requests
            or gathering.length + size > self._vendor.most_bytes
        ):
            gathering = self._gathering = _Gathering()
            self._results[gathering.token] = asyncio.create_task(self._dispatch(gathering))
        ticket = Ticket(request=request, custom_id=f"{gathering.token}-{len(gathering.tickets)}")
        gathering.tickets.append(ticket)
        gathering.lines.append(self._vendor.line(ticket.custom_id, body))
        gathering.length += size
        return ticket, gathering

    async def _dispatch(self, gathering: _Gathering) -> BatchResults:
        size = 0
        while size < (size := len(gathering.tickets)):
            await asyncio.sleep(_QUIET)
        if self._gathering is gathering:
            self._gathering = None
        async with self._turn:
            record = self._batches.announce(gathering.token, size)
            self._tickets.keep(*gathering.tickets)
            return await self._batches.submit(record, gathering.lines)

    def _shrink(self, size: int, error: FullQueueError) -> None:
        """Go on with batches of half the size, one at a time."""
        if size == 1:
            raise JudgeError(
                f"The provider's batch queue has no room for {self._judge} ({error}). "
                "Run the same command when the account's other batches have ended."
            )
        if size // 2 < self._most_requests:
            self._most_requests = size // 2
            self._turn = self._turn if isinstance(self._turn, asyncio.Lock) else asyncio.Lock()
            warn(f"The provider's batch queue is full. Batches now hold {size // 2} requests.")


class Tickets:
    """The tickets in the cache whose replies have not been taken."""

    def __init__(self, cache: Cache, endpoint: str | None) -> None:
        self._cache = cache
        self._endpoint = endpoint
        self._claimed: set[str] = set()

    def keep(self, *tickets: Ticket) -> None:
        """Record tickets that this process is using."""
        for ticket in tickets:
            self._claimed.add(ticket.custom_id)
            kept = [*self._open(ticket.request), ticket.custom_id]
            self._cache.set(self._key(ticket.request), kept)

    def claim(self, request: str) -> Ticket | None:
        """A ticket that an earlier process left for such a request."""
        for custom_id in self._open(request):
            if custom_id not in self._claimed:
                self._claimed.add(custom_id)
                return Ticket(request=request, custom_id=custom_id)
        return None

    def spend(self, *tickets: Ticket) -> None:
        for ticket in tickets:
            rest = [other for other in self._open(ticket.request) if other != ticket.custom_id]
            self._cache.set(self._key(ticket.request), rest)
            self._claimed.discard(ticket.custom_id)

    def _open(self, request: str) -> list[str]:
        stored = self._cache.get(self._key(request))
        return list(map(str, stored)) if isinstance(stored, list) else []

    def _key(self, request: str) -> object:
        return ["batch tickets", self._endpoint, request]
