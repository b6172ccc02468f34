"""A judge with what `tune` learned: more to read before it answers, and a correction after."""

import json
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from functools import cache
from typing import Self

from judgekit.errors import InputError
from judgekit.files.models import digest
from judgekit.judges.checklist import rate, takes_units
from judgekit.judges.panel import ask, chances, in_turn
from judgekit.judges.protocol import (
    Choice,
    Closable,
    Fingerprint,
    Judge,
    Judgment,
    PairJudge,
    PairRequest,
    Request,
    for_metrics,
    shared_work,
)
from judgekit.llm.adjustment import Adjustment
from judgekit.llm.settings import Settings
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.rubric import Metric

_ABOUT = "On the question {question}: {instructions}"


class TunedJudge:
    """Applies `settings.tuned` around the plain judge. Choices between pairs are not tuned."""

    def __init__(self, settings: Settings, judge: PairJudge, load: Callable[[str], Judge]) -> None:
        """`load` builds a fitted model from its name."""
        self.settings, self.name = settings, judge.name
        self.concurrency = getattr(judge, "concurrency", 0)
        self._plain, self._load = judge, cache(load)
        # A checklist's score is made of its criteria's answers, so they are adjusted further in.
        wholes = {one.metric for one in settings.tuned if one.overall}
        outer = (one for one in settings.tuned if one.overall or one.metric not in wholes)
        self._latest = {one.key: one for one in outer}
        earlier = tuple(one for one in settings.tuned if one is not self._latest.get(one.key))
        if earlier:
            judge = TunedJudge(settings.model_copy(update={"tuned": earlier}), judge, self._load)
        self._judge = judge
        self._fitted = {
            one.fitted: self._load(one.fitted) for one in self._latest.values() if one.fitted
        }

    @property
    def own_settings(self) -> Settings:
        return self.settings

    def by_unit(self, metric: Metric) -> bool:
        return (metric.name, "") not in self._latest and takes_units(self._judge, metric)

    def for_metrics(self, metrics: Sequence[Metric]) -> Self:
        for metric in metrics:
            for one in self.settings.tuned:
                if one.metric == metric.name and (misfit := _misfit(one, metric)):
                    raise InputError(
                        f"{self.name} was tuned for another {metric.name} than this rubric's: "
                        f"{misfit}. Use the rubric that it was tuned with, or tune it again."
                    )
                if one.metric == metric.name and one.fitted:
                    for_metrics(self._load(one.fitted), [metric])
        if (bound := for_metrics(self._plain, metrics)) is self._plain:
            return self
        return type(self)(getattr(bound, "settings", self.settings), bound, self._load)

    def fingerprint(self, metric: Metric) -> Fingerprint:
        """A fitted model counts by its own fingerprint, so that its file may move."""
        before = self._judge.fingerprint(metric)
        own = [
            one.model_dump(mode="json", exclude={"learned_for"})
            | {"fitted": one.fitted and self._fitted[one.fitted].fingerprint(metric).digest}
            for key, one in sorted(self._latest.items())
            if one.metric == metric.name
        ]
        mark = {"tuned": digest([before.settings.get("tuned"), _ABOUT, own])}
        return before.model_copy(update={"settings": before.settings | mark}) if own else before

    def pair_fingerprint(self, metric: Metric) -> Fingerprint:
        return self._plain.pair_fingerprint(metric)

    def shared_work(self, request: Request) -> Hashable | None:
        return shared_work(self._plain, request)

    async def rate(self, request: Request) -> Judgment:
        return (await self.rate_units([request]))[0]

    async def rate_units(self, requests: Sequence[Request]) -> list[Judgment]:
        # Where no fitted model answers, nothing is sure enough. One that stands alone always is.
        sure = [(one.sure or 0) if one.fitted else 1 for one in map(self._adjustment, requests)]
        # A fitted model fails only on what it can never answer, which is the judge's to take.
        stages = [self._ask_fitted, self._ask_judge]
        return await in_turn(stages, requests, sure, past_failures=True)

    async def choose(self, request: PairRequest) -> Choice:
        return await self._plain.choose(request)

    async def aclose(self) -> None:
        for judge in (self._judge, *self._fitted.values()):
            if isinstance(judge, Closable):
                await judge.aclose()

    def _adjustment(self, request: Request) -> Adjustment:
        metric = request.metric
        part = "" if metric.checklist else (request.criterion or metric).name
        return self._latest.get((metric.name, part), _NONE)

    async def _ask_fitted(self, requests: Sequence[Request]) -> list[Judgment]:
        answers: dict[int, Judgment] = {}
        for name, model in self._fitted.items():
            own = [one for one in requests if self._adjustment(one).fitted == name]
            answers |= dict(zip(map(id, own), await ask(model, own), strict=True))
        return [answers.get(id(one), _UNANSWERED) for one in requests]

    async def _ask_judge(self, requests: Sequence[Request]) -> list[Judgment]:
        adjustments = list(map(self._adjustment, requests))
        if adjustments[0].overall:
            answers = [await rate(self._judge, request) for request in requests]
            if adjustments[0].fitted:  # The units of the hard cases would stand for all.
                answers = [replace(one, parts=(), units=None) for one in answers]
        else:
            answers = await ask(self._judge, list(map(guided, requests, adjustments)))
        return list(map(corrected, answers, adjustments, (one.metric.scale for one in requests)))


_NONE = Adjustment(metric="none")
_UNANSWERED = Judgment.failed("no model was fitted to this question")


def guided(request: Request, adjustment: Adjustment) -> Request:
    """With the further instructions and examples, where a rubric's own would stand."""
    metric, told = request.metric, adjustment.instructions
    if not (told or adjustment.examples):
        return request
    if told and adjustment.criterion and request.criterion:  # Other criteria share its call.
        question = json.dumps(" ".join(request.criterion.question.split()), ensure_ascii=False)
        told = _ABOUT.format(question=question, instructions=told)
    additions = {
        "instructions": f"{metric.instructions}\n{told}".strip(),
        "examples": (*metric.examples, *adjustment.examples),
    }
    return replace(request, metric=metric.model_copy(update=additions))


def corrected(judgment: Judgment, adjustment: Adjustment, kind: MetricKind) -> Judgment:
    """By the curve or the thresholds. An answer without probabilities passes the thresholds by."""
    if adjustment.curve and judgment.score is not None:
        import numpy as np

        score = float(np.interp(judgment.score, *np.array(adjustment.curve).T))
        return replace(judgment, score=score, method="curve", distribution=None)
    given = chances(judgment)
    multiples = {name: given.get(name, 0) / least for name, least in adjustment.thresholds.items()}
    if not (total := sum(multiples.values())):
        return judgment
    # Rescaled, so that the answer is the likeliest for whoever reads the probabilities.
    shares = {name: multiple / total for name, multiple in multiples.items()}
    answer = kind.answer(kind.options[max(shares, key=shares.__getitem__)])
    return replace(
        judgment,
        score=answer.score,
        label=answer.label,
        method="threshold",
        distribution=judgment.distribution and shares,
        probability=shares.get("yes") if judgment.probability is not None else None,
    )


def _misfit(adjustment: Adjustment, metric: Metric) -> str | None:
    name, thresholds = adjustment.key[1], adjustment.thresholds
    asked = {one.name: (one.question, metric.kind_of(one)) for one in metric.criteria}
    if metric.checklist:
        asked[""] = metric.question, metric.scale
    if name not in asked:
        return f"it has no criterion {name!r}" if name else "it has no checklist"
    question, kind = asked[name]
    if adjustment.learned_for.split() not in ([], question.split()):
        return f"the question was {adjustment.learned_for!r}"
    is_off = (
        any(kind.option(one.answer) is None for one in adjustment.examples)
        or (thresholds and thresholds.keys() != kind.options.keys())
        or any(score not in kind for _, score in adjustment.curve)
    )
    return f"its answers were not {', '.join(kind.options)}" if is_off else None
