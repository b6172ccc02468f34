"""The page of a calibration."""

from collections.abc import Sequence

from judgekit.calibration.certificate import Certificate, Provenance, Result
from judgekit.calibration.findings import CLAIMS, next_steps, terms
from judgekit.calibration.folder import CalibrationFolder
from judgekit.report.evidence import evidence_of
from judgekit.report.explorer.section import anchor, explorer_section
from judgekit.report.methods import calibration_methods
from judgekit.report.page import render_page
from judgekit.report.paper import latex_table
from judgekit.report.verdicts import agreement_of, by_judge, headline, overview
from judgekit.report.wording import counted, interval, joined


def calibration_page(folder: CalibrationFolder) -> str:
    certificate, labels, runs = folder.certificate, folder.labels(), folder.runs()
    explorer = explorer_section(runs, labels=labels) if runs else None
    judges = by_judge(certificate.results)
    named = joined(judges) if len(judges) < 3 else counted(len(judges), "judge")
    rated = {
        (row.system, row.trajectory) for run in runs if not run.pairwise for row in run.ratings()
    }
    return render_page(
        "calibration.html",
        title=f"Calibration of {named}",
        judges=judges,
        certificate=certificate,
        headline=headline(certificate.results),
        terms=list(terms(certificate)),
        overview=overview(certificate),
        evidence=evidence_of(certificate, folder.scores(), labels),
        next_steps=next_steps(certificate),
        link=lambda *item: anchor(*item) if item in rated else None,
        explorer=explorer,
        scripts=[explorer.script] if explorer else [],
        styles=[explorer.style] if explorer else [],
        methods=calibration_methods(certificate),
        latex=_latex(certificate),
    )


def _latex(certificate: Certificate) -> str:
    """Correlations and kappas do not compare, so each kind has a table."""
    scaled = [result for result in certificate.results if not result.labels]
    coded = [result for result in certificate.results if result.labels]
    return "\n".join(_table(own, certificate.provenance) for own in (scaled, coded) if own)


def _table(results: Sequence[Result], provenance: Provenance) -> str:
    words = agreement_of(results[0])
    rows = (
        (
            result.metric,
            result.judge,
            str(result.counts["items"]),
            interval(result.statistics[words.statistic]),
            interval(result.statistics["human_alpha"]),
            result.verdict.words,
        )
        for result in results
    )
    caption = (
        f"{words.name} between each judge and {joined(provenance.label_sources)} labels, "
        f"{words.alpha} among the labels, and the verdict under the "
        f"{provenance.policy.name} policy. Brackets hold 95% intervals for "
        f"{CLAIMS[provenance.policy.claim]}."
    )
    headings = ("Metric", "Judge", "Items", f"Judge's {words.symbol}", "Labels' alpha", "Verdict")
    return latex_table(headings, rows, caption)
