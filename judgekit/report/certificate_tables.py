"""A calibration's tables for a paper."""

from collections.abc import Iterator, Sequence

from judgekit.calibration.certificate import Certificate, Result
from judgekit.calibration.prose.findings import of_pairs
from judgekit.report.captions import Intervals, losses, policy_terms
from judgekit.report.paper import PaperTable, caption
from judgekit.report.verdicts import agreement_of
from judgekit.report.wording import joined, ranged, readable

_SYMBOLS = {"kappa": "κ"}


def certificate_tables(certificate: Certificate) -> Iterator[PaperTable]:
    """Correlations and kappas do not compare, so each kind has a table."""
    scaled = [result for result in certificate.results if not result.labels]
    coded = [result for result in certificate.results if result.labels]
    return (_table(own, certificate) for own in (scaled, coded) if own)


def _table(results: Sequence[Result], certificate: Certificate) -> PaperTable:
    words, item = agreement_of(results[0]), "pair" if of_pairs(results[0]) else "trajectory"
    names = words.statistic, "human_alpha"
    intervals = Intervals([(own.statistics[name], own.claim) for own in results for name in names])
    agreement, alpha = (
        [intervals.cell(own.statistics[name], own.claim) for own in results] for name in names
    )
    columns = {
        "Metric": [readable(own.metric) for own in results],
        "Judge": [own.judge for own in results],
        "Items": [str(own.counts["items"]) for own in results],
        f"Judge's {_SYMBOLS.get(words.symbol, words.symbol)}": agreement,
        "Labels' α": alpha,
        "Verdict": [own.verdict.words for own in results],
        "Failed checks": [_failed(own) for own in results],
    }
    for constant in [name for name in ("Judge", "Items") if len(set(columns[name])) == 1]:
        del columns[constant]
    if not any(columns["Failed checks"]):
        del columns["Failed checks"]
    judge = "each judge" if "Judge" in columns else f"the judge {results[0].judge}"
    items, scenarios = ([own.counts[name] for own in results] for name in ("items", "scenarios"))
    rates = {f"{own.judge} on {readable(own.metric).lower()}": _failures(own) for own in results}
    return PaperTable(
        name="calibration",
        headings=list(columns),
        rows=list(zip(*columns.values(), strict=True)),
        caption=caption(
            f"{words.name} between {judge} and single labels, and {words.alpha} among the labels.",
            f"Each row rests on {ranged(items, item)} in {ranged(scenarios, 'scenario')}.",
            *intervals.sentences("pairs" if item == "pair" else "episodes"),
            *losses(rates, {}, "rating") if any(own.systems for own in results) else (),
            *policy_terms(certificate, results),
        ),
    )


def _failed(result: Result) -> str:
    return joined(name for name, check in result.checks.items() if check.outcome == "fail")


def _failures(result: Result) -> float:
    calls = sum(own.calls for own in result.systems)
    return sum(own.failures for own in result.systems) / max(calls, 1)
