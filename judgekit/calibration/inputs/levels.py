"""Whether labels are of whole trajectories or of units, and the judges' rows that meet them."""

import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NoReturn

from judgekit.calibration.inputs.sides import Inputs
from judgekit.errors import InputError, listing, warn
from judgekit.files.tables import is_missing, is_number, plain_name
from judgekit.metrics.rubric import Metric
from judgekit.metrics.yes_no import YES_NO
from judgekit.ratings.calls import Item, grouped, item_of
from judgekit.ratings.layout import Answer
from judgekit.ratings.rows import COMPUTED, Rating
from judgekit.runs.copies import originals
from judgekit.runs.folder import Run

_WHOLE_NUMBER = re.compile(r"'?0*(\d{1,9})(?:[.,]0+)?")
_FEWEST_SHIFTED = 3
_MANY_ASTRAY = 0.1


def criteria_in(
    metrics: Mapping[str, Metric], sides: Iterable[Sequence[Answer]], chosen: Collection[str]
) -> set[tuple[str, str]]:
    """Those whose own name may stand for them in a table, as no metric has it."""
    found = {(name, one.name) for name, metric in metrics.items() for one in metric.checklist}
    taken = set(map(plain_name, metrics))
    for side in sides:
        if named := {(one.metric, one.criterion) for one in side if one.criterion}:
            found |= named
            taken |= {plain_name(one.metric) for one in side}
    usable = (pair for pair in found if plain_name(pair[1]) not in taken)
    return {pair for pair in usable if not chosen or pair[0] in chosen}


def refuse_mixed_levels(labels: Iterable[Answer]) -> None:
    given = (one for one in labels if not is_missing(one.text))
    for metric, own in grouped(given, lambda one: one.metric).items():
        if len(set(map(_is_part, own))) > 1:
            raise InputError(
                f"Some labels of {metric} are about units, and some about whole trajectories. "
                "Fill in the blank units, or calibrate each level apart."
            )


def yes_no_metrics(
    defined: Mapping[str, Metric], scores: Iterable[Answer], labels: Iterable[Answer]
) -> Iterator[str]:
    """Those whose labels are yes or no, though no rubric gives them that scale."""
    judged = grouped(scores, lambda one: one.metric)
    given = (one for one in labels if not is_missing(one.text))
    for name, own in grouped(given, lambda one: one.metric).items():
        texts = {one.text for one in own}
        if metric := defined.get(name):
            fits = all(map(YES_NO.option, texts)) and any(map(_is_part, own))
            if metric.checklist and (fits or any(map(_criterion, own))):
                yield name
            continue
        if not any(map(YES_NO.find, texts)):  # Ones and zeros may be the low end of a scale.
            texts |= {one.text for one in judged.get(name, ())}
        numbers = {YES_NO.option(text.replace(",", ".")) for text in texts if is_number(text)}
        if None not in numbers and ("no" in numbers or any(map(YES_NO.find, texts))):
            yield name


def at_label_level(
    inputs: Inputs[Rating], runs: Sequence[Run], defined: Mapping[str, Metric]
) -> Inputs[Rating]:
    """With each metric's rows on the level of its labels, and units spelt alike on both sides."""
    given = grouped(inputs.labels, lambda row: row.metric)
    parted = {name for name, rows in given.items() if any(map(_is_part, rows))}
    rows = inputs.scores + [row for run in runs for row in _units(run, parted)]
    judged = grouped(rows, lambda row: row.metric)
    scores: list[Rating] = []
    labels: list[Rating] = []
    by_unit, notes = set(), list[str]()
    for name in judged | given:
        ours, theirs = judged.get(name, []), given.get(name, [])
        if of_units := _are_of_units(ours, theirs):
            by_unit.add(name)
        kept = [row for row in ours if (_is_part(row) if of_units else _rates_whole(row))]
        if ours and not kept:
            _refuse_one_sided(ours, "labels" if of_units else "scores")
        if others := {row.rater for row in ours} - {row.rater for row in kept}:
            level = "units" if of_units else "whole trajectories"
            notes.append(f"{listing(sorted(others))} rated no {level} on {name}, as people did.")
        if of_units:
            theirs = list(filter(_is_part, theirs))
            kept, theirs, facts = _without_facts(kept, theirs, defined.get(name))
            notes += (
                f"Code computes {one} of {name}, so its labels are left out." for one in facts
            )
            kept, theirs = _named_alike(name, kept, theirs, defined.get(name))
        else:
            kept, theirs = (
                [_as(row, None, None) for row in side if _rates_whole(row)]
                for side in (kept, theirs)
            )
        scores += kept
        labels += theirs
    if inputs.labels and not labels:
        raise InputError(f"{' '.join(notes)} Label a criterion that a judge answers.")
    return replace(
        inputs,
        scores=scores,
        labels=labels,
        by_unit=frozenset(by_unit),
        table_notes=(*inputs.table_notes, *notes),
    )


def refuse_other_units(joined: Inputs[Rating]) -> None:
    """Units that each side numbers in its own way would meet by chance."""
    judged = grouped(joined.scores, lambda row: row.metric)
    for metric, rows in grouped(joined.labels + joined.unmatched, lambda row: row.metric).items():
        known = set(map(item_of, judged.get(metric, ()) if metric in joined.by_unit else ()))
        trajectories = {item[:2] for item in known}
        labelled = {item for item in map(item_of, rows) if item[:2] in trajectories}
        if not (astray := labelled - known):
            continue
        ours, theirs = (listing(sorted({str(item[2]) for item in x})) for x in (known, astray))
        problem = (
            f"{len(astray)} of {len(labelled)} labelled units of {metric} are not among the "
            f"judge's for their trajectory: {theirs}. The judge has {ours}."
        )
        if astray == labelled:
            raise InputError(f"{problem} Give both sides the same units.")
        for step in (1, -1) if len(astray) >= _FEWEST_SHIFTED else ():
            if all(_shifted(item, step) in known for item in labelled):
                raise InputError(
                    f"{problem} All would be if their numbers were {step:+}, as when one side "
                    "counts from 0. Number them alike or, if they are, remove those labels."
                )
        if len(astray) > _MANY_ASTRAY * len(labelled):
            warn(f"{problem} Check that both sides number them alike.")


def _criterion(row: Rating | Answer) -> str | None:
    """The question of a metric without a checklist is named after it."""
    return None if row.criterion == row.metric else row.criterion


def _rates_whole(row: Rating | Answer) -> bool:
    """The rows of a trajectory's agents average to its score."""
    return not (row.unit or _criterion(row))


def _is_part(row: Rating | Answer) -> bool:
    return bool(row.unit or row.agent or _criterion(row))


def _units(run: Run, metrics: Collection[str]) -> list[Rating]:
    """Those that are not among its ratings."""
    if not (own := {m.name for m in run.rubric.metrics if m.has_units and m.name in metrics}):
        return []
    rows = (row for row in run.units() if row.metric in own and _is_part(row))
    return run.kind.distinct(rows, originals(run))


def _are_of_units(scores: Sequence[Rating], labels: Sequence[Rating]) -> bool:
    if not labels:
        return not any(map(_rates_whole, scores))
    given = [row for row in labels if row.status == "ok"] or labels
    if not all(map(_rates_whole, given)):
        return True
    if not (agents := {(item_of(row), row.agent) for row in given if row.agent}):
        return False
    # A trajectory's only agent is no part of it, unless the judge names agents too.
    is_named = not scores or any(row.agent and row.unit in (None, row.agent) for row in scores)
    return is_named or len(agents) > len(dict(agents))


def _refuse_one_sided(scores: Sequence[Rating], side: str) -> NoReturn:
    metric = scores[0].metric
    if side == "labels" and all(row.status != "ok" for row in scores):
        raise InputError(f"No judge answered any unit of {metric}: {scores[0].error}.")
    flags = ("--human-columns", "--columns")
    own, other = flags if side == "labels" else flags[::-1]
    raise InputError(
        f"The {side} of {metric} are about units, and the other side's about whole trajectories. "
        "Give both at one level: a run's folder has both. If a column holds the other side's "
        f'units, give {other} "unit=COLUMN". If these are no units, give {own} "unit=@none".'
    )


def _without_facts(
    scores: list[Rating], labels: list[Rating], metric: Metric | None
) -> tuple[list[Rating], list[Rating], list[str]]:
    """Both sides without what code answered, and the facts that had labels."""
    facts = {row.criterion for row in scores if row.method == COMPUTED}
    facts |= {one.name for one in (metric.checklist if metric else ()) if one.fact}
    plain = {plain_name(name or ""): name or "all" for name in facts}
    fact_of = cache(lambda name: plain.get(plain_name(name or "")))
    labelled = dict.fromkeys(fact_of(row.criterion) for row in labels)
    scores, labels = ([r for r in side if not fact_of(r.criterion)] for side in (scores, labels))
    return scores, labels, list(filter(None, labelled))


def _named_alike(
    name: str, scores: list[Rating], labels: list[Rating], metric: Metric | None
) -> tuple[list[Rating], list[Rating]]:
    criteria, units = _criteria(name, scores, labels, metric), _spellings(scores, labels)
    scores, labels = (
        [_as(row, criteria[row.criterion], units.get(row.unit or row.agent)) for row in side]
        for side in (scores, labels)
    )
    for side in (scores, labels):
        agents: dict[object, str] = {}
        for row in (row for row in side if row.agent):
            key = item_of(row), row.criterion, row.rater
            if (first := agents.setdefault(key, str(row.agent))) != row.agent:
                raise InputError(
                    f"{row.rater} has unit {row.unit!r} in {row.subject} for both {first!r} and "
                    f"{row.agent!r}. Give each its own id, such as {row.unit}:{row.agent}."
                )
    return scores, labels


def _criteria(
    name: str, scores: Sequence[Rating], labels: Sequence[Rating], metric: Metric | None
) -> dict[str | None, str | None]:
    """For each criterion that either side names, the name that it goes by."""
    ours, theirs = (dict.fromkeys(row.criterion for row in side) for side in (scores, labels))
    listed = [one.name for one in metric.checklist] if metric else []
    only = listed[0] if len(listed) == 1 else None
    spelt = {plain_name(name): only} | {plain_name(one): one for one in listed}
    names = {one: spelt.setdefault(plain_name(one), one) if one else only for one in ours | theirs}
    judged, asked = ({names[one] for one in side} for side in (ours, theirs))
    # A side may leave out the criterion where there is only one to mean.
    if len(named := (judged | asked) - {None}) == 1 and (None not in judged or metric is None):
        return dict.fromkeys(names, named.pop())
    if judged and asked and (judged.isdisjoint(asked) or None in asked - judged):
        has, lacks = (listing(sorted(one or "none" for one in side)) for side in (judged, asked))
        raise InputError(
            f"The scores of {name} have the criteria {has}, and the labels {lacks}. Name each "
            "row's criterion in a 'criterion' column, or give one label for each trajectory."
        )
    return names


def _spellings(scores: Sequence[Rating], labels: Sequence[Rating]) -> dict[str | None, str]:
    """One for each unit: a spreadsheet saves 01 as 1, and a data frame saves 1 as 1.0."""

    @cache
    def plain(unit: str) -> str:
        return str(int(number[1])) if (number := _WHOLE_NUMBER.fullmatch(unit)) else unit.casefold()

    ours, theirs = (
        dict.fromkeys(
            (r.rater, r.system, r.trajectory, u) for r in side if (u := r.unit or r.agent)
        )
        for side in (scores, labels)
    )
    alike = grouped(ours, lambda one: (*one[:3], plain(one[3])))
    apart = {key[3] for key, found in alike.items() if len(found) > 1}  # The judge means two.
    first: dict[str, str] = {}
    found: dict[str | None, str] = {}
    for unit in dict.fromkeys(one[3] for one in ours | theirs):
        key = plain(unit)
        found[unit] = (
            unit if key in apart else key if key.isdecimal() else first.setdefault(key, unit)
        )
    return found


def _as(row: Rating, criterion: str | None, unit: str | None) -> Rating:
    if (row.criterion, row.unit) == (criterion, unit):
        return row
    return row.model_copy(update={"criterion": criterion, "unit": unit})


def _shifted(item: Item, step: int) -> Item:
    system, trajectory, unit = item
    number = _WHOLE_NUMBER.fullmatch(unit or "")
    return system, trajectory, str(int(number[1]) + step) if number else unit
