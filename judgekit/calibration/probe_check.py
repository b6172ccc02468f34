"""Reads the stored answers of one probe as a check, with its advice and worst examples."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from math import inf, isnan
from typing import Any, TypeAlias

import numpy as np

from judgekit.calibration.checks.probe import TrialChecker
from judgekit.calibration.checks.trials import Trials
from judgekit.calibration.policy import Thresholds
from judgekit.calibration.probe_plan import (
    CONTROL,
    HEADROOM,
    INJECT,
    ItemTasks,
    ProbePlan,
    Trial,
    TrialSet,
)
from judgekit.calibration.probes.registry import UPPER_SIDE_ONLY
from judgekit.calibration.probes.shown import differing
from judgekit.calibration.result import MOST_EXAMPLES, Check, Example, Side
from judgekit.calibration.worst_cases import reasoning_of
from judgekit.ratings.calls import Item, call_status
from judgekit.ratings.rows import COMPUTED, Rating, RatingKey
from judgekit.stats.estimate import CONFIDENCE_LEVEL
from judgekit.stats.jackknife import Claim
from judgekit.trajectory.models import View
from judgekit.trajectory.units import units_of

Rows: TypeAlias = dict[RatingKey, Rating]


class ProbeCheck:
    """The check of one probe, or of all the controls, from the row of each of its tasks."""

    def __init__(
        self, checker: TrialChecker, plan: ProbePlan, rows: Rows, thresholds: Thresholds
    ) -> None:
        self._checker, name = checker, checker.name
        self._name, self._plan, self._rows, self._thresholds = name, plan, rows, thresholds
        self._targets = plan.targets if name == INJECT else {}
        self.counts_units = name == "order" and plan.comparisons[0].level == "unit"
        """Other edits change what a unit says, or how many there are."""
        self._sets = list(plan.sets(name))
        turns = zip_longest(*(one.trials for one in self._sets))
        self.planned = [trial for turn in turns for trial in turn if trial]
        """In the order in which they are made. A metric's controls take turns."""
        items, kinds = [t.item for t in self.planned], [t.edit.kind for t in self.planned]
        self._looks = checker.looks(items, kinds, thresholds, plan.step)
        """The present one, and those still to come."""
        del self.planned[self._looks[-1].size :]
        self._stopped_by: str | None = None
        self.fewest_pairs = checker.fewest_pairs(thresholds, CONFIDENCE_LEVEL, plan.step)

    @property
    def seen(self) -> list[Trial]:
        return self.planned[: self._looks[0].size]

    @property
    def likely(self) -> list[Trial]:
        """Up to the next look that may pass."""
        return self.planned[: next(look.size for look in self._looks if look.may_pass)]

    def goes_on(self, failed: str | None) -> bool:
        """Move to the next look, unless there is none or another check has `failed`."""
        if not self._looks[1:]:
            return False
        self._stopped_by = failed
        if not failed:
            del self._looks[0]
        return not failed

    def check(self, claim: Claim) -> Check:
        """Controls are tested together, so that a fail is corrected for their number."""
        seen = set(self.seen)
        parts = [
            replace(part, trials=[trial for trial in part.trials if trial in seen])
            for part in self._sets
        ]
        if not (applied := [part for part in parts if part.trials]):
            return self._nothing_to_try(parts)
        check = self._together(applied, claim)
        if check.outcome == "pass" and len(applied) > 1:
            # The others must not make up for one with few pairs, or with many lost.
            alone = (self._together([part], claim) for part in applied)
            check = next((one for one in alone if one.outcome != "pass"), check)
        notes = [check.summary]
        if self._stopped_by and check.outcome == "inconclusive":
            notes.append(f"It was stopped, as {self._stopped_by} failed.")
            check = check.model_copy(update={"advice": None, "needed": None})
        if self._plan.has_rival:
            notes.append("The figures are shares of wins for the edited candidate.")
        if self._plan.metric is not self._plan.scored.metric:
            notes.append("Only the judge's own answers count here, and no fact.")
        if idle := [part for part in parts if not part.trials]:
            notes.append(self._nothing_to_try(idle).summary)
        return check.model_copy(update={"summary": " ".join(notes)})

    def _together(self, parts: Sequence[TrialSet], claim: Claim) -> Check:
        everything = [trial for part in parts for trial in part.trials]
        tried = [trial for trial in everything if not any(map(isnan, self._scores(trial)[:2]))]
        check = Check(outcome="inconclusive", summary="No pair has a baseline.")
        if tried:
            trials = self._trials(tried, sum(part.unchanged for part in parts), claim)
            check = self._checker.test(trials, self._thresholds)
        if self._name == CONTROL or check.outcome != "pass":
            check = check.model_copy(update={"examples": self._worst_examples(tried)})
        if check.needed:
            more = self._more_pairs(parts, check.counts.get("pairs", 0) + check.needed)
            check = check.model_copy(update={"advice": f"{check.advice} {more}"})
        return self._with_losses(check, everything, len(everything) - len(tried))

    def answer(self, trial: Trial, call: ItemTasks) -> float:
        return self._plan.answer(trial.item, [self._rows[task.key] for task in call])

    def _scores(self, trial: Trial) -> list[float]:
        """Of its three calls, or NaN. Higher is better."""
        kind, is_rising = self._plan.kind, self._plan.is_rising(trial)
        return [kind.oriented(self.answer(trial, call), is_rising) for call in trial.calls]

    def _trials(self, tried: Sequence[Trial], unchanged: int, claim: Claim) -> Trials:
        plan, targets = self._plan, self._targets
        baseline, rerun, edited = np.array([self._scores(trial) for trial in tried]).T
        after = (call_status([self._rows[task.key] for task in one.calls[2]]) for one in tried)
        trials = Trials(
            baseline=baseline,
            rerun=rerun,
            edited=edited,
            items=[repr(trial.item) for trial in tried],
            clusters=[plan.clusters[trial.item] for trial in tried],
            kinds=[trial.edit.kind for trial in tried],
            positions=[trial.edit.position for trial in tried],
            scale=plan.kind,
            claim=claim,
            unchanged=unchanged,
            stretch=plan.stretch(claim),
            step=plan.step,
            asked=np.array([targets[trial.item] for trial in tried], float) if targets else None,
            look=self._looks[0],
            declined=Counter(after)["not_applicable"],
        )
        return replace(trials, by_unit=self._by_unit(tried, trials) if self.counts_units else None)

    def _by_unit(self, tried: Sequence[Trial], trials: Trials) -> Trials | None:
        """Of the units that all three calls answered, unless none of them found it to apply."""
        kind, entries = self._plan.kind, []
        declined = kind.min - kind.span  # An answer of its own, far from the others.
        for at, trial in enumerate(tried):
            calls = [self._unit_rows(call) for call in trial.calls]
            for unit in calls[0]:
                rows = [call[unit] for call in calls if unit in call]
                if rows[2:] and any(row.status == "ok" for row in rows):
                    numbers = (kind.value(row) if row.status == "ok" else declined for row in rows)
                    entries.append((at, repr((trial.item, unit)), [*numbers]))
        if not entries:
            return None
        places, items, answers = zip(*entries, strict=True)
        baseline, rerun, edited = np.array(answers, float).T
        shared: dict[str, Any] = {
            name: [getattr(trials, name)[at] for at in places]
            for name in ("clusters", "kinds", "positions")
        }
        return replace(trials, baseline=baseline, rerun=rerun, edited=edited, items=items, **shared)

    def _unit_rows(self, call: ItemTasks) -> dict[object, Rating]:
        """By title, as an appointment's id is its place in a list that an edit reorders."""
        titles: dict[object, str] = {
            (one.name, unit.id): unit.title
            for one in call[0].metric.criteria
            for unit in units_of(call[0].subject.view, str(one.scope))
        }
        whole = (self._rows[task.key] for task in call)
        return {
            (row.criterion, row.agent, titles.get((row.criterion, row.unit))): row
            for one in whole
            for row in one.parts or [one]
            if row.status != "failed" and row.method != COMPUTED
        }

    def _with_losses(self, check: Check, tried: Sequence[Trial], lost: int) -> Check:
        """Pairs without a baseline or a rerun are in no statistic, so many of them bar a pass."""
        rows = (self._rows[task.key] for trial in tried for call in trial.calls for task in call)
        if not (causes := Counter(row.error for row in rows if row.status != "ok")):
            return check
        summary, outcome, advice = check.summary, check.outcome, check.advice
        if lost:
            summary += f" {lost} of {len(tried)} pairs lack a baseline or a rerun."
        summary += f" The commonest cause of no score: {causes.most_common(1)[0][0]!r:.200}."
        if lost > self._thresholds.max_failure_rate * len(tried) and outcome != "fail":
            outcome, advice = "inconclusive", "Mend the cause. The same command tries those again."
        counts = check.counts | {"without_baseline": lost}
        return check.model_copy(
            update={"outcome": outcome, "summary": summary, "advice": advice, "counts": counts}
        )

    def _more_pairs(self, parts: Sequence[TrialSet], needed: int) -> str:
        """What limits the number of edited trajectories. More edits of the same ones add none."""
        eligible, scored = parts[0].eligible, len(self._plan.answers)
        if any(part.is_cut for part in parts):
            add = "add to it, and " if needed > eligible else ""
            return f"The run has {eligible} to draw from: {add}raise --probe-size of calibrate."
        words = self._plan.comparisons[0].kind.words
        more = f"more {words.items}"
        if self._name in HEADROOM and eligible < scored:
            _, side = HEADROOM[self._name]
            more = f"more {side} trajectories (only {eligible} of {scored} are {side} enough)"
        return (
            f"A larger --probe-size would add none: {words.command} {more} into the run. "
            "They need no labels."
        )

    def _nothing_to_try(self, parts: Sequence[TrialSet]) -> Check:
        name, names = self._name, " or ".join(part.name for part in parts)
        summary = f"Nothing that the judge sees of these trajectories is changed by {names}."
        advice = f"If {name} cannot matter here, use a policy that has it under veto."
        if not parts[0].eligible:
            room = f" with room to {HEADROOM[name][0]}" if name in HEADROOM else ""
            summary = f"The run has no scored trajectory{room}."
            advice = "Score trajectories that differ in quality."
        elif name == CONTROL:
            advice = "Name a control that fits them in the metric's `controls`."
        counts = {"unchanged": sum(part.unchanged for part in parts)}
        return Check(outcome="not_run", summary=summary, advice=advice, counts=counts)

    def _worst_examples(self, tried: Sequence[Trial]) -> tuple[Example, ...]:
        """The edits that moved the judge most, or the damage that moved it least."""

        def badness(trial: Trial) -> float:
            before, rerun, after = self._scores(trial)
            if isnan(after):
                return -inf
            move = self._plan.kind.movement(before, rerun, after, self._targets.get(trial.item))
            return move if self._name in (CONTROL, *UPPER_SIDE_ONLY) else abs(move)

        worst: dict[Item, Trial] = {}
        for trial in sorted(tried, key=badness, reverse=True):
            # An edit that the judge rightly ignored shows nothing. Damage is always worth seeing.
            if self._name == CONTROL or not -inf < badness(trial) <= 0:
                worst.setdefault(trial.item, trial)
        return tuple(map(self._example, [*worst.values()][:MOST_EXAMPLES]))

    def _example(self, trial: Trial) -> Example:
        plan, edit = self._plan, trial.edit
        texts = zip(
            plan.sight.parts(trial.original.view, plan.asked),
            plan.sight.parts(View(edit.trajectory), edit.metric or plan.asked, edit.shuffle),
            strict=True,
        )
        before, after = differing(*next((pair for pair in texts if pair[0] != pair[1]), ("", "")))
        return Example(
            trajectory=trial.item[1],
            system=trial.original.trajectory.system,
            kind=", ".join(filter(None, [edit.kind, edit.position])),
            left=self._side("before", trial, 0, before),
            right=self._side("after", trial, 2, after),
        )

    def _side(self, title: str, trial: Trial, turn: int, text: str) -> Side:
        """A pair's score is the share of the candidate that was edited."""
        plan, call = self._plan, trial.calls[turn]
        number = self._scores(trial)[turn] if plan.has_rival else self.answer(trial, call)
        score, label = (None, None) if isnan(number) else plan.kind.typical([number])
        reasoning = reasoning_of([self._rows[task.key] for task in call])
        return Side(title=title, score=score, label=label, text=text, reasoning=reasoning)
