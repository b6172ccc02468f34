"""How many labels a verdict takes, from simulated raters under the real alignment check."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from math import ceil, sqrt
from operator import not_
from statistics import NormalDist, fmean

import numpy as np
from pydantic import Field

from judgekit.calibration.checks.alignment import check_alignment, least_agreement
from judgekit.calibration.policy import Thresholds
from judgekit.errors import warn
from judgekit.files.models import StrictModel
from judgekit.metrics.yes_no import YES_NO
from judgekit.runs.sample import SHARED
from judgekit.stats.agreement import Judged, Sample
from judgekit.stats.estimate import Floats, Indices, ItemRatings
from judgekit.stats.jackknife import Claim, Units

# A rating is a normal score around 3.2, rounded to 1 to 5.
_CUTS = (-1.7, -0.7, 0.3, 1.3)
_SCENARIO_SHARE = 0.3
_LOADINGS = np.linspace(0, 0.9999, 200)

SIMULATIONS = 400
POOR_SHARE = 1 / 3
_SIZES = (30, 40, 50, 60, 80, 100, 120, 150, 200, 250, 300, 400, 500, 700, 1000)
_ENDLESS = 100_000
_PER_SCENARIO = 4
_JUDGED_TRAJECTORIES, _JUDGED_UNITS = 100, 3000
"""The run that units are drawn from."""


class LabelPlan(StrictModel):
    """One way to a verdict: all raters label every trajectory, or they share out units."""

    raters: int
    trajectories: int
    """That people label, or that the units are drawn from."""
    units: int | None = Field(default=None, exclude_if=not_)
    """Of one criterion. Every rater gets a third, and the rest are rated once."""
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
    """Interchangeable raters, and a judge whose errors are independent of theirs."""

    alpha: float
    """Among the people's rounded ratings."""
    share: float
    """The correlation of the judge's rounded score with one person's, as a share of `alpha`."""
    thresholds: Thresholds
    seed: int = 0
    claim: Claim = "new_scenarios"
    yes: float | None = None
    """The rate of yes, where units are answered in place of whole runs."""

    def sample(self, rng: np.random.Generator, *, size: int, raters: int, scenarios: int) -> Sample:
        """So many trajectories or units, drawn and shared out as `label` does."""
        if self.yes is None:
            scenario = np.arange(size) % scenarios
            scores = 1 + self._answers(rng, scenario, raters)
            people = ItemRatings.from_table(scores[:, 1:])
            return Sample(judge=scores[:, 0], people=people, units=Units.of(scenario, self.claim))
        episode = np.arange(_JUDGED_UNITS) % max(_JUDGED_TRAJECTORIES, scenarios)
        answers = self._answers(rng, episode % scenarios, raters)
        said = answers[:, 0].astype(np.intp)
        # The first `size` by a clock that runs faster for the rarer answer.
        order = np.argsort(rng.random(len(said)) * np.sqrt(np.bincount(said))[said])
        order[:size] = rng.permutation(order[:size])
        answers, episode = answers[order], episode[order]
        answers[_rated_twice(size) :, 2:] = np.nan
        drawn, every = (Units.of(x % scenarios, self.claim, x) for x in (episode[:size], episode))
        people, judged = ItemRatings.from_table(answers[:size, 1:]), Judged(answers[:, 0], every)
        sample = Sample(judge=answers[:size, 0], people=people, units=drawn, judged=judged)
        return YES_NO.reweighted(sample)

    def check(self, sample: Sample) -> str:
        """The outcome of the alignment check."""
        if self.yes is None:
            return check_alignment(sample, self.thresholds).outcome
        return check_alignment(sample, self.thresholds, YES_NO, of_units=True).outcome

    @property
    def possible(self) -> bool:
        """Not even a faultless judge follows noisy people beyond some correlation."""
        return bool(self._loadings[0] < _LOADINGS[-1])

    def _answers(self, rng: np.random.Generator, scenario: Indices, raters: int) -> Floats:
        """From 0 up: a column for the judge, and one for each person."""
        quality = sqrt(_SCENARIO_SHARE) * rng.normal(size=scenario.max() + 1)[scenario]
        quality += sqrt(1 - _SCENARIO_SHARE) * rng.normal(size=len(scenario))
        loadings = np.repeat(self._loadings, (1, raters))
        noise = rng.normal(size=(len(scenario), 1 + raters)) * np.sqrt(1 - loadings**2)
        return np.asarray(np.searchsorted(self._cuts, quality[:, None] * loadings + noise), float)

    @cached_property
    def _cuts(self) -> Floats:
        return np.array(_CUTS if self.yes is None else [NormalDist().inv_cdf(1 - self.yes)])

    @cached_property
    def _loadings(self) -> tuple[float, float]:
        """On quality, the judge's and a person's. Rounding costs agreement, which they make up."""
        people = np.interp(self.alpha, _rounded(_LOADINGS**2, self._cuts), _LOADINGS)
        correlation = self.share * self.alpha
        judge = np.interp(correlation, _rounded(_LOADINGS * people, self._cuts), _LOADINGS)
        return float(judge), float(people)

    @cached_property
    def deserved(self) -> str:
        """A fail if endless labels would give one, and otherwise a pass."""
        whole = replace(self, yes=None, claim="new_scenarios")
        sample = whole.sample(np.random.default_rng(0), size=_ENDLESS, raters=2, scenarios=_ENDLESS)
        return "fail" if whole.check(sample) == "fail" else "pass"

    @property
    def obstacle(self) -> str | None:
        """For a judge between the bars, whom no number of labels passes or fails."""
        own, bar = self.share * self.alpha, least_agreement(self.alpha, self.thresholds)
        if own >= bar or self.deserved == "fail":
            return None
        return (
            f"A pass takes r of {bar:.2f}, and this judge has {own:.2f}, so only luck brings one. "
            "Where people barely agree, make the question more concrete."
        )

    def ways(
        self, chance: float, raters: Sequence[int], scenarios: int | None, minutes: float
    ) -> tuple[LabelPlan, ...]:
        if not self.possible:
            warn(f"Units have no plan: no judge of yes and no has a share of {self.share:g}.")
            return ()
        return tuple(self._smallest(chance, count, scenarios, minutes) for count in raters)

    def rate(self, outcome: str, **sizes: int) -> float:
        """How often the judge gets the outcome, at the sizes that `sample` takes."""
        rng = np.random.default_rng(self.seed)
        return fmean(self.check(self.sample(rng, **sizes)) == outcome for _ in range(SIMULATIONS))

    def _smallest(
        self, chance: float, raters: int, scenarios: int | None, minutes: float
    ) -> LabelPlan:
        def trajectories(size: int) -> int:
            return max(_JUDGED_TRAJECTORIES, scenarios or 0) if self.yes else size

        def sizes(size: int) -> dict[str, int]:
            usual = max(trajectories(size) // _PER_SCENARIO, self.thresholds.min_scenarios)
            spread = min(scenarios or usual, trajectories(size))
            return {"size": size, "raters": raters, "scenarios": spread}

        @cache
        def reached(size: int) -> float:
            return self.rate(self.deserved, **sizes(size))

        size = _SIZES[bisect_left(_SIZES, chance, hi=len(_SIZES) - 1, key=reached)]
        labels = size + (raters - 1) * (_rated_twice(size) if self.yes else size)
        return LabelPlan(
            raters=raters,
            trajectories=trajectories(size),
            units=size if self.yes else None,
            scenarios=sizes(size)["scenarios"],
            labels=labels,
            minutes=labels * minutes,
            chance=reached(size),
            enough=reached(size) >= chance,
            poor_judge_passes=replace(self, share=POOR_SHARE).rate("pass", **sizes(size)),
        )


def _rated_twice(units: int) -> int:
    return ceil(units / SHARED)


def _rounded(latent: Floats, cuts: Floats) -> Floats:
    """The correlation of two ratings, from that of the normal scores behind them."""
    from scipy.special import ndtr

    quality = np.linspace(-6, 6, 601)
    weights = np.exp(-(quality**2) / 2) / np.exp(-(quality**2) / 2).sum()
    shared = latent[:, None, None]
    expected = ndtr((np.sqrt(shared) * quality[:, None] - cuts) / np.sqrt(1 - shared)).sum(axis=2)
    above = ndtr(-cuts)
    variance = np.minimum.outer(above, above).sum() - above.sum() ** 2
    return np.asarray((expected**2 @ weights - above.sum() ** 2) / variance)
