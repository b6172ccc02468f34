"""The resubmission rule: which of a team's admitted attempts is its entry on each metric."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from judgekit.calibration.judge_score import JudgeScore, judge_score, per_trajectory
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.record import Attempt, Entrant, Placing
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, call_status, item_of, scores_by_item, split_calls
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run
from judgekit.stats.ranks import ScenarioScores, advances


@dataclass(frozen=True, kw_only=True)
class ScoredAttempt:
    """An admitted attempt as numbers on one metric."""

    attempt: Attempt
    metric: Metric
    ratings: Sequence[Rating]
    withdrawn: bool = False

    @cached_property
    def forfeited(self) -> set[Item]:
        """The episodes with nothing to rate. The gate admits one only if nobody came."""
        calls = split_calls(self.ratings)
        return {item_of(call[0]) for call in calls if call_status(call) == "not_applicable"}

    @cached_property
    def counted(self) -> list[Rating]:
        """The ratings with forfeited episodes at the worst score, so staying away never pays."""
        score = self.metric.scale.best(not self.metric.higher_is_better)
        worst = {"status": "ok", "score": score}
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
    def merits(self) -> ScenarioScores:
        return merits_of(self.counted, self.metric)

    @property
    def merit(self) -> float:
        return fmean(map(fmean, self.merits.values()))


def merits_of(ratings: Sequence[Rating], metric: Metric) -> dict[Hashable, list[float]]:
    """Each episode's score by its scenario, mirrored on the scale where lower is better."""
    found: dict[Hashable, list[float]] = defaultdict(list)
    for score, scenario in zip(*per_trajectory(ratings), strict=True):
        found[scenario].append(metric.scale.oriented(score, metric.higher_is_better))
    return dict(found)


@dataclass(kw_only=True)
class TeamHistory:
    """One team's attempts on one metric, taken in the record's order.

    Withdrawn attempts take part like any other, so that withdrawing never lifts a score.
    """

    best: ScoredAttempt | None = None
    """Withdrawn or not."""
    entry: ScoredAttempt | None = None
    """The one that is ranked: the best, unless that was withdrawn."""
    not_advanced: list[ScoredAttempt] = field(default_factory=list)
    replaced: list[ScoredAttempt] = field(default_factory=list)
    resubmissions: int = 0

    @property
    def to_beat(self) -> Entrant | None:
        """The team's entry, or else its withdrawn best."""
        held = self.entry or self.best
        return held.attempt.entrant if held else None

    def add(self, new: ScoredAttempt) -> None:
        self.resubmissions += self.best is not None
        if self.best is None or self._beats(new, self.best):
            self.best, stands = new, True
        else:
            is_below = self.best.withdrawn and new.merit <= self.best.merit
            stands = is_below and (self.entry is None or self._beats(new, self.entry))
        if new.withdrawn:
            return
        if stands:
            self.replaced += [self.entry] if self.entry else []
            self.entry = new
        else:
            self.not_advanced.append(new)

    def _beats(self, new: ScoredAttempt, old: ScoredAttempt) -> bool:
        bounds = new.metric.scale.bounds
        return advances(new.merits, old.merits, resubmission=self.resubmissions, bounds=bounds)


def team_histories(
    board: Board, runs: Iterable[tuple[Attempt, Run]]
) -> dict[str, dict[str, TeamHistory]]:
    """By metric and team, from the admitted attempts with their runs."""
    histories = {name: defaultdict[str, TeamHistory](TeamHistory) for name in board.applies}
    withdrawn = board.record.withdrawals()
    for attempt, run in runs:
        for scored in _by_metric(board, attempt, run, withdrawn=attempt.number in withdrawn):
            histories[scored.metric.name][attempt.team].add(scored)
    return dict(histories)


def placings(board: Board, new: Attempt, run: Run) -> dict[str, Placing]:
    """By metric, what an admitted attempt that is not yet recorded does to its team's entry."""
    histories, found = _histories_of(board, new.team), {}
    for scored in _by_metric(board, new, run):
        history = histories[name := scored.metric.name]
        against = history.to_beat
        history.add(scored)
        stands = history.entry is scored
        score = scored.score(board.policy.thresholds.max_failure_rate).judge_score
        found[name] = Placing(stands=stands, against=against, judge_score=score if stands else None)
    return found


def entries_to_beat(board: Board, team: str) -> dict[str, Entrant]:
    """By metric, what the team's next attempt would be held against."""
    return {name: one.to_beat for name, one in _histories_of(board, team).items() if one.to_beat}


def _histories_of(board: Board, team: str) -> dict[str, TeamHistory]:
    current = (one for one in board.admitted() if one.team == team and board.is_current(one))
    found = team_histories(board, ((one, board.run_of(one)) for one in current))
    return {metric: teams[team] for metric, teams in found.items()}


def _by_metric(
    board: Board, attempt: Attempt, run: Run, *, withdrawn: bool = False
) -> Iterator[ScoredAttempt]:
    ratings = board.expected.charged(run)
    for metric in map(board.expected.bounded, board.metrics):
        own = [row for row in ratings if row.metric == metric.name]
        yield ScoredAttempt(attempt=attempt, metric=metric, ratings=own, withdrawn=withdrawn)
