"""From a name, a file or settings to a judge. Loading imports neither litellm nor torch."""

import difflib
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeAlias

from judgekit.errors import InputError, JudgeError, warn
from judgekit.files import PathLike, read_document, validate
from judgekit.files.models import field_name
from judgekit.judges.panel import Panel
from judgekit.judges.protocol import Judge, PairJudge
from judgekit.judges.rules import RulesJudge
from judgekit.judges.settings import RULES, JudgeSettings, PanelSettings, Settings, public_url

JudgeSpec: TypeAlias = PathLike | Mapping[str, Any] | Settings | Judge

_PANEL_FIELDS = PanelSettings.model_fields.keys() - JudgeSettings.model_fields.keys()


def load_judge(
    spec: JudgeSpec, *, api_base: str | None = None, context_tokens: int | None = None
) -> Judge:
    """The judge that a model name, `local/<model>`, `rules`, a YAML file or settings describe.

    `api_base` serves each provider judge that names no endpoint of its own, and `context_tokens`
    each model that names no context.
    """
    if context_tokens is not None and context_tokens < 1:
        raise InputError(f"context_tokens must be at least 1, not {context_tokens}.")
    if isinstance(spec, Judge):
        return spec
    settings = _read_settings(spec)
    if isinstance(settings, JudgeSettings):
        return _build(_with_context(settings, context_tokens), api_base)
    members = tuple(
        _with_endpoint(_with_context(member, context_tokens), api_base)
        for member in settings.members
    )
    settings = settings.model_copy(update={"members": members})
    return Panel(settings, [_build(member, None) for member in members])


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
    return judges


def own_settings(judge: Judge) -> Settings | None:
    """What `load_judge` rebuilds the judge from, with any secret; None for a user's own object."""
    # Not isinstance: a user's subclass would come back as its parent.
    if not type(judge).__module__.startswith(("judgekit.judges.", "judgekit.runs.")):
        return None
    if isinstance(judge, RulesJudge):
        return JudgeSettings(model=RULES, name=judge.name)
    return getattr(judge, "settings", None)


def settings_of(judge: Judge) -> dict[str, Any] | None:
    """The judge's own settings, as JSON that is safe to store."""
    settings = own_settings(judge)
    return settings.to_json() if settings else None


def _read_settings(spec: object) -> Settings:
    if isinstance(spec, JudgeSettings | PanelSettings):
        return spec
    if isinstance(spec, Mapping):
        return validate(_kind_of(spec), dict(spec))
    if isinstance(spec, str) and not spec.lower().endswith((".yaml", ".yml", ".json")):
        return validate(JudgeSettings, {"model": spec})
    if not isinstance(spec, str | os.PathLike):
        raise InputError(
            f"A {type(spec).__name__} is not a judge. Give a model name, a YAML file, "
            "or an object with name, fingerprint and rate."
        )
    if not Path(spec).exists():
        raise JudgeError(f"The judge's file {spec} does not exist.{_nearest_file(Path(spec))}")
    document = read_document(spec)
    return document.validate(_kind_of(document.data))


def _kind_of(data: object) -> type[Settings]:
    fields = set(map(field_name, data)) if isinstance(data, Mapping) else set()
    is_panel = "model" not in fields and fields & _PANEL_FIELDS
    return PanelSettings if is_panel else JudgeSettings


def _nearest_file(path: Path) -> str:
    nearest = difflib.get_close_matches(path.name, [f.name for f in path.parent.glob("*")], n=1)
    return f" Did you mean {path.with_name(nearest[0])}?" if nearest else ""


def _with_endpoint(settings: JudgeSettings, api_base: str | None) -> JudgeSettings:
    if api_base is None or not settings.has_provider:
        return settings
    moved = validate(JudgeSettings, settings.model_dump() | {"api_base": api_base})
    if settings.api_base is None or public_url(settings.api_base) == public_url(api_base):
        return moved
    warn(f"{settings.rater} keeps its own api_base, {public_url(settings.api_base)}.")
    return settings


def _with_context(settings: JudgeSettings, tokens: int | None) -> JudgeSettings:
    if tokens in (None, settings.context_tokens) or settings.model == RULES:
        return settings
    if settings.context_tokens is None:
        return validate(JudgeSettings, settings.model_dump() | {"context_tokens": tokens})
    warn(f"{settings.rater} keeps its own context_tokens, {settings.context_tokens}.")
    return settings


def _build(settings: JudgeSettings, api_base: str | None) -> PairJudge:
    if settings.model == RULES:
        return RulesJudge(name=settings.rater)
    if settings.is_local:
        from judgekit.judges.local.judge import LocalJudge

        return LocalJudge(settings)
    from judgekit.judges.provider.judge import ProviderJudge

    return ProviderJudge(_with_endpoint(settings, api_base))
