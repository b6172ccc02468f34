"""A run's answers about units: how each criterion fared, and which units missed."""

import sys
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from judgekit.document.blocks import Block, Finding
from judgekit.errors import listing
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Rating, Status
from judgekit.runs.folder import Run, stored_trajectories
from judgekit.runs.log import whole_rows
from judgekit.runs.task import UNITS, Originals
from judgekit.trajectory.units import units_of

_MOST_CRITERIA, _MOST_NAMED = 6, 3


class Call(NamedTuple):
    """One judge's rating of one trajectory on one metric."""

    judge: str
    metric: str
    system: str
    trajectory: str
    repeat: int

    @classmethod
    def of(cls, row: Rating | BriefRating) -> "Call":
        return cls(row.rater, row.metric, str(row.system), row.trajectory, row.repeat)


class Answer(NamedTuple):
    """A row of `units.jsonl` without the judge's words."""

    criterion: str
    unit: str | None
    agent: str | None
    status: Status
    score: float | None
    label: str | None
    error: str | None
    missed: bool | None = None
    in_passages: bool = False


Answers: TypeAlias = Mapping[Call, Sequence[Answer]]


def read_answers(run: Run, copies: Originals) -> Answers:
    found: dict[Call, list[Answer]] = defaultdict(list)
    for row, _ in whole_rows(run.path / UNITS, Rating):
        if (row.system, row.trajectory) not in copies:
            fields = (getattr(row, name) for name in Answer._fields[:-1])
            shared = (sys.intern(one) if isinstance(one, str) else one for one in fields)
            found[Call.of(row)].append(Answer._make((*shared, row.reading == "passages")))
    return dict(found)


def with_facts(run: Run, rows: Sequence[BriefRating], answers: Answers) -> Iterator[BriefRating]:
    facts = {(m.name, one.name) for m in run.rubric.metrics for one in m.criteria if one.fact}
    for row in rows:
        own = (one for one in answers.get(Call.of(row), ()) if (row.metric, one.criterion) in facts)
        yield row._replace(facts=tuple(one.status for one in own))


def left_out_notes(run: Run, answers: Answers) -> Iterator[str]:
    """A fact's mean hides whom it does not cover, as minutes late hide those who never came."""
    calls = (call for call in answers if run.rubric.metric(call.metric).fact and not call.repeat)
    # Code gives every judge the same answers.
    once = {(call.metric, call.system, call.trajectory): call for call in calls}.values()
    for (metric, system), own in grouped(once, lambda call: (call.metric, call.system)).items():
        units = [one for call in own for one in answers[call]]
        idle = (one for one in units if one.status == "not_applicable")
        if why := Counter(str(one.error).removeprefix(f"{one.agent} ") for one in idle):
            causes = listing((f"{count} × {cause}" for cause, count in why.most_common()), 3)
            yield f"{metric} of {system} leaves out {why.total()} of {len(units)} units: {causes}."


def describe_misses(run: Run, answers: Answers) -> Block:
    """The criteria that were missed most often, each with its first few units by name."""
    judged = ((call, one) for call, own in answers.items() for one in own if one.missed is not None)
    groups = grouped(judged, lambda pair: (pair[0].judge, pair[0].metric, pair[1].criterion))
    missed = {key: [pair for pair in own if pair[1].missed] for key, own in groups.items()}
    worst = sorted(filter(missed.get, missed), key=lambda key: -len(missed[key]) / len(groups[key]))
    # Each once, whatever the repeats.
    named = {
        key: list(dict.fromkeys((c.system, c.trajectory, one.unit) for c, one in missed[key]))
        for key in worst[:_MOST_CRITERIA]
    }
    wanted = {(system, id) for own in named.values() for system, id, _ in own[:_MOST_NAMED]}
    stored = stored_trajectories(run) if wanted else ()
    views = {(one.system, one.id): one.view() for one in stored if (one.system, one.id) in wanted}
    several = len({(call.system, call.trajectory) for call in answers}) > 1

    def place(scope: str, system: str, id: str, unit: str | None) -> str:
        found = units_of(views[system, id], scope) if (system, id) in views else ()
        title = next((one.title for one in found if one.id == unit), f"{scope} {unit}")
        where = f"{id} of {system}"
        return title + f" (in {where})" * several if unit else where

    lines = []
    for key, own in named.items():
        judge, metric, criterion = key
        scope = next(c.scope for c in run.rubric.metric(metric).criteria if c.name == criterion)
        subject = ", ".join(dict.fromkeys((metric, criterion)))
        subject += f", by {judge}" * (len(run.judges) > 1)
        names = "; ".join(place(str(scope), *unit) for unit in own[:_MOST_NAMED])
        more = "; ..." * (len(own) > _MOST_NAMED)
        lines.append(f"{subject} ({len(missed[key])} of {len(groups[key])}): {names}{more}")
    if rest := worst[_MOST_CRITERIA:]:
        lines.append(f"Also: {listing(dict.fromkeys(key[2] for key in rest))}.")
    return Finding("Missed:", details=lines) if lines else ""
