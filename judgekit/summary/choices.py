"""The summary of a run of choices: wins, ties and flips, and the share of wins."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Any

from judgekit.calibration.certificate import Certificate
from judgekit.calibration.judge_score import UNCORRECTED, JudgeScore, judge_score
from judgekit.calibration.policy import Thresholds
from judgekit.document.blocks import Block, EstimateCell, Row
from judgekit.errors import InputError
from judgekit.files.models import StrictModel, Versioned
from judgekit.metrics.choice import TIE
from judgekit.metrics.ordinal import SHARE
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import Preference, Rating, Status
from judgekit.runs.choices import ComparedSystem, episodes
from judgekit.runs.copies import distinct_preferences, originals
from judgekit.runs.folder import Run
from judgekit.runs.task import Originals
from judgekit.stats.estimate import Estimate
from judgekit.stats.jackknife import Claim
from judgekit.summary.common import (
    WARNING,
    BaseSummary,
    Group,
    Judged,
    LeadFinding,
    basis_cell,
    flat,
    groups_of,
    interval_notes,
    is_level,
    judge_tables,
    lead_words,
    mean_cell,
    misquotations,
    totals,
    trust,
)

EVEN = 0.5
"""The share of the wins of two systems that are level."""


class _Wins(StrictModel):
    wins_a: int
    wins_b: int
    ties: int
    flips: int
    """The two orders disagree, be it only between a win and a tie."""
    failures: int
    """An order has no answer. The other is left out too, as it carries the slot's bias."""
    not_applicable: int
    win_share: Estimate
    """A's, over both orders, a tie counting half."""
    filled_shares: tuple[float, float] | None
    """Where failures withhold the share: what it would be had A lost them all, or won them all."""
    first_slot_rate: Estimate
    """The same for whichever was shown first. It is 0.5 for a judge that ignores the order."""
    claim: Claim
    pairs: int
    scenarios: int
    """With `pairs`, what the shares rest on."""


class Tally(Judged, _Wins):
    """One judge on one metric. Each pair counts once for each repeat, with its two orders."""

    significant: bool = False
    """Whether the interval of `win_share` excludes a half."""

    kind = "win_share"

    @property
    def estimate(self) -> Estimate:
        return self.win_share

    @property
    def items(self) -> int:
        return self.pairs

    @property
    def calls(self) -> int:
        """The pairs to which the metric applied, once for each repeat."""
        return self.wins_a + self.wins_b + self.ties + self.flips + self.failures


class PairSummary(BaseSummary, Versioned):
    """How two systems fare against each other, for each judge and metric."""

    a: ComparedSystem
    b: ComparedSystem
    results: tuple[Tally, ...]

    def rows(self) -> list[dict[str, Any]]:
        """One for each judge and metric."""
        sides = {"system_a": self.a.system, "system_b": self.b.system}
        return [sides | flat(tally) for tally in self.results]

    def leads(self) -> list[LeadFinding]:
        return [self._lead(tally) for tally in self.results if tally.win_share.value is not None]

    def _lead(self, tally: Tally) -> LeadFinding:
        a, b, share = self.a.system, self.b.system, tally.win_share
        size = EstimateCell(share, even=EVEN).text
        if is_level(margin := (share.value or 0) - EVEN, tally.significant):
            return LeadFinding(tally, None, f"{a} and {b} are level: each wins a share of {size}.")
        ahead, behind = (a, b) if margin > 0 else (b, a)
        text = (
            f"{ahead} is ahead of {behind}: {a} wins a share of {size}, where {EVEN} is level. "
            f"{lead_words(tally, tally.significant, share)}."
        )
        return LeadFinding(tally, ahead if tally.significant else None, text)

    def describe(self) -> Iterator[Block]:
        for letter, side in (("A", self.a), ("B", self.b)):
            left = f" ({len(side.unpaired)} unpaired)" if side.unpaired else ""
            yield f"{letter}: {side.system}{left}"
        yield from judge_tables(self.results, _row)
        yield (
            "A win or a tie holds in both orders; in a flip they disagree. "
            f"A fair first slot is 0.50. A share is the {UNCORRECTED}."
        )
        yield from interval_notes("pairs", self.results)
        if any(tally.filled_shares for tally in self.results):
            yield "A share is withheld above 5% failures; its range counts them as lost and as won."
        yield from super().describe()


def _row(tally: Tally) -> Row:
    return {
        "Metric": tally.metric,
        "A": tally.wins_a,
        "B": tally.wins_b,
        "Tie": tally.ties,
        "Flip": tally.flips,
        "Failed": tally.failures,
        "N/A": tally.not_applicable,
        "A's share [95%]": mean_cell(tally.win_share, tally.filled_shares, EVEN),
        "Over": basis_cell(tally, tally.pairs, "pair"),
        "First slot": EstimateCell(tally.first_slot_rate),
        "Trust": trust(tally),
    }


def summarize_choices(
    run: Run, certificate: Certificate | None = None, by: Sequence[str] = ()
) -> PairSummary:
    if by:
        raise InputError("a comparison has no tables by a key. Leave out --by.", file=run.path)
    rows, copies, sides = distinct_preferences(run), originals(run), run.sides
    groups = list(groups_of(run, rows, certificate))
    quotations = ((row.rater, cited.verified) for row in rows for cited in row.evidence)
    notes = [*misquotations(quotations), *(note for group in groups for note in group.notes)]
    if left := [f"{len(s.unpaired)} of {s.system}" for s in (sides.a, sides.b) if s.unpaired]:
        notes.append(f"{WARNING}Episodes without a counterpart are left out: {', '.join(left)}.")
    results = tuple(_tally(group, copies) for group in groups)
    notes[:0] = (WARNING + text for tally in results for text in slot_bias(tally))
    return PairSummary(a=sides.a, b=sides.b, results=results, **totals(run, rows, copies, notes))


def slot_bias(tally: Tally) -> Iterator[str]:
    """Where the first slot's rate is surely not a half, and beyond what calibration allows."""
    rate = tally.first_slot_rate
    if _is_uneven(rate) and abs((rate.value or 0) - EVEN) > Thresholds().position_margin:
        yield (
            f"The order sways {tally.judge} on {tally.metric}: the first slot wins "
            f"{EstimateCell(rate, even=EVEN)}, and {tally.flips} of {tally.calls - tally.failures} "
            f"pairs flip. That pulls the share towards {EVEN}, and may hide or shrink a gap."
        )


def _is_uneven(share: Estimate) -> bool:
    return share.low is not None and share.high is not None and not share.low <= EVEN <= share.high


def pair_status(orders: Sequence[Preference]) -> Status:
    """Of a pair judged in both orders. One alone carries the slot's bias, so it is no answer."""
    statuses = {row.status for row in orders}
    if "failed" in statuses or len(orders) < 2:
        return "failed"
    return "not_applicable" if "not_applicable" in statuses else "ok"


def share_of_wins(orders: Sequence[Preference], *, first_slot: bool = False) -> float:
    """A's, or that of whichever was shown first, in a pair that is ok. A tie counts half."""

    def points(row: Preference) -> float:
        side = str(row.order)[0] if first_slot else "a"
        return 0.5 if row.winner == TIE else float(row.winner == side)

    return fmean(map(points, orders))


def _tally(group: Group[Preference], copies: Originals) -> Tally:
    pairs = list(grouped(group.rows, lambda row: (row.pair, row.repeat)).values())
    outcomes = Counter(map(_outcome, pairs))
    share = _share(pairs, copies, first_slot=False)
    return Tally(
        significant=_is_uneven(share.judge_score),
        wins_a=outcomes["a"],
        wins_b=outcomes["b"],
        ties=outcomes[TIE],
        flips=outcomes["flip"],
        failures=outcomes["failed"],
        not_applicable=outcomes["not_applicable"],
        win_share=share.judge_score,
        filled_shares=share.filled_means,
        first_slot_rate=_share(pairs, copies, first_slot=True).judge_score,
        claim=share.claim,
        pairs=share.trajectories,
        scenarios=share.scenarios,
        **group.whose,
    )


def _outcome(orders: Sequence[Preference]) -> str:
    if (status := pair_status(orders)) != "ok":
        return status
    return str(orders[0].winner) if orders[0].winner == orders[1].winner else "flip"


def _share(
    pairs: Sequence[Sequence[Preference]], copies: Originals, *, first_slot: bool
) -> JudgeScore:
    """A pair's share is a score from 0 to 1, so it is averaged and withheld as scores are.

    Pairs that have an episode in common are averaged into the first of them, as repeats are.
    """
    firsts: dict[object, Preference] = {}
    scores = []
    for number, orders in enumerate(pairs):
        sides, status = list(episodes(orders[0], copies)), pair_status(orders)
        first = next((firsts[side] for side in sides if side in firsts), orders[0])
        for side in sides:
            firsts.setdefault(side, first)
        scores.append(
            Rating(
                **first.model_dump(include={"scenario", "metric", "rater"}),
                trajectory=first.pair,
                repeat=number,
                status=status,
                score=share_of_wins(orders, first_slot=first_slot) if status == "ok" else None,
            )
        )
    return judge_score(scores, SHARE)
