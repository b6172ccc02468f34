"""How many of a judge's calls may fail."""

from collections import Counter
from collections.abc import Iterable, Iterator

from judgekit.calibration.calls import call_status, grouped, split_calls
from judgekit.leaderboard.attempt import Reason
from judgekit.ratings.row import Rating


def too_many_failures(ratings: Iterable[Rating], limit: float, *, of: str) -> Iterator[Reason]:
    """`of` says what was judged."""
    for rate, words in _failures(ratings, of):
        if rate > limit:
            message = f"{words} The limit is {100 * limit:g}%. The same command tries them again."
            yield Reason(code="too_many_failures", message=message)


def some_failures(ratings: Iterable[Rating], limit: float) -> Iterator[Reason]:
    """A flag, for those within the limit."""
    for rate, words in _failures(ratings, "the submission"):
        if rate <= limit:
            yield Reason(code="failures", message=words)


def _failures(ratings: Iterable[Rating], of: str) -> Iterator[tuple[float, str]]:
    for metric, rows in grouped(ratings, lambda row: row.metric).items():
        calls = Counter(map(call_status, split_calls(rows)))
        if causes := Counter(row.error for row in rows if row.status == "failed"):
            failed, made = calls["failed"], calls["failed"] + calls["ok"]
            words = f"On {metric}, {failed} of {made} judgments of {of} failed, most often with"
            cause = f"{causes.most_common(1)[0][0]!s:.300}".removesuffix(".")
            yield failed / made, f"{words}: {cause}."
