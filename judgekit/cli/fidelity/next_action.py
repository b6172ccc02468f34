"""`judgekit fidelity next-action`."""

from pathlib import Path
from typing import Annotated

import typer

from judgekit.cli.fidelity.options import Judge
from judgekit.cli.fidelity.output import finish
from judgekit.cli.options import ApiBase, AsJson, AuditFolder, Concurrency, Seed
from judgekit.cli.progress import progress_bar


def next_action(
    questions: Annotated[
        Path, typer.Argument(metavar="QUESTIONS", help="A table of questions in FineRob's layout.")
    ],
    users: Annotated[Path, typer.Option(metavar="FILE", help="The users with their actions.")],
    train: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The questions that were trained on.")
    ] = None,
    judge: Judge = None,
    api_base: ApiBase = None,
    concurrency: Concurrency = 16,
    history: Annotated[
        int, typer.Option(metavar="N", help="Latest actions that the judge sees.")
    ] = 30,
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="The judge weighs options and history first.")
    ] = False,
    shuffle: Annotated[bool, typer.Option(help="Shuffle the options that the judge sees.")] = True,
    seed: Seed = 0,
    sft: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Export the judge's rationales for training.")
    ] = None,
    out: AuditFolder = None,
    as_json: AsJson = False,
) -> None:
    """Score predictions of users' next actions against chance, habit and retrieval.

    Predictions come from the column `prediction`, unless --judge answers the questions.
    """
    from judgekit.fidelity.next_action.audit import audit_next_action

    with progress_bar("Answering") as progress:
        audit = audit_next_action(
            questions,
            users=users,
            train=train,
            judge=judge,
            api_base=api_base,
            concurrency=concurrency,
            history=history,
            reasoning=reasoning,
            shuffle=shuffle,
            seed=seed,
            sft=sft,
            out=out,
            progress=progress,
        )
    finish(audit, out=out, as_json=as_json)
