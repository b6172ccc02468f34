"""A judge's choices among candidates beside people's: the pairs, their figures and win rates."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from string import ascii_lowercase
from typing import Self, TypeAlias

import numpy as np

from judgekit.calibration.comparison import Comparison, was_asked
from judgekit.calibration.judge_score import SystemScores, judge_score
from judgekit.calibration.result import CODES
from judgekit.metrics.choice import TIE, Candidates
from judgekit.metrics.kind import MetricKind
from judgekit.metrics.ordinal import SHARE
from judgekit.ratings.calls import Item, grouped
from judgekit.ratings.rows import Preference, Rating
from judgekit.stats.agreement import Sample, alpha
from judgekit.stats.estimate import Estimate, Floats, item_ratings, unless_lucky
from judgekit.stats.jackknife import Claim, Units
from judgekit.stats.means import error_floor, weighted_mean
from judgekit.trajectory.models import Trajectory

Vote: TypeAlias = tuple[Preference, ...]
"""One rater's choices for one pair in one repeat: one for each order."""

_NO_OFFSET = Estimate.undefined("a choice has no scale to be lenient on")


@dataclass(frozen=True, kw_only=True)
class JudgedPair:
    """One pair, or one set of k candidates, with what a judge and people chose."""

    repeats: Sequence[Vote]
    """The judge's, less those in which a call failed."""
    labels: Sequence[Vote]
    """One for each person."""
    lengths: Floats | None
    """Of a and b."""

    @property
    def calls(self) -> Vote:
        return self.repeats[0]

    @property
    def row(self) -> Preference:
        """For what all rows share: the id, scenario, systems and trajectories."""
        return self.calls[0]

    @cached_property
    def size(self) -> int:
        return max(call.candidates for call in self.calls)

    @cached_property
    def judge(self) -> Floats:
        return shares(self.calls, self.size)

    @cached_property
    def people(self) -> Floats:
        """A row of shares for each person."""
        return np.array([shares(vote, self.size) for vote in self.labels])

    @property
    def excess(self) -> Floats:
        """Each candidate's share by the judge, less its share by people."""
        return np.asarray(self.judge - self.people.mean(axis=0))

    @property
    def majority(self) -> str | None:
        """None where people are split evenly."""
        return _commonest(map(winner, self.labels))

    @property
    def ordered(self) -> list[Preference]:
        """The calls whose order is known."""
        return [call for call in self.calls if call.order]

    @property
    def firsts(self) -> list[int]:
        """The number of the candidate that each of those showed first."""
        return [ascii_lowercase.index(call.order[0]) for call in self.calls if call.order]

    @property
    def first_slot_shares(self) -> list[float]:
        shown = zip(self.ordered, self.firsts, strict=True)
        return [shares([call], self.size)[first] for call, first in shown]

    @property
    def longer(self) -> int:
        assert self.lengths is not None
        return int(self.lengths.argmax())


@dataclass(frozen=True, kw_only=True)
class ChoiceComparison(Comparison):
    """Its items are pairs. `judge` and `people` hold the same choices in the shape of ratings."""

    judged: Sequence[Preference]
    labelled: Sequence[Preference]

    @staticmethod
    def numbered(row: Preference, kind: MetricKind) -> Rating:
        return row.as_rating()

    @property
    def scale(self) -> MetricKind:
        return SHARE

    def trajectories(self) -> Iterable[Trajectory]:
        return (one for scored in self.runs.values() for one in scored.trajectories.values())

    @cached_property
    def all_pairs(self) -> list[JudgedPair]:
        return judged_pairs(self.judged, self.labelled)

    @cached_property
    def pairs(self) -> list[JudgedPair]:
        """Those with a label."""
        return [pair for pair in self.all_pairs if pair.labels]

    def sample(self, claim: Claim, items: Iterable[Item] | None = None) -> Sample:
        return mirrored(self.pairs if items is None else self._among(items), claim)

    def _among(self, items: Iterable[Item]) -> list[JudgedPair]:
        ids = {item[1] for item in items}
        return [pair for pair in self.pairs if pair.row.pair in ids]

    @cached_property
    def failures(self) -> dict[str | None, tuple[int, int]]:
        """Each order is a call, and it is no one system's."""
        calls = Counter(row.status for row in self.judged if was_asked(row))
        return {None: (calls["failed"], calls["failed"] + calls["ok"])}

    @cached_property
    def skipped(self) -> int:
        """The labelled pairs of the judge's systems that are absent or not_applicable."""
        systems = {row.system_a for row in self.judged} | {row.system_b for row in self.judged}
        labelled = {
            row.pair
            for row in (*self.labelled, *self.unmatched)
            if row.status == "ok" and {row.system_a, row.system_b} <= systems | {None}
        }
        return len(labelled - {row.pair for row in self.judged if row.status != "not_applicable"})

    def counts(self) -> dict[str, int]:
        return super().counts() | {
            "without_majority": sum(pair.majority is None for pair in self.pairs),
            "candidates": max(row.candidates for row in self.judged),
        }

    def statistics(self, claim: Claim, items: Iterable[Item] | None = None) -> dict[str, Estimate]:
        """Those about slots need no label, so they take every judged pair."""
        every, pairs = self.all_pairs, self.pairs
        if items is not None:
            every = pairs = self._among(items)
        sized = [p for p in pairs if p.size == 2 and p.lengths is not None and np.ptp(p.lengths)]
        no_order, no_length = "no row gives its order", "no labelled pair has two different lengths"

        def over(
            group: Sequence[JudgedPair], of: Callable[[JudgedPair], Sequence[float]], why: str
        ) -> Estimate:
            return rate(list(map(of, group)), (pair.row.cluster for pair in group), claim, why)

        return self.kind.statistics(mirrored(pairs, claim), items=len(pairs)) | {
            "offset": _NO_OFFSET,
            "accuracy": over(pairs, _correct, "no judged pair has a majority among its labels"),
            "position_consistency": over(every, _consistent, "only one order was judged"),
            "first_slot_rate": over(every, lambda p: p.first_slot_shares, no_order),
            "first_slot_chance": over(every, lambda p: [1 / p.size] * len(p.ordered), no_order),
            "tie_rate": over(every, lambda p: [c.winner == TIE for c in p.calls], "no call is ok"),
            "longer_rate": over(sized, lambda p: [p.judge[p.longer]], no_length),
            "human_longer_rate": over(sized, lambda p: [p.people[:, p.longer].mean()], no_length),
            "human_nominal_alpha": _nominal_alpha((p.labels for p in pairs), claim, of="labels"),
            "repeat_alpha": _nominal_alpha((p.repeats for p in every), claim, of="repeats"),
        }

    def answers(self) -> Sample:
        return Sample(
            judge=np.array([CODES[winner(pair.calls)] for pair in self.pairs], float),
            people=item_ratings([[CODES[winner(v)] for v in pair.labels] for pair in self.pairs]),
            units=Units.of((pair.row.cluster for pair in self.pairs), "these_scenarios"),
        )

    def known_lengths(self) -> list[float]:
        return [float(n) for pair in self.pairs if pair.lengths is not None for n in pair.lengths]

    def systems(self, max_failure_rate: float) -> Iterator[SystemScores]:
        """Each system's share of wins, a tie counting half. People vote as a majority."""
        rows = [row for row in self.judged if row.candidates == 2]
        ids, labels = {row.pair for row in rows}, first_votes(self.labelled)
        by_judge = [(pair.row, pair.judge[0]) for pair in self.all_pairs if pair.size == 2]
        by_people = [(votes[0][0], _voted(votes)) for id, votes in labels.items() if id in ids]
        named = {name for row in rows for name in (row.system_a, row.system_b) if name}
        for system in sorted(named):
            if not (own := [_seen_from(row, system) for row in rows if _plays(row, system)]):
                continue
            score = judge_score(own, SHARE, max_failure_rate)
            if score.filled_means is None:
                wins = _wins(by_judge, system, score.claim, "the judge decided none of its pairs")
                score = score.model_copy(update={"judge_score": wins})
            yield SystemScores(
                **dict(score),
                system=system,
                human_scale_score=_wins(by_people, system, score.claim, "the system has no labels"),
                offset=_NO_OFFSET,
            )

    @classmethod
    def alphas(cls, judges: Sequence[Self], claim: Claim) -> tuple[Estimate, Estimate]:
        judged = (row for comparison in judges for row in comparison.judged)
        return (
            _nominal_alpha(first_votes(judges[0].labelled).values(), claim, of="labels"),
            _nominal_alpha(first_votes(judged).values(), claim, of="judges"),
        )


def comparison_for(kind: MetricKind) -> type[Comparison]:
    return ChoiceComparison if isinstance(kind, Candidates) else Comparison


def judged_pairs(judged: Sequence[Preference], labels: Sequence[Preference]) -> list[JudgedPair]:
    """From the rows of one judge on one metric, labelled or not."""
    people = first_votes(labels)
    # The two sides may count in different units, so they are never mixed.
    lengths = _lengths(judged) or _lengths(labels)
    return [
        JudgedPair(repeats=repeats, labels=people.get(id, ()), lengths=lengths.get(id))
        for id, by_rater in _votes(judged).items()
        for repeats in by_rater.values()
    ]


def first_votes(rows: Iterable[Preference]) -> dict[str, list[Vote]]:
    """By pair, one vote for each rater."""
    return {id: [own[0] for own in by_rater.values()] for id, by_rater in _votes(rows).items()}


def shares(choices: Sequence[Preference], size: int) -> Floats:
    """Each candidate's part of the wins. A tie is shared equally."""
    wins = Counter(choice.winner for choice in choices)
    own = np.array([wins[letter] for letter in ascii_lowercase[:size]], float)
    return np.asarray((own + wins[TIE] / size) / len(choices))


def winner(vote: Vote) -> str:
    """A choice that flips with the order is a tie."""
    return _commonest(choice.winner or TIE for choice in vote) or TIE


def mirrored(pairs: Sequence[JudgedPair], claim: Claim) -> Sample:
    """One entry for each candidate, all in their pair's unit, so that letters mean nothing.

    For two, that is the pair and its mirror image. Among k, each call's top choice counts. With
    each share centred on chance, Pearson's r is then top-1 agreement corrected for chance, and
    interval alpha is nominal alpha.
    """
    owners, scores, labels = [], [], []
    for number, pair in enumerate(pairs):
        shift = 1 / 2 - 1 / pair.size
        for calls in [pair.calls] if pair.size == 2 else [(call,) for call in pair.calls]:
            owners += [number] * pair.size
            scores += (shares(calls, pair.size) + shift).tolist()
            labels += (pair.people.T + shift).tolist()
    units = Units.of((pair.row.cluster for pair in pairs), claim)
    return Sample(
        judge=np.array(scores, float),
        people=item_ratings(labels),
        units=replace(units, of_item=units.of_item[np.array(owners, np.intp)]),
    )


def rate(
    values: Sequence[Sequence[float]], clusters: Iterable[str], claim: Claim, why: str
) -> Estimate:
    """The mean of all values from 0 to 1, given pair by pair. `why` says why there may be none."""
    kept = [(own, cluster) for own, cluster in zip(values, clusters, strict=True) if len(own)]
    if not kept:
        return Estimate.undefined(why)
    pooled = item_ratings([own for own, _ in kept])
    mean = weighted_mean(pooled.means, pooled.counts, Units.of((name for _, name in kept), claim))
    return mean.estimate(floor=error_floor(mean.values[0], len(kept), (0, 1))).clipped(0, 1)


def _votes(rows: Iterable[Preference]) -> dict[str, dict[str, list[Vote]]]:
    """By pair and rater, for each repeat.

    A repeat in which one order failed is left out whole: the other alone carries the slot's pull.
    """
    applying = (row for row in rows if row.status != "not_applicable")
    in_order = sorted(applying, key=lambda row: (row.pair, row.rater, row.repeat, row.order or ""))
    found: dict[str, dict[str, list[Vote]]] = {}
    for (id, rater, _), own in grouped(in_order, lambda r: (r.pair, r.rater, r.repeat)).items():
        if all(row.status == "ok" for row in own):
            found.setdefault(id, {}).setdefault(rater, []).append(tuple(own))
    return found


def _commonest(winners: Iterable[str]) -> str | None:
    """None where the top two are level."""
    top = Counter(winners).most_common(2)
    return top[0][0] if top and (len(top) == 1 or top[0][1] > top[1][1]) else None


def _lengths(rows: Iterable[Preference]) -> dict[str, Floats]:
    return {
        row.pair: np.array([row.length_a, row.length_b])
        for row in rows
        if row.length_a is not None and row.length_b is not None
    }


def _correct(pair: JudgedPair) -> list[float]:
    return [call.winner == pair.majority for call in pair.calls] if pair.majority else []


def _consistent(pair: JudgedPair) -> list[float]:
    return [len({call.winner for call in pair.ordered}) == 1] if len(pair.ordered) > 1 else []


def _nominal_alpha(pairs: Iterable[Sequence[Vote]], claim: Claim, *, of: str) -> Estimate:
    """Among the votes on each pair, with a tie as one more category. `of` says what they are."""
    several = [votes for votes in pairs if len(votes) > 1]
    if not several:
        return Estimate.undefined(f"no pair has two {of}")
    ratings = item_ratings([[CODES[winner(vote)] for vote in votes] for votes in several])
    units = Units.of((votes[0][0].cluster for votes in several), claim)
    return unless_lucky(alpha(ratings, units, "nominal").estimate().clipped(-1, 1), len(several))


def _plays(row: Preference, system: str) -> bool:
    """Against itself, a system wins as much as it loses."""
    return (row.system_a == system) != (row.system_b == system)


def _voted(votes: Sequence[Vote]) -> float:
    """Candidate a's share. Where people are split evenly, it is their mean."""
    split = sum(shares(vote, 2)[0] for vote in votes) / len(votes)
    return float({"a": 1, TIE: 0.5, "b": 0, None: split}[_commonest(map(winner, votes))])


def _seen_from(row: Preference, system: str) -> Rating:
    rating = row.as_rating()
    if rating.score is None or row.system_a == system:
        return rating
    return rating.model_copy(update={"score": 1 - rating.score})


def _wins(
    outcomes: Sequence[tuple[Preference, float]], system: str, claim: Claim, why: str
) -> Estimate:
    own = [(row, share) for row, share in outcomes if _plays(row, system)]
    values = [[share if row.system_a == system else 1 - share] for row, share in own]
    return rate(values, (row.cluster for row, _ in own), claim, why)
