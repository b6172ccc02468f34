"""The words and codes by which servers tell one failure from another."""

import re


def _any_of(*wordings: str) -> re.Pattern[str]:
    return re.compile("|".join(wordings), re.I)


TOO_LONG = _any_of(
    r"context.?(length|window|size|limit)",  # OpenAI, vLLM, llama.cpp, LM Studio
    r"(prompt|input) is too long",  # Anthropic, Bedrock
    r"maximum number of tokens",  # Gemini
    r"tokens exceed the configured limit",  # OpenAI
    r"maximum (model|prompt|input) length",  # vLLM, xAI
    r"reduce the length of the messages",  # Groq
    r"current length is \d+ while limit is",  # Cerebras
    r"`inputs` tokens \+ `max_new_tokens` must be",  # Text Generation Inference
)
CUT_OFF = _any_of(r"model output limit was reached")  # OpenAI, where thinking took all the room
# Not "exceeded your current quota", which Gemini also says of a limit per minute.
NO_CREDIT = _any_of(
    r"insufficient_quota|billing_hard_limit|credit.balance",
    r"(spend|organization_usage)_limit_(exceeded|reached)",
    r"reached your (specified )?(workspace )?API usage limits",  # Anthropic
)
DAILY_QUOTA = _any_of(r"\w+PerDay[\w-]*")  # Gemini's quotaId
BAD_KEY = _any_of(r"(invalid|incorrect).(x-)?api.key", r"api.key.(not valid|invalid)")
NO_MODEL = _any_of(
    r"model_not_found|(invalid|unknown|no such|not a valid) model",
    r"model( \S+)? (does not|not) (exist|found)",
)
OBJECTION = _any_of(
    r"support|allowed|permitted|unrecognized|unknown|unexpected|invalid|available|must|deprecated",
    r"cannot|not enabled|may only|grammar is too large",
)
TOO_MANY = _any_of(r"less than|at most|more than|greater than")
OTHER_NAMES = {
    "response_format": r"json.?schema|structured outputs?|response.?schema|output_format"
    r"|compiled grammar",
    "logprobs": "top_logprobs",
    "max_tokens": "max_completion_tokens",
}
"""What servers call a parameter, besides its own name."""
