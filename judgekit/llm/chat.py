"""A model that writes, behind a transport: from a question to a valid reply, through the cache."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from itertools import cycle
from typing import Any, TypeAlias
from weakref import WeakValueDictionary

from pydantic import TypeAdapter

from judgekit.errors import warn
from judgekit.files.models import digest
from judgekit.llm.budget import current_tally, note_cached
from judgekit.llm.cache import UNDATED, Cache, HashedKey
from judgekit.llm.endpoint import Endpoint
from judgekit.llm.logprobs import alternatives_at
from judgekit.llm.model import (
    Answer,
    CallError,
    Chat,
    Model,
    NotSentError,
    Options,
    Question,
    TooLongError,
    prompt_room,
)
from judgekit.llm.prices import listed
from judgekit.llm.reply import (
    Message,
    Reply,
    UnusableReplyError,
    is_planted,
    parse_reply,
    parts_of,
    text_of,
)
from judgekit.llm.retries import Sender
from judgekit.llm.settings import JudgeSettings
from judgekit.llm.transport import (
    REPAIRS,
    BadReplyError,
    Call,
    Completion,
    RefusedParameterError,
    Transport,
    Usage,
)
from judgekit.text import MOST_PER_CHARACTER, estimate_tokens

_KEY_VERSION = "64e73049587e9867"
"""In the key of every cached reply. Changing it voids them all."""

_BATCH_CONCURRENCY = 10_000
"""A batch can hold only the questions that are in flight."""
_LEAST_CACHED_TOKENS = 1024
"""Providers cache no shorter prefix."""

_USUAL_ROOM = JudgeSettings.model_fields["max_tokens"].default
_ENLARGEMENTS = 2
_GROWTH = 4

_LEAST_MASS = 0.5
_OPTION = re.compile(r"\s*(-?[0-9]+|-|[^\W\d]+)[\s,}\]\"]*")

_SENT_AS_SET = {"temperature", "top_p", "seed", "reasoning_effort", "max_tokens"}
_LOGPROBS = {"logprobs": True, "top_logprobs": 10}
_FEWER = {"top_logprobs": 5}
"""The most that Azure and some of OpenAI's models give, where the protocol allows 20."""

_LEAST_CONTEXT = 2048
"""A smaller count is more likely a stand-in server's constant than a context that is full."""
_CONTEXT_STEP = 1024
_SLACK = 8
_LEAST_KEPT = 0.7
"""Not 1, as the providers behind one gateway count differently."""
_PADDING = "\n" + " ." * 4 * _SLACK

_Written: TypeAlias = tuple[Reply, list[dict[str, float]]]
"""A valid reply, and what might have stood for each of its decisions."""
_ALTERNATIVES = TypeAdapter(list[dict[str, float]])


class ChatModel(Model):
    """Gives any transport the cache, the budget, retries, repairs and room for a long reply.

    Only valid replies are cached, so a failure is tried again next time.
    """

    has_address = True

    def __init__(self, settings: JudgeSettings, transport: Callable[[Endpoint], Transport]) -> None:
        super().__init__(settings)
        self.concurrency = _BATCH_CONCURRENCY if settings.batch else 0
        self.least_cached_tokens = None if settings.batch else _LEAST_CACHED_TOKENS
        self.reply_tokens = settings.max_tokens
        self._cache = Cache()
        self._endpoint = endpoint = Endpoint(settings)
        self._key = digest([_KEY_VERSION, settings.model, settings.context_tokens, endpoint.public])
        self._parameters = Parameters(endpoint, self._cache)
        self._sender = Sender(endpoint, transport)
        self._cuts = CutDetector(self._sender, endpoint)
        self._in_flight: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @cached_property
    def identity(self) -> dict[str, Any]:
        return super().identity | {
            "endpoint": self._endpoint.public,
            "settings": self._parameters.sent | ({} if self.settings.facts else {"facts": False}),
            "refused": self._parameters.refused,
        }

    @property
    def cache_key(self) -> list[Any]:
        return [self.settings.model, self._endpoint.public, self.settings.context_tokens]

    @property
    def is_priced(self) -> bool:
        return self._sender.meter.tariff is not None

    async def ask(self, question: Question) -> Answer:
        chat = question.chat()
        asked = f"{chat.key} {question.repeat}"
        # The second of two equal questions waits, and then finds the first one's answer cached.
        async with self._in_flight.setdefault(asked, asyncio.Lock()):
            while True:
                sent = self._parameters.sent
                key = HashedKey.of(["answer", self._key, sent, asked])
                try:
                    written = self._recall(key, chat) or await self._fetch(key, chat, sent)
                except RefusedParameterError as refusal:
                    self._parameters.drop(refusal.parameter, sent.get(refusal.parameter))
                    vars(self).pop("identity", None)
                    continue
                except TooLongError as error:
                    error.size = estimate_tokens(chat.text)
                    raise
                # Another call may have dropped a parameter, and with that changed the identity.
                if sent == self._parameters.sent:
                    self._parameters.confirm()
                    return _answer(written, chat.options)

    async def aclose(self) -> None:
        await self._sender.aclose()

    def _recall(self, key: HashedKey, chat: Chat) -> _Written | None:
        stored, day = self._cache.get_dated(key)
        if stored is None:
            return None
        try:
            fields, alternatives = stored
            reply = chat.reply_type.model_validate(fields)
            alternatives = _ALTERNATIVES.validate_python(alternatives)
        except (TypeError, ValueError):  # Damaged.
            return None
        # The release that dated nothing could take an echo for the verdict.
        if day == UNDATED and is_planted(reply, chat.text):
            return None
        note_cached(day)
        return reply, alternatives

    async def _fetch(self, key: HashedKey, chat: Chat, parameters: dict[str, Any]) -> _Written:
        if parameters.get("max_tokens") == _USUAL_ROOM < chat.least_reply_tokens:
            parameters = parameters | {"max_tokens": chat.least_reply_tokens}
        self._check_length(chat.text, parameters.get("max_tokens", self.reply_tokens))
        call = Call(messages=chat.messages, parameters=parameters, reply_type=chat.reply_type)
        if tally := current_tally():
            cost = self._sender.meter.expected(call, chat.least_reply_tokens // 2)
            tally.count(cost, question=f"{id(self)} {key.row}")
            raise NotSentError
        reply, alternatives = await self._valid_reply(call, chat.text)
        self._cache.set(key, [reply.model_dump(), alternatives])
        return reply, alternatives

    def _check_length(self, prompt: str, reply_tokens: int) -> None:
        settings = self.settings
        context = settings.context_tokens or listed(settings.model).get("max_input_tokens")
        if not context:
            return
        room = prompt_room(context, reply_tokens)
        if len(prompt) * MOST_PER_CHARACTER > room and (size := estimate_tokens(prompt)) > room:
            raise TooLongError.because(
                f"the prompt has {size:.0f} tokens by estimate, "
                f"and the context holds {context} with the reply"
            )

    async def _valid_reply(self, call: Call, prompt: str) -> _Written:
        last: Completion
        first: Usage | None = None

        async def write(messages: Sequence[Message]) -> str:
            nonlocal call, last, first  # A repair keeps the room that the first reply needed.
            asked = call if messages is call.messages else replace(call, messages=messages)
            call, last = await self._whole_reply(asked)
            if self._cuts.lost_messages(first := first or last.usage, last.usage):
                raise TooLongError.because("the server cut the prompt of a repair")
            if last.refusal or last.finish_reason == "content_filter":
                reason = self._endpoint.scrub(last.refusal or "a content filter stopped the reply")
                raise CallError(f"the model declined to answer: {reason:.300}")
            return last.text

        read = partial(parse_reply, model=call.reply_type, prompt=prompt)
        try:
            parsed = await self._sender.transport.valid_reply(call.messages, write, read)
        except UnusableReplyError as problem:
            ending = self._endpoint.scrub(last.text)[-120:]
            hint = last.advice if last.advice and not ending else f"It ended: {ending!r}"
            raise CallError(f"unusable reply after {REPAIRS} repairs: {problem}. {hint}") from None
        return parsed.reply, alternatives_at(parsed.decisions, last.text, last.tokens)

    async def _whole_reply(self, call: Call) -> tuple[Call, Completion]:
        """A reply that was not cut off, and the call that had room for it."""
        completion = await self._send(call)
        while completion.finish_reason == "length":
            room = call.parameters.get("max_tokens")
            truncated = CallError(
                f"truncated: the reply was cut off at {f'{room} tokens' if room else 'its limit'}. "
                "Raise max_tokens in the judge's file, or use a model that thinks less."
            )
            if room is None or room >= self.reply_tokens * _GROWTH**_ENLARGEMENTS:
                raise truncated
            call = replace(call, parameters={**call.parameters, "max_tokens": room * _GROWTH})
            try:
                completion = await self._send(call)
            except (RefusedParameterError, TooLongError):  # The model has no more room to give.
                raise truncated from None
        return call, completion

    async def _send(self, call: Call) -> Completion:
        """A reply to the whole of the prompt."""
        try:
            completion = await self._sender.send(call)
        except BadReplyError as error:
            return error.completion
        if (usage := completion.usage) and await self._cuts.is_cut(call, usage):
            raise TooLongError.because(
                f"the server cut the prompt, so its context holds {usage.input} tokens"
            )
        return completion


def _answer(written: _Written, options: Sequence[Options]) -> Answer:
    reply, alternatives = written
    parts = list(map(_decided, parts_of(reply), alternatives, cycle(options or [{}])))
    return parts[0] if parts[0].reply is reply else Answer(decision="", reply=reply, parts=parts)


def _decided(reply: Reply, alternatives: dict[str, float], options: Options) -> Answer:
    decision = str(next(reversed(vars(reply).values())))
    return Answer(
        decision=options.get(decision, decision),
        probabilities=_probabilities(alternatives, options) if alternatives else None,
        reasoning=getattr(reply, "reasoning", ""),
        quotations=getattr(reply, "evidence", ()),
        reply=reply,
    )


def _probabilities(alternatives: dict[str, float], options: Options) -> dict[str, float] | None:
    """The probability of each option, or None where the tokens do not tell."""
    mass: dict[str, float] = defaultdict(float)
    for text, probability in alternatives.items():
        if written := _OPTION.fullmatch(text):
            mass[written[1].lower()] += probability
    # A "1" may be the start of "10", unless this tokenizer is seen to have a token for "10".
    unseen = [option for option in options if option not in mass]
    if any(option.startswith(start) for option in unseen for start in mass):
        return None
    if (total := sum(mass[option] for option in options)) < _LEAST_MASS:
        return None
    return {meaning: mass[option] / total for option, meaning in options.items()}


class Parameters:
    """What is sent with each call, less what the model has refused.

    Refusals are kept in the cache, so that a cached rerun has the same fingerprint.
    """

    def __init__(self, endpoint: Endpoint, cache: Cache) -> None:
        settings = endpoint.settings
        self._asked = settings.model_dump(include=_SENT_AS_SET, exclude_none=True)
        self._asked |= {"response_format": "json_schema"} | (_LOGPROBS if settings.logprobs else {})
        self._judge = settings.rater
        self._cache = cache
        self._key = ["refused", settings.model, endpoint.public, self._asked]
        self._confirmed: set[str] = set()

    @cached_property
    def sent(self) -> dict[str, Any]:
        kept = {name: value for name, value in self._asked.items() if name not in self._dropped}
        return _FEWER | kept if "logprobs" in kept and "top_logprobs" not in kept else kept

    @property
    def refused(self) -> dict[str, Any]:
        return {name: value for name, value in self._asked.items() if name in self._dropped}

    def drop(self, name: str, value: object) -> None:
        """`value` is the refused one. Another call may have changed it since."""
        may_be_fewer = name in _FEWER and value != _FEWER[name]
        self._dropped.update(_LOGPROBS if name in _LOGPROBS and not may_be_fewer else [name])
        vars(self).pop("sent", None)

    def confirm(self) -> None:
        """Remember and announce what was dropped, now that a call worked without it."""
        if new := self._dropped - self._confirmed:
            self._confirmed |= new
            self._cache.set(self._key, sorted(self._dropped))
            names = ", ".join(f"{name}={self._asked[name]}" for name in sorted(new))
            warn(f"{self._judge} refused {names}. It runs without, as its fingerprint records.")

    @cached_property
    def _dropped(self) -> set[str]:
        stored = self._cache.get(self._key)
        return {name for name in self._asked if isinstance(stored, list) and name in stored}


class CutDetector:
    """Notices a server that cuts a prompt in silence, by the server's own count of its tokens."""

    def __init__(self, sender: Sender, endpoint: Endpoint) -> None:
        self._sender = sender
        self._is_ollama = endpoint.settings.model.startswith("ollama")
        self._is_custom = bool(endpoint.url) or self._is_ollama
        self._most = 0

    def lost_messages(self, first: Usage | None, repair: Usage | None) -> bool:
        """A repair adds to the first prompt. Ollama makes room by leaving out whole messages."""
        if not (self._is_custom and first and repair) or first.input < _CONTEXT_STEP:
            return False
        return repair.input + repair.cached_input + repair.cache_write < first.input * _LEAST_KEPT

    async def is_cut(self, call: Call, usage: Usage) -> bool:
        self._most = max(self._most, usage.input)
        if usage.input < _CONTEXT_STEP - _SLACK:
            return False
        text = text_of(call.messages)
        # Some gateways leave the cached part out of the count.
        counted = usage.input + usage.cached_input + usage.cache_write
        is_large = usage.input >= _LEAST_CONTEXT
        if is_large and counted < len(text) / 5 and counted < len(text.split()):
            return True  # No word takes less than a token.
        is_round = (usage.input + _SLACK) % _CONTEXT_STEP <= 2 * _SLACK
        # A context holds the most that was ever counted, and Ollama cuts to half of its context.
        least = self._most / 2 if is_round or self._is_ollama else self._most
        if not self._is_custom or usage.input < least:
            return False
        # Other scripts and slighter cuts leave only a suspicion: a low count, or a context's size.
        size = estimate_tokens(text)
        is_suspect = (is_large and counted < size / 2) or (is_round and counted < size)
        return is_suspect and await self._count_padded(call) == usage.input

    async def _count_padded(self, call: Call) -> int | None:
        """The count of a longer prompt, which is the same where the server cuts both."""
        *earlier, last = call.messages
        padded = [*earlier, last | {"content": last["content"] + _PADDING}]
        try:
            usage = (await self._sender.send(replace(call, messages=padded))).usage
        except (TooLongError, BadReplyError):  # This server says so when something does not fit.
            return None
        self._most = max(self._most, usage.input if usage else 0)
        return usage.input if usage else None
