"""Training sets in TRL's conversational formats, with two control sets on the same decisions."""

import random
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, get_args

from judgekit.errors import InputError, suggest, warn
from judgekit.files.models import FORMAT_VERSION, Versioned, digest
from judgekit.files.reading import PathLike
from judgekit.files.writing import Output, json_line, json_text, marked_by
from judgekit.labelling.decisions import records
from judgekit.labelling.decisions.records import Decision, DecisionAnswer, wording
from judgekit.ratings.calls import grouped
from judgekit.ratings.rows import Source

ARMS = ("rater", "first_choice", "random")


class _Example(NamedTuple):
    """A decision with the text that is to be learnt, and those that are to be avoided."""

    decision: Decision
    shown: tuple[str, ...]
    chosen: str
    rejected: Sequence[str]
    answers: Sequence[DecisionAnswer]


def export_training(
    path: PathLike,
    *,
    out: PathLike,
    sources: Collection[str] = ("human",),
    held_out: float = 0.2,
    seed: int = 0,
) -> dict[str, Any]:
    """Write each arm's SFT and DPO set, the held-out decisions and a manifest, which is returned.

    Args:
        path: The file of decisions, with its answers beside it.
        out: The folder to write.
        sources: Whose answers count: `human`, `model` or `constructed`.
        held_out: The share of scenarios to keep out of training.
        seed: Decides the split and the random arm.
    """
    if not 0 <= held_out < 1:
        raise InputError(f"--held-out must be a share from 0 to below 1, not {held_out}.")
    marker = Path(out, "manifest.json")
    sets = [Path(out, arm, name) for arm in ARMS for name in ("sft.jsonl", "dpo.jsonl")]
    files = {**dict.fromkeys(sets), Path(out, "held_out.jsonl"): Versioned, marker: Versioned}
    output = Output("training sets", files, [path], marked_by(marker, "arms", "held_out"))
    output.check()
    examples, left_out = _examples(path, [sources] if isinstance(sources, str) else sources)
    apart = _held_out(examples, held_out, seed)
    training = [example for example in examples if example.decision.cluster not in apart]
    testing = [example for example in examples if example.decision.cluster in apart]
    rows: list[Iterable[dict[str, Any]]] = []
    for arm in ARMS:
        own = [_for_arm(example, arm, seed) for example in training]
        rows += map(_sft_row, own), _dpo_rows(own)
    rows.append(map(_held_out_row, testing))
    answers = [answer for example in examples for answer in example.answers]
    manifest = {
        "format_version": FORMAT_VERSION,
        "sources": dict(Counter(answer.source for answer in answers)),
        "raters": dict(Counter(answer.rater for answer in answers)),
        "seed": seed,
        "arms": list(ARMS),
        "training": _sizes(training) | {"pairs": sum(len(one.rejected) for one in training)},
        "held_out": _sizes(testing),
        "left_out": left_out,
    }
    output.write(*(map(json_line, own) for own in rows), json_text(manifest))
    return manifest


def _examples(path: PathLike, sources: Collection[str]) -> tuple[list[_Example], dict[str, int]]:
    """Also how many decisions give none, by cause."""
    for source in sources:
        if source not in get_args(Source):
            raise InputError(f"{source!r} is not a source. {suggest(source, get_args(Source))}")
    decided = [answer for answer in records.load_answers(path) if answer.decided]
    answers = grouped((one for one in decided if one.source in sources), lambda one: one.decision)
    outcomes = [_settle(one, answers.get(one.id, ())) for one in records.load_decisions(path)]
    left_out = dict(Counter(outcome for outcome in outcomes if isinstance(outcome, str)))
    if examples := [outcome for outcome in outcomes if isinstance(outcome, _Example)]:
        return examples, left_out
    causes = ", ".join(f"{cause}: {count}" for cause, count in left_out.items())
    others = sorted({answer.source for answer in decided} - set(sources))
    fix = f"--source {others[0]} takes other answers." if others else "Label more of them."
    problem = f"no decision is settled by {' or '.join(sources)} answers ({causes}). {fix}"
    raise InputError(problem, file=path)


def _settle(decision: Decision, answers: Sequence[DecisionAnswer]) -> _Example | str:
    """The text with the most votes against those with none, or why there is no example."""
    if not answers:
        return "no answer"
    # A candidate that a rater never saw is not one that they turned down.
    shown = min((answer.shown(decision) for answer in answers), key=len)
    if len(shown) < 2:
        return "only one candidate"  # The control sets would have nothing to reject.
    listed = {wording(text): text for text in decision.candidates}
    texts = [
        listed.get(wording(answer.written), answer.written)
        if answer.written
        else decision.candidates[answer.chosen or 0]
        for answer in answers
    ]
    # Two people seldom write the same words, so all who wrote their own vote together.
    votes = Counter(text if text in shown else None for text in texts)
    (best, most), *others = votes.most_common(2)
    rejected = tuple(text for text in shown if text not in votes)
    if not rejected or (others and others[0][1] == most):
        return "raters disagree"
    chosen = best or Counter(text for text in texts if text not in shown).most_common(1)[0][0]
    # A written text beats all k candidates, and a control only k - 1. The arms are kept alike.
    rejected = rejected[: len(shown) - 1]
    return _Example(decision, shown, chosen, rejected, answers)


def _held_out(examples: Sequence[_Example], share: float, seed: int) -> set[str]:
    clusters = sorted({one.decision.cluster for one in examples}, key=lambda c: digest([seed, c]))
    if share and len(clusters) == 1:
        warn("All the answers are from one scenario, so none is held out.")
    count = min(max(round(share * len(clusters)), 1), len(clusters) - 1) if share else 0
    return set(clusters[:count])


def _for_arm(example: _Example, arm: str, seed: int) -> _Example:
    """A control has as many pairs for each decision as the raters' set."""
    if arm == "rater":
        return example
    rng = random.Random(digest([seed, arm, example.decision.id]))
    chosen = example.shown[0] if arm == "first_choice" else rng.choice(example.shown)
    others = [text for text in example.shown if text != chosen]
    return example._replace(chosen=chosen, rejected=rng.sample(others, len(example.rejected)))


def _prompt(decision: Decision) -> list[dict[str, str]]:
    you = f"You are {decision.agent}. " if decision.agent else ""
    return [{"role": "user", "content": f"{decision.context}\n\n{you}Give your {decision.module}."}]


def _reply(text: str) -> list[dict[str, str]]:
    return [{"role": "assistant", "content": text}]


def _sft_row(example: _Example) -> dict[str, Any]:
    return {"prompt": _prompt(example.decision), "completion": _reply(example.chosen)}


def _dpo_rows(examples: Sequence[_Example]) -> Iterator[dict[str, Any]]:
    for example in examples:
        prompt, chosen = _prompt(example.decision), _reply(example.chosen)
        for text in example.rejected:
            yield {"prompt": prompt, "chosen": chosen, "rejected": _reply(text)}


def _held_out_row(example: _Example) -> dict[str, Any]:
    candidates = list(dict.fromkeys([*example.shown, example.chosen]))
    return {
        "format_version": FORMAT_VERSION,
        "prompt": _prompt(example.decision),
        "candidates": candidates,
        "chosen": candidates.index(example.chosen),
        "module": example.decision.module,
        "scenario": example.decision.scenario or example.decision.id,
    }


def _sizes(examples: Sequence[_Example]) -> dict[str, Any]:
    return {
        "decisions": len(examples),
        "scenarios": len({example.decision.cluster for example in examples}),
        "written": sum(example.chosen not in example.decision.candidates for example in examples),
        "modules": dict(Counter(example.decision.module for example in examples)),
    }
