"""Which cards each rater gets: a run's sample, a queue of its cases, or a file's decisions.

The sample is a seeded draw, recorded beside the labels.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, zip_longest
from math import ceil
from pathlib import Path
from typing import Any

from judgekit.calibration.policy import Thresholds
from judgekit.errors import InputError, listing, require_counts, warn
from judgekit.files.models import digest
from judgekit.files.reading import PathLike
from judgekit.files.writing import write_json
from judgekit.labelling.cards import Card, CardMaker, MetricCard, no_question, whole_metrics
from judgekit.labelling.choices import PairCardMaker, decision_card
from judgekit.labelling.decisions import records
from judgekit.labelling.strata import judged_units, with_units
from judgekit.ratings.calls import grouped
from judgekit.ratings.people import People
from judgekit.ratings.rows import Rating, source_of
from judgekit.runs.choices import Choices
from judgekit.runs.durable import holding
from judgekit.runs.folder import Run, open_run, stored_trajectories
from judgekit.runs.labels import LABELS, QUEUED, label_rows
from judgekit.runs.sample import (
    SAMPLE,
    SHARED,
    LabelSample,
    SampledItem,
    SampledUnit,
    population_of,
    probabilities,
    recorded_sample,
    refuse_grown,
    unit_key,
)
from judgekit.runs.task import RunKind
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.whereabouts import fold

DEFAULT_SIZE = 100

_CARD_MAKERS: dict[type[RunKind], type[CardMaker]] = {Choices: PairCardMaker}
_AFRESH = "To draw afresh, move the labels folder away."
_PLAIN_NAME = re.compile(r"(?!(con|prn|aux|nul|com\d|lpt\d)$)[a-z0-9_]{1,40}")


@dataclass(frozen=True, kw_only=True)
class Assignment:
    """One rater's work."""

    rater: str
    folder: Path
    noun: str
    """What a card shows."""
    cards: Sequence[Card[Any]]

    @cached_property
    def file(self) -> Path:
        """One for all spellings of the name, and safe also where names are reserved."""
        if _PLAIN_NAME.fullmatch(name := fold(self.rater)):
            return self.folder / f"{name}.jsonl"
        words = re.sub(r"[^a-z0-9]+", "_", name).strip("_")[:40] or "rater"
        own = {usual := self.folder / f"{words}-{digest(name)[:8]}.jsonl"}
        kind = type(self.cards[0].questions[0].blank)
        for file in set(self.folder.glob(f"{words}-*.jsonl")) - {usual}:
            if any(fold(row.rater) == name for row, _, _ in label_rows([file], kind)):
                own.add(file)
        return max(own)  # Where spellings have files of their own, the last is read last.


def assign(
    path: Path,
    raters: Sequence[str],
    *,
    size: int | None = None,
    seed: int | None = None,
    queue: Path | None = None,
    whole: bool = False,
) -> list[Assignment]:
    """Each rater's work on a run, on a queue of its cases, or on a file of decisions."""
    names = rater_names(raters)
    if queue and (path.is_file() or size is not None or seed is not None):
        raise InputError("--queue takes a run, and all of the queue: no --size and no --seed.")
    if path.is_file():
        folder, noun = records.answers_folder(path), "decision"
        cards = _decision_cards(path, names, size=size, seed=seed or 0)
    elif queue:
        _refuse_judges((run := open_run(path)).judges, names)
        maker = _card_maker(run)
        folder, noun = run.path / LABELS / QUEUED, run.kind.words.item
        cards = {name: maker.for_queue(queue, name) for name in names}
    else:
        run = open_run(path)
        cards = sample_cards(run, names, size=size, seed=seed, whole=whole)
        by_unit = (sample := recorded_sample(run)) and sample.units
        folder, noun = run.path / LABELS, "card" if by_unit else run.kind.words.item
    if not all(cards.values()):
        raise InputError("there is nothing to label: no question applies.", file=queue or path)
    return [Assignment(rater=name, folder=folder, noun=noun, cards=cards[name]) for name in names]


def rater_names(raters: Sequence[str]) -> list[str]:
    """The names as rows hold them, each once."""
    names = list(dict.fromkeys(map(People().name, map(str.strip, raters))))
    if not names:
        raise InputError("Name at least one rater.")
    for name in names:
        if not name or not name.isprintable():
            raise InputError(f"--rater {name!r} cannot be used. Give a name of visible characters.")
    return names


def sample_cards(
    run: Run, raters: Sequence[str], *, size: int | None, seed: int | None, whole: bool
) -> dict[str, list[MetricCard]]:
    """Each rater's cards of the sample, in their own order. Every card has a question."""
    _refuse_judges(run.judges, raters)
    sample = draw(run, size=size, seed=seed, whole=whole, raters=raters)
    by_unit, chances = {one.metric for one in sample.units}, probabilities(sample.units)
    maker = _card_maker(run, by_unit)
    made = {}
    for rater in raters:
        units = sample.units_for(rater)
        if len(units) < len(sample.units) and not any(one.rater for one in units):
            warn(
                f"{rater} was not named when the sample was drawn, so gets only the units that "
                f"all raters share: {len(units)} of {len(sample.units)}."
            )
        if source_of(rater, None) == "model":
            warn(f"Labels by {rater!r} count as a model's. For a person, add a surname.")
        cards = [maker.for_unit(one, rater, chances[unit_key(one)]) for one in units]
        cards += [maker.for_item(item, rater) for item in sample.for_rater(rater)]
        made[rater] = [card for card in cards if card.questions]
    asked = {one.metric.name for cards in made.values() for card in cards for one in card.questions}
    if idle := sorted(asked - {row.metric for row in run.rows() if row.status == "ok"} - by_unit):
        warn(
            f"The judge answered nothing on {listing(idle)}, so those labels can serve only "
            "another judge. To leave them out, score with --metric."
        )
    others = (one for one in run.rubric.metrics if not (one.is_computed or one.name in by_unit))
    if names := [metric.name for metric in others if not metric.has_overall_question]:
        warn(no_question(names))
    return made


def _refuse_judges(judges: Iterable[str], raters: Sequence[str]) -> None:
    names = set(map(fold, judges))
    if taken := [rater for rater in raters if fold(rater) in names]:
        raise InputError(f"{taken[0]!r} is a judge here. Give --rater another name.")


def _card_maker(run: Run, by_unit: Collection[str] = ()) -> CardMaker:
    return _CARD_MAKERS.get(type(run.kind), CardMaker)(run, by_unit)


def _decision_cards(
    path: Path, raters: Sequence[str], *, size: int | None, seed: int
) -> dict[str, list[Card[Any]]]:
    """Everyone gets the same decisions in the same random order, so any start of it is fair."""
    require_counts(size=DEFAULT_SIZE if size is None else size)
    drawn = sorted(records.load_decisions(path), key=lambda one: digest([seed, one.id]))[:size]
    decisions = records.with_a_choice(drawn, path)
    answers = records.load_answers(path)
    _refuse_judges((name for name in raters if source_of(name, None) == "model"), raters)
    _refuse_judges((one.rater for one in answers if one.source != "human"), raters)
    return {rater: [decision_card(one, rater, seed=seed) for one in decisions] for rater in raters}


# The sample


def draw(
    run: Run,
    *,
    size: int | None = None,
    seed: int | None = None,
    whole: bool = False,
    raters: Sequence[str] = (),
) -> LabelSample:
    """The run's sample: drawn and recorded at first, then read back, and extended on request."""
    require_counts(size=DEFAULT_SIZE if size is None else size)
    population, file = population_of(run), run.path / LABELS / SAMPLE
    if not population:
        raise InputError("this run has no trajectory with events to label.", file=run.path)
    refuse_grown(run)
    # A sample keeps the level at which it began: units, or whole runs.
    begun, answers = recorded_sample(run), []
    if begun and begun.units and whole:
        raise InputError(f"the sample holds units. Leave out --whole. {_AFRESH}", file=file)
    if not whole and (not begun or begun.units):
        answers = judged_units(run, begun.judge if begun else None)
    asked = {metric.name for metric in whole_metrics(run, {row.metric for row in answers})}
    # Beside units, nobody reads whole runs for a metric that applied to none.
    by_whole = not answers or any(x.metric in asked and x.status == "ok" for x in run.ratings())
    rated = () if run.pairwise else run.ratings()
    learned = {(row.system, row.trajectory) for row in rated if row.tuned_on}
    unseen = [one for one in population if (one.system, one.id) not in learned]
    empty = LabelSample(seed=seed or 0, population=len(population), items=())
    with holding(file.with_name(".lock")):  # Raters may start at the same moment.
        sample = before = recorded_sample(run) or empty
        _check(sample, population, seed, file)
        if answers:
            sample = with_units(sample, answers, size, raters)
        if by_whole:
            sample = _with_trajectories(sample, unseen or population, size)
        if sample != before:
            write_json(file, sample.model_dump(mode="json") | {"population": len(population)})
    return sample.first(size)


def warn_of_small_sample(path: PathLike, *, size: int | None) -> None:
    """Warn if labels on the sample could not make a judge trusted under the built-in policies."""
    run, least = open_run(path), Thresholds()
    if not (sample := recorded_sample(run)):
        return
    if shortage := scenario_shortage(run):
        warn(shortage)
    sample = sample.first(size)
    scenarios = {(one.system, one.id): one.scenario_id or (one.id,) for one in run.trajectories()}
    parts = grouped(sample.units, _title)
    pools = grouped(judged_units(run, sample.judge) if parts else (), _title)
    groups = filter(None, (sample.items, *parts.values()))
    spread = [len({scenarios[one.system, one.trajectory] for one in part}) for part in groups]
    few = [
        name
        for name, part in parts.items()
        if len(part) + sum(not one.rater for one in part) < least.min_unit_labels
    ]
    lack = "These labels cannot make a judge trusted"
    most = {name: len(pool) + ceil(len(pool) / SHARED) for name, pool in pools.items()}
    for helps, names in grouped(few, lambda x: most.get(x, 0) >= least.min_unit_labels).items():
        fix = "Raise --size." if helps else "The run has too few, so score more first."
        warn(
            f"{lack}: that takes {least.min_unit_labels} labels for a criterion, and the sample's "
            f"units are {listing(f'{len(parts[name])} of {name}' for name in names)}. {fix}"
        )
    if 0 < len(sample.items) < least.min_items:
        fix = "Raise --size." if sample.population >= least.min_items else "Score more first."
        warn(
            f"{lack}: that takes {least.min_items} labelled {run.kind.words.items}, and the "
            f"sample has {len(sample.items)}. {fix}"
        )
    elif not (few or shortage) and min(spread) < least.min_scenarios:
        helps = all(len({x.cluster for x in own}) >= least.min_scenarios for own in pools.values())
        warn(
            f"{lack} on new scenarios: that takes {least.min_scenarios} scenarios, and the sample "
            f"has {min(spread)}. {'Raise --size' if helps else 'Score more scenarios first'}."
        )


def _title(unit: SampledUnit | Rating) -> str:
    return "/".join(dict.fromkeys((unit.metric, str(unit.criterion))))


def scenario_shortage(run: Run) -> str | None:
    """What to know before labelling, where no labels could meet the built-in policies."""
    least, episodes = Thresholds().min_scenarios, Counter[object]()
    for one in islice(stored_trajectories(run), 0, None, run.kind.width):
        episodes[one.scenario_id or (one.id,)] += 1
        if len(episodes) >= least:
            return None
    narrower = ", or calibrate with --claim these_scenarios, for a verdict about these alone"
    return (
        f"Trust takes {least} scenarios, and this run has {len(episodes)}. Before anyone labels, "
        f"score more scenarios{narrower if episodes.total() >= least else ''}."
    )


def _check(
    sample: LabelSample, population: Sequence[Trajectory], seed: int | None, file: Path
) -> None:
    if seed not in (None, sample.seed):
        problem = f"the sample was drawn with the seed {sample.seed}. Leave out --seed. {_AFRESH}"
        raise InputError(problem, file=file)
    present = {(one.system, one.id) for one in population}
    for item in (*sample.items, *sample.units):
        if (item.system, item.trajectory) not in present:
            problem = f"the run no longer holds {item.trajectory!r} of {item.system}. {_AFRESH}"
            raise InputError(problem, file=file)


def _with_trajectories(
    sample: LabelSample, population: Sequence[Trajectory], size: int | None
) -> LabelSample:
    taken = {item.code for item in sample.items}
    rest = [item for item in _in_rounds(population, sample.seed) if item.code not in taken]
    # By default, whole rounds: no system gets more labels than another.
    systems = len({one.system for one in population})
    wanted = size or len(taken) or DEFAULT_SIZE + -DEFAULT_SIZE % systems
    added = rest[: max(wanted - len(taken), 0)]
    return sample.model_copy(update={"items": (*sample.items, *added)})


def _in_rounds(population: Iterable[Trajectory], seed: int) -> list[SampledItem]:
    """All, in rounds of one for each system. Hashes shuffle them alike in every release."""
    by_system = grouped(population, lambda one: one.system)
    rounds = zip_longest(*(_spread(own, seed) for own in by_system.values()))
    items = [
        SampledItem(system=one.system, trajectory=one.id, code=_code(one, seed), round=number)
        for number, members in enumerate(rounds)
        for one in filter(None, members)
    ]
    return sorted(items, key=lambda item: (item.round, digest(item.code)))


def _spread(own: Sequence[Trajectory], seed: int) -> list[Trajectory]:
    """One system's trajectories: an episode of every scenario before a second of any."""
    seen: Counter[str] = Counter()
    places = {}
    for one in sorted(own, key=lambda one: _code(one, seed)):
        scenario = digest([seed, one.scenario_id or [one.id]])
        places[one.id] = seen[scenario], scenario
        seen[scenario] += 1
    return sorted(own, key=lambda one: places[one.id])


def _code(trajectory: Trajectory, seed: int) -> str:
    # The letter keeps a spreadsheet from reading it as a number.
    return f"k{digest([seed, trajectory.system, trajectory.id])[:11]}"
