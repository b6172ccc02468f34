"""Where every command departs from typer's: in its help, and on a flag that is repeated."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperArgument, TyperCommand, TyperOption

from judgekit.errors import InputError


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        """Refuse a repeated flag that takes one value, of which the parser would keep the last."""
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if isinstance(option, TyperOption) and times > 1 and _takes_one_value(option):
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


def _takes_one_value(option: TyperOption) -> bool:
    return not (option.multiple or option.is_flag)


def adapt_commands(app: typer.Typer) -> None:
    """Every command that the app and its groups have by now."""
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            adapt_commands(group.typer_instance)
