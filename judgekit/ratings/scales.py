"""Scales as users state them, and a recorded judge's scores on people's scale."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeAlias

from judgekit.errors import InputError, doubt
from judgekit.ratings.cells import NO_NUMBER
from judgekit.ratings.row import Rating
from judgekit.rubric import Scale

StatedScale: TypeAlias = Scale | tuple[int, int] | str
Ends = tuple[int, int]
"""The judge's scores that stand for people's lowest and highest. The first may be the larger."""

_ENDS = re.compile(r"\s*(-?\d{1,9})\s*(?::|-|–|\.\.|to)\s*(-?\d{1,9})\s*")
_MANY_OFF = 0.1


def as_scale(scale: StatedScale) -> Scale:
    if isinstance(scale, Scale):
        return scale
    low, high = as_ends(scale)
    if low > high:
        raise InputError(
            f"The scale {low}:{high} is not MIN:MAX. Give the lower first. For a judge whose "
            f"scale runs the other way, give --judge-scale {low}:{high}."
        )
    return Scale(min=low, max=high)


def as_ends(scale: StatedScale) -> Ends:
    if isinstance(scale, Scale):
        return scale.min, scale.max
    text = ":".join(map(str, scale)) if isinstance(scale, tuple | list) else str(scale)
    ends = _ENDS.fullmatch(text)
    if not ends or int(ends[1]) == int(ends[2]):
        raise InputError(
            f"The scale {text!r} is not MIN:MAX. Give two different whole numbers, as in 1:5."
        )
    return int(ends[1]), int(ends[2])


def refuse_other_scale(
    rows: Sequence[Rating], scales: Mapping[str, Scale], ends: Ends | None
) -> None:
    """A few scores off the scale are the judge's failures. Most of them are another scale."""
    scores = defaultdict(list)
    for row in rows:
        if row.score is not None and row.metric in scales:
            scores[row.rater, row.metric].append(row.score)
    for (judge, metric), values in scores.items():
        own = _own_scale(scales[metric], ends)
        off = sum(value not in own for value in values)
        problem = (
            f"{off} of {len(values)} scores by {judge} on {metric} are off the scale: they run "
            f"from {min(values):g} to {max(values):g}, and "
            f"{'--judge-scale says' if ends else 'people rate from'} {own}."
        )
        fix = "State the judge's scale with --judge-scale MIN:MAX, or MAX:MIN if it is reversed"
        if 2 * off > len(values):
            raise InputError(f"{problem} {fix}; or people's with --scale.")
        if off > max(_MANY_OFF * len(values), 2):
            doubt(f"{problem} They count as failures.", f"{fix}, if it has its own.")


def doubt_stated_scale(rows: Sequence[Rating], scales: Mapping[str, Scale], ends: Ends) -> None:
    """A scale that is too wide fails no score, and hides a lenient judge."""
    scores = defaultdict(list)
    for row in rows:
        if row.score is not None and row.metric in scales:
            scores[row.rater].append((row.score, scales[row.metric]))
    for judge, own in scores.items():
        low, high = min(score for score, _ in own), max(score for score, _ in own)
        fits = all(score in scale and not all(e in scale for e in ends) for score, scale in own)
        if fits and 0 < 2 * (high - low) < abs(ends[1] - ends[0]):
            doubt(
                f"The scores by {judge} were converted from a scale of {ends[0]} to {ends[1]}, "
                f"but run from {low:g} to {high:g} and already fit people's scale.",
                "If the judge used people's scale, leave out --judge-scale.",
            )


def refuse_text(rows: Sequence[Rating], scales: Mapping[str, Scale]) -> None:
    """A few cells that are no number are the judge's failures. All of them are another notation."""
    given = defaultdict(list)
    for row in rows:
        if row.metric in scales:
            given[row.rater, row.metric].append(row)
    for (judge, metric), own in given.items():
        texts = [row.error for row in own if row.error and row.error.endswith(NO_NUMBER)]
        if texts and all(row.status != "ok" for row in own):
            raise InputError(
                f"None of the {len(own)} scores by {judge} on {metric} can be read: {texts[0]}. "
                "Write each as a plain number, such as 4."
            )


def on_scales(
    rows: Sequence[Rating], scales: Mapping[str, Scale], ends: Ends | None
) -> list[Rating]:
    """Scores as they are, or moved in a straight line from `ends`. One off its scale fails."""
    return [_on_scale(row, scales.get(row.metric), ends) for row in rows]


def _on_scale(row: Rating, scale: Scale | None, ends: Ends | None) -> Rating:
    if row.score is None or scale is None:
        return row
    if row.score not in (own := _own_scale(scale, ends)):
        error = f"{row.score:g} is off the scale {own}"
        return row.model_copy(update={"status": "failed", "score": None, "error": error})
    if ends is None:
        return row
    share = (row.score - ends[0]) / (ends[1] - ends[0])
    # The distribution and the windows are in the judge's own units.
    moved = {"score": scale.min + share * scale.span, "distribution": None, "windows": None}
    return row.model_copy(update=moved)


def _own_scale(scale: Scale, ends: Ends | None) -> Scale:
    return Scale(min=min(ends), max=max(ends)) if ends else scale
