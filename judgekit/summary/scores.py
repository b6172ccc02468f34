"""The summary of a run of ratings: each system's means or shares, and their differences."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import not_
from typing import Any

from pydantic import Field

from judgekit.calibration.certificate import Certificate
from judgekit.document.blocks import Block
from judgekit.errors import listing
from judgekit.files.models import Versioned
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Rating
from judgekit.runs.copies import originals
from judgekit.runs.folder import Run, stored_trajectories
from judgekit.runs.log import whole_rows
from judgekit.summary.common import (
    BaseSummary,
    Group,
    LeadFinding,
    flat,
    groups_of,
    misquotations,
    totals,
)
from judgekit.summary.figures import (
    MOST_SYSTEMS,
    Difference,
    LabelShare,
    Slice,
    SystemScore,
    corrected_scores,
    corrections,
    differences_of,
    label_of,
    slices_of,
)
from judgekit.summary.labels import drawn_labels
from judgekit.summary.layout import describe_figures, leads
from judgekit.summary.slices import Part, cut, traits_of
from judgekit.summary.units import left_out_notes, read_answers, with_facts


class Summary(BaseSummary, Versioned):
    """A run's figures, each with its interval, its failures and whether it can be trusted."""

    scores: tuple[SystemScore, ...]
    shares: tuple[LabelShare, ...] = Field(default=(), exclude_if=not_)
    """For categorical metrics, which have no mean."""
    differences: tuple[Difference, ...] = Field(default=(), exclude_if=not_)
    """For each pair of systems that have scores."""
    slices: tuple[Slice, ...] = Field(default=(), exclude_if=not_)
    """For each key that was asked for."""
    windowed: int = 0
    """How many of the judgments read their trajectory in windows."""

    def rows(self) -> list[dict[str, Any]]:
        """One for each judge, metric and system, and for a categorical metric each label."""
        return [flat(one, "system", "label") for one in (*self.scores, *self.shares)]

    def slice_rows(self) -> list[dict[str, Any]]:
        """One for each of `slices`."""
        return [flat(one, "system", "label") for one in self.slices]

    def difference_rows(self) -> list[dict[str, Any]]:
        """One for each of `differences`."""
        return list(map(flat, self.differences))

    def leads(self) -> list[LeadFinding]:
        return list(leads((*self.scores, *self.shares), self.differences))

    def describe(self) -> Iterator[Block]:
        yield from describe_figures(self.scores, self.shares, self.differences, self.slices)
        yield from super().describe()


def summarize_scores(
    run: Run, certificate: Certificate | None = None, by: Sequence[str] = ()
) -> Summary:
    run.require_finished()
    traits = traits_of(stored_trajectories(run), by) if by else {}
    copies = originals(run)
    # The rows pass by one at a time, as their reasoning is large.
    briefs = (BriefRating.of(rating) for rating, _ in whole_rows(run.rows_file, Rating))
    rows = run.kind.distinct({brief.key: brief for brief in briefs}.values(), copies)
    sampled = {row.metric for row in rows if row.units and row.units.judged < row.units.total}
    mixed = any(one.fact for name in sampled for one in run.rubric.metric(name).checklist)
    needed = by or mixed or any(metric.fact for metric in run.rubric.metrics)
    answers = read_answers(run, copies) if needed else {}
    rows = list(with_facts(run, rows, answers)) if mixed else rows
    quotations = ((row.rater, verified) for row in rows for verified in row.verified)
    notes = [*_comparability_notes(rows), *misquotations(quotations), *_window_notes(rows)]
    drawn = drawn_labels(run, certificate)
    figures: list[SystemScore] = []
    gaps: list[Difference] = []
    slices: dict[str, list[Slice]] = {key: [] for key in by}
    for whole in groups_of(run, rows, certificate):
        metric = run.rubric.metric(whole.metric)
        fits = dict(corrections(whole, metric, drawn))
        group, own = corrected_scores(whole, metric.scale, fits, drawn)
        figures += own
        gaps += differences_of(group, metric, own, fits)
        notes += (*group.notes, *_length_notes(group))
        for key in by:
            parts = cut(key, Part(metric, group.rows), answers, traits)
            slices[key] += slices_of(group, key, parts)
    notes += (*drawn.notes, *_correction_notes(figures, drawn.labels))
    scored = dict.fromkeys(one.metric for one in figures if one.calls)
    for key, found in slices.items():
        if absent := [name for name in scored if all(one.metric != name for one in found)]:
            notes.append(f"Left out by {key}, as no answer is about one: {', '.join(absent)}.")
    return Summary(
        scores=tuple(one for one in figures if label_of(one) is None),
        shares=tuple(one for one in figures if isinstance(one, LabelShare)),
        differences=tuple(gaps),
        slices=tuple(one for found in slices.values() for one in found),
        windowed=sum(row.reading == "windows" for row in rows),
        **totals(run, rows, copies, [*notes, *left_out_notes(run, answers)]),
    )


# What a reader must know before comparing or quoting the means


def _length_notes(group: Group[BriefRating]) -> Iterator[str]:
    if not (group.standing and group.standing.trusted and group.standing.length_range):
        return
    shortest, longest = group.standing.length_range
    if outside := {
        (row.system, row.trajectory)
        for row in group.rows
        if row.length is not None and not shortest <= row.length <= longest
    }:
        whose = f"{group.judge} on {group.metric}"
        yield f"Trajectories outside the calibrated range of length: {len(outside)} ({whose})."


def _correction_notes(
    figures: Sequence[SystemScore], labels: Mapping[tuple[str, str | None], Sequence[Rating]]
) -> Iterator[str]:
    labelled = [one for one in figures if (one.metric, one.system) in labels and not one.computed]
    lacking = (one for one in labelled if not one.corrected and one.judge_score.value is not None)
    for reason, own in grouped(lacking, lambda one: one.human_scale_score.reason).items():
        whose = listing(dict.fromkeys(f"{one.system} on {one.metric}" for one in own))
        yield f"No corrected score for {whose}: {reason}."
    used = (row for one in labelled if one.corrected for row in labels[one.metric, one.system])
    if others := sorted({row.source or "human" for row in used} - {"human"}):
        yield f"The corrected scores rest on {' and '.join(others)} labels, not on people's."


def _window_notes(ratings: Sequence[BriefRating]) -> Iterator[str]:
    judged = Counter((rating.rater, rating.system) for rating in ratings)
    windowed = Counter((r.rater, r.system) for r in ratings if r.reading == "windows")
    for (judge, system), count in windowed.items():
        yield (
            f"{judge} read {count} of {judged[judge, system]} judgments of {system} in windows. "
            "The worst window counts, which is harder on longer trajectories."
        )


def _comparability_notes(ratings: Sequence[BriefRating]) -> Iterator[str]:
    scenarios: dict[str | None, set[str | None]] = defaultdict(set)
    for rating in ratings:
        scenarios[rating.system].add(rating.scenario)
    if len(scenarios) < 2:
        return
    if len(scenarios) > MOST_SYSTEMS:
        yield f"Differences between systems are given for up to {MOST_SYSTEMS} systems."
    if len({frozenset(found - {None}) for found in scenarios.values()}) > 1:
        yield "The systems did not all run the same scenarios, so their means do not compare."
    if unbound := {(r.system, r.trajectory) for r in ratings if r.scenario is None}:
        total = len({(rating.system, rating.trajectory) for rating in ratings})
        yield (
            f"Trajectories without a scenario ({len(unbound)} of {total}) are left out of the "
            "differences between systems. In a mean, each that has a score counts as a scenario."
        )
