"""A judge's settings, as each worker needs them."""

from pathlib import Path

from judgekit.judges.settings import LOCAL, PanelSettings, Settings, members_of

_LIMITS = ("requests_per_minute", "tokens_per_minute")


def has_local_model(settings: Settings) -> bool:
    return any(member.is_local for member in members_of(settings))


def for_one_of(workers: int, settings: Settings) -> Settings:
    """With a share of each per-minute limit, and a model's folder as an absolute path."""
    if isinstance(settings, PanelSettings):
        members = tuple(for_one_of(workers, member) for member in settings.members)
        return settings.model_copy(update={"members": members})
    changes = {name: limit / workers for name in _LIMITS if (limit := getattr(settings, name))}
    if settings.is_local and (folder := Path(settings.model.removeprefix(LOCAL))).is_dir():
        changes |= {"model": f"{LOCAL}{folder.absolute()}", "name": settings.rater}
    return settings.model_copy(update=changes)
