"""What a list of tasks costs: the budget that caps it, and the forecast that a dry run gives."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from judgekit.document.blocks import Block, Table
from judgekit.document.terminal import Printable
from judgekit.errors import InputError
from judgekit.files.models import FORMAT_VERSION
from judgekit.judges.load import own_settings
from judgekit.judges.protocol import Judge
from judgekit.llm.budget import (
    Budget,
    CallTally,
    Cost,
    current_ledger,
    current_tally,
    dollars,
    use_ledger,
)
from judgekit.llm.model import models_of
from judgekit.runs.task import Task

_OWN_CALL = Cost(calls=1, unreported=1, usd=None, most_usd=None)
_HEADINGS = ("Judge", "Calls", "Tokens in", "Tokens out", "Expected", "At most")
_LIMITS = (
    "Tokens are estimated, and a model that thinks writes more. Calls are a lower bound, and "
    "`At most` is for those calls: retries, repairs and windows after a provider's refusal come "
    "on top. --budget caps it all."
)


@contextmanager
def budgeted(limit: float | None, judges: Iterable[Judge] = ()) -> Iterator[None]:
    """Without a limit, the ledger in force stays so. Any `judges` must have prices under it."""
    with use_ledger(current_ledger() if limit is None else Budget(limit)):
        require_prices(judges)
        yield


def require_prices(judges: Iterable[Judge]) -> None:
    """Under a budget, refuse before the first call what could not be held to it."""
    ledger = current_ledger()
    if isinstance(ledger, Budget) and ledger.limit is not None and not current_tally():
        for judge in judges:
            for problem in unknown_prices(judge):
                raise InputError(f"A budget needs a price for every judge. {problem}")


def unknown_prices(judge: Judge) -> Iterator[str]:
    """Why the price of the judge, or of each such member, is unknown."""
    if (settings := own_settings(judge)) is None:
        yield f"The price of {judge.name} is unknown: a Python object makes its own calls."
        return
    for model in models_of(settings):
        if not model.is_priced:
            yield (
                f"The price of {model.name} is unknown: none is listed for it at its address. "
                "Give one in the judge's file, in US dollars for a million tokens, as in "
                "`price: {input: 0.15, output: 0.6}`. For the judge of a stored run or a board, "
                "then repeat the `judgekit score` command that made it, with `--judge FILE`. "
                "Stored judgments are not paid for again, and a certificate still holds."
            )


@dataclass(frozen=True, kw_only=True)
class Forecast(Printable):
    """First attempts only: no retry or repair, nor windows that only a refusal would call for."""

    judgments: int
    free: int
    """Those of the judgments that are stored, cached or need no model."""
    by_judge: dict[str, Cost]
    notes: tuple[str, ...]
    spare_calls: int = 0
    """Those of the calls that are saved where every probe passes as early as it can."""

    @property
    def cost(self) -> Cost:
        return sum(self.by_judge.values(), Cost())

    @property
    def refused(self) -> bool:
        """Whether the real call would be refused before it cost anything, as a gate's can be."""
        return False

    def to_json(self) -> dict[str, Any]:
        return {
            "format_version": FORMAT_VERSION,
            "judgments": self.judgments,
            "free": self.free,
            "cost": vars(self.cost),
            "expected_calls": self.cost.calls - self.spare_calls,
            "by_judge": {name: vars(cost) for name, cost in self.by_judge.items()},
            "notes": list(self.notes),
        }

    def describe(self) -> Iterator[Block]:
        yield (
            f"Dry run: nothing was sent. Of {self.judgments:,} judgments, "
            f"{self.free:,} are stored, cached or need no model."
        )
        costs = list(self.by_judge.items())
        rows = [
            (
                name,
                *(f"{count:,}" for count in (cost.calls, cost.input_tokens, cost.output_tokens)),
                *map(dollars, (cost.usd, cost.most_usd)),
            )
            for name, cost in (costs if len(costs) == 1 else [*costs, ("Total", self.cost)])
        ]
        yield Table(_HEADINGS, rows)
        if self.spare_calls:
            yield (
                "Probes stop early. `Expected` is for the "
                f"{self.cost.calls - self.spare_calls:,} calls that it takes if each passes as "
                "early as it can. A noisy judge takes more of the rest."
            )
        yield from self.notes
        if self.cost.calls:
            yield _LIMITS


class Estimator(CallTally):
    """Adds up the calls of a dry run. A model that sees it counts a call and sends nothing."""

    def __init__(self) -> None:
        super().__init__()
        self._judgments = self._free = self._spare_calls = 0
        self._by_judge: dict[str, Cost] = {}
        self._notes: list[str] = []

    def begin(self, judges: Iterable[Judge], stored: int) -> None:
        """Note what is known of a list of tasks before any is counted."""
        self._judgments += stored
        self._free += stored
        self._notes += [note for judge in judges for note in unknown_prices(judge)]

    async def count_task(self, task: Task[Any], is_expected: bool = True) -> None:
        """Count one task. No other may be under way, as the tally cannot tell their calls apart."""
        name, failed = task.judge.name, False
        if own_settings(task.judge) is not None:
            failed = (await task.perform()).status == "failed"
        elif not task.unanswerable():  # Nothing would stop the requests of a user's own judge.
            self.count(_OWN_CALL)
        cost = self.take()
        if not is_expected:
            cost = replace(cost, usd=cost.usd and 0.0)
            self._spare_calls += cost.calls
        self._judgments += 1
        self._free += not (failed or cost.calls)
        self._by_judge[name] = self._by_judge.get(name, Cost()) + cost

    def forecast(self, notes: Iterable[str]) -> Forecast:
        return Forecast(
            judgments=self._judgments,
            free=self._free,
            spare_calls=self._spare_calls,
            by_judge=dict(self._by_judge),
            notes=tuple(dict.fromkeys([*self._notes, *notes])),
        )
