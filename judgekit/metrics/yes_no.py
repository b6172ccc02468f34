"""The kinds of answer that only units have: yes or no, and a computed number of minutes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from judgekit.metrics.kind import (
    NO_NUMBER,
    STATISTICS,
    Aggregate,
    Answered,
    Asked,
    Decided,
    UndecidedError,
    Words,
)
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.prompts import ModelAnswer, ShortTemplate

if TYPE_CHECKING:
    from judgekit.stats.agreement import Sample
    from judgekit.stats.estimate import Estimate, Floats
    from judgekit.stats.jackknife import Jackknifed

_STATISTICS = {
    "agreement": "Agreement, judge with a single label",
    "precision": "Precision: of the judge's yes, the share that the labels confirm",
    "recall": "Recall: of the labels' yes, the share that the judge finds",
    "judge_rate": "Rate of yes by the judge, uncorrected",
    "human_rate": "Rate of yes, corrected by the labels",
    "first_miss_agreement": "Agreement on the first miss",
}
_SHORT = ShortTemplate(
    prompt="{record}\n\n{agent}Question: {question}\nAnswer yes or no.",
    reasoning="Yes and no held {mass} of the model's probability.",
    scoring="likeliest option of {rule}",
)
_SPELLINGS = {"yes": "yes", "true": "yes", "pass": "yes", "no": "no", "false": "no", "fail": "no"}
_SPELLINGS |= {"y": "yes", "n": "no"}


class YesNo(Scale):
    """Yes is 1 and no is 0, so a mean is the share of yes."""

    name = "yes_no"
    min: int = 0
    max: int = 1

    short = _SHORT
    words = Words(statistics=_STATISTICS | STATISTICS)

    @property
    def options(self) -> dict[str, int]:
        return {"no": 0, "yes": 1}

    def find(self, text: str) -> str | None:
        return _SPELLINGS.get(text.strip().casefold())

    def cell_problem(self, text: str, given: Answered) -> str | None:
        problem = super().cell_problem(text, given)
        return problem and problem.replace(NO_NUMBER, f"is not yes or no, and {NO_NUMBER}")

    def unit_problem(self, given: Answered) -> str | None:
        return None if given.score in self.values else f"{given.score} is not 1 for yes or 0 for no"

    def unit_answers(self, metric: Asked) -> list[str]:
        return ['Answer "yes" or "no".']

    @property
    def short_options(self) -> dict[str, str]:
        return {"no": "no", "yes": "yes"}

    def decide(self, answer: ModelAnswer) -> Decided:
        chance = answer.probabilities["yes"] if answer.probabilities else None
        score = float(self.options[answer.decision])
        return Decided(score=score, method=answer.method, probability=chance)

    def combine(self, answers: Sequence[Answered], aggregate: Aggregate, asked: int) -> Decided:
        """The majority, as an answer between yes and no is none."""
        yes = sum(one.score == 1 for one in answers)
        if 2 * yes == len(answers):
            raise UndecidedError("the panel's vote is tied between yes and no")
        method = f"{yes} yes of {len(answers)}/{asked}"
        return Decided(score=float(2 * yes > len(answers)), method=method)

    # A trajectory's share of yes is an amount like any other. Only single answers form a table.

    def reweighted(self, sample: Sample) -> Sample:
        from judgekit.stats.rates import is_binary, reweighted

        return reweighted(sample) if is_binary(sample) else sample

    def rates(self, sample: Sample, confidence_level: float = 0.95) -> dict[str, Estimate]:
        from judgekit.stats.rates import is_binary, rates

        return rates(sample, confidence_level) if is_binary(sample) else {}

    def association(self, sample: Sample) -> Jackknifed:
        from judgekit.stats.rates import is_binary, phi

        return phi(sample) if is_binary(sample) else super().association(sample)

    def association_estimate(self, sample: Sample) -> Estimate:
        from judgekit.stats.rates import is_binary, phi_estimate

        return phi_estimate(sample) if is_binary(sample) else super().association_estimate(sample)

    def disagreement(self, sample: Sample) -> Floats:
        return abs(sample.differences)

    def statistics(self, sample: Sample, items: int | None = None) -> dict[str, Estimate]:
        from judgekit.stats.estimate import unless_lucky

        if not (rates := self.rates(sample)):
            return super().statistics(sample, items)
        return {
            "human_alpha": unless_lucky(self.alpha_estimate(sample), sample.judge.size),
            "pearson": unless_lucky(self.association_estimate(sample), sample.judge.size),
            **rates,
        }

    @property
    def description(self) -> str:
        return "yes or no"

    def explanation(self, higher_is_better: bool) -> str:
        return "The score is a share, from 0 to 1."


class Minutes(Scale):
    """A length of time, which no judge is asked for."""

    name = "minutes"
    min: int = 0
    max: int = 10**9

    @property
    def options(self) -> dict[str, int]:
        return {}

    def __str__(self) -> str:
        return "minutes"

    def explanation(self, higher_is_better: bool) -> str:
        return f"The score is in minutes, and {'more' if higher_is_better else 'fewer'} is better."


YES_NO = YesNo()
MINUTES = Minutes()
