"""A certificate's figures as tables, which the terminal, the page and a paper share."""

from collections.abc import Iterator, Mapping, Sequence

from judgekit.calibration.checks.alignment import (
    PROVEN,
    least_agreement,
    least_proven,
    measured_alpha,
)
from judgekit.calibration.findings import UNNAMED, Naming, other_sources
from judgekit.calibration.policy import Policy
from judgekit.calibration.result import MetricAgreement, Provenance, RankedJudge, Result
from judgekit.document.blocks import Cell, EstimateCell, Row, Table
from judgekit.document.wording import capitalized, joined, number, ranged, sentences, span
from judgekit.errors import listing
from judgekit.ratings.calls import grouped
from judgekit.stats.estimate import Estimate

Ranks = Mapping[tuple[str, str], RankedJudge]
"""By the judge and the result's title."""

_SHARES = {"Agreement": "agreement", "Precision": "precision", "Recall": "recall"}
_RATES = {"Judge's rate": "judge_rate", "Corrected rate": "human_rate"}
_CELLS = {"Both yes": (1, 1), "Judge only": (1, 0), "Labels only": (0, 1), "Both no": (0, 0)}
_PLACES = 3
_RANKING = (
    "A judge is ahead of another where its lead in agreement, paired over what both scored, holds "
    "at the 5% level after Holm's correction for all pairs on the metric. Other gaps may be noise, "
    "so a rank is a range. It takes no other check into account."
)


def _symbols(results: Sequence[Result]) -> str:
    """What measures the judge's agreement, such as "r or kappa"."""
    return " or ".join(sorted({result.words.symbol for result in results}, key=len))


def ranks_of(agreement: Sequence[MetricAgreement]) -> Ranks:
    """Within a metric, the best judge comes first."""
    return {(own.judge, one.title): own for one in agreement for own in one.ranking}


def by_rank(results: Sequence[Result], ranks: Ranks) -> list[Result]:
    places = {key: place for place, key in enumerate(ranks)}
    return [
        result
        for rivals in grouped(results, lambda result: result.title).values()
        for result in sorted(rivals, key=lambda r: places.get((r.judge, r.title), len(places)))
    ]


def _beaten(own: RankedJudge, ranks: Ranks, title: str) -> str:
    """The judges over which its lead counts. On the items that two share, the lower may lead."""
    rivals = [rival for (_, where), rival in ranks.items() if where == title and rival is not own]
    gaps = ((r.judge, own.leads.get(r.judge) or r.leads[own.judge]) for r in rivals)
    return listing((n for n, gap in gaps if gap.significant and gap.ahead == (n in own.leads)), 3)


def agreement_table(results: Sequence[Result], policy: Policy, ranks: Ranks) -> Table:
    """Each verdict with the figures that alignment is decided on."""
    items, symbol = _items(results), _symbols(results)

    def row(result: Result) -> Row:
        alpha = measured_alpha(result.checks["alignment"])
        rank = ranks.get((result.judge, result.title))
        return _names(result) | {
            items: result.counts["items"],
            f"Judge's {symbol}": _association(result, result.statistics),
            "Bar": f"{least_agreement(alpha.value if alpha else None, policy.thresholds):.2f}",
            "Floor": f"{least_proven(alpha.value if alpha else None, policy.thresholds):.2f}",
            "Labels' alpha": EstimateCell(alpha) if alpha else "unknown",
            "Offset": _cell(result.statistics, "offset"),
            "Over floor": number(_over_floor(result, policy), _PLACES),
            "Verdict": result.verdict.words,
            "Rank": span(rank.ranks) if rank else "",
            "Ahead of": _beaten(rank, ranks, result.title) if rank else "",
        }

    legend = sentences(
        f"The judge's {symbol} is against single labels.",
        "For yes and no, it is phi." * any("precision" in own.statistics for own in results),
        "It must reach the bar, and be shown to exceed the floor. Both follow the labels' alpha.",
        "As that is an estimate too, the test is not of the interval shown, but of the one-sided "
        "bound under Over floor, which must be above 0.",
        "The offset, judge minus labels, does not decide trust."
        * any("offset" in own.statistics for own in results),
        _RANKING * any((own.judge, own.title) in ranks for own in results),
    )
    return Table.from_rows(map(row, by_rank(results, ranks)), legend=legend, name="calibration")


def _over_floor(result: Result, policy: Policy) -> float | None:
    """The least of the lower bounds on the judge's agreement less each part of the floor."""
    check, least = result.checks["alignment"], policy.thresholds.min_correlation
    parts = {PROVEN: 0, result.kind.association_statistic: least}
    parts |= {"proven_margin": 0} if measured_alpha(check) else {}
    bounds = {name: check.estimates.get(name, Estimate()).lower_bound for name in parts}
    known = [bound - parts[name] for name, bound in bounds.items() if bound is not None]
    return min(known) if len(known) == len(parts) else None


def yes_no_tables(results: Sequence[Result], name: Naming = str) -> Iterator[Table]:
    """Of those results whose answers are yes or no."""
    if not (results := [result for result in results if "precision" in result.statistics]):
        return
    shares = _SHARES | {"First miss": "first_miss_agreement"}
    rows = [_names(result, name) | _cells(result.statistics, shares) for result in results]
    legend = sentences(
        "Precision is the share of the judge's yes that the labels confirm, and recall the share "
        "of the labels' yes that the judge finds.",
        "First miss is how often the judge's first miss in a trajectory is the labels' first."
        * any(row["First miss"] != "" for row in rows),
    )
    yield _captioned(rows, "Agreement on yes and no", legend, "precision")

    def confusion(result: Result) -> Row:
        found = {(cell.judge, cell.human): cell.count for cell in result.confusion}
        counts: Row = {title: found.get(cell, 0) for title, cell in _CELLS.items()}
        return _names(result, name) | counts | _cells(result.statistics, _RATES)

    def size(count: str, noun: str) -> str:
        return ranged((result.counts[count] for result in results), noun)

    legend = (
        "Each rater's label counts once, unweighted. The rates are of yes, among all that the "
        "judge answered: its own, and that corrected by the labels."
    )
    item, *mixed = {result.words.item for result in results}
    caption = (
        f"The confusion table of {size('labels', 'label')} from {size('raters', 'rater')} on "
        f"{size('items', 'item' if mixed else item)}"
    )
    yield _captioned(list(map(confusion, results)), caption, legend, "confusion")


def slice_tables(results: Sequence[Result], name: Naming = str) -> Iterator[Table]:
    """One for each column that the results were cut by."""
    every = ((result, own) for result in results for own in result.slices)
    legend = "A slice has no verdict, and among many, some stand out by chance."
    for by, parts in grouped(every, lambda part: part[1].by).items():
        cut = [result for result, _ in parts]
        items, symbol = _items(cut), _symbols(cut)
        rows: list[Row] = [
            {
                **_names(result, name),
                f"By {by}": own.value,
                items: own.items,
                f"Judge's {symbol}": _association(result, own.statistics),
                **_cells(own.statistics, _SHARES | {"Accuracy": "accuracy"}),
                "Offset": _cell(own.statistics, "offset"),
            }
            for result, own in parts
        ]
        yield _captioned(rows, f"Agreement by {by}", legend, "slices")


def people_table(agreement: Sequence[MetricAgreement]) -> Table:
    def row(one: MetricAgreement) -> Row:
        alpha = one.among_people
        shown = str(alpha) if alpha.low is None else EstimateCell(alpha)
        return {"Metric": one.title, "Raters": listing(one.people), "Labels' alpha": shown}

    caption = (
        "Krippendorff's alpha among the raters, with its 95% interval, on the items that have two "
        "labels or more. It is 1 where they always agree, and 0 where they agree by chance alone."
    )
    return Table.from_rows(map(row, agreement), caption=caption, name="raters")


def systems_tables(
    results: Sequence[Result], provenance: Provenance, name: Naming = str
) -> Iterator[Table]:
    """Where a named system has a figure by its labels, which is a win rate for choices."""
    results = [
        result
        for result in results
        if any(own.system and own.human_scale_score.value is not None for own in result.systems)
    ]
    rows: list[Row] = [
        {
            **_names(result, name),
            "Metric": name(result.title) + "\N{NO-BREAK SPACE}↓" * result.lower_is_better,
            "Rate of": "yes" * ("precision" in result.statistics),
            "System": own.system or UNNAMED,
            "Scenarios": own.scenarios if result.words.corrected else "",
            "Judge's score, uncorrected [95%]": EstimateCell(
                own.judge_score, narrow=own.claim == "these_scenarios"
            ),
            "Corrected score [95%]": EstimateCell(own.human_scale_score),
        }
        for result in results
        for own in result.systems
    ]
    if rows:
        terms = scale_terms(results, provenance, name)
        legend = sentences(*sorted(set(map(_basis, results))), terms)
        yield _captioned(rows, "Each system's scores", legend, "systems")


def scale_terms(results: Sequence[Result], provenance: Provenance, name: Naming = str) -> str:
    """What the systems' scores are not, though a reader may take them so."""
    others = joined(other_sources(provenance))
    lower = joined({name(result.title): None for result in results if result.lower_is_better})
    return sentences(
        "For yes and no, a score is the rate of yes, even where no is the better answer."
        * any("precision" in result.statistics for result in results),
        lower and f"Lower is better for {lower}.",
        others
        and f"A corrected score is on the labels' scale. With {others} labels, that is not "
        "the scale of people.",
    )


def _basis(result: Result) -> str:
    if not result.kind.words.corrected:
        return (
            "For choices, the two are win rates: the judge's over all its pairs, and the labels' "
            "over the labelled ones."
        )
    by_unit = result.level == "unit" and "precision" in result.statistics
    weights = "each yes/no unit counts once" if by_unit else "scenarios weigh the same"
    return f"Each system is corrected with its own labels, which must be random, and {weights}."


def _captioned(rows: Sequence[Row], caption: str, legend: str, name: str) -> Table:
    """A metric or a judge that all rows share stands in the caption."""
    same = [key for key in ("Metric", "Judge") if len({row[key] for row in rows}) == 1]
    if about := ", ".join(f"{key.lower()}: {rows[0][key]}" for key in same):
        caption += f" ({about})"
    rest = (row | dict.fromkeys(same, "") for row in rows)
    return Table.from_rows(rest, caption=f"{caption}.", legend=legend, name=name)


def _names(result: Result, name: Naming = str) -> Row:
    return {"Metric": name(result.title), "Judge": result.judge}


def _cells(statistics: Mapping[str, Estimate], columns: Mapping[str, str]) -> Row:
    return {title: _cell(statistics, name, _PLACES) for title, name in columns.items()}


def _items(results: Sequence[Result]) -> str:
    are_units = all(result.level == "unit" for result in results)
    return capitalized(results[0].words.items) if are_units else "Items"


def _association(result: Result, statistics: Mapping[str, Estimate]) -> Cell:
    places = _PLACES if "precision" in statistics else 2
    return _cell(statistics, result.kind.association_statistic, places)


def _cell(statistics: Mapping[str, Estimate], name: str, places: int = 2) -> Cell:
    return EstimateCell(statistics[name], places=places) if name in statistics else ""
