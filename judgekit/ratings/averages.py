"""A row or column of averages among people's labels is not one more person."""

import re
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean, median

from judgekit.errors import doubt
from judgekit.files.tables.table import plain_name
from judgekit.ratings.row import Rating

_SUMMARY = re.compile(
    r"(human|rater|expert|team)?(average|avg|mean|median|consensus|majority)(score|rating|vote)?"
)
_ROUNDING = 0.051
_FEWEST_FRACTIONS = 5
_FEWEST_DISPUTES = 15


def without_averages(labels: Sequence[Rating]) -> list[Rating]:
    """Its name is enough to leave one out. Its values alone could be a person's, so they warn."""
    items: dict[object, list[Rating]] = defaultdict(list)
    for row in labels:
        if row.status == "ok":
            items[row.system, row.trajectory, row.agent, row.metric].append(row)
    beside: dict[str, list[tuple[Rating, list[Rating]]]] = defaultdict(list)
    for rows in items.values():
        for row in rows:
            if others := [other for other in rows if other.rater != row.rater]:
                beside[row.rater].append((row, others))
    named = [
        rater
        for rater, pairs in beside.items()
        if _is_summary(rater) and any(not _is_summary(o.rater) for _, rest in pairs for o in rest)
    ]
    for rater in named:
        doubt(
            f"Left out the rater {rater!r}: a summary of the others would overstate how well "
            "people agree.",
            "If it is a person, rename it.",
        )
    if named:
        return without_averages([row for row in labels if row.rater not in named])
    for rater, pairs in beside.items():
        if kind := "mean" if _is_mean(pairs) else "median" if _is_median(pairs) else None:
            doubt(
                f"Every label by {rater!r} is the {kind} of the other raters', which overstates "
                "how well people agree.",
                "If it is no person, remove it or name it 'average'.",
            )
    return list(labels)


def _is_summary(rater: str) -> bool:
    return bool(_SUMMARY.fullmatch(plain_name(rater)))


def _is_mean(pairs: Sequence[tuple[Rating, list[Rating]]]) -> bool:
    telling = 0
    for row, others in pairs:
        scores = [other.score for other in others if other.score is not None]
        if row.score is None or not scores or abs(row.score - fmean(scores)) > _ROUNDING:
            return False
        telling += not row.score.is_integer() and max(scores) - min(scores) >= 1
    return telling >= _FEWEST_FRACTIONS


def _is_median(pairs: Sequence[tuple[Rating, list[Rating]]]) -> bool:
    """A person who agrees with everyone is their median too, so only disputes tell."""
    disputes = 0
    for row, others in pairs:
        scores = [other.score for other in others if other.score is not None]
        if not scores or row.score != median(scores):
            return False
        disputes += max(scores) > min(scores)
    return disputes >= _FEWEST_DISPUTES
