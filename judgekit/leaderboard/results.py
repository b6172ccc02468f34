"""A leaderboard: what it holds, and the findings and tables that describe it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, Literal, Self

from pydantic import Field

from judgekit.calibration.judge_score import UNCORRECTED
from judgekit.calibration.result import Outcome
from judgekit.document.blocks import (
    Block,
    Bullets,
    Cell,
    EstimateCell,
    Finding,
    Row,
    Section,
    Table,
)
from judgekit.document.formats import csv_text, markdown_text
from judgekit.document.terminal import Printable
from judgekit.document.wording import in_words, one_line, percent, span
from judgekit.errors import listing
from judgekit.files.models import FORMAT_VERSION, StrictModel, Versioned
from judgekit.leaderboard.record import Entrant, Withdrawal
from judgekit.metrics.ordinal import Scale
from judgekit.ratings.rows import Source
from judgekit.stats.estimate import Estimate, flat_row
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import opposite
from judgekit.stats.ranks import Gap

COMPUTED = "not asked where code computes the metric, which needs no certificate"

_ESTIMATES = ("judge_score", "human_scale_score", "style_controlled")
_COLUMNS = (
    "metric",
    "judge",
    "fingerprint",
    "trusted",
    "certificate",
    "higher_is_better",
    "detectable_gap",
    *Entrant.model_fields,
    "best_rank",
    "worst_rank",
    *(f"{name}{end}" for name in _ESTIMATES for end in ("", "_low", "_high")),
    "claim",
    "scenarios",
    "failure_rate",
    "not_applicable_rate",
    "label_sources",
    "flags",
    "format_version",
    "withdrawn",
    "corrected",
)


class Unranked(Entrant):
    changes: tuple[str, ...]
    """How the board's terms have changed since it was admitted, in words."""


class Entry(Entrant):
    """One row of one metric's table."""

    ranks: tuple[int, int] | None
    """The best and the worst rank that the evidence allows. None without a score."""
    judge_score: Estimate
    """The mean score, or from pairwise runs the Bradley-Terry strength."""
    claim: Claim = "new_scenarios"
    scenarios: int
    calls: int
    failure_rate: float
    not_applicable_rate: float
    human_scale_score: Estimate = Estimate.undefined("the system has no labels")
    corrected: bool = False
    """Whether that is its headline, and decides between it and every other such entry."""
    label_sources: tuple[Source, ...] = ()
    style_controlled: Estimate = Estimate.undefined("it is for scores only")
    flags: tuple[str, ...] = ()

    @property
    def headline(self) -> Estimate:
        return self.human_scale_score if self.corrected else self.judge_score

    @property
    def other_sources(self) -> list[Source]:
        """Where its labels come from, other than from people."""
        return [source for source in self.label_sources if source != "human"]


class Lead(StrictModel):
    """How far one entry is ahead of another, towards the better end, in scores or in strength."""

    ahead: str
    behind: str
    gap: Estimate
    """In the judge's scores, which may put the two the other way round if `corrected`."""
    corrected: bool = False
    """Whether the order and the test are those of `human_scale_gap`."""
    adjusted_p_value: float | None
    """After Holm's correction. The interval of `headline` excludes 0 where it is below 0.05."""
    significant: bool
    detectable: float | None
    scenarios: int
    within_margin: bool = False
    """Significant, yet smaller than what an edit that should not matter may be worth."""
    human_scale_gap: Estimate = Estimate.undefined("it takes a human-scale score of both")

    @classmethod
    def of(cls, pair: tuple[str, str], test: Gap) -> Self:
        """From the first less the second, as it was tested among all pairs."""
        ahead, behind = pair if test.ahead else pair[::-1]
        return cls(
            ahead=ahead,
            behind=behind,
            gap=test.estimate if test.ahead else opposite(test.estimate),
            adjusted_p_value=test.adjusted_p_value,
            significant=test.significant,
            detectable=test.detectable,
            scenarios=test.scenarios,
        )

    @property
    def headline(self) -> Estimate:
        return self.human_scale_gap if self.corrected else self.gap


class CheckLine(StrictModel):
    name: str
    outcome: Outcome
    summary: str


class Standings(StrictModel):
    """One judge's ranking on one metric."""

    metric: str
    judge: str
    fingerprint: str
    scale: Scale | None
    """None for strengths, which have no ends."""
    higher_is_better: bool = True
    trusted: bool
    certificate: str
    """What the certificate says of this judge on this metric, in words."""
    question: str = ""
    labels: int = 0
    """How many the certificate held the judge against, on this metric."""
    checks: tuple[CheckLine, ...] = ()
    margin: float | None = None
    """The probes' margin, in points of the scale."""
    detectable_gap: float | None = None
    """The median over all pairs of the smallest gap that their test finds four times in five."""
    entries: tuple[Entry, ...]
    """Best first."""
    leads: tuple[Lead, ...] = ()
    not_advanced: tuple[Entrant, ...] = ()
    """Resubmissions that did not beat their team's entry."""
    replaced: tuple[Entrant, ...] = ()
    """Entries that a resubmission of their team has beaten."""


class Leaderboard(Printable, Versioned):
    """The standings on each metric, and the record of attempts behind them."""

    name: str
    kind: Literal["scores", "pairs"]
    metrics: tuple[Standings, ...]
    terms: tuple[str, ...] = ()
    """What the certificate rests on: its policy and labels, and any cautions about them."""
    attempts: int = 0
    refused: int = 0
    refusals: dict[str, int] = Field(default_factory=dict)
    """The number of refused attempts by code, commonest first. An attempt can have several."""
    other_terms: tuple[Unranked, ...] = ()
    """Admitted before the board's judge, metrics or scenarios changed, and not entered again."""
    withdrawn: tuple[Withdrawal, ...] = Field(default=(), exclude_if=lambda found: not found)
    notes: tuple[str, ...] = ()

    def rows(self) -> list[dict[str, Any]]:
        """One for each metric and entry."""
        withdrawn = "; ".join(one.words for one in self.withdrawn)
        rows = []
        for standings in self.metrics:
            for entry in standings.entries:
                row = flat_row(**dict(standings), **dict(entry), withdrawn=withdrawn)
                row["format_version"] = FORMAT_VERSION
                row["best_rank"], row["worst_rank"] = entry.ranks or (None, None)
                row |= {name: " ".join(row[name]) for name in ("label_sources", "flags")}
                rows.append({name: row[name] for name in _COLUMNS})
        return rows

    def to_csv(self) -> str:
        """Those rows, safe to open in a spreadsheet."""
        # A line break in a name would let a submitter start a line of a CI job's log.
        rows = (row.values() for row in self.rows())
        return csv_text(
            _COLUMNS, ([one_line(c) if isinstance(c, str) else c for c in row] for row in rows)
        )

    def to_markdown(self) -> str:
        """The tables with their remarks."""
        return markdown_text(self.describe())

    def describe(self) -> Iterator[Block]:
        yield Section(self.name, [*standings_of(self), *record_of(self)])


def standings_of(board: Leaderboard) -> Iterator[Block]:
    """Each metric's table, with who leads and what a reader must know."""
    yield Finding(unranked(board), tone="open")
    for standings in board.metrics:
        blocks: list[Block] = [
            headline(standings),
            Finding(trust(standings), tone=None if standings.trusted else "open"),
            Table.from_rows(entry_rows(standings)) if standings.entries else "",
            Bullets(list(remarks(standings))),
        ]
        yield Section(f"{standings.metric} ({direction(standings)})", blocks)


def record_of(board: Leaderboard) -> list[Bullets]:
    """The lists that follow the tables."""
    # The gate's flags are about an attempt, and not about one metric.
    flags = (f"{e.who}: {flag}" for one in board.metrics for e in one.entries for flag in e.flags)
    lists = {
        "The certificate's terms": board.terms,
        "Flags": list(dict.fromkeys(flags)),
        "Withdrawn": [one.words for one in board.withdrawn],
        "Attempts" if board.kind == "scores" else "Notes": list(_record(board)),
    }
    return [Bullets(lines, title) for title, lines in lists.items() if lines]


def entry_rows(standings: Standings) -> Iterator[Row]:
    for entry in standings.entries:
        others = f" ({', '.join(entry.other_sources)})" * bool(entry.other_sources)
        # Only a judge score can have the narrow claim. The other figures are always over scenarios.
        narrow = entry.claim == "these_scenarios"
        yield {
            "Rank": span(entry.ranks or ()),
            "System": entry.system,
            "Corrected score": _cell(entry.human_scale_score, others),
            score_heading(standings): EstimateCell(entry.judge_score, narrow=narrow),
            "Style-controlled": _cell(entry.style_controlled),
            "Scenarios": entry.scenarios,
            "Failed": percent(entry.failure_rate),
            "Not applicable": percent(entry.not_applicable_rate) * bool(entry.not_applicable_rate),
            "Team": entry.team or "",
            "Attempt": entry.attempt or "",
            "Flags": len(entry.flags) or "",
        }


def _cell(estimate: Estimate, mark: str = "") -> Cell:
    return "" if estimate.value is None else EstimateCell(estimate, mark)


def score_heading(standings: Standings) -> str:
    if standings.certificate == COMPUTED:
        return "Computed score"
    return UNCORRECTED.capitalize() if standings.scale else "Strength"


def overview(board: Leaderboard) -> str:
    """The whole board in one sentence. Metrics are never averaged: they share no unit."""
    if not any(standings.entries for standings in board.metrics):
        return unranked(board) or f"There are no entries{'' if board.withdrawn else ' yet'}."
    if all(len(standings.entries) < 2 for standings in board.metrics):
        return "There is only one entry so far."
    if name := leader_of(board):
        return f"{name} leads{' on every metric' if len(board.metrics) > 1 else ''}."
    if any(map(_leader_on, board.metrics)):
        return "No entry leads on every metric."
    return "The evidence shows no clear leader."


def leader_of(board: Leaderboard) -> str | None:
    """The entry that is significantly ahead of all others in every table, if there is one."""
    leaders = set(map(_leader_on, board.metrics))
    return leaders.pop() if len(leaders) == 1 else None


def headline(standings: Standings) -> str:
    """Who leads, and how sure that is."""
    ranked = _ranked(standings)
    if not ranked:
        return "No entry can be ranked." if standings.entries else "There is no entry to rank."
    first = ranked[0]
    if len(ranked) == 1:
        return f"{first.system} is the only entry, so there is nothing to rank it against."
    if not _leader_on(standings):
        rivals = listing(entry.system for entry in ranked if entry.ranks and entry.ranks[0] == 1)
        # A corrected score and an uncorrected one are not on one scale.
        best = f" {first.system} scores best." * (len({e.corrected for e in ranked}) == 1)
        return f"No clear leader. First place is open to: {rivals}.{best}"
    own = (lead for lead in standings.leads if lead.ahead == first.system)
    closest = min(own, key=lambda lead: lead.headline.value or 0)
    basis = "corrected score" if closest.corrected else score_heading(standings).lower()
    sure = f"{first.system} leads, significantly ahead of every other entry"
    slight = " That is less than the probes' margin." * closest.within_margin
    return f"{sure}: by {EstimateCell(closest.headline)} over {closest.behind} ({basis}).{slight}"


def _leader_on(standings: Standings) -> str | None:
    """The entry that is significantly ahead of all others, if there is one."""
    ranked = _ranked(standings)
    return ranked[0].system if len(ranked) > 1 and ranked[0].ranks == (1, 1) else None


def trust(standings: Standings) -> str:
    doubt = "" if standings.trusted else "not certified: "
    return f"The judge, {standings.judge}, is {doubt}{standings.certificate}."


def direction(standings: Standings) -> str:
    if standings.scale is None:
        return "Bradley-Terry strength, higher is better"
    return f"{standings.scale}, {'higher' if standings.higher_is_better else 'lower'} is better"


def remarks(standings: Standings) -> Iterator[str]:
    """What a reader must know before quoting one table."""
    if standings.detectable_gap is not None:
        yield (
            f"The smallest detectable gap is about {standings.detectable_gap:.2f}. "
            "Entries closer than that may differ without its showing."
        )
    yield from rank_basis(standings)
    if slight := [f"{x.ahead} over {x.behind}" for x in standings.leads if x.within_margin]:
        yield (
            f"Significant, but below the probes' margin of {standings.margin:g}, which a change "
            f"of wording could be worth: {listing(slight)}."
        )
    named: dict[str, list[str]] = defaultdict(list)
    for entry in standings.entries:
        for remark in _remarks_on(entry, standings):
            named[remark].append(entry.system)
    yield from (f"{', '.join(names)}: {remark}." for remark, names in named.items())
    if any(entry.style_controlled.value is not None for entry in standings.entries):
        yield (
            "Style-controlled scores are adjusted to the average length and formatting, and decide "
            "no rank. They move wherever length goes with quality, even if the judge ignores style."
        )
    if standings.replaced:
        yield f"Replaced, as a team holds one entry: {_attempts(standings.replaced)}."
    if standings.not_advanced:
        yield f"Did not advance, so no scores are released: {_attempts(standings.not_advanced)}."


def rank_basis(standings: Standings) -> Iterator[str]:
    decided = [lead.corrected for lead in standings.leads]
    if any(decided):
        yield "Between two entries with corrected scores, those decide the ranks."
    if any(entry.corrected for entry in standings.entries) and not all(decided):
        yield f"Where only one of two is corrected, or neither, both go by the {UNCORRECTED}."


def unranked(board: Leaderboard) -> str:
    """Why admitted attempts are missing from the tables. Empty if none is."""
    if not (count := len(board.other_terms)):
        return ""
    changes = dict.fromkeys(change for one in board.other_terms for change in one.changes)
    subject = "1 admitted attempt is" if count == 1 else f"{count} admitted attempts are"
    return f"{subject} not ranked, because {'; '.join(changes)}."


def _ranked(standings: Standings) -> list[Entry]:
    return [entry for entry in standings.entries if entry.judge_score.value is not None]


def _remarks_on(entry: Entry, standings: Standings) -> Iterator[str]:
    if entry.judge_score.low is None:
        lack = "score" if entry.judge_score.value is None else "interval"
        yield f"no {lack} ({entry.judge_score.reason})"
    elif entry.claim == "these_scenarios":
        yield "the interval holds for these few scenarios only, not for new ones"
    if entry.label_sources and entry.human_scale_score.value is None:
        yield f"no corrected score ({entry.human_scale_score.reason})"
    elif others := entry.other_sources:
        idle = ", and decides no rank" * (not entry.corrected)
        yield f"the corrected score rests on {' and '.join(others)} labels, not on people's{idle}"
    if standings.scale and standings.leads and entry.style_controlled.value is None:
        yield f"no style-controlled score ({entry.style_controlled.reason})"


def _record(board: Leaderboard) -> Iterator[str]:
    """What became of the attempts, and what was left out."""
    if board.kind == "scores" and not board.attempts:
        yield "No attempt is on the record. `judgekit gate` admits a submission."
    elif board.attempts:
        yield f"{board.attempts - board.refused} admitted, {board.refused} refused."
    if board.refusals:
        codes = ", ".join(f"{in_words(code)} ({count})" for code, count in board.refusals.items())
        yield f"Refusals by cause: {codes}."
    if board.other_terms:
        waiting = _attempts(board.other_terms)
        yield f"Admitted under other terms, and not ranked until submitted again: {waiting}."
    yield from board.notes


def _attempts(entrants: Iterable[Entrant]) -> str:
    return ", ".join(one.who for one in entrants)
