"""The commands of `sh` and `console` blocks, and what a page claims about them."""

import re
import shlex
import subprocess
from dataclasses import dataclass, field

from typer.main import get_command

from judgekit.cli.app import app
from tests.docs.pages import PageError

_OPERATOR = re.compile(r"[();<>|&]+")


@dataclass(frozen=True, kw_only=True)
class Command:
    text: str
    line: int
    shown: list = field(default_factory=list)
    """The numbered lines of output under it."""

    @property
    def exit_code(self):
        said = re.search(r"\s# exits (\d+)", self.text)
        return int(said[1]) if said else 0

    @property
    def is_judgekit_alone(self):
        return self.text.startswith("judgekit ") and len(_simple_commands(self.text)) == 1


def commands(block):
    found, lines = [], enumerate(block.text.splitlines(), block.line)
    for number, line in lines:
        if block.language == "console" and not line.startswith("$ "):
            if not found:
                raise PageError(number, "a console block begins with `$ command`")
            found[-1].shown.append((number, line))
        elif line.strip() and not line.lstrip().startswith("#"):
            text = line.removeprefix("$ ") if block.language == "console" else line
            while not _is_whole(text):
                if (following := next(lines, None)) is None:
                    raise PageError(number, f"the shell cannot read this:\n{text}")
                text += f"\n{following[1]}"
            found.append(Command(text=text, line=number))
    return found


def check_output(command, output):
    """A page may break a long line at a space, as a terminal does."""
    pattern = "^ *"
    for number, line in command.shown:
        if line.strip() == "...":
            pattern += r"[\s\S]*?(?<!\S)"
        elif line.strip():
            parts = (r"[^\S\n]+".join(map(re.escape, part.split())) for part in line.split("..."))
            pattern += ".*".join(parts) + r"(?!\S)\s*"
            if not re.search(pattern, output, re.MULTILINE):
                raise PageError(number, f"not printed at this place: {line}\nOutput:\n{output}")
    if command.shown and not re.search(f"{pattern}$", output, re.MULTILINE):
        raise PageError(number, f"the line goes on, so end it with `...`\nOutput:\n{output}")


def check_flags(command):
    """Parses each call of judgekit, and runs nothing."""
    for line in command.text.replace("\\\n", "").splitlines():
        for words in _simple_commands(line) if "judgekit " in line else []:
            while words and re.fullmatch(r"\w+=.*|do|then|if|time", words[0]):
                words.pop(0)
            if words and words[0].rpartition("/")[2] == "judgekit":
                try:
                    _parse(words[1:])
                except Exception as error:
                    if getattr(error, "exit_code", None) != 0:  # As after --help.
                        raise PageError(command.line, f"{command.text}\n{error}") from None


def _parse(words):
    command = get_command(app)
    while words and words[0] in getattr(command, "commands", {}):
        command = command.commands[words.pop(0)]
    command.make_context("judgekit", list(words))
    if hasattr(command, "commands"):
        raise LookupError(f"No such command: {shlex.join(words)}")


def _is_whole(text):
    """Bash knows where a quotation, a loop or a here-document ends."""
    checked = subprocess.run(["bash", "-n"], input=text.encode(), capture_output=True)
    return not (text.endswith("\\") or checked.stderr)


def _simple_commands(text):
    words = shlex.shlex(text.replace("\\\n", ""), posix=True, punctuation_chars=True)
    words.whitespace_split = True
    found = [[]]
    for word in words:
        if _OPERATOR.fullmatch(word):
            found.append([])
        else:
            found[-1].append(word)
    return found
