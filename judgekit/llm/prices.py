"""What a call costs and how much a model reads, by the judge's file or by litellm's own list."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from judgekit.errors import JudgeError
from judgekit.llm.budget import Cost, current_ledger
from judgekit.llm.endpoint import Endpoint
from judgekit.llm.model import CallError
from judgekit.llm.settings import JudgeSettings, Price
from judgekit.llm.tokens import in_litellm, prompt_tokens
from judgekit.llm.transport import Call, Completion, Transport, Usage

_FRAME_TOKENS = 1000
"""Room for what a provider adds to a prompt: its chat template, and its words about a schema."""
_USUAL_REPLY_TOKENS = 300
"""An assumption: a few quotations and a paragraph, with no thinking."""

_LIST = "model_prices_and_context_window_backup.json"
_MILLION = 1_000_000
_BATCH_SHARE = 0.5
_FIELDS = {
    "input": "input_cost_per_token",
    "output": "output_cost_per_token",
    "cached_input": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
}
_TIER = re.compile(r"input_cost_per_token(_above_(\d+)k_tokens)")


class Meter:
    """Prices the calls of one model, and puts each to the budget in force."""

    def __init__(self, settings: JudgeSettings) -> None:
        self._settings = settings

    @cached_property
    def tariff(self) -> "Tariff | None":
        return tariff_of(self._settings)

    def expected(self, call: Call, least_reply_tokens: int = 0) -> Cost:
        """What a dry run counts."""
        room = call.parameters.get("max_tokens", self._settings.max_tokens)
        reply = min(max(_USUAL_REPLY_TOKENS, least_reply_tokens), room)
        usual = self._cost(Usage(input=prompt_tokens(call, self._settings.model), output=reply))
        return replace(usual, most_usd=self._worst_case(call))

    async def send(self, transport: Transport, call: Call) -> Completion:
        """Reserve the worst case, send the call, and settle what it cost."""
        if (ledger := current_ledger()) is None:
            return await transport.send(call)
        worst = self._worst_case(call)
        cost = Cost.unknown(worst, is_priced=self.tariff is not None)
        await ledger.reserve(worst)
        try:
            completion = await transport.send(call)
        except CallError as error:
            cost = cost if error.may_be_billed else Cost(calls=int(error.was_sent))
            raise
        except JudgeError:  # A batch that can no longer be read goes on at the provider.
            cost = cost if self._settings.batch else Cost(calls=1)
            raise
        else:
            if (usage := completion.usage) and usage.input > 0 and usage.output >= 0:
                cost = self._cost(usage)
            return completion
        finally:
            ledger.settle(worst, cost)

    def _cost(self, usage: Usage) -> Cost:
        usd = self.tariff.cost(usage) if self.tariff else None
        return Cost(
            calls=1, input_tokens=usage.input, output_tokens=usage.output, usd=usd, most_usd=usd
        )

    def _worst_case(self, call: Call) -> float | None:
        room = call.parameters.get("max_tokens")
        if self.tariff is None or room is None:
            return None
        # No token is shorter than a byte.
        size = len(call.text.encode(errors="replace")) + _FRAME_TOKENS
        return self.tariff.most(Usage(input=size, output=room))


@dataclass(frozen=True, kw_only=True)
class Tariff:
    tiers: tuple[tuple[int, Price], ...]
    """In rising order: the price of a whole call whose prompt has more than so many tokens."""
    share: float
    """Of the price that is paid. A batch has a discount."""

    def cost(self, usage: Usage) -> float:
        """In US dollars."""
        price = self._reached(usage.input)[-1]
        read, write = _cache_rates(price)
        plain = max(usage.input - usage.cached_input - usage.cache_write, 0)
        prompt = plain * price.input + usage.cached_input * read + usage.cache_write * write
        return (prompt + usage.output * price.output) * self.share / _MILLION

    def most(self, usage: Usage) -> float:
        """The most that a call of up to so many tokens costs, whatever the provider caches."""
        return max(
            usage.input * max(price.input, *_cache_rates(price)) + usage.output * price.output
            for price in self._reached(usage.input)
        ) * (self.share / _MILLION)

    def _reached(self, tokens: int) -> list[Price]:
        return [price for above, price in self.tiers if tokens > above or not above]


def tariff_of(settings: JudgeSettings) -> Tariff | None:
    """None is an unknown price. A listed name says nothing of what another server charges."""
    facts = {} if settings.price or Endpoint(settings).url else listed(settings.model)
    tiers = ((0, settings.price),) if settings.price else tuple(_tiers(facts))
    share = _batch_share(facts) if settings.batch else 1
    return Tariff(tiers=tiers, share=share) if tiers else None


@cache
def listed(model: str) -> Mapping[str, Any]:
    """litellm's facts about a model. They are read from its file, as importing it takes seconds."""
    data = file.read_bytes() if (file := in_litellm(_LIST)) else b""
    provider, _, bare = model.partition("/")
    if f'{bare or model}"'.encode(errors="replace") not in data:  # Far quicker than parsing.
        return {}
    models: dict[str, dict[str, Any]] = json.loads(data)
    if model in models:
        return models[model]
    facts = models.get(bare, {})
    return facts if facts.get("litellm_provider", "").partition("-")[0] == provider else {}


def _tiers(facts: Mapping[str, Any]) -> Iterator[tuple[int, Price]]:
    tiers = {0: facts}
    for found in filter(None, map(_TIER.fullmatch, facts)):
        above = {key: facts[key + found[1]] for key in _FIELDS.values() if key + found[1] in facts}
        tiers[int(found[2]) * 1000] = {**facts, **above}
    tiers |= {int(tier["range"][0]): tier for tier in facts.get("tiered_pricing", ())}
    # The list has zeros for models that are billed by the hour or by subscription.
    if all(tier.get(_FIELDS["input"]) and tier.get(_FIELDS["output"]) for tier in tiers.values()):
        for start, tier in sorted(tiers.items()):
            rates = {name: tier[key] * _MILLION for name, key in _FIELDS.items() if tier.get(key)}
            thinking = (tier.get("output_cost_per_reasoning_token") or 0) * _MILLION
            yield start, Price(**rates | {"output": max(rates["output"], thinking)})


def _batch_share(facts: Mapping[str, Any]) -> float:
    """A few models have less than half off. The smallest discount keeps a budget safe."""
    keys = (_FIELDS["input"], _FIELDS["output"])
    shares = [(facts.get(f"{key}_batches") or 0) / facts[key] for key in keys if facts.get(key)]
    return max([_BATCH_SHARE, *shares])


def _cache_rates(price: Price) -> tuple[float, float]:
    return (
        price.input if price.cached_input is None else price.cached_input,
        price.input if price.cache_write is None else price.cache_write,
    )
