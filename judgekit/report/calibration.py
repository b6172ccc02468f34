"""A calibration's report: the verdicts, all of them at a glance, and the evidence for each."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from judgekit.calibration import figure_tables, findings
from judgekit.calibration.certificate import CalibrationFolder, Certificate
from judgekit.calibration.result import Result, Verdict
from judgekit.document.blocks import (
    Block,
    Bullets,
    Chart,
    ChartRow,
    Document,
    Reportable,
    Section,
    Table,
)
from judgekit.document.wording import counted, in_words, joined, readable, sentences, span
from judgekit.ratings.calls import grouped
from judgekit.report import paper
from judgekit.report.evidence import evidence, verdict_findings
from judgekit.report.explorer import Explorer
from judgekit.report.html import hint


@dataclass(frozen=True)
class CalibrationReport(Reportable):
    certificate: Certificate
    folder: CalibrationFolder | None = None
    """With the rows and runs, for the plots and the trajectories."""

    def page(self) -> Document:
        certificate, folder = self.certificate, self.folder
        if not certificate.results:
            found = Section(
                findings.NO_VERDICT, [*self.tables(), hint(*findings.terms(certificate))]
            )
            notes = [Section("Notes", [Bullets(certificate.notes)])] if certificate.notes else []
            return Document("calibration report", "Agreement among the raters", found, notes)
        scores, labels, runs = (
            (folder.scores(), folder.labels(), folder.runs()) if folder else ([], [], [])
        )
        explorer = Explorer(runs, labels)
        sections = [_overview(certificate)] if certificate.results[1:] else []
        results = list(evidence(certificate, scores, labels, explorer.links))
        sections.append(Section("Evidence", results, anchor="evidence"))
        lists = [
            Bullets(certificate.doubts, "Doubts that may change a verdict"),
            Bullets(certificate.notes, "Assumed or left out"),
            Bullets(findings.next_steps(certificate), "What to do next"),
        ]
        if any(own.lines for own in lists):
            sections.append(Section("Notes and next steps", lists, anchor="notes"))
        if runs:
            sections.append(explorer.section())
        judges = paper.by_judge(certificate.results)
        named = joined(judges) if len(judges) < 3 else counted(len(judges), "judge")
        sections.append(paper.paper_section(self))
        title = f"Calibration of {named}"
        return Document("calibration report", title, _conclusion(certificate), sections)

    def tables(self) -> Iterator[Table]:
        """Correlations and kappas do not compare, so each measure has a table."""
        certificate = self.certificate
        if not certificate.results:
            yield figure_tables.people_table(certificate.agreement)
        terms = f"Verdicts are {paper.terms_words(certificate)}."
        narrow = certificate.provenance.policy.claim == "these_scenarios"
        for alike in grouped(certificate.results, lambda own: own.words.association).values():
            tables = (
                *figure_tables.yes_no_tables(alike, readable),
                *figure_tables.slice_tables(alike, readable),
            )
            for table in (_table(alike, certificate), *tables):
                yield paper.captioned(table, terms, alike[0].words.units, narrow)
            for table in figure_tables.systems_tables(alike, certificate.provenance, readable):
                yield paper.captioned(table, terms, alike[0].words.units)

    def methods(self) -> str:
        return paper.calibration_methods(self.certificate) if self.certificate.results else ""

    def caveats(self) -> Iterator[str]:
        return paper.left_open(self.certificate)

    def rows(self) -> list[dict[str, Any]]:
        return [row | paper.trust_columns(self.certificate, ()) for row in self.certificate.rows()]


def _conclusion(certificate: Certificate) -> Section:
    """The verdicts with their causes, the worst first."""
    results, policy = certificate.results, certificate.provenance.policy
    counts = Counter(result.verdict for result in results)
    state = results[0].verdict.value if len(counts) == 1 else None
    causes = list(verdict_findings(results, policy))
    steps = [] if state == "trusted" else findings.next_steps(certificate)[:1]
    closing: list[Block] = [
        *(f"Next: {step}" for step in steps),
        hint(*findings.terms(certificate)),
    ]
    if len(results) == 1:
        return Section(causes[0].text, [*causes[0].details, *closing], state=state)
    title = (
        f"{len(results)} verdicts: {joined(f'{counts[v]} {v.words}' for v in Verdict if counts[v])}"
    )
    return Section(title, [*(own.text for own in causes), *closing], state=state)


def _overview(certificate: Certificate) -> Section:
    """By metric, each judge's agreement with the labels, linked to its evidence."""
    results, ranks = certificate.results, figure_tables.ranks_of(certificate.agreement)
    links = {(one.judge, one.title): f"#result-{at}" for at, one in enumerate(results, 1)}
    among_judges = findings.judges_agreement(certificate)

    def row(result: Result) -> ChartRow:
        alpha, rank = result.statistics["human_alpha"], ranks.get((result.judge, result.title))
        return ChartRow(
            label=result.judge,
            link=links[result.judge, result.title],
            outcome=result.verdict.value,
            note=f"rank {span(rank.ranks)}" if rank else "",
            estimate=result.statistics[result.kind.association_statistic],
            second=None if alpha.value is None else alpha,
        )

    rows = grouped(figure_tables.by_rank(results, ranks), lambda one: (one.title, one.words.symbol))
    bounds = (
        min(0, *(e.low or 0 for r in map(row, results) for e in (r.estimate, r.second) if e)),
        1,
    )
    blocks: list[Block] = [
        hint("Each judge's agreement with the labels. A name leads to its evidence.")
    ]
    for (title, symbol), own in rows.items():
        series = f"judge's {symbol} with the labels", "alpha among the labels"
        chart = Chart(list(map(row, own)), bounds=bounds, reference=0, series=series)
        blocks.append(Section(readable(title), [chart, hint(among_judges.get(title, ""))]))
    if ranks:
        table = figure_tables.agreement_table(results, certificate.provenance.policy, ranks)
        blocks.append(Section("Which gaps count", [table], folded=True))
    return Section("At a glance", blocks, anchor="overview")


def _table(results: Sequence[Result], certificate: Certificate) -> Table:
    """The table that a terminal shows, with what is constant moved to the caption."""
    policy, words = certificate.provenance.policy, results[0].words
    ranks = figure_tables.ranks_of(certificate.agreement)
    results = figure_tables.by_rank(results, ranks)
    table = figure_tables.agreement_table(results, policy, ranks)
    columns = {
        heading.replace("kappa", "κ").replace("alpha", "α"): cells
        for heading, cells in table.columns.items()
        if heading not in ("Judge", "Items", "Units") or len(set(cells)) > 1
    }
    columns["Metric"] = [readable(own.title) for own in results]
    failed = [[n for n, check in r.checks.items() if check.outcome == "fail"] for r in results]
    if any(failed):
        columns["Failed checks"] = [joined(map(findings.check_words, own)) for own in failed]
    judge = "each judge" if "Judge" in columns else paper.judge_named(results[0].judge)
    caption = (
        f"{words.association} between {judge} and single labels, and {words.alpha} among the "
        f"labels, from {paper.sample_words(results)}."
    )
    rows = list(zip(*columns.values(), strict=True))
    unsettled = paper.limits(results, "not_run", "inconclusive")
    legend = sentences(table.legend, *findings.said_once(results, _caveats, in_words), *unsettled)
    return Table(list(columns), rows, name=table.name, caption=caption, legend=legend)


def _caveats(result: Result) -> Iterator[str]:
    """What the word in the column of verdicts does not tell."""
    if result.verdict is Verdict.TRUSTED and findings.offset_finding(result):
        yield "Trust covers the order of the scores, not their level, which is off."
    lost = result.checks["failures"].counts
    if skipped := lost.get("skipped"):
        yield f"The judge has no answer for {counted(skipped, 'labelled item')}."
    if failed := lost.get("failures"):
        yield f"{counted(failed, 'failed call')} of the judge took no part."
