"""`gate`: a submission in, an attempt on the board's record out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any

from judgekit.document.blocks import Block, Finding
from judgekit.errors import InputError, require_counts
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.importers.load import Trajectories, as_trajectories
from judgekit.judges.load import JudgeSpec, approve
from judgekit.judges.protocol import Judge
from judgekit.leaderboard.board import Board, load_board
from judgekit.leaderboard.judge import (
    certificate_reasons,
    changed_in_use,
    judge_of,
    measure_drift,
)
from judgekit.leaderboard.record import (
    RUNS,
    Attempt,
    Entrant,
    Reason,
    describe_reasons,
    describe_unready,
    is_unready,
)
from judgekit.leaderboard.resubmission import Team, placings
from judgekit.leaderboard.submission import Submission
from judgekit.metrics.rubric import Metric
from judgekit.runs.costs import Forecast, budgeted
from judgekit.runs.executor import DryRunStop, dry_run, is_dry_run, stop_if_dry_run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.runs.task import RatingTask, RunKind, plan
from judgekit.runs.writer import write_run
from judgekit.trajectory.models import Trajectory


def gate(
    submission: Trajectories,
    *,
    board: Board | PathLike,
    team: str | None = None,
    system: str | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
    judge: JudgeSpec | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    api_base: str | None = None,
    budget: float | None = None,
    progress: Progress | None = None,
) -> Attempt:
    """Admit a submission to a board or refuse it, and add the attempt to the board's record.

    The board's judge rescores it, unless a free check refuses. The same call resumes. Bad input,
    a judge that cannot work and a budget that runs out raise, and are no attempt. A board whose
    certificate does not hold, or whose judge fails the drift check, admits nothing and records
    nothing. The result is true only if the submission was admitted.

    Args:
        submission: One system's trajectories, or paths in any supported format.
        board: The board's file.
        team: Who submits it. By default, the system's name. A team holds one entry per metric.
        system: Picks one of the submission's systems, or renames its only one.
        format: The format of the paths, if it is not to be detected.
        columns: For a table of events, the column of each field.
        map: For Generative Agents, the folder of the town's map.
        judge: The board's judge, where that is your own object. Any other is rebuilt.
        concurrency: How many judgments to have in flight.
        api_base: The certified address of the judge's server, with any secret that it needs.
        budget: The most US dollars that this call may spend. Then it raises `BudgetError`.
        progress: Called with the judgments done and their total: for drift, then for scoring.
    """
    require_counts(concurrency=concurrency)
    for name, text in (("team", team), ("system", system), ("api_base", api_base)):
        if not isinstance(text, str | None):
            raise InputError(f"{name}: expected a string, not {type(text).__name__}.")
    if not (progress is None or callable(progress)):
        raise InputError(f"progress: expected a function, not {type(progress).__name__}.")
    board = load_board(board)
    given = as_trajectories(submission, format=format, columns=columns, map=map, confined=True)
    entry = Submission(board, given, team, system)
    rater = judge_of(board, judge, api_base)
    check_drift = partial(measure_drift, board, rater, concurrency=concurrency, progress=progress)
    workspace = board.record.workspace(entry.key)
    rescore = partial(
        write_run,
        _BoardScores(board),
        entry.episodes,
        judges=[rater],
        rubric=board.run.rubric.only(list(board.applies)),
        repeats=1,
        recheck=True,
        concurrency=concurrency,
        progress=progress,
        out=workspace,
    )

    def paid_steps() -> None:
        with suppress(DryRunStop):
            check_drift()
        rescore()

    if is_dry_run():
        raise DryRunStop(_forecast(entry, rater, paid_steps))
    # A second gate on the same submission waits here.
    with budgeted(budget, [rater]), board.record.locked(workspace.name):
        reasons, flags = _screen(entry, rater)
        if judge is None and not reasons:
            approve(rater, api_base)
        shifts, drift = ({}, []) if reasons else check_drift()
        reasons += drift
        if shifts:  # Calls that failed show nothing of the settings that a model takes.
            reasons += changed_in_use(board, rater)
        if not reasons:  # A judge that has moved must not leave scores for a retry.
            run = rescore()
            reasons += [*changed_in_use(board, rater), *entry.faults_in(run)]
            flags += entry.flags_in(run)
        with board.record.locked():
            earlier = board.attempts()
            # Another gate may have admitted the same episodes or name in the meantime.
            reasons = reasons or entry.conflicts()
            attempt = Attempt(
                # Drift shows on the board's own sample, in which the submission has no part.
                number=None if drift or is_unready(reasons) else len(earlier) + 1,
                time=datetime.now(UTC).replace(microsecond=0),
                team=entry.first_spellings()[0],
                system=entry.system,
                admitted=not reasons,
                reasons=tuple(reasons),
                flags=tuple(flags),
                terms=board.terms,
                run=None if reasons else f"{RUNS}/{workspace.name}",
                drift=shifts,
            )
            if attempt.admitted:
                attempt = attempt.model_copy(update={"placings": placings(board, attempt, run)})
            if attempt.number:
                board.record.append(attempt, workspace)
    return attempt


@dataclass(frozen=True, kw_only=True)
class GateForecast(Forecast):
    """A dry run of the gate: what the free checks found, and what the rest would cost."""

    reasons: tuple[Reason, ...]
    flags: tuple[Reason, ...]
    to_beat: dict[str, Entrant]
    """By metric, the team's entry so far."""

    @property
    def refused(self) -> bool:
        return bool(self.reasons)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {
            "notes": [*self._entry_notes(), *self.notes],
            "reasons": [reason.model_dump() for reason in self.reasons],
            "flags": [flag.model_dump() for flag in self.flags],
        }

    def describe(self) -> Iterator[Block]:
        if is_unready(self.reasons):
            yield from describe_unready("the submission would not be admitted")
        elif self.refused:
            refusal = "It would be refused, at no cost. Nothing was recorded."
            yield Finding(refusal, tone="bad", strong=True)
        else:
            passed = "It passes the free checks. Drift and rescoring are yet to come."
            yield Finding(passed, strong=True)
            yield from (Finding(line, tone="open") for line in self._entry_notes())
            yield from super().describe()
        yield from describe_reasons(self.reasons, self.flags)

    def _entry_notes(self) -> Iterator[str]:
        for entry in dict.fromkeys(self.to_beat.values()):
            metrics = ", ".join(name for name, one in self.to_beat.items() if one == entry)
            yield (
                f"It would contest {entry.system} (attempt {entry.attempt}), the entry of the "
                f"team {entry.team} on {metrics}."
            )
        if self.to_beat:
            yield "Only one of the two would be ranked. To rank both, give it another --team."


def _screen(entry: Submission, judge: Judge) -> tuple[list[Reason], list[Reason]]:
    """The reasons and the flags that cost nothing to find."""
    return [*certificate_reasons(entry.board, judge), *entry.faults()], entry.flags()


def _forecast(entry: Submission, judge: Judge, paid_steps: Callable[[], None]) -> GateForecast:
    reasons, flags = _screen(entry, judge)
    counts = dry_run(stop_if_dry_run if reasons else paid_steps)
    histories = {} if reasons else Team.named(entry.board, entry.team).histories()
    to_beat = {name: one.to_beat for name, one in histories.items() if one.to_beat}
    return GateForecast(**vars(counts), reasons=tuple(reasons), flags=tuple(flags), to_beat=to_beat)


@dataclass(frozen=True)
class _BoardScores(RunKind):
    """Asks each episode only the metrics that the board has for its scenario."""

    board: Board

    def plan(
        self,
        trajectories: Iterable[Trajectory],
        judges: Sequence[Judge],
        metrics: Sequence[Metric],
        repeats: int,
    ) -> Iterator[RatingTask]:
        for one in trajectories:
            yield from plan([one], judges, self.board.metrics_for(one.scenario_id), repeats)
