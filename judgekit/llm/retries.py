"""Sends each call in its turn, under the budget, and again after a failure that may pass."""

import asyncio
import math
from asyncio import sleep
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import replace
from functools import cached_property
from weakref import WeakValueDictionary

import tenacity

from judgekit.errors import JudgeError
from judgekit.llm.endpoint import Endpoint
from judgekit.llm.model import CallError
from judgekit.llm.prices import Meter
from judgekit.llm.reply import text_of
from judgekit.llm.transport import (
    Call,
    Completion,
    CrowdedError,
    RateLimitError,
    TransientError,
    Transport,
    UnreachableError,
)
from judgekit.text import estimate_tokens

most_in_flight: ContextVar[float] = ContextVar("most_in_flight", default=math.inf)
"""Holds each endpoint to the user's concurrency where a batch judge has widened the run."""

_TICK = 1e-6

_STREAK = 8
_SILENCE = 120
_TRIAL_TIMEOUT = 60

_LONGEST_WAIT = 300
_LONGEST_QUEUE = 900
_IS_TRANSIENT = tenacity.retry_if_exception_type(TransientError)
_BACKOFF = tenacity.wait_exponential(multiplier=0.5, max=30) + tenacity.wait_random(0, 0.5)


class Sender:
    """Sends the calls of one model. Stops the run if they all fail."""

    def __init__(self, endpoint: Endpoint, open_transport: Callable[[Endpoint], Transport]) -> None:
        self.meter = Meter(endpoint.settings)
        self._settings, self._endpoint = endpoint.settings, endpoint
        self._open_transport = open_transport
        self._limiter: Limiter | None = None
        self._lost_calls = 0
        self._faults: list[float] = []
        """When each attempt failed. Like the lost calls, since the last answer."""
        self._reached = False
        self._answers = 0

    @cached_property
    def transport(self) -> Transport:
        return self._open_transport(self._endpoint)

    async def send(self, call: Call) -> Completion:
        """Raises `CallError` once the retries are used up, and `JudgeError` if no call succeeds."""
        if self._limiter is None or self._limiter.loop is not asyncio.get_running_loop():
            self._limiter = Limiter.of(self._endpoint)
        limiter, answers_before = self._limiter, self._answers
        failures: list[TransientError] = []
        pauses: list[float] = []
        # Its pauses are awaited below: AsyncRetrying takes far longer to set up for each call.
        attempts = tenacity.Retrying(
            retry=_IS_TRANSIENT,
            stop=lambda state: self._has_tried_enough(failures, state.idle_for),
            wait=lambda state: max(failures[-1].retry_after or 0, _BACKOFF(state)),
            sleep=pauses.append,
        )
        with suppress(tenacity.RetryError):
            for attempt in attempts:
                if pauses:
                    await limiter.back_off(pauses[-1], shared=failures[-1].retry_after or 0)
                with attempt:
                    return await self._attempt(call, limiter, failures)
        last, cause = failures[-1], f"{failures[-1]} (attempts: {len(failures)})"
        if not self._reached:
            raise JudgeError(f"There is {last}. Check the address, and that the server runs.")
        if isinstance(last, RateLimitError) and self._answers == answers_before:
            raise self._stop("refuses every request, so its quota may be used up", cause)
        self._lost_calls += 1
        await self._stop_if_hopeless(call, last)
        raise CallError(cause)

    async def aclose(self) -> None:
        if transport := vars(self).pop("transport", None):
            await transport.aclose()

    async def _attempt(
        self, call: Call, limiter: "Limiter", failures: list[TransientError]
    ) -> Completion:
        await limiter.wait_for_turn(call)
        try:
            with limiter.in_flight():
                completion = await self.meter.send(self.transport, call)
        except CallError as error:
            self._reached |= not isinstance(error, UnreachableError)
            if isinstance(error, TransientError):
                failures.append(error)
                if not isinstance(error, RateLimitError):
                    self._faults.append(limiter.loop.time())
                await self._stop_if_hopeless(call, error)
            raise
        self._lost_calls, self._faults, self._reached = 0, [], True
        self._answers += 1
        return completion

    def _has_tried_enough(self, failures: list[TransientError], waited: float) -> bool:
        if isinstance(failures[-1], RateLimitError):  # It uses up none of the call's retries.
            return waited >= _LONGEST_QUEUE
        faults = sum(not isinstance(failure, RateLimitError) for failure in failures)
        # A server that was never there is a wrong address, which waiting does not mend.
        retries = self._settings.retries
        return faults > (retries if self._reached else min(retries, 1))

    async def _stop_if_hopeless(self, call: Call, error: TransientError) -> None:
        if (asked := error.retry_after or 0) > _LONGEST_WAIT:
            raise self._stop(f"asks for a wait of {asked / 60:.0f} minutes", error) from None
        now = asyncio.get_running_loop().time()
        is_silent = len(self._faults) >= _STREAK and now - self._faults[0] >= _SILENCE
        # A batch would take hours over the trial request.
        if (is_silent or self._lost_calls >= _STREAK) and not self._settings.batch:
            self._lost_calls, self._faults = 0, []  # One trial serves the whole streak.
            answers = self._answers  # The trial can time out in a queue behind calls that succeed.
            if await self._trial_fails(call) and self._answers == answers:
                raise self._stop("has stopped answering", error) from None

    async def _trial_fails(self, call: Call) -> bool:
        """Without a trivial request, prompts that crash the server would stop every resumed run."""
        trial = replace(
            call,
            messages=[{"role": "user", "content": "Say OK."}],
            parameters={"max_tokens": 16} if "max_tokens" in call.parameters else {},
        )
        try:
            async with asyncio.timeout(_TRIAL_TIMEOUT):
                await self.meter.send(self.transport, trial)
        except RateLimitError:
            return False
        except (CallError, TimeoutError) as error:
            return isinstance(error, TransientError | TimeoutError)
        return False

    def _stop(self, problem: str, cause: object) -> JudgeError:
        return JudgeError(
            f"{self._settings.model} at {self._endpoint.public or 'its provider'} {problem}: "
            f"{str(cause).rstrip('.')}. Run the same command later, and it resumes."
        )


class Limiter:
    """A queue with no limit until the endpoint refuses a request.

    From then on it acts as TCP does: a refusal halves the number of requests in flight,
    and each full round of answers adds one. It serves one event loop.
    """

    def __init__(self, ceiling: float = math.inf) -> None:
        self.loop = asyncio.get_running_loop()
        self._ceiling = self._allowed = ceiling
        self._in_flight = self._pauses = self._cuts = 0
        self._requests_per_minute = self._tokens_per_minute = math.inf
        self._next_start = -math.inf
        self._queue = asyncio.Lock()
        self._changed = asyncio.Event()

    @classmethod
    def of(cls, endpoint: Endpoint) -> "Limiter":
        """The endpoint's limiter in this run. Of several judges' rates, the lowest holds."""
        settings = endpoint.settings
        if settings.batch:  # It has a quota of its own.
            return cls()
        key = asyncio.get_running_loop(), endpoint.public or endpoint.key_variable
        limiter = _SHARED.setdefault(key, cls(most_in_flight.get()))
        requests, tokens = settings.requests_per_minute, settings.tokens_per_minute
        limiter._requests_per_minute = min(limiter._requests_per_minute, requests or math.inf)
        limiter._tokens_per_minute = min(limiter._tokens_per_minute, tokens or math.inf)
        return limiter

    async def wait_for_turn(self, call: Call) -> None:
        async with self._queue:
            while True:
                if self._pauses or self._in_flight + 1 > self._allowed:
                    self._changed.clear()
                    await self._changed.wait()
                elif (early := self._next_start - self.loop.time()) > _TICK:
                    await asyncio.sleep(early)
                else:
                    break
        self._next_start = self.loop.time() + self._seconds_for(call)

    @contextmanager
    def in_flight(self) -> Iterator[None]:
        """Count a request that has had its turn, and learn from how it ends."""
        cuts, is_alone = self._cuts, self._allowed < 2
        self._in_flight += 1
        try:
            yield
        except RateLimitError as error:
            if is_alone and isinstance(error, CrowdedError):  # Slowing down can do no more.
                raise TransientError(str(error)) from None
            # Requests that left before the last cut say nothing about the rate since.
            if cuts == self._cuts:
                self._cuts += 1
                self._allowed = max(1, min(self._allowed, self._in_flight) / 2)
            raise
        else:
            self._allowed = min(self._ceiling, self._allowed + 1 / self._allowed)
        finally:
            self._in_flight -= 1
            self._changed.set()

    async def back_off(self, seconds: float, *, shared: float) -> None:
        """Wait before a retry. For the first `shared` seconds, no other request leaves either."""
        if shared:
            self._pauses += 1
            try:
                await sleep(shared)
            finally:
                self._pauses -= 1
                self._changed.set()
        if seconds > shared:
            await sleep(seconds - shared)

    def _seconds_for(self, call: Call) -> float:
        """A call's share of the minute. Providers also enforce their limits by the second."""
        share = 1 / self._requests_per_minute
        if self._tokens_per_minute < math.inf:
            tokens = estimate_tokens(text_of(call.messages)) + call.parameters.get("max_tokens", 0)
            share = max(share, tokens / self._tokens_per_minute)
        return 60 * share


_SHARED: WeakValueDictionary[tuple[asyncio.AbstractEventLoop, str], Limiter] = WeakValueDictionary()
