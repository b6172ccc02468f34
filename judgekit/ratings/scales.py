"""Scales as users state them, and a recorded judge's scores on people's scale."""

import math
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from operator import attrgetter
from typing import TypeAlias, TypeVar

from judgekit.errors import InputError, listing, warn
from judgekit.files.tables import plain_name
from judgekit.metrics.kind import NO_NUMBER, MetricKind
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.yes_no import YES_NO
from judgekit.ratings.calls import grouped
from judgekit.ratings.columns import UnsettledError
from judgekit.ratings.rows import Rating, described

StatedScale: TypeAlias = Scale | tuple[int, int] | str
Ends = tuple[int, int]
"""The judge's scores that stand for people's lowest and highest. The first may be the larger."""

_Key = TypeVar("_Key")
_ENDS = re.compile(r"\s*(-?\d{1,9})\s*(?::|-|–|\.\.|to)\s*(-?\d{1,9})\s*")
_MANY_OFF = 0.1
_USUAL_TOPS = (1, 3, 4, 5, 7, 10)
_FEWEST_FOR_RANGE = 20


def as_scale(scale: StatedScale) -> Scale:
    if isinstance(scale, Scale):
        return scale
    if plain_name(str(scale)) in ("yesno", "passfail", "truefalse"):
        return YES_NO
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
            f"The scale {text!r} is not MIN:MAX. Give two different whole numbers, as in 1:5. "
            "People's scale may also be yes_no."
        )
    return int(ends[1]), int(ends[2])


def on_scales(
    rows: Sequence[Rating], scales: Mapping[str, MetricKind], ends: Ends | None
) -> list[Rating]:
    """Scores as they are, or moved in a straight line from `ends`. One off its scale fails."""

    def on_scale(row: Rating) -> Rating:
        if row.score is None or (scale := scales.get(row.metric)) is None:
            return row
        if row.score not in (own := _own_scale(scale, ends)):
            return row.as_failed(f"{row.score:g} is off the scale {own}")
        if ends is None or ends == (scale.min, scale.max):
            return row
        share = (row.score - ends[0]) / (ends[1] - ends[0])
        # The distribution and the windows are in the judge's own units.
        moved = {"score": scale.min + share * scale.span, "distribution": None, "windows": None}
        return row.model_copy(update=moved)

    return list(map(on_scale, rows))


def refuse_text(rows: Sequence[Rating], scales: Mapping[str, MetricKind]) -> None:
    """A few cells that are no number are the judge's failures. All of them are another notation."""
    given = grouped((row for row in rows if row.metric in scales), attrgetter("rater", "metric"))
    for (judge, metric), own in given.items():
        texts = [row.error for row in own if row.error and row.error.endswith(NO_NUMBER)]
        if texts and all(row.status != "ok" for row in own):
            raise InputError(
                f"None of the {len(own)} scores by {judge} on {metric} can be read: {texts[0]}. "
                "Write each as a plain number, such as 4."
            )


def refuse_partial_answers(rows: Iterable[Rating], kinds: Mapping[str, MetricKind]) -> None:
    """Of metrics whose rows are single answers. A share or a probability is neither yes nor no."""
    for row in rows:
        kind = kinds.get(row.metric)
        if kind and row.score is not None and (problem := kind.unit_problem(row)):
            raise InputError(
                f"{row.rater} answers {described(row)}, but {problem}. Write the answer that it "
                "stands for. To compare numbers, write the labels as such and give --scale 0:1."
            )


def refuse_unshown_scale(
    rows: Sequence[Rating], labels: Sequence[Rating], metrics: Collection[str], scale: Scale
) -> None:
    """A scale that nobody stated must be evident: the labels and each judge reach both its ends."""
    sides = _scores(rows, metrics, lambda row: row.rater)
    for rater, values in (sides | _scores(labels, metrics, lambda _: "people")).items():
        low, high = min(values), max(values)
        if (round(low), round(high)) != (scale.min, scale.max):
            raise InputError(
                f"Nothing states the scale of {listing(metrics)}, and the scores by {rater} run "
                f"from {low:g} to {high:g}. Give people's scale with --scale MIN:MAX, --scale "
                "yes_no or --rubric, and the judge's with --judge-scale if it has its own."
            )


def refuse_other_scale(
    rows: Sequence[Rating],
    labels: Sequence[Rating],
    scales: Mapping[str, MetricKind],
    ends: Ends | None,
) -> None:
    """A few scores off the scale are the judge's failures. Many, or a short range, are another."""
    scored = _scores(rows, scales, lambda row: (row.rater, row.metric))
    rated = _scores(labels, scales, lambda row: row.metric)
    for (judge, metric), values in scored.items():
        own = _own_scale(scales[metric], ends)
        # A judge that is harsh on one metric shows its scale on another.
        alike = [m for m in scales if (judge, m) in scored and scales[m] == scales[metric]]
        top = math.ceil(max(max(scored[judge, m]) for m in alike))
        off = sum(value not in own for value in values)
        above = sum(label > top for label in rated[metric])
        if 2 * off > len(values) or (not ends and off > max(_MANY_OFF * len(values), 2)):
            problem = f"{off} of {len(values)} scores by {judge} on {metric} are off the scale"
        elif (
            not ends
            and top in _USUAL_TOPS
            and top <= own.max - 2
            and len(values) >= _FEWEST_FOR_RANGE
            and len(set(values)) > 1
            and above > _MANY_OFF * len(rated[metric])
        ):
            problem = f"The scores by {judge} on {metric} may be on a shorter scale"
        else:
            continue
        error = InputError(
            f"{problem}: they run from {min(values):g} to {max(values):g}, and "
            f"{'--judge-scale says' if ends else 'people rate from'} {own}. State the judge's "
            "scale with --judge-scale MIN:MAX, even if it is people's, or MAX:MIN if it is "
            "reversed; or people's with --scale."
        )
        lowest = math.floor(min(min(scored[judge, m]) for m in alike))
        highest = next((usual for usual in (*_USUAL_TOPS, 100) if usual >= top), top)
        guess = f"{min(lowest, 0 if highest in (1, 100) else 1)}:{highest}"
        raise error if ends else UnsettledError(error, "--judge-scale", guess)


def warn_of_stated_scale(
    rows: Sequence[Rating], scales: Mapping[str, MetricKind], ends: Ends
) -> None:
    """A scale that is too wide fails no score, and hides a lenient judge."""
    scores = defaultdict(list)
    for row in rows:
        if row.score is not None and row.metric in scales:
            scores[row.rater].append((row.score, scales[row.metric]))
    for judge, own in scores.items():
        low, high = min(score for score, _ in own), max(score for score, _ in own)
        fits = all(score in scale and not all(e in scale for e in ends) for score, scale in own)
        if fits and 0 < 2 * (high - low) < abs(ends[1] - ends[0]):
            warn(
                f"The scores by {judge} were converted from a scale of {ends[0]} to {ends[1]}, "
                f"but run from {low:g} to {high:g} and already fit people's scale. "
                "If the judge used people's scale, leave out --judge-scale."
            )


def _own_scale(scale: MetricKind, ends: Ends | None) -> MetricKind:
    return Scale(min=min(ends), max=max(ends)) if ends else scale


def _scores(
    rows: Sequence[Rating], metrics: Collection[str], key: Callable[[Rating], _Key]
) -> dict[_Key, list[float]]:
    scores = defaultdict(list)
    for row in rows:
        if row.score is not None and row.metric in metrics:
            scores[key(row)].append(row.score)
    return scores
