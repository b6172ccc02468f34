"""Loads a transformers model and its tokenizer: whole, or with one error that says why not."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from threading import Lock
from typing import Any

import torch
import transformers

from judgekit.errors import JudgeError, listing
from judgekit.llm.weights import Weights

_LOADING = Lock()
"""transformers patches its classes while it loads, so models that load at once lose weights."""


def best_device() -> str:
    if torch.cuda.is_available():
        return "cuda"
    return "mps" if torch.backends.mps.is_available() else "cpu"


@contextmanager
def loading(weights: Weights, wanted: str = "Name a model") -> Iterator[None]:
    """One model at a time, with no advice for its authors, and bars only on a terminal."""
    logging = transformers.logging
    with _LOADING, ExitStack() as restore:
        restore.callback(logging.set_verbosity, logging.get_verbosity())
        logging.set_verbosity_error()
        if logging.is_progress_bar_enabled() and not os.isatty(2):
            restore.callback(logging.enable_progress_bar)
            logging.disable_progress_bar()
        try:
            yield
        except Exception as error:  # A bad checkpoint raises the errors of several libraries.
            cause = str(error).strip().partition("\n")[0].removesuffix(".") or type(error).__name__
            raise JudgeError(
                f"The model {weights.source!r} cannot be loaded: {cause}. "
                f"{wanted} that needs no custom code."
            ) from None


def load_tokenizer(weights: Weights, **options: object) -> Any:
    own = transformers.AutoTokenizer.from_pretrained(weights.source, **weights.options | options)
    # Without its file, transformers makes a tokenizer that has only special tokens.
    if not (own.is_fast and own.decode(own.encode("a"), skip_special_tokens=True)):
        raise ValueError("its tokenizer.json is missing")
    return own


def load_language_model(weights: Weights, device: str) -> Any:
    # Or, for a model with only .bin weights, transformers asks a web service to open a pull request
    # on its repository, and downloads it again in a thread that keeps the process from ending.
    os.environ.setdefault("DISABLE_SAFETENSORS_CONVERSION", "1")
    config = transformers.AutoConfig.from_pretrained(weights.source, **weights.options)
    seq2seq = config.is_encoder_decoder
    loader = transformers.AutoModelForSeq2SeqLM if seq2seq else transformers.AutoModelForCausalLM
    dtype = torch.float32 if device == "cpu" else "auto"  # Most CPUs are slow at 16 bits.
    return _whole(loader, weights, dtype=dtype).to(device).eval()


def load_encoder(weights: Weights, device: str) -> Any:
    model = _whole(transformers.AutoModel, weights, dtype=torch.float32, use_safetensors=True)
    return model.to(device).eval()


def _whole(loader: Any, weights: Weights, **options: object) -> Any:
    """transformers would fill missing weights with random numbers. A pooler's are never read."""
    options |= weights.options
    model, report = loader.from_pretrained(weights.source, output_loading_info=True, **options)
    if lacking := sorted(key for key in report["missing_keys"] if "pooler" not in key):
        raise ValueError(f"it lacks the weights {listing(lacking, 2)}")
    return model
