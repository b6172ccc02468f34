"""A page's list of trajectories, and for each its timeline, who was where, and every judgment.

Scripts draw it. Users' text is in the page only as compressed JSON.
"""

import base64
import json
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple, Self, cast
from urllib.parse import urlencode

from judgekit.files.reading import read_text
from judgekit.metrics.choice import TIE
from judgekit.ratings.calls import grouped, raters
from judgekit.ratings.rows import Preference, Rating
from judgekit.report.checklist import Checklist, UnitsById, checklists, rating_key, score_text
from judgekit.report.html import ASSETS, ScriptedSection, fragment
from judgekit.report.whereabouts import whereabouts
from judgekit.runs.folder import Run
from judgekit.trajectory.models import Trajectory, View
from judgekit.trajectory.units import units_of

Case = tuple[str | None, str]
"""How a certificate's example names its subject: a system if any, and a trajectory or a pair."""
_Cell = tuple[str, float | str | None]
"""What the list shows, and what it sorts by."""

_SCRIPTS = "elements", "store", "list", "chart", "checklist", "detail", "main"
_CHUNK_CHARACTERS = 500_000
"""Of JSON: enough to compress well, and little to unpack for one trajectory."""
_LABELS = {"model": "Model labels", "constructed": "Constructed labels"}
_POINTS = {"won": 1.0, "tied": 0.5, "lost": 0.0}
_NOT_APPLICABLE = "not applicable", None


class Explorer:
    """Every trajectory of some runs, with its ratings or choices, and its labels."""

    def __init__(self, runs: Sequence[Run], labels: Iterable[Rating] = ()) -> None:
        self._runs = runs
        self._listed: list[_Listed] = []
        self._versions: dict[Case, list[_Listed]] = defaultdict(list)
        self._cases: dict[Case, dict[str, str]] = defaultdict(dict)
        self._left_out = 0
        """Rows about a trajectory that is edited, not in the runs, or not told from another."""
        for run in runs:
            listed = {(one.system, one.id): self._add(one) for one in run.trajectories()}
            (self._add_choices if run.pairwise else self._add_ratings)(run, listed)
        by_id = grouped(self._listed, lambda one: one.trajectory.id)
        for label in labels:
            found = by_id.get(label.trajectory, [])
            if label.system is not None:
                found = self._versions[label.system, label.trajectory]
            if len(found) > 1:
                found = [d for d in found if d.trajectory.content_hash() == label.content_hash]
            if len(found) == 1 and label.variant is None:
                found[0].rows.append(_ShownRating(label, is_label=True))
            else:
                self._left_out += 1

    def links(self, case: Case) -> Mapping[str, str]:
        """By system, to the trajectory that was rated or to the two of a pair."""
        return self._cases[case]

    def section(self) -> ScriptedSection:
        chunks = list(_chunks(self._listed))
        index = _listing(self._listed) | {
            "questions": [
                (m.name, (m.wording, run.kind.of(m).explanation(m.higher_is_better)))
                for run in self._runs
                for m in run.rubric.metrics
            ],
            "chunkSizes": [size for size, _ in chunks],
            "leftOut": self._left_out,
        }
        data = [_packed(_json(index)), *(block for _, block in chunks)]
        script = "\n".join(read_text(ASSETS / "explorer" / f"{name}.js") for name in _SCRIPTS)
        return ScriptedSection(
            "Trajectories",
            [fragment("explorer", data)],
            anchor="explorer",
            script=f'(() => {{\n"use strict";\n{script}}})();\n',
            style=read_text(ASSETS / "explorer" / "explorer.css"),
        )

    def _add(self, trajectory: Trajectory) -> "_Listed":
        """Runs that judged the same trajectory share its entry."""
        versions = self._versions[trajectory.system, trajectory.id]
        for known in versions:
            if known.trajectory.content_hash() == trajectory.content_hash():
                return known
        listed = _Listed(trajectory, len(self._listed), len(versions) + 1)
        versions.append(listed)
        self._listed.append(listed)
        return listed

    def _add_ratings(self, run: Run, listed: Mapping[Any, "_Listed"]) -> None:
        behind = checklists(run)
        for row in run.ratings(partial=True):
            if (on := listed.get((row.system, row.trajectory))) and row.variant is None:
                on.rows.append(_ShownRating(row, behind.get(rating_key(row))))
                self._link((row.system, row.trajectory), on)
            else:
                self._left_out += 1

    def _add_choices(self, run: Run, listed: Mapping[Any, "_Listed"]) -> None:
        for row in run.preferences(partial=True):
            a, b = (
                listed.get((row.system_a, row.trajectory_a)),
                listed.get((row.system_b, row.trajectory_b)),
            )
            if a is None or b is None:
                self._left_out += 1
                continue
            for letter, on in (sides := {"a": a, "b": b}).items():
                on.rows.append(_ShownChoice(row, letter, sides))
                self._link((None, row.pair), on)
                self._link((on.trajectory.system, row.pair), on)

    def _link(self, case: Case, on: "_Listed") -> None:
        system, id = on.trajectory.system, on.trajectory.id
        self._cases[case].setdefault(system, anchor(system, id, on.version))


def anchor(system: str, trajectory: str, version: int = 1) -> str:
    """The URL fragment, with its `#`, that opens a trajectory."""
    fields = {"system": system, "trajectory": trajectory}
    return "#" + urlencode(fields, errors="replace") + f"&version={version}" * (version > 1)


@dataclass(frozen=True, eq=False)
class _Listed:
    """A trajectory, with everything that was said about it."""

    trajectory: Trajectory
    number: int
    """Its place in the list, from 0."""
    version: int
    """Above 1 where an earlier run has another trajectory of this system and id."""
    rows: list["_ShownRating | _ShownChoice"] = field(default_factory=list, repr=False)


@dataclass(frozen=True)
class _ShownRating:
    row: Rating
    checklist: Checklist | None = None
    is_label: bool = False

    @classmethod
    def cell(cls, answered: Sequence[Self]) -> _Cell:
        """Scores are averaged. Labels are counted where raters, repeats or agents differ."""
        rows = [own.row for own in answered]
        if counts := Counter(row.label for row in rows if row.label is not None):
            ranked = sorted(counts, key=lambda label: (-counts[label], label))
            text = ", ".join(f"{r} ({counts[r]})" for r in ranked) if ranked[1:] else ranked[0]
            return text, text
        mean = fmean(fmean(calls) for rater in raters(rows) for calls in rater.calls.values())
        return score_text(mean), round(mean, 4)

    def detail(self, on: _Listed, units: UnitsById) -> dict[str, Any]:
        row = self.row
        source = f"{row.source or ''} label".lstrip() * self.is_label
        shown = _said(row, [source, row.agent and f"on {row.agent}"], on, {}) | {
            "answer": row.label if row.score is None else score_text(row.score),
            "reading": row.reading,
            "windows": [
                (one.first_event, one.last_event, one.member, score_text(one.score))
                for one in row.windows or ()
            ],
        }
        if self.checklist:  # The rating's own words only sum it up.
            shown |= {"checklist": self.checklist.detail(units), "reasoning": None, "evidence": []}
        return shown


@dataclass(frozen=True)
class _ShownChoice:
    """A choice, seen from the candidate with this letter."""

    row: Preference
    letter: str
    sides: Mapping[Any, _Listed]
    is_label = False

    @classmethod
    def cell(cls, answered: Sequence[Self]) -> _Cell:
        outcomes = [{a.letter: "won", TIE: "tied"}.get(str(a.row.winner), "lost") for a in answered]
        text = ", ".join(f"{word} {outcomes.count(word)}" for word in _POINTS if word in outcomes)
        return text, fmean(_POINTS[outcome] for outcome in outcomes)

    def detail(self, on: _Listed, units: UnitsById) -> dict[str, Any]:
        order, winner, sides = self.row.order, self.row.winner, self.sides
        first = order and f"{sides[order[0]].trajectory.system} shown first"
        return _said(self.row, [first], on, sides) | {
            "answer": f"{sides[winner].trajectory.system} wins" if winner in sides else winner,
            "rival": sides["b" if self.letter == "a" else "a"].number,
        }


def _said(
    row: Rating | Preference, about: list[str | None], on: _Listed, sides: Mapping[Any, _Listed]
) -> dict[str, Any]:
    """`sides` gives the trajectory of each candidate that a quotation may come from."""
    repeat = f"repeat {row.repeat + 1}" if row.repeat else None
    return {
        **row.model_dump(include={"metric", "rater", "status", "error", "reasoning"}),
        "about": ", ".join(filter(None, [*about, repeat])),
        "evidence": [
            (sides.get(one.candidate, on).number, one.event, one.quote, one.verified)
            for one in row.evidence
        ],
    }


class _Column(NamedTuple):
    metric: str
    rater: str
    is_label: bool
    kind: type


def _column(shown: _ShownRating | _ShownChoice) -> _Column:
    """Each judge has its own, and labels have one for each source."""
    rater = _LABELS.get(str(shown.row.source), "Labels") if shown.is_label else shown.row.rater
    return _Column(shown.row.metric, rater, shown.is_label, type(shown))


def _listing(entries: Sequence[_Listed]) -> dict[str, Any]:
    """A row for each trajectory, with a cell for each metric and rater."""
    groups = (grouped(listed.rows, _column) for listed in entries)
    cells = [{column: _cell(rows) for column, rows in own.items()} for own in groups]
    metrics = list(dict.fromkeys(column.metric for row in cells for column in row))
    # A column that applies to no trajectory would only push the others out of sight.
    columns = list({c: None for row in cells for c, cell in row.items() if cell != _NOT_APPLICABLE})
    columns.sort(key=lambda column: (metrics.index(column.metric), column.is_label))
    rows = [
        {
            "system": listed.trajectory.system,
            "id": listed.trajectory.id,
            "version": listed.version,
            "scenario": listed.trajectory.scenario_id,
            "failures": sum(s.row.status == "failed" and not s.is_label for s in listed.rows),
            "cells": [own.get(column) for column in columns],
        }
        for listed, own in zip(entries, cells, strict=True)
    ]
    return {"columns": [{"metric": c.metric, "rater": c.rater} for c in columns], "rows": rows}


def _cell(rows: Sequence[Any]) -> _Cell:
    if answered := [own for own in rows if own.row.status == "ok"]:
        return cast(_Cell, answered[0].cell(answered))
    failed = any(own.row.status == "failed" for own in rows)
    return ("failed", None) if failed else _NOT_APPLICABLE


def _chunks(entries: Sequence[_Listed]) -> Iterator[tuple[int, str]]:
    """Blocks of details in the list's order, each with the number of trajectories in it."""
    details: list[str] = []
    size = 0
    for listed in entries:
        details.append(_json(_detail(listed)))
        size += len(details[-1])
        if size >= _CHUNK_CHARACTERS or listed is entries[-1]:
            yield len(details), _packed(f"[{','.join(details)}]")
            details, size = [], 0


def _detail(listed: _Listed) -> dict[str, Any]:
    """What opens for one trajectory. The timeline and facts are the judge's own."""
    view = View(listed.trajectory)
    units = cache(lambda scope: {unit.id: unit for unit in units_of(view, scope)})
    return {
        "brief": view.brief,
        "facts": view.facts_text,
        "entries": [(entry.numbers, entry.text) for entry in view.entries],
        "chart": whereabouts(view.trajectory),
        "judgments": [shown.detail(listed, units) for shown in listed.rows],
    }


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def _packed(text: str) -> str:
    """Base64 has no character that could end the element that holds it."""
    return base64.b64encode(zlib.compress(text.encode())).decode()
