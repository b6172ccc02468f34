"""`reasoning_effort` in Anthropic's words, as an ordinary call sends it: they share a cache."""

from typing import Any

from judgekit.judges.provider.quiet_litellm import hush, litellm
from judgekit.judges.provider.transport import RefusedParameterError


def thinking_fields(model: str, effort: str, max_tokens: int | None) -> dict[str, Any]:
    """Some models take an effort and others a budget, and litellm's list tells which."""
    hush()
    try:
        fields = litellm.get_optional_params(
            model=model,
            custom_llm_provider="anthropic",
            reasoning_effort=effort,
            max_tokens=max_tokens,
            drop_params=False,
        )
    except litellm.BadRequestError:
        cause = f"{model} does not take reasoning_effort={effort}"
        raise RefusedParameterError(cause, parameter="reasoning_effort") from None
    wanted = ("max_tokens", "thinking", "output_config")
    return {name: fields[name] for name in wanted if name in fields}
