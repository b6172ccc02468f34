"""Nothing that a judge learned from, or that people answered in its place, can certify it."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from judgekit.calibration.inputs.sides import Inputs
from judgekit.errors import InputError, listing
from judgekit.ratings.people import People
from judgekit.ratings.rows import Rating


def without_learned(joined: Inputs[Any], known: Collection[tuple[str, str]] = ()) -> Inputs[Any]:
    """Without the trajectories that a judge was tuned on. All judges lose them, to stay comparable.

    Their scores go too: a judge errs less there, so no other label could correct them. Its rows
    say which they are, unless its name and their ids are `known` otherwise.
    """
    joined = _without_peoples(joined)
    ratings = (row for row in joined.scores if isinstance(row, Rating))
    marked = [row for row in ratings if row.tuned_on or (row.rater, row.trajectory) in known]
    if not marked:
        return joined
    learned = {(row.system, row.trajectory) for row in marked}
    scores, labels, unmatched = (
        [row for row in side if (row.system, row.trajectory) not in learned]
        for side in (joined.scores, joined.labels, joined.unmatched)
    )
    judges = listing(dict.fromkeys(row.rater for row in marked))
    if not labels:
        raise InputError(
            f"Every label is of a scenario or trajectory that {judges} was tuned on, so none can "
            "count. Also score those that `tune` held out, or label others."
        )
    note = (
        f"{len(learned)} trajectories and {len(joined.labels) - len(labels)} of "
        f"{len(joined.labels)} labels are left out, because {judges} was tuned on them or on their "
        "scenarios."
    )
    notes = (*joined.join_notes, note)
    return replace(joined, scores=scores, labels=labels, unmatched=unmatched, join_notes=notes)


def _without_peoples(joined: Inputs[Any]) -> Inputs[Any]:
    """Without the answers that people gave, whatever the labels call those people by now."""
    marked = [
        row
        for row in joined.scores
        if (row.source == "human" and People(joined.people).name(row.rater) not in joined.people)
        or (getattr(row, "method", None) or "").startswith("people: ")  # `escalate`'s.
    ]
    if not marked:
        return joined
    given = {(row.subject, row.metric) for row in marked}
    scores, labels = (
        [row for row in side if (row.subject, row.metric) not in given]
        for side in (joined.scores, joined.labels)
    )
    cause = f"people gave those answers of {listing(dict.fromkeys(row.rater for row in marked))}"
    if not labels:
        raise InputError(
            f"No label can count, because {cause}. Use the judge's own run, or label what a "
            "judge answered. To measure one person against others, name them with --person."
        )
    left = f"{len(joined.labels) - len(labels)} of {len(joined.labels)} labels"
    notes = (*joined.join_notes, f"{len(marked)} answers and {left} are left out, because {cause}.")
    return replace(joined, scores=scores, labels=labels, join_notes=notes)
