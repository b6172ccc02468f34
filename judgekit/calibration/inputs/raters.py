"""Raters who may not be people judging by themselves: copies, and means."""

from collections.abc import Sequence
from itertools import combinations

from judgekit.calibration.calls import Rater
from judgekit.calibration.comparison import Comparison
from judgekit.errors import doubt, listing

_FEWEST_FRACTIONS = 5
_FEWEST_FOR_TWINS = 20


def judges_among_raters(comparisons: Sequence[Comparison]) -> set[tuple[str, str]]:
    """The raters to leave out, each with a metric: they repeat a judge, and others do not."""
    copies = {
        (person.name, one.metric): one.judge.name
        for one in comparisons
        for person in one.people
        if person.name in one.copies and _varies(person)
    }
    with_others = {
        one.metric
        for one in comparisons
        if any(own.calls and (own.name, one.metric) not in copies for own in one.people)
    }
    metrics: dict[tuple[str, str], list[str]] = {}
    for (rater, metric), judge in copies.items():
        if metric in with_others:
            metrics.setdefault((rater, judge), []).append(metric)
    for (rater, judge), names in metrics.items():
        doubt(
            f"The rater {rater!r} is left out of {listing(names)}, as every label equals the "
            f"answer of the judge {judge}.",
            "A judge cannot vouch for itself: take its answers out of the labels.",
        )
    return {(rater, metric) for rater, metric in copies if metric in with_others}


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
