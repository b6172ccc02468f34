"""A leaderboard's tables as text. A column that would be empty is left out."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeVar

from judgekit.leaderboard.prose import significance
from judgekit.leaderboard.results import Entry, Lead, Standings
from judgekit.stats.estimate import Estimate

Row = TypeVar("Row")


class Table(NamedTuple):
    headings: list[str]
    rows: list[list[str]]


def entries_table(standings: Standings) -> Table:
    columns: dict[str, Callable[[Entry], str]] = {
        "Rank": _ranks,
        "System": lambda entry: entry.system,
        score_heading(standings): lambda entry: _figure(entry.judge_score),
        "Human scale": _human_scale,
        "Style-controlled": lambda entry: _figure(entry.style_controlled),
        "Scenarios": lambda entry: str(entry.scenarios),
        "Failed": lambda entry: f"{entry.failure_rate:.1%}",
        "Not applicable": lambda e: f"{e.not_applicable_rate:.1%}" if e.not_applicable_rate else "",
        "Team": lambda entry: entry.team or "",
        "Attempt": lambda entry: str(entry.attempt or ""),
        "Flags": lambda entry: str(len(entry.flags) or ""),
    }
    return _table(columns, standings.entries)


def score_heading(standings: Standings) -> str:
    return "Judge score" if standings.scale else "Strength"


def leads_table(standings: Standings) -> Table:
    columns: dict[str, Callable[[Lead], str]] = {
        "Ahead": lambda lead: lead.ahead,
        "Behind": lambda lead: lead.behind,
        "Gap": lambda lead: _figure(lead.gap),
        "Test": significance,
        "Detectable": lambda lead: "" if lead.detectable is None else f"{lead.detectable:.2f}",
        "Human-scale gap": lambda lead: _figure(lead.human_scale_gap),
    }
    return _table(columns, standings.leads)


def _table(columns: Mapping[str, Callable[[Row], str]], rows: Sequence[Row]) -> Table:
    shown = {heading: cell for heading, cell in columns.items() if any(map(cell, rows))}
    return Table(list(shown), [[cell(row) or "-" for cell in shown.values()] for row in rows])


def _ranks(entry: Entry) -> str:
    return "\N{EN DASH}".join(map(str, dict.fromkeys(entry.ranks or ())))


def _figure(estimate: Estimate) -> str:
    if estimate.value is None:
        return ""
    return f"{estimate.value:z.2f} (no interval)" if estimate.low is None else str(estimate)


def _human_scale(entry: Entry) -> str:
    figure = _figure(entry.human_scale_score)
    others = entry.other_sources
    return f"{figure} ({', '.join(others)})" if figure and others else figure
