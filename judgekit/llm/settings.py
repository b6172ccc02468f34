"""What a judge's or a panel's file may say. A key is never among it."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property
from operator import not_
from typing import Annotated, Any, Literal, Self, TypeAlias
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    Field,
    StrictStr,
    StringConstraints,
    field_validator,
    model_validator,
)

from judgekit.files.models import Name, StrictModel, Versioned
from judgekit.llm.adjustment import Adjustment
from judgekit.metrics.rubric import Metric

RULES = "rules"

_BARE_NAMES = {"openai": r"ft:|gpt-|chatgpt-|o\d", "anthropic": r"claude"}
_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|(flash|pro)[a-z-]*-latest)")
"""Google warns that below their own temperature these models loop and reason worse."""


def provider_of(model: str) -> str:
    if "/" in model:
        return model.partition("/")[0]
    return next((name for name, start in _BARE_NAMES.items() if re.match(start, model)), "")


def check_url(url: str) -> str:
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        valid = False
    if not valid:  # The text is not shown, as it may hold a password.
        raise ValueError("expected a URL such as http://127.0.0.1:8000/v1.")
    return url


def public_url(url: str) -> str:
    """A URL without the parts that can hold a secret: user, password, query and fragment."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2].lower()}{parts.path.rstrip('/')}"


class Price(StrictModel):
    """US dollars for a million tokens."""

    input: float = Field(ge=0)
    """For tokens of the prompt."""
    output: float = Field(ge=0)
    """For tokens of the reply, thinking included."""
    cached_input: float | None = Field(default=None, ge=0)
    """For tokens read from the provider's prompt cache."""
    cache_write: float | None = Field(default=None, ge=0)
    """For tokens written to the provider's prompt cache."""


class Learned(StrictModel):
    """What a judge learned from. None of it can certify the judge."""

    seed: int
    """The seed that split the scenarios."""
    scenarios: tuple[str, ...]
    """The ids of the scenarios."""
    contents: tuple[str, ...]
    """Hashes of those scenarios and their trajectories, which a new name does not change."""
    sentences: tuple[str, ...] = ()
    """For each trajectory, hashes of a few sentences, by which an edited copy is known."""
    attempts: int = Field(default=0, ge=0, exclude_if=not_)
    """The judges tried on the held-out labels before it, where no ledger could lie beside them."""

    @cached_property
    def marks(self) -> frozenset[str]:
        return frozenset((*self.scenarios, *self.contents))

    def most_shared(self, sentences: Iterable[str]) -> int:
        """How many of these hashes one trajectory has, at the most."""
        owners = Counter(at for one in sentences for at in self._owners.get(one, ()))
        return max(owners.values(), default=0)

    @cached_property
    def _owners(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for at, own in enumerate(self.sentences):
            for one in own.split():
                found.setdefault(one, []).append(at)
        return found


class _Tunable(Versioned):
    tuned: tuple[Adjustment, ...] = Field(default=(), exclude_if=not_)
    """What `tune` changed, for each question that it could improve."""
    learned_from: Learned | None = Field(default=None, exclude_if=not_)
    """What `tune` showed it, which `calibrate` leaves out."""


class JudgeSettings(_Tunable):
    """One judge. A parameter that is null is not sent."""

    model: Name
    """A litellm model name, `local/<hub id or folder>`, `fitted/<file>` or `rules`."""
    name: Name | None = None
    """The `rater` of its ratings, if not the model's name."""
    family: Name | None = None
    """The model family, which tells whether a judge rates its own kind."""
    api_base: (
        Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(check_url)] | None
    ) = None
    """The server's URL, such as http://127.0.0.1:8000/v1, if not the provider's own."""
    api_key_env: Name | None = None
    """The environment variable that holds the key, if not the provider's usual one."""
    temperature: float | None = Field(default=0.0, ge=0)
    """Raise it if repeats should show the judge's spread. Null leaves it to the provider.

    For Gemini 3 and later it is null unless set.
    """
    top_p: float | None = Field(default=None, gt=0, le=1)
    """The share of probability to sample from. Passed on as it is."""
    seed: int | None = None
    """The seed of the provider's sampling. Passed on as it is."""
    reasoning_effort: Name | None = None
    """How long a reasoning model thinks, such as `low`. Passed on as it is."""
    max_tokens: int = Field(default=1024, gt=0)
    """Room for the reply. A reply that is cut off is asked for again with more."""
    logprobs: bool = True
    """Weight the score by its token's probabilities, where the provider gives them."""
    context_tokens: int | None = Field(default=None, gt=0)
    """The context, if not the model's listed one."""
    facts: bool = True
    """Whether the judge is shown the computed facts."""
    timeout: float = Field(default=300, gt=0)
    """Seconds to wait for one reply."""
    retries: int = Field(default=4, ge=0)
    """Further attempts after a server error, a timeout or a lost connection.

    A rate limit uses none of them.
    """
    requests_per_minute: float | None = Field(default=None, gt=0)
    """A limit on requests to stay under."""
    tokens_per_minute: float | None = Field(default=None, gt=0)
    """A limit on tokens to stay under."""
    price: Price | None = None
    """In place of the listed price, or where none is listed."""
    transport: Literal["auto", "litellm"] = "auto"
    """`auto` speaks to OpenAI-compatible servers directly, and to the rest through litellm."""
    batch: bool = False
    """Use the provider's batch API: half the price, and answers within a day."""
    metrics_per_call: Literal["one", "all"] = "one"
    """`all` asks for a trajectory's metrics in one call. It changes the fingerprint."""
    call_metrics: tuple[Metric, ...] = ()
    """What `all` stands for. A run fills it in, so that probes and the gate ask as it did."""

    @model_validator(mode="before")
    @classmethod
    def _default_temperature(cls, fields: Any) -> Any:
        if isinstance(fields, dict) and _OWN_TEMPERATURE.search(str(fields.get("model"))):
            return {"temperature": None} | fields
        return fields

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.call_metrics and self.metrics_per_call != "all":
            raise ValueError("call_metrics needs metrics_per_call: all. Set that, or remove it.")
        if self.batch and self.model == RULES:  # For a model, its provider decides.
            raise ValueError("rules make no calls that `batch: true` could gather. Leave it out.")
        return self

    @field_validator("api_key_env")
    @classmethod
    def _check_variable(cls, name: str | None) -> str | None:
        if name is not None and not (name.isidentifier() and name.isupper()):
            raise ValueError("give a variable's name in capitals, such as MY_KEY, not the key.")
        return name

    @property
    def rater(self) -> str:
        return self.name or self.model

    def to_json(self) -> dict[str, Any]:
        """What is safe to write to a file."""
        fields = self.model_dump(mode="json")
        return fields | {"api_base": self.api_base and public_url(self.api_base)}


class PanelSettings(_Tunable):
    """Several judges that give one score."""

    name: Name = "panel"
    """The `rater` of its ratings."""
    members: tuple[JudgeSettings, ...]
    """Two or more judges, each as a model's name, a judge's file or settings."""
    quorum: int | None = Field(default=None, gt=0)
    """How many answers are enough, even if others fail. By default a majority, with no failure."""
    aggregate: Literal["mean", "median"] = "mean"
    """How the members' scores become one."""
    sure: float | None = Field(default=None, ge=0, le=1, exclude_if=lambda sure: sure is None)
    """Makes a cascade: the members are asked in order, until one's answer is this likely."""

    @field_validator(
        "members", mode="before", json_schema_input_type=list[JudgeSettings | StrictStr]
    )
    @classmethod
    def _members_from_names(cls, members: Any) -> Any:
        if not isinstance(members, list | tuple):
            return members
        return [{"model": member} if isinstance(member, str) else member for member in members]

    @model_validator(mode="after")
    def _check_members(self) -> Self:
        size = len(self.members)
        if size < 2:
            raise ValueError("a panel needs at least two members.")
        name, count = Counter(member.rater for member in self.members).most_common(1)[0]
        if count > 1:
            raise ValueError(f"{count} members are named {name!r}. Give each its own name.")
        if self.quorum is not None and self.quorum > size:
            raise ValueError(f"quorum is {self.quorum}, but the panel has only {size} members.")
        if self.sure is not None and (self.quorum or 1) > 1:
            raise ValueError("in a cascade one member decides. Leave out `quorum`, or set it to 1.")
        return self

    def to_json(self) -> dict[str, Any]:
        """What is safe to write to a file."""
        members = [member.to_json() for member in self.members]
        return self.model_dump(mode="json") | {"members": members}


Settings: TypeAlias = JudgeSettings | PanelSettings


def members_of(settings: Settings) -> Sequence[JudgeSettings]:
    """A panel's members, or the one judge."""
    return settings.members if isinstance(settings, PanelSettings) else [settings]
