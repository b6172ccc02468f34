"""The stance of each post in five bins: as the data gives it, or as a judge reads it."""

from collections.abc import Sequence
from dataclasses import dataclass

from judgekit.errors import InputError, suggest
from judgekit.fidelity.coding import Coder, code_texts
from judgekit.files import PathLike
from judgekit.rubric import Metric
from judgekit.trajectory.models import Event, Trajectory

STANCES = {
    "strongly_against": -2,
    "against": -1,
    "neutral": 0,
    "for": 1,
    "strongly_for": 2,
}
_SPELLINGS = STANCES | {
    spelling: value for value in STANCES.values() for spelling in (f"{value}", f"{value}.0")
}


@dataclass(frozen=True, kw_only=True)
class Stances:
    values: Sequence[int | None]
    """One for each post, in order. None where it could not be read."""
    notes: Sequence[str]


def is_post(event: Event) -> bool:
    return event.kind == "say" and event.actor is not None


def given_stances(runs: Sequence[Trajectory]) -> Stances:
    values = [
        _given(event, f"trajectory {run.id!r}, event {number}")
        for run in runs
        for number, event in enumerate(run.events, start=1)
        if is_post(event)
    ]
    return Stances(values=values, notes=["Stances are taken as the data gives them."])


def judged_stances(
    texts: Sequence[str], *, pro: str, con: str, coder: Coder, out: PathLike | None
) -> Stances:
    meanings = (
        f"Firmly holds: {con}",
        f"Leans towards: {con}",
        "Takes neither side, or is about something else.",
        f"Leans towards: {pro}",
        f"Firmly holds: {pro}",
    )
    question = f"Where does the author of this post stand on the statement: {pro}"
    labels = dict(zip(STANCES, meanings, strict=True))
    metric = Metric.model_validate({"name": "stance", "question": question, "labels": labels})
    coding = code_texts(texts, metric, coder, out=out)
    values = [None if label is None else STANCES[label] for label in coding.labels]
    return Stances(values=values, notes=coding.notes)


def _given(event: Event, place: str) -> int:
    if (stance := event.metadata.get("stance")) is None:
        raise InputError(
            f"{place}: the post has no metadata.stance. Give every post one, "
            "or have them read with --judge or --model, and --pro and --con."
        )
    if (spelling := str(stance).strip().lower()) not in _SPELLINGS:
        raise InputError(
            f"{place}: metadata.stance is {stance!r:.60}, and must be a whole number from -2 to 2 "
            f"or a bin's name. {suggest(spelling, STANCES)}"
        )
    return _SPELLINGS[spelling]
