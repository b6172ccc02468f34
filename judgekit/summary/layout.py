"""The figures of a run of ratings as tables and findings, which every medium shares."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from judgekit.calibration.judge_score import UNCORRECTED
from judgekit.document.blocks import Block, EstimateCell, Row, Section, Table
from judgekit.document.wording import MISSING, counted, in_words, percent, sentences
from judgekit.errors import listing
from judgekit.ratings.calls import grouped
from judgekit.stats.means import opposite
from judgekit.stats.ranks import ERROR_RATE
from judgekit.summary.common import (
    LeadFinding,
    basis_cell,
    interval_notes,
    is_level,
    judge_tables,
    lead_words,
    mean_cell,
    trust,
)
from judgekit.summary.figures import Difference, LabelShare, Slice, SystemScore, label_of
from judgekit.summary.slices import ALL_SYSTEMS

ADJUSTED = (
    "A gap counts where its interval excludes 0, which is where p is below 0.05. "
    "Both are adjusted for all the comparisons on a metric."
)
MOST_DIFFERENCES = 40
"""More are left out of a terminal, and folded on a page."""


def describe_figures(
    means: Sequence[SystemScore],
    shares: Sequence[LabelShare] = (),
    differences: Sequence[Difference] = (),
    slices: Sequence[Slice] = (),
) -> Iterator[Block]:
    """A summary's tables, with what a reader must know of their cells."""
    applied = {(one.judge, one.metric) for one in (*means, *shares) if one.calls}
    for own in (means, shares):
        row = partial(_row, corrected=any(one.corrected for one in own))
        yield from judge_tables([one for one in own if (one.judge, one.metric) in applied], row)
    idle = (one for one in (*means, *shares) if (one.judge, one.metric) not in applied)
    for judge, moot in grouped(idle, lambda one: one.judge).items():
        yield f"Wholly not applicable for {judge}: {', '.join({one.metric: None for one in moot})}."
    if any(one.corrected for one in (*means, *shares)):
        yield "The corrected score is the one to quote. It rests on the system's own random labels."
    elif any(one.calls and not one.computed for one in (*means, *shares)):
        yield f"Each judged figure is the {UNCORRECTED} by people's labels."
    yield from tuned_terms((*means, *shares))
    if (count := sum(gap.headline.value is not None for gap in differences)) > MOST_DIFFERENCES:
        yield f"{count} differences between systems: see --json, or `judgekit report`."
    else:
        yield from describe_differences(differences)
    for key, own in grouped(slices, lambda one: one.by).items():
        yield from judge_tables(own, _slice_row, title=f"By {key}, judge: ")
        yield sentences(*slice_terms(own))
    scores = (*means, *shares, *slices)
    yield from interval_notes("episodes", (*scores, *differences))
    if any(score.filled_means for score in scores):
        yield "A mean is withheld above 5% failures; its range counts them as lowest and highest."


def _row(score: SystemScore, corrected: bool = False) -> Row:
    """With `corrected`, for a table in which some score is."""
    figure = "Share" if isinstance(score, LabelShare) else "Mean"
    bare = score.withheld and not score.filled_means
    mean = "withheld" if bare else mean_cell(score.judge_score, score.filled_means)
    return {
        "Metric": _subject(score),
        "System": score.system,
        "Corrected [95%]": EstimateCell(score.human_scale_score) if score.corrected else "",
        UNCORRECTED.capitalize() if corrected else f"{figure} [95%]": mean,
        "Over": basis_cell(score, score.trajectories, "episode"),
        "Failed": percent(score.failure_rate),
        "N/A": percent(score.not_applicable_rate),
        "Trust": trust(score),
        "Units": score.caveat,
    }


def _slice_row(one: Slice) -> Row:
    whole = "whole metric only" if one.whole_calibrated and not one.computed else trust(one)
    names: Row = {"Metric": "", f"By {one.by}": one.value, "Share of": one.answer or ""}
    return names | _row(one) | {"Trust": whole}


def tuned_terms(scores: Sequence[SystemScore]) -> Iterator[str]:
    if left := {f"{one.tuned_on} of {one.system}": None for one in scores if one.tuned_on}:
        yield (
            "Where a system is corrected, all its figures and counts leave out the trajectories "
            f"that a judge was tuned on: {listing(left)}."
        )


def slice_terms(slices: Sequence[Slice]) -> Iterator[str]:
    """How to read the slices of one key."""
    if not all(one.computed for one in slices):
        yield f"A judged slice is the {UNCORRECTED}."
    if any(one.answer for one in slices):
        yield (
            "A checklist's criterion shows the share of its units that pass: those with the "
            "answer yes, unless no stands beside it. Any other metric shows its own mean."
        )
    reduced = (one for one in slices if one.without)
    for (metric, without), own in grouped(reduced, lambda one: (one.metric, one.without)).items():
        whose = listing({f"{one.value} of {one.system}": None for one in own})
        yield (
            f"For {whose}, {metric} leaves out {without}, for lack of answers about that "
            f"{own[0].by}, so it does not compare with a figure over all the criteria."
        )
    if any(one.system == ALL_SYSTEMS for one in slices):
        yield "Each model's figure pools all the systems in which it took part."
    if any(one.whole_calibrated and not one.computed for one in slices):
        yield "The certificate measured each metric as a whole, and none of these slices."


def _subject(figure: SystemScore | Difference) -> str:
    return ": ".join(filter(None, (figure.metric, label_of(figure))))


def describe_differences(
    differences: Sequence[Difference], name: Callable[[str], str] = str
) -> Iterator[Block]:
    """`name` words a metric's name."""

    def row(gap: Difference) -> Row:
        narrow = "episodes of " * (gap.claim == "these_scenarios")
        return {
            "Metric": name(_subject(gap)),
            "A": gap.system_a,
            "B": gap.system_b,
            "A less B [95%]": EstimateCell(gap.headline),
            "p": p_words(gap.headline_p_value),
            "Over": narrow + counted(gap.scenarios, "scenario"),
            "Counts": "yes" if gap.significant else "no",
        }

    found = [gap for gap in differences if gap.headline.value is not None]
    found.sort(key=lambda gap: not gap.corrected)
    for (judge, human), own in grouped(found, lambda gap: (gap.judge, gap.corrected)).items():
        basis = "corrected" if human else UNCORRECTED
        basis = "" if all(gap.computed for gap in own) else f" ({basis})"
        title = f"Differences on shared scenarios, by {judge}{basis}"
        yield Section(title, [Table.from_rows(map(row, own))])
    if any(gap.headline_p_value is not None for gap in found):
        yield ADJUSTED
    missing = (gap.headline.reason for gap in differences if gap.headline.value is None)
    yield from (f"No difference is given where {reason}." for reason in dict.fromkeys(missing))


def p_words(p_value: float | None) -> str:
    """Rounding never takes it across the level of the test."""
    if p_value is None:
        return MISSING
    if p_value < ERROR_RATE and round(p_value, 3) >= round(ERROR_RATE, 3):
        return f"<{ERROR_RATE:.2f}"
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def leads(
    scores: Sequence[SystemScore], differences: Sequence[Difference]
) -> Iterator[LeadFinding]:
    """The best system against its nearest rival. Labels have no best, so there the clearest gap."""
    known = (gap for gap in differences if gap.headline.value is not None)
    for whose, gaps in grouped(known, lambda gap: (gap.judge, gap.metric)).items():
        if gaps[0].label:
            gap = max(gaps, key=lambda gap: (gap.significant, abs(gap.headline.value or 0)))
            yield LeadFinding(gap, None, _gap_words(gap))
            continue
        wins = Counter(gap.ahead for gap in gaps if gap.ahead)
        best = max(wins, key=wins.__getitem__, default=gaps[0].system_a)
        rivals = {
            gap.system_b if gap.system_a == best else gap.system_a: gap
            for gap in gaps
            if best in (gap.system_a, gap.system_b)
        }
        beaten = [name for name, gap in rivals.items() if gap.significant and gap.ahead == best]
        near = min(rivals, key=lambda name: (name in beaten, abs(rivals[name].headline.value or 0)))
        others = {s.system for s in scores if (s.judge, s.metric) == whose and s.calls} - {best}
        further = listing(name for name in beaten if name != near)
        text = sentences(
            _gap_words(rivals[near]), further and f"The lead of {best} over {further} counts."
        )
        yield LeadFinding(rivals[near], best if others == set(beaten) else None, text)


def _gap_words(gap: Difference) -> str:
    found, behind = gap.headline, gap.system_a if gap.ahead == gap.system_b else gap.system_b
    level = is_level(found.value or 0, gap.significant)
    if (found.value or 0) < 0 and not level:
        found = opposite(found)
    size = EstimateCell(found).text + " once corrected" * gap.corrected
    if level:
        return f"{gap.system_a} and {gap.system_b} are level, with a gap of {size}."
    lead = f"has a larger share of {in_words(gap.label)} than" if gap.label else "is ahead of"
    p_value = p_words(gap.headline_p_value)
    test = f" (p = {p_value})".replace("= <", "< ") * (gap.headline_p_value is not None)
    counts = lead_words(gap, gap.significant, found)
    return f"{gap.ahead} {lead} {behind} by {size}. {counts}{test}."
