"""The resubmission rule: which of a team's admitted attempts is its entry on each metric."""

from collections import defaultdict
from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import fmean

from judgekit.calibration.judge_score import JudgeScore, judge_score, per_trajectory
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.copies import sketches
from judgekit.leaderboard.record import Attempt, Entrant, Placing, Withdrawal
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
    """One team's attempts on one metric, in the order in which their episodes first came.

    Withdrawn attempts take part like any other, so that withdrawing never lifts a score.
    """

    best: ScoredAttempt | None = None
    """Withdrawn or not."""
    entry: ScoredAttempt | None = None
    """The one that is ranked: the best, unless that was withdrawn."""
    not_advanced: list[ScoredAttempt] = field(default_factory=list)
    replaced: list[ScoredAttempt] = field(default_factory=list)
    attempts: int = 0
    """With those under earlier terms, so that no renewal makes the test easier."""
    is_whole: bool = True
    """Whether all of those were entered again."""

    @property
    def to_beat(self) -> Entrant | None:
        """The team's entry, or else its withdrawn best."""
        held = self.entry or self.best
        return held.attempt.entrant if held else None

    def skip(self) -> None:
        """An attempt that has no scores under the present terms."""
        self.attempts += 1
        self.is_whole = False

    def add(self, new: ScoredAttempt, *, was_withheld: bool) -> None:
        self.attempts += 1
        if was_withheld and not self.is_whole:  # It must not rank because its rival is missing.
            stands = False
        elif self.best is None or self._beats(new, self.best):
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
        return advances(new.merits, old.merits, resubmission=self.attempts - 1, bounds=bounds)


class Team:
    """A team's admitted attempts. Episodes that were entered again count once, in their place."""

    def __init__(
        self, board: Board, attempts: Sequence[Attempt], runs: Mapping[int | None, Run]
    ) -> None:
        self.board, self.runs = board, runs
        is_renewed = any(one.terms != attempts[0].terms for one in attempts)
        episodes = {
            one.number: {sketch.signature for sketch in sketches(runs[one.number].trajectories())}
            for one in (attempts if is_renewed else ())
        }
        self._former: dict[int | None, list[Attempt]] = {}
        """By an attempt's number, those that it entered again."""
        for at, new in enumerate(attempts):
            self._former[new.number] = [
                old
                for old in attempts[:at]
                if old.terms != new.terms and episodes[old.number] & episodes[new.number]
            ]
        spent = {
            (new if board.is_current(old) else old).number
            for new in attempts
            for old in self._former[new.number]
        }
        self.attempts = sorted(
            (one for one in attempts if one.number not in spent),
            key=lambda one: [*self._former[one.number], one][0].number or 0,
        )

    @classmethod
    def named(cls, board: Board, name: str, new: tuple[Attempt, Run] | None = None) -> "Team":
        """As on the record, or with an attempt that is yet to be added."""
        own = [(one, board.run_of(one)) for one in board.admitted() if one.team == name]
        own += [new] if new else []
        return cls(board, [one for one, _ in own], {one.number: run for one, run in own})

    def histories(
        self, withdrawals: Mapping[int | None, Withdrawal], going: Collection[int | None] = ()
    ) -> dict[str, TeamHistory]:
        """By metric. Those `going` count as withdrawn."""
        board = self.board
        risen = {(m, one.attempt) for w in withdrawals.values() for m, one in w.successors.items()}
        found = {name: TeamHistory() for name in board.applies}
        for attempt in self.attempts:
            if not board.is_current(attempt):
                for history in found.values():
                    history.skip()
                continue
            ratings = board.expected.charged(self.runs[attempt.number])
            withdrawn = attempt.number in withdrawals or attempt.number in going
            for metric in map(board.expected.bounded, board.metrics):
                own = [row for row in ratings if row.metric == metric.name]
                shown = [
                    old.placings[metric.name].stands or (metric.name, old.number) in risen
                    for old in self._former[attempt.number]
                    if metric.name in old.placings
                ]
                found[metric.name].add(
                    ScoredAttempt(attempt=attempt, metric=metric, ratings=own, withdrawn=withdrawn),
                    was_withheld=bool(shown) and not any(shown),
                )
        return found


def placings(board: Board, new: Attempt, run: Run) -> dict[str, Placing]:
    """By metric, what an admitted attempt that is not yet recorded does to its team's entry."""
    to_beat, limit, found = entries_to_beat(board, new.team), board.policy.thresholds, {}
    team = Team.named(board, new.team, (new, run))
    for name, history in team.histories(board.record.withdrawals()).items():
        entry = history.entry if history.entry and history.entry.attempt is new else None
        score = entry.score(limit.max_failure_rate).judge_score if entry else None
        found[name] = Placing(stands=bool(entry), against=to_beat.get(name), judge_score=score)
    return found


def entries_to_beat(board: Board, team: str) -> dict[str, Entrant]:
    """By metric, what the team's next attempt would be held against."""
    histories = Team.named(board, team).histories(board.record.withdrawals())
    return {name: one.to_beat for name, one in histories.items() if one.to_beat}


def successors(board: Board, name: str, going: Collection[int | None]) -> dict[str, Entrant]:
    """By metric, the attempt that becomes the team's entry once those are withdrawn."""
    team, gone = Team.named(board, name), board.record.withdrawals()
    before, after = (
        {metric: one.entry.attempt.entrant for metric, one in found.items() if one.entry}
        for found in (team.histories(gone), team.histories(gone, going))
    )
    return {metric: one for metric, one in after.items() if one != before.get(metric)}
