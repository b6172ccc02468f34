"""`compare`: two systems' trajectories in, a pairwise run folder out."""

import os
from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from judgekit.errors import InputError, listing, warn
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.importers.load import (
    Systems,
    Trajectories,
    as_trajectories,
    refuse_swapped_names,
    system_names,
)
from judgekit.judges.load import JudgeSpec, load_judges
from judgekit.judges.protocol import PairJudge
from judgekit.metrics.rubric import DEFAULT_RUBRIC, Rubric, require_scales
from judgekit.runs.choices import Choices, ComparedSystem, Sides, pair_id
from judgekit.runs.costs import budgeted
from judgekit.runs.folder import Run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.score import chosen_rubric
from judgekit.runs.writer import each_once, write_run
from judgekit.trajectory.binding import Scenarios
from judgekit.trajectory.mismatches import checking_scenarios
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory

_Side = Sequence[Trajectory]
_Pair = tuple[Trajectory, Trajectory]


def compare(
    a: Trajectories,
    b: Trajectories,
    *,
    judge: JudgeSpec | Sequence[JudgeSpec],
    out: PathLike | None,
    rubric: Rubric | PathLike = DEFAULT_RUBRIC,
    metrics: Sequence[str] = (),
    format: str | None = None,
    scenario: Scenarios | None = None,
    system: Systems | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
    repeats: int = 1,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    context_tokens: int | None = None,
    budget: float | None = None,
    progress: Progress | None = None,
    recheck: bool = False,
) -> Run:
    """Have each judge choose between two systems on their shared scenarios, in both orders.

    `a` and `b` are each one system's trajectories, or paths in any supported format. `system`
    is a pair of names for them. The other arguments are those of `score`. The same call resumes.
    """
    judges = load_judges(judge, api_base=api_base, context_tokens=context_tokens)
    if unable := [one.name for one in judges if not isinstance(one, PairJudge)]:
        raise InputError(
            f"The judge {unable[0]!r} cannot compare. Give it `choose` and `pair_fingerprint`."
        )
    rubric = chosen_rubric(rubric, metrics)
    require_scales(rubric.metrics, "Comparing pairs")
    if bare := [m.name for m in rubric.metrics if not (m.has_overall_question or m.is_computed)]:
        raise InputError(
            f"A judge compares whole trajectories, and these metrics ask only about units: "
            f"{listing(bare)}. Put a `question` about the whole beside a `checklist`, choose "
            "others with --metric, or compare the two systems' means with `judgekit score`."
        )
    ours, theirs = _read(a, b, system, format=format, scenario=scenario, columns=columns, map=map)
    pairs = _pairs(ours, theirs)
    sides = Sides(a=_compared(ours, pairs), b=_compared(theirs, pairs))
    with budgeted(budget, judges):
        return write_run(
            Choices(sides),
            checking_scenarios(chain.from_iterable(pairs), needs_scenario=rubric.needs_scenario),
            judges=judges,
            out=out,
            rubric=rubric,
            repeats=repeats,
            concurrency=concurrency,
            progress=progress,
            recheck=recheck,
        )


def _read(
    a: Trajectories, b: Trajectories, system: Systems | None, **reading: Any
) -> Sequence[_Side]:
    """The two sides, whose systems get different names."""
    if len(given := system_names(system)) > 2:
        raise InputError("Give --system twice at most: for A, then for B.")
    named = (given[0], given[-1]) if given else (None, None)
    refuse_swapped_names((a, b), named)
    sides = [
        list(each_once(as_trajectories(side, system=name, **reading)))
        for side, name in zip((a, b), named, strict=True)
    ]
    paths = [Path(side) if isinstance(side, str | os.PathLike) else None for side in (a, b)]
    name, other = _system(sides[0], "A", paths[0]), _system(sides[1], "B", paths[1])
    if name != other:
        return sides
    names = [label if name == UNNAMED_SYSTEM else f"{name} ({label})" for label in _labels(*paths)]
    return [
        [one.model_copy(update={"system": name}) for one in side]
        for side, name in zip(sides, names, strict=True)
    ]


def _system(side: _Side, letter: str, path: Path | None) -> str:
    systems = list(dict.fromkeys(one.system for one in side))
    if not systems:
        raise InputError(f"{letter} has no trajectories to compare.")
    if len(systems) > 1:
        raise InputError(
            f"{letter} holds {len(systems)} systems ({listing(systems)}), and a side is one. "
            "Put each in a file of its own, or call them one with --system.",
            file=path,
        )
    return systems[0]


def _labels(a: Path | None, b: Path | None) -> tuple[str, str]:
    """The last part in which two paths differ."""
    if a and b:
        parts = ((*path.resolve().parent.parts, path.resolve().stem)[::-1] for path in (a, b))
        for first, second in zip(*parts, strict=False):
            if first != second:
                return first, second
    return "A", "B"


def _compared(side: _Side, pairs: Sequence[_Pair]) -> ComparedSystem:
    system = side[0].system
    paired = {one.id for pair in pairs for one in pair if one.system == system}
    if left := tuple(one.id for one in side if one.id not in paired):
        warn(f"{system} has {len(left)} left out, with no counterpart: {listing(left)}.")
    return ComparedSystem(system=system, unpaired=left)


def _pairs(ours: _Side, theirs: _Side) -> list[_Pair]:
    if not (pairs := list(_match(ours, theirs))):
        raise InputError(
            f"Nothing can be paired: A has {_offer(ours)}, and B has {_offer(theirs)}. "
            "Bind both to the same scenarios with --scenario, or give counterparts the same id."
        )
    for pair in pairs:
        if difference := _difference(*pair):
            raise InputError(
                f"The pair {pair_id(*pair)!r} is not of one scenario: {difference}. If it should "
                "be, bind both sides to the same scenarios with --scenario. If not, change an id."
            )
    name, times = Counter(pair_id(*pair) for pair in pairs).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} pairs would be named {name!r}. Change a trajectory's id.")
    return pairs


def _match(ours: _Side, theirs: _Side) -> Iterator[_Pair]:
    if len(ours) == len(theirs) == 1 and not (ours[0].scenario and theirs[0].scenario):
        yield ours[0], theirs[0]
        return
    namesakes = {(one.scenario_id, one.id): one for one in theirs}
    claimed = {(one.scenario_id, one.id) for one in ours}
    spare: dict[str | None, deque[Trajectory]] = defaultdict(deque)
    for (scenario, id), one in namesakes.items():
        if scenario and (scenario, id) not in claimed:
            spare[scenario].append(one)
    for one in ours:
        if namesake := namesakes.get((one.scenario_id, one.id)):
            yield one, namesake
        elif episodes := spare[one.scenario_id]:
            yield one, episodes.popleft()


def _difference(a: Trajectory, b: Trajectory) -> str | None:
    """What shows that two were given different things to do. An id alone can be chance."""
    ours, theirs = (
        one.scenario.model_dump(exclude_defaults=True, exclude={"id", "match", "exact"})
        if one.scenario
        else {}
        for one in (a, b)
    )
    if fields := [name for name in ours | theirs if ours.get(name) != theirs.get(name)]:
        return f"the two sides' scenarios differ in {listing(fields)}"
    if a.scenario and b.scenario:
        return None
    if a.agent_names and b.agent_names and set(a.agent_names).isdisjoint(b.agent_names):
        return "they name no common scenario, and have no agent in common"
    first, second = (
        next((e.text.split() for e in one.events if e.kind == "say" and e.actor == "user"), None)
        for one in (a, b)
    )
    if first and second and first != second:
        return "they name no common scenario, and their users open with different messages"
    return None


def _offer(side: _Side) -> str:
    if scenarios := dict.fromkeys(one.scenario_id for one in side if one.scenario):
        return f"the scenarios {listing(scenarios, 3)}"
    return f"no scenarios and the ids {listing((one.id for one in side), 3)}"
