"""The same judges, answering from a Ray cluster. Importing this does not import Ray."""

from __future__ import annotations

import pickle
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from judgekit.errors import InputError, JudgekitError, warn
from judgekit.extras import require_extra
from judgekit.judges.load import own_settings
from judgekit.judges.protocol import (
    Fingerprint,
    Judge,
    Judgment,
    Request,
    shared_work,
)
from judgekit.llm.model import load_model, models_of
from judgekit.llm.retries import most_in_flight
from judgekit.llm.settings import RULES, PanelSettings, Settings, members_of
from judgekit.metrics.rubric import Metric
from judgekit.runs.executor import is_dry_run
from judgekit.runs.ray.worker import Job, packed

if TYPE_CHECKING:
    from judgekit.runs.ray.cluster import Pool, Seat

_QUESTIONS_PER_GPU = 32
"""Enough that a worker has its next batch waiting while one runs."""


@contextmanager
def on_ray(judges: Sequence[Judge], address: str | None = None) -> Iterator[list[Judge]]:
    """Judges that forward to workers, which last as long as the block.

    Without an address, Ray joins the cluster that `RAY_ADDRESS` names or that runs on this
    machine, and otherwise starts one of its own.
    """
    settings = [_settings(judge) for judge in judges]
    # A batch is the provider's work, and only this machine's cache can resume it.
    spread = [each for each in settings if not any(member.batch for member in members_of(each))]
    if not spread or is_dry_run():
        yield list(judges)
        return
    require_extra("ray", needed_by='The executor "ray"')
    from judgekit.runs.ray.cluster import connect

    with connect(address, use_gpus=any(map(_uses_gpu, spread))) as pool:
        yield [
            RemoteJudge(judge, each, pool) if each in spread else judge
            for judge, each in zip(judges, settings, strict=True)
        ]


class RemoteJudge:
    """Has the name, settings and fingerprints of the judge. Its model is never loaded here."""

    is_remote = True
    """It forwards a whole metric, so a trajectory travels once however many units it has."""

    def __init__(self, judge: Judge, settings: Settings, pool: Pool) -> None:
        self.name = judge.name
        self.settings = settings
        # Calls to a provider stay within the run's own concurrency.
        self.concurrency = pool.size * _QUESTIONS_PER_GPU if _uses_gpu(settings) else 1
        self._judge = judge
        self._pool = pool
        self._share = pickle.dumps(for_one_of(pool.size, settings))
        self._reported: dict[str, Fingerprint] = {}
        self._most_refusals = 0
        self._most_refused: Seat | None = None
        self._warned: set[str] = set()

    @property
    def own_settings(self) -> Settings:
        return self.settings

    def shared_work(self, request: Request) -> Hashable | None:
        return shared_work(self._judge, request)

    def fingerprint(self, metric: Metric) -> Fingerprint:
        return self._reported.get(metric.name) or self._judge.fingerprint(metric)

    async def aclose(self) -> None:
        await self._pool.rest()

    async def rate(self, request: Request) -> Judgment:
        known, view = self.fingerprint(request.metric), request.view
        job = Job(
            settings=self._share,
            trajectory=packed(view),
            question={name: value for name, value in vars(request).items() if name != "view"},
            fingerprint=known,
            most_in_flight=max(most_in_flight.get() / self._pool.size, 1),
        )
        result, seat = await self._pool.perform(job, view)
        if _refusals(result.fingerprint or known) < self._most_refusals:
            # Another worker has since met a refusal, and a run is to end with one fingerprint.
            result, seat = await self._pool.perform(job, view, preferred=self._most_refused)
        if isinstance(result.response, JudgekitError):
            raise result.response
        if result.response.status == "ok" or result.response.parts:
            # The row reads it next, and so carries the fingerprint that really made it.
            self._reported[request.metric.name] = used = result.fingerprint or known
            if (refusals := _refusals(used)) > self._most_refusals:
                self._most_refusals, self._most_refused = refusals, seat
        for message in result.warnings:
            if message not in self._warned:
                self._warned.add(message)
                warn(message)
        return result.response


def for_one_of(workers: int, settings: Settings) -> Settings:
    """The settings from which each worker builds the judge."""
    if isinstance(settings, PanelSettings):
        members = tuple(for_one_of(workers, member) for member in settings.members)
        return settings.model_copy(update={"members": members})
    if settings.model == RULES:
        return settings
    return load_model(settings).settings_for_workers(workers)


def _settings(judge: Judge) -> Settings:
    if settings := own_settings(judge):
        return settings
    raise InputError(
        f"Ray's workers build each judge from its settings, and {judge.name} is an object of "
        'your own. Run it with the executor "local".'
    )


def _uses_gpu(settings: Settings) -> bool:
    return any(model.uses_gpu for model in models_of(settings))


def _refusals(fingerprint: Fingerprint) -> int:
    return len(fingerprint.refused) + sum(map(_refusals, fingerprint.members))
