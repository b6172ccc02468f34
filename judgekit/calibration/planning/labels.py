"""The labels that a verdict takes, found by running the alignment check on simulated ones."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from judgekit.calibration.checks.alignment import check_alignment, least_agreement
from judgekit.calibration.policy import Thresholds
from judgekit.files import StrictModel
from judgekit.stats.planning import Population
from judgekit.terminal import print_table, say

SIMULATIONS = 400
POOR_SHARE = 1 / 3
_SIZES = (30, 40, 50, 60, 80, 100, 120, 150, 200, 250, 300, 400, 500, 700, 1000)
_PER_SCENARIO = 4


class LabelPlan(StrictModel):
    """One way to a verdict: every rater labels every trajectory."""

    raters: int
    trajectories: int
    scenarios: int
    labels: int
    minutes: float
    """Of all the raters together."""
    chance: float
    """Of the outcome that the judge deserves."""
    enough: bool
    """If not, this is the largest size that was tried."""
    poor_judge_passes: float


@dataclass(frozen=True, kw_only=True)
class Simulation:
    alpha: float
    share: float
    """The judge's correlation with people, as a share of their alpha."""
    thresholds: Thresholds
    seed: int

    @property
    def deserved(self) -> str:
        """The outcome that endless labels would give."""
        bar = least_agreement(self.alpha, self.thresholds)
        return "pass" if self.share * self.alpha >= bar else "fail"

    def rate(self, outcome: str, share: float, **sizes: int) -> float:
        """How often a judge of this share gets the outcome, at the sizes of `Population.sample`."""
        population = Population(alpha=self.alpha, correlation=share * self.alpha)
        rng = np.random.default_rng(self.seed)
        samples = (population.sample(rng, **sizes) for _ in range(SIMULATIONS))
        found = Counter[str](check_alignment(each, self.thresholds).outcome for each in samples)
        return found[outcome] / SIMULATIONS

    def smallest(
        self, chance: float, *, raters: int, scenarios: int | None, minutes: float
    ) -> LabelPlan:
        def sizes(trajectories: int) -> dict[str, int]:
            spread = scenarios or max(trajectories // _PER_SCENARIO, self.thresholds.min_scenarios)
            spread = min(spread, trajectories)
            return {"trajectories": trajectories, "raters": raters, "scenarios": spread}

        @cache
        def reached(trajectories: int) -> float:
            return self.rate(self.deserved, self.share, **sizes(trajectories))

        size = _SIZES[bisect_left(_SIZES, chance, hi=len(_SIZES) - 1, key=reached)]
        return LabelPlan(
            **sizes(size),
            labels=size * raters,
            minutes=size * raters * minutes,
            chance=reached(size),
            enough=reached(size) >= chance,
            poor_judge_passes=self.rate("pass", POOR_SHARE, **sizes(size)),
        )


def print_labels(plans: Sequence[LabelPlan]) -> None:
    headings = ("Raters", "Trajectories", "Scenarios", "Labels", "Minutes each", "Chance")
    rows = [
        (
            *(f"{n:,}" for n in (each.raters, each.trajectories, each.scenarios, each.labels)),
            f"{each.minutes / each.raters:,.0f}",
            f"{each.chance:.0%}" + ("" if each.enough else ", not enough"),
            f"{each.poor_judge_passes:.1%}",
        )
        for each in plans
    ]
    print_table((*headings, "Poor judge passes"), rows)
    if not all(each.enough for each in plans):
        say("Larger samples were not tried. More raters, scenarios or clearer anchors would help.")
