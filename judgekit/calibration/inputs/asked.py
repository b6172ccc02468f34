"""Labels count only for the question that they answer, unless the user vouches for another."""

import shlex
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

from judgekit.calibration.certificate import calibration_around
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
    """What some labels answer: these topics, as this run's rubric words them."""

    run: Run
    topics: tuple[Topic, ...]
    earlier: tuple[str, ...] = ()
    """What a calibration that passed the labels on has recorded of other wordings."""

    @classmethod
    def of(cls, run: Run, labels: Iterable[Rating | Preference]) -> Self:
        rows = (label.as_rating() for label in labels)
        topics = ((row.metric, row.criterion or (row.metric if row.unit else None)) for row in rows)
        return cls(run, tuple(dict.fromkeys(topics)))


def asked_in(tables: Iterable[PathLike]) -> Iterator[Asked]:
    """Of all tables, only a calibration's own copy of its labels tells."""
    for folder in filter(None, map(calibration_around, tables)):
        earlier = tuple(one for one in folder.certificate.doubts if one.startswith(_RECORD))
        for run in folder.runs():
            yield Asked.of(run, folder.labels())._replace(earlier=earlier)


def rubrics_behind(scores: Iterable[PathLike]) -> Iterator[Rubric]:
    """Those of runs, and of the tables in a run or a calibration."""
    for path in map(Path, scores):
        if is_run(home := path.parent if path.name in ROW_FILES else path):
            yield open_run(home).rubric
        elif folder := calibration_around(path):
            yield from (run.rubric for run in folder.runs())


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
    for place, (run, topics, _) in enumerate(asked):
        topics = tuple(topic for topic in topics if plain_name(topic[0]) in chosen)
        found = dict.fromkeys(
            one
            for rubric in rubrics or [other.run.rubric for other in asked[:place]]
            for one in differences(run.rubric, rubric, topics, pairwise=run.pairwise)
        )
        stops = [
            one
            for one in found
            if one.changes_answers or not (one.is_guidance or plain_name(one.metric) in same)
        ]
        if stops:
            lines = ["its labels answer another question.", *(one.text for one in stops)]
            lost = {one.metric for one in stops if one.changes_answers}
            if reworded := {x.metric: x.metric for x in stops if x.metric not in lost}:
                lines.append(f"If the meaning is the same, {_vouching(mapping, reworded)}.")
            lines.append(
                f"{'If not, label' if reworded else 'Label'} the new question, or score with the "
                f"labels' own: --rubric {shlex.quote(str(run.path / MANIFEST))}."
            )
            raise InputError("\n".join(lines), file=run.path)
        records += (f"{_RECORD} {one.text}" for one in found)
    rest = {name: column for name, column in mapping.given.items() if plain_name(name) not in same}
    return replace(mapping, given=rest), tuple(dict.fromkeys(records))


def _vouching(mapping: ColumnMap, pairs: dict[str, str]) -> str:
    if mapping.flag:
        return mapping.advice_on({name.lower(): name.replace(",", "") for name in pairs})
    return "say so to `calibrate`, and give its joined/labels.jsonl here"
