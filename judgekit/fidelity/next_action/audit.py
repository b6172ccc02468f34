"""The `next-action` audit, from files to a finding."""

from collections import Counter
from typing import TYPE_CHECKING

from judgekit.errors import InputError, listing
from judgekit.fidelity.audit import Audit
from judgekit.fidelity.next_action.assess import assess
from judgekit.fidelity.next_action.questions import read_questions, read_user_ids
from judgekit.files import PathLike

if TYPE_CHECKING:
    from judgekit.judges.load import JudgeSpec


def audit_next_action(
    questions: PathLike,
    *,
    users: PathLike,
    train: PathLike | None = None,
    judge: "JudgeSpec | None" = None,
    api_base: str | None = None,
    budget: float | None = None,
    history: int = 30,
    reasoning: bool = False,
    shuffle: bool = True,
    seed: int = 0,
    sft: PathLike | None = None,
    out: PathLike | None = None,
) -> Audit:
    """Audit predictions of users' next actions, and the benchmark that asks for them.

    Args:
        questions: A table in FineRob's layout, perhaps with a column `prediction`.
        users: The JSON file of users with their actions.
        train: The questions that the simulator was trained on, to find users in both splits.
        judge: A model that answers the questions, in place of the column `prediction`.
        api_base: The address of that model's server.
        budget: The most US dollars that this call may spend. Then it raises `BudgetError`.
        history: How many of the latest earlier actions the model sees.
        reasoning: Whether it first reasons about the options, then about the user's actions.
        shuffle: Whether it sees the options in a shuffled order.
        seed: Decides that order.
        sft: A folder for its rationales as a training set. It needs `reasoning`.
        out: A folder to save the audit in.
    """
    if sft is not None and not reasoning:
        raise InputError("--sft exports rationales, so it needs --judge and --reasoning.")
    if reasoning and judge is None:
        raise InputError("--reasoning needs a model to ask. Give --judge.")
    rows, empty = read_questions(questions, users)
    trained_on = None if train is None else read_user_ids(train)
    notes = [f"Lines without choices are left out: {listing(empty)}."] if empty else []
    if judge is not None:
        from judgekit.fidelity.next_action.asking import ask_questions
        from judgekit.fidelity.next_action.export import export_rationales
        from judgekit.runs.paying import budgeted

        with budgeted(budget):
            attempts = ask_questions(
                rows,
                judge=judge,
                api_base=api_base,
                history=history,
                reasoning=reasoning,
                seed=seed if shuffle else None,
            )
        rows = [attempt.question for attempt in attempts]
        notes.append(
            f"The predictions are those of {attempts[0].model}, "
            f"{'reasoning first' if reasoning else 'answering directly'}, with up to {history} "
            f"actions and the options {f'shuffled by seed {seed}' if shuffle else 'as listed'}."
        )
        failures = Counter(attempt.error for attempt in attempts if attempt.error is not None)
        notes += [f"{count} failed: {cause}" for cause, count in failures.most_common(3)]
        if sft is not None:
            notes.append(export_rationales(attempts, sft))
    audit = assess(rows, trained_on=trained_on, notes=notes, asked=judge is not None)
    if out is not None:
        audit.save(out)
    return audit
