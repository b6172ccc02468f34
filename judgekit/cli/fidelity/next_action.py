"""`judgekit fidelity next-action`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import ApiBase, AuditFolder, Seed
from judgekit.cli.shared import AsJson


def next_action(
    questions: Annotated[
        Path, typer.Argument(metavar="QUESTIONS", help="A table of questions in FineRob's layout.")
    ],
    users: Annotated[Path, typer.Option(metavar="FILE", help="The users with their actions.")],
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The questions that were trained on.")
    ] = None,
    judge: Annotated[
        str | None, typer.Option(metavar="J", help="A model to answer the questions.")
    ] = None,
    api_base: ApiBase = None,
    history: Annotated[int, typer.Option(metavar="N", help="Latest actions that it sees.")] = 30,
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="It weighs the options and the history first.")
    ] = False,
    shuffle: Annotated[bool, typer.Option(help="Shuffle the options that it sees.")] = True,
    seed: Seed = 0,
    sft: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Export its rationales for training.")
    ] = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions of users' next actions against chance, habit and retrieval."""
    from judgekit.fidelity.next_action.audit import audit_next_action

    audit = audit_next_action(
        questions,
        users=users,
        train=train,
        judge=judge,
        api_base=api_base,
        history=history,
        reasoning=reasoning,
        shuffle=shuffle,
        seed=seed,
        sft=sft,
        out=out,
    )
    finish(audit, out=out, as_json=as_json)
