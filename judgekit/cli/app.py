"""The `judgekit` command, and the one place where errors become messages and exit codes."""

import atexit
import gc
import io
import re
import sys
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

from judgekit.cli.board import gate, leaderboard, withdraw
from judgekit.cli.calibrate import calibrate, plan
from judgekit.cli.fidelity import fidelity
from judgekit.cli.label import decisions, label
from judgekit.cli.options import Exit, with_force, with_limits
from judgekit.cli.output import surviving_closed_pipes
from judgekit.cli.recalibrate import escalate, recalibrate
from judgekit.cli.report import report
from judgekit.cli.score import compare, score
from judgekit.cli.spending import with_spending
from judgekit.cli.start import demo, init
from judgekit.cli.trajectories import convert, show
from judgekit.cli.tune import tune
from judgekit.document.terminal import say
from judgekit.errors import InputError, JudgekitError, UnfinishedError, showing_once
from judgekit.runs.garbage import collecting_seldom

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


def main(arguments: Sequence[str] | None = None) -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For text that the locale lacks.
    atexit.register(gc.freeze)  # Or Python searches all that was imported for cycles as it exits.
    with showing_once(_show_warning), collecting_seldom(), surviving_closed_pipes():
        try:
            app(arguments, prog_name="judgekit")
        except JudgekitError as error:
            say(f"Error: {error}", style="red", stderr=True, wrap=False)
            sys.exit(Exit.INCOMPLETE if isinstance(error, UnfinishedError) else Exit.BAD_INPUT)


def _show_warning(text: str) -> None:
    say(f"Warning: {text}", style="yellow", stderr=True)


def _print_version(wanted: bool) -> None:
    if wanted:
        from judgekit import __version__

        say(f"judgekit {__version__}")
        raise typer.Exit


@app.callback()
def _judgekit(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Score agent trajectories with LLM judges, and measure each judge before its scores count."""


class _Command(TyperCommand):
    """Where every command departs from typer's: in its help, and on a flag that is repeated."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated flag that takes one value, of which the parser would keep the last."""
        values, _, given = self.make_parser(ctx).parse_args(list(args))
        for listed in (one for one in self.params if one.nargs < 0):
            _refuse_spill(args, values.get(str(listed.name)) or (), str(listed.name))
        for option, times in Counter(given).items():
            single = isinstance(option, TyperOption) and not (option.multiple or option.is_flag)
            if single and times > 1:
                how = ", with commas between its pairs" if "columns" in option.opts[0] else ""
                raise InputError(
                    f"{option.opts[0]} is given {times} times, and takes one value. "
                    f"Give it once{how}."
                )
        return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        """Arguments as their metavars spell them. Typer would add braces and further dots."""
        arguments = (one for one in self.params if isinstance(one, TyperArgument))
        return ["[OPTIONS]", *(str(argument.metavar) for argument in arguments)]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        """Without the Python type that typer would put beside an argument."""
        sections: dict[str, list[tuple[str, str]]] = {"Arguments": [], "Options": []}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                if isinstance(parameter, TyperArgument):
                    sections["Arguments"].append((str(parameter.metavar), record[1]))
                else:
                    sections["Options"].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)


def _refuse_spill(args: Sequence[str], paths: Sequence[str], argument: str) -> None:
    """In `--human ana.csv bo.csv`, as a shell expands a pattern, Bo would become a judge."""
    words = [x for arg in args for x in (arg.split("=", 1) if arg.startswith("--") else [arg])]
    for flag, value, after in zip(words, words[1:], words[2:], strict=False):
        first, second = Path(value), Path(after)
        is_alike = re.sub(r"\d+", "", value) == re.sub(r"\d+", "", after)
        if argument == "scores" and not paths[1:]:  # Nothing shows that a file is the judge's.
            is_unclear = not second.is_dir()
        else:
            is_table = second.suffix in {first.suffix, ".csv", ".tsv", ".xlsx"} - {""}
            is_unclear = is_table and bool(paths[1:])
        is_spilt = after in paths and (is_alike or is_unclear)
        if flag in ("--human", "--reference") and is_spilt:
            raise InputError(
                f"{flag} takes one path, and {after} follows it. Repeat {flag} for each of its "
                "files, and put any other paths before it."
            )


# A command takes --force if it writes anything but additions to a run or a record.
for _command in (
    with_force(demo),
    with_force(init),
    with_force(convert),
    show,
    with_spending(score),
    with_spending(compare),
    plan,
    with_force(label),
    with_spending(with_force(calibrate)),
    with_spending(with_force(tune)),
    with_force(recalibrate),
    with_spending(with_force(escalate)),
    with_spending(gate),
    withdraw,
    with_force(leaderboard),
    with_force(report),
):
    app.command(cls=_Command)(with_limits(_command))
for _group in (decisions, fidelity):
    app.add_typer(_group)
    for _registered in _group.registered_commands:
        _registered.cls = _Command
