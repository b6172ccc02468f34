"""What the prompts of all kinds of metric are made of.

A kind is put to a model in one of two forms: as a chat, to which the model writes a reply, or as
a short prompt, after which its probabilities of the options are read. Both show the record first
and the question last, so that a prefix cache serves every metric. Every template is hashed into
fingerprints, so a change to one voids the certificates of the kinds that use it.
"""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from pydantic import BaseModel

from judgekit.files.models import digest

BLOCK = "<<<BEGIN DATA {code}>>>\n{text}\n<<<END DATA {code}>>>"


@dataclass(frozen=True, kw_only=True)
class Phrases:
    """The lines that stand beside a question in one form."""

    agent: str
    meaning: str
    direction: Mapping[bool, str]
    """By `higher_is_better`."""

    def only(self, agent: str | None) -> list[str]:
        """The line that names the agent to rate, if there is one."""
        # The name is the trajectory's text and stands outside the block, so it is quoted.
        name = json.dumps(agent, ensure_ascii=False)
        return [] if agent is None else [self.agent.format(agent=name, name=name)]

    def explained(self, meanings: Mapping[int, str] | Mapping[str, str]) -> list[str]:
        return [self.meaning.format(score=score, text=text) for score, text in meanings.items()]


CHAT = Phrases(
    agent="Rate only the agent named {agent}. The others are context.",
    meaning="{score}: {text}",
    direction={True: "A higher score is better.", False: "A lower score is better."},
)
SHORT = Phrases(
    agent="Rate only the agent named {name}.\n",
    meaning="{score} = {text}",
    direction={True: "Higher is better.", False: "Lower is better."},
)


@dataclass(frozen=True, kw_only=True)
class ChatTemplate:
    """A kind's words for a model that writes."""

    role: str
    """The system message."""
    question: str
    reply: str
    """Says what the reply must hold. It may name the `{scale}`."""
    reply_name: str
    """The title of the reply's schema."""
    scoring: str
    """For a fingerprint: how the reply becomes an answer."""


@dataclass(frozen=True, kw_only=True)
class ShortTemplate:
    """A kind's words for a model that is read by its probabilities."""

    prompt: str
    reasoning: str
    """Stands for the reasons that the model cannot write. It may hold `{mass}` and `{shares}`."""
    scoring: str = "{rule}"
    """For a fingerprint. The rule is the one by which the model's probabilities are read."""


@dataclass(frozen=True, kw_only=True)
class ModelAnswer:
    """What a model decides in either form, in terms of what the options stand for."""

    decision: str
    method: Literal["stated", "likeliest"] = "stated"
    """Whether the model wrote the decision, or it is the first of the likeliest options."""
    tied: bool = False
    """Whether another option is just as likely."""
    probabilities: dict[str, float] | None = None
    """Of each option, in order, where they can be read. They sum to 1."""


class Quotation(BaseModel):
    event: int
    quote: str


@lru_cache(maxsize=8)  # A record is shown once for each metric.
def fenced(text: str) -> str:
    """A data block that its text cannot close, since the text would have to hold its own hash."""
    return BLOCK.format(code=digest(text), text=text)
