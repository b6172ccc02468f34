"""Fits a small local model to labels: one frozen encoder, and a linear head for each question."""

from collections.abc import Callable, Sequence
from functools import partial
from hashlib import sha256
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from judgekit.extras import require_extra
from judgekit.judges.fitted.heads import About, Head, Heads, Space, codes
from judgekit.judges.fitted.judge import asked_in
from judgekit.judges.fitted.reading import ENGLISH_WORDS, Reading, is_foreign, is_latin, reading_of
from judgekit.llm.cache import Cache
from judgekit.llm.providers.fitted import PREFIX
from judgekit.llm.weights import find_weights
from judgekit.ratings.calls import grouped
from judgekit.runs.scheduler import Progress
from judgekit.stats.estimate import Floats
from judgekit.tuning.copies import as_nonsense, with_asides
from judgekit.tuning.lessons import Answers, Lesson
from judgekit.tuning.regression import Regression, link, regress, space_of

ENGLISH = "sentence-transformers/all-MiniLM-L6-v2"
MULTILINGUAL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"

_NONSENSE_WEIGHT = 0.2
_ASIDE_COST = 0.3
"""A margin beyond the worse of two answers, as a head sees through new pleas only in part."""
_LEAST_ENGLISH = 0.07
"""Their share of the words. It is about 0.2 in English, and under 0.06 in its neighbours."""
_LONG_WORDS = 20
_MOST_FOREIGN = 0.2


class Fit(NamedTuple):
    model: str
    """Its name in a judge's settings, with a path from the judge's file."""
    files: dict[str, bytes]
    answers: dict[Lesson, Answers]
    """Out of fold."""


def fit(
    lessons: Sequence[Lesson],
    stem: str,
    *,
    encoder: str | None = None,
    progress: Progress | None = None,
) -> Fit:
    """The model, in a file that starts with `stem`. By default the language picks the encoder."""
    require_extra("local", needed_by="Fitting a judge")
    from judgekit.judges.fitted.features import features_of  # Here, as it imports torch.

    readings = {one: tuple(reading_of(case.request) for case in one.examples) for one in lessons}
    chosen = encoder or encoder_for(lessons)
    source = find_weights(chosen, Cache())
    features, spaces = partial(features_of(source).of, progress=progress), []
    fitted: dict[Lesson, tuple[int, Regression]] = {}
    # Lessons about the same examples share their features and kernels, and so most of the work.
    alike = grouped(
        lessons,
        lambda one: (readings[one], _direction(one), *((e.weight, e.fold) for e in one.examples)),
    )
    for place, group in enumerate(alike.values()):
        space, found = _regressions(group, readings[group[0]], features)
        spaces.append(space)
        fitted |= {one: (place, own) for one, own in zip(group, found, strict=True)}
    about = About(
        encoder=source.source if source.on_hub else str(Path(source.source).absolute()),
        revision=source.revision,
        only_latin=encoder is None and chosen == ENGLISH,
        heads=tuple(_head(one, *fitted[one]) for one in lessons),
    )
    data = Heads(about, spaces, [fitted[one][1].weights for one in lessons]).to_bytes()
    # Named by its content, so that a later one replaces none that a run or a judge's file names.
    name = f"{stem}-{sha256(data).hexdigest()[:8]}.safetensors"
    answers = {one: _out_of_fold(one, fitted[one][1].scores) for one in lessons}
    return Fit(PREFIX + name, {name: data}, answers)


def encoder_for(lessons: Sequence[Lesson]) -> str:
    """The one that reads their language."""
    requests = [case.request for one in lessons for case in one.examples]
    is_english = _is_english(list(map(reading_of, requests)))
    views = {one.view for one in requests}
    return ENGLISH if is_english and not any(map(is_foreign, views)) else MULTILINGUAL


def _regressions(
    group: Sequence[Lesson],
    readings: Sequence[Reading],
    features: Callable[[Sequence[Reading]], dict[str, Any]],
) -> tuple[Space, list[Regression]]:
    weights, folds = _design(group[0])
    questions = [_asked(one)["question"] for one in group]
    kept = [*enumerate(readings), *with_asides(readings, questions)]
    # Nonsense has no merit. Whether it has a fault, or which category, nobody can say.
    spoiled = list(as_nonsense(readings, folds.tolist())) if _direction(group[0]) > 0 else []
    places, rows = map(list, zip(*kept, *spoiled, strict=True))
    targets = []
    for one in group:
        targets.append((_shares(one) @ codes(len(one.kind.options), one.kind.ordered))[places])
        if (direction := _direction(one)) and one.kind.span == 1:
            aside = targets[-1][len(readings) : len(kept)]
            aside += _ASIDE_COST * (aside - (direction > 0))
        targets[-1][len(kept) :] = 0
    weights = weights[places] * np.repeat([1, _NONSENSE_WEIGHT], [len(kept), len(spoiled)])
    space = space_of(blocks := features(rows))
    found = regress(space.placed(blocks), targets, weights, folds[places])
    return space, [one._replace(scores=one.scores[: len(readings)]) for one in found]


def _direction(lesson: Lesson) -> int:
    """1 where a higher answer is a merit, -1 where it is a fault, and 0 for categories."""
    is_merit = lesson.examples[0].request.metric.higher_is_better
    return lesson.kind.ordered * (1 if is_merit else -1)


def _is_english(readings: Sequence[Reading]) -> bool:
    """All but a few of the texts. Short ones tell only by their script, or taken together."""
    texts = {" ".join(passage) for one in set(readings) for passage in (*one.own, *one.other)}

    def seems_english(text: str) -> bool:
        return len(ENGLISH_WORDS.findall(text)) >= _LEAST_ENGLISH * len(text.split())

    long = [text for text in texts if len(text.split()) >= _LONG_WORDS]
    return (
        seems_english(" ".join(texts))
        and sum(not seems_english(text) for text in long) <= _MOST_FOREIGN * len(long)
        and all(is_latin(one for passage in own.own for one in passage) for own in set(readings))
    )


def _design(lesson: Lesson) -> tuple[Floats, Floats]:
    weights, folds = np.array([(one.weight, one.fold) for one in lesson.examples], float).T
    return weights, folds


def _shares(lesson: Lesson) -> Floats:
    """Of each example's labels, for each answer. One between two points is split between them."""
    points = np.array(list(lesson.kind.options.values()))
    apart = (abs(np.array(one.labels)[:, None] - points) for one in lesson.examples)
    return np.array([np.maximum(1 - one, 0).mean(0) for one in apart])


def _asked(lesson: Lesson) -> dict[str, Any]:
    return asked_in(lesson.metric, lesson.examples[0].request.criterion)


def _head(lesson: Lesson, space: int, fitted: Regression) -> Head:
    request = lesson.examples[0].request
    return Head(
        metric=lesson.metric.name,
        criterion=request.criterion.name if request.criterion else None,
        asked=_asked(lesson),
        space=space,
        bias=tuple(fitted.bias.tolist()),
        link=link(fitted.scores, _shares(lesson), _design(lesson)[0], lesson.kind),
    )


def _out_of_fold(lesson: Lesson, scores: Floats) -> Answers:
    """The link and its threshold, too, come from the other folds."""
    kind, shares, (weights, folds) = lesson.kind, _shares(lesson), _design(lesson)
    links = {
        fold: link(scores[folds != fold], shares[folds != fold], weights[folds != fold], kind)
        for fold in set(folds)
    }
    pairs = zip(lesson.examples, scores, strict=True)
    return {one: links[one.fold].judgment(own, kind) for one, own in pairs}
