"""Does the judge agree with people about as well as they agree with each other?"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, sqrt

import numpy as np

from judgekit.calibration.checks.limits import Conclusion, Limit, SampleSize, stretch_of
from judgekit.calibration.checks.registry import Checker, JudgeEvidence, StoredCheck
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.ledger import FIRST
from judgekit.calibration.policy import Thresholds
from judgekit.calibration.result import Check, with_worst
from judgekit.calibration.worst_cases import disagreements
from judgekit.metrics.kind import MetricKind, Words
from judgekit.metrics.ordinal import Scale
from judgekit.stats.agreement import Sample
from judgekit.stats.estimate import LABELS_TO_REJECT, Estimate, item_ratings, unless_lucky
from judgekit.stats.jackknife import Units
from judgekit.stats.rates import neglected

RATED_TWICE = 30
"""The fewest items with two labels that measure people's alpha. It is never assumed."""
PROVEN, OBSERVED = "proven_ceiling_margin", "observed_ceiling_margin"

_MOST_UNUSUAL = 0.05
_SLIGHT_SHARE = 0.05
# If one in ten of the judge's commoner answer is wrong, so many labels show none 0.5% of the time.
_OF_COMMONER_ANSWER = 50
_DRAG = 0.10
_BUSIEST = 20
"""One of a crowd's many others has too few labels to move alpha that far."""
_WAYS = ("", "proven_")
_ANY_SCALE = Scale(min=1, max=5)
_MEND_THE_JUDGE = (
    "If you have the transcripts, fit a judge to these labels with `judgekit tune`, which holds a "
    "part of them out for a new calibration. Or try another model or clearer anchors."
)
_REVERSED = (
    "One side's scale may be reversed. If a table's judge gives low scores for what people rate "
    "high, say so with --judge-scale MAX:MIN. For a run, check which way the raters read the scale."
)


class Alignment(Checker):
    """Holds the judge's association with single labels against what the labels' alpha allows."""

    name, rank = "alignment", 10

    def run(self, evidence: JudgeEvidence) -> Check:
        comparison = evidence.comparison
        check = check_alignment(
            comparison.sample(evidence.claim),
            evidence.thresholds,
            comparison.kind,
            of_units=comparison.level == "unit",
            level=evidence.attempt.level,
            source=evidence,
        )
        if not is_skewed(check) and (named := dissenter(comparison)):
            check = check.model_copy(update={"advice": f"{named} {check.advice or ''}".strip()})
        return with_worst(check, disagreements(comparison)) if comparison.kind.ordered else check

    def recheck(self, stored: StoredCheck) -> Conclusion:
        check, result = stored.check, stored.result
        size = replace(stored.size, of_units=result.level == "unit")
        rule = _Rule(result.kind, result.words, check.estimates, size)
        needed = {result.kind.association_statistic, "human_alpha", PROVEN, OBSERVED}
        needed |= {"proven_margin", "observed_margin"} if rule.alpha is not None else set()
        needed |= {f"{way}{name}" for name in rule.floors(result.statistics) for way in _WAYS}
        needed |= {"within_share", "proven_within"} if "within" in check.estimates else set()
        return _conclusion(rule) if needed <= check.estimates.keys() else Conclusion("inconclusive")


CHECKERS = (Alignment(),)


def check_alignment(
    sample: Sample,
    thresholds: Thresholds,
    kind: MetricKind = _ANY_SCALE,
    *,
    of_units: bool = False,
    level: float = FIRST.level,
    source: JudgeEvidence | None = None,
) -> Check:
    """A small sample may fail but cannot pass, and a tiny one does neither.

    `level` is for passing. A fail is always at 5%. A simulated sample has no `source`.
    """
    labels, scores, words = sample.people.counts, sample.people.scores, kind.words
    if real := source and source.comparison:  # Its items may be several entries of the sample each.
        labels, words = np.array([len(real.labels[item]) for item in real.items], float), real.words
    unusual = len(scores) - int(np.unique(scores, return_counts=True)[1].max(initial=0))
    counts = {
        "items": len(labels),
        "rated_twice": int((labels >= 2).sum()),
        "units": len(sample.units),
        "labels": int(labels.sum()),
        "unusual_labels": round(unusual * labels.sum() / max(len(scores), 1)),
        **neglected(sample),
        **({"picked": 1} if real and real.looks_picked else {}),
    }
    found = _estimates(sample, kind, thresholds, counts["rated_twice"], 1 - level)
    if source and (within := source.comparison.within(source.claim)):
        r, found["within_share"] = within
        found["within"] = r.estimate().clipped(-1, 1)
        found["proven_within"] = r.estimate(confidence_level=1 - level).clipped(-1, 1)
    estimates = {name: unless_lucky(one, len(labels)) for name, one in found.items()}
    size = SampleSize(counts, thresholds, f"labelled {words.items}", sample.units.name, of_units)
    rule = _Rule(kind, words, estimates, size)
    constant = sample.judge[0] if stretch_of(sample) is None else None
    outcome, summary, advice, needed, _ = _conclusion(rule, constant)
    if is_skewed(rule) and rule.can_tell:
        summary = f"{_skew(rule)} {summary}"
    if rule.can_tell and counts["rated_twice"] < RATED_TWICE:
        summary += (
            f" The labels' alpha is unknown: it takes {RATED_TWICE} {rule.words.items} with two "
            f"labels, and there are {counts['rated_twice']}."
        )
        if not real or real.sources == {"human"}:
            advice = f"{advice or ''} Add a second rater, to measure how well people agree.".strip()
    return Conclusion(outcome, summary, advice, needed).check(estimates, counts)


def measured_alpha(check: "Check | _Rule") -> Estimate | None:
    """People's alpha, if the alignment check had enough second labels to go by it."""
    alpha = check.estimates.get("human_alpha", Estimate())
    is_known = check.counts.get("rated_twice", 0) >= RATED_TWICE and alpha.value is not None
    return alpha if is_known else None


def is_skewed(check: "Check | _Rule") -> bool:
    """Whether nearly all labels are equal, which the alignment check's summary then begins with."""
    labels = check.counts.get("labels", 0)
    return labels > 0 and check.counts.get("unusual_labels", labels) <= _MOST_UNUSUAL * labels


def ceiling(people: float | None, thresholds: Thresholds) -> float:
    """The r that a judge is held against, given the labels' alpha if that is known."""
    return 1.0 if people is None else sqrt(max(people, thresholds.alpha_floor))


def least_agreement(people: float | None, thresholds: Thresholds) -> float:
    """What the judge's r must reach, given the labels' alpha if that is known."""
    return max(
        thresholds.observed_of_ceiling * ceiling(people, thresholds),
        thresholds.observed_share * (people or 0),
        thresholds.min_correlation,
    )


def least_proven(people: float | None, thresholds: Thresholds) -> float:
    """What it must be shown to exceed, likewise."""
    return max(
        thresholds.proven_of_ceiling * ceiling(people, thresholds),
        thresholds.proven_share * (people or 0),
        thresholds.min_correlation,
    )


def rule_in_words(bars: Thresholds, symbol: str = "r") -> str:
    return (
        f"The judge's {symbol} must reach {bars.observed_share:g} of the labels' alpha and "
        f"{bars.observed_of_ceiling:g} of the ceiling, and be shown to exceed "
        f"{bars.proven_of_ceiling:g} of the ceiling. The ceiling is what a faultless judge "
        f"reaches: the root of that alpha or of {bars.alpha_floor:g}, whichever is higher, and 1 "
        "where alpha is unknown."
    )


def dissenter(comparison: Comparison) -> str | None:
    """Names the rater without whom alpha rises most, if it is by much. Nobody is dropped."""
    people = [person for person in comparison.people if person.scores]
    if len(people) < 3:
        return None
    number = {item: n for n, item in enumerate(comparison.labels)}
    given = [(number[item], score) for one in people for item, score in one.scores.items()]
    items, scores = map(np.array, zip(*given, strict=True))
    sizes = np.array([len(person.scores) for person in people])
    rater, everyone = np.repeat(np.arange(len(people)), sizes), item_ratings([[]] * len(number))
    whole = Units.of([0] * len(number))

    def alpha(without: int) -> float:
        kept = rater != without
        ratings = replace(everyone, items=items[kept], scores=scores[kept])
        if (ratings.counts >= 2).sum() < LABELS_TO_REJECT:
            return np.nan
        return float(comparison.kind.alpha(ratings, whole).values[0])

    together = alpha(-1)
    apart = {n: alpha(n) for n in np.argsort(-sizes, kind="stable")[:_BUSIEST].tolist()}
    if not (dragging := [n for n in apart if apart[n] - together > _DRAG]):
        return None
    worst = max(dragging, key=apart.__getitem__)
    return (
        f"Without the rater {people[worst].name}, alpha among the labels rises from "
        f"{together:z.2f} to {apart[worst]:z.2f}. Their labels still count: ask how they read the "
        "question before you leave them out."
    )


def _estimates(
    sample: Sample, kind: MetricKind, bars: Thresholds, rated_twice: int, confidence: float
) -> dict[str, Estimate]:
    """Contrasts, never the ratio r / A, which is unstable where people barely agree."""
    r, alpha = kind.association(sample), kind.alpha(sample.people, sample.units)
    found = {
        kind.association_statistic: kind.association_estimate(sample),
        "human_alpha": kind.alpha_estimate(sample),
    }
    if rated_twice:
        found["proven_margin"] = (r - bars.proven_share * alpha).estimate()
        found["observed_margin"] = (r - bars.observed_share * alpha).estimate()
    # A pass is held against the most that the ceiling may be, and a fail against the least.
    most, least = np.ones_like(r.values), np.full_like(r.values, bars.alpha_floor)
    if rated_twice >= RATED_TWICE and found["human_alpha"].value is not None:
        most, least = np.maximum(alpha.values, bars.alpha_floor), np.maximum(alpha.values, 0)
    high, low = (replace(alpha, values=np.sqrt(values)) for values in (most, least))
    found[PROVEN] = (r - bars.proven_of_ceiling * high).estimate(confidence_level=confidence)
    found[OBSERVED] = (r - bars.observed_of_ceiling * low).estimate()
    if bars.min_precision or bars.min_recall:
        found |= kind.rates(sample)
        found |= {f"proven_{name}": one for name, one in kind.rates(sample, confidence).items()}
    return found


@dataclass(frozen=True)
class _Rule:
    """The conditions of a pass and of a fail, on figures that are new or stored."""

    kind: MetricKind
    words: Words
    estimates: Mapping[str, Estimate]
    size: SampleSize

    @property
    def counts(self) -> Mapping[str, int]:
        return self.size.counts

    @property
    def r(self) -> Estimate:
        return self.estimates[self.kind.association_statistic]

    @property
    def alpha(self) -> float | None:
        return found.value if (found := measured_alpha(self)) else None

    @property
    def bar(self) -> float:
        return least_agreement(self.alpha, self.size.thresholds)

    @property
    def can_tell(self) -> bool:
        """Where nearly all labels are equal, r rests on the few that differ."""
        is_flat = is_skewed(self) and self.counts["unusual_labels"] < LABELS_TO_REJECT
        return self.r.value is not None and not is_flat and "picked" not in self.counts

    @property
    def may_fail(self) -> bool:
        return self.counts.get("items", 0) >= LABELS_TO_REJECT

    @property
    def within(self) -> Estimate | None:
        """The r within trajectories, unless people are shown hardly to tell units apart there."""
        is_slight = self.estimates.get("within_share", Estimate()).surely_below(_SLIGHT_SHARE)
        return None if is_slight else self.estimates.get("within")

    @property
    def neglected(self) -> tuple[str, int] | None:
        """The judge's commoner answer and how many more labels it needs, if any."""
        for answer in ("yes", "no"):
            if (count := self.counts.get(f"labelled_{answer}", inf)) < _OF_COMMONER_ANSWER:
                return answer, _OF_COMMONER_ANSWER - int(count)
        return None

    def floors(self, among: Mapping[str, Estimate]) -> dict[str, float]:
        """The policy's least precision and recall, if the metric has these."""
        bars = self.size.thresholds
        asked = {"precision": bars.min_precision, "recall": bars.min_recall}
        return {name: least for name, least in asked.items() if least and name in among}

    @cached_property
    def to_prove(self) -> dict[str, Limit]:
        """What a pass takes to hold, by what it is to say of one that does not."""
        bars, found, own = self.size.thresholds, self.estimates, f"{self.words.symbol} is not shown"
        proven = bars.proven_of_ceiling * ceiling(self.alpha, bars)
        limits = {
            f"{own} to exceed {proven:.2f}": Limit(found[PROVEN], low=0),
            f"{own} to be above {bars.min_correlation:g}": Limit(self.r, low=bars.min_correlation),
        }
        if self.alpha is not None:
            words = f"{own} to exceed {bars.proven_share:g} of the labels' alpha"
            limits[words] = Limit(found["proven_margin"], low=0)
        for name, least in self.floors(found).items():
            words = f"{name}, {found[name]}, is not shown to exceed {least:g}"
            limits[words] = Limit(found[f"proven_{name}"], low=least)
        if self.within:
            words = f"r within trajectories, {self.within}, does not show that it tells units apart"
            limits[words] = Limit(found["proven_within"], low=0)
        return limits

    @cached_property
    def to_fail(self) -> dict[str, Limit]:
        """Any that is broken rejects the judge, with these words."""
        bars, found = self.size.thresholds, self.estimates
        words = f"The judge's {self.words.answer}s do not follow the labels"
        limits = {words: Limit(self.r, low=bars.min_correlation)}
        if self.alpha is not None:
            words = "The judge agrees with the labels clearly less than their raters do"
            limits[words] = Limit(found["observed_margin"], low=0)
        limits["The judge follows the labels too loosely"] = Limit(found[OBSERVED], low=0)
        for name, least in self.floors(found).items():
            words = f"The judge's {name}, {found[name]}, is below the policy's {least:g}"
            limits[words] = Limit(found[name], low=least)
        if self.within:
            words = f"Within trajectories the judge is worse than chance, at r = {self.within}"
            limits[f"{words}, whatever it reaches over all units"] = Limit(self.within, low=0)
        return limits

    @property
    def fault(self) -> str | None:
        broken = (words for words, limit in self.to_fail.items() if limit.broken)
        return next(broken, None) if self.may_fail else None

    @property
    def shortfall(self) -> str | None:
        """The first condition of a pass that is not met."""
        if self.neglected:
            return f"Too few labels lie where the judge says {self.neglected[0]}, as it mostly does"
        if (self.r.value or 0) < self.bar:
            return f"The judge's {self.words.symbol} does not reach {self.bar:.2f}"
        unproven = (words for words, limit in self.to_prove.items() if not limit.holds)
        return next((f"The judge's {words}" for words in unproven), None)

    @property
    def measured(self) -> str:
        against = f", against alpha = {self.estimates['human_alpha']} among the labels"
        return f"{self.words.symbol} = {self.r}{'' if self.alpha is None else against}"


def _skew(rule: _Rule) -> str:
    labels, unusual = rule.counts["labels"], rule.counts["unusual_labels"]
    if not unusual:
        return "Every label is the same, so there is nothing to agree on."
    return (
        f"Nearly all labels are equal, {labels - unusual} of {labels}, so alpha and "
        f"{rule.words.symbol} rest on the other {unusual}."
    )


def _conclusion(rule: _Rule, constant: float | None = None) -> Conclusion:
    """`constant` is the one answer of a judge that never varies, which no figure holds."""
    words, size, least = rule.words, rule.size, rule.size.thresholds.min_items
    if not size.count:
        summary = f"No {words.item} has both a {words.answer} from the judge and a label."
        advice = f"Label at least {least} {words.items} that have a {words.answer}."
        return Conclusion("inconclusive", summary, advice, least)
    if "picked" in rule.counts:
        summary = (
            f"The labels are not a random sample: the judge's {words.answer}s for the labelled "
            f"{words.items} differ from the rest beyond chance, which distorts {words.symbol}."
        )
        advice = "Add a sampling_probability column to the labels, or label a random sample."
        return Conclusion("inconclusive", summary, advice)
    if rule.neglected and not (rule.can_tell and rule.fault):
        answer, more = rule.neglected
        advice = f"Label at least {more} more {words.items} at random where it says {answer}."
        return size.inconclusive(f"{rule.shortfall}: {rule.measured}.", advice, more)
    if not rule.can_tell:
        summary = _skew(rule) if is_skewed(rule) else f"The judge's {rule.measured}."
        return Conclusion("inconclusive", summary, f"Label at least {least} {words.varied}.", least)
    if rule.may_fail and constant is not None:
        summary = f"The judge {words.constant.format(score=constant)}."
        return Conclusion("fail", summary, _MEND_THE_JUDGE)
    if rule.fault and rule.kind.ordered and rule.r.surely_below(-size.thresholds.min_correlation):
        summary = f"The judge's {words.answer}s run against the labels: {rule.measured}."
        return Conclusion("fail", summary, _REVERSED)
    if rule.fault:
        return Conclusion("fail", f"{rule.fault}: {rule.measured}.", _MEND_THE_JUDGE)
    if doubt := "There are too few labels for a pass" if size.lacks else rule.shortfall:
        return _unsettled(f"{doubt}: {rule.measured}.", rule, size)
    within = f" Within trajectories, r = {rule.within}." if rule.within else ""
    summary = f"The judge agrees with the labels well enough: {rule.measured}."
    bar = f"A pass takes {words.symbol} of at least {rule.bar:.2f}."
    return Conclusion("pass", f"{summary} {bar}{within}")


def _unsettled(summary: str, rule: _Rule, size: SampleSize) -> Conclusion:
    if not rule.may_fail:
        return size.unsettled(summary, [])
    if rule.within and not rule.within.value and not rule.within.standard_error:
        advice = "Its answers do not differ within a trajectory. Label whole trajectories instead."
        return Conclusion("inconclusive", summary, advice)
    if any(limit.exceeded for limit in rule.to_fail.values()):
        return size.unsettled(summary, rule.to_fail.values())
    if (rule.r.value or 0) >= rule.bar:
        return size.unsettled(summary, rule.to_prove.values())
    # Between the bars for a pass and for a fail, where no number of labels settles it.
    advice = f"More {rule.words.items} would probably not bring a pass."
    if rule.alpha is None:
        more = size.count - rule.counts.get("rated_twice", 0)
        advice += f" The bar may fall once alpha is known, as with {more:,} more labels, one each."
        return size.inconclusive(summary, advice, more)
    advice += " People barely agree on this question, so make it more concrete and label again."
    return Conclusion("inconclusive", summary, advice)
