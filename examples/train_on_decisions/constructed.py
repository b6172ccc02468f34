"""Short decisions of a shy agent, with constructed answers: no person or model chose anything.

The rule: the "rater" always picks the withdrawn candidate. The "first choice" is constructed too:
the helpful candidate half of the time, and each of the other two a quarter of the time.
"""

import json
import random
from itertools import product
from pathlib import Path

from judgekit.labelling import export_training

RATER = "rule"
NAMES = ("Ann", "Ben", "Dan", "Eve", "Joe", "Kim", "Lee", "Max", "Sam", "Tom", "Amy", "Bob")
EVENTS = ("is moving", "lost a key", "looks sad", "needs a ride", "is cooking", "is ill")
FIRST_CHOICE_WEIGHTS = {"withdrawn": 1, "helpful": 2, "busy": 1}
WORDINGS = {
    "plan": {
        "withdrawn": ("Stay home alone.", "Avoid {name} today.", "Read in private."),
        "helpful": ("Visit {name} soon.", "Offer some help.", "Call {name} tonight."),
        "busy": ("Finish the report.", "Pay the bills.", "Bill {name} later."),
    },
    "reflection": {
        "withdrawn": ("People tire me.", "I need quiet.", "{name} scares me."),
        "helpful": ("{name} needs me.", "I should help.", "Friends come first."),
        "busy": ("Work comes first.", "I am behind.", "{name} owes me."),
    },
    "action": {
        "withdrawn": ("Slip away quietly.", "Hide from {name}.", "Close the door."),
        "helpful": ("Walk to {name}.", "Lend a hand.", "Bring some tea."),
        "busy": ("Check the mail.", "Keep on typing.", "Sell {name} bread."),
    },
    "dialogue": {
        "withdrawn": ("Um, sorry.", "Bye, {name}.", "Please excuse me."),
        "helpful": ("Can I help?", "Tell me more.", "Coming, {name}!"),
        "busy": ("Rent is due.", "Work, {name}!", "Sign this form."),
    },
}


def construct(seed: int) -> list[tuple[dict, dict]]:
    """Two decisions, of different modules, in each scenario."""
    rng = random.Random(seed)
    return [
        _answered(name, event, module, rng)
        for name, event in product(NAMES, EVENTS)
        for module in rng.sample(list(WORDINGS), 2)
    ]


def _answered(name: str, event: str, module: str, rng: random.Random) -> tuple[dict, dict]:
    kinds = rng.choices(list(FIRST_CHOICE_WEIGHTS), list(FIRST_CHOICE_WEIGHTS.values()))
    kinds += rng.sample([kind for kind in FIRST_CHOICE_WEIGHTS if kind not in kinds], 2)
    scenario = f"{name} {event}"
    decision = {
        "id": f"{scenario}: {module}",
        "scenario": scenario,
        "module": module,
        "context": f"{scenario}.",
        "candidates": [rng.choice(WORDINGS[module][kind]).format(name=name) for kind in kinds],
    }
    answer = {
        "decision": decision["id"],
        "rater": RATER,
        "source": "constructed",
        "chosen": kinds.index("withdrawn"),
    }
    return decision, answer


def export_constructed(folder: Path, *, seed: int) -> Path:
    """Writes the decisions, their answers and their export. Returns the export's folder."""
    answered = construct(seed)
    decisions, out = folder / "decisions.jsonl", folder / "export"
    files = decisions, folder / "decisions.answers" / f"{RATER}.jsonl"
    for file, rows in zip(files, zip(*answered, strict=True), strict=True):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(f"{json.dumps(row)}\n" for row in rows), encoding="utf-8")
    export_training(decisions, out=out, sources=["constructed"], held_out=1 / 3, seed=seed)
    return out
