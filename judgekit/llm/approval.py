"""Where the user lets a secret go. A run may be a stranger's, so it never decides that."""

import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import platformdirs

from judgekit.errors import JudgeError
from judgekit.files.models import digest
from judgekit.llm.endpoint import OPENAI_URL, Endpoint
from judgekit.llm.model import models_of
from judgekit.llm.settings import JudgeSettings, Settings, provider_of, public_url

_APPROVE = "JUDGEKIT_APPROVE"
_PLAIN_MODEL = re.compile(r"(?!.*\.\.)[\w.@/-]+(:[\w.:-]*)?", re.ASCII)
"""litellm takes a host from some other names, such as a URL or an ARN."""


def remember(settings: Settings) -> None:
    """Note that the user has named this judge, so that its runs may call it again."""
    for member in _needing_approval(settings):
        with suppress(OSError):  # Then the user is asked.
            (mark := _mark(member)).mkdir(parents=True, exist_ok=True, mode=0o700)
            (mark / _key_mark(member)).touch()


def require_approval(settings: Settings, api_base: str | None) -> None:
    approved = os.environ.get(_APPROVE, "").split()
    unknown = [
        member
        for member in _needing_approval(settings)
        if _route(member) not in approved and not _is_known(member, api_base)
    ]
    if unknown:
        sent = " and ".join(f"{_secret(member)} to {_place(member)}" for member in unknown)
        routes = shlex.quote(" ".join(dict.fromkeys([*approved, *map(_route, unknown)])))
        raise JudgeError(
            f"The run's judge would send {sent}, which you have not approved with the key that "
            "you have now. Nothing was sent. If you trust that, run the command again with "
            f"{_APPROVE}={routes} before it."
        )
    remember(settings)


def _needing_approval(settings: Settings) -> Iterator[JudgeSettings]:
    """All but a provider's usual key on its way to the address that this environment gives it."""
    for member in (model.settings for model in models_of(settings) if model.has_address):
        default = OPENAI_URL if provider_of(member.model) == "openai" else None
        usual = _usual(member).public or default
        is_usual = member.api_base is None or public_url(member.api_base) == usual
        if not (is_usual and _has_usual_key(member)):
            yield member


def _is_known(member: JudgeSettings, api_base: str | None) -> bool:
    """An unusual variable is read only where the user has named it for this address before."""
    mark = _mark(member)
    if api_base and public_url(api_base) == Endpoint(member).public:
        return _has_usual_key(member) or mark.is_dir()
    return mark.is_dir() and (mark / _key_mark(member)).exists()


def _has_usual_key(member: JudgeSettings) -> bool:
    """Whether nothing but `api_base` steers a secret."""
    is_plain = _PLAIN_MODEL.fullmatch(member.model) is not None
    return is_plain and member.api_key_env in (None, _usual(member).key_variable)


def _usual(member: JudgeSettings) -> Endpoint:
    return Endpoint(JudgeSettings(model=member.model))


def _mark(member: JudgeSettings) -> Path:
    """Not in the cache, which people share. Some providers have credentials of their own."""
    name = digest([provider_of(member.model) or member.model, _route(member)])
    return platformdirs.user_state_path("judgekit") / "approved" / name


def _key_mark(member: JudgeSettings) -> str:
    """One variable holds other keys in other shells. Too short to give a key away."""
    return digest(Endpoint(member).key)[:6]


def _secret(member: JudgeSettings) -> str:
    is_named = member.api_key_env or provider_of(member.model)
    return Endpoint(member).key_variable if is_named else "PROVIDER_API_KEY"


def _place(member: JudgeSettings) -> str:
    """Quoted, so that a stranger's text can neither hide a part of it nor add a second one."""
    address = Endpoint(member).public
    model = None if address and _PLAIN_MODEL.fullmatch(member.model) else member.model
    return "+".join(quote(part, safe=":/[]") for part in (address, model) if part)


def _route(member: JudgeSettings) -> str:
    return f"{_secret(member)}@{_place(member)}"
