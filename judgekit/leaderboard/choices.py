"""Bradley-Terry strengths of the systems in runs that compare pairs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from judgekit.errors import InputError
from judgekit.leaderboard.results import Entry, Lead
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import Preference, Status
from judgekit.runs.choices import Choices
from judgekit.runs.copies import distinct_preferences
from judgekit.runs.folder import Run
from judgekit.stats.estimate import Estimate
from judgekit.stats.ranks import bradley_terry
from judgekit.summary.choices import pair_status, share_of_wins


class RunPair(NamedTuple):
    """One pair of a run, judged once in both orders."""

    run: Run
    systems: tuple[str, str]
    row: Preference
    """That of either order."""
    status: Status
    share: float
    """The first system's share of wins, where the status is ok."""


def pair_tables(runs: Sequence[Run]) -> tuple[list[list[RunPair]], list[str]]:
    """The pairs of each metric and fingerprint, and notes on them."""
    for run in runs:
        try:
            run.require_kind(Choices)
        except InputError as error:
            raise InputError(f"{error} To rank scores, give a board's file.") from None
    _refuse_namesakes(runs)
    tables: dict[tuple[str, str], dict[object, RunPair]] = defaultdict(dict)
    repeated = 0
    for run in runs:
        systems, rows = (run.sides.a.system, run.sides.b.system), distinct_preferences(run)
        for orders in grouped(rows, lambda r: (r.metric, r.rater, r.pair, r.repeat)).values():
            row = orders[0]
            pair = RunPair(run, systems, row, pair_status(orders), share_of_wins(orders))
            table = tables[row.metric, run.fingerprint(row.rater, row.metric).digest]
            sides = frozenset(zip(systems, (row.trajectory_a, row.trajectory_b), strict=True))
            repeated += table.setdefault((sides, row.scenario, row.repeat), pair) is not pair

    notes = [f"Pairs that stand in several runs count once: {repeated}."] if repeated else []
    for metric, count in Counter(metric for metric, _ in tables).items():
        if count > 1:
            notes.append(f"{metric} had {count} different judges, and each has a table of its own.")
    return [list(table.values()) for table in tables.values()], notes


def pair_standings(pairs: Sequence[RunPair], most: float) -> tuple[list[Entry], list[Lead]]:
    """A system's strength is withheld if over the share `most` of its pairs failed."""
    by_system: dict[str, list[RunPair]] = defaultdict(list)
    for pair in pairs:
        for system in pair.systems:
            by_system[system].append(pair)
    withheld = {system for system, own in by_system.items() if _failure_rate(own) > most}
    strengths = {}
    if kept := [one for one in pairs if one.status == "ok" and withheld.isdisjoint(one.systems)]:
        a, b = zip(*(pair.systems for pair in kept), strict=True)
        strengths = bradley_terry(a, b, [p.share for p in kept], [p.row.cluster for p in kept])

    entries, too_many = [], f"withheld, as more than {most:.0%} failed"
    for system, own in by_system.items():
        strength, why = strengths.get(system), too_many if system in withheld else "no pair counts"
        calls = sum(pair.status != "not_applicable" for pair in own)
        entry = Entry(
            system=system,
            ranks=strength.ranks if strength else None,
            judge_score=strength.estimate if strength else Estimate.undefined(why),
            scenarios=len({pair.row.cluster for pair in own if pair.status == "ok"}),
            calls=calls,
            failure_rate=_failure_rate(own),
            not_applicable_rate=1 - calls / len(own),
        )
        entries.append(entry)
    gaps = {(a, b): gap for a, own in strengths.items() for b, gap in own.gaps.items()}
    return entries, [Lead.of(pair, gap) for pair, gap in gaps.items()]


def _refuse_namesakes(runs: Sequence[Run]) -> None:
    """A name is all that links the runs, so it must mean one system in all of them."""
    seen: dict[tuple[str, str | None, str], tuple[str, Run]] = {}
    for run in runs:
        for one in run.trajectories():
            content = one.content_hash()
            known, first = seen.setdefault((one.system, one.scenario_id, one.id), (content, run))
            if known != content:
                raise InputError(
                    f"the trajectory {one.id!r} of {one.system!r} is not the one in {first.path}. "
                    "Give different systems different names, with `judgekit compare --system`.",
                    file=run.path,
                )


def _failure_rate(pairs: Sequence[RunPair]) -> float:
    statuses = Counter(pair.status for pair in pairs)
    return statuses["failed"] / max(statuses["failed"] + statuses["ok"], 1)
