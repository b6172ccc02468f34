"""`judgekit label`, and `judgekit decisions` for the single decisions that it can label."""

import shlex
import sys
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from judgekit.cli.options import (
    CALLING,
    READING,
    AsJson,
    Paths,
    Seed,
    System,
    option,
    passing_on,
    print_json,
    with_force,
    with_limits,
)
from judgekit.cli.output import exit_on_failures, print_result, progress_bar
from judgekit.cli.spending import spent_so_far, with_spending
from judgekit.document.blocks import Table
from judgekit.document.terminal import say, show
from judgekit.errors import InputError

if TYPE_CHECKING:
    from judgekit.labelling.decisions.asking import Outcome

decisions = typer.Typer(
    name="decisions",
    help="Rate an agent's single decisions, and export training sets.",
    no_args_is_help=True,
    rich_markup_mode=None,
)

_File = Annotated[Path, typer.Argument(metavar="FILE", help="A file of decisions.")]
_Judge = Annotated[str, option("J", "A model, or a YAML file of its settings.")]
_SIZE = typer.Option(metavar="N", min=1, help="By default 300 units a criterion, or 100 runs.")
_WHOLE = typer.Option("--whole", help="Rate whole runs, even where the judge answered units.")
_EXPORT = option("FILE", "Write the sample as a spreadsheet, and serve nothing.")
_QUEUE = option("FILE", "Label the cases that `escalate` queued, not a sample.")
_PORT = option("N", "One port for all raters. By default, one each.")
_REMOTE = typer.Option("--allow-remote", help="Allow a --host beyond this machine.")
_SOURCES = option("S", "human (the default), model or constructed. Repeatable.", "--source")


@passing_on(
    port=(Annotated[int | None, _PORT], None),
    host=(Annotated[str, option("ADDRESS", "The address to listen on.")], "127.0.0.1"),
    allow_remote=(Annotated[bool, _REMOTE], False),
)
def label(
    path: Annotated[Path, typer.Argument(metavar="RUN", help="A run, or a file of decisions.")],
    raters: Annotated[
        list[str], option("NAME", "Who labels. Repeat it for a link each.", "--rater")
    ],
    size: Annotated[int | None, _SIZE] = None,
    seed: Annotated[int | None, option("N", "The random seed. By default 0.")] = None,
    whole: Annotated[bool, _WHOLE] = False,
    export: Annotated[Path | None, _EXPORT] = None,
    queue: Annotated[Path | None, _QUEUE] = None,
    as_json: AsJson = False,
    **address: Any,
) -> None:
    """Collect people's labels in the browser, blind to the system and the judge."""
    from judgekit.files.models import FORMAT_VERSION
    from judgekit.labelling.assignments import warn_of_small_sample

    if export:
        from judgekit.labelling.sheet import export_sheet

        if len(raters) > 1 or queue:
            raise InputError("--export writes one rater's sample. Give one --rater and no --queue.")
        sheet = export_sheet(path, rater=raters[0], out=export, size=size, seed=seed, whole=whole)
        warn_of_small_sample(path, size=size)
        if as_json:
            print_json({"format_version": FORMAT_VERSION, "out": str(export)})
            return
        say(
            f"Wrote {export}. Records: {sheet.records:,}. Questions: {sheet.questions:,}. "
            f"To read: {sheet.lines:,} lines, {sheet.words:,} words. Once it is filled in:"
        )
        command = "judgekit", "calibrate", str(path), "--human", str(export), "--out", "DIR"
        say(f"  {shlex.join(command)}", wrap=False)
        return
    from judgekit.labelling import server

    page = server.label(
        path, raters=raters, size=size, seed=seed, whole=whole, queue=queue, **address
    )
    with suppress(KeyboardInterrupt), page:
        if not (queue or path.is_file()):
            warn_of_small_sample(path, size=size)
        if as_json:
            print_json({"format_version": FORMAT_VERSION, "links": page.links})
        else:
            page.show()
            advice = "Each link is for its rater alone. Ctrl+C stops; the same command resumes."
            say(advice, stderr=True)
        sys.stdout.flush()
        page.wait()
    for rater, file in page.files.items():
        say(f"{page.status(rater)}, in {file}", stderr=True)


@passing_on(
    size=(Annotated[int, option("N", "How many decisions.")], 100),
    seed=(Seed, 0),
    history=(Annotated[int, option("N", "Latest events in a context.")], 30),
    modules=(
        Annotated[list[str] | None, option("NAME", "Only this. Repeatable.", "--module")],
        None,
    ),
    agents=(Annotated[list[str] | None, option("NAME", "Only this. Repeatable.", "--agent")], None),
    **{**READING, "system": (System, None)},
)
def extract(
    paths: Paths,
    out: Annotated[Path, option("FILE.jsonl", "The file to write.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Draw single decisions from trajectories, each with what its agent knew."""
    from judgekit.files.models import FORMAT_VERSION
    from judgekit.labelling.decisions.extract import extract_decisions

    modules = Counter(decision.module for decision in extract_decisions(paths, out=out, **options))
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "out": str(out), "modules": modules})
        return
    show(Table(("Module", "Decisions"), list(modules.items())))
    say(f"To add candidates: judgekit decisions propose {shlex.quote(str(out))} --judge J")


@passing_on(**CALLING)
def propose(
    file: _File,
    judge: _Judge,
    k: Annotated[int, option("N", "Candidates for each, in all.", "-k")] = 4,
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Have a provider's model add distinct candidates. The same command resumes."""
    from judgekit.labelling.decisions.asking import propose_candidates

    with progress_bar("Proposing") as progress:
        outcome = propose_candidates(file, judge=judge, k=k, progress=progress, **options)
    _finish(outcome, f"have {k} candidates or more", as_json)


@passing_on(**CALLING)
def answer(file: _File, judge: _Judge, as_json: AsJson = False, **options: Any) -> None:
    """Have a provider or local judge pick among the candidates. The same command resumes."""
    from judgekit.labelling.decisions.asking import answer_decisions

    with progress_bar("Answering") as progress:
        outcome = answer_decisions(file, judge=judge, progress=progress, **options)
    _finish(outcome, f"have an answer from {outcome.judge}", as_json)


def agreement(
    file: _File,
    source: Annotated[str, option("S", "The labels: human or constructed.")] = "human",
    as_json: AsJson = False,
) -> None:
    """Measure, per module, how far people agree and each judge agrees with them."""
    from judgekit.labelling.decisions.agreement import measure_agreement

    print_result(measure_agreement(file, source=source), as_json)


@passing_on(
    sources=(Annotated[list[str] | None, _SOURCES], None),
    held_out=(
        Annotated[float, option("SHARE", "The share of scenarios kept out of training.")],
        0.2,
    ),
    seed=(Seed, 0),
)
def export(
    file: _File,
    out: Annotated[Path, option("DIR", "The folder to write.")],
    as_json: AsJson = False,
    **options: Any,
) -> None:
    """Write SFT and DPO sets for TRL, two control sets and a held-out split."""
    from judgekit.labelling.decisions.export import export_training

    manifest = export_training(file, out=out, **options)
    if as_json:
        print_json(manifest)
        return
    training, apart = manifest["training"], manifest["held_out"]
    say(f"Wrote {', '.join(manifest['arms'])} to {out}.")
    say(f"Each has {training['decisions']} decisions and {training['pairs']} pairs.")
    say(f"Held out: {apart['decisions']} decisions, from {apart['scenarios']} of the scenarios.")
    for title, counts in (("Answers", manifest["sources"]), ("Left out", manifest["left_out"])):
        if counts:
            say(f"{title}: {', '.join(f'{name} ({count})' for name, count in counts.items())}.")


def _finish(outcome: "Outcome", state: str, as_json: bool) -> None:
    if as_json:
        print_json(outcome.to_json() | spent_so_far())
    else:
        done = outcome.decisions - sum(outcome.failures.values())
        say(f"{done} of {outcome.decisions} decisions {state}.")
    exit_on_failures(outcome.failures, outcome.decisions)


for _command in (
    with_force(extract),
    with_spending(propose),
    with_spending(answer),
    agreement,
    with_force(export),
):
    decisions.command()(with_limits(_command))
