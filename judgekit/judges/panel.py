"""Several judges that give one score or choice: together, or in turn until one is sure."""

from collections import Counter
from collections.abc import Awaitable, Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from math import fsum
from typing import Any, Self, TypeAlias, TypeVar, cast

from judgekit.judges.protocol import (
    Choice,
    Closable,
    Fingerprint,
    Judge,
    Judgment,
    PairJudge,
    PairRequest,
    Request,
    Response,
    checked,
    for_metrics,
    gather,
    rate_units,
    shared_work,
)
from judgekit.llm.budget import current_tally
from judgekit.llm.settings import PanelSettings
from judgekit.metrics.choice import PAIR, Winner
from judgekit.metrics.kind import Decided, UndecidedError, Value
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Evidence, Preference

R = TypeVar("R", bound=Response)

Stage: TypeAlias = Callable[[Sequence[Request]], Awaitable[list[Judgment]]]


class Panel:
    """Combines its members' answers as the metric's kind says, if a quorum of them gave one.

    Unless the user set that quorum, a member's failure is the panel's. Members differ in harshness
    and seldom fail at random, so the others' answer would favour one system.

    With `sure` it is a cascade, and only then does the order of its members matter.
    """

    by_unit = True

    def __init__(self, settings: PanelSettings, members: Sequence[PairJudge]) -> None:
        self.settings, self.name = settings, settings.name
        self.concurrency = max(getattr(member, "concurrency", 0) for member in members)
        by_name = sorted(members, key=lambda member: member.name)
        self.members = by_name if settings.sure is None else list(members)
        self.quorum = settings.quorum or len(members) // 2 + 1

    @property
    def own_settings(self) -> PanelSettings:
        return self.settings

    def for_metrics(self, metrics: Sequence[Metric]) -> Self:
        members = [for_metrics(member, metrics) for member in self.members]
        if members == self.members:
            return self
        bound = {member.name: getattr(member, "settings", None) for member in members}
        stored = tuple(bound[own.rater] or own for own in self.settings.members)
        return type(self)(self.settings.model_copy(update={"members": stored}), members)

    def shared_work(self, request: Request) -> Hashable | None:
        shared = tuple(shared_work(member, request) for member in self.members)
        return shared if any(shared) else None

    def fingerprint(self, metric: Metric) -> Fingerprint:
        sure, order = self.settings.sure, [member.name for member in self.members]
        rule: dict[str, Any] = (
            {"quorum": self.quorum} if sure is None else {"sure": sure, "order": order}
        )
        return Fingerprint(
            metric=metric.definition(),
            model="panel",
            scoring=self.settings.aggregate if sure is None else "cascade",
            settings=rule if self.settings.quorum else rule | {"member_failures": 0},
            members=tuple(member.fingerprint(metric) for member in self.members),
        )

    def pair_fingerprint(self, metric: Metric) -> Fingerprint:
        members = tuple(member.pair_fingerprint(metric) for member in self.members)
        changes = {"scoring": f"{self.settings.aggregate} vote", "members": members}
        return self.fingerprint(metric).model_copy(update=changes)

    async def rate(self, request: Request) -> Judgment:
        return (await self.rate_units([request]))[0]

    async def rate_units(self, requests: Sequence[Request]) -> list[Judgment]:
        if self.settings.sure is not None:
            stages = [partial(_signed, member) for member in self.members]
            sure = [self.settings.sure] * len(requests)
            # In a dry run every call fails, and each member may yet be asked.
            goes_on = bool(self.settings.quorum or current_tally())
            return await in_turn(stages, requests, sure, past_failures=goes_on)
        # The members' answers are checked, as a mean could hide a score that is off the scale.
        answers = await gather(ask(member, requests) for member in self.members)
        return list(map(self._combined, requests, zip(*answers, strict=True)))

    def _combined(self, request: Request, judgments: Sequence[Judgment]) -> Judgment:
        kind = request.metric.scale
        answers = [judgment for judgment in judgments if judgment.status == "ok"]
        if refusal := self._refusal(Judgment, judgments, kind.words.answers):
            return refusal
        try:
            combined = kind.combine(answers, self.settings.aggregate, len(judgments))
        except UndecidedError as error:
            if not kind.ordered:
                accounts = self._accounts(judgments)
                return Judgment(status="failed", error=str(error), reasoning=accounts)
            # It takes a majority to pass. Were a tie to fail, two members could score no checklist.
            worse = min if request.metric.higher_is_better else max
            combined = Decided(score=worse(one.score or 0 for one in answers), method="tied")
        if None not in (chances := [one.probability for one in answers]):
            combined = combined._replace(probability=fsum(filter(None, chances)) / len(chances))
        windows = tuple(
            window.model_copy(update={"member": member.name})
            for member, judgment in zip(self.members, judgments, strict=True)
            for window in judgment.windows or ()
        )
        return Judgment(
            **combined._asdict(),
            reasoning=self._accounts(judgments),
            absent=self._absent(judgments),
            evidence=_evidence(judgments),
            reading=next(
                (one.reading for one in answers if one.reading not in (None, "whole")), "whole"
            ),
            windows=windows or None,
        )

    async def choose(self, request: PairRequest) -> Choice:
        if self.settings.sure is not None:  # A choice has no probability to be sure by.
            return await self.members[-1].choose(request)
        choices = await gather(member.choose(request) for member in self.members)
        votes = [Value(label=choice.winner) for choice in choices if choice.winner]
        if refusal := self._refusal(Choice, choices, "votes"):
            return refusal
        return Choice(
            winner=cast(Winner, PAIR.combine(votes, self.settings.aggregate, len(choices)).label),
            reasoning=self._accounts(choices),
            absent=self._absent(choices),
            evidence=_evidence(choices),
        )

    async def aclose(self) -> None:
        for member in self.members:
            if isinstance(member, Closable):
                await member.aclose()

    def _accounts(self, responses: Sequence[Response]) -> str:
        return "\n".join(map(_account, self.members, responses))

    def _absent(self, responses: Sequence[Response]) -> tuple[str, ...] | None:
        pairs = zip(self.members, responses, strict=True)
        return tuple(member.name for member, one in pairs if one.status != "ok") or None

    def _refusal(self, kind: type[R], responses: Sequence[R], answers: str) -> R | None:
        """What the panel returns where these responses make no answer."""
        causes = [
            _account(member, response)
            for member, response in zip(self.members, responses, strict=True)
            if response.status != "ok"
        ]
        given = len(responses) - len(causes)
        # It is a failure only if another try could reach the quorum.
        able = sum(response.status != "not_applicable" for response in responses)
        if given < self.quorum:
            problem = f"no quorum: {given} of the {self.quorum} {answers} needed"
        elif given < able and not self.settings.quorum:
            problem = "a member failed, and the panel sets no `quorum`"
        else:
            return None
        return kind(
            status="failed" if able >= self.quorum else "not_applicable",
            error=f"{problem}. {'; '.join(causes)}",
            reasoning=self._accounts(responses),
        )


def absences(rows: Iterable[BriefRating | Preference]) -> Iterator[str]:
    """How many of each system's answers a panel made without each member."""
    answered = (row for row in rows if row.status == "ok")
    for panel, own in grouped(answered, lambda row: row.rater).items():
        for member in sorted({name for row in own for name in row.absent or ()}):
            every = Counter(getattr(row, "system", None) for row in own)
            short = Counter(getattr(x, "system", None) for x in own if member in (x.absent or ()))
            shares = ", ".join(
                f"{short[system]} of {count} judgments" + (f" of {system}" if system else "")
                for system, count in every.items()
            )
            yield (
                f"{panel} answered without its member {member} in {shares}. Answers by different "
                "members may not compare."
            )


async def ask(judge: Judge, requests: Sequence[Request]) -> list[Judgment]:
    """The checked answers about units of one trajectory, or about all of it."""
    if any(request.unit for request in requests):
        return await rate_units(judge, requests)
    return [checked(await judge.rate(request), request.metric) for request in requests]


async def in_turn(
    stages: Sequence[Stage],
    requests: Sequence[Request],
    sure: Sequence[float],
    *,
    past_failures: bool,
) -> list[Judgment]:
    """For each request the first answer that is as likely as its `sure`, or else the last.

    A failure ends a request's turn, unless `past_failures` has it count as being unsure.
    """
    first, *later = stages
    answers = await first(requests)
    unsure = [
        place
        for place, one in enumerate(answers)
        if sureness(one) < sure[place] and (past_failures or one.status != "failed")
    ]
    if later and unsure:
        passed = [requests[at] for at in unsure], [sure[at] for at in unsure]
        rest = await in_turn(later, *passed, past_failures=past_failures)
        for place, one in zip(unsure, rest, strict=True):
            answers[place] = one
    return answers


def chances(judgment: Judgment) -> dict[str, float]:
    """The probability of each answer, by its name. Empty where the judge gave none."""
    if (yes := judgment.probability) is None:
        return judgment.distribution or {}
    return {"no": 1 - yes, "yes": yes}


def sureness(judgment: Judgment) -> float:
    """The probability of its own answer, or of the point nearest to it. 0 where none is known."""
    point = round(judgment.score or 0)
    name = str(point) if judgment.probability is None else ("no", "yes")[point > 0]
    return chances(judgment).get(judgment.label or name, 0) if judgment.status == "ok" else 0


async def _signed(member: Judge, requests: Sequence[Request]) -> list[Judgment]:
    return [
        replace(one, reasoning=(said := _account(member, one)), error=one.error and said)
        for one in await ask(member, requests)
    ]


def _evidence(responses: Iterable[Judgment | Choice]) -> tuple[Evidence, ...]:
    return tuple(dict.fromkeys(cited for response in responses for cited in response.evidence))


def _account(member: Judge, response: Response) -> str:
    match response:
        case Judgment(status="ok"):
            answer = response.label or f"{response.score:.3g}"
        case Choice(status="ok"):
            answer = str(response.winner)
        case _:
            return f"{member.name} ({response.status}): {response.error}"
    return f"{member.name} ({answer}): {response.reasoning or 'no reasoning given'}"
