"""An admitted attempt as numbers on one metric, and which of a team's attempts stands."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from judgekit.calibration.calls import (
    Item,
    call_status,
    item_of,
    pooled,
    raters,
    scores_by_item,
    split_calls,
)
from judgekit.calibration.judge_score import JudgeScore, judge_score
from judgekit.calibration.scores.systems import labelled_scores
from judgekit.leaderboard.attempt import Attempt
from judgekit.ratings.row import Rating
from judgekit.rubric import Metric
from judgekit.stats.human_scale import LabelledScores
from judgekit.stats.ranks import ScenarioScores, advances


@dataclass(frozen=True, kw_only=True)
class Contender:
    attempt: Attempt
    metric: Metric
    ratings: Sequence[Rating]
    labels: Sequence[Rating]
    """Its own, with a score, on this metric."""

    @cached_property
    def forfeited(self) -> set[Item]:
        """The episodes with nothing to rate. The gate admits one only if nobody came."""
        calls = split_calls(self.ratings)
        return {item_of(call[0]) for call in calls if call_status(call) == "not_applicable"}

    @cached_property
    def counted(self) -> list[Rating]:
        """The ratings with forfeited episodes at the worst score, so staying away never pays."""
        least, most = bounds_of(self.metric)
        worst = {"status": "ok", "score": least if self.metric.higher_is_better else most}
        return [
            row.model_copy(update=worst) if item_of(row) in self.forfeited else row
            for row in self.ratings
        ]

    def score(self, max_failure_rate: float) -> JudgeScore:
        score = judge_score(self.counted, self.metric.scale, max_failure_rate)
        forfeited = len(self.forfeited) / len({item_of(row) for row in self.ratings})
        return score.model_copy(update={"not_applicable_rate": forfeited})

    @cached_property
    def scores(self) -> dict[Item, float]:
        return {item: fmean(calls) for item, calls in scores_by_item(self.counted).items()}

    @cached_property
    def scenarios(self) -> list[str]:
        """In the order of `scores`."""
        clusters = {item_of(row): row.cluster for row in self.ratings}
        return [clusters[item] for item in self.scores]

    @cached_property
    def labelled(self) -> LabelledScores:
        return labelled_scores(self.ratings, pooled(raters(self.labels)))

    @property
    def why_uncorrected(self) -> str | None:
        """What stands against a human-scale score, if anything does."""
        if not (self.labels and self.scores):
            return "the attempt has no labels of its own"
        # Labels cannot correct these, and a mean without them would let them escape.
        return "nobody came to some of its episodes" if self.forfeited else None

    @cached_property
    def merits(self) -> ScenarioScores:
        """The scores by scenario, mirrored on the scale where lower is better."""
        least, most = bounds_of(self.metric)
        found: dict[Hashable, list[float]] = defaultdict(list)
        for scenario, score in zip(self.scenarios, self.scores.values(), strict=True):
            found[scenario].append(score if self.metric.higher_is_better else least + most - score)
        return dict(found)


def bounds_of(metric: Metric) -> tuple[float, float]:
    return metric.scale.min, metric.scale.max


def apply_resubmission_rule(
    contenders: Iterable[Contender],
) -> tuple[list[Contender], list[Contender]]:
    """From attempts in the record's order: each team's entry, and those that did not advance."""
    entries: dict[str, Contender] = {}
    resubmissions: Counter[str] = Counter()
    not_advanced = []
    for new in contenders:
        team = new.attempt.team
        if (best := entries.setdefault(team, new)) is new:
            continue
        resubmissions[team] += 1
        bounds = bounds_of(new.metric)
        if advances(new.merits, best.merits, resubmission=resubmissions[team], bounds=bounds):
            entries[team] = new
        else:
            not_advanced.append(new)
    return list(entries.values()), not_advanced
