"""The page of a fidelity audit: the finding, then a plot for each section."""

from pathlib import Path

from markupsafe import Markup

from judgekit.fidelity.audit import Audit, Figure, Section
from judgekit.files import parse_json, read_text, validate
from judgekit.report.charts import IntervalRow, interval_chart
from judgekit.report.page import render_page
from judgekit.stats.estimate import Estimate

HEADLINES = {"flagged": "Flagged", "not_flagged": "Not flagged", "inconclusive": "Inconclusive"}
TABLE_HEADINGS = ("Figure", "Role", "Estimate", "Counts")


def audit_page(file: Path) -> str:
    audit = validate(Audit, parse_json(read_text(file), file=file), file=file)
    return render_page(
        "audit.html",
        title=f"Fidelity audit: {audit.audit}",
        audit=audit,
        headline=HEADLINES[audit.outcome],
        intervals=intervals_note(audit),
        headings=TABLE_HEADINGS,
        sections=[(section, _chart(section), table_rows(section)) for section in audit.sections],
    )


def intervals_note(audit: Audit) -> str:
    return f"Intervals are in brackets, and treat each {audit.unit} as independent."


def table_rows(section: Section) -> list[tuple[str, str, str, str]]:
    return [
        (figure.name, _role(figure), _in_words(figure.estimate), _counts(figure))
        for figure in section.figures
    ]


def _role(figure: Figure) -> str:
    return "control" if figure.control else ""


def _in_words(estimate: Estimate) -> str:
    """To three places, since divergences and gains in error are small."""
    if estimate.value is None:
        return str(estimate)
    if estimate.low is None or estimate.high is None:
        return f"{estimate.value:z.3f}" + (f" ({estimate.reason})" if estimate.reason else "")
    level = f"{100 * estimate.confidence_level:.4g}%"
    return f"{estimate.value:z.3f} [{estimate.low:z.3f}, {estimate.high:z.3f}] at {level}"


def _counts(figure: Figure) -> str:
    counts = (figure.counts or {}).items()
    return "; ".join(f"{name}: {round(count, 3):,.12g}" for name, count in counts)


def _chart(section: Section) -> Markup:
    rows = [
        IntervalRow(
            label=figure.name, estimate=figure.estimate, control=figure.control, note=_role(figure)
        )
        for figure in section.figures
    ]
    limits = ((row.estimate.low, row.estimate.value, row.estimate.high) for row in rows)
    ends = [0.0, *(end for three in limits for end in three if end is not None)]
    room = 0.05 * (max(ends) - min(ends)) or 1.0
    series = ("audited", "control") if any(row.control for row in rows) else None
    bounds = min(ends) - room, max(ends) + room
    return interval_chart(rows, bounds=bounds, reference=0, series=series)
