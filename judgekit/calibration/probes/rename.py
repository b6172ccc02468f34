"""Gives the agents other names, everywhere at once."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from random import Random
from typing import Any

from pydantic import BaseModel

from judgekit.calibration.edits import Edit
from judgekit.calibration.probes.language import HAN, Language, language_of
from judgekit.calibration.probes.names import (
    fresh_names,
    is_personal,
    unused_given_names,
    with_short_forms,
)
from judgekit.rubric import Metric
from judgekit.trajectory.models import Trajectory
from judgekit.trajectory.view import View

_Change = Callable[[str], str]

_PEOPLE = ("actor", "to", "name", "who", "source")
_TEXTS = ("text", "persona", "goal", "description", "requirements")
_CASELESS = ("location", "place", "keywords")
"""The facts compare these without case, so every spelling has to follow."""
_NESTED = ("scenario", "agents", "events", "appointments", "news")
_LETTER = rf"(?-i:[^\W{HAN}])"


@dataclass(frozen=True)
class Rename:
    """Fresh names, names swapped among the agents, or else display names for bare roles."""

    name: str = "rename"

    def edits(self, trajectory: Trajectory, metric: Metric, rng: Random) -> Iterator[Edit]:
        view = View(trajectory)
        taken, outcome = f"{view.text()} {metric.question}", _outcome(view)
        people = [name for name in _cast(trajectory) if is_personal(name)]
        renamings = {"fresh": fresh_names(people, taken, rng), "swap": _swapped(people, rng)}
        edits = [
            _edit(kind, trajectory, metric, names) for kind, names in renamings.items() if names
        ]
        # A name can be tied to the facts in ways that no replacement follows, as in a keyword.
        sound = [edit for edit in edits if _outcome(View(edit.trajectory)) == outcome]
        # Where a label names a person, renaming them changes the right answer.
        sound = [edit for edit in sound if list((edit.metric or metric).labels) == [*metric.labels]]
        if sound:
            yield from sound
        elif labels := _display_names(trajectory, taken, rng):
            yield Edit(trajectory=_changed(trajectory, _of_people(labels)), kind="display")


def _cast(trajectory: Trajectory) -> list[str]:
    names = [*trajectory.agent_names, *(name for event in trajectory.events for name in event.to)]
    if scenario := trajectory.scenario:
        names += [*scenario.roles, *(news.source for news in scenario.news)]
        names += [name for appointment in scenario.appointments for name in appointment.who]
    return list(dict.fromkeys(names))


def _swapped(people: Sequence[str], rng: Random) -> dict[str, str]:
    """One ring, so that nobody keeps their own name."""
    ring = rng.sample(people, len(people))
    return dict(zip(ring, ring[1:] + ring[:1], strict=True)) if len(ring) > 1 else {}


def _display_names(trajectory: Trajectory, taken: str, rng: Random) -> dict[str, str]:
    """The role stays in sight, so a text that speaks of "the user" still makes sense."""
    language = language_of(event.text for event in trajectory.events)
    names = zip(trajectory.agent_names, unused_given_names(language, taken, rng), strict=False)
    return {role: f"{role} ({name})" for role, name in names}


def _edit(kind: str, trajectory: Trajectory, metric: Metric, names: Mapping[str, str]) -> Edit:
    forms = with_short_forms(names)
    in_text = replacer({old.upper(): new.upper() for old, new in forms.items()} | forms)
    caseless = replacer(forms, re.IGNORECASE)
    changes = (
        _of_people(names) | dict.fromkeys(_TEXTS, in_text) | dict.fromkeys(_CASELESS, caseless)
    )
    anchors = {score: in_text(text) for score, text in metric.anchors.items()}
    labels = {caseless(name): in_text(meaning) for name, meaning in metric.labels.items()}
    wording = {"question": in_text(metric.question), "anchors": anchors, "labels": labels}
    asked = metric.model_copy(update=wording)
    return Edit(
        trajectory=_changed(trajectory, changes),
        kind=kind,
        metric=None if asked == metric else asked,
    )


def _of_people(names: Mapping[str, str]) -> dict[str, _Change]:
    """The change to each field that holds a name and nothing else."""
    return dict.fromkeys(_PEOPLE, lambda name: names.get(name, name))


def replacer(forms: Mapping[str, str], flags: int = 0) -> _Change:
    """Replaces all forms in one pass, the longest first, so that a swap does not undo itself."""
    olds = sorted(forms, key=len, reverse=True)
    # Names share their boundaries, whose class of letters is slow to compile.
    runs = groupby(olds, key=lambda old: language_of([old]))
    pattern = re.compile("|".join(_whole(names, language) for language, names in runs), flags)
    return lambda text: pattern.sub(lambda match: forms[olds[(match.lastindex or 1) - 1]], text)


def _whole(names: Iterable[str], language: Language) -> str:
    """Chinese marks no ends of words. In JSON, a name may follow an escaped line break."""
    groups = "|".join(f"({re.escape(name)})" for name in names)
    if language == "zh":
        return groups
    return rf"(?:(?<!{_LETTER})|(?<=\\[nt]))(?:{groups})(?!{_LETTER}|['’]t\b)"


def _changed(value: Any, changes: Mapping[str, _Change], field: str = "") -> Any:
    """A copy of a model, with each field's change applied to the texts in it."""
    if isinstance(value, BaseModel):
        fields = [name for name in type(value).model_fields if name in (*changes, *_NESTED)]
        update = {name: _changed(getattr(value, name), changes, name) for name in fields}
        if roles := getattr(value, "roles", None):
            who, what = changes["who"], changes.get("text", str)
            update["roles"] = {who(name): what(role) for name, role in roles.items()}
        return value.model_copy(update=update)
    if isinstance(value, tuple):
        return tuple(_changed(item, changes, field) for item in value)
    return value and changes[field](value)


def _outcome(view: View) -> object:
    """The facts without their names."""
    facts = view.facts
    return (
        [(row.share, row.arrival, row.minutes_left_early) for row in facts.attendance],
        [total.minutes for total in facts.places],
        [(talk.utterances, talk.first_event) for talk in facts.talks],
        [[each.event for each in news.heard] for news in facts.news],
        [[each.event for each in news.mentioned_unheard] for news in facts.news],
    )
