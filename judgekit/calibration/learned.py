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
    _refuse_peoples(joined)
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


def _refuse_peoples(joined: Inputs[Any]) -> None:
    """Such answers may be the labels themselves, and without them only the easy cases are left."""
    people = People(joined.people)
    if raters := dict.fromkeys(
        row.rater
        for row in joined.scores
        if (row.source == "human" and people.name(row.rater) not in joined.people)
        or (getattr(row, "method", None) or "").startswith("people: ")  # `escalate`'s.
    ):
        raise InputError(
            f"{listing(raters)} is no judge, as people gave some of its answers. Use the judge's "
            "own run. To measure one person against others, name them with --person."
        )
