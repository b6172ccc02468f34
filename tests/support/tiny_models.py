"""Tiny language models with random weights, built on the spot so that no test downloads one."""

import string

import pytest

COMMIT = "c0ffee" + "0" * 34
"""Under which the `hub` fixture keeps a model."""

SIZES = {
    "vocab_size": 258,
    "hidden_size": 16,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.3,
}

CHAT_TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>\n"
    "{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)


def save_causal(folder, *, seed=0, chat_template=CHAT_TEMPLATE, positions=4096):
    """GPT-2, whose absolute positions show any shift by padding. One token a byte, as in " 3"."""
    torch = pytest.importorskip("torch")
    from tokenizers import Tokenizer, decoders, models, pre_tokenizers
    from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

    alphabet = sorted(pre_tokenizers.ByteLevel.alphabet())
    backend = Tokenizer(models.BPE({piece: index for index, piece in enumerate(alphabet)}, []))
    backend.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    backend.decoder = decoders.ByteLevel()
    backend.add_special_tokens(["<|im_start|>", "<|im_end|>"])
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, chat_template=chat_template)
    torch.manual_seed(seed)
    config = GPT2Config(
        vocab_size=len(tokenizer),
        n_positions=positions,
        n_embd=16,
        n_layer=1,
        n_head=1,
        initializer_range=0.1,
        bos_token_id=None,
        eos_token_id=None,
    )
    return _save(GPT2LMHeadModel(config), tokenizer, folder)


def save_t5(folder, *, seed=0):
    """As in the real T5, 0 takes two tokens, and neither Chinese nor "<" has any."""
    torch = pytest.importorskip("torch")
    from transformers import T5Config, T5ForConditionalGeneration, T5Tokenizer

    characters = [c for c in string.printable.strip() if c not in "<{}"]
    pieces = ["▁", *characters, *(f"▁{c}" for c in string.ascii_letters + "123456789")]
    vocab = [("<pad>", 0.0), ("</s>", 0.0), ("<unk>", 0.0), *((piece, -2.0) for piece in pieces)]
    tokenizer = T5Tokenizer(vocab=vocab, extra_ids=0)
    torch.manual_seed(seed)
    config = T5Config(
        vocab_size=len(tokenizer),
        d_model=16,
        d_kv=8,
        d_ff=16,
        num_layers=1,
        num_heads=1,
        decoder_start_token_id=0,
    )
    return _save(T5ForConditionalGeneration(config), tokenizer, folder)


def save_kind(folder, kind, **options):
    """A model of any causal architecture, with the tokenizer of `save_causal`."""
    from transformers import AutoConfig, AutoModelForCausalLM

    save_causal(folder)
    AutoModelForCausalLM.from_config(
        AutoConfig.for_model(kind, **SIZES, **options)
    ).save_pretrained(folder)
    return folder


def fix_weights(folder):
    """Weights by formula, since what a seed gives differs between releases of transformers."""
    import torch
    from safetensors.torch import load_file, save_file

    def fixed(weight):
        waves = torch.arange(1, weight.numel() + 1, dtype=torch.float64).square().sin()
        return (0.6 * waves).reshape(weight.shape).float()

    file = folder / "model.safetensors"
    weights = {name: fixed(weight) for name, weight in load_file(file).items()}
    file.unlink()  # It is still mapped into memory.
    save_file(weights, file, metadata={"format": "pt"})
    return folder


def _save(model, tokenizer, folder):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
