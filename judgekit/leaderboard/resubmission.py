"""The resubmission rule: which of a team's admitted attempts is its entry on each metric."""

from collections.abc import Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from math import inf
from operator import itemgetter
from statistics import fmean

from judgekit.calibration.judge_score import JudgeScore, judge_score
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.copies import signatures
from judgekit.leaderboard.record import Attempt, Entrant, Placing, Terms, Withdrawal
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, call_status, grouped, item_of, scores_by_item, split_calls
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run
from judgekit.stats.ranks import ScenarioScores, advances
from judgekit.summary.figures import by_scenario


@dataclass(frozen=True, kw_only=True)
class ScoredAttempt:
    """An admitted attempt as numbers on one metric."""

    attempt: Attempt
    metric: Metric
    ratings: Sequence[Rating]
    place: int = 0
    """How many other sets of episodes its team had submitted before these, under any terms."""
    withdrawn: bool = False

    @cached_property
    def forfeited(self) -> set[Item]:
        """The episodes with nothing to rate. The gate admits one only if nobody came."""
        calls = split_calls(self.ratings)
        return {item_of(call[0]) for call in calls if call_status(call) == "not_applicable"}

    @cached_property
    def counted(self) -> list[Rating]:
        """The ratings with forfeited episodes at the worst score, so staying away never pays."""
        score = self.metric.scale.best(not self.metric.higher_is_better)
        worst = {"status": "ok", "score": score}
        return [
            row.model_copy(update=worst) if item_of(row) in self.forfeited else row
            for row in self.ratings
        ]

    def score(self, max_failure_rate: float) -> JudgeScore:
        score = judge_score(self.counted, self.metric.scale, max_failure_rate)
        forfeited = len(self.forfeited) / len({item_of(row) for row in self.ratings})
        return score.model_copy(update={"not_applicable_rate": forfeited})

    @cached_property
    def scores(self) -> dict[Item, float]:
        return {item: fmean(calls) for item, calls in scores_by_item(self.counted).items()}

    @cached_property
    def merits(self) -> ScenarioScores:
        return merits_of(self.counted, self.metric)

    @property
    def merit(self) -> float:
        return fmean(map(fmean, self.merits.values()))


def merits_of(ratings: Sequence[Rating], metric: Metric) -> dict[Hashable, list[float]]:
    """Each episode's score by its scenario, mirrored on the scale where lower is better."""
    scale, higher = metric.scale, metric.higher_is_better
    return {k: [scale.oriented(x, higher) for x in own] for k, own in by_scenario(ratings).items()}


@dataclass(kw_only=True)
class TeamHistory:
    """One team's attempts on one metric. Only a significant gain replaces its entry.

    Withdrawn attempts take part like any other, so that withdrawing never lifts a score.
    """

    best: ScoredAttempt | None = None
    """Withdrawn or not."""
    entry: ScoredAttempt | None = None
    """The one that is ranked: the best, unless that was withdrawn."""
    not_advanced: list[ScoredAttempt] = field(default_factory=list)
    replaced: list[ScoredAttempt] = field(default_factory=list)
    beaten: Entrant | None = None
    """What the entry had to beat."""
    compared: set[int] = field(default_factory=set)
    """The places of the attempts that were held against another."""

    @property
    def to_beat(self) -> Entrant | None:
        """The team's entry, or else its withdrawn best."""
        held = self.entry or self.best
        return held.attempt.entrant if held else None

    def add(self, new: ScoredAttempt, *, is_held: bool) -> None:
        rival = self.to_beat
        if self.best and not is_held:
            self.compared.add(new.place)
        if is_held:
            stands = False
        elif self.best is None or _beats(new, self.best):
            self.best, stands = new, True
        else:
            is_below = self.best.withdrawn and new.merit <= self.best.merit
            stands = is_below and (self.entry is None or _beats(new, self.entry))
        if new.withdrawn:
            return
        if stands:
            self.replaced += [self.entry] if self.entry else []
            self.entry, self.beaten = new, rival
        else:
            self.not_advanced.append(new)


def _beats(new: ScoredAttempt, old: ScoredAttempt) -> bool:
    """At the level of the one that came later, so that no renewal makes the test easier."""
    place, bounds = max(new.place, old.place), new.metric.scale.bounds
    return advances(new.merits, old.merits, resubmission=place, bounds=bounds)


class Team:
    """A team's admitted attempts, under any terms."""

    def __init__(
        self,
        board: Board,
        own: Sequence[tuple[Attempt, Run]],
        withdrawals: Mapping[int | None, Withdrawal],
    ) -> None:
        runs = {one.number: run for one, run in own}
        self.board, self._runs, self._withdrawals = board, runs, withdrawals
        self._charged = cache(lambda number: board.expected.charged(runs[number]))
        is_renewed = any(one.terms != own[0][0].terms for one, _ in own)
        # Under one set of terms, the gate lets no two attempts share an episode.
        self._episodes: dict[int | None, frozenset[tuple[str | None, Hashable]]] = {
            one.number: signatures(run.trajectories()) if is_renewed else frozenset({("", at)})
            for at, (one, run) in enumerate(own)
        }
        twins = grouped((one for one, _ in own), lambda one: self._episodes[one.number])
        self._submissions = list(twins.values())
        """Each counts once: the attempts with exactly the same episodes. The oldest is first."""

    @classmethod
    def named(cls, board: Board, name: str, *new: tuple[Attempt, Run]) -> "Team":
        """As on the record, or with an attempt that is yet to be added."""
        own = [(one, board.run_of(one)) for one in board.admitted() if one.team == name]
        return cls(board, [*own, *new], board.record.withdrawals())

    def holders(self, old: Attempt) -> list[Attempt]:
        """The attempts under the present terms that have any of its episodes."""
        every = (one for twins in self._submissions for one in twins)
        return [one for one in every if self.board.is_current(one) and self._share(one, old)]

    def waiting(self) -> list[Attempt]:
        """Those that are yet to come back. One that had to be run anew is back once its name is."""
        board, latest = self.board, [twins[-1] for twins in self._submissions]
        kept = [one for one in latest if one.number not in self._withdrawals]
        names = {one.system for one in kept if board.is_current(one)}
        out = (one for one in kept if not self.holders(one))
        return [one for one in out if board.fits(one) or one.system not in names]

    def history(self, name: str, terms: Terms, going: Collection[int | None] = ()) -> TeamHistory:
        """On a metric, of the attempts under these terms. Those `going` count as withdrawn."""
        expected, queue, back = self.board.expected, [], 0.0
        for place, twins in enumerate(self._submissions):
            attempt = next((one for one in twins if one.terms == terms), None)
            turn = (attempt.number or 0) if attempt else inf
            back = max(back, turn)  # When it and all before it were in.
            if attempt is None:
                continue
            # It must not rank because its rival is missing, so it waits for all of them.
            if self._was_withheld(attempt, name):
                turn = turn if back == inf and self._was_shown(attempt, name) else back
            run = self._runs[attempt.number]
            scored = ScoredAttempt(
                attempt=attempt,
                metric=expected.bounded(run.rubric.metric(name)),
                ratings=[row for row in self._charged(attempt.number) if row.metric == name],
                place=place,
                withdrawn=attempt.number in self._withdrawals or attempt.number in going,
            )
            queue.append((turn, scored))
        history = TeamHistory()
        for turn, scored in sorted(queue, key=itemgetter(0)):
            history.add(scored, is_held=turn == inf)
        return history

    def histories(self) -> dict[str, TeamHistory]:
        """By metric, under the present terms."""
        return {name: self.history(name, self.board.terms) for name in self.board.applies}

    def successors(self, going: Sequence[Attempt]) -> dict[str, Entrant]:
        """By metric, the attempt that becomes the team's entry once those are withdrawn.

        They can never come back. So where that leaves the team no entry, the scores under their own
        terms decide for a withheld attempt that could not be compared under the present ones.
        """
        board, found, numbers = self.board, {}, {one.number for one in going}
        for name in board.applies:
            left = self.history(name, board.terms, numbers)
            theirs = [one.terms for one in going if name in one.placings]
            for terms in [board.terms] if left.entry else theirs:
                old, new = (self.history(name, terms, gone).entry for gone in ((), numbers))
                if new and not (old and old.attempt is new.attempt):
                    twins = self._submissions[new.place]
                    back = [one for one in twins if board.is_current(one)]
                    if left.entry or new.place not in left.compared:
                        found[name] = (back or twins)[-1].entrant
        return found

    def _share(self, one: Attempt, other: Attempt) -> bool:
        own, others = ({e for _, e in self._episodes[each.number]} for each in (one, other))
        return not own.isdisjoint(others)

    def _was_shown(self, one: Attempt, metric: str) -> bool:
        risen = (gone.successors.get(metric) for gone in self._withdrawals.values())
        return metric in one.placings and (one.placings[metric].stands or one.entrant in risen)

    def _was_withheld(self, new: Attempt, metric: str) -> bool:
        """Whether it has an episode of an earlier submission whose score was never public."""
        withheld = False
        for twins in self._submissions:
            former = [x for x in twins if (x.number or 0) < (new.number or 0)]
            if any(self._was_shown(one, metric) for one in former):
                if new in twins:
                    return False
            elif any(metric in one.placings and self._share(new, one) for one in former):
                withheld = True
        return withheld


def placings(board: Board, new: Attempt, run: Run) -> dict[str, Placing]:
    """By metric, what an admitted attempt that is not yet recorded does to its team's entry."""
    limit, found = board.policy.thresholds.max_failure_rate, {}
    for name, history in Team.named(board, new.team, (new, run)).histories().items():
        entry = history.entry if history.entry and history.entry.attempt is new else None
        against = history.beaten if entry else history.to_beat
        score = entry.score(limit).judge_score if entry else None
        found[name] = Placing(stands=bool(entry), against=against, judge_score=score)
    return found
