"""The evidence on a page: agreement with the labels, checks, systems' figures, worst cases."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import islice
from math import inf, isclose
from statistics import fmean

from judgekit.calibration.certificate import Certificate
from judgekit.calibration.checks.registry import deciding_estimates
from judgekit.calibration.comparison import Comparison
from judgekit.calibration.figure_tables import scale_terms, slice_tables
from judgekit.calibration.findings import (
    UNNAMED,
    causes,
    check_finding,
    check_words,
    findings,
    named,
    other_sources,
    shown_checks,
)
from judgekit.calibration.judge_score import JudgeScore, SystemScores
from judgekit.calibration.policy import Policy, Thresholds
from judgekit.calibration.result import MOST_EXAMPLES, Example, Provenance, Result, Verdict, role_of
from judgekit.calibration.worst_cases import disagreements
from judgekit.document.blocks import (
    Block,
    Bounds,
    Bullets,
    Cell,
    Chart,
    ChartRow,
    EstimateCell,
    Finding,
    Section,
    Table,
)
from judgekit.document.wording import (
    MISSING,
    capitalized,
    counted,
    in_words,
    number,
    percent,
    sentences,
)
from judgekit.metrics.kind import MetricKind, Words
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import BriefRating, Rating
from judgekit.report.explorer import Case
from judgekit.report.html import agreement_plot, fragment, hint
from judgekit.report.paper import basis, by_judge, sample_words
from judgekit.summary.common import Group
from judgekit.summary.figures import SystemScore, label_of, system_scores

Links = Callable[[Case], Mapping[str, str]]
"""By system, where the page shows the trajectories of an example."""

_MOST_OPEN = 4
"""With more results, they start folded."""


def evidence(
    certificate: Certificate,
    scores: Sequence[Rating] = (),
    labels: Sequence[Rating] = (),
    links: Links = lambda case: {},
) -> Iterator[Section]:
    """A section for each result. Without its rows, it shows what the certificate itself holds."""
    judged = grouped(scores, lambda row: (row.rater, row.metric, row.criterion))
    labelled = grouped(labels, lambda row: (row.metric, row.criterion))
    policy = certificate.provenance.policy
    whom = "the labels" if other_sources(certificate.provenance) else "people"
    for at, result in enumerate(certificate.results, 1):
        asked = result.metric, result.criterion
        own, theirs = judged.get((result.judge, *asked)), labelled.get(asked)
        comparison = None
        if own and theirs:
            [comparison] = Comparison.of_each_judge(
                result.metric, result.kind, own, theirs, level=result.level, criterion=asked[1]
            )
        blocks = [
            Section(f"Judge against {whom}", _agreement(result, comparison)),
            *(Section("Slices", [table]) for table in slice_tables([result], in_words)),
            Section("Checks", [*_margin_charts(result, policy), *_checks(result, policy)]),
            _systems(result, comparison, certificate.provenance),
            *_worst_cases(result, comparison, links),
        ]
        yield Section(
            f"{result.judge} on {in_words(result.title)}",
            blocks,
            state=result.verdict.value,
            anchor=f"result-{at}",
            folded=len(certificate.results) > _MOST_OPEN,
        )


def verdict_findings(results: Sequence[Result], policy: Policy) -> Iterator[Finding]:
    for own, grounds, found in causes(results, policy):
        verdicts = "; ".join(f"{judge} {said}" for judge, said in by_judge(own).items())
        alone = len(own) == 1 and own[0].verdict is Verdict.TRUSTED
        agreement = own[0].checks["alignment"].summary * alone
        yield Finding(f"{verdicts}: {grounds}.", details=[hint(agreement, found)])


def check_lines(lines: Iterable[tuple[Iterable[str], str, str, str]]) -> Block:
    """Each has the names of checks, their role, their outcome and what they found."""
    named = [(capitalized(", ".join(map(check_words, names))), *rest) for names, *rest in lines]
    return fragment("checks", named)


def scores_chart(
    scores: Sequence[SystemScore | SystemScores], kind: MetricKind, words: Words
) -> Iterator[Block]:
    """One judge's figures on one metric: each system's mean, or by label each system's share.

    Where any has a figure by the labels, that comes first.
    """
    labelled = any(own.human_scale_score.value is not None for own in scores)
    rows, bases = [], {}
    for series in kind.series:
        for at, own in enumerate(own for own in scores if label_of(own) == series.label):
            label, note = own.system or UNNAMED, _calls(own, words)
            if series.label:  # All of a system's shares rest on the same calls, said once.
                bases[label] = note
                label, note = "" if at else in_words(series.label), label
            first, second = (
                (own.human_scale_score, own.judge_score) if labelled else (own.judge_score, None)
            )
            note = " · ".join([note, *_caveat(own)])
            rows.append(ChartRow(label=label, estimate=first, second=second, note=note))
    scale = kind.series[0].scale
    # An amount such as minutes has no points, and no end but that of its figures.
    reach = max((row.estimate.high or row.estimate.value or 0 for row in rows), default=0)
    top = scale.max if scale.options else max(1.1 * reach, scale.min + 1)
    yield Chart(rows, bounds=(scale.min, top), series=words.series[::-1])
    yield from (hint(f"{system}: {text}") for system, text in bases.items())


def withheld(filled: Bounds) -> str:
    return "withheld: the failures leave it between {} and {}".format(*map(number, filled))


def margin_rows(result: Result, thresholds: Thresholds, *, shares: bool) -> Iterator[ChartRow]:
    """A check's first row bears its name and outcome."""
    for name, check in result.checks.items():
        drawn = (
            (estimate, margin)
            for estimate, margin in deciding_estimates(name, result, thresholds)
            if margin.is_share == shares and estimate.value is not None
        )
        for at, (estimate, margin) in enumerate(drawn):
            yield ChartRow(
                label="" if at else capitalized(check_words(name)),
                outcome=None if at else check.outcome,
                note=f"{in_words(margin.meaning)}: {_range(margin.low, margin.high)}",
                estimate=estimate,
                margin=(margin.low, margin.high),
            )


def _agreement(result: Result, comparison: Comparison | None) -> list[Block]:
    counts, found, kind = result.counts, result.statistics, result.kind
    labels = f"{counted(counts['labels'], 'label')} from {counted(counts['raters'], 'rater')}"
    always = kind.association_statistic, "human_alpha"
    rows: list[tuple[str, Cell]] = [
        (words, str(found[name]) if found[name].value is None else EstimateCell(found[name]))
        for name, words in result.words.statistics.items()
        if name in found and (found[name].value is not None or name in always)
    ]
    statistics = Table(("Statistic", "Estimate [95% interval]"), rows)
    figure = _confusion(result) if result.codes else _plot(result, comparison)
    return [
        hint(f"{sample_words([result])}, with {labels}."),
        fragment("agreement", figure, statistics),
        Bullets(list(findings(result))),
    ]


def _plot(result: Result, comparison: Comparison | None) -> Block:
    points: Iterable[tuple[float, float]]
    if comparison:
        scores = comparison.judge.scores
        points = ((fmean(comparison.labels[item]), scores[item]) for item in comparison.items)
        across, up, counts = "Mean label", "Judge's score", result.words.items
    else:
        points = ((c.human, c.judge) for c in result.confusion for _ in range(c.count))
        across, up, counts = "Label", "Judge's score, rounded", "labels"
    bounds = result.scale.min, result.scale.max
    return agreement_plot(points, bounds=bounds, across=across, up=up, counts=counts)


def _confusion(result: Result) -> Block:
    cells = Counter({(cell.judge, cell.human): cell.count for cell in result.confusion})
    codes = result.codes
    counts = {name: [cells[own, other] for other in codes.values()] for name, own in codes.items()}
    totals = {other: sum(cells[own, other] for own in codes.values()) for other in codes.values()}
    shares = {(cell.judge, cell.human): cell.share or 0 for cell in result.confusion}
    columns = {other: sum(shares.get((own, other), 0) for own in totals) for other in totals}
    matched = [percent(shares.get((c, c), 0) / n) if n else MISSING for c, n in columns.items()]
    # Where one of the judge's answers has no label, no weight makes the labels stand for all.
    rate = result.statistics.get("human_rate")
    known = any(shares.values()) and not (rate and rate.value is None)
    weighted = any(not isclose(shares[cell], n / cells.total()) for cell, n in cells.items())
    unused = [name for name, code in codes.items() if not totals[code]]
    caption = sentences(
        f"Each rater's label counts once, against {result.kind.words.counted}.",
        "Matched is the share of a column that the judge gave too." * known,
        f"The labels are not spread evenly over the {result.words.items}, so it is weighted to "
        "stand for all, and the counts are not." * (known and weighted),
        f"No rater used {', '.join(unused)}, so nothing shows that the judge would recognise "
        f"{'them' if unused[1:] else 'it'}." * bool(unused),
    )
    return fragment("confusion", counts, totals.values(), matched * known, caption)


def _margin_charts(result: Result, policy: Policy) -> Iterator[Block]:
    """A chart for each unit, of the checks' estimates against the margins that decide them."""
    how = "Shading marks the margin. One-sided bounds, a little inside these intervals, decide."
    points = result.kind.words.effect.format(scale=result.scale)
    for unit, shares in ((points, False), ("Share of calls", True)):
        if rows := list(margin_rows(result, policy.thresholds, shares=shares)):
            yield hint(f"{unit}.", how)
            yield Chart(rows, reference=0)
            how = ""


def _range(low: float, high: float) -> str:
    if low == -inf:
        return f"at most {high:.3g}"
    if high == inf:
        return f"at least {low:.3g}"
    return f"within ±{high:.3g}" if low == -high else f"{low:.3g} to {high:.3g}"


def _checks(result: Result, policy: Policy) -> Iterator[Block]:
    """Those that found the same, as by not running, share a line. Passes are folded."""
    checks = shown_checks(result)
    alike = grouped(
        checks, lambda n: (role_of(n, policy), checks[n].outcome, check_finding(checks[n]))
    )
    yield check_lines((names, *line) for line, names in alike.items() if line[1] != "pass")
    if passed := [(names, *line) for line, names in alike.items() if line[1] == "pass"]:
        yield Section("The checks that passed", [check_lines(passed)], folded=len(passed) > 2)


def _systems(result: Result, comparison: Comparison | None, provenance: Provenance) -> Block:
    """A certificate holds no shares of labels, so those need the judge's rows."""
    words = result.kind.words
    if result.systems:
        terms = hint(scale_terms([result], provenance))
        return Section(words.title, [terms, *scores_chart(result.systems, result.scale, words)])
    if comparison is None:
        return ""
    briefs = map(BriefRating.of, comparison.judge.rows)
    marks = [row._replace(system=row.system or UNNAMED, shares=None) for row in briefs]
    group = Group(result.judge, result.metric, marks, None)
    scores = list(system_scores(group, result.kind, provenance.policy.thresholds.max_failure_rate))
    uncorrected = hint(f"{words.caption}, with 95% intervals, and not corrected by the labels.")
    return Section(words.title, [uncorrected, *scores_chart(scores, result.kind, words)])


def _calls(score: JudgeScore, words: Words) -> str:
    items = basis([(score.trajectories, score.scenarios)], words.item)
    idle = f" · {percent(score.not_applicable_rate)} not applicable"
    return f"{items} · {percent(score.failure_rate)} failed{idle * bool(score.not_applicable_rate)}"


def _caveat(score: JudgeScore) -> Iterator[str]:
    if score.filled_means:
        yield withheld(score.filled_means)
    elif score.judge_score.low is None:
        yield str(score.judge_score.reason)
    elif score.claim == "these_scenarios":
        yield "interval for these scenarios only"


def _worst_cases(result: Result, comparison: Comparison | None, links: Links) -> Iterator[Section]:
    def cases(examples: Iterable[Example]) -> Block:
        linked = [(named(one, result), links((one.system, one.trajectory))) for one in examples]
        return fragment("examples", linked)

    # A certificate keeps no examples of a check that passed, yet a reader wants to see them.
    found = islice(disagreements(comparison), MOST_EXAMPLES) if comparison else ()
    if worst := result.checks["alignment"].examples or tuple(found):
        how = hint("Where the judge is furthest from the labels.")
        yield Section("Worst disagreements", [how, cases(worst)])
    for name, check in result.checks.items():
        if check.examples and name != "alignment":
            yield Section(
                f"Worst cases for {check_words(name)}",
                [cases(check.examples)],
                state=check.outcome,
                folded=check.outcome != "fail",
            )
