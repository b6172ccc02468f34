"""The life of a batch at a vendor: submitted once, found again if need be, polled, downloaded."""

import json
import time
from abc import ABC, abstractmethod
from asyncio import sleep
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from tempfile import TemporaryFile
from typing import Any, TypeVar

import tenacity
from pydantic import TypeAdapter

from judgekit.errors import JudgeError, warn
from judgekit.llm.cache import Cache
from judgekit.llm.endpoint import HttpClient
from judgekit.llm.model import CallError
from judgekit.llm.reply import Reply
from judgekit.llm.responses import read_error
from judgekit.llm.transport import Call, Completion, TransientError, UnreachableError

_FIRST_PAUSE = 2.0
_LONGEST_PAUSE = 60.0
_MOST_FAILURES = 60
_SKEW = 3600
"""The most seconds by which the vendor's clock may be behind ours."""
_PASSING = (TransientError, KeyError, TypeError, ValueError, AttributeError)
"""The others come of a response that is outside the protocol."""
_NO_CALL = Call(messages=(), parameters={}, reply_type=Reply)

T = TypeVar("T")


class NotFoundError(JudgeError):
    """The server has no such batch or file, or no batch API."""


class CancelledBatchError(CallError):
    """Somebody wanted the batch stopped, so this run does not submit its requests again."""

    def __init__(self) -> None:
        super().__init__("its batch was cancelled")


class FullQueueError(Exception):
    """The batch is larger than what the account may have waiting."""


@dataclass(frozen=True, kw_only=True)
class BatchRecord:
    """Recorded before the vendor hears of it, so that no accepted batch is unknown."""

    size: int
    token: str
    since: float = field(default_factory=time.time)
    batch: str | None = None
    """The vendor's id, once it has told us."""


class Vendor(HttpClient, ABC):
    """One provider's batch API.

    Its requests raise `TransientError` where trying again may help, and otherwise `JudgeError`.
    """

    most_requests: int
    most_bytes: int
    route: str
    """The path of the account's batches."""
    cursor: str
    """The vendor's word for the last id of the page before."""

    @abstractmethod
    def body(self, call: Call) -> Mapping[str, Any]:
        """The request, as it would be sent alone."""

    @abstractmethod
    def line(self, custom_id: str, body: bytes) -> bytes:
        """The request, as a batch holds it."""

    @abstractmethod
    async def create(self, lines: Sequence[bytes], token: str) -> str:
        """Start a batch, and return its id."""

    @abstractmethod
    def created(self, batch: Mapping[str, Any]) -> float:
        """When a batch in the account's list was made, as a Unix time."""

    @abstractmethod
    def may_be(self, batch: Mapping[str, Any], record: BatchRecord) -> bool:
        """Whether a batch in the account's list can be the recorded one."""

    @abstractmethod
    async def results(self, batch: str) -> "BatchResults | None":
        """None while the batch runs."""

    @abstractmethod
    def read(self, result: Mapping[str, Any], call: Call) -> Completion:
        """One line of the results. Raises what `Transport.send` does."""

    async def json(self, method: str, path: str, **options: Any) -> Any:
        return json.loads(await self.fetch(method, path, **options))

    async def candidates(self, record: BatchRecord) -> list[str]:
        """The ids of the batches that can be the recorded one, the nearest in time first."""
        found: dict[str, float] = {}
        query = {"limit": "100"}
        while (page := await self.json("GET", self.route, params=query))["data"]:
            recent = [one for one in page["data"] if record.since - self.created(one) <= _SKEW]
            for one in recent:
                if self.may_be(one, record):
                    found[one["id"]] = abs(self.created(one) - record.since)
            if len(recent) < len(page["data"]) or not page.get("has_more"):  # The newest are first.
                break
            query[self.cursor] = recent[-1]["id"]
        return sorted(found, key=found.__getitem__)

    async def fetch(self, method: str, path: str, **options: Any) -> bytes:
        """The body of a request that succeeds."""
        import aiohttp

        # No limit on the total: a batch of 200 MB takes its time.
        seconds = self.endpoint.settings.timeout
        timeout = aiohttp.ClientTimeout(sock_connect=seconds, sock_read=seconds)
        response, data = await self.request(method, path, timeout=timeout, **options)
        if (status := response.status) < 300:
            return data
        if status in (404, 405):
            raise NotFoundError(
                f"There is no {self.base}{path} (HTTP {status}). "
                "Check that the server has a batch API, or leave out `batch: true`."
            )
        said = data or "no message"
        failure = read_error(status, said, response.headers, call=_NO_CALL, endpoint=self.endpoint)
        if isinstance(failure, TransientError | JudgeError):
            raise failure
        raise JudgeError(f"{self.base} refused the batch ({failure}).")


class BatchResults:
    """The lines of an ended batch by their `custom_id`, in whatever order they came."""

    def __init__(self, batch: str, paths: Sequence[str], state: str, errors: str = "") -> None:
        """`paths` lead to its JSON Lines at the vendor. `errors` say why it failed as a whole."""
        self._batch, self._paths, self._state, self._errors = batch, paths, state, errors
        self._offsets: dict[str, int] = {}
        self._file = TemporaryFile()  # noqa: SIM115  Open until the last line is taken.

    async def download(self, vendor: Vendor) -> None:
        """A torn download raises, and can be tried again."""
        self._file.truncate(self._file.seek(0))
        for path in self._paths:
            await vendor.fetch("GET", path, into=self._file)
            self._file.write(b"\n")
        offset = self._file.seek(0)
        for line in self._file:
            if line.strip():
                self._offsets[json.loads(line)["custom_id"]] = offset
            offset += len(line)

    def is_foreign(self, token: str) -> bool:
        return not all(custom_id.startswith(token) for custom_id in self._offsets)

    def take(self, custom_id: str) -> Any:
        if custom_id not in self._offsets:
            raise self._absence()
        self._file.seek(self._offsets.pop(custom_id))
        line = self._file.readline()
        if not self._offsets:
            self.close()
        return json.loads(line)

    def close(self) -> None:
        self._file.close()

    def _absence(self) -> Exception:
        if (state := self._state) == "failed":
            return JudgeError(f"The batch {self._batch} failed: {self._errors:.500}")
        if state == "cancelled":
            return CancelledBatchError()
        return TransientError(f"the batch {self._batch} {state} without an answer to this request")


class Batches:
    """Submits batches and waits for their results. The cache records each, for a later process."""

    def __init__(self, vendor: Vendor, cache: Cache) -> None:
        self._vendor = vendor
        self._cache = cache
        self._judge = vendor.endpoint.settings.rater
        self._files = ExitStack()

    def announce(self, token: str, size: int) -> BatchRecord:
        """Record a batch that is about to be submitted."""
        self._record(record := BatchRecord(token=token, size=size))
        if self._recorded(token) is None:
            raise JudgeError(
                f"No batch was submitted, as the cache in {self._cache.folder} cannot record it. "
                "Make room there, or set JUDGEKIT_CACHE to another folder."
            )
        return record

    async def submit(self, record: BatchRecord, lines: list[bytes]) -> BatchResults:
        try:
            batch = await self._vendor.create(lines, record.token)
        except UnreachableError:
            raise
        except _PASSING as error:
            await sleep(_FIRST_PAUSE)  # The vendor may have accepted it all the same.
            if results := await self._find(record):
                return results
            if isinstance(error, TransientError):
                raise
            raise TransientError("the server's response holds no batch") from None
        self._record(replace(record, batch=batch))
        lines.clear()  # Up to 256 MB, for a wait of up to a day.
        return await self._wait(batch, record.size)

    async def attach(self, token: str) -> BatchResults:
        """The results of what an earlier process submitted."""
        record = self._recorded(token)
        if record and record.batch:
            return await self._wait(record.batch, record.size)
        if record and (results := await self._find(record)):
            return results
        raise TransientError("its batch never reached the provider")

    def close(self) -> None:
        self._files.close()

    def _record(self, record: BatchRecord) -> None:
        self._cache.set(["batch", record.token], asdict(record))

    def _recorded(self, token: str) -> BatchRecord | None:
        try:
            return TypeAdapter(BatchRecord).validate_python(self._cache.get(["batch", token]))
        except ValueError:
            return None

    async def _find(self, record: BatchRecord) -> BatchResults | None:
        """Anthropic's batches have no label, so only the results tell whether one is ours."""
        for batch in await self._persist("the batches", self._vendor.candidates, record):
            results = await self._wait(batch, record.size)
            if not results.is_foreign(record.token):
                self._record(replace(record, batch=batch))
                return results
            results.close()
        return None

    async def _wait(self, batch: str, size: int) -> BatchResults:
        warn(
            f"{self._judge} waits for the batch {batch} (requests: {size}). If you stop, it goes "
            "on at the provider, and will be billed. The same command collects its replies."
        )
        what = f"the batch {batch}"
        poll = tenacity.AsyncRetrying(retry=tenacity.retry_if_not_result(bool), wait=_pause)
        try:
            results: BatchResults = await poll(self._persist, what, self._vendor.results, batch)
            self._files.callback(results.close)
            await self._persist(what, results.download, self._vendor)
        except OSError as error:
            raise JudgeError(
                f"The results of {what} cannot be kept in the temporary folder: {error.strerror}. "
                "Make room, and the same command collects them."
            ) from None
        return results

    async def _persist(self, what: str, ask: Callable[[Any], Awaitable[T]], about: object) -> T:
        """Outlast transient errors here: a retry further up would pay for a second batch."""
        attempts = tenacity.AsyncRetrying(
            retry=tenacity.retry_if_exception_type(_PASSING),
            stop=tenacity.stop_after_attempt(_MOST_FAILURES),
            wait=_pause,
            reraise=True,
        )
        try:
            return await attempts(ask, about)
        except _PASSING as error:
            cause = error if isinstance(error, CallError) else "a response outside the protocol"
            raise JudgeError(
                f"{self._judge} cannot read {what} ({cause}). The same command resumes."
            ) from None


def _pause(state: tenacity.RetryCallState) -> float:
    """Longer each time, and at least what the server asks for."""
    growing = tenacity.wait_exponential(_FIRST_PAUSE, max=_LONGEST_PAUSE, exp_base=1.5)
    error = state.outcome.exception() if state.outcome else None
    return max(growing(state), getattr(error, "retry_after", None) or 0)
