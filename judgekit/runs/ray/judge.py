"""The driver's stand-in for a judge that the workers hold."""

import pickle
from collections.abc import Hashable
from typing import cast

from judgekit.errors import JudgekitError, warn
from judgekit.judges.fingerprint import Fingerprint
from judgekit.judges.protocol import (
    Choice,
    Judge,
    Judgment,
    PairJudge,
    PairRequest,
    Request,
    Response,
    shared_work,
)
from judgekit.judges.provider.limiter import most_in_flight
from judgekit.judges.settings import Settings
from judgekit.rubric import Metric
from judgekit.runs.ray.messages import Job
from judgekit.runs.ray.pool import Pool
from judgekit.runs.ray.seat import Seat
from judgekit.runs.ray.settings import for_one_of, has_local_model

_QUESTIONS_PER_MODEL = 32
"""Enough that a worker has its next batch waiting while one runs."""


class RemoteJudge:
    """Has the name, settings and fingerprints of the judge. Its model is never loaded here."""

    def __init__(self, judge: Judge, settings: Settings, pool: Pool) -> None:
        self.name = judge.name
        self.settings = settings
        # Calls to a provider stay within the run's own concurrency.
        self.concurrency = pool.size * _QUESTIONS_PER_MODEL if has_local_model(settings) else 1
        self._judge = cast(PairJudge, judge)
        self._pool = pool
        self._share = pickle.dumps(for_one_of(pool.size, settings))
        self._reported: dict[tuple[type, str], Fingerprint] = {}
        self._most_refusals = 0
        self._most_refused: Seat | None = None
        self._warned: set[str] = set()

    def shared_work(self, request: Request) -> Hashable | None:
        return shared_work(self._judge, request)

    def fingerprint(self, metric: Metric) -> Fingerprint:
        return self._reported.get((Request, metric.name)) or self._judge.fingerprint(metric)

    def pair_fingerprint(self, metric: Metric) -> Fingerprint:
        reported = self._reported.get((PairRequest, metric.name))
        return reported or self._judge.pair_fingerprint(metric)

    async def rate(self, request: Request) -> Judgment:
        return cast(Judgment, await self._forward(request, self.fingerprint(request.metric)))

    async def choose(self, request: PairRequest) -> Choice:
        return cast(Choice, await self._forward(request, self.pair_fingerprint(request.metric)))

    async def aclose(self) -> None:
        await self._pool.rest()

    async def _forward(self, request: Request | PairRequest, known: Fingerprint) -> Response:
        at_once = max(most_in_flight.get() / self._pool.size, 1)
        job = Job(settings=self._share, request=request, fingerprint=known, most_in_flight=at_once)
        outcome, seat = await self._pool.perform(job)
        if _refusals(outcome.fingerprint or known) < self._most_refusals:
            # Another worker has since met a refusal, and a run is to end with one fingerprint.
            outcome, seat = await self._pool.perform(job, preferred=self._most_refused)
        if isinstance(outcome.response, JudgekitError):
            raise outcome.response
        if outcome.response.status == "ok":
            self._adopt(request, outcome.fingerprint or known, seat)
        for message in outcome.warnings:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
        return outcome.response

    def _adopt(self, request: Request | PairRequest, fingerprint: Fingerprint, seat: Seat) -> None:
        """The row reads it next, and so carries the fingerprint that really made it."""
        self._reported[type(request), request.metric.name] = fingerprint
        if (refusals := _refusals(fingerprint)) > self._most_refusals:
            self._most_refusals, self._most_refused = refusals, seat


def _refusals(fingerprint: Fingerprint) -> int:
    return len(fingerprint.refused) + sum(map(_refusals, fingerprint.members))
