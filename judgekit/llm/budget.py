"""What calls cost, and the budget that lets no call start that could pass its cap."""

import asyncio
import math
from collections import Counter, deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Protocol, TypeVar

from judgekit.errors import BudgetError, InputError, JudgeError

T = TypeVar("T")


@dataclass(frozen=True, kw_only=True)
class Cost:
    """What some calls use. An amount that is not known is None, never 0."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = 0.0
    most_usd: float | None = 0.0
    """Above `usd` by the worst case of each call whose use is not known."""
    unreported: int = 0
    """The calls that may be billed, and whose tokens are in none of the counts."""

    @classmethod
    def unknown(cls, worst_case: float | None, *, is_priced: bool) -> "Cost":
        """That of a call for which the provider may have done all the work, and told nothing."""
        return cls(calls=1, unreported=1, usd=0.0 if is_priced else None, most_usd=worst_case)

    def __add__(self, other: "Cost") -> "Cost":
        return Cost(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            usd=_sum(self.usd, other.usd),
            most_usd=_sum(self.most_usd, other.most_usd),
            unreported=self.unreported + other.unreported,
        )


def _sum(one: float | None, other: float | None) -> float | None:
    return None if one is None or other is None else one + other


class Ledger(Protocol):
    """Each reservation that returns is settled exactly once."""

    async def reserve(self, worst_case: float | None) -> None:
        """Hold so many dollars for one request, or raise `BudgetError`. None is no known bound."""

    def settle(self, worst_case: float | None, cost: Cost) -> None:
        """Put what the request cost in place of its reservation."""

    def note_cached(self, day: str) -> None:
        """Count an answer that the cache has held since that day."""


class CallTally:
    """Counts the calls of a dry run. A model that finds one in force sends nothing."""

    def __init__(self) -> None:
        self._cost = Cost()
        self._asked: set[int] = set()

    def count(self, cost: Cost, question: str | None = None) -> None:
        """A question that comes again is free, as its first answer would be in the cache."""
        if question is None or hash(question) not in self._asked:
            self._asked.add(hash(question))
            self._cost += cost

    def take(self) -> Cost:
        """What was counted since the last time."""
        cost, self._cost = self._cost, Cost()
        return cost


_LEDGER: ContextVar[Ledger | None] = ContextVar("ledger", default=None)
_TALLY: ContextVar[CallTally | None] = ContextVar("tally", default=None)
"""None unless this is a dry run."""


@contextmanager
def _setting(variable: ContextVar[T], value: T) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


current_ledger, use_ledger = _LEDGER.get, partial(_setting, _LEDGER)
current_tally, use_tally = _TALLY.get, partial(_setting, _TALLY)


def note_cached(day: str) -> None:
    if ledger := current_ledger():
        ledger.note_cached(day)


class Budget:
    """Requests are let in by order of arrival. Without a limit it only keeps the account."""

    def __init__(self, limit: float | None = None) -> None:
        is_number = isinstance(limit, int | float) and not isinstance(limit, bool)
        if limit is not None and not (is_number and 0 <= limit < math.inf):
            raise InputError(f"The budget must be a number of US dollars from 0 up, not {limit!r}.")
        self.limit = limit
        self.spent = Cost()
        self.cached: Counter[str] = Counter()
        self._held = 0.0
        self._in_flight = 0
        self._waiting: deque[tuple[float, asyncio.Future[bool]]] = deque()
        self._refused: float | None = None

    async def reserve(self, worst_case: float | None) -> None:
        if self.limit is None:
            return
        if worst_case is None:
            raise JudgeError(
                "A call has no known price or no limit on its reply, so a budget cannot hold. "
                "Give the judge's file a `price` and a `max_tokens` that its model takes."
            )
        turn: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._waiting.append((worst_case, turn))
        self._admit(self.limit)
        try:
            admitted = await turn
        except asyncio.CancelledError:
            if not turn.cancelled() and turn.result():
                self.settle(worst_case, Cost())
            raise
        if not admitted:
            raise BudgetError(
                f"The budget of {dollars(self.limit)} has run out: "
                f"{dollars(self.spent.most_usd)} is spent, and the next call could cost "
                f"{dollars(self._refused)}. The same command resumes, with a budget of its own."
            )

    def settle(self, worst_case: float | None, cost: Cost) -> None:
        self.spent += cost
        if self.limit is not None:
            self._in_flight -= 1
            self._held = self._held - (worst_case or 0) if self._in_flight else 0
            self._admit(self.limit)

    def note_cached(self, day: str) -> None:
        self.cached[day] += 1

    def _admit(self, limit: float) -> None:
        while self._waiting:
            amount, turn = self._waiting[0]
            fits = (self.spent.most_usd or 0) + self._held + amount <= limit
            if turn.cancelled():
                pass
            elif fits and self._refused is None:
                self._held += amount
                self._in_flight += 1
                turn.set_result(True)
            elif self._in_flight:  # Most calls cost far less than is held for them.
                return
            else:
                self._refused = self._refused or amount
                turn.set_result(False)
            self._waiting.popleft()


def dollars(amount: float | None) -> str:
    """To the cent, or to three digits where that would show too little."""
    if amount is None:
        return "unknown"
    decimals = 2 - math.floor(math.log10(amount)) if 0 < amount < 1 else 2
    whole, _, part = f"{amount:,.{decimals}f}".partition(".")
    return f"${whole}.{part.rstrip('0'):0<2}"
