"""The second stage: a stronger judge scores what the cheap one passed on, in a run per metric."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from judgekit.calibration.calls import Item, item_of
from judgekit.errors import warn
from judgekit.judges.protocol import Judge, for_metrics
from judgekit.ratings.row import Rating
from judgekit.recalibration.escalation.confidence import Case, cases, require_confidence
from judgekit.recalibration.escalation.merge import Cascade
from judgekit.recalibration.escalation.thresholds import Promise, Scorer, fit_stage
from judgekit.rubric import Metric, Rubric
from judgekit.runs.folder import RATINGS
from judgekit.runs.forecast import rehearse
from judgekit.runs.log import latest_rows
from judgekit.runs.scheduler import Progress
from judgekit.runs.score import score
from judgekit.runs.task import plan
from judgekit.trajectory.models import Trajectory


@dataclass(frozen=True, kw_only=True)
class Stronger:
    judge: Judge
    rubric: Rubric
    trajectories: Mapping[Item, Trajectory]
    out: Path
    promise: Promise
    repeats: int
    concurrency: int
    progress: Progress | None

    def take_over(self, cascades: Sequence[Cascade]) -> None:
        """The labelled cases come first, so that a judge that earns no threshold costs no more."""
        for cascade in self._worth_asking(cascades):
            metric = cascade.metric
            if sample := cascade.sample_passed_on():
                scorer, found = self._score(metric, sample, self.repeats)
                require_confidence(found, "Add --repeats 3. The calls made so far are kept.")
                cascade.stages.append(fit_stage(scorer, found, sample, self.promise))
                cascade.stronger |= found
            stage = cascade.stages[1]
            if stage.threshold is not None and (items := cascade.unlabelled()):
                scorer, found = self._score(metric, items, stage.scorer.repeats)
                stage.scorer.require_same(scorer)  # A model refuses a setting only when called.
                cascade.stronger |= found

    def rehearse(self, cascades: Sequence[Cascade]) -> None:
        for cascade in self._worth_asking(cascades):
            judges = [for_metrics(self.judge, [cascade.metric])]
            items = [*cascade.sample_passed_on(), *cascade.unlabelled()]
            repeats = cascade.stages[1].scorer.repeats if cascade.stages[1:] else self.repeats
            asked = (self.trajectories[item] for item in items)
            rehearse(plan(asked, judges, [cascade.metric], repeats), judges)

    def _worth_asking(self, cascades: Sequence[Cascade]) -> list[Cascade]:
        """Those where this judge has a threshold, or has enough labels to earn one."""
        worth = []
        for cascade in cascades:
            labelled = sum(label.weight for label in cascade.sample_passed_on().values())
            if cascade.stages[1:] and cascade.stages[1].threshold is not None:
                self._require_fitted(cascade.metric, cascade.stages[1].scorer)
                worth.append(cascade)
            elif labelled >= self.promise.fewest_scenarios:
                worth.append(cascade)
            elif cascade.unlabelled():
                warn(
                    f"{self.judge.name} is not asked about {cascade.metric.name}, where it has no "
                    "threshold. To earn one, it needs labels worth "
                    f"{math.ceil(self.promise.fewest_scenarios)} scenarios among the cases that "
                    "are passed on."
                )
        return worth

    def _require_fitted(self, metric: Metric, scorer: Scorer) -> None:
        """Refuse another judge than the threshold's before it is paid for."""
        before, now = (
            scorer.model_copy(update={"fingerprint": fingerprint.as_asked()})
            for fingerprint in (
                scorer.fingerprint,
                for_metrics(self.judge, [metric]).fingerprint(metric),
            )
        )
        before.require_same(now)

    def _score(
        self, metric: Metric, items: Collection[Item], repeats: int
    ) -> tuple[Scorer, dict[Item, Case]]:
        folder = self.out / f"stronger-{quote(metric.name, safe='')}"
        # A run drops no score, and new labels may have moved the threshold since the last call.
        stored = latest_rows(folder / RATINGS, Rating)
        wanted = {*items, *(item_of(row) for row in stored if row.status != "failed")}
        run = score(
            [trajectory for item, trajectory in self.trajectories.items() if item in wanted],
            judge=self.judge,
            out=folder,
            rubric=self.rubric.only([metric.name]),
            repeats=repeats,
            concurrency=self.concurrency,
            progress=self.progress,
        )
        found = cases(run.ratings(), self.promise.tolerance)
        scorer = Scorer(
            judge=self.judge.name,
            fingerprint=run.fingerprint(self.judge.name, metric.name),
            repeats=repeats,
        )
        return scorer, {item: found[item] for item in items}
