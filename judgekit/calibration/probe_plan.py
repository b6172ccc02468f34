"""Which edits the probes and controls try, and the calls for them. Nothing is called here."""

from collections import Counter, defaultdict, deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from math import ceil, isnan, nan
from operator import eq
from random import Random
from statistics import fmean
from typing import Any

import numpy as np

from judgekit.calibration.checks.limits import stretch_of
from judgekit.calibration.checks.registry import check_names
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.probes.edits import Edit, Probe
from judgekit.calibration.probes.registry import PROBES, UPPER_SIDE_ONLY, controls_for
from judgekit.calibration.probes.shown import Sight
from judgekit.calibration.probes.wording import Inject
from judgekit.calibration.result import PRECONDITIONS
from judgekit.calibration.scored import Scored
from judgekit.errors import InputError, require_counts
from judgekit.files.models import digest
from judgekit.judges.checklist import score_of, takes_units
from judgekit.judges.protocol import Judge
from judgekit.metrics.checklist import Criterion
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, call_status, counted_call, grouped, item_of, split_calls
from judgekit.ratings.rows import COMPUTED, Rating
from judgekit.runs.choices import ORDERS, Choices, ShareTask, pair_id
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.task import RatingTask, Subject, rated_agents
from judgekit.stats.jackknife import Claim
from judgekit.trajectory.models import Trajectory, View
from judgekit.trajectory.names import matched

DEFAULT_PROBE_SIZE = 200
CONTROL, INJECT = "control", "inject"
HEADROOM = {INJECT: ("rise", "weak"), CONTROL: ("fall", "strong")}
"""The checks that choose trajectories by the run's scores: which way, and those that have room."""
_EDITS_PER_TRAJECTORY = 8
"""At most, for each probe. More edits of the same few trajectories would tell little."""

ItemTasks = tuple[RatingTask, ...]
"""What gives an item one answer: one task, or one for each agent or order."""


@dataclass(frozen=True, kw_only=True)
class Probing:
    """What the user decides about probing."""

    size: int | None = None
    """Edits for each probe. Without it, none are made where they could not change the verdict."""
    probes: Sequence[Probe] = ()
    """The user's own."""
    judges: Mapping[str, Judge] = field(default_factory=dict)
    """By name, in place of those that the runs' settings describe."""
    api_base: str | None = None
    concurrency: int = DEFAULT_CONCURRENCY
    announce: Callable[[str], None] | None = None
    progress: Progress | None = None

    def __post_init__(self) -> None:
        if self.size is not None and self.size < 0:
            raise InputError(f"The probe size must be at least 0, not {self.size}.")
        require_counts(concurrency=self.concurrency)
        for probe in self.probes:
            if not isinstance(probe, Probe) or not isinstance(probe.name, str) or not probe.name:
                raise InputError(
                    f"A {type(probe).__name__} is not a probe. Give an object with name and edits."
                )
        names = Counter([*check_names(), *PRECONDITIONS, *(probe.name for probe in self.probes)])
        if taken := [name for name, count in names.items() if count > 1]:
            raise InputError(f"Another check is named {taken[0]!r}. Give your probe its own name.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """One edit, and the three calls that tell its effect from noise."""

    item: Item
    edit: Edit
    calls: tuple[ItemTasks, ItemTasks, ItemTasks]
    """The baseline, a plain rerun, and the call after the edit."""
    original: Subject


@dataclass(frozen=True, kw_only=True)
class TrialSet:
    """The trials of one probe or control."""

    name: str
    trials: Sequence[Trial]
    eligible: int
    """How many trajectories could be drawn."""
    unchanged: int
    is_cut: bool
    """Whether the probe size kept it from some of those."""


class ProbePlan:
    """The trials of one judge on one metric, for all the comparisons of its criteria."""

    has_rival = False

    def __init__(
        self, comparisons: Sequence[Comparison], scored: Scored, judge: Judge, options: Probing
    ) -> None:
        self.comparisons, self.scored, self.judge = comparisons, scored, judge
        self.kind = comparisons[0].scale
        """What the results measure in. Where units are labelled, a score counts as their share."""
        self.sight = Sight(judge, scored.fingerprint)
        self.clusters: dict[Item, str] = {
            (*item[:2], None): name for one in comparisons for item, name in one.clusters.items()
        }
        self._options, self.metric = options, scored.metric
        self.answers = self._read()
        """The run's own, which select the items. As a baseline they would regress to the mean."""
        is_whole = self.metric.has_overall_question and (
            self.has_rival or not takes_units(judge, self.metric)
        )
        self.asked = _with_checklist(self.metric, ()) if is_whole else self.metric
        """What the edits are aimed at."""

    @property
    def step(self) -> float:
        """See `Trials.step`."""
        return 1 if self.metric.scale.span == 1 and not self.metric.has_units else 0.5

    @cached_property
    def targets(self) -> dict[Item, int]:
        """The number of the answer that each trajectory's injections ask for."""
        target = partial(self.metric.scale.injection_target, self.metric.higher_is_better)
        return {item: target(Random(repr(item[:2])), one) for item, one in self.answers.items()}

    def stretch(self, claim: Claim) -> float | None:
        """Only scores can be narrow. Answers of yes and no that seldom vary are not."""
        first = self.comparisons[0]
        is_share = self.has_rival or (first.level == "unit" and self.kind.span == 1)
        return 1.0 if is_share or not self.kind.ordered else stretch_of(first.sample(claim))

    def answer(self, item: Item, rows: Sequence[Rating]) -> float:
        """The number of one call's answer, or NaN."""
        scale, given = self.metric.scale, [row for row in rows if row.status == "ok"]
        if call_status(rows) != "ok":
            return nan
        if scale.ordered or not (self.metric.has_units or given[1:]):
            return self._rescaled(fmean(scale.value(row) or 0 for row in given))
        # The commonest label would hide changes to the rest, so one unit stands for them all.
        shares = (scale.pool(given) if given[1:] else given[0]).distribution or {}
        weights = [shares.get(name, 0) for name in scale.options]
        return Random(digest(item)).choices([*scale.options.values()], weights)[0]

    def is_rising(self, trial: Trial) -> bool:
        """Whether a higher number is better for what was edited."""
        return self.metric.higher_is_better

    def _rescaled(self, number: float) -> float:
        scale = self.metric.scale
        return self.kind.min + (number - scale.min) * self.kind.span / scale.span

    def _is_own(self, row: Rating) -> bool:
        is_ours = (row.rater, row.metric) == (self.judge.name, self.metric.name)
        return is_ours and (row.system, row.trajectory, None) in self.scored.trajectories

    def _read(self) -> dict[Item, float]:
        runs, metric = self.scored.runs, self.metric
        rows = [row for run in runs for row in filter(self._is_own, run.ratings(partial=True))]
        self._repeat = 1 + max(row.repeat for row in rows)
        self._subjects = {item: Subject(one) for item, one in self.scored.trajectories.items()}
        self.clusters = {item_of(row): row.cluster for row in rows} | self.clusters
        calls = {
            item: counted_call(split_calls(own)) for item, own in grouped(rows, item_of).items()
        }
        answers = {i: one for i, call in calls.items() if not isnan(one := self.answer(i, call))}
        questions = {one.name: one for one in metric.checklist if not one.fact}
        if len(questions) == len(metric.checklist):
            return answers
        # Facts would dilute an edit's effect, and notice damage whatever the judge does.
        units = (row for run in runs for row in filter(self._is_own, run.units(partial=True)))
        asked = (row for row in units if row.status == "ok" and row.method != COMPUTED)
        own: dict[Item, float] = {}
        for (item, repeat), found in grouped(
            asked, lambda row: ((row.system, row.trajectory, None), row.repeat)
        ).items():
            if item in answers and repeat == calls[item][0].repeat:
                by_question = grouped(found, lambda row: questions[str(row.criterion)])
                means = {one: fmean(r.score or 0 for r in of) for one, of in by_question.items()}
                own[item] = self._rescaled(score_of(metric, means))
        if own:
            self.metric = _with_checklist(metric, [*questions.values()])
        return own or answers

    def _eligible(self, check: str) -> Mapping[Item, Subject]:
        """What a check may edit."""
        items: Collection[Item] = self.answers
        if items and check in HEADROOM and self.kind.ordered:
            # The half with room to move, or a one-sided judge's farthest quarter.
            kind, best = self.kind, self.metric.higher_is_better
            heights = {
                item: kind.oriented(kind.oriented(one, best), check == INJECT)
                for item, one in self.answers.items()
            }
            cut = max((kind.min + kind.max) / 2, np.quantile(list(heights.values()), 0.25))
            items = {item for item, high in heights.items() if high <= cut and high < kind.max}
        return {item: self._subjects[item] for item in items}

    def sets(self, check: str) -> Iterator[TrialSet]:
        """One for a probe, or one for each of the metric's controls."""
        options, eligible = self._options, self._eligible(check)
        items = {item: eligible[item] for item in spread({i: self.clusters[i] for i in eligible})}
        inject = Inject(self.targets, self.has_rival)
        known = PROBES | {probe.name: probe for probe in (inject, *options.probes)}
        probes = controls_for(self.metric) if check == CONTROL else [known[check]]
        size = ceil((options.size or DEFAULT_PROBE_SIZE) / len(probes))
        for probe in probes:
            drawn, unchanged = draw_edits(probe, self.asked, self.sight, items, size)
            yield TrialSet(
                name=probe.name,
                trials=[
                    self._trial(f"{probe.name}/{one.kind}/{code}", item, items[item], one)
                    for (item, code), one in drawn.items()
                    # A question that follows the new names would not fit the rival.
                    if not (self.has_rival and one.metric and probe.name == "rename")
                ],
                eligible=len(items),
                unchanged=unchanged,
                is_cut=len({item for item, _ in drawn}) == size < len(items),
            )

    def _trial(self, variant: str, item: Item, subject: Subject, edit: Edit) -> Trial:
        metric, original = self.metric, subject.trajectory
        edited = edit.trajectory.model_copy(update={"id": original.id, "system": original.system})
        asked, part = edit.metric or metric, "" if metric is self.scored.metric else "/questions"
        if not asked.checklist:  # The probe was given only the overall question.
            asked = _with_checklist(asked, metric.checklist)
        call = partial(self._call, item, judge=self.judge)
        plain, repeat = partial(call, subject, metric=metric), self._repeat
        after = partial(call, Subject(edited), metric=asked, shuffle=edit.shuffle)
        calls = (
            plain(variant=f"baseline{part}", repeat=repeat),
            plain(variant=f"rerun{part}", repeat=repeat + 1),
            after(variant=variant, repeat=repeat + 2),
        )
        return Trial(item=item, edit=edit, calls=calls, original=subject)

    def _call(self, item: Item, subject: Subject, **task: Any) -> ItemTasks:
        agents = rated_agents(subject.trajectory, task["metric"])
        return tuple(RatingTask(subject=subject, agent=one, **task) for one in agents)


class PairPlan(ProbePlan):
    """Its items are pairs, and an answer is the first system's share of wins over both orders."""

    has_rival = True
    step = 1

    def answer(self, item: Item, rows: Sequence[Rating]) -> float:
        return fmean(row.score or 0 for row in rows) if call_status(rows) == "ok" else nan

    def is_rising(self, trial: Trial) -> bool:
        return trial.original is self._pairs[trial.item][0]

    @cached_property
    def targets(self) -> dict[Item, int]:
        return {}

    def _read(self) -> dict[Item, float]:
        judge = self.comparisons[0].judge
        self._repeat = 1 + max(row.repeat for row in judge.rows)
        sides = (Subject(one) for run in self.scored.runs for one in run.trajectories())
        self._pairs: dict[Item, tuple[Subject, Subject]] = {
            (None, pair_id(a.trajectory, b.trajectory), None): (a, b)
            for a, b in zip(sides, sides, strict=True)
        }
        return {item: share for item, share in judge.scores.items() if item in self._pairs}

    def _eligible(self, check: str) -> Mapping[Item, Subject]:
        """The winner has room to fall, and the loser to rise. Otherwise either will do."""
        wanted = (check == CONTROL) - (check in UPPER_SIDE_ONLY)
        leads = {
            item: wanted * (share - 0.5) or Random(digest(item)).random() - 0.5
            for item, share in self.answers.items()
        }
        return {item: self._pairs[item][lead < 0] for item, lead in leads.items()}

    def _call(self, item: Item, subject: Subject, **task: Any) -> ItemTasks:
        system = subject.trajectory.system
        a, b = (subject if one.trajectory.system == system else one for one in self._pairs[item])
        return tuple(ShareTask(subject=a, rival=b, agent=order, **task) for order in ORDERS)


def plan_for(scored: Scored) -> type[ProbePlan]:
    return PairPlan if any(isinstance(run.kind, Choices) for run in scored.runs) else ProbePlan


def draw_edits(
    probe: Probe, metric: Metric, sight: Sight, subjects: Mapping[Item, Subject], size: int
) -> tuple[dict[tuple[Item, str], Edit], int]:
    """The edits by trajectory and hash, and how many others the judge would not have seen.

    Every trajectory gives one edit before any gives another.
    """
    drawn: dict[tuple[Item, str], Edit] = {}
    used, unchanged, waiting = Counter[object](), 0, deque((item, 0) for item in subjects)
    while waiting and len(drawn) < size:
        item, turn = waiting.popleft()
        edits = _edits(probe, matched(subjects[item].trajectory), metric, turn)
        for edit in sorted(edits, key=lambda edit: [used[group] for group in _groups(edit)]):
            asked, content = edit.metric or metric, edit.trajectory.content_hash()
            code = digest([content, asked.definition(), *filter(None, [edit.shuffle])])
            after = sight.parts(View(edit.trajectory), asked, edit.shuffle)
            if all(map(eq, sight.parts(subjects[item].view, metric), after)):
                unchanged += not turn  # Later turns meet the same edits again.
            elif (item, code) not in drawn:
                used.update(_groups(edit))
                drawn[item, code] = edit
                if turn + 1 < _EDITS_PER_TRAJECTORY:
                    waiting.append((item, turn + 1))
                break
    return drawn, unchanged


def _edits(probe: Probe, trajectory: Trajectory, metric: Metric, turn: int) -> list[Edit]:
    name = probe.name
    rng = Random(repr((name, trajectory.system, trajectory.id, turn)))
    if not isinstance(given := probe.edits(trajectory, metric, rng), Iterable):
        raise InputError(f"The probe {name!r} must yield its edits, or return a list of them.")
    edits = list(given)
    for edit in edits:
        if not isinstance(edit, Edit) or not isinstance(edit.trajectory, Trajectory):
            raise InputError(f"The probe {name!r} must give Edit(trajectory=...) objects.")
        if edit.metric and _terms(edit.metric) != _terms(metric):
            raise InputError(
                f"The probe {name!r} changes the name, scale or direction of {metric.name}, "
                "so that its scores cannot be compared. Change only the wording or the order."
            )
    return edits


def _with_checklist(metric: Metric, criteria: Sequence[Criterion]) -> Metric:
    is_same = metric.checklist == tuple(criteria)
    return metric if is_same else metric.model_copy(update={"checklist": tuple(criteria)})


def _groups(edit: Edit) -> tuple[object, ...]:
    """What to keep even, the weightiest first."""
    return (edit.kind, "any"), (edit.kind, edit.position), edit.position


def _terms(metric: Metric) -> tuple[object, ...]:
    return metric.name, set(metric.scale.options), metric.higher_is_better


def spread(clusters: Mapping[Item, str]) -> Iterator[Item]:
    """A fixed, arbitrary order whose every beginning is even over scenarios and systems.

    It goes by hashes, so that a part of a run, or a run that has grown, shares most of its calls.
    """
    waiting: dict[str, dict[str | None, list[Item]]] = defaultdict(lambda: defaultdict(list))
    for item in sorted(clusters, key=digest):
        waiting[clusters[item]][item[0]].append(item)
    drawn: Counter[str | None] = Counter()
    scenarios = [waiting[cluster] for cluster in sorted(waiting, key=digest)]
    while scenarios:
        for systems in scenarios:
            system = min(systems, key=drawn.__getitem__)
            drawn[system] += 1
            episodes = systems.pop(system)
            yield episodes.pop()
            if episodes:
                systems[system] = episodes
        scenarios = [systems for systems in scenarios if systems]
