"""An audit in words and tables, for the terminal and for its page."""

from judgekit.fidelity.audit import Audit, Figure, Section
from judgekit.stats.estimate import Estimate
from judgekit.terminal import print_list, print_table, say

HEADLINES = {"flagged": "Flagged", "not_flagged": "Not flagged", "inconclusive": "Inconclusive"}
TABLE_HEADINGS = ("Figure", "Role", "Estimate", "Counts")


def print_audit(audit: Audit) -> None:
    for section in audit.sections:
        say(section.title, style="bold")
        if section.explanation:
            say(section.explanation)
        print_table(TABLE_HEADINGS, table_rows(section))
    say(intervals_note(audit))
    print_list("Notes", audit.notes)
    say(f"\n{HEADLINES[audit.outcome]}. {audit.finding}", style="bold")


def intervals_note(audit: Audit) -> str:
    return f"Intervals are in brackets, and treat each {audit.unit} as independent."


def table_rows(section: Section) -> list[tuple[str, str, str, str]]:
    return [
        (figure.name, role(figure), _in_words(figure.estimate), _counts(figure))
        for figure in section.figures
    ]


def role(figure: Figure) -> str:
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
