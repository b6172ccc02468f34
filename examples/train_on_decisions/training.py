"""SFT, then DPO, with TRL; and the log-probabilities that a model gives to candidates."""

from statistics import fmean
from tempfile import TemporaryDirectory

import torch
from datasets import Dataset, disable_progress_bars
from recipe import DPO_BATCH, SFT_BATCH, Recipe
from transformers import AutoModelForCausalLM, AutoTokenizer, PrinterCallback
from transformers.utils import logging
from trl import DPOConfig, DPOTrainer, SFTConfig, SFTTrainer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
REVISION = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
# The model's own template, less its default system message, which would nearly double short rows.
CHAT_TEMPLATE = (
    "{% for m in messages %}"
    "{{ '<|im_start|>' + m['role'] + '\n' + m['content'] + '<|im_end|>\n' }}"
    "{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}"
)

disable_progress_bars()
logging.disable_progress_bar()


class Policy:
    """A fresh copy of the pretrained model."""

    def __init__(self) -> None:
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL, revision=REVISION)
        self.tokenizer.chat_template = CHAT_TEMPLATE
        self.model = AutoModelForCausalLM.from_pretrained(
            MODEL, revision=REVISION, dtype=torch.float32
        )

    def train(self, sft: list[dict], dpo: list[dict], recipe: Recipe) -> None:
        """Without pairs, SFT alone."""
        self.model.requires_grad_(False)
        self.model.model.layers[-recipe.layers :].requires_grad_(True)
        with TemporaryDirectory() as scratch:
            shared = {
                "output_dir": scratch,
                "seed": recipe.seed,
                "max_length": None,  # Truncation would cut off the completion.
                "use_cpu": True,
                "bf16": False,
                "activation_checkpointing": False,
                "save_strategy": "no",
                "logging_strategy": "no",
                "report_to": "none",
                "disable_tqdm": True,
            }
            sft_config = SFTConfig(
                max_steps=recipe.sft_steps,
                per_device_train_batch_size=SFT_BATCH,
                learning_rate=5e-4,
                **shared,
            )
            self._fit(SFTTrainer, sft_config, sft)
            if not dpo:
                return
            dpo_config = DPOConfig(
                max_steps=recipe.dpo_steps,
                per_device_train_batch_size=DPO_BATCH,
                learning_rate=1e-4,
                # Makes the SFT model the reference. Otherwise TRL reloads the pretrained one.
                precompute_ref_log_probs=True,
                **shared,
            )
            self._fit(DPOTrainer, dpo_config, dpo)

    def _fit(self, trainer_class: type, config: SFTConfig | DPOConfig, rows: list[dict]) -> None:
        # Rows that no step will reach would still cost a pass of the reference model.
        reached = min(len(rows), config.max_steps * config.per_device_train_batch_size)
        data = Dataset.from_list(rows).shuffle(seed=config.seed).take(reached)
        trainer = trainer_class(
            model=self.model, args=config, train_dataset=data, processing_class=self.tokenizer
        )
        trainer.remove_callback(PrinterCallback)
        trainer.train()

    def loss(self, rows: list[dict]) -> float:
        """The completions' negative log-probability per token. Rows weigh equally."""
        return -fmean(
            self.scores(row["prompt"], [row["completion"][0]["content"]])[0] for row in rows
        )

    @torch.inference_mode()
    def scores(self, prompt: list[dict], candidates: list[str]) -> list[float]:
        """Each candidate's mean log-probability per token, its end-of-turn token included."""
        tokenizer = self.tokenizer
        start = tokenizer.apply_chat_template(
            prompt, add_generation_prompt=True, return_tensors="pt"
        )["input_ids"]
        replies = tokenizer(
            [text + tokenizer.eos_token for text in candidates],
            add_special_tokens=False,
            padding=True,
            padding_side="right",  # No real token attends to it, so the model needs no mask.
            return_tensors="pt",
        )
        tokens, real = replies["input_ids"], replies["attention_mask"]
        inputs = torch.cat([start.expand(len(candidates), -1), tokens[:, :-1]], dim=1)
        logits = self.model.eval()(inputs, logits_to_keep=tokens.shape[1], use_cache=False).logits
        per_token = logits.log_softmax(-1).gather(-1, tokens[..., None])[..., 0]
        return ((per_token * real).sum(1) / real.sum(1)).tolist()
