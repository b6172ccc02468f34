"""Stances from how far a post makes a local model expect a pro sentence rather than a con one."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import TYPE_CHECKING

from judgekit.errors import InputError
from judgekit.extras import require_extra
from judgekit.fidelity.influence.stances import Stances
from judgekit.judges.cache import Cache
from judgekit.judges.local.weights import find_weights
from judgekit.runs.scheduler import Progress

if TYPE_CHECKING:
    from judgekit.judges.local.surprise import SurpriseEngine

_PROMPT = "Here is a post from social media.\n\n{}\n\nSay in one sentence what its author believes."
_UNRELATED = (
    "Good morning, everyone!",
    "Just got back from a long weekend away.",
    "Does anyone know what time it starts tomorrow?",
    "Ugh, I have lost my keys again. What an awful day.",
    "So proud of my sister today. She deserves it!",
    "Here is a photo of the view from my window.",
    "That film was far too long, and the ending made no sense.",
    "Trying a new soup recipe tonight. Wish me luck.",
    "I can't believe we lost in the last minute. Never again.",
    "Thanks for all the birthday wishes, you are the best.",
    "It has been raining since Tuesday and shows no sign of stopping.",
    "Everyone should hear this song at least once. I love it.",
)
"""Posts that take no side, in several moods."""
_STRONG = math.log(4)


def perplexity_stances(
    texts: Sequence[str], *, pro: str, con: str, model: str, progress: Progress | None = None
) -> Stances:
    gap = _gap_reader(model, pro, con)
    # One sentence is the likelier whatever the post, and any post at all moves the odds a little.
    usual = [found for text in _UNRELATED if (found := gap(text)) is not None]
    if len(usual) < len(_UNRELATED):
        raise InputError(
            f"--pro or --con is too long for the context of {model}, or in a script that it "
            "lacks. Shorten it, or use another model."
        )
    distinct, bins = dict.fromkeys(texts), {}
    for done, text in enumerate(distinct, start=1):
        if (found := gap(text)) is not None:
            bins[text] = bin_of(found, usual)
        if progress:
            progress(done, len(distinct))
    notes = [
        f"Stances come from the perplexities of {model}. They are uncalibrated: "
        "nothing shows that people would read the posts in the same way."
    ]
    if unread := sum(text not in bins for text in texts):
        notes.append(f"{unread} posts are too long for the model, or in a script that it lacks.")
    return Stances(values=[bins.get(text) for text in texts], notes=notes)


def bin_of(gap: float, usual: Sequence[float]) -> int:
    """Neutral within the range of the usual gaps, and strong at four times the odds beyond it."""
    beyond = gap - min(max(gap, min(usual)), max(usual))
    return (beyond > 0) + (beyond > _STRONG) - (beyond < 0) - (beyond < -_STRONG)


def _gap_reader(model: str, pro: str, con: str) -> Callable[[str], float | None]:
    """The log odds of `pro` against `con` after a post. Only a cache miss loads the model.

    Of whole sentences: they differ in a word or two, which a mean per token would dilute.
    """
    require_extra("local", needed_by="--model")
    store = Cache()
    weights = find_weights(model.removeprefix("local/"), store)

    @cache
    def engine() -> "SurpriseEngine":
        from judgekit.judges.local.surprise import SurpriseEngine

        return SurpriseEngine(weights)

    def surprise(prompt: str, sentence: str) -> float | None:
        key = ["total surprise", weights.source, weights.revision, prompt, sentence]
        found: float | None = store.get(key)
        if found is None and (found := engine().surprise(prompt, sentence)) is not None:
            store.set(key, found)
        return found

    def gap(text: str) -> float | None:
        of_pro, of_con = (surprise(_PROMPT.format(text), sentence) for sentence in (pro, con))
        return None if of_pro is None or of_con is None else of_con - of_pro

    return gap
