"""A judge that passes over the hard trajectories must not be trusted on the rest."""

from collections.abc import Iterable

from judgekit.calibration.calls import Item, item_of
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.scored import Scored
from judgekit.calibration.verdict import Check
from judgekit.ratings.row import Rating
from judgekit.trajectory.view import View

MOST_SKIPPED = 0.10


def skipped(comparison: Comparison, scored: Scored | None, unmatched: Iterable[Rating]) -> int:
    """The labelled trajectories that were the judge's to score, and are absent or not_applicable.

    `unmatched` holds the labels of trajectories that no judge has a row for.
    """
    rows = comparison.judge.rows
    labelled = set(comparison.labels) | {
        item_of(row) for row in unmatched if row.metric == comparison.metric and row.status == "ok"
    }
    failed = {item_of(row) for row in rows if row.status == "failed"}
    unscored = labelled - set(comparison.judge.calls) - failed
    if scored:
        return sum(_was_asked(item, scored) for item in unscored)
    systems = {row.system for row in rows} | {None}
    return sum(system in systems for system, _ in unscored)


def _was_asked(item: Item, scored: Scored) -> bool:
    trajectory = scored.trajectories.get(item)
    if trajectory is None or not trajectory.events:
        return False
    return not View(trajectory).lacks(scored.metric.needs)


def with_coverage(failures: Check, skipped: int, scored: int) -> Check:
    """The `failures` check, which too many skipped trajectories keep from passing."""
    if not skipped:
        return failures
    counted = failures.model_copy(update={"counts": failures.counts | {"skipped": skipped}})
    if skipped <= MOST_SKIPPED * (skipped + scored):
        return counted
    summary = (
        f"The judge left {skipped} of {skipped + scored} labelled trajectories without a score, "
        f"more than {MOST_SKIPPED:.0%}, and they may be the hard ones. {failures.summary}"
    )
    advice = (
        "Score every labelled trajectory. If the metric cannot apply to some, say so in its "
        f"`needs`, or leave them out of the labels. {failures.advice or ''}"
    )
    return counted.model_copy(
        update={"outcome": "inconclusive", "summary": summary, "advice": advice.strip()}
    )
