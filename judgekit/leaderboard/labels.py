"""People's labels on a board: which attempt each is about, and which entry it follows into."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import TypeAlias

from judgekit.calibration.inputs.raters import copiers
from judgekit.errors import InputError, listing
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.resubmission import Team
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run
from judgekit.runs.wording import differences
from judgekit.summary.labels import drawn_labels
from judgekit.trajectory.whereabouts import fold

Labels: TypeAlias = Mapping[int | None, Sequence[Rating]]
"""By the number of the attempt that they are about."""


def board_labels(
    board: Board, runs: Mapping[int | None, Run], teams: Mapping[str, Team]
) -> tuple[Labels, list[str]]:
    """From the board's tables and from `judgekit label`, with notes on those that are left out."""
    labels, notes = _from_tables(board, runs)
    _refuse_copiers(board, runs, labels)
    withdrawn = board.record.withdrawals()
    kept = [one for one in board.admitted() if one.number not in withdrawn]
    for one in kept:
        drawn = drawn_labels(runs[one.number]).labels.values()
        labels[one.number] += (label for own in drawn for label in own)
        rows = runs[one.number].ratings() if labels[one.number] and board.is_current(one) else ()
        if learned := {row.trajectory for row in rows if row.tuned_on}:
            notes.append(
                f"Attempt {one.number} is corrected without the {len(learned)} of its trajectories "
                "that the judge was tuned on. Its other figures include them."
            )

    for old in (one for one in reversed(kept) if not board.is_current(one)):
        lost = [label for label in labels[old.number] if label.metric in board.applies]
        for new in teams[old.team].holders(old) if lost else ():
            lost = _follow(lost, runs[old.number], runs[new.number], labels[new.number])
        if lost:
            notes.append(
                f"Labels of attempt {old.number} left out, as it has not been entered again with "
                f"the same episodes, scenarios and question: {_named(lost)}."
            )
    return labels, notes


def _follow(labels: Sequence[Rating], old: Run, new: Run, own: list[Rating]) -> list[Rating]:
    """Adds them to `own`, where a rater's later answer stands. Returns those that cannot follow."""

    def answer(row: Rating) -> tuple[str | None, ...]:
        return row.trajectory, row.metric, fold(row.rater), row.criterion, row.unit, row.agent

    before = {id: content for (_, id), content in _contents(old).items()}
    now = {
        content: {"system": name, "trajectory": id}
        for (name, id), content in _contents(new).items()
    }
    # Labels stand only for the episodes that they were drawn from.
    is_covered = now.keys() <= set(before.values())
    lost, answered = [], set(map(answer, own))
    for label in labels:
        place = now.get(before.get(label.trajectory, ""))
        if place and answer(label.model_copy(update=place)) in answered:
            continue
        if place and is_covered and not _is_reworded(label, old, new):
            own.append(label.model_copy(update=place))
        else:
            lost.append(label)
    return lost


def _contents(run: Run) -> dict[tuple[str | None, str], str]:
    """Hashed afresh, since the release that scored the run may have hashed otherwise."""
    return {(one.system, one.id): one.content_hash() for one in run.trajectories()}


def _is_reworded(label: Rating, old: Run, new: Run) -> bool:
    found = differences(old.rubric, new.rubric, [(label.metric, label.criterion)])
    return any(not one.is_guidance for one in found)


def _from_tables(
    board: Board, runs: Mapping[int | None, Run]
) -> tuple[dict[int | None, list[Rating]], list[str]]:
    """The board's labels by the number of the attempt that they are about, and notes on the rest.

    Resubmissions reuse names and ids, so a label counts only if all the trajectories that it fits
    have the same content and question, in any admitted attempt and in the calibrated run.
    """
    every = {**runs, None: board.run} if board.labels else {}
    contents = {number: _contents(run) for number, run in every.items()}
    by_id: dict[str, dict[tuple[int | None, str | None], Rating]] = defaultdict(dict)
    for number, run in every.items():
        for row in run.ratings():
            by_id[row.trajectory][number, row.system] = row

    own: dict[int | None, list[Rating]] = defaultdict(list)
    unmatched, ambiguous = [], []
    for label in board.labels:
        found = [
            (number, row)
            for (number, system), row in by_id[label.trajectory].items()
            if label.system in (None, system, f"{system}#{number}")
            and label.content_hash in (None, row.content_hash)
        ]
        submitted = [(number, row) for number, row in found if number is not None]
        episodes = {contents[number][row.system, row.trajectory] for number, row in found}
        pairs = pairwise(every[number] for number, _ in found)
        if not submitted or label.variant:
            unmatched.append(label)
        elif len(episodes) > 1 or any(_is_reworded(label, *pair) for pair in pairs):
            ambiguous.append(label)
        else:
            for number, row in submitted:
                place = {"system": row.system, "scenario": row.scenario}
                own[number].append(label.model_copy(update=place))

    notes = []
    if unmatched:
        notes.append(f"Labels left out, as they match no admitted attempt: {_named(unmatched)}.")
    if ambiguous:
        notes.append(
            f"Labels left out, as they fit several trajectories or questions: {_named(ambiguous)}. "
            "Add the attempt's number to their system, as in my-agent#3."
        )
    return own, notes


def _named(labels: Sequence[Rating]) -> str:
    names = (" of ".join(filter(None, (row.trajectory, row.system))) for row in labels)
    return f"{len(labels)} ({listing(dict.fromkeys(names), 3)})"


def _refuse_copiers(board: Board, runs: Mapping[int | None, Run], labels: Labels) -> None:
    """A copy of the judge would pass its scores off as people's, for one entry or for all."""
    ratings = {n: [*runs[n].ratings(), *runs[n].units()] for n in labels}
    for numbers in (*([number] for number in labels), list(labels)):
        scores, given = (
            [row.model_copy(update={"system": str(n)}) for n in numbers for row in rows[n]]
            for rows in (ratings, labels)
        )
        for rater, problem in copiers(scores, given):
            if rater not in board.settings.people:
                advice = "Remove them, or list the rater under `people` if they are a person's own."
                raise InputError(f"{problem} {advice}", file=board.path)
