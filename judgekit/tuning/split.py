"""Which scenarios are learned from, in which folds, and which are held out to certify."""

from bisect import bisect_left
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from math import ceil

from judgekit.calibration.policy import Thresholds
from judgekit.document.wording import counted
from judgekit.errors import InputError, listing
from judgekit.files.models import digest
from judgekit.judges.learned import record, seen_in
from judgekit.llm.settings import Learned
from judgekit.ratings.rows import Rating
from judgekit.trajectory.models import Trajectory
from judgekit.tuning.lessons import Lesson

FOLDS = 5
LEAST_SCENARIOS, LEAST_EXAMPLES = 3, 10
"""To learn from. With fewer, no cross-validation says anything."""

_LEAST_SHARE, _USUAL_MOST, _MOST = 0.3, 1 / 2, 2 / 3
_AMPLE = 2
"""The policy's fewest labels pass only a judge far above the bar, so this many times are sought."""


@dataclass(frozen=True, kw_only=True)
class Split:
    lessons: list[Lesson]
    """The learning part of those that can be learned."""
    learned: Learned
    seen: set[str]
    """The ids of the trajectories that it covers."""
    known: set[str]
    """The scenarios that the given judge had learned from before."""
    held_out: list[Trajectory]
    labels: list[Rating]
    """Of the held-out part."""
    is_imitation: bool
    """Whether they are all a model's."""


def split(
    lessons: Sequence[Lesson],
    labels: Sequence[Rating],
    every: Sequence[Trajectory],
    seed: int,
    earlier: Sequence[Learned],
    notes: list[str],
) -> Split:
    """What a judge learned from `earlier` is never held out."""
    labels = [row for row in labels if row.status == "ok"]
    known = {_scenario(one) for one in every if seen_in(earlier, one)}
    known |= {row.cluster for row in labels if row.tuned_on}  # In a table of a judge's answers.
    # A model's labels certify nothing, so they are held out only where there are no others.
    certifying = [row for row in labels if row.source != "model"] or labels
    held = _held_out(lessons, {row.cluster for row in certifying} - known, seed)
    lacks = {one: lack_of(one) for one in _learning_part(lessons, held, seed)}
    causes = [f"{one.title} is not tuned: {lack}." for one, lack in lacks.items() if lack]
    if not (lessons := [one for one, lack in lacks.items() if not lack]):
        raise InputError(" ".join(causes or ["There is nothing to learn from.", *notes]))
    notes += causes

    used = {one.scenario for lesson in lessons for one in lesson.examples}
    learned = record([one for one in every if _scenario(one) in used], every, seed, earlier)
    unseen = {(one.system, one.id): one for one in every if not seen_in([learned], one)}
    kept = [row for row in certifying if (row.system, row.trajectory) in unseen]
    tested = {row.metric for row in kept}
    if untested := dict.fromkeys(x.metric.name for x in lessons if x.metric.name not in tested):
        notes.append(f"No label of {listing(untested)} is held out, so it is not measured.")
    if all(one.metric.name in untested for one in lessons):
        raise InputError(
            "Nothing is left to hold out: the judge has learned from every labelled scenario, or "
            "from trajectories with the same text. Label others."
        )
    if is_imitation := all(row.source == "model" for row in kept):
        notes.append(
            "The labels are a model's, so the figures say how well it is imitated. Only people's "
            "labels can certify the judge, and only those of other scenarios than it learned from."
        )
    keys = dict.fromkeys((str(row.system), row.trajectory) for row in kept)
    return Split(
        lessons=lessons,
        learned=learned,
        seen={one.id for one in every if (one.system, one.id) not in unseen},
        known=known,
        held_out=[unseen[key] for key in keys],
        labels=kept,
        is_imitation=is_imitation,
    )


def _scenario(trajectory: Trajectory) -> str:
    """As `Rating.cluster` names it."""
    return trajectory.scenario_id or f"\0{trajectory.system}\0{trajectory.id}"


def _held_out(lessons: Sequence[Lesson], free: Collection[str], seed: int) -> set[str]:
    """Some of the `free` scenarios. Only the labels' number counts, and never what they say.

    From 30% to half, as little as gives every question ample evidence. Up to two thirds, where
    only that lets a question be certified at all.
    """
    order = _shuffled(free, seed)
    least, usual, most = (
        min(ceil(share * len(order)), len(order)) for share in (_LEAST_SHARE, _USUAL_MOST, _MOST)
    )

    def size_for(lesson: Lesson) -> int:
        def first(times: int) -> int:
            sizes = range(len(order) + 1)
            return bisect_left(sizes, True, key=lambda n: _suffices(lesson, {*order[:n]}, times))

        bare = first(1)
        return bare if usual < bare <= most else min(first(_AMPLE), usual)

    return set(order[: max([least, *map(size_for, lessons)])])


def _learning_part(lessons: Sequence[Lesson], held: Collection[str], seed: int) -> Iterator[Lesson]:
    """Each without the held-out scenarios, and with the others dealt into folds."""
    order = _shuffled({x.scenario for one in lessons for x in one.examples} - set(held), seed)
    folds = {scenario: place % FOLDS for place, scenario in enumerate(order)}
    for lesson in lessons:
        own = (one for one in lesson.examples if one.scenario in folds)
        yield replace(lesson, examples=[replace(one, fold=folds[one.scenario]) for one in own])


def halved(lesson: Lesson, seed: int) -> Lesson:
    """With half of its scenarios, in the folds that they had."""
    kept = set(_shuffled({one.scenario for one in lesson.examples}, seed)[::2])
    return replace(lesson, examples=[one for one in lesson.examples if one.scenario in kept])


def lack_of(lesson: Lesson) -> str | None:
    """Why nothing can be learned from it, if so."""
    examples = lesson.examples
    scenarios = len({one.scenario for one in examples})
    if len(examples) < LEAST_EXAMPLES or scenarios < LEAST_SCENARIOS:
        return (
            f"{counted(len(examples), 'labelled item')} in {counted(scenarios, 'scenario')} are "
            f"left to learn from, and it takes {LEAST_EXAMPLES} in {LEAST_SCENARIOS}. Label more"
        )
    if len(answers := {label for one in examples for label in one.labels}) < 2:
        only = answers.pop()
        name = next((name for name, n in lesson.kind.options.items() if n == only), only)
        return f"every label to learn from is {name}. Label cases with other answers"
    return None


def _suffices(lesson: Lesson, scenarios: Collection[str], times: int) -> bool:
    """Whether these hold so many times the least that the default policy can trust."""
    least, found = Thresholds(), [one for one in lesson.examples if one.scenario in scenarios]
    request = lesson.examples[0].request
    of_units = lesson.criterion or request.agent or (request.unit and request.unit.id)
    return (
        len({one.scenario for one in found}) >= times * least.min_scenarios
        and len(found) >= times * least.min_items
        and (not of_units or sum(len(one.labels) for one in found) >= times * least.min_unit_labels)
    )


def _shuffled(scenarios: Collection[str], seed: int) -> list[str]:
    """By a hash of each, so that further labels leave most scenarios on their side."""
    return sorted(scenarios, key=lambda scenario: digest([seed, scenario]))
