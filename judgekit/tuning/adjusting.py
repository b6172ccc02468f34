"""The ways to improve a given judge on one question, each measured on folds that it never saw."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from statistics import fmean
from typing import Any

import numpy as np

from judgekit.judges.checklist import rate
from judgekit.judges.load import own_settings
from judgekit.judges.panel import chances, sureness
from judgekit.judges.protocol import Judge, rate_units
from judgekit.judges.tuned import corrected, guided
from judgekit.llm.adjustment import Adjustment
from judgekit.llm.model import models_of
from judgekit.metrics.checklist import WorkedExample
from judgekit.metrics.kind import MetricKind
from judgekit.ratings.calls import grouped
from judgekit.runs.executor import DryRunStop, ask_each
from judgekit.stats.regression import rising_curve
from judgekit.trajectory.models import View
from judgekit.tuning.choosing import Candidate, agreement, answered, choose, sample_of
from judgekit.tuning.guidance import LONGEST_WORDING, case_text, reworded, worked_examples
from judgekit.tuning.lessons import Answers, Example, Lesson

FITTED = "fitted model"

_SOURCES = 2
"""How many folds guidance is drawn from. Each costs up to three passes over the other folds."""
_PASSED_ON = np.linspace(0.05, 0.95, 10)
"""The shares of its questions that a fitted model may pass on."""
_ROUNDS = 5
_LEAST_CHANCE = 1e-12


class Search:
    """Tries a judge on one lesson. `pace` is the executor's concurrency and progress."""

    def __init__(self, judge: Judge, lesson: Lesson, **pace: Any) -> None:
        self._judge, self._lesson, self._kind, self._pace = judge, lesson, lesson.kind, pace
        self._models = models_of(settings) if (settings := own_settings(judge)) else []
        self._writer = next((model for model in self._models if model.writes), None)
        metric, criterion = lesson.metric, lesson.criterion
        asked = next((one for one in metric.checklist if one.name == criterion), metric)
        self._unchanged = Adjustment(
            metric=metric.name,
            criterion=criterion,
            overall=bool(metric.checklist and not criterion),
            learned_for=asked.question,
        )

    def ask(self, source: int | None = None, **guidance: object) -> Answers:
        """The judge's checked answers, but for the fold that is the `source` of the guidance."""
        adjustment, found = self._unchanged.model_copy(update=guidance), Answers()
        examples = [one for one in self._lesson.examples if one.fold != source]
        calls = grouped(examples, lambda one: one.request.view)  # As in a run, units share calls.

        async def call(view: View) -> None:
            requests = [guided(one.request, adjustment) for one in calls[view]]
            if requests[0].unit:
                given = await rate_units(self._judge, requests)
            else:
                given = [await rate(self._judge, one) for one in requests]
            found.update(zip(calls[view], given, strict=True))

        ask_each(list(calls), call, judge=self._judge, **self._pace)
        return {one: found[one] for one in examples}

    def candidates(
        self, untuned: Answers, model: str | None = None, fitted: Answers | None = None
    ) -> Iterator[Candidate]:
        """Those that need no call come first, so that a spent budget leaves the best so far.

        `fitted` are the answers of the fitted `model`, if there is one.
        """
        kind, plain = self._kind, Candidate("", self._unchanged, untuned)
        free = _corrections(kind, plain, None, untuned)
        best = baseline = max([plain, *free], key=lambda one: agreement(kind, one.answers))
        if fitted:
            yield plain.then(FITTED, fitted, fitted=model)
        yield from free
        yield from _cascades(kind, best, model, fitted or {})

        def tried(name: str, source: int, **guidance: object) -> Candidate | None:
            """Every later call pays for guidance, so it must clearly beat what is free."""
            # The fold that the guidance came from can show no gain from it.
            trial = plain.then(name, untuned | self.ask(source, **guidance), **guidance)
            after = _corrections(kind, trial, source, (free or [plain])[0].answers)
            return choose(kind, baseline.answers, [trial, *after])

        def trials(source: int, cases: Sequence[WorkedExample]) -> Iterator[Candidate | None]:
            yield (shown := tried("examples", source, examples=cases))
            if wording := self._reworded(cases):
                yield (told := tried("rewording", source, instructions=wording))
                if shown and told:
                    yield tried("examples, rewording", source, examples=cases, instructions=wording)

        for source, cases in self._sources(_mistakes(kind, answered(untuned))):
            for found in filter(None, trials(source, cases)):
                yield found
                if agreement(kind, found.answers) > agreement(kind, best.answers):
                    yield from _cascades(kind, best := found, model, fitted or {})

    def count_calls(self) -> None:
        """In a dry run, the most that is asked: as if the longest cases were its mistakes."""
        with suppress(DryRunStop):
            self.ask()
        longest = sorted(self._lesson.examples, key=lambda one: -len(case_text(one.request)))
        for source, cases in self._sources(longest):
            shown: dict[str, object] = {"examples": cases}
            told: dict[str, object] = {
                "instructions": "word " * (LONGEST_WORDING // 5) + str(source)
            }
            for guidance in [shown, told, shown | told] if self._writer else [shown]:
                with suppress(DryRunStop):
                    self.ask(source, **guidance)
            with suppress(DryRunStop):
                self._reworded(cases)

    def _reworded(self, cases: Sequence[WorkedExample]) -> str:
        question = self._unchanged.learned_for
        return reworded(self._lesson, question, cases, self._writer) if self._writer else ""

    def _sources(self, mistakes: Sequence[Example]) -> list[tuple[int, tuple[WorkedExample, ...]]]:
        """The folds with the most to show, each with its cases.

        Code reads no guidance, and the score of a whole checklist answers none of its questions.
        """
        if not self._models or self._unchanged.overall:
            return []
        folds = sorted(grouped(mistakes, lambda one: one.fold).items())
        found = [(fold, worked_examples(self._kind, own, self._models)) for fold, own in folds]
        return sorted((one for one in found if one[1]), key=lambda one: -len(one[1]))[:_SOURCES]


def _mistakes(kind: MetricKind, answers: Answers) -> list[Example]:
    """The gravest first, and so those on which people agree."""
    if not (examples := list(answers)):
        return []
    gaps = kind.disagreement(sample_of(kind, answers))
    return [examples[at] for at in np.argsort(-gaps, kind="stable") if gaps[at] > 0.5]


def _corrections(
    kind: MetricKind, base: Candidate, source: int | None, kept: Answers
) -> list[Candidate]:
    """With thresholds or a curve, if its answers allow one. The fold `source` has `kept`."""
    own = answered(base.answers, source)
    if not (whole := _correction(kind, own)):
        return []

    @cache
    def without(fold: int) -> Adjustment:
        return base.adjustment.model_copy(update=_correction(kind, answered(own, fold)))

    answers = {
        one: kept[one] if one.fold == source else corrected(given, without(one.fold), kind)
        for one, given in base.answers.items()
    }
    return [base.then("curve" if "curve" in whole else "threshold", answers, **whole)]


def _correction(kind: MetricKind, answers: Answers) -> dict[str, object]:
    if answers and kind.ordered and kind.span > 1:
        scores = np.array([given.score for given in answers.values()], float)
        means = np.array([fmean(one.labels) for one in answers])
        knots = rising_curve(scores, means, np.array([one.weight for one in answers]))
        return {"curve": tuple((at, min(max(to, kind.min), kind.max)) for at, to in knots)}
    weighed = {one: given for one, given in answers.items() if chances(given)}
    return {"thresholds": _thresholds(kind, weighed)} if weighed else {}


def _thresholds(kind: MetricKind, answers: Answers) -> dict[str, float]:
    """Those at which the judge gives each answer as often as people do.

    That rests on all the labels, where the cut with the best agreement rests on a few beside it.
    """
    table = [[chances(given).get(name, 0) for name in kind.options] for given in answers.values()]
    logs = np.log(np.maximum(table, _LEAST_CHANCE))
    weights = np.array([one.weight for one in answers])
    shares = [[one.labels.count(n) / len(one.labels) for n in kind.values] for one in answers]
    wanted, bars = weights @ np.array(shares), np.zeros(len(kind.options))
    for option in list(range(len(bars))) * _ROUNDS:
        rival = np.delete(logs - bars, option, axis=1).max(axis=1)
        leads, place = np.unique((logs[:, option] - rival).round(6), return_inverse=True)
        cuts = np.concatenate([leads[:1] - 1, (leads[1:] + leads[:-1]) / 2, leads[-1:] + 1])
        above = weights.sum() - np.append(0, np.bincount(place, weights).cumsum())
        bars[option] = cuts[abs(above - wanted[option]).argmin()]
    thresholds = np.exp(bars - np.logaddexp.reduce(bars)).clip(_LEAST_CHANCE**2, 1)
    return dict(zip(kind.options, thresholds.tolist(), strict=True))


def _cascades(
    kind: MetricKind, costly: Candidate, model: str | None, cheap: Answers
) -> Iterator[Candidate]:
    """The fitted model where it is sure. Of levels that agree alike, the one that asks least."""
    if not any(sure := list(map(sureness, cheap.values()))):
        return
    mixed = {
        level: costly.answers | {one: own for one, own in cheap.items() if sureness(own) >= level}
        for level in np.unique(np.quantile(sure, _PASSED_ON)).tolist()
    }

    @cache
    def without(fold: int | None) -> float:
        return float(max(mixed, key=lambda level: agreement(kind, mixed[level], fold)))

    answers = {one: mixed[without(one.fold)][one] for one in cheap}
    yield costly.then("cascade", answers, fitted=model, sure=without(None))
