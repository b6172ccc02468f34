"""The thresholds of an escalation: fitted on labels, stored as JSON, and bound to the judges."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from judgekit.calibration.calls import Item
from judgekit.errors import InputError
from judgekit.files import (
    PathLike,
    StrictModel,
    Versioned,
    read_model,
)
from judgekit.judges.fingerprint import Fingerprint
from judgekit.recalibration.escalation.confidence import Case, agree
from judgekit.stats.escalation import Step, fewest_trials, loosest, scenario_weights, walk

THRESHOLDS_FILE = "thresholds.json"


class Scorer(StrictModel):
    """All that decides a judge's confidence on one metric."""

    judge: str
    fingerprint: Fingerprint
    repeats: int = Field(ge=1)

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


class Thresholds(Versioned):
    promise: Promise
    stages: dict[str, Annotated[tuple[Stage, ...], Field(min_length=1, max_length=2)]]
    """By metric: the cheap judge's, and then the stronger judge's if it was measured."""


def load_thresholds(path: PathLike) -> Thresholds:
    return read_model(Thresholds, path)


@dataclass(frozen=True, kw_only=True)
class Label:
    score: float
    weight: float
    """Its share of its scenario's labelled trajectories."""


def weighted_labels(scores: Mapping[Item, float], found: Mapping[Item, Case]) -> dict[Item, Label]:
    """The labels of the trajectories to which the metric applies."""
    items = [item for item in scores if found[item].status != "not_applicable"]
    weights = scenario_weights([found[item].rows[0].cluster for item in items])
    return {
        item: Label(score=scores[item], weight=weight)
        for item, weight in zip(items, weights, strict=True)
    }


def fit_stage(
    scorer: Scorer, found: Mapping[Item, Case], labels: Mapping[Item, Label], promise: Promise
) -> Stage:
    scored = [
        (case.confidence, case.score, label)
        for item, label in labels.items()
        if (case := found[item]).confidence is not None and case.score is not None
    ]
    steps = walk(
        [confidence for confidence, _, _ in scored],
        [not agree(score, label.score, promise.tolerance) for _, score, label in scored],
        [label.weight for _, _, label in scored],
        max_disagreement=promise.max_disagreement,
        confidence_level=promise.stage_confidence_level,
    )
    return Stage(scorer=scorer, threshold=loosest(steps), steps=tuple(steps))
