"""A local model's tokenizer: prompts as tokens, and the ways to spell each option."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, TypeAlias

from judgekit.errors import listing
from judgekit.llm.model import CallError

_SLOT = "JUDGEKIT-PROMPT"
_FIXED_DATE = (
    "{% macro strftime_now(format) %}{{ format | replace('%Y', '2025') | replace('%m', '01')"
    " | replace('%d', '01') | replace('%b', 'Jan') | replace('%B', 'January') }}{% endmacro %}"
)
"""Goes before a chat template. Some state today's date, which would move scores from day to day."""


Tokens: TypeAlias = tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Spellings:
    """The ways to write each option that one forward pass can read."""

    stem: Tokens
    """Fed to the model as the start of its reply. A spelling is a start of it, plus one token."""
    options: dict[Tokens, str]


class Tokenizer:
    """A model's tokenizer, with its chat template where it has one. It loses nothing in silence."""

    def __init__(self, tokenizer: Any) -> None:
        self._tokenizer = tokenizer
        self._before, self._after = _chat_frame(tokenizer)
        self._reserved = set(tokenizer.all_special_ids) | {
            token
            for token, added in tokenizer.added_tokens_decoder.items()
            if added.special or added.content.startswith("<")  # <think> is rarely marked special.
        }

    def prompt(self, text: str) -> tuple[Tokens, str]:
        """The model's input, and the symbols that it has no token for."""
        return self._encode(
            text, self._before, self._after, add_special_tokens=not self._tokenizer.chat_template
        )

    def reply(self, text: str) -> Tokens:
        """The text as the model would write it."""
        return self._encode(text, "", "", add_special_tokens=False)[0]

    def _encode(
        self, text: str, before: str, after: str, *, add_special_tokens: bool
    ) -> tuple[Tokens, str]:
        framed = before + text + after
        encoding = self._tokenizer(
            framed,
            add_special_tokens=add_special_tokens,
            return_offsets_mapping=True,
            verbose=False,
        )
        first, last = len(before), len(before) + len(text)
        tokens: list[int] = []
        lost: dict[str, None] = {}
        # Not `split_special_tokens`: T5's vocabulary yields its end token for "</s>" even so.
        for token, (start, end) in zip(
            encoding["input_ids"], encoding["offset_mapping"], strict=True
        ):
            own = framed[max(start, first) : min(end, last)].strip()
            if own and token in self._reserved:
                tokens += self._letter_by_letter(own, lost)
            else:
                tokens.append(token)
        if letters := [character for character in lost if character.isalnum()]:
            raise CallError(
                f"the model's tokenizer cannot represent {listing(letters)}. "
                "Use a model that knows this script"
            )
        return tuple(tokens), "".join(lost)

    def spellings(self, options: tuple[str, ...]) -> Spellings:
        """Each style of writing counts for all options or for none, so that none is favoured."""
        styles: list[list[Tokens]] = [
            list(style)
            for words in (options, [option[:1].upper() + option[1:] for option in options])
            for style in (
                [self._plain(word) for word in words],
                [self._plain(f" {word}") for word in words],
                [(self._tokenizer.convert_tokens_to_ids(word),) for word in words],
            )
            if len(set(style)) == len(options) and all(map(self._is_text, style))
        ]
        found = _along_one_stem(styles, options)
        if not found.options and all(map(str.isalpha, options)):  # It has no token for the words.
            found = _along_one_stem(map(_telling_starts, styles), options)
        if not found.options:
            raise CallError(
                f"one pass of this model cannot tell apart the replies {listing(options)}. "
                "Use a scale within 0 to 9"
            )
        return found

    def _letter_by_letter(self, text: str, lost: dict[str, None]) -> list[int]:
        tokens: list[int] = []
        for character in "".join(text.split()):
            if self._is_text(spelled := self._plain(character)):
                tokens += spelled
            else:
                lost[character] = None
                tokens += [token for token in spelled if token == self._tokenizer.unk_token_id]
        return tokens

    def _plain(self, text: str) -> Tokens:
        return tuple(self._tokenizer.encode(text, add_special_tokens=False))

    def _is_text(self, tokens: Tokens) -> bool:
        return bool(tokens) and None not in tokens and self._reserved.isdisjoint(tokens)


def _along_one_stem(styles: Iterable[list[Tokens]], options: Sequence[str]) -> Spellings:
    found = Spellings(stem=(), options={})
    for style in styles:
        starts = [found.stem, *(tokens[:-1] for tokens in style)]
        stem = max(starts, key=len)
        if all(stem[: len(start)] == start for start in starts):
            spelled = dict(zip(style, options, strict=True))
            found = Spellings(stem=stem, options=found.options | spelled)
    return found


def _telling_starts(style: list[Tokens]) -> list[Tokens]:
    """As few of each spelling's first tokens as tell them all apart."""
    cuts = ([tokens[:length] for tokens in style] for length in count(1))
    return next(cut for cut in cuts if len(set(cut)) == len(style))


def _chat_frame(tokenizer: Any) -> tuple[str, str]:
    """What the chat template puts before a user's message, and between it and the reply."""
    if not tokenizer.chat_template:
        return "", ""
    rendered = tokenizer.apply_chat_template(
        [{"role": "user", "content": _SLOT}],
        tokenize=False,
        add_generation_prompt=True,
        enable_thinking=False,
        chat_template=_FIXED_DATE + tokenizer.get_chat_template(),
    )
    before, after = rendered.split(_SLOT)
    return before, after
