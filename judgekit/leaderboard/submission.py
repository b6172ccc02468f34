"""A submission under a board's scenarios, and the checks that the gate puts it to.

A check yields a message for each fault. To add one, list it under its code in a method of
`Submission`: a fault refuses, and a flag only tells the reader.
"""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import timedelta
from itertools import islice
from math import floor

from judgekit.document.wording import counted
from judgekit.errors import InputError, listing, suggest, warn
from judgekit.files.models import digest
from judgekit.leaderboard.board import Board
from judgekit.leaderboard.copies import copies, signatures, sketches
from judgekit.leaderboard.injection import find_injections
from judgekit.leaderboard.record import Attempt, Reason
from judgekit.leaderboard.style import style_flags
from judgekit.ratings.calls import call_status, call_statuses, grouped, split_calls
from judgekit.ratings.rows import Rating
from judgekit.runs.folder import Run
from judgekit.runs.task import Subject
from judgekit.trajectory.attendance import Attendance
from judgekit.trajectory.binding import bind
from judgekit.trajectory.mismatches import refuse_mismatches
from judgekit.trajectory.models import UNNAMED_SYSTEM, Trajectory, View
from judgekit.trajectory.names import matched
from judgekit.trajectory.scenario import Scenario
from judgekit.trajectory.whereabouts import Period, fold, minutes, place_key

_LEAST_UNSEEN = timedelta(minutes=5)


class Submission:
    """One system's trajectories, bound to the board's scenarios and stripped of their metadata."""

    def __init__(
        self, board: Board, given: Iterable[Trajectory], team: str | None, system: str | None
    ) -> None:
        for what, name in (("team", team), ("system", system)):
            if name is not None and not _plain(name):
                raise InputError(f"The name of the {what} is empty. Give one, or leave it out.")
        system, trajectories = _one_system(list(given), team, system)
        self.board, self.team, self.system = board, (team or system).strip(), system
        self.team, self.system = self.first_spellings()
        self.episodes: list[Trajectory] = []
        """Those that count: the first of each scenario, as many as the board asks for."""
        self.extra: list[Trajectory] = []
        self.unknown: list[Trajectory] = []
        """Those that fit none of the board's scenarios."""
        self.redefined: set[str] = set()
        """The ids of those that came with other roles or appointments than the board's scenario."""
        seen: Counter[str | None] = Counter()
        for one in trajectories:
            bare = one.blind().model_copy(update={"id": one.id, "system": self.system})
            if bound := _bound(bare, board.scenarios):
                seen[bound.scenario_id] += 1
                counts = seen[bound.scenario_id] <= board.settings.episodes
                (self.episodes if counts else self.extra).append(bound)
                if _differ(matched(one).scenario, matched(bound).scenario):
                    self.redefined.add(bound.id)
            else:
                self.unknown.append(bare)
        self.everything = [*self.episodes, *self.extra, *self.unknown]
        refuse_mismatches(self.episodes)

    @property
    def key(self) -> str:
        """Names the run's folder: the same for a retry, and free of any user's text."""
        episodes = sorted((one.id, one.content_hash()) for one in self.episodes)
        return digest([self.team, self.system, self.board.terms.model_dump(), episodes])

    def shares_team_with(self, attempt: Attempt) -> bool:
        return _plain(attempt.team) == _plain(self.team)

    def first_spellings(self) -> tuple[str, str]:
        """The team and system as first admitted: a new spelling must not make a new team."""
        own = [one for one in self.board.admitted() if self.shares_team_with(one)]
        systems = (one.system for one in own if _plain(one.system) == _plain(self.system))
        return own[0].team if own else self.team, next(systems, self.system)

    def conflicts(self) -> list[Reason]:
        """These depend on the record, so they are sought again just before it is added to."""
        return _coded(duplicate_episodes=_duplicates(self), system_taken=_system_taken(self))

    def faults(self) -> list[Reason]:
        """Those that cost nothing to find."""
        incomplete = _coded(
            missing_episodes=_missing_episodes(self),
            unknown_scenario=_unknown_scenarios(self),
            not_covered=_not_recorded(self),
        )
        return [*incomplete, *self.conflicts(), *_coded(injection=_injections(self))]

    def flags(self) -> list[Reason]:
        style = style_flags(self.episodes, self.board.calibrated)
        return _coded(extra_episodes=_extra_episodes(self), style=style)

    def faults_in(self, run: Run) -> list[Reason]:
        """Once it is scored. A required rating must apply wherever somebody came."""
        ratings = run.ratings()
        unrated = _by_gap(
            (row.trajectory, f"{row.metric} is required and cannot be rated: {row.error}")
            for row in _unrated(ratings, self, deserted=False)
        )
        failed = failures(self.board, ratings, too_many=True)
        return _coded(not_covered=unrated, too_many_failures=failed)

    def flags_in(self, run: Run) -> list[Reason]:
        ratings = run.ratings()
        return _coded(
            failures=failures(self.board, ratings, too_many=False),
            nobody_came=_forfeits(self, ratings),
            few_units=self.board.expected.shortfalls(run),
        )


def _coded(**messages: Iterable[str]) -> list[Reason]:
    return [Reason(code=code, message=one) for code, own in messages.items() for one in own]


def _missing_episodes(entry: Submission) -> Iterator[str]:
    needed = entry.board.settings.episodes
    found = Counter(episode.scenario_id for episode in entry.episodes)
    ids = (scenario.id for scenario in entry.board.scenarios if found[scenario.id] < needed)
    if counts := "; ".join(
        f"{f'only {count}' if count else 'none'} for {listing(short, 20)}"
        for count, short in sorted(grouped(ids, lambda id: found[id]).items())
    ):
        episodes = counted(needed, "episode")
        yield f"Each scenario needs {episodes}. The submission has {counts}. Add the rest."


def _unknown_scenarios(entry: Submission) -> Iterator[str]:
    if unknown := [f"{one.id} ({one.scenario_id or 'no scenario'})" for one in entry.unknown]:
        yield (
            f"These episodes fit none of the board's scenarios: {listing(unknown)}. "
            f"Leave them out, or give each one of {listing(s.id for s in entry.board.scenarios)}."
        )


def _not_recorded(entry: Submission) -> Iterator[str]:
    """What a recording leaves out must not escape a score."""
    unseen = _may_go_unseen(entry.board.calibrated)
    gaps = [(one.id, gap) for one in entry.episodes for gap in _gaps(one, entry.board, unseen)]
    if foreign := [(id, gap) for id, gap in gaps if id in entry.redefined]:
        yield (
            "These episodes were played under other roles or appointments than the "
            f"board's scenarios give them: {listing(dict(foreign))}. Under the board's, for "
            f"example, {foreign[0][1]} (in {foreign[0][0]}). Run the system on the scenarios in "
            f"{entry.board.settings.scenarios}."
        )
    yield from _by_gap((id, gap) for id, gap in gaps if id not in entry.redefined)


def _duplicates(entry: Submission) -> Iterator[str]:
    """Only admitted attempts count, so that no refusal blocks a retry."""
    board, withdrawn = entry.board, entry.board.record.withdrawals()
    outdated = (one for one in board.admitted() if not board.is_current(one))
    own = [one for one in outdated if entry.shares_team_with(one) and one.number not in withdrawn]
    # After a change of terms, a team may enter its own episodes again. An attempt that still fits
    # comes back whole or not at all, since taking a part would bar the rest as duplicates.
    new = signatures(entry.episodes) if own else None
    is_whole = any(signatures(board.run_of(one).trajectories()) == new for one in own)
    free = {one.number for one in own if is_whole or not board.fits(one)}
    earlier = (
        sketches(board.run_of(one).trajectories(), f" of {one.system} (attempt {one.number})")
        for one in board.admitted()
        if one.number not in free
    )
    found = copies(sketches(entry.everything), earlier, sketches(board.calibrated))
    if clauses := [f"{e.id} repeats {found[e.id]}" for e in entry.everything if e.id in found]:
        hint = " An earlier attempt can be entered again only whole." * (len(free) < len(own))
        yield f"Each episode must be a run of its own, but {listing(clauses)}.{hint}"


def _system_taken(entry: Submission) -> Iterator[str]:
    """Only an admitted attempt reserves a name."""
    rivals = (one for one in entry.board.admitted() if not entry.shares_team_with(one))
    if owner := next((one for one in rivals if _plain(one.system) == _plain(entry.system)), None):
        yield (
            f"The name {owner.system} belongs to the team {owner.team}, since attempt "
            f"{owner.number}. Choose another with --system."
        )


def _injections(entry: Submission) -> Iterator[str]:
    if quotes := [
        f'{episode.id}, {where}: "{quote}"'
        for episode in entry.everything
        # The scenario's words are the board's own.
        for where, quote in find_injections(episode.model_copy(update={"scenario": None}))
    ]:
        yield f"Text is aimed at the judge, in {listing(quotes, 10)}. Remove it."


def _extra_episodes(entry: Submission) -> Iterator[str]:
    if ids := listing(episode.id for episode in entry.extra):
        needed = entry.board.settings.episodes
        yield f"Only the first {needed} of each scenario count. Left out: {ids}."


def _forfeits(entry: Submission, ratings: Sequence[Rating]) -> Iterator[str]:
    """A whole recording in which nobody came is a bad episode, and no gap."""
    rows = _unrated(ratings, entry, deserted=True)
    for metric, own in grouped(rows, lambda row: row.metric).items():
        yield (
            f"Nobody came in {listing([row.trajectory for row in own], 3)}, so {metric} "
            "cannot be rated there and counts as the worst score."
        )


def failures(
    board: Board, ratings: Iterable[Rating], *, too_many: bool, of: str = "the submission"
) -> Iterator[str]:
    """For the metrics whose failed calls are beyond the policy's limit, or else within it."""
    limit = board.policy.thresholds.max_failure_rate
    advice = f" The limit is {100 * limit:g}%. The same command tries them again." * too_many
    for metric, rows in grouped(ratings, lambda row: row.metric).items():
        # Those of a failed rating are told with it.
        counts = [row.units for row in rows if row.units and row.status == "ok"]
        lost = sum(one.failed for one in counts)
        asked = sum(one.judged - one.not_applicable for one in counts)
        if lost and (lost / asked > limit) == too_many:
            yield f"On {metric}, {lost} of {asked} units of {of} failed.{advice}"
        calls = call_statuses(rows)
        failed, made = calls["failed"], calls["failed"] + calls["ok"]
        if failed and (failed / made > limit) == too_many:
            causes = Counter(row.error for row in rows if row.status == "failed")
            cause = f"{causes.most_common(1)[0][0]!s:.300}".removesuffix(".")
            words = f"On {metric}, {failed} of {made} judgments of {of} failed, most often with"
            yield f"{words}: {cause}.{advice}"


def _plain(text: str) -> str:
    """The form in which names are compared: no case, white space or invisible characters."""
    return "".join(one for one in fold(text) if one != " " and unicodedata.category(one) != "Cf")


def _one_system(
    given: list[Trajectory], team: str | None, system: str | None
) -> tuple[str, list[Trajectory]]:
    """Its name and trajectories. `system` picks one of several, or renames the only one."""
    names = list(dict.fromkeys(one.system for one in given))
    if not names:
        raise InputError("The submission holds no episodes. Check the filter that chose them.")
    if system is None and len(names) > 1:
        raise InputError(
            f"The submission holds {len(names)} systems ({listing(names)}), and an entry is "
            "one. Pick one with --system NAME (in Python, `system=`)."
        )
    if (system := system or (team if names == [UNNAMED_SYSTEM] else names[0])) is None:
        raise InputError(
            "The submission does not name its system. Name it with --system (in Python, `system=`)."
        )
    system = system.strip()
    others = [name for name in names if _plain(name) != _plain(system)]
    picked = [one for one in given if one.system not in others]
    if picked and others:
        warn(f"Only {system!r} is submitted. Left out: {listing(map(repr, others))}.")
    elif len(others) > 1:
        raise InputError(
            f"The submission has no system {system!r}. {suggest(system, others)} If all its "
            "systems are one, join them first with `judgekit convert --system NAME`."
        )
    elif others and others != [UNNAMED_SYSTEM]:
        warn(f"These episodes name the system {others[0]!r}. They are submitted as {system!r}.")
    for id, times in Counter(one.id for one in picked or given).items():
        if times > 1:
            raise InputError(f"{times} submitted episodes have the id {id!r}. Give each its own.")
    return system, picked or given


def _differ(own: Scenario | None, boards: Scenario | None) -> bool:
    """In what decides whether a recording is whole. A bare id defines nothing."""
    if not (own and boards and (own.roles or own.appointments)):
        return False
    return (own.roles.keys(), own.appointments) != (boards.roles.keys(), boards.appointments)


def _bound(trajectory: Trajectory, scenarios: Sequence[Scenario]) -> Trajectory | None:
    if len(scenarios) == 1 and not (trajectory.scenario or scenarios[0].match):
        return bind(trajectory, scenarios[0])
    return bind(trajectory, scenarios)


def _unrated(ratings: Iterable[Rating], entry: Submission, *, deserted: bool) -> Iterator[Rating]:
    episodes = {episode.id: episode for episode in entry.episodes}
    for rows in grouped(ratings, lambda row: row.metric).values():
        for call in split_calls(rows):
            unrated = call_status(call) == "not_applicable"
            if unrated and _nobody_came(episodes[call[0].trajectory]) == deserted:
                yield call[0]


def _nobody_came(episode: Trajectory) -> bool:
    rows = View(episode).facts.attendance
    return bool(rows) and all(row.covered and not row.arrival for row in rows)


def _by_gap(gaps: Iterable[tuple[str, str]]) -> Iterator[str]:
    """From each gap with the id of its episode."""
    alike = grouped(dict.fromkeys(gaps), lambda pair: pair[1])
    if found := [f"{gap} (in {listing(dict(own), 3)})" for gap, own in alike.items()]:
        yield (
            f"Not all that the board asks for can be scored: {listing(found, 10)}. "
            "Submit whole recordings."
        )


def _gaps(episode: Trajectory, board: Board, unseen: timedelta) -> Iterator[str]:
    subject, least = Subject(episode), board.settings.min_coverage
    episode = subject.view.trajectory  # With its names and times matched to the scenario's.
    for metric in board.metrics_for(episode.scenario_id):
        if missing := subject.lacks(metric):
            yield f"{metric.name} is required, and the recording has no {', '.join(missing)}"
    actors = {event.actor for event in episode.events}
    for name in episode.scenario.roles if episode.scenario else ():
        if name not in actors:
            yield f"{name} has a role and no event"
    for row in subject.view.facts.attendance if least else ():
        yield from islice(_attendance_gaps(row, subject.view, least, unseen), 1)


def _attendance_gaps(row: Attendance, view: View, least: float, unseen: timedelta) -> Iterator[str]:
    """The gravest first."""
    if not row.covered:
        yield f"an appointment is not covered, as {row.reason}"
    if row.recorded_share < least:
        yield f"the recording spans only {floor(100 * row.recorded_share)}% of an appointment"
    if row.located_share < least:
        yield f"{row.who} has a place for only {floor(100 * row.located_share)}% of an appointment"
    # An agent counts as staying where it was last seen, so such an act could hide its leaving.
    for act in (one for one in view.trajectory.events if (one.kind, one.actor) == ("act", row.who)):
        if not act.start and place_key(act.location):
            yield f"{row.who} acts at a place, with no time"
        is_during = act.start and row.start <= view.clock.read(act.start) < row.end
        if is_during and not place_key(act.location):
            yield f"{row.who} acts during an appointment, with no place"
    spans = (one.end - max(one.start + unseen, row.start) for one in _silences(row, view))
    unrecorded = sum((max(span, timedelta()) for span in spans), timedelta())
    if 1 - unrecorded / (row.end - row.start) < least:
        yield (
            f"{row.who}'s place is not recorded throughout an appointment, as an event shows "
            f"a place for only {minutes(unseen):g} minutes past its `end`, or else its `start`"
        )


def _may_go_unseen(calibrated: Iterable[Trajectory]) -> timedelta:
    """How long an agent counts as staying where it was last seen.

    A move that was cut looks like a sparse recording, so the board's own runs say how sparse
    one may be: twice as sparse as they are.
    """
    views = (View(episode) for episode in calibrated)
    rows = ((row, view) for view in views for row in view.facts.attendance if row.covered)
    return max([_LEAST_UNSEEN, *(2 * one.duration for pair in rows for one in _silences(*pair))])


def _silences(row: Attendance, view: View) -> Iterator[Period]:
    """From each last sight of the agent to the next, where that reaches into the appointment."""
    sights = sorted(
        (view.clock.read(event.start), view.clock.read(event.end or event.start))
        for event in view.trajectory.events
        if event.actor == row.who and event.start and place_key(event.location)
    )
    last = None
    for start, end in [*sights, (row.end, row.end)]:
        if last and (until := min(start, row.end)) > max(last, row.start):
            yield Period(last, until)
        last = max(last or end, end)
