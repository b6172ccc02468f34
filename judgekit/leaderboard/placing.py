"""What an admitted attempt does to its team's entry on each metric."""

from collections.abc import Sequence

from judgekit.leaderboard.attempt import Attempt, Placing
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.contenders import Contender, apply_resubmission_rule
from judgekit.ratings.row import Rating


def placings(
    board: Board, new: Attempt, ratings: Sequence[Rating], earlier: Sequence[Attempt]
) -> dict[str, Placing]:
    own = [
        (one, board.run_of(one).ratings())
        for one in earlier
        if one.admitted and one.team == new.team and board.is_current(one)
    ]
    found = {}
    for metric in board.metrics:
        *before, newest = (
            Contender(attempt=one, metric=metric, ratings=_on(metric.name, rows), labels=())
            for one, rows in (*own, (new, ratings))
        )
        held, _ = apply_resubmission_rule(before)
        (entry,), _ = apply_resubmission_rule([*before, newest])
        score = newest.score(board.policy.thresholds.max_failure_rate).judge_score
        found[metric.name] = Placing(
            stands=entry is newest,
            against=held[0].attempt.entrant if held else None,
            judge_score=score if entry is newest else None,
        )
    return found


def _on(metric: str, ratings: Sequence[Rating]) -> list[Rating]:
    return [row for row in ratings if row.metric == metric]
