"""A dry run of the gate: what the free checks found, and what the rest would cost."""

from dataclasses import dataclass
from typing import Any

from judgekit.leaderboard.attempt import Reason, is_unready, print_findings, print_unready
from judgekit.runs.forecast import Forecast
from judgekit.terminal import say


@dataclass(frozen=True, kw_only=True)
class GateForecast(Forecast):
    reasons: tuple[Reason, ...]
    flags: tuple[Reason, ...]

    @property
    def refused(self) -> bool:
        return bool(self.reasons)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "reasons": [reason.model_dump() for reason in self.reasons],
            "flags": [flag.model_dump() for flag in self.flags],
        }

    def show(self) -> None:
        if is_unready(self.reasons):
            print_unready("the submission would not be admitted")
        elif self.refused:
            say("It would be refused, at no cost. Nothing was recorded.", style="bold red")
        else:
            say("It passes the free checks. Drift and rescoring are yet to come.", style="bold")
            super().show()
        print_findings(self.reasons, self.flags)
