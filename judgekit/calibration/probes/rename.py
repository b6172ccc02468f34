"""The probe that gives the agents other names."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from random import Random
from typing import Any

from pydantic import BaseModel

from judgekit.calibration.probes.edits import HAN, Edit, Language, language_of
from judgekit.calibration.probes.registry import probe
from judgekit.metrics.rubric import Metric
from judgekit.trajectory.models import Trajectory, View
from judgekit.trajectory.whereabouts import fold

_Change = Callable[[str], str]

_PEOPLE = ("actor", "to", "name", "who", "source")
_TEXTS = ("text", "persona", "goal", "description", "requirements")
_CASELESS = ("location", "place", "keywords")
"""The facts compare these without case, so every spelling has to follow."""
_NESTED = ("scenario", "agents", "events", "appointments", "news", "checklist")
_LETTER = rf"(?-i:[^\W{HAN}])"


def _words(text: str) -> tuple[str, ...]:
    return tuple(text.split())


# Of many origins, and borne by any gender, so that the pronouns of a text stay right.
_GIVEN: Mapping[Language, Sequence[str]] = {
    "en": _words(
        "Adi Akira Alexis Amal Amari Ariel Ayo Blair Camille Casey Chidi Dana Deniz Eden Farai "
        "Guadalupe Haneul Harpreet Ihsan Imani Jamie Jiwoo Kai Kiran Leslie Makena Minh Misha "
        "Morgan Nalani Noor Quinn Remy Riley Sasha Shiloh Tendai Thando Valya Wei Yuki Zhenya"
    ),
    "zh": _words(
        "晓晨 子涵 嘉宁 思远 雨辰 文清 亦然 书言 若水 明希 乐安 景行 少华 秋实 一凡 佳霖 "
        "知秋 云舒 天佑 海宁 梓瑜 宇欣 沐阳 静远 星禾 致宁 立青 颂恩 锦程 予墨"
    ),
}
_FAMILY: Mapping[Language, Sequence[str]] = {
    "en": _words(
        "Abara Andersen Banerjee Bianchi Castillo Cohen Demir Dlamini Dubois Farouk Fischer Haddad "
        "Ivanenko Jackson Kealoha Kowalczyk Mensah Murphy Nakamura Nguyen Novak Okafor Oliveira "
        "Quispe Rahman Santos Singh Tanaka Wanjiru Whitaker Yazzie Zhang"
    ),
    "zh": tuple("王李张刘陈杨黄赵吴周徐孙马朱胡郭何林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘蒋蔡余杜"),
}
_CHINESE_NAME = re.compile(
    f"[{''.join(_FAMILY['zh'])}高于叶程苏魏吕丁任沈姚卢姜崔钟谭陆汪范金石廖贾夏韦傅方白邹孟熊秦邱江"
    f"尹薛段雷侯龙史陶黎贺顾毛郝龚邵万钱严武戴莫孔汤小阿老][{HAN}]{{1,2}}"
)
_CHINESE_ROLE = re.compile(".*[员师生者长家户手理官人板客]|小组|阿姨")
_ROLES = _words(
    "admin agent ai all analyst assistant bot buyer chatbot client coder critic customer developer "
    "doctor engineer environment everyone executor expert guest helper host human interviewer "
    "judge manager model moderator narrator nurse operator orchestrator patient planner player "
    "proxy researcher reviewer seeker seller speaker student supervisor supporter system teacher "
    "tester the therapist tool tutor user worker writer"
)
_ALSO_WORDS = _words("april august bill do dr grant he hope june mark may miss mr mrs ms so will")
"""No rule can tell "Will you come?" from a mention of Will."""

_TITLED = ("Mr. {}", "Mrs. {}", "Ms. {}", "Dr. {}", "Mr {}", "Mrs {}", "Ms {}", "Dr {}")
_FAMILY_FORMS: Mapping[Language, Sequence[str]] = {
    "en": (*_TITLED, "Professor {}", "{} family"),
    "zh": ("小{}", "老{}", "{}先生", "{}女士", "{}老师", "{}医生", "{}阿姨"),
}


@probe()
class Rename:
    """Fresh names, names swapped among the agents, or else display names for bare roles."""

    name = "rename"

    def edits(self, trajectory: Trajectory, metric: Metric, rng: Random) -> Iterator[Edit]:
        view = View(trajectory)
        taken, outcome = f"{view.text()} {metric.wording}", _outcome(view)
        people = [name for name in _cast(trajectory) if is_personal(name)]
        renamings = {"fresh": _fresh_names(people, taken, rng), "swap": _swapped(people, rng)}
        edits = (
            _edit(kind, trajectory, metric, names) for kind, names in renamings.items() if names
        )
        # A name can be tied to the facts in ways that no replacement follows, as in a keyword.
        sound = [edit for edit in edits if edit and _outcome(View(edit.trajectory)) == outcome]
        if sound:
            yield from sound
        elif labels := _display_names(trajectory, taken, rng):
            yield Edit(trajectory=_changed(trajectory, _of_people(labels)), kind="display")


def is_personal(name: str) -> bool:
    """Whether this is a person's name, which can be replaced wherever it stands."""
    if language_of([name]) == "zh":
        return bool(_CHINESE_NAME.fullmatch(name)) and not _CHINESE_ROLE.fullmatch(name)
    words = fold(name).split()
    return (
        name[0].isupper()
        and all(re.fullmatch(r"[^\W\d_]+(?:[-'’.][^\W\d_]*)*", word) for word in words)
        and len(words[0]) > 1
        and words[0] not in _ALSO_WORDS
        and not any(word in _ROLES for word in words)
    )


def with_short_forms(names: Mapping[str, str]) -> dict[str, str]:
    """A renaming that also covers "Klaus" and "Mr. Mueller", where they have one answer."""
    answers: dict[str, set[str]] = defaultdict(set)
    for old, new in names.items():
        (given, family), (new_given, new_family) = _parts(old), _parts(new)
        # One Chinese character is part of too many words.
        if len(given) > 1:
            answers[given].add(new_given if len(new_given) > 1 else new)
        # Alone, a family name may be anything: Ryan Park does not own Johnson Park.
        for form in _FAMILY_FORMS[language_of([old])] if family else ():
            answers[form.format(family)].add(form.format(new_family) if new_family else new)
    return {old: min(new) for old, new in answers.items() if len(new) == 1} | dict(names)


def replacer(forms: Mapping[str, str], flags: int = 0) -> _Change:
    """Replaces all forms in one pass, the longest first, so that a swap does not undo itself."""
    olds = sorted(forms, key=len, reverse=True)
    # Names share their boundaries, whose class of letters is slow to compile.
    runs = groupby(olds, key=lambda old: language_of([old]))
    pattern = re.compile("|".join(_whole(names, language) for language, names in runs), flags)
    return lambda text: pattern.sub(lambda match: forms[olds[(match.lastindex or 1) - 1]], text)


def _cast(trajectory: Trajectory) -> list[str]:
    names = [*trajectory.agent_names, *(name for event in trajectory.events for name in event.to)]
    if scenario := trajectory.scenario:
        names += [*scenario.roles, *(news.source for news in scenario.news)]
        names += [name for appointment in scenario.appointments for name in appointment.who]
    return list(dict.fromkeys(names))


def _fresh_names(names: Sequence[str], taken: str, rng: Random) -> dict[str, str]:
    """New names that `taken` does not hold. Relatives and namesakes stay so."""
    new_given = {each: _unused(_GIVEN[each], taken, rng) for each in _GIVEN}
    new_family = {each: _unused(_FAMILY[each], taken, rng) for each in _FAMILY}
    givens: dict[str, str] = {}
    families = {"": ""}
    renaming = {}
    for name in names:
        language, (given, family) = language_of([name]), _parts(name)
        if given not in givens:
            givens[given] = next(new_given[language], given)
        if family not in families:
            families[family] = next(new_family[language], family)
        first, last = givens[given], families[family]
        renaming[name] = f"{last}{first}" if language == "zh" else f"{first} {last}".strip()
    return renaming


def _unused(names: Sequence[str], taken: str, rng: Random) -> Iterator[str]:
    return (name for name in rng.sample(names, len(names)) if name not in taken)


def _swapped(people: Sequence[str], rng: Random) -> dict[str, str]:
    """One ring, so that nobody keeps their own name."""
    ring = rng.sample(people, len(people))
    return dict(zip(ring, ring[1:] + ring[:1], strict=True)) if len(ring) > 1 else {}


def _display_names(trajectory: Trajectory, taken: str, rng: Random) -> dict[str, str]:
    """The role stays in sight, so a text that speaks of "the user" still makes sense."""
    language = language_of(event.text for event in trajectory.events)
    names = zip(trajectory.agent_names, _unused(_GIVEN[language], taken, rng), strict=False)
    return {role: f"{role} ({name})" for role, name in names}


def _edit(
    kind: str, trajectory: Trajectory, metric: Metric, names: Mapping[str, str]
) -> Edit | None:
    forms = with_short_forms(names)
    in_text = replacer({old.upper(): new.upper() for old, new in forms.items()} | forms)
    caseless = replacer(forms, re.IGNORECASE)
    if any(caseless(answer) != answer for answer in metric.scale.names):
        return None  # Where an answer names a person, renaming them changes the right one.
    changes = (
        _of_people(names) | dict.fromkeys(_TEXTS, in_text) | dict.fromkeys(_CASELESS, caseless)
    )
    meanings = {number: in_text(text) for number, text in metric.meanings.items()}
    texts = dict.fromkeys(("question", "instructions"), in_text)
    asked = _changed(metric.reordered(meanings), texts)
    return Edit(
        trajectory=_changed(trajectory, changes),
        kind=kind,
        metric=None if asked == metric else asked,
    )


def _parts(name: str) -> tuple[str, str]:
    """The given name and the family name, which may be empty."""
    if language_of([name]) == "zh":
        return (name, "") if name[0] in "小阿老" else (name[1:], name[0])
    given, *rest = name.split()
    return given, rest[-1] if rest else ""


def _of_people(names: Mapping[str, str]) -> dict[str, _Change]:
    """The change to each field that holds a name and nothing else."""
    return dict.fromkeys(_PEOPLE, lambda name: names.get(name, name))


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
