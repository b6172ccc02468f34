"""The commands, as the parser sees them."""

import typer.main

from judgekit.cli.app import app


def all_commands(command=None, name="judgekit"):
    """Each command and group by what a user types."""
    command = command or typer.main.get_command(app)
    found = {name: command}
    for word, inner in getattr(command, "commands", {}).items():
        found |= all_commands(inner, f"{name} {word}")
    return found


def operands(command):
    return [one for one in command.params if one.param_type_name == "argument"]


def options(command):
    return [one for one in command.params if one.param_type_name == "option"]
