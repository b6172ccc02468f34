"""The stages of an escalation: each judge's confidence and threshold, and who decides each case."""

import math
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Annotated, Any, Literal, NamedTuple, Self
from urllib.parse import quote

from pydantic import Field

from judgekit.errors import InputError, warn
from judgekit.files.models import StrictModel, Versioned
from judgekit.judges.protocol import Fingerprint, Judge, for_metrics
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import (
    Item,
    call_status,
    counted_call,
    grouped,
    item_of,
    pooled,
    raters,
    scores_by_item,
    split_calls,
)
from judgekit.ratings.rows import Rating, Status
from judgekit.recalibration.labels import subject_of
from judgekit.runs.folder import Run
from judgekit.runs.log import latest_rows
from judgekit.runs.score import score
from judgekit.runs.task import RATINGS, Task, plan
from judgekit.stats.conformal import Step, fewest_trials, loosest, walk
from judgekit.stats.means import scenario_weights
from judgekit.trajectory.models import Trajectory

_ROUNDING = 1e-9

Decider = Literal["cheap", "stronger", "people", "waiting", "not_applicable"]

RATER = "escalation"
"""Of every merged row. Under its own name, a judge would get a mean of its easy cases alone."""


class Case(NamedTuple):
    """One trajectory on one metric, as one judge saw it."""

    rows: list[Rating]
    """Of the call that counts: one row, or one for each agent."""
    score: float | None
    confidence: float | None

    @property
    def status(self) -> Status:
        return call_status(self.rows)

    def reaches(self, threshold: float | None) -> bool:
        if self.confidence is None or threshold is None:
            return False
        return self.confidence >= threshold


def cases(rows: Sequence[Rating], tolerance: float) -> dict[Item, Case]:
    """From one judge's rows for one metric."""
    return {item: _case(own, tolerance) for item, own in grouped(rows, item_of).items()}


class Scorer(StrictModel):
    """All that decides a judge's confidence on one metric."""

    judge: str
    fingerprint: Fingerprint
    repeats: int = Field(ge=1)

    @classmethod
    def of(cls, run: Run, metric: Metric) -> Self:
        """That of a run's one judge."""
        [name] = run.judges
        return cls(judge=name, fingerprint=run.fingerprint(name, metric.name), repeats=run.repeats)

    def require_same(self, other: "Scorer") -> None:
        changes = self.fingerprint.changes_to(other.fingerprint)
        if self.repeats != other.repeats:
            changes.append(f"repeats was {self.repeats} and is {other.repeats}")
        if changes:
            raise InputError(
                f"The threshold of {self.judge} on {self.fingerprint.metric.get('name')} does not "
                f"hold for this judge: {'; '.join(changes)}. Use the same judge, or fit new "
                "thresholds on labels."
            )

    def as_asked(self, fingerprint: Fingerprint) -> Self:
        """With this fingerprint, as it was before the model refused any setting."""
        return self.model_copy(update={"fingerprint": fingerprint.as_asked()})


class Stage(StrictModel):
    scorer: Scorer
    threshold: float | None = Field(ge=0, le=1)
    """The least confidence that is accepted. None accepts nothing."""
    steps: tuple[Step, ...]
    """Empty where the labels were too few to test any threshold."""


class Promise(StrictModel):
    """Of the scores that a stage accepts, at most this share is further than this from people's."""

    max_disagreement: float = Field(default=0.1, gt=0, lt=1)
    tolerance: float = Field(default=0.5, ge=0)
    stage_confidence_level: float = Field(gt=0, lt=1)

    @property
    def fewest_scenarios(self) -> float:
        return fewest_trials(self.max_disagreement, self.stage_confidence_level)


class StoredThresholds(Versioned):
    promise: Promise
    stages: dict[str, Annotated[tuple[Stage, ...], Field(min_length=1, max_length=2)]]
    """By metric: the cheap judge's, and then the stronger judge's if it was measured."""


class Cascade:
    """One metric on its way through the stages."""

    def __init__(
        self,
        run: Run,
        metric: Metric,
        promise: Promise,
        stored: StoredThresholds | None,
        rows: tuple[Sequence[Rating], Sequence[Rating], Sequence[Rating]],
    ) -> None:
        """`rows` are the cheap judge's, the labels drawn at random, and those from the queue."""
        ratings, drawn, queued = ([r for r in own if r.metric == metric.name] for own in rows)
        self.metric, self._run, self._promise = metric, run, promise
        self._labels, self._people = grouped(drawn + queued, item_of), _means(drawn + queued)
        self._cheap = cheap = cases(ratings, promise.tolerance)
        _require_confidence(cheap, "Score the run again with --repeats 3, which keeps its ratings.")
        self.stronger: dict[Item, Case] = {}
        applies = {item: case for item, case in cheap.items() if case.status != "not_applicable"}
        self._drawn = {} if stored else _means(drawn)
        """The labels that thresholds are fitted on."""
        sample = [item for item in self._drawn if item in applies]
        weights = scenario_weights([cheap[item].rows[0].cluster for item in sample])
        self._weights = dict(zip(sample, weights, strict=True))
        if stored:
            self.stages = list(stored.stages[metric.name])
            self.stages[0].scorer.require_same(Scorer.of(run, metric))
        else:
            self.stages = [self._fit(run, {item: cheap[item] for item in sample})]
        unsure = [at for at, case in applies.items() if not case.reaches(self.stages[0].threshold)]
        self._unsure_sample = [item for item in unsure if item in self._weights]
        self._unlabelled = [item for item in unsure if item not in self._people]

    def is_worth_asking(self, judge: Judge) -> bool:
        """Whether this stronger judge has a threshold, or has enough labels to earn one."""
        if self.stages[1:] and self.stages[1].threshold is not None:
            # Another judge than the threshold's is refused before it is paid for.
            now = for_metrics(judge, [self.metric]).fingerprint(self.metric)
            scorer = self.stages[1].scorer
            scorer.as_asked(scorer.fingerprint).require_same(scorer.as_asked(now))
            return True
        fewest = self._promise.fewest_scenarios
        is_enough = sum(self._weights[item] for item in self._unsure_sample) >= fewest
        if self._unlabelled and not is_enough:
            warn(
                f"{judge.name} is not asked about {self.metric.name}, where it has no threshold. "
                f"To earn one, it needs labels worth {math.ceil(fewest)} scenarios among the cases "
                "that are passed on."
            )
        return bool(is_enough)

    def most_tasks(self, judge: Judge, repeats: int) -> Iterator[Task[Any]]:
        """All that `hand_over` may ask."""
        repeats = self.stages[1].scorer.repeats if self.stages[1:] else repeats
        asked = self._trajectories({*self._unsure_sample, *self._unlabelled})
        yield from plan(asked, [for_metrics(judge, [self.metric])], [self.metric], repeats)

    def hand_over(self, judge: Judge, repeats: int, out: Path, **pace: Any) -> None:
        """The labelled cases come first, so that a judge that earns no threshold costs no more."""
        folder = out / f"stronger-{quote(self.metric.name, safe='')}"
        rubric = self._run.rubric.only([self.metric.name])

        def scored(items: Sequence[Item], repeats: int) -> Run:
            # A run drops no score, and new labels may have moved the threshold since the last call.
            stored = latest_rows(folder / RATINGS, Rating)
            kept = (item_of(row) for row in stored if row.status != "failed")
            asked = self._trajectories({*items, *kept})
            run = score(asked, judge=judge, out=folder, rubric=rubric, repeats=repeats, **pace)
            found = cases(run.ratings(), self._promise.tolerance)
            self.stronger |= {item: found[item] for item in items}
            return run

        if self._unsure_sample:
            run = scored(self._unsure_sample, repeats)
            _require_confidence(self.stronger, "Add --repeats 3. The calls made so far are kept.")
            self.stages.append(self._fit(run, self.stronger))
        stage = self.stages[1]
        if stage.threshold is not None and self._unlabelled:
            run = scored(self._unlabelled, stage.scorer.repeats)
            # A model refuses a setting only when called.
            stage.scorer.require_same(Scorer.of(run, self.metric))

    def merged(self) -> list[tuple[Decider, Rating]]:
        return [self._decide(item, case) for item, case in self._cheap.items()]

    def _trajectories(self, items: Collection[Item]) -> list[Trajectory]:
        return [one for one in self._run.trajectories() if (one.system, one.id, None) in items]

    def _fit(self, run: Run, labelled: Mapping[Item, Case]) -> Stage:
        scored = [
            (item, case.confidence, case.score)
            for item, case in labelled.items()
            if case.confidence is not None and case.score is not None
            if not any(row.tuned_on for row in case.rows)  # A judge errs less where it has learned.
        ]
        promise = self._promise
        steps = walk(
            [confidence for _, confidence, _ in scored],
            [not _agree(score, self._drawn[item], promise.tolerance) for item, _, score in scored],
            [self._weights[item] for item, _, _ in scored],
            max_disagreement=promise.max_disagreement,
            confidence_level=promise.stage_confidence_level,
        )
        scorer = Scorer.of(run, self.metric)
        return Stage(scorer=scorer, threshold=loosest(steps), steps=tuple(steps))

    def _decide(self, item: Item, case: Case) -> tuple[Decider, Rating]:
        labels = grouped(self._labels.get(item, ()), lambda row: row.status)
        if item in self._people:
            return "people", _row(case, "people", labels["ok"], score=self._people[item])
        if case.status == "not_applicable":
            moot = {"status": "not_applicable", "error": case.rows[0].error}
            return "not_applicable", _row(case, "cheap", case.rows, **moot)
        if case.reaches(self.stages[0].threshold):
            return "cheap", _row(case, "cheap", case.rows, score=case.score)
        if (second := self.stronger.get(item)) and second.reaches(self.stages[1].threshold):
            return "stronger", _row(case, "stronger", second.rows, score=second.score)
        if unsure := labels.get("not_applicable"):
            cause = "no judge was sure, and people cannot tell"
            return "people", _row(case, "people", unsure, status="not_applicable", error=cause)
        return "waiting", _row(case, "waiting", [], status="failed", error="waits for a label")


def _require_confidence(found: Mapping[Item, Case], fix: str) -> None:
    scored = [case for case in found.values() if case.score is not None]
    if scored and all(case.confidence is None for case in scored):
        row = scored[0].rows[0]
        raise InputError(
            f"There is no telling how sure {row.rater} is on {row.metric}: its ratings have "
            f"neither probabilities nor repeats. {fix}"
        )


def _agree(one: float, other: float, tolerance: float) -> bool:
    return abs(one - other) <= tolerance + _ROUNDING


def _case(rows: list[Rating], tolerance: float) -> Case:
    calls = split_calls(rows)
    call = counted_call(calls)
    if not (scores := scores_by_item(rows).get(item_of(rows[0]))):
        return Case(rows=call, score=None, confidence=None)
    score, *repeated = scores
    masses = [_mass_near_score(row, tolerance) for row in call if row.score is not None]
    known = [mass for mass in masses if mass is not None]
    confidence = None
    if len(known) == len(masses):
        confidence = min(known)  # A mean of agents is as doubtful as the most doubtful of them.
    elif len(calls) > 1:  # A repeat that failed confirms nothing.
        confidence = sum(_agree(score, other, tolerance) for other in repeated) / (len(calls) - 1)
    return Case(rows=call, score=score, confidence=confidence)


def _mass_near_score(row: Rating, tolerance: float) -> float | None:
    if not row.distribution or row.score is None:
        return None
    try:
        near = [p for at, p in row.distribution.items() if _agree(float(at), row.score, tolerance)]
    except ValueError:
        raise InputError(
            f"The distribution that {row.rater} gives {row.trajectory!r} on {row.metric} has a "
            "key that is no number. Its keys must be values of the scale."
        ) from None
    return round(sum(near), 9)


def _means(labels: Sequence[Rating]) -> Mapping[Item, float]:
    """Over each trajectory's raters."""
    return {item: fmean(scores) for item, scores in pooled(raters(labels)).items()}


def _row(case: Case, decider: Decider, basis: Sequence[Rating], **outcome: Any) -> Rating:
    names = ", ".join(dict.fromkeys(row.rater for row in basis))
    sources = {row.source for row in basis}
    if len(basis) == 1:
        outcome |= {"reasoning": basis[0].reasoning, "evidence": basis[0].evidence}
    return Rating(
        **subject_of([*case.rows, *basis]) | outcome,
        metric=case.rows[0].metric,
        rater=RATER,
        method=f"{decider}: {names}" if names else decider,
        source=sources.pop() if len(sources) == 1 else None,
    )
