"""Whether a submission holds the episodes that the board asks for, and only honest text."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from judgekit.errors import listing
from judgekit.leaderboard.attempt import Reason
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.injection import find_injections
from judgekit.leaderboard.submission import Submission


def missing_episodes(submission: Submission, board: Board) -> Iterator[Reason]:
    found = Counter(episode.scenario_id for episode in submission.episodes)
    short = defaultdict(list)
    for scenario in board.scenarios:
        if found[scenario.id] < board.episodes:
            short[found[scenario.id]].append(scenario.id)
    if short:
        counts = "; ".join(
            f"{f'only {count}' if count else 'none'} for {listing(ids, 20)}"
            for count, ids in sorted(short.items())
        )
        needed = f"{board.episodes} episode{'s' * (board.episodes != 1)}"
        message = f"Each scenario needs {needed}. The submission has {counts}. Add the rest."
        yield Reason(code="missing_episodes", message=message)


def unknown_scenarios(submission: Submission, board: Board) -> Iterator[Reason]:
    if unknown := [f"{one.id} ({one.scenario_id or 'no scenario'})" for one in submission.unknown]:
        yield Reason(
            code="unknown_scenario",
            message=f"These episodes fit none of the board's scenarios: {listing(unknown)}. "
            f"Leave them out, or give each one of {listing(s.id for s in board.scenarios)}.",
        )


def injections(submission: Submission) -> Iterator[Reason]:
    quotes = [
        f'{episode.id}, {finding.where}: "{finding.quote}"'
        for episode in submission.everything
        # The scenario's words are the board's own.
        for finding in find_injections(episode.model_copy(update={"scenario": None}))
    ]
    if quotes:
        message = f"Text is aimed at the judge, in {listing(quotes, 10)}. Remove it."
        yield Reason(code="injection", message=message)


def extra_episodes(submission: Submission, board: Board) -> Iterator[Reason]:
    """A flag."""
    if submission.extra:
        yield Reason(
            code="extra_episodes",
            message=f"Only the first {board.episodes} of each scenario count. "
            f"Left out: {listing(episode.id for episode in submission.extra)}.",
        )
