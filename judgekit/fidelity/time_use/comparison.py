"""The sections and the finding of a time-use audit."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import inf
from typing import Any

from judgekit.fidelity.audit import Audit, Figure, Section
from judgekit.fidelity.power import FEWEST_USERS
from judgekit.fidelity.time_use import shares
from judgekit.fidelity.time_use.codebook import UNCODED
from judgekit.fidelity.time_use.shares import Sample
from judgekit.stats.estimate import Estimate
from judgekit.stats.multiplicity import bonferroni_level

MOST_UNCODED = 0.05
"""72 minutes of a day, all of which could belong to one category."""


@dataclass(frozen=True, kw_only=True)
class _Gap:
    category: str
    estimate: Estimate
    direction: str | None
    """`more` or `less`, where the interval leaves out zero."""
    is_firm: bool
    """Whether it does so wherever the uncoded time belongs."""


def compare(
    simulated: Sample, reference: Sample | None, categories: Sequence[str], notes: Sequence[str]
) -> Audit:
    sections = [_shares(simulated, reference, categories)]
    if reference is None:
        verdict = _inconclusive(
            "No reference was given, so these are the simulator's shares alone, and they say "
            f"nothing of its likeness to people. {simulated.uncoded:.1%} of its time is uncoded."
        )
    else:
        gaps = [_gap(simulated, reference, categories, name) for name in categories]
        sections += [_gaps(gaps), _divergences(simulated, reference)]
        verdict = _verdict(simulated, reference, gaps)
    return Audit(
        audit="time-use", unit="user", sections=tuple(sections), notes=tuple(notes), **verdict
    )


def _shares(simulated: Sample, reference: Sample | None, categories: Sequence[str]) -> Section:
    figures = (
        Figure(
            name=f"{category}, {side}",
            estimate=sample.share(column),
            control=sample is not simulated,
            counts={"minutes": float(sample.minutes[:, column].sum()), "users": sample.users},
        )
        for column, category in enumerate([*categories, UNCODED])
        for side, sample in (("simulated", simulated), ("reference", reference))
        if sample is not None
    )
    return Section(title="Share of all time", figures=tuple(figures))


def _gap(simulated: Sample, reference: Sample, categories: Sequence[str], name: str) -> _Gap:
    def estimate(statistic: shares.Contrast) -> Estimate:
        floor = 1 / min(simulated.spells, reference.spells)
        level = bonferroni_level(len(categories))
        return shares.contrast(simulated, reference, statistic, floor=floor, level=level)

    column = categories.index(name)
    found = estimate(shares.gap(column)).clipped(-1, 1)
    direction = "more" if (found.low or 0) > 0 else "less" if (found.high or 0) < 0 else None
    least = shares.least_gap(column, excess=direction == "more")
    is_firm = direction is not None and (estimate(least).low or 0) > 0
    return _Gap(category=name, estimate=found, direction=direction, is_firm=is_firm)


def _gaps(gaps: Sequence[_Gap]) -> Section:
    return Section(
        title="Gap in the share of coded time",
        explanation="Simulated less reference. The intervals are widened to hold together at 95%.",
        figures=tuple(Figure(name=gap.category, estimate=gap.estimate) for gap in gaps),
    )


def _divergences(simulated: Sample, reference: Sample) -> Section:
    figures = []
    for name, divergence, most in (
        ("KL", shares.kl, inf),
        ("Jensen-Shannon", shares.jensen_shannon, 1.0),
    ):
        found = shares.contrast(simulated, reference, divergence).clipped(0, most)
        floor = shares.between_halves(reference, divergence)
        figures += [
            Figure(name=f"{name}, simulated", estimate=found),
            Figure(name=f"{name}, halves of the reference", estimate=floor, control=True),
        ]
    return Section(
        title="Divergence from the reference, in bits",
        explanation=(
            "On coded time. Sampling alone keeps it above zero: the halves show by how much, as "
            f"the mean and the middle 95% of {shares.SPLITS} random splits of the users."
        ),
        figures=tuple(figures),
    )


def _verdict(simulated: Sample, reference: Sample, gaps: Sequence[_Gap]) -> dict[str, Any]:
    if min(simulated.users, reference.users) < FEWEST_USERS:
        return _inconclusive(
            f"A test needs {FEWEST_USERS} users on each side. The simulator has "
            f"{simulated.users:,} and the reference {reference.users:,}."
        )
    if firm := [gap for gap in gaps if gap.is_firm]:
        parts = (f"{gap.direction} on {gap.category} (a gap of {gap.estimate})" for gap in firm)
        return {
            "outcome": "flagged",
            "flags": tuple(f"{gap.direction}_{gap.category}" for gap in firm),
            "finding": f"Of their time, the simulated users spend {'; '.join(parts)}.",
        }
    uncoded = max(simulated.uncoded, reference.uncoded)
    if uncoded > MOST_UNCODED or any(gap.direction for gap in gaps):
        return _inconclusive(
            f"Uncoded time, {simulated.uncoded:.1%} of the simulator's and {reference.uncoded:.1%} "
            "of the reference's, could make or hide a gap. Add keywords, or code with a judge."
        )
    widest = max(abs(end or 0) for gap in gaps for end in (gap.estimate.low, gap.estimate.high))
    hidden = f", and uncoded time could add about {100 * uncoded:.1f}" if uncoded else ""
    return {
        "outcome": "not_flagged",
        "finding": (
            "No category's share of coded time differs from the reference's beyond chance. "
            f"A gap of up to {100 * widest:.1f} percentage points remains possible{hidden}."
        ),
    }


def _inconclusive(finding: str) -> dict[str, Any]:
    return {"outcome": "inconclusive", "finding": finding}
