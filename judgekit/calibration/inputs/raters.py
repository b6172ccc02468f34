"""Raters who may not be people judging by themselves: copies, and means."""

from collections.abc import Sequence
from itertools import combinations

from judgekit.calibration.calls import Rater
from judgekit.calibration.comparison import Comparison
from judgekit.errors import doubt, listing

_FEWEST_FRACTIONS = 5
_FEWEST_FOR_TWINS = 20


def doubt_copies(comparisons: Sequence[Comparison]) -> None:
    """They stay: a person may equal a good judge, and losing one can lower every judge's bar."""
    metrics: dict[tuple[str, str], list[str]] = {}
    for one in comparisons:
        for rater in _doubtful_copies(one):
            metrics.setdefault((rater, one.judge.name), []).append(one.metric)
    for (rater, judge), names in metrics.items():
        doubt(
            f"Every label by {rater!r} on {listing(names)} equals the answer of the judge {judge}: "
            "remove those rows if they are the judge's.",
            "A judge cannot vouch for itself.",
        )


def plain_copies(comparison: Comparison) -> list[str]:
    """The raters who equal the judge and are worth a note, but no doubt."""
    doubtful = _doubtful_copies(comparison)
    return [name for name in comparison.copies if name not in doubtful]


def _doubtful_copies(comparison: Comparison) -> list[str]:
    people = [person for person in comparison.people if person.calls]
    copies = [person for person in people if person.name in comparison.copies]
    if len(copies) == len(people) and comparison.sources == {"constructed"}:
        return []  # A sound judge is expected to find a constructed truth.
    return [person.name for person in copies if _varies(person)]


def doubt_raters(comparisons: Sequence[Comparison]) -> None:
    """Their values could be a person's, so these raters stay."""
    twins: dict[tuple[str, str], list[str]] = {}
    means: dict[str, list[str]] = {}
    for metric, raters in {one.metric: one.people for one in comparisons}.items():
        people = [own for own in raters if own.rows[0].source != "constructed"]
        for first, second in combinations(people, 2):
            if _are_twins(first, second):
                twins.setdefault((first.name, second.name), []).append(metric)
        if len(people) == 1 and _has_fractions(people[0]):
            means.setdefault(people[0].name, []).append(metric)
    for (name, other), metrics in twins.items():
        doubt(
            f"The raters {name!r} and {other!r} give identical labels on {listing(metrics)}, "
            "which may overstate how well people agree.",
            "If one is a copy, remove it.",
        )
    for name, metrics in means.items():
        doubt(
            f"The labels by {name!r} on {listing(metrics)} hold fractions, so they may be means "
            "of several people, which flatter a judge.",
            "If they are, give each person's own labels.",
        )


def _varies(rater: Rater) -> bool:
    """Anyone may agree on a metric that never changes."""
    return len(set(rater.scores.values())) > 1


def _are_twins(first: Rater, second: Rater) -> bool:
    return len(first.calls) >= _FEWEST_FOR_TWINS and first.calls == second.calls and _varies(first)


def _has_fractions(rater: Rater) -> bool:
    scores = (row.score for row in rater.rows if row.score is not None)
    return sum(not score.is_integer() for score in scores) >= _FEWEST_FRACTIONS
