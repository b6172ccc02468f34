"""The driver's side of a Ray cluster: one worker on each node or GPU, and one budget for all."""

from __future__ import annotations

import asyncio
import logging
import os
import socket
import time
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit
from weakref import WeakKeyDictionary

import ray
from ray.exceptions import RayActorError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from judgekit.errors import InputError, JudgeError, JudgekitError, warn
from judgekit.judges.protocol import Judgment
from judgekit.llm.budget import Cost, Ledger, current_ledger
from judgekit.runs.ray.worker import Job, JobResult, Reservation, Settlement, Worker
from judgekit.trajectory.models import View

_ACTOR: Any = ray.remote(Worker)
_NO_LIMIT = 1_000_000
"""On a worker's concurrent calls: jobs must never crowd out the ledger's answers."""

_START_SECONDS = 30
"""How long a run waits for all its workers. One that is later joins when it is ready."""
_PATIENCE_SECONDS = 300
"""How long a run waits while it has no worker at all."""
_ATTEMPTS = 4
"""A judgment that kills each worker, as by its size, must not go round for ever."""


@contextmanager
def connect(address: str | None, *, use_gpus: bool) -> Iterator[Pool]:
    """Workers that last as long as the block. A connection that the caller has is left open."""
    with ExitStack() as stack:
        if not ray.is_initialized():
            _join(address)
            stack.callback(ray.shutdown)
        nodes = ray.nodes()  # type: ignore[no-untyped-call]
        seats = [Seat(allotment) for allotment in allot(nodes, use_gpus=use_gpus)]
        for seat in seats:
            stack.callback(seat.stop)
        if late := wait([seat.started for seat in seats], _START_SECONDS).not_done:
            warn(
                f"{len(late)} of {len(seats)} Ray workers have not started yet. "
                "`ray status` shows whether other work holds their CPUs or GPUs."
            )
        yield Pool(seats)


def _join(address: str | None) -> None:
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        head = urlsplit(f"//{(address or '').removeprefix('ray://')}")
        if head.hostname and head.port:  # Ray itself tries a mistyped address for minutes.
            socket.create_connection((head.hostname, head.port), timeout=10).close()
        ray.init(address, include_dashboard=False, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        raise InputError(
            f"No Ray cluster could be joined at {address or 'the default address'}: "
            f"{str(error).strip().rstrip('.')}. Give the address that `ray start --head` printed."
        ) from None


class Allotment(NamedTuple):
    """What one worker has to itself."""

    node: str
    cpus: int
    gpus: int


def allot(nodes: Sequence[Mapping[str, Any]], *, use_gpus: bool) -> list[Allotment]:
    """One for each GPU, where they are wanted and there are some. Otherwise one for each node."""
    sizes = [
        (node["NodeID"], int(node["Resources"].get("CPU", 0)), int(node["Resources"].get("GPU", 0)))
        for node in nodes
        if node["Alive"]
    ]
    on_gpus = [Allotment(node, cpus // gpus, 1) for node, cpus, gpus in sizes for _ in range(gpus)]
    on_cpus = [Allotment(node, cpus, 0) for node, cpus, _ in sizes if cpus]
    if not (allotments := on_gpus if use_gpus and on_gpus else on_cpus):
        raise InputError("No node of the Ray cluster offers a CPU. Start one with `ray start`.")
    return allotments


class Pool:
    """Gives each job to a worker, and to another if that one dies."""

    def __init__(self, seats: Sequence[Seat]) -> None:
        self.size = len(seats)
        self._seats = seats
        self._homes: WeakKeyDictionary[View, Seat] = WeakKeyDictionary()

    async def perform(
        self, job: Job, view: View, preferred: Seat | None = None
    ) -> tuple[JobResult, Seat]:
        for _ in range(_ATTEMPTS):
            ready = await self._ready()
            seat = preferred if preferred in ready else self._home_of(view, ready)
            with suppress(RayActorError):
                return await seat.perform(job), seat
        cause = f"{_ATTEMPTS} Ray workers died during this judgment. Look at the nodes' memory"
        return JobResult(response=Judgment.failed(cause)), seat

    async def rest(self) -> None:
        await asyncio.gather(*(seat.rest() for seat in self._seats))

    def _home_of(self, view: View, ready: Sequence[Seat]) -> Seat:
        """A trajectory stays with one worker, where its metrics share a prefix or a call."""
        if self._homes.get(view) not in ready:
            self._homes[view] = min(ready, key=lambda seat: seat.load)
        return self._homes[view]

    async def _ready(self) -> list[Seat]:
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not (ready := [seat for seat in self._seats if seat.started.done()]):
            if time.monotonic() > deadline:
                raise JudgeError(
                    f"No Ray worker has started in {_PATIENCE_SECONDS} seconds. "
                    "See `ray status`, and then run the same command to resume."
                )
            await asyncio.sleep(0.1)
        return ready


class Seat:
    """One allotment and its worker, which is replaced if it dies."""

    def __init__(self, allotment: Allotment) -> None:
        self.load = 0
        self._allotment = allotment
        self._relays: dict[Any, asyncio.Task[None]] = {}
        self._start()

    async def perform(self, job: Job) -> JobResult:
        worker, ledger = self._worker, current_ledger()
        if ledger and worker not in self._relays:
            self._relays[worker] = asyncio.create_task(_relay(worker, ledger))
        self.load += 1
        try:
            result: JobResult = await worker.perform.remote(job, metered=ledger is not None)
        except RayActorError:
            if worker is self._worker:
                self.stop()
                self._start()
            raise
        finally:
            self.load -= 1
        return result

    async def rest(self) -> None:
        """End what is in flight, close the connections, and hear the last settlements."""
        relays, self._relays = self._relays, {}
        if self.started.done():
            with suppress(RayActorError):
                await self._worker.rest.remote(metered=self._worker in relays)
        await asyncio.gather(*relays.values())

    def stop(self) -> None:
        ray.kill(self._worker)

    def _start(self) -> None:
        node, cpus, gpus = self._allotment
        self._worker = _ACTOR.options(
            num_cpus=cpus,
            num_gpus=gpus,
            max_concurrency=_NO_LIMIT,
            # Soft, so that a node that joins can take over from one that was lost.
            scheduling_strategy=NodeAffinitySchedulingStrategy(node, soft=True),
        ).remote(max(cpus, 1))
        self.started = self._worker.started.remote().future()


async def _relay(worker: Any, ledger: Ledger) -> None:
    """Put a worker's entries to the ledger, until it rests or dies."""
    asking: dict[int, asyncio.Task[None]] = {}
    held: dict[int, float | None] = {}

    async def reserve(number: int, worst_case: float | None) -> None:
        refusal = None
        try:
            await ledger.reserve(worst_case)
            held[number] = worst_case
        except JudgekitError as error:
            refusal = error
        del asking[number]
        worker.answer_reservation.remote(number, refusal)

    try:
        async for entry in _entries_of(worker):
            if isinstance(entry, str):
                ledger.note_cached(entry)
            elif isinstance(entry, Reservation):  # In a task: it may wait for a later settlement.
                asking[entry.number] = asyncio.create_task(reserve(*entry))
            elif entry.number in held:
                ledger.settle(held.pop(entry.number), entry.cost)
            elif entry.number in asking:
                asking.pop(entry.number).cancel()
    finally:
        for task in asking.values():
            task.cancel()
        for worst in held.values():  # These may have been billed in full.
            ledger.settle(worst, Cost.unknown(worst, is_priced=worst is not None))


async def _entries_of(worker: Any) -> AsyncIterator[Reservation | Settlement | str]:
    with suppress(RayActorError):
        while True:
            for entry in await worker.ledger_entries.remote():
                if entry is None:
                    return
                yield entry
