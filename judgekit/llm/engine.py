"""Runs a transformers model: prompts in, probabilities of options out, in one forward pass."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import takewhile
from math import isfinite, prod
from typing import Any

import torch
from torch.nn.utils.rnn import pad_sequence
from transformers.cache_utils import DynamicCache, DynamicLayer, DynamicSlidingWindowLayer

from judgekit.errors import JudgeError
from judgekit.llm.loading import best_device, load_language_model, load_tokenizer, loading
from judgekit.llm.model import CallError, Short, TooLongError
from judgekit.llm.tokenizer import Spellings, Tokenizer, Tokens
from judgekit.llm.weights import Weights

_HELD = 2
"""A trajectory's questions may arrive in two rounds, with another trajectory's between them."""

_PLAIN_LAYERS = {DynamicLayer, DynamicSlidingWindowLayer}
_SCALED_BY_LENGTH = ("dynamic", "longrope")

_CONTEXT_FIELDS = ("max_position_embeddings", "max_seq_len")  # The second is MPT's.
_DEFAULT_CONTEXT_TOKENS = 2048
"""For a model such as T5, whose positions are relative and set no limit."""


@dataclass(frozen=True, kw_only=True)
class Prepared:
    """A question in tokens."""

    tokens: Tokens
    spellings: Spellings
    lost_symbols: str
    prefix: Tokens
    """The start of `tokens` whose keys and values can serve other questions. It may be empty."""


class Engine:
    """A loaded model. One thread at a time may use it."""

    def __init__(self, weights: Weights, *, context_tokens: int | None = None) -> None:
        self._device = best_device()
        with loading(weights, "A local judge is a causal or encoder-decoder language model"):
            self._tokenizer = Tokenizer(load_tokenizer(weights))
            self._model = load_language_model(weights, self._device)
            prefixes = Prefixes(self._model)
            self._prefixes = prefixes if prefixes.are_reusable() else None
        self._spellings = cache(self._tokenizer.spellings)
        self._arguments = inspect.signature(self._model.forward).parameters
        config = self._model.config.get_text_config()
        limits = [context_tokens, *(getattr(config, name, None) for name in _CONTEXT_FIELDS)]
        self.context_tokens: int = min(filter(None, limits), default=_DEFAULT_CONTEXT_TOKENS)
        self.batch_tokens = 2048 if self._device == "cpu" else 16384

    def prepare(self, question: Short) -> Prepared:
        """Tokenize, or raise `CallError` where this model cannot be asked this question."""
        spellings = self._spellings(tuple(question.options))
        tokens, lost_symbols = self._tokenizer.prompt(question.prompt)
        length = len(tokens) + (0 if self._model.config.is_encoder_decoder else len(spellings.stem))
        if length > self.context_tokens:
            raise TooLongError(
                f"too long: the prompt has {length} tokens and the context holds "
                f"{self.context_tokens}. Raise context_tokens if the model allows, or use another"
            )
        prefix = self._prefix(question, tokens)
        return Prepared(
            tokens=tokens, spellings=spellings, lost_symbols=lost_symbols, prefix=prefix
        )

    def answer(self, batch: Sequence[Prepared]) -> list[dict[str, float]]:
        """For each question, the probability that the reply begins with each option."""
        forward = self._decode if self._model.config.is_encoder_decoder else self._continue
        with torch.inference_mode():
            return [
                _probabilities(logits.float().softmax(-1).cpu(), item.spellings)
                for item, logits in zip(batch, forward(batch), strict=True)
            ]

    def surprise(self, prompt: str, reply: str) -> float | None:
        """Minus the reply's log probability, or None where the model cannot tell."""
        if self._model.config.is_encoder_decoder:
            raise JudgeError(
                "--model needs a causal model, and this is an encoder-decoder. Give it as --judge."
            )
        try:
            asked, _ = self._tokenizer.prompt(prompt)
            said = self._tokenizer.reply(reply)
        except CallError:
            return None
        if len(asked) + len(said) > self.context_tokens:
            return None
        tokens, mask = self._padded([(*asked, *said)], "left")
        with torch.inference_mode():
            logits = self._logits(tokens, mask, logits_to_keep=len(said) + 1, use_cache=False)
            predicted, actual = logits[0, -len(said) - 1 : -1].float(), tokens[0, -len(said) :]
            total = float(torch.nn.functional.cross_entropy(predicted, actual, reduction="sum"))
        return total if isfinite(total) else None  # At 16 bits, a model can overflow.

    def _prefix(self, question: Short, tokens: Tokens) -> Tokens:
        if not (self._prefixes and question.shared):
            return ()
        # Compared, since a token may span the cut. The last is kept back to be continued from.
        start, _ = self._tokenizer.prompt(question.prompt[: question.shared])
        pairs = zip(tokens[:-1], start, strict=False)
        return tuple(token for token, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))

    def _continue(self, batch: Sequence[Prepared]) -> list[Any]:
        """A causal model's logits for the reply's first token and after each token of the stem."""
        prefix = batch[0].prefix
        if self._prefixes and prefix and all(item.prefix == prefix for item in batch):
            return self._resume(batch, self._prefixes.arguments(prefix, rows=len(batch)))
        if len(batch) > 1 and "position_ids" not in self._arguments:
            # Padding on the left may change what such a model reads: RWKV ignores the mask.
            return [self._continue([item])[0] for item in batch]
        tokens, mask = self._padded([item.tokens + item.spellings.stem for item in batch], "left")
        steps = [len(item.spellings.stem) + 1 for item in batch]
        logits = self._logits(tokens, mask, logits_to_keep=max(steps), use_cache=False)
        return [row[-kept:] for row, kept in zip(logits, steps, strict=True)]

    def _resume(self, batch: Sequence[Prepared], state: dict[str, Any]) -> list[Any]:
        """The same, from the keys and values of the prefix that the whole batch shares."""
        done = len(batch[0].prefix)
        # Padded on the right: a gap after the prefix would use up a sliding window.
        tokens, mask = self._padded([item.tokens + item.spellings.stem for item in batch], "right")
        firsts = [len(item.tokens) - 1 - tokens.shape[1] for item in batch]  # From the end.
        logits = self._logits(tokens[:, done:], mask, logits_to_keep=-min(firsts), **state)
        return [row[first:] for row, first in zip(logits, firsts, strict=True)]

    def _logits(self, tokens: Any, mask: Any, **wanted: object) -> Any:
        positions = (mask.cumsum(-1) - 1).clamp(min=0)  # Padding must not shift the text.
        wanted["position_ids"] = positions[:, -tokens.shape[1] :]
        options = {name: value for name, value in wanted.items() if name in self._arguments}
        return self._model(input_ids=tokens, attention_mask=mask, **options).logits

    def _decode(self, batch: Sequence[Prepared]) -> list[Any]:
        """The same for an encoder-decoder."""
        tokens, mask = self._padded([item.tokens for item in batch], "right")
        config = self._model.generation_config
        start = config.decoder_start_token_id
        if start is None:  # As in T5Gemma. `generate` does the same.
            start = config.bos_token_id
        replies, _ = self._padded([(start, *item.spellings.stem) for item in batch], "right")
        output = self._model(
            input_ids=tokens, attention_mask=mask, decoder_input_ids=replies, use_cache=False
        )
        return list(output.logits)

    def _padded(self, rows: Sequence[Tokens], side: str) -> tuple[Any, Any]:
        """Token ids and their attention mask. Any id will do for padding, as it is masked."""
        tensors = [torch.tensor(row) for row in rows]
        padded = pad_sequence(tensors, batch_first=True, padding_value=-1, padding_side=side)
        return padded.clamp(min=0).to(self._device), (padded >= 0).long().to(self._device)


class Prefixes:
    """Holds the latest few, so memory does not grow with the run."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._states = lru_cache(_HELD)(self._compute)

    def are_reusable(self) -> bool:
        """Whether a prefix's state is plain keys and values that do not depend on what follows."""
        config = self._model.config
        rotation = str(getattr(config.get_text_config(), "rope_parameters", ""))
        if config.is_encoder_decoder or any(kind in rotation for kind in _SCALED_BY_LENGTH):
            return False
        try:
            with torch.inference_mode():
                states = list(self._compute((0,)).values())
        except Exception:  # A body that cannot run without its head can still read whole prompts.
            return False
        return len(states) == 1 and {type(layer) for layer in states[0].layers} <= _PLAIN_LAYERS

    def arguments(self, prefix: Tokens, *, rows: int) -> dict[str, Any]:
        """What continues from the prefix in a batch. A copy, since a forward pass appends to it."""
        states = copy.deepcopy(self._states(prefix))
        for state in states.values():
            state.batch_repeat_interleave(rows)
        return {**states, "use_cache": True}

    def _compute(self, prefix: Tokens) -> dict[str, Any]:
        """The state under the name that the model takes it back by, which differs by release."""
        tokens = torch.tensor([prefix], device=self._model.device)
        # Without the head, whose logits for a whole trajectory would take gigabytes.
        output = self._model.base_model(
            input_ids=tokens, attention_mask=torch.ones_like(tokens), use_cache=True
        )
        return {name: state for name, state in output.items() if type(state) is DynamicCache}


def _probabilities(steps: Any, spellings: Spellings) -> dict[str, float]:
    """`steps[i]` is the distribution of the next token after `i` tokens of the stem."""
    begins: dict[Tokens, float] = {}
    # Longest first: a reply that begins with "1" and goes on to "10" counts for 10 alone.
    for tokens in sorted(spellings.options, key=len, reverse=True):
        chance = prod(float(steps[step, token]) for step, token in enumerate(tokens))
        longer = sum(share for other, share in begins.items() if other[: len(tokens)] == tokens)
        begins[tokens] = max(chance - longer, 0.0)
    totals = dict.fromkeys(spellings.options.values(), 0.0)
    for tokens, option in spellings.options.items():
        totals[option] += begins[tokens]
    return totals
