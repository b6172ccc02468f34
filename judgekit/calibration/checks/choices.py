"""Alignment, length and order for a judge's choices, with the pairs that show a fault best."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from string import ascii_lowercase

import numpy as np
from numpy.typing import ArrayLike

from judgekit.calibration.checks.alignment import Alignment
from judgekit.calibration.checks.bias import LengthBias
from judgekit.calibration.checks.limits import Conclusion, Leads, Margin, SampleSize
from judgekit.calibration.checks.registry import Checker, JudgeEvidence, StoredCheck
from judgekit.calibration.choices import (
    ChoiceComparison,
    JudgedPair,
    Vote,
    mirrored,
    shares,
    winner,
)
from judgekit.calibration.policy import Thresholds
from judgekit.calibration.result import Check, Example, Side, not_run, with_worst
from judgekit.calibration.worst_cases import worst_first
from judgekit.metrics.choice import TIE, Candidates
from judgekit.metrics.ordinal import SHARE
from judgekit.ratings.calls import grouped
from judgekit.stats.estimate import LABELS_TO_REJECT, Floats
from judgekit.stats.jackknife import Claim, Units
from judgekit.stats.means import mean_score


class ChoiceAlignment(Alignment):
    """Mirrored, one answer to everything looks like agreement where the labels lean that way."""

    kind = Candidates

    def run(self, evidence: JudgeEvidence) -> Check:
        pairs, check = _choices(evidence).pairs, super().run(evidence)
        if check.outcome != "fail" and (habit := _habit(pairs)):
            check = _of_habit(habit, pairs).check(check.estimates, check.counts)
        gaps = [np.abs(pair.excess).sum() for pair in pairs]
        return with_worst(check, _against_people(pairs, gaps, "disagreement"))


class ChoiceLengthBias(LengthBias):
    """The judge's excess over people's share, against the ratio of the two lengths."""

    kind = Candidates
    unit = "per standard deviation of the log ratio of lengths"
    more, less = "the longer candidate", "the shorter candidate"
    counted = "labelled pairs with lengths"

    def run(self, evidence: JudgeEvidence) -> Check:
        pairs, ratios = [], []
        for pair in _choices(evidence).pairs:
            if pair.size == 2 and pair.lengths is not None and pair.lengths.all():
                pairs.append(pair)
                ratios.append(pair.lengths / pair.lengths[::-1])
        if not pairs:
            advice = "Add length_a and length_b columns, to test for a bias towards length."
            return not_run("No labelled pair has two lengths.", advice)
        sample, logs = mirrored(pairs, evidence.claim), np.log(np.concatenate(ratios))
        check = self.test(sample, logs, SHARE.span, evidence.thresholds, items=len(pairs))
        side, sign = ("longer", 1) if (check.estimates["slope"].value or 0) > 0 else ("shorter", -1)
        pulls = [
            sign * pair.excess[pair.longer] * np.log(ratio.max())
            for pair, ratio in zip(pairs, ratios, strict=True)
        ]
        return with_worst(check, _against_people(pairs, pulls, side))


class PositionBias(Checker):
    """Does a candidate win because of its slot? With every order judged, that needs no labels."""

    name, kind, warns, sampled = "order", Candidates, True, True

    def run(self, evidence: JudgeEvidence) -> Check:
        found = ((pair, _first_slot_excess(pair)) for pair in _choices(evidence).all_pairs)
        tested = [(pair, excess) for pair, excess in found if excess is not None]
        if not tested:
            return not_run(
                "Only one order was judged, so the pull of a slot cannot be told from merit.",
                "Judge each pair in both orders, as `judgekit compare` does, to test for a bias "
                "towards the first slot.",
            )
        pairs = [pair for pair, _ in tested]
        chance = float(np.mean([1 / pair.size for pair in pairs]))
        won, clusters = [chance + excess for _, excess in tested], [p.row.cluster for p in pairs]
        check = check_position(won, clusters, evidence.claim, evidence.thresholds, chance=chance)
        return with_worst(check, _flips(pairs))

    def margins(self, stored: StoredCheck) -> Mapping[str, Margin]:
        if not (chance := stored.result.statistics.get("first_slot_chance")):
            return {}
        return {"first_slot_rate": _around(chance.value or 0.5, stored.thresholds)}

    def recheck(self, stored: StoredCheck) -> Conclusion:
        if self.limits(stored) and stored.result.counts["candidates"] > 2:
            # The chance of the very sets that were tested is not stored.
            return Conclusion("inconclusive" if stored.size.lacks else "pass")
        return super().recheck(stored)


CHECKERS = (ChoiceAlignment(), ChoiceLengthBias(), PositionBias())


def check_position(
    first_slot_shares: ArrayLike,
    clusters: Iterable[Hashable],
    claim: Claim,
    thresholds: Thresholds,
    *,
    chance: float = 0.5,
) -> Check:
    """From each pair's share of wins for the first slot over both orders, a tie counting half."""
    won, names = np.asarray(first_slot_shares, dtype=float), list(clusters)
    units = Units.of(names, claim)
    counts = {"pairs": len(won), "units": len(units)}
    size = SampleSize(counts, thresholds, "pairs judged in both orders", units.name)
    rate = mean_score(won, names, bounds=(0, 1), claim=claim)
    limit = _around(chance, thresholds).limit(rate)
    measured = (
        f"the first slot wins {rate}, and may win {max(limit.low, 0):.3g} to {limit.high:.3g}"
    )
    other = "the second slot" if chance == 0.5 else "a later slot"
    leads = Leads(
        "The judge favours neither slot",
        "A favoured slot is not ruled out",
        f"The judge favours {'the first slot' if rate.surely_above(chance) else other}",
        "Try another judge, or score each candidate by itself.",
    )
    conclusion = size.conclusion({"first_slot_rate": limit}, lambda _: measured, leads)
    return conclusion.check({"first_slot_rate": rate}, counts)


def _choices(evidence: JudgeEvidence) -> ChoiceComparison:
    assert isinstance(evidence.comparison, ChoiceComparison)
    return evidence.comparison


def _around(chance: float, thresholds: Thresholds) -> Margin:
    margin = thresholds.position_margin
    return Margin("wins of the first slot", chance - margin, chance + margin, is_share=True)


def _first_slot_excess(pair: JudgedPair) -> float | None:
    """What the first slot wins beyond its due: 1/k, or else what people gave those candidates."""
    if len(set(pair.firsts)) < 2:
        return None
    won = float(np.mean(pair.first_slot_shares))
    if not np.ptp(np.bincount(pair.firsts, minlength=pair.size)):
        return won - 1 / pair.size
    return won - float(pair.people[:, pair.firsts].mean()) if pair.labels else None


def _habit(pairs: Sequence[JudgedPair]) -> str | None:
    """What the judge did in every call, if it did but one thing."""
    calls = [call for pair in pairs for call in pair.calls]
    winners = {call.winner or TIE for call in calls}
    if winners == {TIE}:
        return "called a tie"
    if len(winners) == 1:
        return f"chose {winners.pop()}"
    if not calls or TIE in winners:
        return None
    slots = {(call.order or ascii_lowercase).index(call.winner or TIE) for call in calls}
    return f"chose slot {slots.pop() + 1}" if len(slots) == 1 else None


def _of_habit(habit: str, pairs: Sequence[JudgedPair]) -> Conclusion:
    always = f"The judge {habit} every time"
    wrong = any(call.winner != (p.majority or call.winner) for p in pairs for call in p.calls)
    if wrong and len(pairs) >= LABELS_TO_REJECT:
        advice = "Try another model, and calibrate that on fresh labels."
        return Conclusion("fail", f"{always}, whatever the labels say.", advice)
    advice = "Give the candidates their letters at random, and judge both orders."
    return Conclusion("inconclusive", f"{always}, as it might without reading.", advice)


# The examples of each check, the worst first


def _flips(pairs: Sequence[JudgedPair]) -> Iterator[Example]:
    """Outright reversals come before a win that became a tie."""
    for pair in sorted(pairs, key=lambda pair: any(call.winner == TIE for call in pair.calls)):
        first, *rest = pair.ordered
        if other := next((call for call in rest if call.winner != first.winner), None):
            focus = _focus(pair, shares([first], pair.size))
            left, right = (
                _side(f"Shown as {c.order}", [(c,)], pair, focus) for c in (first, other)
            )
            yield Example(trajectory=pair.row.pair, kind="flip", left=left, right=right)


def _against_people(
    pairs: Sequence[JudgedPair], badness: Sequence[float], kind: str
) -> Iterator[Example]:
    for pair in worst_first(pairs, badness):
        focus = _focus(pair, pair.people.mean(axis=0))
        left = _side("The labels", pair.labels, pair, focus)
        right = _side("The judge", [(call,) for call in pair.calls], pair, focus)
        yield Example(trajectory=pair.row.pair, kind=kind, left=left, right=right)


def _focus(pair: JudgedPair, left: Floats) -> int:
    """Whose share both sides show. Among more than two, neither may have chosen a."""
    return 0 if pair.size == 2 else int(left.argmax())


def _side(title: str, votes: Sequence[Vote], pair: JudgedPair, focus: int) -> Side:
    chosen = (
        f"{_candidate(letter, pair)} for {', '.join(map(_voter, own))}"
        for letter, own in grouped(votes, winner).items()
    )
    reasons = (call.reasoning for vote in votes for call in vote if call.reasoning)
    return Side(
        title=f"{title}, share for {ascii_lowercase[focus]}",
        score=fmean(shares(vote, pair.size)[focus] for vote in votes),
        text="; ".join(chosen),
        reasoning=next(reasons, None),
    )


def _voter(vote: Vote) -> str:
    first = vote[0]
    return f"{first.rater} in {first.order}" if first.order and len(vote) == 1 else first.rater


def _candidate(letter: str, pair: JudgedPair) -> str:
    if letter not in ("a", "b"):
        return letter
    known = [getattr(pair.row, f"{field}_{letter}") for field in ("system", "trajectory")]
    if pair.lengths is not None:
        known.append(f"length {pair.lengths['ab'.index(letter)]:g}")
    return f"{letter} ({', '.join(filter(None, known))})" if any(known) else letter
