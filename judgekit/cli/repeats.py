"""Refuses a repeated flag that takes one value, of which the parser would keep the last."""

from collections import Counter
from typing import Any

import typer
from typer.core import TyperCommand, TyperOption

from judgekit.errors import InputError


class _Command(TyperCommand):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option, times in Counter(given).items():
            if isinstance(option, TyperOption) and times > 1 and _takes_one_value(option):
                raise InputError(
                    f"{option.opts[0]} is given {times} times, and takes one value. Give it once."
                )
        return super().parse_args(ctx, args)


def _takes_one_value(option: TyperOption) -> bool:
    return not (option.multiple or option.is_flag)


def refuse_repeats(app: typer.Typer) -> None:
    """In every command that the app and its groups have by now."""
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            refuse_repeats(group.typer_instance)
