"""The report of a run of choices: how often one system beats the other, and in which pairs."""

from collections.abc import Iterator, Sequence
from typing import Any

from judgekit.document.blocks import Cell, Chart, ChartRow, Table
from judgekit.document.wording import counted, in_words, readable, sentences
from judgekit.report.evidence import withheld
from judgekit.report.paper import basis, judge_named, losses
from judgekit.report.run import RunReport
from judgekit.summary.choices import EVEN, PairSummary, Tally, slot_bias


class ChoicesReport(RunReport[PairSummary]):
    kind = "comparison report"

    @property
    def subject(self) -> str:
        return f"{self.summary.a.system} against {self.summary.b.system}"

    @property
    def means(self) -> Sequence[Tally]:
        return self.summary.results

    def figures(self) -> Iterator[tuple[Tally, dict[str, Any]]]:
        return zip(self.means, self.summary.rows(), strict=True)

    def charts(self, means: Sequence[Tally]) -> Iterator[Chart]:
        [tally], label = means, f"Share of {self.subject}"
        note = (
            f"{tally.wins_a} won · {tally.wins_b} lost · {tally.ties} tied · {tally.flips} "
            f"flipped · {tally.failures} failed · {tally.not_applicable} not applicable"
        )
        if tally.filled_shares:
            note += f" · {withheld(tally.filled_shares)}"
        fair = f"{counted(tally.pairs, 'pair')} · 0.5 where the order does not matter"
        rows = [
            ChartRow(label=label, estimate=tally.win_share, note=note),
            ChartRow(label="The first slot wins", estimate=tally.first_slot_rate, note=fair),
        ]
        yield Chart(rows, bounds=(0, 1), reference=EVEN)

    def judge_tables(self, judge: str) -> Iterator[Table]:
        judged = [tally for tally in self.means if tally.judge == judge]
        if not (tallies := [tally for tally in judged if tally.calls] or judged):
            return
        rows: list[list[Cell]] = []
        rates, repeated = {}, False
        for own in tallies:
            counts = own.wins_a, own.wins_b, own.ties, own.flips
            share = own.cell(own.win_share, "*" * own.significant, EVEN)
            rows.append([readable(own.metric), *counts, share, own.cell(own.first_slot_rate)])
            asked, idle = own.calls, own.not_applicable
            rates[in_words(own.metric)] = own.failures / max(asked, 1), idle / (asked + idle)
            repeated |= sum(counts) > own.pairs
        sizes = [(own.pairs, own.scenarios) for own in tallies if own.win_share.value is not None]
        rests = f", in {basis(sizes, 'pair')}" if sizes else ""
        legend = sentences(
            "A pair has flipped if its two orders disagree. The share is over both orders, a tie "
            f"counting half. The first slot wins {EVEN} where the order does not matter.",
            *(text for own in tallies for text in slot_bias(own)),
            "Each repeat is counted." * repeated,
            f"* Differs from {EVEN} at the 5% level." * any(own.significant for own in tallies),
            *losses(rates, "pair"),
        )
        headings = "Metric", "Won", "Lost", "Tied", "Flipped", "Win share", "First slot"
        caption = f"Wins of {self.subject} by {judge_named(judge)}{rests}"
        table = Table(headings, rows, name="wins", caption=caption, legend=legend)
        yield self.captioned(table, tallies)
