"""What every audit returns: estimates beside their controls, and a finding in plain words."""

from pathlib import Path
from typing import Any, Literal

from judgekit.files import PathLike, StrictModel, Versioned, write_json
from judgekit.files.newer import keep_newer
from judgekit.stats.estimate import Estimate, flat_row
from judgekit.terminal import Printable

AUDIT_FILE = "audit.json"

Outcome = Literal["flagged", "not_flagged", "inconclusive"]
"""`not_flagged` is no proof of fidelity, and `inconclusive` means too little data to test."""


class Figure(StrictModel):
    name: str
    estimate: Estimate
    control: bool = False
    """What the audited figure must be read against, such as chance or half of the reference."""
    counts: dict[str, float] | None = None


class Section(StrictModel):
    """Figures in one unit, so that they share a table and the axis of a plot."""

    title: str
    figures: tuple[Figure, ...]
    explanation: str = ""


class Audit(Printable, Versioned):
    """The outcome of one audit of a simulator."""

    audit: str
    outcome: Outcome
    finding: str
    flags: tuple[str, ...] = ()
    """A stable code for each failure that was found."""
    sections: tuple[Section, ...]
    unit: str
    """What the intervals treat as independent, such as `user` or `scenario`."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out, and whether the coder is calibrated."""

    def to_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json")

    def save(self, out: PathLike) -> None:
        keep_newer(Path(out) / AUDIT_FILE, Audit)
        write_json(Path(out) / AUDIT_FILE, self.to_json())

    def rows(self) -> list[dict[str, Any]]:
        """One for each figure."""
        return [
            flat_row(
                section=section.title,
                figure=figure.name,
                control=figure.control,
                estimate=figure.estimate,
                confidence_level=figure.estimate.confidence_level,
            )
            for section in self.sections
            for figure in section.figures
        ]

    def show(self) -> None:
        from judgekit.fidelity.printing import print_audit

        print_audit(self)
