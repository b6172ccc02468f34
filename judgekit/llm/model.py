"""The one interface to a language model: ask a `Question`, and get an `Answer` or a `CallError`."""

import hashlib
import pkgutil
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import import_module
from typing import Any, TypeAlias, TypeVar

from judgekit.errors import InputError
from judgekit.llm.reply import Message, Reply, schema_digest, text_of
from judgekit.llm.settings import RULES, JudgeSettings, Settings, members_of, provider_of
from judgekit.metrics.prompts import ModelAnswer

TOKENS_PER_ANSWER = 100
"""The room for each answer of a `Listed` reply."""

_MOST_QUESTIONS = 25
_REPLY_PARTS = 4
"""A reply is kept at most one part in so many of the context."""
_RATES = ("requests_per_minute", "tokens_per_minute")

T = TypeVar("T")

Options: TypeAlias = Mapping[str, str]
"""From the way in which a model writes each option to what it stands for, in order."""

_NUMBER = r"(\d[\d,]{0,14})"
_LIMIT = re.compile(
    r"(?:context(?:.(?:length|window|size|limit|tokens))?|tokens allowed|configured limit"
    r"|maximum (?:model|prompt|input) length|while limit)"
    rf"(?: is| of| holds| only|:)* \(?{_NUMBER}(?![\d,]* \+)|(?:>|must be <=) {_NUMBER}",
    re.I,
)
_COUNT = re.compile(
    r"(?:resulted in|requested|has|too long:|token count|request|contains|\(length"
    rf"|current length is) \(?{_NUMBER}(?![\d,]* (?:output|characters))",
    re.I,
)
_MARGIN = 0.9
_LEAST_SHRINKING = 0.8


@dataclass(frozen=True, kw_only=True)
class Chat:
    """A question as it is put to a model that writes."""

    messages: Sequence[Message]
    reply_type: type[Reply]
    """Its last field is the decision. That of each part, if it is `Joint` or `Listed`."""
    options: Sequence[Options] = ()
    """For each decision in the reply, or one for all. Without them, it stands for itself."""
    least_reply_tokens: int = 0
    """The room that a long reply needs, which it gets unless the user has set `max_tokens`."""

    @cached_property
    def text(self) -> str:
        return text_of(self.messages)

    @cached_property
    def key(self) -> str:
        """Equal for equal questions. Short, so that a prompt is hashed only once."""
        prompt = hashlib.sha256(self.text.encode(errors="surrogatepass")).hexdigest()
        return f"{prompt} {schema_digest(self.reply_type)}"


@dataclass(frozen=True, kw_only=True)
class Short:
    """A question as it is put to a model that is read by its probabilities of the options."""

    prompt: str
    options: Options
    shared: int = 0
    """How many of the prompt's first characters other questions are likely to begin with."""
    reasoning: str = "{shares}"
    """Stands for the reasons that the model cannot write. It may hold `{mass}` and `{shares}`."""
    record: str = ""
    """The data in the prompt. The reasoning names its symbols that the model cannot read."""


@dataclass(frozen=True, kw_only=True)
class Question:
    """One question in both forms. A model builds only the one that it needs."""

    chat: Callable[[], Chat]
    short: Callable[[], Short] | None = None
    """None where only a model that `writes` can answer."""
    repeat: int = 0
    """Questions that differ only in this number are separate calls, if the model samples."""
    fresh: bool = False
    """Set with a `repeat` that is new. A model that ignores `repeat` then skips its cache."""


@dataclass(frozen=True, kw_only=True)
class Answer(ModelAnswer):
    """A decision, with whatever the model wrote beside it."""

    reasoning: str = ""
    quotations: Sequence[Any] = ()
    """The reply's `evidence`, not yet checked."""
    reply: Any = None
    """All that the model wrote, as an instance of the reply's type."""
    parts: Sequence["Answer"] = ()
    """One for each part of a `Joint` or `Listed` reply, which has no decision of its own."""


class Model(ABC):
    """Making one is cheap: it reads no key, loads no weights and sends nothing."""

    writes = True
    """Whether it writes free text, and so takes a question's chat form."""
    has_address = False
    """Whether its calls go to an address, which `api_base` sets, and may carry a secret."""
    is_pinned = False
    """Whether its identity fixes its answers, so that no other model can take its name."""
    uses_gpu = False
    """Whether it computes its answers itself, on a GPU where there is one."""
    concurrency = 0
    """How many questions it needs in flight to work well, whatever the user asks for."""
    reply_tokens = 0
    """The room in its context that is kept for the reply."""
    least_cached_tokens: int | None = None
    """The shortest prefix that costs less after one call. None where waiting gains nothing."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings, self.name = settings, settings.rater

    @property
    def identity(self) -> dict[str, Any]:
        """Its fields of a fingerprint. They change after a call in which it refuses a parameter.

        One that does not write gives as `scoring` the rule by which its probabilities are read.
        """
        return {"model": self.settings.model, "context_tokens": self.settings.context_tokens}

    @property
    def cache_key(self) -> list[Any]:
        """JSON that tells this model and its context from others, and never changes."""
        return [self.settings.model, self.settings.context_tokens]

    @property
    def is_priced(self) -> bool:
        """Whether the cost of its calls is known, as it is where they are free."""
        return True

    @property
    def questions_per_call(self) -> int:
        """The most that one call may carry: one in the short form, and few in a small context."""
        context = self.settings.context_tokens
        fitting = context // _REPLY_PARTS // TOKENS_PER_ANSWER if context else _MOST_QUESTIONS
        return min(max(fitting, 2), _MOST_QUESTIONS) if self.writes else 1

    def form_of(self, *, chat: T, short: T) -> T:
        """Of two things, the one that belongs to the form in which it takes a question."""
        return chat if self.writes else short

    def settings_for_workers(self, workers: int) -> JudgeSettings:
        """What each of so many other processes builds it from: a share of every rate limit."""
        rates = {name: rate / workers for name in _RATES if (rate := getattr(self.settings, name))}
        return self.settings.model_copy(update=rates)

    @abstractmethod
    async def ask(self, question: Question) -> Answer:
        """Answer from the cache, or else under the budget in force.

        In a dry run, count the call on `current_tally()` and raise `NotSentError` instead.
        Raises `CallError` where this question gets no answer, which is a `TooLongError` if a
        shorter one might, and `JudgeError` where no question can.
        """

    async def aclose(self) -> None:  # noqa: B027
        """Close its connections. It may be asked again afterwards, in another event loop."""


@dataclass(frozen=True, kw_only=True)
class Provider:
    """Makes the models whose names begin with one of its prefixes and a slash."""

    prefixes: tuple[str, ...]
    """With none, it gets every model that no other provider takes."""
    load: Callable[[JudgeSettings], Model]
    """A `Model` of its own, or a `ChatModel` over its own `Transport`."""
    batch_prefixes: tuple[str, ...] = ()
    """Those of its prefixes that take `batch: true`."""


def load_model(settings: JudgeSettings) -> Model:
    """The model that the settings name."""
    prefix = provider_of(settings.model)
    provider = next(one for one in all_providers() if prefix in one.prefixes or not one.prefixes)
    if settings.batch and prefix not in provider.batch_prefixes:
        able = " and ".join(f"{name}/" for one in all_providers() for name in one.batch_prefixes)
        raise InputError(
            f"{settings.model} has `batch: true`, which only {able} models support. Leave it out."
        )
    return provider.load(settings)


def models_of(settings: Settings) -> list[Model]:
    """The models behind a judge or a panel. Rules have none."""
    return [load_model(member) for member in members_of(settings) if member.model != RULES]


@cache
def all_providers() -> list[Provider]:
    """The `PROVIDER` of each file in `providers/`. The one that takes any model is the last."""
    folder = import_module(f"{__package__}.providers")  # By name, as its files import this one.
    files = pkgutil.iter_modules(folder.__path__, f"{folder.__name__}.")
    found = [import_module(file.name).PROVIDER for file in files]
    return sorted(found, key=lambda provider: not provider.prefixes)


class CallError(Exception):
    """This question got no answer, and others may. The message is the cause, free of secrets."""

    was_sent = True
    """Whether the request may have reached the server."""
    may_be_billed = True
    """Whether the model may have done its work all the same."""


class TooLongError(CallError):
    """The prompt does not fit the model's context. The cause often tells what would."""

    may_be_billed = False

    def __init__(self, cause: str, *, size: float = 0) -> None:
        super().__init__(cause)
        self.size = size
        """The estimated tokens of the prompt. `Model.ask` fills it in."""

    @classmethod
    def because(cls, detail: str) -> "TooLongError":
        return cls(f"too long for the judge's context: {detail}")

    @property
    def limit(self) -> int | None:
        """The context, where the cause names it."""
        return self._named(_LIMIT)

    def fitting_size(self, reply_tokens: int) -> float:
        """The estimated tokens of a prompt that should fit, and leave room for the reply."""
        if not self.limit:
            return self.size / 2
        size: float = prompt_room(self.limit, reply_tokens)
        if (counted := self._named(_COUNT) or 0) > size:
            size *= self.size / counted  # The model's own count corrects the estimate.
        return min(size * _MARGIN, self.size * _LEAST_SHRINKING)

    def _named(self, pattern: re.Pattern[str]) -> int | None:
        found = pattern.search(str(self))
        return int(found[found.lastindex or 0].replace(",", "")) if found else None


def prompt_room(context: int, reply_tokens: int) -> int:
    """The tokens that are left for the prompt."""
    return context - min(reply_tokens, context // _REPLY_PARTS)


class NotSentError(CallError):
    """A dry run counted this call in place of making it."""

    def __init__(self) -> None:
        super().__init__("not sent in a dry run")
