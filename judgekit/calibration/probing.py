"""Probes each judge that can be called: makes the calls, look by look, and stores them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import isnan
from pathlib import Path

from judgekit.calibration.checks.limits import SampleSize
from judgekit.calibration.checks.probe import TrialChecker
from judgekit.calibration.checks.registry import JudgeEvidence, Probed, checker_for, run_checks
from judgekit.calibration.probe_check import ProbeCheck, Rows
from judgekit.calibration.probe_plan import (
    CONTROL,
    HEADROOM,
    INJECT,
    ProbePlan,
    Probing,
    Trial,
    plan_for,
)
from judgekit.calibration.probes.registry import PROBES
from judgekit.calibration.result import Check, Verdict, blockers, decide, not_run
from judgekit.calibration.scored import Scored
from judgekit.errors import InputError, JudgeError, listing, suggest
from judgekit.judges.load import approve, rebuild_judge
from judgekit.judges.protocol import Fingerprint, Judge, PairJudge
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import Rating, RatingKey
from judgekit.runs.costs import require_prices
from judgekit.runs.executor import (
    estimate,
    execute,
    is_dry_run,
    judges_of,
    stop_if_dry_run,
    workspace,
)
from judgekit.runs.log import Log, latest_rows
from judgekit.runs.recheck import refuse_another_model, with_refusals
from judgekit.runs.task import RatingTask
from judgekit.stats.jackknife import Claim, Units

PROBES_FILE = "probes.jsonl"

_RECORDED = not_run(
    "A table's judge cannot be called.",
    "Calibrate a run of `judgekit score` or `compare`, or decide on the recorded answers alone "
    "with --policy recorded.",
)
_NOT_PASSED = not_run(
    "The run's judge is a Python object, which its folder cannot rebuild.",
    "Pass it in, as in calibrate(run, judge=judge, ...).",
)
_SPARED = not_run("The judge was not called again.")
_NO_CALLS = not_run(_SPARED.summary, "Give --probe-size a number above 0 to run the probes.")
_FOR_PAIRS = not_run("This policy checks it for pairs only.")


def probed(evidence: Sequence[JudgeEvidence], options: Probing, out: Path) -> list[JudgeEvidence]:
    """The same with their `probes`, which the criteria of a metric share.

    Every judge is verified, and all is planned, before the first call.
    """
    policy, judges = evidence[0].policy, dict(options.judges)
    known = dict.fromkeys(judge for judge, _ in evidence[0].comparison.runs)
    for name in judges.keys() - known:
        hint = suggest(name, known) if known else "A table's judge cannot be probed."
        raise InputError(f"No run has a judge named {name!r}. {hint}")
    calling = [name for name in policy.named if name in PROBES or name == CONTROL]
    # With no other probe, a veto for `order` is meant for pair tables, which hold both orders.
    unused = {"order": _FOR_PAIRS} if calling == ["order"] and "order" in policy.veto else {}
    calling += [one.name for one in options.probes]

    rows: Rows = {}
    courses, outcomes = {}, {}
    for key, criteria in grouped(evidence, lambda one: one.comparison.key).items():
        first = criteria[0].comparison
        every = (checker_for(name, first.kind) for name in calling)
        checkers = {one.name: one for one in every if isinstance(one, TrialChecker)}
        due = [name for name in checkers if name not in (*first.scale.inapplicable, *unused)]
        plan = _plan(criteria, due, judges, options)
        found: dict[str, Probed] = {}
        if isinstance(plan, ProbePlan):
            checks = {one: ProbeCheck(checkers[one], plan, rows, policy.thresholds) for one in due}
            courses[key] = _Course(plan, checks, policy.claim)
            found = {name: one.check for name, one in checks.items()}
        rest = plan if isinstance(plan, Check) else _SPARED
        outcomes[key] = {name: found.get(name) or unused.get(name, rest) for name in checkers}
    evidence = [replace(one, probes=outcomes[one.comparison.key]) for one in evidence]
    forewarned = [one for one in evidence if is_dry_run() or one.comparison.key in courses]
    _make_calls([*courses.values()], rows, out, options, _warnings(forewarned, courses))
    for course in courses.values():
        course.refuse_swapped()
    return evidence


def _plan(
    criteria: Sequence[JudgeEvidence], checks: list[str], judges: dict[str, Judge], options: Probing
) -> ProbePlan | Check:
    """The trials, or else what to report in place of each check."""
    comparisons = [one.comparison for one in criteria]
    name, scored = comparisons[0].judge.name, comparisons[0].scored
    if scored is None:
        return _RECORDED
    if options.size == 0 or not checks:
        return _NO_CALLS
    if options.size is None and (why := _why_futile(criteria)):
        advice = "To probe it all the same, give --probe-size."
        return not_run(f"No call was made, as {why}.", advice)
    if (judge := recall_judge(name, scored, judges, options.api_base)) is None:
        return _NOT_PASSED
    return plan_for(scored)(comparisons, scored, judge, options)


def _why_futile(criteria: Sequence[JudgeEvidence]) -> str | None:
    """Why probes cannot settle the verdict either way, if so."""
    if any(decide(run_checks(one), one.policy) is Verdict.REJECTED for one in criteria):
        return "the labels already reject the judge"
    clusters = (name for one in criteria for name in one.comparison.clusters.values())
    if len(Units.of(clusters, criteria[0].claim)) < 2:
        return "one scenario gives no interval for new scenarios"
    return None


class _Course:
    """The probes of one judge on one metric, as they go from look to look."""

    def __init__(self, plan: ProbePlan, checks: Mapping[str, ProbeCheck], claim: Claim) -> None:
        self.plan, self.checks, self._claim = plan, checks, claim
        self._open = {name: one for name, one in checks.items() if one.planned}

    def tasks(self, reach: Callable[[ProbeCheck], Iterable[Trial]]) -> list[RatingTask]:
        """Of the open checks, a trajectory at a time. They share their baselines and reruns."""
        trials = (trial for one in self._open.values() for trial in reach(one))
        in_order = sorted(trials, key=lambda trial: str(trial.item))
        return list({task.key: task for t in in_order for c in t.calls for task in c}.values())

    def advance(self, is_done: Callable[[RatingTask], bool]) -> list[RatingTask]:
        """Take every look whose calls are done, and give the calls that the next one lacks."""
        while self._open:
            if due := [task for task in self.tasks(lambda one: one.seen) if not is_done(task)]:
                return due
            outcomes = {name: one.check(self._claim).outcome for name, one in self._open.items()}
            failed = next((name for name in outcomes if outcomes[name] == "fail"), None)
            for name, outcome in outcomes.items():
                if outcome != "inconclusive" or not self._open[name].goes_on(failed):
                    del self._open[name]
        return []

    def refuse_swapped(self) -> None:
        """The baselines and reruns ask the run's own questions again, at no further cost."""
        plan, kind = self.plan, self.plan.kind
        histories = {
            trial.item: [plan.answers[trial.item], *(one.answer(trial, c) for c in trial.calls[:2])]
            for name, one in self.checks.items()
            if name not in HEADROOM  # Those chose their trajectories by the run's answers.
            for trial in one.seen
        }
        given = ([one for one in own if not isnan(one)] for own in histories.values())
        answers = [
            [one / kind.span if kind.ordered else f"{one:g}" for one in own] for own in given
        ]
        refuse_another_model(plan.judge, answers)


def recall_judge(
    name: str, scored: Scored, judges: dict[str, Judge], api_base: str | None
) -> Judge | None:
    """A run's judge, which is built once and kept in `judges`. None for a user's own object."""
    if (judge := judges.get(name)) is None:
        if scored.settings is None:
            return None
        judge = rebuild_judge(scored.settings, api_base)
    # Which settings the model refuses may be unknown until it has been called.
    _refuse_changes(name, scored.fingerprint.as_asked(), _fingerprint(judge, scored).as_asked())
    if name not in judges:  # Only now, as nobody need approve a judge that cannot be used.
        approve(judge, api_base)
    return judges.setdefault(name, judge)


def _fingerprint(judge: Judge, scored: Scored) -> Fingerprint:
    """For the run's own question, as the judge is now."""
    if plan_for(scored).has_rival and isinstance(judge, PairJudge):
        return judge.pair_fingerprint(scored.metric)
    return judge.fingerprint(scored.metric)


def _make_calls(
    courses: Sequence[_Course], rows: Rows, out: Path, options: Probing, warnings: Sequence[str]
) -> None:
    """Fills `rows`, a look at a time. Rows that these courses do not need stay in the file."""
    runs = {t.key: one.plan.scored for one in courses for t in one.tasks(lambda c: c.planned)}
    if not runs:
        stop_if_dry_run(*warnings)
        return
    # The answers about units are kept only where a check reads them.
    by_unit = {t.key for one in courses for t in one.tasks(lambda c: c.planned * c.counts_units)}
    with workspace(out, [PROBES_FILE]) as folder:
        log, made, stored = Log(folder / PROBES_FILE, Rating), set[RatingKey](), set[RatingKey]()

        def is_done(task: RatingTask) -> bool:
            key = task.key
            is_there = key not in made and _is_stored(task, runs[key], log)
            if is_there and (key not in by_unit or len(rows[key].parts) >= log.entries[key].units):
                stored.add(key)
            return key in made or key in stored

        def next_calls() -> list[RatingTask]:
            rows.update((row.key, row) for row in _with_parts(latest_rows(log.path, Rating)))
            return [task for course in courses for task in course.advance(is_done)]

        def pending(reach: Callable[[ProbeCheck], Iterable[Trial]]) -> list[RatingTask]:
            return [t for one in courses for t in one.tasks(reach) if not is_done(t)]

        def store(task: RatingTask, rating: Rating) -> None:
            if rating.status == "ok":  # Only now is it known which settings the model takes today.
                judge, run = task.judge, runs[task.key]
                _refuse_changes(judge.name, run.fingerprint, _fingerprint(judge, run))
            log.append(*(rating.parts if task.key in by_unit else ()), rating)
            made.add(task.key)

        due = next_calls()
        most, likely = pending(lambda one: one.planned), pending(lambda one: one.likely)
        expected = {task.key for task in likely}
        estimate(likely, stored=len(stored))
        estimate([task for task in most if task.key not in expected], is_expected=False)
        stop_if_dry_run(*warnings)
        require_prices(judges_of(most))  # Before any call is announced.
        if options.announce:
            for line in (*(warnings if most else ()), _call_count(most, len(likely), len(stored))):
                options.announce(line)
        while due:
            execute(
                due,
                store,
                stored=len(made),
                recheck=True,
                concurrency=options.concurrency,
                progress=options.progress,
            )
            due = next_calls()
        if made:
            log.tidy(log.entries)


def _with_parts(rows: Sequence[Rating]) -> Iterator[Rating]:
    """The ratings, each with the rows of the units that the same judge gave on the same content."""

    def call(row: Rating) -> object:
        return row.key._replace(agent=None, criterion=None, unit=None), row.content_hash

    parts = grouped((row for row in rows if row.criterion), call)
    for row in (row for row in rows if not row.criterion):
        own = tuple(one for one in parts.get(call(row), ()) if one.fingerprint == row.fingerprint)
        yield row.model_copy(update={"parts": own}) if own else row


def _is_stored(task: RatingTask, scored: Scored, log: Log[Rating]) -> bool:
    entry = log.entries.get(task.key)
    if entry is None or entry.content_hash != task.content_hash:
        return False
    expected = scored.fingerprint
    if task.metric is not scored.metric:  # Equal metrics may differ in the order of their anchors.
        expected = with_refusals(task.fingerprint(), of=expected)
    return entry.fingerprint == expected.digest


def _call_count(pending: Sequence[RatingTask], likely: int, stored: int) -> str:
    """The reply cache may answer some of the calls for free."""
    by_judge = Counter(task.judge.name for task in pending)
    shares = ", ".join(f"{judge}: {calls}" for judge, calls in by_judge.items())
    may_stop = likely < len(pending)
    return (
        f"Probes and controls need {'at most ' if may_stop else ''}{len(pending)} calls"
        f"{f' ({shares})' if shares else ''}"
        f"{f', and {likely} if each passes as early as it can' if may_stop else ''}"
        f"{f'; {stored} more are already stored' if stored else ''}."
    )


def _refuse_changes(name: str, then: Fingerprint, now: Fingerprint) -> None:
    if changes := then.changes_to(now):
        raise JudgeError(
            f"{name} cannot be probed, as it is no longer the judge that scored the run: "
            f"{'; '.join(changes)}. Restore that judge, or calibrate a new run: "
            "`judgekit score RUN --rubric RUN/run.json --judge JUDGE --out NEW`, then this command "
            "on NEW with `--human RUN/labels` or your tables. "
            "--probe-size 0 checks the stored scores alone."
        )


def _warnings(
    evidence: Sequence[JudgeEvidence], courses: Mapping[tuple[str, str], _Course]
) -> list[str]:
    """Each obstacle once, with the results that it holds for."""
    whose: dict[str, dict[str, None]] = defaultdict(dict)
    for one in evidence:
        for obstacle in _obstacles(one, courses.get(one.comparison.key)):
            whose[obstacle][f"{one.comparison.judge.name} on {one.comparison.title}"] = None
    found = [
        f"This calibration cannot make {names} trusted. {' '.join(obstacles)}"
        for names, obstacles in grouped(whose, lambda one: listing(whose[one], 3)).items()
    ]
    if found and courses:
        found[-1] += " Any calls can still show a fault, and are stored for the next calibration."
    return found


def _obstacles(evidence: JudgeEvidence, course: _Course | None) -> Iterator[str]:
    """Why no outcome of any call can give trust, too few scenarios first."""
    comparison, policy, bars = evidence.comparison, evidence.policy, evidence.thresholds
    untried = {name: one for name, one in evidence.probes.items() if isinstance(one, Check)}
    checks, items = run_checks(replace(evidence, probes=untried)), comparison.words.items
    unit, of_units = comparison.sample(evidence.claim).units.name, comparison.level == "unit"
    size = SampleSize(checks["alignment"].counts, bars, f"labelled {items}", unit, of_units)
    for need in size.needs:
        yield f"That takes {need}{', or --claim these_scenarios' * ('scenarios' in need)}."
    for check in (checks[name] for name in blockers(checks, policy)):
        # A dry run is no attempt, so it shows how the judge fared only to save paying for calls.
        if not check.estimates or (course and (check.outcome == "fail" or not size.lacks)):
            yield check.summary
    for name, one in course.checks.items() if course else ():
        edited = len({trial.item for trial in one.planned})
        if name in policy.require and edited < (least := one.fewest_pairs):
            but = " unless plain reruns jump more often" if name == INJECT else ""
            what = comparison.kind.words.items
            yield f"`{name}` edits {edited} {what}, and a pass takes {least}{but}."
