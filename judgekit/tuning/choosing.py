"""Chooses among candidates by their answers out of fold. The held-out part has no say."""

from collections.abc import Collection, Iterable
from typing import NamedTuple

import numpy as np

from judgekit.judges.checklist import FAILURE_LIMIT
from judgekit.llm.adjustment import Adjustment
from judgekit.metrics.kind import MetricKind
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import Estimate, is_constant, item_ratings
from judgekit.stats.jackknife import Units
from judgekit.tuning.lessons import Answers


class Candidate(NamedTuple):
    """One way to adjust a given judge for a lesson."""

    name: str
    """A few words for the report, such as `threshold`."""
    adjustment: Adjustment
    """Learned from all the lesson's examples."""
    answers: Answers
    """Each by what was learned without that example's fold."""

    def then(self, step: str, answers: Answers, **changes: object) -> "Candidate":
        """With one more step, which makes these changes to the adjustment."""
        name = f"{self.name}, {step}" if self.name else step
        return Candidate(name, self.adjustment.model_copy(update=changes), answers)


def choose(
    kind: MetricKind, untuned: Answers, candidates: Iterable[Candidate], known: Collection[str] = ()
) -> Candidate | None:
    """The best of those that clearly beat the untuned judge, and of equals the first.

    The scenarios that it has `known` since an earlier tuning would flatter it, and do not count.
    """
    before, due = answered(untuned), [one for one in untuned if one.scenario not in known]
    if 2 * len(before.keys() & due) < len(due):
        before = {}  # A judge that leaves most unanswered loses to whatever beats chance.
    else:
        due = [one for one in due if one in before]
    winners = []
    for candidate in candidates:
        after = answered({one: candidate.answers[one] for one in due})
        if len(after) < (1 - FAILURE_LIMIT) * len(due):
            continue  # What it fails on may be the hard cases.
        if (found := gain_over(kind, after, before)).surely_above(0):
            winners.append((found.value or 0, candidate))
    return max(winners, key=lambda pair: pair[0])[1] if winners else None


def gain(kind: MetricKind, after: Sample, before: Sample) -> Estimate:
    """In agreement, on the same items. Answers that never vary agree as well as chance does."""
    if not after.judge.size:
        return Estimate.undefined("no item has both answers")
    if is_constant(before.judge):
        return kind.association(after).estimate()
    return (kind.association(after) - kind.association(before)).estimate()


def gain_over(kind: MetricKind, after: Answers, before: Answers) -> Estimate:
    """On the examples of `after`. `before` answers them all, or none."""
    same = {one: before[one] for one in after if before}
    return gain(kind, sample_of(kind, after), sample_of(kind, same))


def agreement(kind: MetricKind, answers: Answers, without: int | None = None) -> float:
    """On all folds but one, if that is named. Where it is undefined, the least."""
    if not (rest := answered(answers, without)):
        return -1
    return float(np.nan_to_num(kind.association(sample_of(kind, rest)).values[0], nan=-1))


def answered(answers: Answers, without: int | None = None) -> Answers:
    """Those that are neither failures nor of the fold `without`."""
    return {one: x for one, x in answers.items() if x.status == "ok" and one.fold != without}


def sample_of(kind: MetricKind, answers: Answers) -> Sample:
    """As the statistics of agreement take them, with their weights and scenarios."""
    weights = np.array([one.weight for one in answers], float)
    return Sample(
        judge=np.array([kind.value(given) for given in answers.values()], float),
        people=item_ratings([one.labels for one in answers]),
        units=Units.of(one.scenario for one in answers).weighted(weights),
    )
