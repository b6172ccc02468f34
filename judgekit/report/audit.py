"""The page of a fidelity audit: the finding, then a plot for each section."""

from collections.abc import Iterator

from markupsafe import Markup

from judgekit.fidelity.audit import (
    HEADLINES,
    TABLE_HEADINGS,
    Audit,
    Section,
    intervals_note,
    role,
    table_rows,
)
from judgekit.report.charts import IntervalRow, interval_chart
from judgekit.report.page import render_page
from judgekit.report.paper import PaperTable, caption


def audit_page(audit: Audit) -> str:
    return render_page(
        "audit.html",
        title=f"Fidelity audit: {audit.audit}",
        audit=audit,
        headline=HEADLINES[audit.outcome],
        intervals=intervals_note(audit),
        headings=TABLE_HEADINGS,
        sections=[(section, _chart(section), table_rows(section)) for section in audit.sections],
    )


def audit_tables(audit: Audit) -> Iterator[PaperTable]:
    for section in audit.sections:
        yield PaperTable(
            name="audit",
            headings=TABLE_HEADINGS,
            rows=table_rows(section),
            caption=caption(f"{section.title}.", intervals_note(audit)),
        )


def _chart(section: Section) -> Markup:
    rows = [
        IntervalRow(
            label=figure.name, estimate=figure.estimate, control=figure.control, note=role(figure)
        )
        for figure in section.figures
    ]
    limits = ((row.estimate.low, row.estimate.value, row.estimate.high) for row in rows)
    ends = [0.0, *(end for three in limits for end in three if end is not None)]
    room = 0.05 * (max(ends) - min(ends)) or 1.0
    series = ("audited", "control") if any(row.control for row in rows) else None
    bounds = min(ends) - room, max(ends) + room
    return interval_chart(rows, bounds=bounds, reference=0, series=series)
