"""The report of a run of ratings: systems by metrics."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from judgekit.calibration.judge_score import UNCORRECTED
from judgekit.document.blocks import Block, Cell, Section, Table
from judgekit.document.wording import (
    MISSING,
    capitalized,
    counted,
    in_words,
    joined,
    ranged,
    readable,
    sentences,
    span,
)
from judgekit.errors import listing
from judgekit.metrics.checklist import Criterion
from judgekit.ratings.calls import grouped
from judgekit.report.evidence import scores_chart
from judgekit.report.html import hint
from judgekit.report.paper import ADJUSTMENT, CORRECTION, basis, judge_named, losses
from judgekit.report.run import RunReport
from judgekit.summary.common import AnyJudged, Judged
from judgekit.summary.figures import Difference, Slice, SystemScore, label_of
from judgekit.summary.layout import MOST_DIFFERENCES, describe_differences, slice_terms, tuned_terms
from judgekit.summary.scores import Summary
from judgekit.summary.slices import CRITERION
from judgekit.summary.units import read_answers

_CHECKLIST = (
    "A checklist's questions take yes or no. Code scores a trajectory as the weighted mean, over "
    "the criteria that apply, of the share of units with the expected answer, on the metric's "
    "scale."
)


class ScoresReport(RunReport[Summary]):
    @property
    def subject(self) -> str:
        systems = sorted({score.system for score in self.means})
        return joined(systems) if 0 < len(systems) < 4 else counted(len(systems), "system")

    @property
    def means(self) -> tuple[SystemScore, ...]:
        return *self.summary.scores, *self.summary.shares

    def figures(self) -> Iterator[tuple[Judged, dict[str, Any]]]:
        yield from zip(self.means, self.summary.rows(), strict=True)
        yield from zip(self.summary.differences, self.summary.difference_rows(), strict=True)
        yield from zip(self.summary.slices, self.summary.slice_rows(), strict=True)

    @cached_property
    def _answered(self) -> dict[tuple[str, str, str], set[str]]:
        """The criteria that have an answer, by judge, metric and system."""
        found: dict[tuple[str, str, str], set[str]] = {}
        for call, own in read_answers(self.run, {}).items():
            names = found.setdefault((call.judge, call.metric, call.system), set())
            names |= {answer.criterion for answer in own if answer.status == "ok"}
        return found

    def _unmeasured(self, figures: Sequence[Judged]) -> Iterator[str]:
        """The criteria that one judge's scores on these metrics do not rest on."""
        for metric in {one.metric: None for one in figures}:
            every = self.run.rubric.metric(metric).checklist
            lacking = {
                system: joined(in_words(one.name) for one in every if one.name not in names)
                for (*whose, system), names in self._answered.items()
                if names and whose == [figures[0].judge, metric]
            }
            for names, systems in grouped(filter(lacking.get, lacking), lacking.get).items():
                of = f" of {listing(systems)}" * (len(systems) < len(lacking))
                yield f"{readable(metric)}{of} does not measure {names}, for lack of any answer."

    def procedure(self) -> Iterator[str]:
        answered: dict[tuple[str, str], set[str]] = {}
        for (judge, metric, _), names in self._answered.items():
            answered.setdefault((judge, metric), set()).update(names)
        checklists = {whose: self.run.rubric.metric(whose[1]).checklist for whose in answered}
        for (judge, metric), checklist in checklists.items():
            used = (one for one in checklist if one.name in answered[judge, metric])
            if named := joined(map(_criterion, used)):
                yield f"With {judge}, the checklist of {in_words(metric)} had answers to {named}."
        yield _CHECKLIST * any(checklists.values())
        if not all(checklists.values()):
            yield "Without a checklist, a trajectory's figure is the mean over its units."
        yield from (*tuned_terms(self.means), *_caveats(self.means))
        if any(one.corrected for one in self.means):
            yield f"{CORRECTION} Two systems that both have one are compared on it."
        if any(not (one.corrected or one.computed) for one in self.means):
            yield f"Without enough random labels, a system's figure is the {UNCORRECTED}."
        if any(gap.difference.low is not None for gap in self.summary.differences):
            yield f"Two systems are compared on the scenarios that both ran. {ADJUSTMENT}"

    def charts(self, means: Sequence[SystemScore]) -> Iterator[Block]:
        metric = self.run.rubric.metric(means[0].metric)
        if metric.checklist and any(one.units for one in means):
            yield hint(f"A checklist: {', '.join(map(_criterion, metric.checklist))}.")
        yield hint(*self._unmeasured(means))
        if any(one.corrected for one in means):
            yield hint(
                "The corrected figure, from a system's own random labels, is the one to quote."
            )
        elif not means[0].computed:
            yield hint(f"Each figure is the {UNCORRECTED}.")
        yield from scores_chart(means, metric.scale, metric.scale.words)
        yield from map(hint, (*tuned_terms(means), *_caveats(means)))

    def comparisons(self) -> Iterator[Block]:
        if gaps := self.summary.differences:
            blocks, many = list(describe_differences(gaps, readable)), len(gaps) > MOST_DIFFERENCES
            yield from [Section("Every difference", blocks, folded=True)] if many else blocks
        for table in self.tables():
            if table.name == "slices":
                yield Section(f"By {table.headings[0].lower()}", [table])

    def judge_tables(self, judge: str) -> Iterator[Table]:
        """The means together, then each metric's shares, and after each its differences."""
        scores = (score for score in self.means if score.judge == judge)
        for group in grouped(scores, lambda score: label_of(score) and score.metric).values():
            metrics = {own.metric for own in group if own.calls} or {own.metric for own in group}
            shown = [own for own in group if own.metric in metrics]
            # Apart, so that no column holds corrected and uncorrected figures side by side.
            if labelled := [own for own in shown if own.corrected]:
                yield self._systems(labelled, corrected=True)
            if rest := {own.metric for own in shown if not own.corrected}:
                yield self._systems([own for own in shown if own.metric in rest])
            gaps = [g for g in self.summary.differences if g.judge == judge and g.metric in metrics]
            for alike in ([g for g in gaps if g.corrected], [g for g in gaps if not g.corrected]):
                if any(gap.headline.value is not None for gap in alike):
                    yield self._differences(alike, shown, len(gaps) > len({g.metric for g in gaps}))
        slices = (one for one in self.summary.slices if one.judge == judge)
        for own in grouped(slices, lambda one: (one.by, one.label and one.metric)).values():
            yield self._slices(own)

    def captioned(self, table: Table, figures: Sequence[Judged]) -> Table:
        whose = {(one.judge, one.metric) for one in figures}
        means = [one for one in self.means if (one.judge, one.metric) in whose]
        legend = sentences(*tuned_terms(means), *self._unmeasured(figures), table.legend)
        return super().captioned(replace(table, legend=legend), figures)

    def _systems(self, scores: Sequence[SystemScore], corrected: bool = False) -> Table:
        systems = grouped(scores, lambda score: score.system)
        counts = {name: span(one.items for one in own) for name, own in systems.items()}
        uneven = len(set(counts.values())) > 1  # Or it is said once, in the caption.
        headings, rows = self._pivot(
            sorted(scores, key=lambda score: score.system),
            lambda one: (one.system, *[counts[one.system]] * uneven),
            lambda one: one.cell(one.human_scale_score if corrected else one.judge_score),
        )
        sizes = [(s.trajectories, s.scenarios) for s in scores if s.judge_score.value is not None]
        rests = f", each from {basis(sizes, 'trajectory')}" if sizes else ""
        table = Table(
            ["System", *["Trajectories"] * uneven, *headings],
            rows,
            name="shares" if label_of(scores[0]) else "scores",
            caption=capitalized(self._what(scores, corrected)) + rests,
            legend=sentences(*_losses(scores, lambda one: one.system), *_caveats(scores)),
        )
        return self.captioned(table, scores)

    def _slices(self, slices: Sequence[Slice]) -> Table:
        key, caption = slices[0].by, self._what(slices)
        parts = grouped(slices, lambda one: (one.value, one.system))
        headings, rows = self._pivot(
            sorted(slices, key=lambda one: (one.value, one.system)),
            lambda s: (s.value, s.system, span(one.items for one in parts[s.value, s.system])),
            lambda one: one.cell(one.judge_score),
        )
        headings = [readable(key), "System", "Trajectories", *headings]
        if key == CRITERION and not slices[0].label:  # Each has one metric, so they share a column.
            figure = "Share passing" if all(s.answer for s in slices) else "Mean"
            headings = ["Criterion", "Metric", "System", "Trajectories", figure]
            names = (readable(s.value) + " (share of no)" * (s.answer == "no") for s in slices)
            rows = [
                [name, readable(s.metric), s.system, s.items, s.cell(s.judge_score)]
                for name, s in zip(names, slices, strict=True)
            ]
            caption = f"results by {judge_named(slices[0].judge)}"
        facts = joined({in_words(s.value): None for s in slices if key == CRITERION and s.computed})
        legend = sentences(
            *slice_terms(slices),
            facts and f"Code answers {facts}.",
            *_losses(slices, lambda one: f"{one.value} of {one.system}"),
        )
        caption = f"For each {key}, {caption}"
        table = Table(headings, rows, name="slices", caption=caption, legend=legend)
        return self.captioned(table, slices)

    def _differences(
        self, gaps: Sequence[Difference], scores: Sequence[SystemScore], several: bool
    ) -> Table:
        known = [gap for gap in gaps if gap.headline.value is not None]
        counts = {(own.system, own.metric): own.scenarios for own in scores}
        # A reader cannot get these by subtracting the figures of the table before.
        partial = {
            gap
            for gap in known
            if gap.scenarios < max(counts[own, gap.metric] for own in (gap.system_a, gap.system_b))
        }
        headings, rows = self._pivot(
            gaps,
            lambda gap: (gap.system_a, gap.system_b),
            lambda gap: gap.cell(gap.headline, "*" * gap.significant + "‡" * (gap in partial)),
        )
        adjusted = several and any(gap.headline.low is not None for gap in gaps)
        legend = sentences(
            "* Significant at 5%." * any(gap.significant for gap in gaps),
            "Intervals and tests are adjusted for all the comparisons on a metric." * adjusted,
            "‡ Leaves out the scenarios in which only one of the two has a score, so it need not "
            "equal the difference of their overall figures." * bool(partial),
        )
        caption = (
            f"Differences, A less B, in the {self._what(gaps, gaps[0].corrected)}, on the "
            f"{ranged((gap.scenarios for gap in known), 'scenario')} that they share"
        )
        table = Table(
            ["A", "B", *headings], rows, name="differences", caption=caption, legend=legend
        )
        return self.captioned(table, gaps)

    def _pivot(
        self,
        figures: Sequence[AnyJudged],
        names: Callable[[AnyJudged], tuple[str, ...]],
        cell: Callable[[AnyJudged], Cell],
    ) -> tuple[list[str], list[list[Cell]]]:
        """The heading of each metric or label, in the rubric's order, and a row for each name."""
        present = {one.metric for one in figures}
        metrics = [metric for metric in self.run.rubric.metrics if metric.name in present]
        mixed, columns = len({metric.scale for metric in metrics}) > 1, {}
        for metric in metrics:
            ends = f" ({metric.scale})".replace(" to ", "–") if mixed else ""
            arrow = f"\N{NO-BREAK SPACE}{'↓↑'[metric.higher_is_better]}"
            for label, *_ in metric.scale.series:
                heading = readable(label) if label else readable(metric.name) + ends + arrow
                columns[metric.name, label] = heading
        rows: list[list[Cell]] = []
        for name, own in grouped(figures, names).items():
            cells = {(one.metric, label_of(one)): cell(one) for one in own}
            rows.append([*name, *(cells.get(column, MISSING) for column in columns)])
        return list(columns.values()), rows

    def _what(self, figures: Sequence[Judged], corrected: bool = False) -> str:
        """What a table's figures are."""
        first, *mixed = {self.run.rubric.metric(one.metric).scale for one in figures}
        computed = all(one.computed for one in figures)
        judge = "by code" if computed else f"by {judge_named(figures[0].judge)}"
        prefix = "corrected " if corrected else "uncorrected " * (not computed)
        if label_of(figures[0]):
            return f"{prefix}shares of each label of {in_words(figures[0].metric)}, {judge}"
        return f"{prefix}mean scores{'' if mixed else f' ({first})'} {judge}"


def _criterion(one: Criterion) -> str:
    remarks = ", ".join(["by code"] * bool(one.fact) + ["expecting no"] * (not one.expect))
    return in_words(one.name) + f" ({remarks})" * bool(remarks)


def _losses(scores: Sequence[Any], name: Callable[[Any], str]) -> Iterator[str]:
    named = {f"{name(one)} on {in_words(one.metric)}": one for one in scores}
    return losses({name: (s.failure_rate, s.not_applicable_rate) for name, s in named.items()})


def _caveats(scores: Sequence[SystemScore]) -> Iterator[str]:
    """Where units were sampled, failed or read in passages."""
    whose = "{0.system} on {1}" + " by {0.judge}" * (len({one.judge for one in scores}) > 1)
    found = {whose.format(s, in_words(s.metric)): s.caveat for s in scores if s.caveat}
    yield from (f"For {name}: {caveat}." for name, caveat in found.items())
    if any("question" in caveat for caveat in found.values()):
        yield "A question is one criterion on one unit, such as an activity or an utterance."
