"""Runs a transformers encoder: sentences in, vectors out."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray

from judgekit.llm.loading import best_device, load_encoder, load_tokenizer, loading
from judgekit.llm.padding import of_like_length
from judgekit.llm.weights import Weights

_PIECE_TOKENS = 128
_MOST_LAYERS = 7


class SentenceEncoder:
    """A loaded encoder. One thread at a time may use it."""

    def __init__(self, weights: Weights) -> None:
        self._device = best_device()
        self._batch_tokens = 512 if self._device == "cpu" else 16384
        with loading(weights, "Name a text encoder such as BERT, with safetensors weights,"):
            self._tokenizer = load_tokenizer(weights)
            self._model = load_encoder(weights, self._device)
            self.width = self.encode(["a"])[0].shape[-1]

    def encode(self, sentences: Sequence[str]) -> list[NDArray[np.float16]]:
        """For each sentence, the mean over its tokens. A long one is read in pieces.

        Of layers from first to last, since the last keeps the topic and drops how it is put.
        """
        cut = self._tokenizer(
            list(sentences),
            truncation=True,
            max_length=_PIECE_TOKENS,
            return_overflowing_tokens=True,
        )
        pieces, owners = cut["input_ids"], cut["overflow_to_sample_mapping"]
        read: list[list[tuple[int, torch.Tensor]]] = [[] for _ in sentences]
        with torch.inference_mode():
            places = range(len(pieces))
            for batch in of_like_length(places, lambda at: len(pieces[at]), self._batch_tokens):
                states = self._states([pieces[place] for place in batch])
                for place, padded in zip(batch, states, strict=True):
                    own = padded[: len(pieces[place])]
                    read[owners[place]].append((len(own), own.sum(0).cpu()))
        return [_mean(*zip(*own, strict=True)) for own in read]

    def _states(self, pieces: Sequence[Sequence[int]]) -> torch.Tensor:
        given = self._tokenizer.pad(
            {"input_ids": pieces}, padding_side="right", return_tensors="pt"
        )
        layers = self._model(**given.to(self._device), output_hidden_states=True).hidden_states
        return torch.cat(layers[:: -(-len(layers) // _MOST_LAYERS)], dim=-1)


def _mean(counts: Sequence[int], sums: Sequence[torch.Tensor]) -> NDArray[np.float16]:
    return np.asarray(torch.stack(list(sums)).sum(0) / sum(counts)).astype(np.float16)
