"""A run's report. What depends on whether it holds ratings or choices is left to a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Generic, TypeVar, cast

from judgekit.calibration.certificate import Certificate
from judgekit.calibration.findings import terms
from judgekit.calibration.result import Verdict
from judgekit.document.blocks import (
    Block,
    Bullets,
    Document,
    Finding,
    Reportable,
    Section,
    Table,
    causes,
)
from judgekit.document.wording import capitalized, counted, in_words, joined, readable, sentences
from judgekit.metrics.kind import Words
from judgekit.ratings.calls import grouped
from judgekit.report import paper
from judgekit.report.evidence import evidence, verdict_findings
from judgekit.report.explorer import Explorer
from judgekit.report.html import hint
from judgekit.runs.folder import Run, mismatches_in, shortfall, stored_trajectories
from judgekit.summary.common import WARNING, BaseSummary, Judged, LeadFinding, describe_leads, trust
from judgekit.summary.summarize import summarize

AnySummary = TypeVar("AnySummary", bound=BaseSummary)

_MOST_CAUSES = 10
_CALIBRATED_ON = (
    "From the certificate: these figures are of the trajectories that the judge was calibrated on."
)
_NO_CERTIFICATE = (
    "No certificate was given, so nothing here shows that a judge agrees with people or resists "
    "gaming. Measure that with `judgekit calibrate`, and give the result to "
    "`judgekit report --certificate`."
)


@dataclass(frozen=True)
class RunReport(Reportable, ABC, Generic[AnySummary]):
    run: Run
    certificate: Certificate | None = None
    by: Sequence[str] = ()

    kind: ClassVar[str] = "run report"

    @property
    @abstractmethod
    def subject(self) -> str:
        """The systems that were judged."""

    @property
    @abstractmethod
    def means(self) -> Sequence[Any]:
        """The figures of whole metrics. Each counts its `calls` and its `items`."""

    @abstractmethod
    def figures(self) -> Iterable[tuple[Judged, dict[str, Any]]]:
        """All of them, each with its row."""

    @abstractmethod
    def charts(self, means: Sequence[Any]) -> Iterable[Block]:
        """What a page draws of one judge on one metric."""

    @abstractmethod
    def judge_tables(self, judge: str) -> Iterable[Table]:
        """Each is `captioned`."""

    def comparisons(self) -> Iterable[Block]:
        """What a page shows after the charts."""
        return ()

    def procedure(self) -> Iterable[str]:
        """What the methods say of how the answers became figures."""
        return ()

    @cached_property
    def summary(self) -> AnySummary:
        return cast(AnySummary, summarize(self.run, certificate=self.certificate, by=self.by))

    def page(self) -> Document:
        explorer = Explorer([self.run]).section()
        if not self.run.finished:
            blocks, state = [capitalized(shortfall(self.run))], Verdict.INSUFFICIENT_EVIDENCE.value
            pending = Section("No means or comparisons yet", blocks, state=state)
            return Document(self.kind, "An unfinished run", pending, [explorer])
        sections = [Section(self._words.title, list(self._results()), anchor="scores")]
        if self._matching:
            # Its examples have no links, as they may share only an id with this run's trajectories.
            results: list[Block] = [hint(_CALIBRATED_ON), *evidence(self._matching)]
            sections.append(Section("Evidence", results, anchor="evidence"))
        sections += explorer, paper.paper_section(self)
        title = f"{self._words.answers.capitalize()} of {self.subject}"
        return Document(self.kind, title, self._conclusion(), sections)

    def tables(self) -> list[Table]:
        """Each judge has its own, as judges' scales and standings do not compare."""
        return [table for judge in self.run.judges for table in self.judge_tables(judge)]

    def rows(self) -> list[dict[str, Any]]:
        """Each says what it is and at what level, since differences have widened intervals."""
        standings = tuple(f"{one.judge} on {one.metric}: " for one in self.means)
        doubts = (note for note in self.summary.notes if not note.startswith(standings))
        notes = [note.removeprefix(WARNING) for note in doubts]
        rows = []
        for one, row in self.figures():
            level = None if one.estimate.low is None else one.estimate.confidence_level
            terms = paper.trust_columns(self.certificate if one.calibrated else None, notes)
            rows.append(row | {"kind": one.kind, "confidence_level": level} | terms)
        return rows

    def warnings(self) -> list[str]:
        return list(self._mismatches.values())

    def methods(self) -> str:
        return sentences(*self._methods())

    def caveats(self) -> Iterator[str]:
        yield from self._notes
        yield from paper.left_open(self._matching) if self._matching else ()

    def captioned(self, table: Table, figures: Sequence[Judged]) -> Table:
        facts = (warning.removeprefix(WARNING) for warning in self._mismatches)
        legend = sentences(table.legend, *facts, paper.UNNAMED_SCENARIOS * self._lacks_scenarios)
        table = replace(table, legend=legend)
        return paper.captioned(table, self._standing(figures), self._words.units)

    def _standing(self, figures: Sequence[Judged]) -> str:
        """A caption's second sentence: whether one judge's figures can be trusted."""
        judge, metrics = figures[0].judge, {one.metric: None for one in figures}
        states = grouped(metrics, lambda metric: trust(self._groups[judge, metric][0]))
        computed = joined(map(in_words, states.pop("computed", ())))
        said = joined(
            f"{paper.STATES.get(state, state)} on {joined(map(in_words, own))}"
            for state, own in states.items()
        )
        if self._matching and states.keys() - {"uncalibrated"}:
            said += f", {paper.terms_words(self._matching)}"
        elif states:
            said = "uncalibrated"
        code = computed and f"the figures on {computed} are computed, with no judge"
        return capitalized("; ".join(filter(None, (said and f"the judge is {said}", code)))) + "."

    @cached_property
    def _lacks_scenarios(self) -> bool:
        return any(one.scenario_id is None for one in stored_trajectories(self.run))

    @cached_property
    def _mismatches(self) -> dict[str, str]:
        """Each as the summary notes it, and in full with its advice."""
        return {WARNING + one.fact: str(one) for one in mismatches_in(self.run)}

    @property
    def _notes(self) -> list[str]:
        return [note for note in self.summary.notes if note not in self._mismatches]

    @cached_property
    def _matching(self) -> Certificate | None:
        """The part of the certificate that is about this run's judges."""
        if (certificate := self.certificate) is None:
            return None
        digests = {self.run.fingerprint(*whose).digest for whose in self._groups}
        results = tuple(own for own in certificate.results if own.fingerprint_digest in digests)
        return certificate.model_copy(update={"results": results}) if results else None

    @cached_property
    def _words(self) -> Words:
        """Those of the run's kind of metric, or words that cover its several kinds."""
        kinds = (self.run.kind.of(metric) for metric in self.run.rubric.metrics)
        first, *others = every = {kind.words.title: kind.words for kind in kinds}.values()
        if not others:
            return first
        title = capitalized(joined({words.figures: None for words in every}))
        caption = capitalized("; ".join(words.caption.lower() for words in every))
        return Words(answers="ratings", title=title, caption=caption)

    @cached_property
    def _groups(self) -> dict[tuple[str, str], list[Any]]:
        """The means, by judge and metric."""
        return grouped(self.means, lambda one: (one.judge, one.metric))

    @cached_property
    def _rated(self) -> list[Judged]:
        """One of each group, without those that applied to nothing."""
        return [own[0] for own in self._groups.values() if any(one.calls for one in own)]

    def _conclusion(self) -> Section:
        """Who is ahead, and then whether to believe it."""
        judged = [one.calibrated for one in self._rated if not one.computed]
        answers, state = self._words.answers, "uncalibrated"
        if not self._rated:
            title = "Nothing was rated, as no metric applied"
        elif not judged:
            title, state = f"These {answers} are computed, with no judge", "computed"
        elif self._matching is None:
            title = f"These {answers} are uncalibrated"
        elif not any(judged):
            title = f"The certificate does not trust the judge of these {answers}"
        elif not all(judged):
            title = f"Only {sum(judged)} of these {len(judged)} sets of {answers} can be trusted"
        else:
            title, state = f"These {answers} come from a trusted judge", "trusted"
        if leads := self.summary.leads():
            title = f"{self._leaders(leads)}. {title}."
        blocks: list[Block] = [
            Bullets(list(describe_leads(leads))),
            *(Finding(WARNING + text, strong=True) for text in self.warnings()),
        ]
        if self._matching:
            doubted = [one for one in self._matching.results if one.verdict is not Verdict.TRUSTED]
            blocks += verdict_findings(doubted, self._matching.provenance.policy)
        # Where the judge is denied trust, the verdicts above have said why.
        told = tuple(f"{one.judge} on {one.metric}: " for one in self._rated if one.denied)
        for note in (note for note in self._notes if not note.startswith(told)):
            for metric in self.run.rubric.metrics:
                note = note.replace(f" on {metric.name}", f" on {in_words(metric.name)}")
            blocks.append(note)
        if judged:
            blocks.append(
                hint(*terms(self.certificate)) if self.certificate else hint(_NO_CERTIFICATE)
            )
        return Section(title, blocks, state=state)

    def _leaders(self, leads: Sequence[LeadFinding]) -> str:
        """Metrics are never averaged. A system leads on one only where all its judges say so."""
        found = {(lead.about.judge, lead.about.metric): lead.leader for lead in leads}
        ahead: dict[str, list[str]] = {}
        for metric, own in grouped(self._rated, lambda one: one.metric).items():
            name, *others = {found.get((one.judge, metric)) for one in own}
            if name and not others:
                ahead.setdefault(name, []).append(in_words(metric))
        said = (
            f"{name} is ahead on {counted(len(own), 'metric') if own[2:] else joined(own)}"
            for name, own in ahead.items()
        )
        return "; ".join(said) or "No system is shown to be ahead"

    def _results(self) -> Iterator[Block]:
        yield hint(f"{self._words.caption}, with 95% intervals.")
        idle = []
        for (judge, name), own in self._groups.items():
            metric, title = self.run.rubric.metric(name), f"{readable(name)} by {judge}"
            if own[0] in self._rated:
                scale = self.run.kind.of(metric).explanation(metric.higher_is_better)
                blocks = [hint(metric.wording, scale), *self.charts(own)]
                yield Section(title, blocks, state=trust(own[0]).replace(" ", "_"))
            else:
                idle.append(title)
        yield hint(f"Not rated, as applying to nothing: {'; '.join(idle)}." * bool(idle))
        yield from self.comparisons()
        yield causes("Judgments that failed:", self.summary.failures, _MOST_CAUSES)
        yield causes("Judgments that did not apply:", self.summary.not_applicable, _MOST_CAUSES)

    def _methods(self) -> Iterator[str]:
        run, rubric, summary = self.run, self.run.rubric, self.summary
        first, judged = rubric.metrics[0].name, [one for one in self._rated if not one.computed]
        judges = joined(paper.judge_words(own, run.fingerprint(own, first)) for own in run.judges)
        used = [m for m in rubric.metrics if any(m.name == one.metric for one in self._rated)]
        metrics = joined(paper.metric_words(m.name, run.kind.of(m)) for m in used or rubric.metrics)
        by = f"with {judges} as {'judges' if len(run.judges) > 1 else 'the judge'}, " * bool(judged)
        on = f"{metrics} of the {rubric.name} rubric"
        yield f"We judged {self.subject} on {on}, {by}using judgekit."
        yield f"We report {self._words.caption.lower()}."
        if sizes := [(one.items, one.scenarios) for one in self.means if one.items]:
            weights = ", with scenarios weighted equally" * any(count > 1 for _, count in sizes)
            yield f"Each figure rests on {paper.basis(sizes, self._words.item)}{weights}."
        claims = (one.claim for one in self.means if one.estimate.low is not None)
        yield paper.interval_words(claims, self._words.units)
        yield paper.UNNAMED_SCENARIOS * self._lacks_scenarios
        yield from self.procedure()
        yield (
            f"Of {counted(summary.judgments, 'judgment')}, {sum(summary.failures.values()):,} "
            f"failed and {sum(summary.not_applicable.values()):,} did not apply; neither kind "
            "enters a figure."
        )
        if judged and self._matching:
            yield paper.calibration_methods(self._matching)
        if rest := [
            f"{x.judge} on {in_words(x.metric)}" for x in judged if trust(x) == "uncalibrated"
        ]:
            yield f"No calibration supports the results of {joined(rest)}: they are uncalibrated."
