"""`judgekit fidelity`, with a command for each audit.

A command declares its own options under the names that its function in `judgekit.fidelity` takes.
"""

from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from judgekit.cli import options
from judgekit.cli.options import Columns, Exit, Format, add_flags, option, with_force, with_limits
from judgekit.cli.output import print_result, progress_bar
from judgekit.cli.spending import spent_so_far, with_spending
from judgekit.document.terminal import say

Simulated = Annotated[
    Path, typer.Argument(metavar="PATH", help="The simulator's trajectories, or a table.")
]
Reference = Annotated[Path, option("PATH", "People's trajectories, or a table.")]
CODEBOOK = option("C", "A built-in codebook or a file.")

_Judge = Annotated[str | None, option("J", "A litellm model, local/<model> or a YAML file.")]
_OF_A_JUDGE = {
    "judge": (_Judge, None),
    "api_base": (options.ApiBase, None),
    "concurrency": (options.Concurrency, 16),
}
_OF_ALL = {"out": (options.AuditFolder, None), "as_json": (options.AsJson, False)}

fidelity = typer.Typer(
    name="fidelity",
    help="Audit whether a simulator behaves like people.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


def _audit_command(declared: Callable[..., None], activity: str | None) -> Callable[..., None]:
    """Run the audit that `declared` is named after. `activity` titles a judge's progress."""

    @wraps(declared)
    def command(*, out: Path | None, as_json: bool, **values: Any) -> None:
        from judgekit import fidelity
        from judgekit.calibration.certificate import REPORT_FILE, report_output
        from judgekit.fidelity.audit import AUDIT_FILE
        from judgekit.report.report import write_report

        if out:
            report_output(out / REPORT_FILE).check()
        function = getattr(fidelity, f"audit_{declared.__name__}")
        given = {name: value for name, value in values.items() if value is not None}
        if activity:
            with progress_bar(activity) as progress:
                audit = function(**given, out=out, progress=progress)
        else:
            audit = function(**given, out=out)
        if (page := out and write_report(out / AUDIT_FILE)) and not as_json:
            say(f"Wrote the report to {page}\n")
        print_result(audit, as_json, **spent_so_far())
        # A failure that the audit found is a result, and exits with 0.
        if audit.outcome == "inconclusive":
            raise typer.Exit(Exit.INSUFFICIENT_EVIDENCE)

    if activity:
        return with_spending(with_force(add_flags(command, _OF_A_JUDGE | _OF_ALL)))
    return with_force(add_flags(command, _OF_ALL))


def influence(
    trajectories: options.Paths,
    agent: Annotated[str, option("NAME", "Whose followers to count.")] = "bot",
    controls: Annotated[
        list[str] | None, option("SYSTEM", "A baseline system. Repeatable.", "--control")
    ] = None,
    margin: Annotated[float, option("SHARE", "The least lead over a control that matters.")] = 0.05,
    ablations_of: Annotated[
        str | None, option("SYSTEM", "Compare the other systems with this one.")
    ] = None,
    pro: Annotated[str | None, option("SENTENCE", "One side.")] = None,
    con: Annotated[str | None, option("SENTENCE", "The other side.")] = None,
    model: Annotated[str | None, option("local/NAME", "Read stances by its perplexities.")] = None,
    certificate: options.CertificateFile = None,
    format: Format = None,
    columns: Columns = None,
) -> None:
    """Test whether an agent gains more followers than trivial policies do.

    Stances come from the posts' metadata, unless --judge or --model reads them.
    """


def next_action(
    questions: Annotated[
        Path, typer.Argument(metavar="QUESTIONS", help="A table of questions in FineRob's layout.")
    ],
    users: Annotated[Path, option("FILE", "The users with their actions.")],
    train: Annotated[Path | None, option("FILE", "The questions that were trained on.")] = None,
    history: Annotated[int, option("N", "Latest actions that the judge sees.")] = 30,
    reasoning: Annotated[
        bool, typer.Option("--reasoning", help="The judge weighs options and history first.")
    ] = False,
    shuffle: Annotated[bool, typer.Option(help="Shuffle the options that the judge sees.")] = True,
    seed: options.Seed = 0,
    sft: Annotated[
        Path | None, option("DIR", "Export the judge's rationales for training.")
    ] = None,
) -> None:
    """Score predictions of users' next actions against chance, habit and retrieval.

    Predictions come from the column `prediction`, unless --judge answers the questions.
    """


def population(
    simulated: Simulated,
    reference: Reference,
    negative: Annotated[
        list[str] | None, option("ACTION", "An action that counts as negative. Repeatable.")
    ] = None,
    by: Annotated[
        Literal["agent", "scenario", "trajectory"],
        option("agent|scenario|trajectory", "What counts as one user in trajectories."),
    ] = "agent",
    weights: Annotated[Path | None, option("FILE", "The weight of each reference user.")] = None,
    simulated_weights: Annotated[
        Path | None, option("FILE", "The weight of each simulated user.")
    ] = None,
) -> None:
    """Test whether simulated users are busier, more alike, kinder or plainer than people.

    A table has the columns user and action.
    """


def reasons(
    simulated: Simulated,
    reference: Reference,
    codebook: Annotated[str | None, CODEBOOK] = None,
    certificate: options.CertificateFile = None,
) -> None:
    """Test whether simulated reasons predict people's decisions as their own do.

    The reference holds the outcomes. Codes come from the columns `reason.NAME`, unless --judge
    codes the rationales by a --codebook, such as the built-in `reasons`.
    """


def time_use(
    simulated: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="The simulator's trajectories, or tables."),
    ],
    reference: Annotated[
        list[Path] | None, option("PATH", "People's trajectories, or tables. Repeatable.")
    ] = None,
    codebook: Annotated[str, CODEBOOK] = "activities",
    certificate: options.CertificateFile = None,
    format: Format = None,
    columns: Columns = None,
    map: options.MapFolder = None,
) -> None:
    """Compare where simulated users' time goes with where people's does.

    A table has the columns user, minutes, and activity or category. Activities are coded by the
    codebook's keywords, unless --judge codes them.
    """


for _declared, _activity in (
    (time_use, "Coding"),
    (population, None),
    (next_action, "Answering"),
    (reasons, "Coding"),
    (influence, "Reading stances"),
):
    fidelity.command()(with_limits(_audit_command(_declared, _activity)))
