"""Train a small model on an export of decisions or of rationales, and measure what it learnt."""

import os
import random
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer
from comparison import agreement, print_comparison
from constructed import export_constructed
from export import holds_rationales, read_export, read_rationales
from recipe import DPO_BATCH, SFT_BATCH, Recipe
from tables import print_table

from judgekit import JudgekitError

MOST_SCORED = 32


def main(
    export: Annotated[
        Path | None,
        typer.Argument(help="An export's folder. Without one, decisions are constructed."),
    ] = None,
    held_out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Rationales about other users, to test on.")
    ] = None,
    sft_steps: Annotated[int, typer.Option(min=1, help="Steps of 8 examples.")] = 12,
    dpo_steps: Annotated[int, typer.Option(min=1, help="Steps of 4 pairs.")] = 6,
    layers: Annotated[int, typer.Option(min=1, max=30, help="How many top layers learn.")] = 4,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train SmolLM2-135M-Instruct: SFT then DPO on each arm of decisions, SFT on rationales."""
    started = time.perf_counter()
    # TRL reports each trainer's use unless this is set before it is imported.
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    recipe = Recipe(sft_steps=sft_steps, dpo_steps=dpo_steps, layers=layers, seed=seed)
    if export and holds_rationales(export):
        learn_rationales(export, held_out, recipe)
    elif held_out:
        raise JudgekitError(
            "--held-out needs an export of `fidelity next-action --sft` to train on."
        )
    else:
        compare_arms(export, recipe)
    print(f"Took {time.perf_counter() - started:.0f} s, with {time.process_time():.0f} s of CPU.")


def learn_rationales(export: Path, held_out: Path | None, recipe: Recipe) -> None:
    sets = read_rationales(export, held_out)
    print(f"SFT on {recipe.sft_steps * SFT_BATCH} draws from {len(sets['training'])} rationales.")
    from training import Policy

    rng, policy = random.Random(recipe.seed), Policy()
    scored = {name: rng.sample(rows, min(len(rows), MOST_SCORED)) for name, rows in sets.items()}
    before = {name: policy.loss(rows) for name, rows in scored.items()}
    policy.train(sets["training"], [], recipe)
    print_table(
        ("Rationales", "Scored", "Loss per token before", "After"),
        [
            (name, str(len(rows)), f"{before[name]:.2f}", f"{policy.loss(rows):.2f}")
            for name, rows in scored.items()
        ],
    )
    if held_out is None:
        print("Without --held-out, a lower loss may be memorisation.")


def compare_arms(export: Path | None, recipe: Recipe) -> None:
    if export is None:
        print("Constructed data: a rule made the answers and the first choices, not a person.")
    with TemporaryDirectory() as scratch:
        arms, held_out = read_export(export or export_constructed(Path(scratch), seed=recipe.seed))
    print(
        f"Held out: {len(held_out)} decisions in {len({d.scenario for d in held_out})} scenarios."
    )
    from training import Policy

    agreements = {}
    for name in (*arms, "untrained"):
        policy = Policy()
        if arm := arms.get(name):
            print(
                f"{name}: SFT on {recipe.sft_steps * SFT_BATCH} draws from {len(arm.sft)} "
                f"examples, then DPO on {recipe.dpo_steps * DPO_BATCH} draws "
                f"from {len(arm.dpo)} pairs."
            )
            policy.train(arm.sft, arm.dpo, recipe)
        agreements[name] = [
            agreement(policy.scores(d.prompt, d.candidates), d.chosen) for d in held_out
        ]
    print_comparison(agreements, held_out)


if __name__ == "__main__":
    try:
        typer.run(main)
    except JudgekitError as error:
        print(f"Error: {error}", file=sys.stderr)
        raise SystemExit(2) from None
