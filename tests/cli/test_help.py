"""What the commands say of themselves and of what to run next."""

import re
import shlex

from typer.main import get_command

from judgekit.cli.app import app
from tests.support.boards import save, submission


def commands(group, *path):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, *path, name)
        else:
            yield *path, name


def test_help_shows_no_python_type(cli):
    for command in commands(get_command(app)):
        text = cli(*command, "--help").out
        assert text.startswith(f"Usage: judgekit {' '.join(command)} [OPTIONS]")
        assert not re.search(r"<(list|path|str|int|float)\b|[{}]|\[\[", text, re.I), command


def test_arguments_are_shown_as_they_are_typed(cli):
    text = cli("calibrate", "--help").out
    assert text.startswith("Usage: judgekit calibrate [OPTIONS] SCORES...\n")
    assert "SCORES...  Run folders or ratings tables." in text


def test_the_next_command_can_be_pasted_where_a_path_has_a_space(cli, tmp_path):
    file, run = save(tmp_path / "runs.jsonl", submission()), tmp_path / "my run"
    printed = cli("score", file, "--judge", "rules", "--metric", "location_adherence", "--out", run)
    last = printed.out.splitlines()[-1]
    assert shlex.split(last) == ["judgekit", "calibrate", str(run), "--out", "DIR"]
