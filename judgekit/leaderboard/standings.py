"""`rank`: the standings of a board, derived afresh from its record, or of some pairwise runs."""

import shlex
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from operator import attrgetter
from statistics import median
from typing import Any, TypeAlias

from judgekit.calibration.certificate import Certificate, load_certificate
from judgekit.calibration.findings import cautions, check_finding, shown_checks, terms
from judgekit.calibration.judge_score import correction, per_trajectory
from judgekit.calibration.policy import Thresholds, on_scale
from judgekit.calibration.scored import scenarios_in
from judgekit.errors import InputError
from judgekit.files.reading import PathLike, as_path
from judgekit.importers.paths import one_or_many
from judgekit.leaderboard.board import Board, load_board
from judgekit.leaderboard.choices import pair_standings, pair_tables
from judgekit.leaderboard.labels import Labels, board_labels
from judgekit.leaderboard.record import Attempt, Entrant
from judgekit.leaderboard.resubmission import ScoredAttempt, Team, TeamHistory
from judgekit.leaderboard.results import (
    COMPUTED,
    CheckLine,
    Entry,
    Lead,
    Leaderboard,
    Standings,
    Unranked,
)
from judgekit.leaderboard.style import style_of
from judgekit.metrics.ordinal import Scale
from judgekit.metrics.rubric import Metric
from judgekit.ratings.calls import Item, grouped
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run, is_run, open_run
from judgekit.stats.estimate import Estimate
from judgekit.stats.means import Correction
from judgekit.stats.ranks import Gap, Ranking, paired_gap, rank_ranges
from judgekit.stats.regression import style_controlled
from judgekit.trajectory.scenario import Scenario

Styles: TypeAlias = Callable[[int | None], Mapping[Item, Mapping[str, float]]]
"""From an attempt's number to the style of each of its trajectories."""


def rank(
    board: PathLike | Iterable[PathLike], *, certificate: Certificate | PathLike | None = None
) -> Leaderboard:
    """Rank a board's entries, or the systems in folders that `compare` wrote. No judge is called.

    `certificate` is for pairwise runs, since a board names its own.
    """
    paths = [as_path(path, "board") for path in one_or_many(board)]
    if not paths:
        raise InputError("There is nothing to rank. Give a board's file, or pairwise runs.")
    if len(paths) == 1 and not is_run(paths[0]):
        if certificate is not None:
            problem = "a board names its own certificate. Leave the other one out."
            raise InputError(problem, file=paths[0])
        return _of_board(load_board(paths[0]))
    runs = [open_run(path) for path in paths]
    return _of_pairs(runs, None if certificate is None else load_certificate(certificate))


def _of_pairs(runs: Sequence[Run], certificate: Certificate | None) -> Leaderboard:
    thresholds = certificate.provenance.policy.thresholds if certificate else Thresholds()
    tables, notes = pair_tables(runs)
    metrics = []
    for pairs in tables:
        run, row = pairs[0].run, pairs[0].row
        scenarios = scenarios_in({pair.run.path: pair.run for pair in pairs}.values())
        judged = _judged(certificate, run, row.rater, row.metric, scenarios)
        ranked = _ranked(*pair_standings(pairs, thresholds.max_failure_rate))
        metrics.append(Standings(**judged, **ranked, scale=None))
    return Leaderboard(
        name="Pairwise runs",
        kind="pairs",
        metrics=tuple(metrics),
        terms=(*terms(certificate), *cautions(certificate)) if certificate else (),
        notes=tuple(notes),
    )


def _of_board(board: Board) -> Leaderboard:
    attempts, withdrawn = board.attempts(), board.record.withdrawals()
    admitted = [attempt for attempt in attempts if attempt.admitted]
    runs = {one.number: board.run_of(one) for one in admitted}
    by_team = grouped(((one, runs[one.number]) for one in admitted), lambda pair: pair[0].team)
    teams = {name: Team(board, own, withdrawn) for name, own in by_team.items()}
    labels, notes = board_labels(board, runs, teams)

    @cache
    def styles(number: int | None) -> dict[Item, dict[str, float]]:
        return {(t.system, t.id, None): style_of(t) for t in runs[number].trajectories()}

    histories = [team.histories() for team in teams.values()]
    metrics = (
        _by_scores(board, metric, [own[metric.name] for own in histories], styles, labels)
        for metric in map(board.expected.bounded, board.metrics)
    )
    certificate = board.certificate
    waiting = {one.number for team in teams.values() for one in team.waiting()}
    outdated = [one for one in admitted if one.number in waiting]
    where = f"The record is the folder {board.record.folder.name}, beside {board.path.name}."
    codes = Counter(code for one in attempts for code in sorted({r.code for r in one.reasons}))
    return Leaderboard(
        name=board.settings.name or board.run.rubric.name,
        kind="scores",
        metrics=tuple(metrics),
        terms=(*terms(certificate), *cautions(certificate)) if certificate else (),
        attempts=len(attempts),
        refused=len(attempts) - len(admitted),
        refusals=dict(codes.most_common()),
        other_terms=tuple(
            Unranked(**dict(one.entrant), changes=tuple(one.terms.changes_to(board.terms)))
            for one in outdated
        ),
        withdrawn=tuple(withdrawn.values()),
        notes=(*([] if attempts else [where]), *notes, *_to_enter(board, outdated)),
    )


def _to_enter(board: Board, outdated: Sequence[Attempt]) -> Iterator[str]:
    """The latest entries come first, as whatever follows them has to beat them."""
    shown = [one for one in outdated if any(own.stands for own in one.placings.values())]
    for one in (*reversed(shown), *(one for one in outdated if one not in shown)):
        if board.fits(one):
            run = f"{board.record.folder.name}/{one.run}"
            words = shlex.join([run, "--board", board.path.name, f"--team={one.team}"])
            yield f"To enter attempt {one.number} again, beside the board: `judgekit gate {words}`"


def _judged(
    certificate: Certificate | None,
    run: Run,
    judge: str,
    metric: str,
    scenarios: Iterable[Scenario | None],
) -> dict[str, Any]:
    """The fields of `Standings` that say who judged, and whether to believe it."""
    fingerprint = run.fingerprint(judge, metric)
    fields: dict[str, Any] = {"metric": metric, "judge": judge, "fingerprint": fingerprint.digest}
    fields |= {"question": run.rubric.metric(metric).wording, "labels": 0}
    if certificate is None:
        return fields | {"trusted": False, "certificate": "no certificate was given"}
    for result in certificate.results:
        if (result.metric, result.fingerprint_digest) == (metric, fingerprint.digest):
            fields["labels"] += result.counts["labels"]
            fields["checks"] = tuple(
                CheckLine(name=name, outcome=check.outcome, summary=check_finding(check))
                for name, check in shown_checks(result).items()
            )
    standing = certificate.standing(fingerprint, metric, judge, scenarios)
    return fields | {"trusted": standing.trusted, "certificate": standing.note}


def _ranked(
    entries: Iterable[Entry], leads: Sequence[Lead], higher_is_better: bool = True
) -> dict[str, Any]:
    """The fields of `Standings` that hold them, best first.

    The corrected take the places that the judge gives them, in the order of their own.
    """

    def place(score: Estimate) -> tuple[bool, float]:
        return score.value is None, (score.value or 0) * (-1 if higher_is_better else 1)

    judged = sorted(entries, key=lambda entry: place(entry.judge_score))
    human = iter(sorted((e for e in judged if e.corrected), key=lambda e: place(e.headline)))
    best_first = [next(human) if entry.corrected else entry for entry in judged]
    at = {entry.system: index for index, entry in enumerate(best_first)}
    detectable = [lead.detectable for lead in leads if lead.detectable is not None]
    return {
        "entries": best_first,
        "leads": sorted(leads, key=lambda lead: (at[lead.ahead], at[lead.behind])),
        "detectable_gap": median(detectable) if detectable else None,
    }


def _by_scores(
    board: Board, metric: Metric, teams: Collection[TeamHistory], styles: Styles, labels: Labels
) -> Standings:
    def in_order(attempts: Iterable[ScoredAttempt]) -> tuple[Entrant, ...]:
        return tuple(sorted((one.attempt.entrant for one in attempts), key=attrgetter("attempt")))

    scenarios = board.scenarios_for(metric.name)
    judged = _judged(board.certificate, board.run, board.judge_name, metric.name, scenarios)
    if metric.is_computed:
        judged |= {"trusted": True, "certificate": COMPUTED, "checks": ()}
    elif mismatch := board.policy_mismatch:  # The policy may have changed since the gate saw it.
        judged |= {"trusted": False, "certificate": f"the certificate {mismatch}"}
    issued = board.certificate.provenance.policy if board.certificate else board.policy
    thresholds = issued.thresholds
    # No wording moves what code computes.
    margin = 0 if metric.is_computed else on_scale(thresholds.probe_margin, metric.scale.span)

    # The gate keeps a name to one team.
    named = {team.entry.attempt.system: team.entry for team in teams if team.entry}
    scored = {name: one for name, one in named.items() if one.scores}
    merits = {name: one.merits for name, one in scored.items()}
    judge_scores = {name: one.score(thresholds.max_failure_rate) for name, one in named.items()}
    sources, human, means = {}, {}, {}
    for name, one in named.items():
        given = labels.get(one.attempt.number, ())
        own = [label for label in given if label.metric == metric.name and label.status == "ok"]
        sources[name] = {label.source or "human" for label in own}
        usable = own and one.scores and not (judge_scores[name].filled_means or metric.is_computed)
        found = _correction(board, one, own) if usable else Correction()
        means[name] = found.mean()
        if means[name].value is not None:
            human[name] = found
    # Labels that could not certify the judge do not overrule it either.
    corrected = {name for name in human if sources[name] <= set(board.policy.sources)}
    gaps = rank_ranges(merits, bounds=metric.scale.bounds).gaps
    firm = {
        pair: Gap.tested(_human_gap(*pair, human, metric), gap.scenarios)
        for pair, gap in gaps.items()
        if corrected.issuperset(pair)
    }
    ranking = Ranking.of(merits, gaps | firm, firm, metric.scale.span)
    controlled = _style_controlled(scored, metric, styles)
    entries = (
        Entry(
            **dict(one.attempt.entrant),
            **{k: v for k, v in judge_scores[name] if k in Entry.model_fields},
            ranks=ranking.ranges.get(name),
            human_scale_score=means[name],
            corrected=name in corrected,
            label_sources=tuple(sorted(sources[name])),
            style_controlled=controlled.get(name) or Estimate.undefined("there are no scores"),
            flags=tuple(flag.message for flag in one.attempt.flags),
        )
        for name, one in named.items()
    )
    leads = [
        _with_both_gaps(Lead.of(pair, gap), scored, human, pair in firm, margin)
        for pair, gap in ranking.gaps.items()
    ]
    return Standings(
        **judged,
        **_ranked(entries, leads, metric.higher_is_better),
        scale=Scale(min=metric.scale.min, max=metric.scale.max),
        higher_is_better=metric.higher_is_better,
        margin=margin,
        not_advanced=in_order(one for team in teams for one in team.not_advanced),
        replaced=in_order(one for team in teams for one in team.replaced),
    )


def _style_controlled(
    scored: Mapping[str, ScoredAttempt], metric: Metric, styles: Styles
) -> dict[str, Estimate]:
    if len(scored) < 2:
        return dict.fromkeys(scored, Estimate.undefined("it takes two entries"))
    rows = [
        (score, name, scenario, styles(one.attempt.number)[item])
        for name, one in scored.items()
        for item, score, scenario in zip(one.scores, *per_trajectory(one.counted), strict=True)
    ]
    scores, systems, scenarios, measured = zip(*rows, strict=True)
    features = {name: [style[name] for style in measured] for name in measured[0]}
    return style_controlled(scores, systems, scenarios, features, bounds=metric.scale.bounds)


def _with_both_gaps(
    lead: Lead,
    scored: Mapping[str, ScoredAttempt],
    human: Mapping[str, Correction],
    corrected: bool,
    margin: float,
) -> Lead:
    """Beside the gap that was tested, which is the corrected one or the judge's, the other."""
    a, b = scored[lead.ahead], scored[lead.behind]
    if corrected:
        plain = paired_gap(a.merits, b.merits, bounds=a.metric.scale.bounds).estimate
        return lead.model_copy(
            update={"corrected": True, "gap": plain, "human_scale_gap": lead.gap}
        )
    slight = lead.significant and (lead.gap.value or 0) < margin
    other = _human_gap(lead.ahead, lead.behind, human, a.metric)
    return lead.model_copy(update={"within_margin": slight, "human_scale_gap": other})


def _human_gap(a: str, b: str, human: Mapping[str, Correction], metric: Metric) -> Estimate:
    """Towards the better end."""
    if a not in human or b not in human:
        return Estimate.undefined("it takes a human-scale score of both")
    return human[a].less(human[b]) if metric.higher_is_better else human[b].less(human[a])


def _correction(board: Board, one: ScoredAttempt, labels: Sequence[Rating]) -> Correction:
    """Without what the judge was tuned on, where it errs less than anywhere else."""
    run, metric = board.run_of(one.attempt), one.metric
    learned = {row.trajectory for row in run.ratings() if row.tuned_on}
    ratings, units, counted, labels = (
        [row for row in rows if row.metric == metric.name and row.trajectory not in learned]
        for rows in (run.ratings(), run.units(), one.counted, labels)
    )
    if not labels:
        return Correction()
    answered = board.expected.answered(run, metric.name)
    [series] = metric.scale.series
    return correction(metric, series, ratings, labels, units, counted=counted, answered=answered)
