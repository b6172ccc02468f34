"""`withdraw`: an attempt leaves the ranks, and with it every other that holds its episodes."""

from judgekit.errors import InputError, listing, require_counts
from judgekit.files.reading import PathLike
from judgekit.leaderboard.board import Board, load_board
from judgekit.leaderboard.copies import share_episodes, sketches
from judgekit.leaderboard.record import Attempt, Withdrawal
from judgekit.leaderboard.resubmission import Team


def withdraw(attempt: int, *, board: Board | PathLike, reason: str | None = None) -> Withdrawal:
    """Take an admitted attempt out of a board's ranks, for good. The leaderboard lists it.

    It still counts as an attempt of its team, which gets a higher score only by beating it
    significantly, and its name and episodes stay taken. An attempt that holds any of them under
    other terms goes with it. The result names those, and the attempts that take its place, whose
    scores are no longer withheld. Withdrawing it again changes nothing.

    Args:
        attempt: Its number, as the gate and the leaderboard give it.
        board: The board's file.
        reason: Why, for the leaderboard's readers.
    """
    require_counts(attempt=attempt)
    if not isinstance(reason, str | None):
        raise InputError(f"reason: expected a string, not {type(reason).__name__}.")
    board = load_board(board)
    admitted = {one.number: one for one in board.admitted()}
    if (entry := admitted.get(attempt)) is None:
        known = listing((f"{n} ({one.system})" for n, one in admitted.items()), 20) or "none"
        problem = f"attempt {attempt} was never admitted. Admitted: {known}."
        raise InputError(problem, file=board.path)
    with board.record.locked():
        others, gone = _repeats(board, entry), board.record.withdrawals()
        going = [one for one in (entry, *others) if one.number not in gone]
        taking = Team.named(board, entry.team).successors(going)
        board.record.withdraw(going, (reason or "").strip() or "no reason given", taking)
    along = tuple(one.entrant for one in others)
    return board.record.withdrawals()[attempt].model_copy(update={"along": along})


def _repeats(board: Board, entry: Attempt) -> list[Attempt]:
    """The gate admits an episode again only for its own team, and only under other terms."""
    own = sketches(board.run_of(entry).trajectories())
    return [
        one
        for one in board.admitted()
        if one.team == entry.team
        and one.terms != entry.terms
        and share_episodes(sketches(board.run_of(one).trajectories()), own, board.calibrated)
    ]
