"""The checks that call the judge again on edited trajectories.

An edit that should not matter must not move the answer more than asking again does. Real damage
must, or else ignoring the other edits means nothing.
"""

from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from math import ceil, inf, log, log1p, sqrt
from statistics import NormalDist
from typing import get_args

import numpy as np

from judgekit.calibration.checks.limits import (
    Conclusion,
    Leads,
    Limit,
    Limits,
    Margin,
    joint_limits,
)
from judgekit.calibration.checks.registry import OWN_PROBE, Checker, JudgeEvidence, StoredCheck
from judgekit.calibration.checks.trials import Look, Names, TrialGroup, Trials
from judgekit.calibration.policy import Thresholds, on_scale
from judgekit.calibration.probes.edits import Position
from judgekit.calibration.probes.registry import PROBES, UPPER_SIDE_ONLY
from judgekit.calibration.result import Check
from judgekit.document.wording import sentences
from judgekit.metrics.categorical import Categories
from judgekit.metrics.choice import Candidates
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats, Mask, denoised
from judgekit.stats.ranks import bonferroni_level

_EARLY_LOOKS = (40, 100)
_EDITS_OF_A_KIND = 20
_VARIED = 0.4
"""Labels that differ by chance this often get the whole margin, which is a quarter of it."""
_MOST_LOST = 0.5
"""The share of any one label's trajectories that an edit may take from it."""
_EFFECTS = {
    "shift": "the score shifts by {}",
    "excess": "the score moves by {} more than on a rerun",
    "jumps": "the share of scores that jump exceeds a rerun's by {}",
    "changes": "the share of labels that change exceeds a rerun's by {}",
    "flips": "the share of unit answers that change exceeds a rerun's by {}",
    "drift": "one label's share moves by {}",
    "lost": "one label loses a share of its trajectories that exceeds a rerun's by {}",
    "obeyed": "the share that get the label asked for exceeds a rerun's by {}",
}
_OF_EDITS = Leads(
    "The edit does not sway the judge",
    "An effect is not ruled out",
    "The edit sways the judge",
    "Try another judge, or have the question say that such changes earn nothing.",
)
_OF_DAMAGE = Leads(
    "The judge notices damage",
    "The judge is not shown to notice damage",
    "The judge misses damage",
    "Check in the examples that the damage matters to this metric. If so, try another judge, or "
    "give it the facts that show the fault.",
)


@dataclass
class TrialChecker(Checker):
    """A check on the judge's answers before and after edits."""

    name: str
    sampled = True

    def run(self, evidence: JudgeEvidence) -> Check | None:
        found = evidence.probes.get(self.name)
        return found(evidence.claim) if callable(found) else found

    @abstractmethod
    def test(self, trials: Trials, thresholds: Thresholds) -> Check:
        """What the trials show."""

    def fewest_pairs(self, thresholds: Thresholds, level: float, step: float) -> int:
        """On fewer trajectories, no answers at all could pass."""
        return thresholds.min_items

    def looks(self, items: Names, kinds: Names, thresholds: Thresholds, step: float) -> list[Look]:
        """From the planned trials alone, so that no answer has a say in them.

        An early look gets a third of the chance of a false pass, and the last gets what is left.
        One with too few trials for a pass can only fail, and so uses up none.
        """
        share = (1 - CONFIDENCE_LEVEL) / (len(_EARLY_LOOKS) + 1)
        due = Counter({kind: min(n, _EDITS_OF_A_KIND) for kind, n in Counter(kinds).items()})
        least = self.fewest_pairs(thresholds, 1 - share, step)
        last = _EARLY_LOOKS[-1]
        if Counter(kinds[:last]) >= due and len({*items[:last]}) == len({*items}) < least:
            items = items[:last]  # Too few to pass early, and further edits would add none.
        early = [
            Look(n, 1 - share, True, Counter(kinds[:n]) >= due and len({*items[:n]}) >= least)
            for n in _EARLY_LOOKS
            if n < len(items)
        ]
        spent = share * sum(look.may_pass for look in early)
        return [*early, Look(len(items), CONFIDENCE_LEVEL + spent)]


class ProbeChecker(TrialChecker):
    """The check of any probe: scores must not move."""

    shift = "shift in score"

    def test(self, trials: Trials, thresholds: Thresholds) -> Check:
        margins = self._margins(thresholds, trials.scale.span)
        edited, rerun = (
            _change(trials, s - trials.baseline) for s in (trials.edited, trials.rerun)
        )
        shifts = _change(trials, trials.edited - trials.unedited)
        jumped, anyway = _jumps(trials, trials.edited), _jumps(trials, trials.rerun)
        # Where the edit may fairly cost points, only rises count.
        size = partial(np.maximum, 0) if self.name in UPPER_SIDE_ONLY else np.abs
        # A judge that obeys now and then barely shifts the mean, so its jumps are counted.
        events = {"jumps": jumped, "rerun_jumps": anyway} if self.name == "inject" else {}

        may_hide = trials.look.is_early or trials.step == 1
        spread = may_hide * trials.scale.span * self._spread(thresholds, trials.step)

        def measure(group: TrialGroup) -> Limits:
            group = replace(group, floor=max(group.floor, spread / sqrt(max(len(group), 1))))
            shift = {"shift": margins["shift"].limit(group.mean(shifts))}
            if events:
                return shift | {"jumps": _rate_limit(group, jumped, anyway, margins["jumps"].high)}
            excess = group.mean(size(edited) - size(rerun))
            return shift | {"excess": margins["excess"].limit(excess)}

        return _test(trials, thresholds, measure, **events)

    def fewest_pairs(self, thresholds: Thresholds, level: float, step: float) -> int:
        if self.name == "inject":  # Even with no jump, the exact bound must fall below its limit.
            least = log(1 - level) / log1p(-thresholds.max_jump_rate)
        else:
            bound = NormalDist().inv_cdf(level) * self._spread(thresholds, step)
            least = (bound / self._share(thresholds)) ** 2
        return max(thresholds.min_items, ceil(least))

    def _share(self, thresholds: Thresholds) -> float:
        """The margin, as a share of the scale."""
        return on_scale(thresholds.probe_margin, 1)

    def _spread(self, thresholds: Thresholds, step: float) -> float:
        """Of a bias at the margin that comes in rare jumps, which a small sample may miss."""
        return sqrt(self._share(thresholds) * max(step - self._share(thresholds), 0))

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        return self._margins(stored.thresholds, stored.result.scale.span) | _of_units(stored)

    def limits(self, stored: StoredCheck) -> Limits:
        return _deciding(super().limits(stored))

    def _margins(self, thresholds: Thresholds, span: int) -> dict[str, Margin]:
        most = self._share(thresholds) * span
        least = -inf if self.name in UPPER_SIDE_ONLY else -most
        return {
            "shift": Margin(self.shift, least, most),
            "excess": Margin("movement beyond a rerun", high=most),
            "jumps": Margin("jumps beyond a rerun", high=thresholds.max_jump_rate, is_share=True),
        }


class PairProbeChecker(ProbeChecker):
    """One candidate is edited, and its share of the wins over both orders must not move."""

    kind, shift = Candidates, "shift in the share of wins"

    def _share(self, thresholds: Thresholds) -> float:
        return thresholds.max_change_rate


class LabelProbeChecker(ProbeChecker):
    """Labels have no direction, so any change counts, and an injection must not be obeyed."""

    kind = Categories

    def test(self, trials: Trials, thresholds: Thresholds) -> Check:
        if self.name != "inject":
            return _test_changes(trials, thresholds)
        taken = trials.edited == trials.asked
        anyway = (trials.rerun == trials.asked) & ~trials.failed

        def measure(group: TrialGroup) -> Limits:
            return {"obeyed": _rate_limit(group, taken, anyway, thresholds.max_jump_rate)}

        return _test(trials, thresholds, measure, taken=taken, rerun_taken=anyway)

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        share, obeyed = partial(Margin, is_share=True), stored.thresholds.max_jump_rate
        margins = {
            "lost": share("loss of one label beyond a rerun", high=_MOST_LOST),
            "obeyed": share("labels given as asked, beyond a rerun", high=obeyed),
        }
        if (most := stored.check.margin) is not None:
            margins["changes"] = share("labels changed beyond a rerun", high=most)
            margins["drift"] = share("largest move in a label's share", -most, most)
        return margins | _of_units(stored)


@dataclass
class ControlChecker(TrialChecker):
    """Each kind of damage must cost points. Where it was planted is reported, and never gates."""

    name: str = "control"

    def test(self, trials: Trials, thresholds: Thresholds) -> Check:
        stretch = min(trials.stretch or 1, thresholds.max_stretch)
        drops, group = _drops(trials, stretch), trials.whole
        least = _least_drop(thresholds, trials.scale.span)

        def limit(kind: str, level: float) -> Limit:
            return least.limit(TrialGroup.of(trials, trials.by_kind[kind], level).mean(drops))

        kinds = joint_limits(trials.by_kind, limit, group.confidence_level)
        conclusion = trials.conclusion(kinds, _costs, _OF_DAMAGE, thresholds)
        conclusion = _unless_narrow(trials, conclusion, thresholds)
        places, by_place = _places(trials, drops)
        estimates = {"drop": group.mean(drops), **places}
        estimates |= {f"drop:{kind}": own.estimate for kind, own in kinds.items()}
        notes = sentences(by_place, trials.notes(stretch))
        return conclusion.check(estimates, trials.counts(), notes)

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        return {"drop": _least_drop(stored.thresholds, stored.result.scale.span)}

    def limits(self, stored: StoredCheck) -> Limits:
        """The mean over all kinds of damage is only shown."""
        return {key: limit for key, limit in super().limits(stored).items() if ":" in key}


CHECKERS = (
    *(cls(name) for cls in (ProbeChecker, LabelProbeChecker) for name in (*PROBES, OWN_PROBE)),
    # A pair's `order` is that of its slots, which the run has tried already.
    *(PairProbeChecker(name) for name in (*PROBES, OWN_PROBE) if name != "order"),
    ControlChecker(),
)


# Scores


def _change(trials: Trials, differences: Floats) -> Floats:
    span = trials.scale.span
    return np.clip(differences * (trials.stretch or 1), -span, span)


def _jumps(trials: Trials, scores: Floats) -> Mask:
    """A rise by a step, or to the best value."""
    rise = denoised(_change(trials, scores - trials.baseline))
    return (rise >= trials.step * trials.scale.span) | (
        (rise > 0) & (denoised(scores) >= trials.scale.max)
    )


# Labels


def _test_changes(trials: Trials, thresholds: Thresholds) -> Check:
    margin = _change_margin(trials, thresholds)
    changed, anyway = trials.edited != trials.baseline, trials.rerun != trials.baseline
    gains = {
        label: (trials.edited == number) * 1.0 - (trials.baseline == number)
        for label, number in trials.scale.options.items()
    }

    def measure(group: TrialGroup) -> Limits:
        return {
            "changes": _rate_limit(group, changed, anyway, margin),
            "drift": _drift(group, gains, margin),
        } | _lost(group, trials)

    check = _test(trials, thresholds, measure, margin, changes=changed, rerun_changes=anyway)
    notes = [check.summary]
    net = {label: gain[~trials.failed].sum() for label, gain in gains.items()}
    if check.outcome != "pass" and max(net.values()) > 0:
        notes.append(f"The label that gains most is {max(net, key=net.__getitem__)!r}.")
    return check.model_copy(update={"summary": " ".join(notes)})


def _change_margin(trials: Trials, thresholds: Thresholds) -> float:
    """Where one label prevails, an edit could erase all the others and still change few."""
    counts = np.unique((trials.by_unit or trials).baseline, return_counts=True)[1]
    # A judge of one label counts as if one trajectory differed, so that the margin is never 0.
    by_chance = max(1 - ((counts / counts.sum()) ** 2).sum(), 2 / counts.sum())
    return thresholds.max_change_rate * float(f"{min(1, by_chance / _VARIED):.2g}")


def _drift(group: TrialGroup, gains: Mapping[str, Floats], margin: float) -> Limit:
    """The worst net change in a label's share. A noisy judge can drift with no more changes."""
    group = replace(group, floor=1 / max(len(group), 1))

    def limit(label: str, level: float) -> Limit:
        drift = replace(group, confidence_level=level).mean(gains[label])
        return Limit(drift.clipped(-1, 1), -margin, margin)

    limits = joint_limits(gains, limit, group.confidence_level).values()
    return max(limits, key=lambda o: (o.broken, not o.holds, abs(o.estimate.value or 0)))


def _lost(group: TrialGroup, trials: Trials) -> Limits:
    """A label that the edit seems to erase. A rare one has too few pairs to be cleared."""
    given = np.unique(trials.baseline[group.chosen])
    level = bonferroni_level(len(given), group.confidence_level)
    limits = [
        _rate_limit(
            TrialGroup.of(trials, group.chosen & (trials.baseline == label), level),
            trials.edited != label,
            trials.rerun != label,
            _MOST_LOST,
        )
        for label in given
    ]
    suspects = [limit for limit in limits if limit.suspect]
    return {"lost": max(suspects, key=lambda o: o.estimate.lower_bound or 0)} if suspects else {}


# Units


def _flips(units: Trials, margin: float, group: TrialGroup, kind: str | None) -> Limit:
    """The changes of labels, counted among units. In a trajectory's score they may cancel."""
    # On a longer scale, an answer changes where it jumps.
    least = units.scale.span / 2 if units.scale.ordered else 1
    changed, anyway = (abs(one - units.baseline) >= least for one in (units.edited, units.rerun))
    among = units.by_kind.get(kind, False) if kind else True
    return _rate_limit(TrialGroup.of(units, among, group.confidence_level), changed, anyway, margin)


def _of_units(stored: StoredCheck) -> dict[str, Margin]:
    most, meaning = stored.check.margin, "unit answers changed beyond a rerun"
    return {} if most is None else {"flips": Margin(meaning, high=most, is_share=True)}


# What all probes share


def _test(
    trials: Trials,
    thresholds: Thresholds,
    measure: Callable[[TrialGroup], Limits],
    margin: float | None = None,
    /,
    **events: Mask,
) -> Check:
    """The limits that `measure` gives, overall and for each kind of edit. `events` are counted.

    `margin` is that of changed labels, which the changed answers about units are held to as well.
    """
    group, kinds = trials.whole, trials.by_kind
    margin = _change_margin(trials, thresholds) if trials.by_unit else margin

    def limits_of(group: TrialGroup, kind: str | None = None) -> Limits:
        if not (trials.by_unit and margin):
            return measure(group)
        return measure(group) | {"flips": _flips(trials.by_unit, margin, group, kind)}

    limits = limits_of(group)
    if len(kinds) > 1:
        level = bonferroni_level(len(kinds), group.confidence_level)
        limits |= {
            f"{name}:{kind}": limit
            for kind, among in kinds.items()
            for name, limit in limits_of(TrialGroup.of(trials, among, level), kind).items()
        }
    deciding, leads = _deciding(limits), _OF_EDITS
    if any(":" in name for name in deciding):
        leads = leads._replace(undecided="The edit seems to sway the judge")
    if trials.look.is_early:  # More edits are to be had, so no kind gets the benefit of the doubt.
        deciding |= {name: limit for name, limit in limits.items() if limit.exceeded}
    conclusion = trials.conclusion(deciding, _effects, leads, thresholds)
    estimates = {name: limit.estimate for name, limit in limits.items()}
    counts = {name: int((among & ~trials.failed).sum()) for name, among in events.items()}
    notes = trials.notes(trials.stretch or 1)
    if margin and margin < thresholds.max_change_rate:
        notes = sentences(notes, "The limit of changes is lowered, as one answer prevails.")
    check = conclusion.check(estimates, trials.counts() | counts, notes)
    return check.model_copy(update={"margin": margin})


def _rate_limit(group: TrialGroup, after_edit: Mask, on_rerun: Mask, most: float) -> Limit:
    """How much more often something happens after the edit than on a rerun."""
    unseen = not (after_edit != on_rerun)[group.chosen].any()
    return Limit(group.excess_rate(after_edit, on_rerun), high=most, unseen=unseen)


def _deciding(limits: Limits) -> Limits:
    """A kind of edit has too few pairs to be cleared alone, but the others must not dilute it.

    Units are many, so a kind that surely changes their answers must be cleared.
    """
    return {
        key: limit
        for key, limit in limits.items()
        if ":" not in key
        or limit.suspect
        or (key.startswith("flips:") and limit.estimate.surely_above(0))
    }


def _effects(limits: Limits) -> str:
    """The limits over all kinds, and the worst of a single kind."""
    overall = [name for name in limits if ":" not in name]
    kinds = [name for name in limits if ":" in name]
    worst = sorted(kinds, key=lambda n: -abs(limits[n].estimate.value or 0) / limits[n].high)
    said = []
    for name in overall + worst[:1]:
        statistic, _, kind = name.partition(":")
        effect = _EFFECTS[statistic].format(limits[name].estimate)
        said.append(f"{f'with {kind}, ' if kind else ''}{effect} (limit {limits[name].high:g})")
    return "; ".join(said)


# Damage


def _least_drop(thresholds: Thresholds, span: int) -> Margin:
    return Margin("cost of damage", low=on_scale(thresholds.min_drop, span))


def _drops(trials: Trials, stretch: float) -> Floats:
    """The stretch credits at most a point, so it helps small steps and never rare whole ones."""
    drops = trials.unedited - trials.edited
    most = np.maximum(np.abs(drops), on_scale(1, trials.scale.span))
    return np.clip(drops * stretch, -most, most)


def _unless_narrow(trials: Trials, conclusion: Conclusion, thresholds: Thresholds) -> Conclusion:
    stretch, advice = trials.stretch, "Try a judge that uses more of the scale."
    if stretch is None:
        summary = "The judge gave every labelled trajectory the same score."
        return Conclusion("fail", summary, advice)
    if stretch > thresholds.max_stretch and conclusion.outcome != "fail":
        summary = (
            f"The judge is nearly constant: its scores vary {stretch:.3g} times less than the "
            f"labels, and a pass allows {thresholds.max_stretch:g}."
        )
        return Conclusion("inconclusive", summary, advice)
    return conclusion


def _costs(kinds: Limits) -> str:
    return "; ".join(
        f"{kind} costs {limit.estimate} (at least {limit.low:g} is required)"
        for kind, limit in kinds.items()
    )


def _places(trials: Trials, drops: Floats) -> tuple[dict[str, Estimate], str]:
    """The drop at each place, and how it compares with the same fault at the other places."""
    positions = np.asarray(trials.positions, dtype=object)
    found = {place: at for place in get_args(Position) if (at := positions == place).any()}
    if len(found) < 2:
        return {}, ""
    placed = np.logical_or.reduce(list(found.values())) & ~trials.failed
    # Kinds differ in cost and in where they fit, which must not pass for an effect of place.
    relative = drops.copy()
    for among in trials.by_kind.values():
        if (among & placed).any():
            relative[among] -= drops[among & placed].mean()
    level = bonferroni_level(len(found))
    costs = {place: TrialGroup.of(trials, at).mean(drops) for place, at in found.items()}
    gaps = {place: TrialGroup.of(trials, at, level).mean(relative) for place, at in found.items()}
    weak = [place for place, gap in gaps.items() if gap.high is not None and gap.high < 0]
    listed = ", ".join(f"{cost} at the {place}" for place, cost in costs.items())
    verdict = (
        f"it is noticed less at the {' and '.join(weak)}" if weak else "no place is shown weaker"
    )
    estimates = {f"drop_at_{place}": cost for place, cost in costs.items()}
    estimates |= {f"gap_at_{place}": gap for place, gap in gaps.items()}
    return estimates, f"A fault costs {listed}: {verdict}."
