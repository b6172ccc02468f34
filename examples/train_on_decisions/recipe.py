"""How much to train. Apart from the training itself, whose imports take seconds."""

from dataclasses import dataclass

SFT_BATCH, DPO_BATCH = 8, 4


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The same for every arm, so that they differ in their data alone."""

    sft_steps: int
    dpo_steps: int
    layers: int
    seed: int
