"""Labels count only for the question that they answer, unless the user vouches for another."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from judgekit.calibration.certificate import CalibrationFolder, calibration_around
from judgekit.errors import InputError
from judgekit.files.reading import PathLike
from judgekit.files.tables import plain_name
from judgekit.metrics.rubric import Rubric
from judgekit.ratings.columns import ColumnMap
from judgekit.ratings.rows import Preference, Rating
from judgekit.runs.folder import MANIFEST, ROW_FILES, Run, is_run, open_run
from judgekit.runs.wording import Topic, differences

_RECORD = "The labels were given for another wording."


class Asked(NamedTuple):
    """What some labels answer: these topics, as this rubric words them."""

    path: Path
    """Of a run, or of a calibration that passed the labels on."""
    rubric: Rubric
    topics: tuple[Topic, ...]
    pairwise: bool = False
    earlier: tuple[str, ...] = ()
    """What that calibration has recorded of other wordings."""

    @classmethod
    def of(cls, run: Run, labels: Iterable[Rating | Preference]) -> Self:
        return cls(run.path, run.rubric, _topics(labels), run.pairwise)


def _topics(labels: Iterable[Rating | Preference]) -> tuple[Topic, ...]:
    rows = (label.as_rating() for label in labels)
    topics = ((row.metric, row.criterion or (row.metric if row.unit else None)) for row in rows)
    return tuple(dict.fromkeys(topics))


def passed_on(tables: Iterable[PathLike]) -> Iterator[Asked]:
    """Of all tables, only a calibration's own copy of its labels tells what they answer."""
    for folder in filter(None, map(calibration_around, tables)):
        earlier = tuple(one for one in folder.certificate.doubts if one.startswith(_RECORD))
        topics = _topics(folder.labels())
        yield from (Asked(folder.path, one, topics, earlier=earlier) for one in _certified(folder))


def _certified(folder: CalibrationFolder) -> Iterator[Rubric]:
    """Its runs may have been moved or replaced since. A table's scores have no fingerprint."""
    for fingerprint in filter(None, (one.fingerprint for one in folder.certificate.results)):
        with suppress(TypeError, ValueError):  # A user's own judge may hold anything there.
            fields = fingerprint.metric.items()
            metric = {k: dict(v) if k in ("anchors", "labels") else v for k, v in fields}
            yield Rubric.model_validate({"name": "calibrated", "metrics": [metric]})


def rubrics_behind(scores: Iterable[PathLike]) -> Iterator[Rubric]:
    """Those of runs, and of the tables in a run or a calibration."""
    for path in map(Path, scores):
        if is_run(home := path.parent if path.name in ROW_FILES else path):
            yield open_run(home).rubric
        elif folder := calibration_around(path):
            yield from _certified(folder)


def check_wording(
    asked: Sequence[Asked], rubrics: Sequence[Rubric], mapping: ColumnMap, only: Sequence[str] = ()
) -> tuple[ColumnMap, tuple[str, ...]]:
    """Refuses labels of another question, unless `mapping` pairs its metric with itself.

    Returns the rest of the mapping, and what a certificate must record. Where no rubric is known,
    the labels still have to answer one question among themselves.
    """
    labelled = {plain_name(name) for one in asked for name, _ in one.topics}
    pairs = {plain_name(name): plain_name(column) for name, column in mapping.given.items()}
    same = {name for name in labelled if pairs.get(name) == name}
    chosen = set(map(plain_name, only)) or labelled
    records = [text for one in asked for text in one.earlier]
    for place, (path, seen, topics, pairwise, earlier) in enumerate(asked):
        topics = tuple(topic for topic in topics if plain_name(topic[0]) in chosen)
        whose = "for the labels" if is_run(path) else "as they were calibrated"
        found = []
        for rubric in rubrics or [other.rubric for other in asked[:place]]:
            for one in differences(seen, rubric, topics, pairwise=pairwise):
                undone = f"{_RECORD} {one._replace(was=one.has, has=one.was).text()}"
                if undone in earlier:  # This is the wording that raters saw.
                    records = [text for text in records if text != undone]
                elif one not in found:
                    found.append(one)
        stops = [
            one
            for one in found
            if one.changes_answers or not (one.is_guidance or plain_name(one.metric) in same)
        ]
        if stops:
            lines = ["its labels answer another question.", *(one.text(whose) for one in stops)]
            lost = {one.metric for one in stops if one.changes_answers}
            if reworded := [one.metric for one in stops if one.metric not in lost]:
                lines.append(f"If the meaning is the same, {_vouching(mapping, reworded)}.")
            rubric_file = f": --rubric {shlex.quote(str(path / MANIFEST))}" * is_run(path)
            lines.append(
                f"{'If not, label' if reworded else 'Label'} the new question, or score with the "
                f"labels' own{rubric_file}."
            )
            raise InputError("\n".join(lines), file=path)
        records += (f"{_RECORD} {one.text(whose)}" for one in found)
    rest = {name: column for name, column in mapping.given.items() if plain_name(name) not in same}
    return replace(mapping, given=rest), tuple(dict.fromkeys(records))


def _vouching(mapping: ColumnMap, metrics: Sequence[str]) -> str:
    """The flag pairs a metric with one name only, so a table's other name for it has to go."""
    if not mapping.flag:
        return "say so to `calibrate`, and give its joined/labels.jsonl here"
    taken = {k: v for k, v in mapping.given.items() if plain_name(k) in map(plain_name, metrics)}
    rest = replace(mapping, given={k: v for k, v in mapping.given.items() if k not in taken})
    renaming = "".join(
        f"rename {old!r} to {new!r} in its table, and " for new, old in taken.items()
    )
    return renaming + rest.advice_on({name.lower(): name.replace(",", "") for name in metrics})
