"""A pairwise run's wins, ties and flips, with the certificate behind them, if any."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from judgekit.calibration.certificate import Certificate
from judgekit.calibration.judge_score import JudgeScore, judge_score
from judgekit.calibration.scored import scenarios_in
from judgekit.files import StrictModel, Versioned
from judgekit.ratings.preference import TIE, Preference
from judgekit.ratings.row import Rating, Status
from judgekit.rubric import Scale
from judgekit.runs.folder import Contender, Run
from judgekit.stats.estimate import Estimate, flat_row
from judgekit.stats.jackknife import Claim
from judgekit.summary.remarks import causes, misquotations
from judgekit.terminal import Printable

_SHARE = Scale(min=0, max=1)


class Tally(StrictModel):
    """One judge on one metric. Each pair counts once for each repeat, with its two orders."""

    judge: str
    metric: str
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
    calibrated: bool
    """Whether a matching certificate trusts the judge's choices on this metric."""


class PairSummary(Printable, Versioned):
    a: Contender
    b: Contender
    results: tuple[Tally, ...]
    notes: tuple[str, ...]
    judgments: int
    """One for each order."""
    failures: dict[str, int]
    """The number of failed judgments by cause, commonest first."""
    not_applicable: dict[str, int]

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def rows(self) -> list[dict[str, Any]]:
        """One for each judge and metric."""
        sides = {"system_a": self.a.system, "system_b": self.b.system}
        return [
            flat_row(**sides, **{name: value for name, value in tally if name != "filled_shares"})
            for tally in self.results
        ]

    def show(self) -> None:
        from judgekit.summary.printing import print_pairs

        print_pairs(self)


def summarize_pairs(run: Run, certificate: Certificate | None = None) -> PairSummary:
    rows = run.preferences()
    groups: dict[tuple[str, str], list[Preference]] = defaultdict(list)
    for row in rows:
        groups[row.rater, row.metric].append(row)

    quotations = ((row.rater, cited.verified) for row in rows for cited in row.evidence)
    results, notes = [], list(misquotations(quotations))
    for (judge, metric), own in groups.items():
        standing = certificate and certificate.standing(
            run.fingerprint(judge, metric), metric, judge, scenarios_in([run])
        )
        if standing:
            notes.append(f"{judge} on {metric}: {standing.note}.")
        results.append(_tally(own, calibrated=bool(standing and standing.trusted)))

    return PairSummary(
        a=run.sides.a,
        b=run.sides.b,
        results=tuple(results),
        notes=tuple(notes),
        judgments=len(rows),
        failures=causes(rows, "failed"),
        not_applicable=causes(rows, "not_applicable"),
    )


def _tally(rows: Sequence[Preference], *, calibrated: bool) -> Tally:
    duels: dict[tuple[str, int], list[Preference]] = defaultdict(list)
    for row in rows:
        duels[row.pair, row.repeat].append(row)
    outcomes = Counter(map(_outcome, duels.values()))
    share = _share(list(duels.values()), first_slot=False)
    return Tally(
        judge=rows[0].rater,
        metric=rows[0].metric,
        wins_a=outcomes["a"],
        wins_b=outcomes["b"],
        ties=outcomes[TIE],
        flips=outcomes["flip"],
        failures=outcomes["failed"],
        not_applicable=outcomes["not_applicable"],
        win_share=share.judge_score,
        filled_shares=share.filled_means,
        first_slot_rate=_share(list(duels.values()), first_slot=True).judge_score,
        claim=share.claim,
        pairs=share.trajectories,
        scenarios=share.scenarios,
        calibrated=calibrated,
    )


def _status(orders: Sequence[Preference]) -> Status:
    statuses = {row.status for row in orders}
    if "failed" in statuses or len(orders) < 2:  # An unfinished run can lack an order.
        return "failed"
    return "not_applicable" if "not_applicable" in statuses else "ok"


def _outcome(orders: Sequence[Preference]) -> str:
    if (status := _status(orders)) != "ok":
        return status
    return str(orders[0].winner) if orders[0].winner == orders[1].winner else "flip"


def _share(duels: Sequence[Sequence[Preference]], *, first_slot: bool) -> JudgeScore:
    """A pair's share is a score from 0 to 1, so it is averaged and withheld as scores are."""

    def points(row: Preference) -> float:
        favoured = str(row.order)[0] if first_slot else "a"
        return 0.5 if row.winner == TIE else float(row.winner == favoured)

    scores = [
        Rating(
            **orders[0].model_dump(include={"scenario", "metric", "rater", "repeat"}),
            trajectory=orders[0].pair,
            status=_status(orders),
            score=fmean(map(points, orders)) if _status(orders) == "ok" else None,
        )
        for orders in duels
    ]
    return judge_score(scores, _SHARE)
