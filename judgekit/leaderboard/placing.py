"""What an admitted attempt does to its team's entry on each metric."""

from collections.abc import Sequence
from typing import TypeAlias

from judgekit.leaderboard.attempt import Attempt, Entrant, Placing
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.contenders import Contender, apply_resubmission_rule
from judgekit.ratings.row import Rating
from judgekit.rubric import Metric

_Rated: TypeAlias = tuple[Attempt, Sequence[Rating]]


def placings(
    board: Board, new: Attempt, ratings: Sequence[Rating], earlier: Sequence[Attempt]
) -> dict[str, Placing]:
    own = _admitted(board, new.team, earlier)
    found = {}
    for metric in board.metrics:
        *before, newest = _contenders(metric, [*own, (new, ratings)])
        held, _ = apply_resubmission_rule(before)
        (entry,), _ = apply_resubmission_rule([*before, newest])
        score = newest.score(board.policy.thresholds.max_failure_rate).judge_score
        found[metric.name] = Placing(
            stands=entry is newest,
            against=held[0].attempt.entrant if held else None,
            judge_score=score if entry is newest else None,
        )
    return found


def contested(board: Board, team: str, earlier: Sequence[Attempt]) -> dict[str, Entrant]:
    """By metric, the entry that the team's next attempt would have to beat."""
    own = _admitted(board, team, earlier)
    return {
        metric.name: entry.attempt.entrant
        for metric in board.metrics
        for entry in apply_resubmission_rule(_contenders(metric, own))[0]
    }


def _admitted(board: Board, team: str, earlier: Sequence[Attempt]) -> list[_Rated]:
    return [
        (one, board.run_of(one).ratings())
        for one in earlier
        if one.admitted and one.team == team and board.is_current(one)
    ]


def _contenders(metric: Metric, rated: Sequence[_Rated]) -> list[Contender]:
    return [
        Contender(attempt=one, metric=metric, ratings=_on(metric.name, rows), labels=())
        for one, rows in rated
    ]


def _on(metric: str, ratings: Sequence[Rating]) -> list[Rating]:
    return [row for row in ratings if row.metric == metric]
