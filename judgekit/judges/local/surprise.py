"""How surprising a causal model finds a given reply."""

from math import isfinite

import torch

from judgekit.errors import JudgeError
from judgekit.judges.local.engine import Engine
from judgekit.judges.local.question import UnanswerableError


class SurpriseEngine(Engine):
    def surprise(self, prompt: str, reply: str) -> float | None:
        """Minus the reply's log probability, or None where the model cannot tell."""
        if self._model.config.is_encoder_decoder:
            raise JudgeError(
                "--model needs a causal model, and this is an encoder-decoder. Give it as --judge."
            )
        try:
            asked, _ = self._encoder.prompt(prompt)
            said = self._encoder.reply(reply)
        except UnanswerableError:
            return None
        if len(asked) + len(said) > self.context_tokens:
            return None
        tokens, mask = self._padded([(*asked, *said)], "left")
        with torch.inference_mode():
            logits = self._logits(tokens, mask, logits_to_keep=len(said) + 1, use_cache=False)
            predicted, actual = logits[0, -len(said) - 1 : -1].float(), tokens[0, -len(said) :]
            total = float(torch.nn.functional.cross_entropy(predicted, actual, reduction="sum"))
        return total if isfinite(total) else None  # At 16 bits, a model can overflow.
