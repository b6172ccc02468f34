"""A leaderboard's report: who leads and how sure that is, and then why a rank deserves belief."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from judgekit.document.blocks import (
    Block,
    Bullets,
    Chart,
    ChartRow,
    Document,
    EstimateCell,
    Finding,
    Reportable,
    Row,
    Section,
    Table,
)
from judgekit.document.wording import capitalized, counted, in_words, number, readable, sentences
from judgekit.leaderboard import results
from judgekit.leaderboard.results import Lead, Leaderboard, Standings
from judgekit.report.evidence import check_lines
from judgekit.report.html import hint
from judgekit.report.paper import ADJUSTMENT, CORRECTION, captioned, paper_section
from judgekit.summary.layout import ADJUSTED, p_words

_RANKS = "Brackets are 95% intervals. A range of ranks is what the evidence allows."
_GAPS = "Each gap has its own test, so two entries whose intervals overlap can still differ."
_METHODS = {
    "pairs": "The judge ({}) compared pairs of trajectories in both orders, a tie counting half; a "
    "pair with a failed order was left out. Strengths are those of a Bradley-Terry model, in "
    "log-odds, with 95% intervals from a jackknife over scenarios. Rank ranges come from tests of "
    f"the differences in strength. {ADJUSTMENT}",
    "scores": "Every submission was rescored by the board's judge ({}) on the board's scenarios. A "
    "judge score averages episodes within a scenario and then scenarios, with a 95% interval. "
    "Failures are counted, never scored. An episode that cannot be rated because nobody came "
    "counts as the worst score. Rank ranges come from paired t tests on per-scenario differences "
    f"between all entries. {ADJUSTMENT} A team's k-th "
    "resubmission replaces its entry on a metric only if it wins a one-sided paired test at the "
    "level 0.05 / (k (k + 1)), on the judge's scores. "
    f"{CORRECTION} Two entries that both have one are tested on it. The style-controlled score "
    "adjusts for length and formatting by regression; it is a sensitivity check and decides no "
    "rank.",
}
"""The paragraph for a paper, by what the board ranks on."""


@dataclass(frozen=True)
class BoardReport(Reportable):
    board: Leaderboard

    def page(self) -> Document:
        board = self.board
        sections = [_metric(one, f"metric-{at}") for at, one in enumerate(board.metrics, 1)]
        if record := results.record_of(board):
            sections.append(Section("Terms and record", record, anchor="record"))
        if self.rows():
            sections.append(paper_section(self))
        return Document("leaderboard", board.name, _conclusion(board), sections)

    def tables(self) -> Iterator[Table]:
        return (_for_paper(one) for one in self.board.metrics if one.entries)

    def methods(self) -> str:
        judges = ", ".join({standings.judge: None for standings in self.board.metrics})
        return _METHODS[self.board.kind].format(judges)

    def caveats(self) -> tuple[str, ...]:
        return *self.board.terms, *self.board.notes

    def rows(self) -> list[dict[str, Any]]:
        return self.board.rows()


def _conclusion(board: Leaderboard) -> Section:
    title, unranked = results.overview(board), results.unranked(board)
    blocks: list[Block] = [
        unranked * (unranked != title),
        *(
            f"{readable(one.metric)}: {results.headline(one)}"
            for one in board.metrics
            if one.entries
        ),
    ]
    if doubted := {in_words(one.metric): None for one in board.metrics if not one.trusted}:
        text = (
            f"The judge is not certified on {', '.join(doubted)}, so those ranks are its opinion."
        )
        return Section(title, [*blocks, Finding(text, strong=True)], state="uncalibrated")
    blocks += map(hint, dict.fromkeys(map(results.trust, board.metrics)))
    return Section(title, blocks, state="trusted" if results.leader_of(board) else None)


def _metric(standings: Standings, anchor: str) -> Section:
    labels = f"It was measured against {counted(standings.labels, 'label')}."
    is_measured = standings.labels > 0 and standings.certificate != results.COMPUTED
    blocks: list[Block] = [
        standings.question,
        hint(f"{capitalized(results.direction(standings))}.", _RANKS),
        hint(results.trust(standings), labels * is_measured),
    ]
    if standings.entries:
        table = Table.from_rows(results.entry_rows(standings))
        blocks += (
            table,
            Bullets(list(results.remarks(standings))),
            _scores(standings),
            _gaps(standings),
        )
    checks = [([check.name], "", check.outcome, check.summary) for check in standings.checks]
    fingerprint = hint(f"Its fingerprint, which tells it from any other: {standings.fingerprint}")
    blocks.append(
        Section("The judge's checks", [fingerprint, check_lines(checks)], folded=standings.trusted)
    )
    state = "trusted" if standings.trusted else "not_trusted"
    return Section(readable(standings.metric), blocks, state=state, anchor=anchor)


def _scores(standings: Standings) -> Block:
    labelled = any(entry.human_scale_score.value is not None for entry in standings.entries)
    rows = [
        ChartRow(label=e.system, estimate=e.human_scale_score, second=e.judge_score)
        if labelled
        else ChartRow(label=e.system, estimate=e.judge_score)
        for e in standings.entries
    ]
    series, scale = ("corrected score", results.score_heading(standings).lower()), standings.scale
    bounds = scale.bounds if scale else None
    chart = Chart(rows, bounds=bounds, series=series, reference=None if bounds else 0)
    return Section("Scores" if scale else "Strengths", [chart])


def _gaps(standings: Standings) -> Block:
    """Only neighbours are drawn, since the pairs grow with the square of the entries."""
    place = {entry.system: index for index, entry in enumerate(standings.entries)}
    rows = [
        ChartRow(label=f"{lead.ahead} over {lead.behind}", estimate=lead.headline, note=_test(lead))
        for lead in standings.leads
        if abs(place[lead.ahead] - place[lead.behind]) == 1
    ]
    if not standings.leads:
        return ""
    table = Table.from_rows(map(_gap_row, standings.leads))
    every = Section(f"Every pair ({len(table.rows)})", [table], folded=True)
    blocks: list[Block] = [hint(_GAPS, ADJUSTED), Chart(rows, reference=0), every]
    return Section("Gaps between neighbours", blocks)


def _gap_row(lead: Lead) -> Row:
    return {
        "Ahead": lead.ahead,
        "Behind": lead.behind,
        "Gap": EstimateCell(lead.headline),
        "Judge's gap, uncorrected": number(lead.gap.value) * lead.corrected,
        "p": p_words(lead.adjusted_p_value),
        "Test": _test(lead),
        "Detectable": number(lead.detectable),
    }


def _test(lead: Lead) -> str:
    if lead.within_margin:
        return "significant, but below the probes' margin"
    return "not " * (not lead.significant) + "significant" + " once corrected" * lead.corrected


def _for_paper(standings: Standings) -> Table:
    table = Table.from_rows(
        (row | {"Attempt": "", "Flags": ""} for row in results.entry_rows(standings)),
        name="leaderboard",
        caption=f"Rank ranges on {in_words(standings.metric)} ({results.direction(standings)})",
        legend=sentences(*results.rank_basis(standings)),
    )
    return captioned(table, results.trust(standings))
