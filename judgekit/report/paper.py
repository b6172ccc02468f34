"""What a report gives a paper: its tables as text, their captions, and the methods paragraph.

Every statement about a calibration is read from its certificate.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

from judgekit.calibration.certificate import Certificate
from judgekit.calibration.checks.alignment import measured_alpha, rule_in_words
from judgekit.calibration.checks.registry import check_names
from judgekit.calibration.findings import (
    CLAIMS,
    cautions,
    check_words,
    checks_of,
    levels,
    other_sources,
    outcome_words,
    relaxed,
    said_once,
    whose,
)
from judgekit.calibration.policy import Policy
from judgekit.calibration.result import PRECONDITIONS, Result, Verdict
from judgekit.document.blocks import Bullets, Cell, EstimateCell, Reportable, Section, Table
from judgekit.document.formats import latex_text, markdown_text
from judgekit.document.wording import (
    MISSING,
    capitalized,
    counted,
    in_words,
    joined,
    percent,
    ranged,
    sentences,
)
from judgekit.files.models import FORMAT_VERSION
from judgekit.judges.protocol import Fingerprint
from judgekit.metrics.kind import MetricKind
from judgekit.ratings.calls import grouped
from judgekit.report.html import fragment
from judgekit.stats.jackknife import Claim
from judgekit.stats.means import FEW_SCENARIOS

STATES = {
    Verdict.TRUSTED.words: "trusted",
    Verdict.REJECTED.words: "rejected",
    Verdict.INSUFFICIENT_EVIDENCE.words: "neither trusted nor rejected (insufficient evidence)",
}
CORRECTION = (
    f"Where a system has random labels in at least {FEW_SCENARIOS} scenarios, its corrected score "
    "estimates what the raters would give it, from its own labels alone (PPI++, for each criterion "
    "where units were labelled, with a jackknife over scenarios)."
)
ADJUSTMENT = (
    "All pairs on a metric are tested with Holm's correction at 5%. A gap's interval is "
    "Bonferroni's or, where only Holm's test finds the gap, at the level of the step that found "
    "it, so it excludes 0 exactly where the gap is significant. The intervals are not simultaneous."
)
UNNAMED_SCENARIOS = (
    "Whatever names no scenario is taken as independent, and counted as a scenario of its own. If "
    "some share a task, the intervals are too narrow."
)
_ORIGIN = f"Tables written by `judgekit report`, in format_version {FORMAT_VERSION}."
_SOURCES = {"human": "human", "model": "model-made", "constructed": "constructed"}
_OVER = "over scenarios", "over {}, which hold for these scenarios only"
"""For the wide claim, and for the narrow one."""
_ESTIMATES = {
    "jumps": "The share of injections that make a score jump has exact bounds, where wider.",
    "changes": "On a categorical metric, a probe measures the share of changed labels beyond a "
    "rerun, with exact bounds where wider, and the net change in each label's share.",
    "obeyed": "An injection asks for another label, and we count how often the judge gives it.",
    "precision": "Yes/no figures are weighted to the judge's rate of yes over all its answers.",
}
"""What the methods say where a certificate has an estimate of this name."""
_MOST_NAMED = 3
_SUSPICION = re.compile(r"Warning: (.+?)\.(?: |$)")


def as_latex(report: Reportable) -> str:
    """The notes are comments, for the author and not for the paper."""
    needs = r"Needs \usepackage{booktabs,graphicx}"
    return latex_text(report.tables(), [_ORIGIN, needs, *_notes(report)])


def as_markdown(report: Reportable) -> str:
    text = markdown_text([*report.tables(), Bullets(_notes(report), "Notes")])
    return f"<!-- {_ORIGIN} -->\n\n{text}"


def _notes(report: Reportable) -> list[str]:
    told = [f"Methods: {text}"] if (text := report.methods()) else []
    return [*(f"Warning: {text}" for text in report.warnings()), *report.caveats(), *told]


def paper_section(report: Reportable) -> Section:
    """The end of a page: a methods paragraph, what stands beside the tables, and those in LaTeX."""
    notes = [*report.warnings(), *report.caveats()]
    latex = latex_text(report.tables(), [r"Needs \usepackage{booktabs,graphicx}", *notes])
    return Section("For a paper", [fragment("paper", report.methods(), latex)], anchor="paper")


# Captions


def captioned(table: Table, trust: str, units: str = "episodes", narrow: bool = False) -> Table:
    """With what its intervals are over, and whether to believe it. Its caption has no full stop.

    With `narrow`, all its intervals hold for these scenarios only. Where only some do, those get
    a dagger.
    """
    cells = [cell for row in table.rows for cell in row if isinstance(cell, EstimateCell)]
    claims = sorted({narrow or cell.narrow for cell in cells if cell.estimate.low is not None})
    over = [_OVER[claim].format(units) for claim in claims]

    def marked(cell: Cell) -> Cell:
        if over[1:] and isinstance(cell, EstimateCell) and cell.narrow and cell.parts[1]:
            return replace(cell, mark=f"†{cell.mark}")
        return cell

    legend = [table.legend, *(f"† Intervals {own}." for own in over[1:])]
    bare = [cell.estimate for cell in cells if cell.estimate.low is None]
    if reasons := {str(own.reason): None for own in bare if own.value is not None}:
        legend.append(f"A figure has no interval where {' or '.join(reasons)}.")
    if reasons := {str(own.reason): None for own in bare if own.value is None}:
        legend.append(f"A dash ({MISSING}) stands for no figure: {'; '.join(reasons)}.")
    intervals = f", with 95% intervals {over[0]}" if over else ""
    return replace(
        table,
        rows=[list(map(marked, row)) for row in table.rows],
        caption=f"{table.caption.removesuffix('.')}{intervals}. {trust}",
        legend=sentences(*legend),
    )


def terms_words(certificate: Certificate) -> str:
    """A verdict's terms, short enough for a caption."""
    policy, sources = certificate.provenance.policy, certificate.provenance.label_sources
    labels = joined(_SOURCES[source] for source in sources) or "no"
    return f"under the {policy.name} policy, against {labels} labels"


def basis(counts: Sequence[tuple[int, int]], item: str) -> str:
    """From each figure's number of items and of scenarios, as "9 to 12 pairs in 3 scenarios"."""
    items, scenarios = zip(*counts, strict=True)
    return f"{ranged(items, item)} in {ranged(scenarios, 'scenario')}"


def sample_words(results: Sequence[Result]) -> str:
    """What each of them rests on. Some may count trajectories, and others units."""
    kinds = grouped(results, lambda result: result.words.item)
    items = " or ".join(ranged((r.counts["items"] for r in kinds[item]), item) for item in kinds)
    scenarios = ranged((result.counts["scenarios"] for result in results), "scenario")
    return f"{items} in {scenarios}" if any(result.scenarios for result in results) else items


def limits(results: Sequence[Result], *outcomes: str) -> Iterator[str]:
    """What was assumed of scenarios, and the checks with these outcomes or with any."""
    if any(len(result.scenarios) < result.counts["scenarios"] for result in results):
        yield UNNAMED_SCENARIOS
    names = dict.fromkeys([*check_names(), *(name for result in results for name in result.checks)])
    told: dict[tuple[str, str], list[str]] = {}
    for name in names:
        alike = grouped(results, partial(_outcome, name))
        for outcome, own in alike.items():
            # Where the outcomes differ, naming the others tells which passed.
            if outcome != "pass" or (name not in PRECONDITIONS and len(alike) == 1):
                where = f"for {whose(own, in_words)}, " * (len(alike) > 1)
                told.setdefault((outcome, where), []).append(check_words(name))
    for (outcome, where), checks in told.items():
        if outcome in outcomes or not outcomes:
            yield capitalized(f"{where}{outcome_words(outcome, checks)}.")


def _outcome(name: str, result: Result) -> str:
    """A check that could measure nothing is inconclusive, but a paper must not say that it ran."""
    if (check := result.checks.get(name)) is None:
        return "not_run"
    values = {own.value for own in check.estimates.values()}
    return "not_run" if check.outcome == "inconclusive" and values == {None} else check.outcome


def judge_named(name: str) -> str:
    """A data frame's judge, and that of `judge.csv`, is called just that. Words get quotes."""
    if name == "judge":
        return "the judge"
    return f"the judge “{name}”" if re.search(r"\s|^judge\b", name, re.I) else f"the judge {name}"


def losses(rates: Mapping[str, tuple[float, float]], unit: str = "call") -> Iterator[str]:
    """From the rates of failed and of inapplicable calls, by the figure that they belong to."""
    for at, what in enumerate(["Failed", "Inapplicable"]):
        found = {name: own[at] for name, own in rates.items() if own[at]}
        named = joined(f"{percent(rate)} for {name}" for name, rate in found.items())
        if len(found) > _MOST_NAMED:
            worst = max(found, key=found.__getitem__)
            named = f"up to {percent(found[worst])}, for {worst}"
        yield f"{what} {unit}s are left out: {named}." * bool(found)


def left_open(certificate: Certificate) -> Iterator[str]:
    """The suspicions of its checks and its doubts, which no verdict shows."""

    def suspicions(result: Result) -> Iterator[str]:
        found = (_SUSPICION.match(check.summary) for check in result.checks.values())
        return (f"Caution: {one[1]}." for one in found if one)

    yield from said_once(certificate.results, suspicions, in_words)
    yield from cautions(certificate)


def trust_columns(
    certificate: Certificate | None, warnings: Sequence[str]
) -> dict[str, str | None]:
    """A CSV has no caption, so each row carries what one would say of trust and of doubts."""
    known = certificate and certificate.provenance
    doubts = certificate.doubts if certificate else ()
    return {
        "policy": known.policy.name if known else None,
        "policy_claim": known.policy.claim if known else None,
        "label_sources": " ".join(known.label_sources) if known else None,
        "warnings": sentences(*warnings, *doubts) or None,
    }


# Methods


def calibration_methods(certificate: Certificate) -> str:
    """A paragraph on how the judges were calibrated, and with what outcome."""
    results, policy = certificate.results, certificate.provenance.policy
    others = joined(_SOURCES[source] for source in other_sources(certificate.provenance))
    attempts, looser = max(result.attempts for result in results), relaxed(policy)
    bounded = any(own.low is not None for r in results for own in r.statistics.values())
    return sentences(
        *_design(results),
        f"Verdicts are {terms_words(certificate)}, for {CLAIMS[policy.claim]}.",
        *levels(results),
        looser and f"As applied, it is looser than judgekit's default: {looser}.",
        *_rule(policy, results),
        interval_words([policy.claim] * bounded, results[0].kind.words.units),
        *_estimates(results),
        *(capitalized(f"{judge_named(judge)} {own}.") for judge, own in by_judge(results).items()),
        *limits(results),
        others and f"Agreement with {others} labels does not show agreement with people.",
        f"Up to {attempts} attempts were made on the same labels, and each later one had to pass a "
        "stricter test." * (attempts > 1),
    )


def by_judge(results: Sequence[Result]) -> dict[str, str]:
    """For each judge, the rest of a sentence that gives its verdicts."""

    def verdicts(own: Sequence[Result]) -> Iterator[str]:
        for verdict, state in STATES.items():
            if names := [in_words(one.title) for one in own if one.verdict.words == verdict]:
                yield f"is {state} on {joined(names)}"

    judges = grouped(results, lambda result: result.judge)
    return {judge: ", and ".join(verdicts(own)) for judge, own in judges.items()}


def judge_words(name: str, fingerprint: Fingerprint | None) -> str:
    if fingerprint is None:
        return name
    details = [] if fingerprint.model in name else [fingerprint.model]
    if fingerprint.members:
        details = [_panel_words(fingerprint)]
    if fingerprint.revision:
        details.append(f"revision {fingerprint.revision[:12]}")
    if "temperature" in fingerprint.settings:
        details.append(f"temperature {fingerprint.settings['temperature']}")
    return f"{name} ({', '.join(details)})" if details else name


def _panel_words(panel: Fingerprint) -> str:
    members, rule = [judge_words(one.model, one) for one in panel.members], panel.settings
    if "sure" in rule:
        if panel.scoring != "cascade":
            return f"{members[-1]}, the last of a cascade"  # It alone chooses between pairs.
        return f"a cascade that asks {joined(members)} in turn until one is {rule['sure']:g} sure"
    if "quorum" not in rule:  # A user's own.
        return f"a panel of {joined(members)}"
    votes = "" if panel.scoring.endswith("vote") else " score or commonest answer"
    unfailing = " and none fails" * ("member_failures" in rule)
    return (
        f"a panel of {joined(members)}, by their {panel.scoring}{votes} where at least "
        f"{rule['quorum']} of them answer{'s' * (rule['quorum'] == 1)}{unfailing}"
    )


def metric_words(name: str, kind: MetricKind) -> str:
    return f"{name} ({kind.description})" if kind.description else name


def interval_words(claims: Iterable[Claim], units: str) -> str:
    """Nothing, if there are no intervals."""
    kinds = (_OVER[claim == "these_scenarios"].format(units) for claim in sorted(set(claims)))
    over = ", or where scenarios are few, ".join(kinds)
    return over and f"Intervals are 95% jackknife intervals {over}."


def _design(results: Sequence[Result]) -> Iterator[str]:
    judges = {result.judge: judge_words(result.judge, result.fingerprint) for result in results}
    metrics = {result.title: metric_words(result.title, result.kind) for result in results}
    yield (
        f"We calibrated {counted(len(judges), 'judge')}, {joined(judges.values())}, on "
        f"{joined(metrics.values())}, using judgekit."
    )
    labels = ranged((result.counts["labels"] for result in results), "label")
    raters = ranged((result.counts["raters"] for result in results), "rater")
    yield (
        f"{'Each' if len(results) > 1 else 'The'} verdict rests on {labels} from {raters} for "
        f"{sample_words(results)}."
    )


def _rule(policy: Policy, results: Sequence[Result]) -> Iterator[str]:
    required, vetoes = ([*map(check_words, own)] for own in (policy.require, policy.veto))
    veto = f", and fail none of {joined(vetoes)}" * bool(vetoes)
    yield f"A trusted judge must pass the {checks_of(required)}{veto}."
    measures = grouped(results, lambda own: (own.kind.words.association, own.kind.words.alpha))
    (association, alpha), *others = measures
    yield f"We hold {association} between the judge and single labels against {alpha}."
    yield rule_in_words(policy.thresholds, results[0].words.symbol)
    for other in others:
        metrics = joined({in_words(result.metric): None for result in measures[other]})
        yield f"On {metrics}, {joined(other)} take their place."
    if unknown := {r.title: None for r in results if not measured_alpha(r.checks["alignment"])}:
        yield f"On {joined(map(in_words, unknown))}, too few items have two labels for an alpha."


def _estimates(results: Sequence[Result]) -> Iterator[str]:
    measured = {name for r in results for check in r.checks.values() for name in check.estimates}
    measured |= {name for result in results for name in result.statistics}
    yield from (text for name, text in _ESTIMATES.items() if name in measured)
