"""The actor: one process that builds each judge once, and answers jobs concurrently."""

import asyncio
import os
import pickle
import warnings
from dataclasses import dataclass
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple, TypeAlias

from judgekit.errors import JudgeError, JudgekitError, JudgekitWarning
from judgekit.judges.checklist import rate
from judgekit.judges.load import load_judge
from judgekit.judges.protocol import (
    Closable,
    Fingerprint,
    Judge,
    Judgment,
    Request,
)
from judgekit.llm.budget import Cost, use_ledger
from judgekit.llm.retries import most_in_flight
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.models import View

_VIEWS_KEPT = 64


@dataclass(frozen=True, kw_only=True)
class Job:
    settings: bytes
    """Pickled, so that they are also the key under which a worker keeps the judge."""
    trajectory: bytes
    """Likewise, so that it is packed, unpacked and rendered once for all its jobs."""
    question: dict[str, Any]
    """The other fields of the request."""
    fingerprint: Fingerprint
    """What the driver takes the judge to be."""
    most_in_flight: float
    """A worker's share of the calls that an endpoint may have at once."""


@dataclass(frozen=True, kw_only=True)
class JobResult:
    response: Judgment | JudgekitError
    """An error travels as a value, since Ray would wrap a raised one in its traceback."""
    fingerprint: Fingerprint | None = None
    """That of the response, if it is not the job's."""
    warnings: tuple[str, ...] = ()


@lru_cache(_VIEWS_KEPT)
def packed(view: View) -> bytes:
    return pickle.dumps(view.trajectory)


@lru_cache(_VIEWS_KEPT)
def _unpacked(trajectory: bytes) -> View:
    return View(pickle.loads(trajectory))


class Reservation(NamedTuple):
    number: int
    worst_case: float | None


class Settlement(NamedTuple):
    number: int
    cost: Cost


Entry: TypeAlias = Reservation | Settlement | str | None
"""Text is the day of a cached answer. None says that nothing is in flight, or follows."""


class WorkerLedger:
    """No request is sent before the driver has granted its reservation."""

    def __init__(self) -> None:
        self.entries: asyncio.Queue[Entry] = asyncio.Queue()
        self._numbers = count()
        self._waiting: dict[int, asyncio.Future[JudgekitError | None]] = {}
        self._granted: dict[float | None, list[int]] = {}

    async def reserve(self, worst_case: float | None) -> None:
        number = next(self._numbers)
        self._waiting[number] = asyncio.get_running_loop().create_future()
        self.entries.put_nowait(Reservation(number=number, worst_case=worst_case))
        try:
            if refusal := await self._waiting[number]:
                raise refusal
        except asyncio.CancelledError:
            self.entries.put_nowait(Settlement(number=number, cost=Cost()))
            raise
        finally:
            del self._waiting[number]
        self._granted.setdefault(worst_case, []).append(number)

    def settle(self, worst_case: float | None, cost: Cost) -> None:
        numbers = self._granted[worst_case]  # Equal reservations can stand for each other.
        self.entries.put_nowait(Settlement(number=numbers.pop(), cost=cost))
        if not numbers:
            del self._granted[worst_case]

    def note_cached(self, day: str) -> None:
        self.entries.put_nowait(day)

    def answer(self, number: int, refusal: JudgekitError | None) -> None:
        if (waiting := self._waiting.get(number)) and not waiting.done():
            waiting.set_result(refusal)


class Worker:
    def __init__(self, threads: int) -> None:
        os.environ["OMP_NUM_THREADS"] = str(threads)  # torch reads it when the first model loads.
        self._judges: dict[bytes, Judge] = {}
        self._ledger = WorkerLedger()
        self._in_flight: set[asyncio.Task[Any]] = set()
        self._warned = warnings.catch_warnings(record=True).__enter__()

    async def started(self) -> None:
        """Returns once Ray has found room for this worker."""

    async def perform(self, job: Job, *, metered: bool) -> JobResult:
        request = Request(view=_unpacked(job.trajectory), **job.question)
        most_in_flight.set(job.most_in_flight)
        try:
            judge = self._judge_of(job, request.metric)
            with use_ledger(self._ledger if metered else None):
                responding = asyncio.create_task(_respond(judge, request))
            self._in_flight.add(responding)
            responding.add_done_callback(self._in_flight.discard)
            response = await responding
        except JudgekitError as error:
            return JobResult(response=error)
        except asyncio.CancelledError:
            return JobResult(response=Judgment.failed("the run was stopped"))
        fingerprint = judge.fingerprint(request.metric)
        return JobResult(
            response=response,
            fingerprint=None if fingerprint == job.fingerprint else fingerprint,
            warnings=self._take_warnings(),
        )

    async def rest(self, *, metered: bool) -> None:
        for responding in self._in_flight:
            responding.cancel()
        await asyncio.gather(*self._in_flight, return_exceptions=True)
        for judge in self._judges.values():
            if isinstance(judge, Closable):
                await judge.aclose()
        if metered:
            self._ledger.entries.put_nowait(None)

    async def ledger_entries(self) -> list[Entry]:
        """All that are waiting, and at least one."""
        entries = self._ledger.entries
        return [await entries.get(), *(entries.get_nowait() for _ in range(entries.qsize()))]

    async def answer_reservation(self, number: int, refusal: JudgekitError | None) -> None:
        self._ledger.answer(number, refusal)

    def _judge_of(self, job: Job, metric: Metric) -> Judge:
        if job.settings not in self._judges:
            self._judges[job.settings] = load_judge(pickle.loads(job.settings))
        judge = self._judges[job.settings]
        there, here = job.fingerprint, judge.fingerprint(metric)
        if here != there and (changes := there.as_asked().changes_to(here.as_asked())):
            raise JudgeError(
                f"{judge.name} is another judge on a Ray worker than on the driver: "
                f"{'; '.join(changes)}. Give every node the same judgekit, weights and endpoint."
            )
        return judge

    def _take_warnings(self) -> tuple[str, ...]:
        taken = [self._warned.pop(0) for _ in range(len(self._warned))]
        return tuple(str(each.message) for each in taken if each.category is JudgekitWarning)


async def _respond(judge: Judge, request: Request) -> Judgment:
    try:
        return await rate(judge, request)
    except JudgekitError:
        raise
    except Exception as error:
        return Judgment.failed(f"the judge raised {type(error).__name__}: {error}")
