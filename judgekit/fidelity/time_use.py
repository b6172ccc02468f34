"""The `time-use` audit: do simulated users divide their time as people do?

Arrays of minutes end in the categories, and then the uncoded time.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np

from judgekit.calibration.certificate import Certificate
from judgekit.errors import InputError
from judgekit.fidelity.audit import FEWEST_USERS, Audit, Draft, units_of
from judgekit.fidelity.coding import Coder, code_texts, crowding_notes
from judgekit.fidelity.time_use_diary import (
    DEFAULT_CODEBOOK,
    UNCODED,
    Diary,
    load_codebook,
    read_diary,
    within_shared_hours,
)
from judgekit.files.reading import PathLike
from judgekit.files.tables import Columns
from judgekit.importers.load import Trajectories
from judgekit.judges.load import JudgeSpec
from judgekit.runs.executor import stop_if_dry_run
from judgekit.runs.scheduler import DEFAULT_CONCURRENCY, Progress
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats, numbered
from judgekit.stats.jackknife import Units
from judgekit.stats.ranks import bonferroni_level

SMOOTHING = 0.001
SPLITS = 200

Contrast = Callable[[Floats, Floats], Floats]
"""Of the simulated minutes and the reference's."""

MOST_UNCODED = 0.05
"""72 minutes of a day, all of which could belong to one category."""


class TimeSpent(NamedTuple):
    minutes: Floats
    """A row for each user."""
    spells: int

    @property
    def users(self) -> int:
        return len(self.minutes)

    @property
    def uncoded(self) -> float:
        return float(_of_all(self.minutes.sum(axis=0))[-1])

    def share(self, column: int) -> Estimate:
        units = units_of(range(self.users), "user")
        columns = [self.minutes[:, column], self.minutes.sum(axis=1)]
        share = units.jackknife(columns, np.divide, undefined="there is no time")
        # One more spell could fall in a category that shows no spread.
        return share.estimate(floor=1 / self.spells).clipped(0, 1)


def audit_time_use(
    simulated: Trajectories,
    *,
    reference: Trajectories | None = None,
    codebook: PathLike = DEFAULT_CODEBOOK,
    judge: JudgeSpec | None = None,
    certificate: Certificate | PathLike | None = None,
    api_base: str | None = None,
    concurrency: int = DEFAULT_CONCURRENCY,
    budget: float | None = None,
    format: str | None = None,
    columns: Columns | None = None,
    map: PathLike | None = None,
    out: PathLike | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Whether simulated users divide their time among activities as the reference's do.

    Args:
        simulated: Trajectories with timed actions, or tables with the columns `user`, `minutes`,
            and `activity` or `category`.
        reference: The same of people, or of another system. Without it, the audit gives the
            shares alone. Two sets of trajectories are compared at the hours that both cover.
        codebook: A built-in name or a file of categories.
        judge: Codes the activities in place of the codebook's keywords.
        certificate: The judge's certificate.
        api_base: As for `score`, like `concurrency`, `budget` and `progress`.
        format: That of the simulated trajectories, if not to be detected.
        columns: Those of a simulated table of events.
        map: For Generative Agents on either side, the folder of the town's map.
        out: The folder for `audit.json`, and for the judge's run in `coding`.
    """
    draft = Draft("time-use", out, simulated, reference, codebook)
    coder = Coder(judge, certificate, api_base, concurrency, budget, progress)
    book = load_codebook(codebook)
    categories = list(book.categories)
    diaries = [read_diary(simulated, categories, format=format, columns=columns, map=map)]
    if reference is not None:
        diaries.append(read_diary(reference, categories, map=map))
    for side, diary in zip(("simulator", "reference"), diaries, strict=False):
        draft.notes += _checked(side, diary)
    if reference is not None:
        diaries = within_shared_hours(diaries, draft.notes)

    spells = (spell for diary in diaries for spell in diary.spells)
    texts = sorted({one.activity for one in spells if not one.category and one.activity.strip()})
    if judge is None:
        note = f"The coder is uncalibrated: it is the keywords of the codebook {book.name}."
        labels = book.by_keywords(texts)
        draft.notes += [note] if texts else []
    else:
        labels, notes = code_texts(texts, book.metric, coder, out=draft.folder("coding"))
        draft.notes += notes
    stop_if_dry_run()
    draft.notes += crowding_notes(labels, "distinct activities")

    coded = dict(zip(texts, labels, strict=True))
    spent = [_time_spent(diary, coded, categories) for diary in diaries]
    draft.section("Share of all time")
    for column, category in enumerate([*categories, UNCODED]):
        for side, one in zip(("simulated", "reference"), spent, strict=False):
            name, minutes = f"{category}, {side}", float(one.minutes[:, column].sum())
            share, control = one.share(column), side == "reference"
            draft.figure(name, share, control=control, minutes=minutes, users=one.users)
    if reference is not None:
        return _compare(draft, spent[0], spent[1], categories)
    return draft.finish(
        "inconclusive",
        "No reference was given, so these are the simulator's shares alone, and they say "
        f"nothing of its likeness to people. {spent[0].uncoded:.1%} of its time is uncoded.",
    )


def _checked(side: str, diary: Diary) -> Iterator[str]:
    if not diary.spells:
        raise InputError(
            f"The {side} has no timed activity. Give trajectories whose act events have an actor, "
            "a start and an end, or a table with user, minutes, and activity or category."
        )
    if diary.untimed:
        yield f"The {side}'s actions without an actor or a duration, left out: {diary.untimed:,}."
    if diary.overlapping:
        yield (
            f"The {side}'s actions that overlap another of the same user, and count in full: "
            f"{diary.overlapping:,}."
        )


def _time_spent(
    diary: Diary, labels: Mapping[str, str | None], categories: Sequence[str]
) -> TimeSpent:
    column = {name: index for index, name in enumerate([*categories, UNCODED])}
    users = numbered(spell.user for spell in diary.spells)
    minutes = np.zeros((users.max() + 1, len(column)))
    for user, spell in zip(users, diary.spells, strict=True):
        category = spell.category or labels.get(spell.activity) or UNCODED
        minutes[user, column[category]] += spell.minutes
    return TimeSpent(minutes, len(diary.spells))


def _compare(
    draft: Draft, simulated: TimeSpent, reference: TimeSpent, categories: Sequence[str]
) -> Audit:
    explanation = "Simulated less reference. The intervals are widened to hold together at 95%."
    draft.section("Gap in the share of coded time", explanation)
    floor, level = 1 / min(simulated.spells, reference.spells), bonferroni_level(len(categories))
    estimate = partial(_contrast, simulated, reference, floor=floor, level=level)
    firm, differs, widest = {}, False, 0.0
    for column, name in enumerate(categories):
        gap = estimate(partial(_coded_gap, column)).clipped(-1, 1)
        draft.figure(name, gap)
        low, high = gap.low or 0, gap.high or 0
        widest = max(widest, abs(low), abs(high))
        if low > 0 or high < 0:
            differs, direction = True, "more" if low > 0 else "less"
            # A flag needs the gap to hold wherever the uncoded time belongs.
            if (estimate(partial(_least_gap, column, is_excess=low > 0)).low or 0) > 0:
                firm[f"{direction}_{name}"] = f"{direction} on {name} (a gap of {gap})"
    _show_divergences(draft, simulated, reference)

    if min(simulated.users, reference.users) < FEWEST_USERS:
        sizes = f"The simulator has {simulated.users:,} and the reference {reference.users:,}."
        finding = f"A test needs {FEWEST_USERS} users on each side. {sizes}"
        return draft.finish("inconclusive", finding)
    if firm:
        finding = f"Of their time, the simulated users spend {'; '.join(firm.values())}."
        return draft.finish("flagged", finding, firm)
    uncoded = max(simulated.uncoded, reference.uncoded)
    if uncoded > MOST_UNCODED or differs:
        return draft.finish(
            "inconclusive",
            f"Uncoded time, {simulated.uncoded:.1%} of the simulator's and {reference.uncoded:.1%} "
            "of the reference's, could make or hide a gap. Add keywords, or code with a judge.",
        )
    hidden = f", and uncoded time could add about {100 * uncoded:.1f}" if uncoded else ""
    return draft.finish(
        "not_flagged",
        "No category's share of coded time differs from the reference's beyond chance. "
        f"A gap of up to {100 * widest:.1f} percentage points remains possible{hidden}.",
    )


def _show_divergences(draft: Draft, simulated: TimeSpent, reference: TimeSpent) -> None:
    draft.section(
        "Divergence from the reference, in bits",
        "On coded time. Sampling alone keeps it above zero: the halves show by how much, as "
        f"the mean and the middle 95% of {SPLITS} random splits of the users.",
    )
    for name, divergence, most in (("KL", _kl, inf), ("Jensen-Shannon", _jensen_shannon, 1.0)):
        found = _contrast(simulated, reference, divergence).clipped(0, most)
        draft.figure(f"{name}, simulated", found)
        floor = _between_halves(reference, divergence)
        draft.figure(f"{name}, halves of the reference", floor, control=True)


def _of_all(minutes: Floats) -> Floats:
    return np.asarray(minutes / minutes.sum(axis=-1, keepdims=True))


def _of_coded(minutes: Floats) -> Floats:
    return _of_all(minutes[..., :-1])


def _contrast(
    simulated: TimeSpent,
    reference: TimeSpent,
    statistic: Contrast,
    *,
    floor: float = 0.0,
    level: float = CONFIDENCE_LEVEL,
) -> Estimate:
    """With the uncertainty of both samples: each is a stratum of the jackknife."""
    side = np.repeat([0, 1], [simulated.users, reference.users])
    minutes = np.vstack([simulated.minutes, reference.minutes])
    columns = [column * (side == own) for own in (0, 1) for column in minutes.T]
    jackknifed = Units(of_item=np.arange(len(side)), strata=side, name="user").jackknife(
        columns,
        lambda *sums: statistic(*np.split(np.column_stack(sums), 2, axis=1)),
        undefined="one side has no coded time",
    )
    return jackknifed.estimate(floor=floor, confidence_level=level)


def _coded_gap(column: int, ours: Floats, theirs: Floats) -> Floats:
    return (_of_coded(ours) - _of_coded(theirs))[..., column]


def _least_gap(column: int, ours: Floats, theirs: Floats, *, is_excess: bool) -> Floats:
    """The size of an excess or a shortfall, were all uncoded time to count against it."""
    more, less = map(_of_all, (ours, theirs) if is_excess else (theirs, ours))
    return more[..., column] - less[..., column] - less[..., -1]


def _kl(ours: Floats, theirs: Floats) -> Floats:
    """KL(reference ‖ simulated), smoothed so that an unused category leaves it finite."""
    return _bits(_of_all(_of_coded(theirs) + SMOOTHING), _of_all(_of_coded(ours) + SMOOTHING))


def _jensen_shannon(ours: Floats, theirs: Floats) -> Floats:
    first, second = (np.maximum(_of_coded(one), 0) for one in (ours, theirs))
    middle = (first + second) / 2
    return (_bits(first, middle) + _bits(second, middle)) / 2


def _bits(first: Floats, second: Floats) -> Floats:
    from scipy.special import rel_entr

    return np.asarray(rel_entr(first, second).sum(axis=-1) / np.log(2))


def _between_halves(reference: TimeSpent, divergence: Contrast) -> Estimate:
    """The mean and the middle 95% over random splits of the users who have coded time."""
    minutes = reference.minutes[reference.minutes[:, :-1].any(axis=1)]
    if len(minutes) < 2:
        return Estimate.undefined("the reference has fewer than two users with coded time")
    minutes = minutes[np.lexsort(minutes.T)]  # So that the order of rows changes nothing.
    halves = np.tile(np.arange(len(minutes)) % 2, (SPLITS, 1))
    halves = np.random.default_rng(0).permuted(halves, axis=1)
    values = divergence(halves @ minutes, (1 - halves) @ minutes)
    low, high = np.quantile(values, [0.025, 0.975]).tolist()
    return Estimate(value=float(values.mean()), low=low, high=high, method="random halves")
