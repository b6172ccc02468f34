"""From a name, a file or settings to a judge. Loading imports neither litellm nor torch."""

import os
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

from judgekit.errors import InputError, JudgeError
from judgekit.files.models import field_name, validate
from judgekit.files.reading import PathLike
from judgekit.files.yaml import read_document
from judgekit.judges.fitted.judge import FittedJudge
from judgekit.judges.llm import LLMJudge
from judgekit.judges.panel import Panel
from judgekit.judges.protocol import Judge, PairJudge
from judgekit.judges.rules import RulesJudge
from judgekit.judges.tuned import TunedJudge
from judgekit.llm.approval import remember, require_approval
from judgekit.llm.budget import current_tally
from judgekit.llm.model import load_model, models_of
from judgekit.llm.providers.fitted import PREFIX as FITTED
from judgekit.llm.settings import (
    RULES,
    JudgeSettings,
    PanelSettings,
    Settings,
    members_of,
    public_url,
)

JudgeSpec: TypeAlias = PathLike | Mapping[str, Any] | Settings | Judge

S = TypeVar("S", bound=Settings)

_PANEL_FIELDS = PanelSettings.model_fields.keys() - JudgeSettings.model_fields.keys()


def load_judge(
    spec: JudgeSpec, *, api_base: str | None = None, context_tokens: int | None = None
) -> Judge:
    """The judge that a model name, `local/<model>`, `rules`, a YAML file or settings describe.

    `api_base` and `context_tokens` take the place of those in the settings, for each member too.
    """
    if context_tokens is not None and context_tokens < 1:
        raise InputError(f"context_tokens must be at least 1, not {context_tokens}.")
    if isinstance(spec, Judge):
        return spec
    settings = read_settings(spec)
    for one in () if settings is spec or settings.learned_from else members_of(settings):
        if one.model.startswith(FITTED) and not one.learned_from:
            raise InputError(
                f"{one.model} lacks `learned_from`, so its own labels could certify it. Give the "
                "judge's file that `tune` wrote, which may also be a member of a panel."
            )
    return _build(_overridden(settings, api_base, context_tokens))


def load_llm_judge(spec: JudgeSpec, *, api_base: str | None, to: str) -> LLMJudge:
    """A judge that is one model. `to` says what rules, a panel or a user's object cannot do."""
    if not isinstance(judge := load_judge(spec, api_base=api_base), LLMJudge):
        raise InputError(f"{judge.name} cannot {to}. Give one provider's model or local/<model>.")
    return judge


def rebuild_judge(stored: Mapping[str, Any], api_base: str | None) -> Judge:
    """The judge of a run. Nothing may ask it before `approve`."""
    settings = read_settings(stored)
    _overridden(settings, api_base, None)  # Refuses what is no URL.
    served = [model.settings for model in models_of(settings) if model.has_address]
    # The address is in the fingerprint, so for a panel `api_base` names one among several.
    named = [one for one in served if api_base and one.api_base == public_url(api_base)]
    meant = named or [one for one in served if one.api_base is None] or served
    return _build(_overridden(settings, api_base, None, only=meant))


def approve(judge: Judge, api_base: str | None) -> None:
    """Stop unless the user lets a rebuilt judge's key go to its address."""
    if (settings := own_settings(judge)) and not current_tally():  # A dry run sends nothing.
        require_approval(settings, api_base)


def load_judges(
    specs: JudgeSpec | Sequence[JudgeSpec],
    *,
    api_base: str | None,
    context_tokens: int | None = None,
) -> list[Judge]:
    listed = specs if isinstance(specs, Sequence) and not isinstance(specs, str) else [specs]
    judges = [load_judge(spec, api_base=api_base, context_tokens=context_tokens) for spec in listed]
    if not judges:
        raise InputError("Name at least one judge.")
    name, times = Counter(judge.name for judge in judges).most_common(1)[0]
    if times > 1:
        raise InputError(f"{times} judges are named {name!r}. Give each a `name` in its file.")
    for settings in filter(None, () if current_tally() else map(own_settings, judges)):
        remember(settings)
    return judges


def own_settings(judge: Judge) -> Settings | None:
    """What `load_judge` rebuilds the judge from, with any secret; None for a user's own object."""
    # Its own class must say so: a user's subclass would come back as its parent.
    return getattr(judge, "own_settings", None) if "own_settings" in vars(type(judge)) else None


def settings_of(judge: Judge) -> dict[str, Any] | None:
    """The judge's own settings, as JSON that is safe to store."""
    settings = own_settings(judge)
    return settings.to_json() if settings else None


def relocated(settings: S, move: Callable[[Path], Path]) -> S:
    """With another path for the file of each fitted model."""

    def moved(model: str | None) -> str | None:
        if model is None or not model.startswith(FITTED):
            return model
        return FITTED + move(Path(model.removeprefix(FITTED)).expanduser()).as_posix()

    tuned = (one.model_copy(update={"fitted": moved(one.fitted)}) for one in settings.tuned)
    changes: dict[str, object] = {"tuned": tuple(tuned)}
    if isinstance(settings, PanelSettings):
        changes["members"] = tuple(relocated(one, move) for one in settings.members)
    else:
        changes["model"] = moved(settings.model)
    return cast(S, settings.model_copy(update=changes))


def found_near(stored: dict[str, Any] | None, run: Path) -> dict[str, Any] | None:
    """A run's judge, whose fitted models may have moved with the folder that holds them and it.

    The fingerprint tells whether a file that is found there is the same.
    """
    if stored is None or FITTED not in str(stored):
        return stored

    def near(path: Path) -> Path:
        tails = [Path(*path.parts[start:]) for start in range(1, len(path.parts))]
        places = (folder / tail for folder in run.resolve().parents for tail in tails)
        return next(filter(os.path.isfile, chain([path], places)), path)

    return relocated(read_settings(stored), near).to_json()


def read_settings(spec: object) -> Settings:
    if isinstance(spec, JudgeSettings | PanelSettings):
        return spec
    if isinstance(spec, Mapping):
        return validate(_settings_type(spec), dict(spec))
    if isinstance(spec, str) and not _names_file(spec):
        return validate(JudgeSettings, {"model": spec})
    if not isinstance(spec, str | os.PathLike):
        raise InputError(
            f"A {type(spec).__name__} is not a judge. Give a model name, a YAML file, "
            "or an object with name, fingerprint and rate."
        )
    return _read_file(Path(spec))


def _read_file(file: Path, *, is_member: bool = False) -> Settings:
    """What it names is found beside it: a fitted model, and a member's own file."""
    if not file.exists():
        raise JudgeError(f"The judge's file {file} does not exist.")
    document = read_document(file)
    kind = _settings_type(data := document.data)
    if kind is PanelSettings and is_member:
        raise InputError("this is a panel, which cannot be a member of another.", file=file)
    if kind is PanelSettings and isinstance(data.get("members"), list):
        members = [
            _read_file(file.parent / one, is_member=True) if _names_file(one) else one
            for one in data["members"]
        ]
        document = replace(document, data=data | {"members": members})
    return relocated(document.validate(kind), file.resolve().parent.joinpath)


def _names_file(name: object) -> bool:
    return isinstance(name, str) and name.lower().endswith((".yaml", ".yml", ".json"))


def _settings_type(data: object) -> type[Settings]:
    fields = set(map(field_name, data)) if isinstance(data, Mapping) else set()
    is_panel = "model" not in fields and fields & _PANEL_FIELDS
    return PanelSettings if is_panel else JudgeSettings


def _overridden(
    settings: Settings,
    api_base: str | None,
    context_tokens: int | None,
    only: Sequence[JudgeSettings] | None = None,
) -> Settings:
    if isinstance(settings, PanelSettings):
        members = (_overridden(one, api_base, context_tokens, only) for one in settings.members)
        return settings.model_copy(update={"members": tuple(members)})
    changes: dict[str, object] = {}
    is_meant = api_base is not None and (only is None or settings in only)
    if is_meant and any(model.has_address for model in models_of(settings)):
        changes["api_base"] = api_base
    if context_tokens is not None and settings.model != RULES:
        changes["context_tokens"] = context_tokens
    return validate(JudgeSettings, settings.model_dump() | changes) if changes else settings


def _build(settings: Settings) -> PairJudge:
    plain = _build_plain(settings)
    if not settings.tuned:
        return plain
    return TunedJudge(settings, plain, lambda model: _build(JudgeSettings(model=model)))


def _build_plain(settings: Settings) -> PairJudge:
    if isinstance(settings, PanelSettings):
        return Panel(settings, [_build(member) for member in settings.members])
    if settings.model == RULES:
        return RulesJudge(name=settings.rater)
    if settings.model.startswith(FITTED):
        return FittedJudge(settings)
    return LLMJudge(load_model(settings))
