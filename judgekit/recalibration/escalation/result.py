"""What an escalation decided, as data and in the terminal."""

import math
from dataclasses import dataclass
from typing import Any

from judgekit.ratings.row import Rating
from judgekit.recalibration.escalation.merge import Decider
from judgekit.recalibration.escalation.thresholds import (
    Promise,
    Stage,
    Thresholds,
)
from judgekit.terminal import Printable, print_table, say


@dataclass(frozen=True, kw_only=True)
class Escalation(Printable):
    thresholds: Thresholds
    ratings: list[Rating]
    """One for each trajectory and metric. Its `method` says who decided it."""
    decided: dict[str, dict[Decider, int]]
    """By metric, how many trajectories each party decided."""
    stronger_judgments: int
    stronger_failures: dict[str, int]
    """By cause."""

    def to_json(self) -> dict[str, Any]:
        outcome = {"decided": self.decided, "stronger_failures": self.stronger_failures}
        return self.thresholds.model_dump(mode="json") | outcome

    def show(self) -> None:
        promise = self.thresholds.promise
        print_table(
            ("Metric", "Judge", "Accepts", "Evidence"),
            (
                (metric, stage.scorer.judge, *_outcome(stage, promise))
                for metric, stages in self.thresholds.stages.items()
                for stage in stages
            ),
        )
        print_table(
            ("Metric", "Cheap judge", "Stronger judge", "People", "Waiting", "N/A"),
            ((metric, *map(str, counts.values())) for metric, counts in self.decided.items()),
        )
        say(
            f"On each metric, at most {100 * promise.max_disagreement:g}% of the accepted scores "
            f"are more than {promise.tolerance:g} from people's (95% confidence), for trajectories "
            "like the labelled ones."
        )


def _outcome(stage: Stage, promise: Promise) -> tuple[str, str]:
    if not stage.steps:
        return "nothing", f"needs labels worth {math.ceil(promise.fewest_scenarios)} scenarios"
    step = next((s for s in stage.steps if s.threshold == stage.threshold), stage.steps[0])
    evidence = (
        f"{step.disagreed:.1f} of {step.accepted:.1f} scenarios disagree, "
        f"at most {step.upper_bound:.1%}"
    )
    accepts = "nothing" if stage.threshold is None else f"confidence ≥ {stage.threshold:g}"
    return accepts, evidence
