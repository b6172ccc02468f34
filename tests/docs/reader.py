"""Follows a page as a reader would, in a folder of its own."""

import io
import os
import shutil
import signal
import subprocess
import sys
import traceback
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from types import ModuleType
from unittest import mock

import pytest

from judgekit.cli.app import main
from tests.docs.commands import check_flags, check_output, commands
from tests.docs.offline import sitecustomize
from tests.docs.pages import ROOT, PageError, blocks
from tests.docs.stand_in import answer
from tests.support.llm_server import LLMServer

_PATIENCE_S = 180
_RAISED = (Exception, SystemExit, pytest.fail.Exception)


def follow(page, scratch):
    """Fails the test at the first block that does not do what the page says."""
    name = page.relative_to(ROOT) if page.is_relative_to(ROOT) else page.name
    try:
        with _desk(scratch) as namespace:
            for block in blocks(page):
                if block.title:
                    _save(block)
                if block.language == "python":
                    _python(block, str(name), namespace)
                elif block.language in ("sh", "console"):
                    for command in commands(block):
                        _run(command, scratch) if block.runs else check_flags(command)
    except PageError as error:
        line, problem = error.args
    else:
        return
    pytest.fail(f"{name}:{line}: {problem}", pytrace=False)


@contextmanager
def _desk(scratch):
    folder, module = scratch / "desk", ModuleType("page")
    for name in ("fixtures", "examples"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    with (
        LLMServer(answer) as server,
        mock.patch.dict(os.environ, _environment(server.url, scratch)),
        pytest.MonkeyPatch.context() as patch,
    ):
        patch.chdir(folder)
        patch.syspath_prepend("")
        patch.setitem(sys.modules, module.__name__, module)
        for name in ("FORCE_COLOR", "TTY_COMPATIBLE", "GITHUB_STEP_SUMMARY"):
            patch.delenv(name, raising=False)
        sitecustomize.keep_to(server.url, patch.setattr)
        try:
            yield vars(module)
        finally:  # Another page may have a module of the same name.
            for name, loaded in list(sys.modules.items()):
                if str(getattr(loaded, "__dict__", {}).get("__file__")).startswith(str(folder)):
                    del sys.modules[name]


def _environment(url, scratch):
    # For programs other than Python. The stand-in passes nothing on.
    proxies = dict.fromkeys(("http_proxy", "https_proxy", "all_proxy"), url.removesuffix("/v1"))
    proxies["no_proxy"] = "127.0.0.1"
    return {
        **proxies,
        **{name.upper(): value for name, value in proxies.items()},
        "OPENAI_BASE_URL": url,
        "OPENAI_API_KEY": "sk-stand-in",
        "STAND_IN_URL": url,
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PYTHONPATH": str(Path(sitecustomize.__file__).parent),
        "PYTHONUNBUFFERED": "1",
        "HF_HOME": str(scratch / "no-models"),
        "HF_HUB_OFFLINE": "1",
    }


def _save(block):
    path = Path(block.title)
    if path.is_absolute() or ".." in path.parts:
        raise PageError(block.line - 1, f"{path} is outside the reader's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(block.text, encoding="utf-8")


@contextmanager
def _watched(line, name=None):
    """Gives what is printed, and turns an exception or a hang into the page's error."""
    output = io.StringIO()
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail("It does not end."))
    signal.alarm(_PATIENCE_S)
    try:
        with redirect_stdout(output), redirect_stderr(output):
            yield output
    except _RAISED as error:
        frames = traceback.extract_tb(error.__traceback__)
        lines = [line, *(frame.lineno for frame in frames if frame.filename == name)]
        trace = "".join(traceback.format_exception(error, limit=-4))
        raise PageError(lines[-1], f"{trace}Output:\n{output.getvalue()}") from None
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def _python(block, name, namespace):
    with _watched(block.line, name):
        code = compile("\n" * (block.line - 1) + block.text, name, "exec")
        if block.runs:
            exec(code, namespace)
            for test in [key for key in namespace if key.startswith("test_")]:
                if callable(namespace[test]):
                    namespace.pop(test)()


def _run(command, scratch):
    with _watched(command.line) as output:
        code = _judgekit(command) if command.is_judgekit_alone else _shell(command, scratch)
    if code != command.exit_code:
        problem = f"{command.text}\nexits {code}, not {command.exit_code}."
        raise PageError(command.line, f"{problem} Output:\n{output.getvalue()}")
    check_output(command, output.getvalue())


def _judgekit(command):
    """In this process, once bash has expanded the quotes, variables and wildcards."""
    script = f'judgekit() {{ for word; do printf "%s\\0" "$word"; done; }}\n{command.text}'
    words = subprocess.check_output(["bash", "-uc", script], encoding="utf-8")
    with pytest.raises(SystemExit) as stopped:
        main(words.split("\0")[:-1])
    return stopped.value.code or 0


def _shell(command, scratch):
    """A change of folder or of a variable lasts, as it does in the reader's terminal."""
    state, printed = scratch / "environment", scratch / "printed"
    script = f"trap 'env -0 > \"$0\"' EXIT\n{command.text}"
    with printed.open("wb") as file:
        shell = subprocess.Popen(
            ["bash", "-aec", script, state],
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    try:
        shell.wait()
    finally:
        with suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)
        print(printed.read_text(encoding="utf-8", errors="replace"), end="")
    left = dict(pair.split("=", 1) for pair in os.fsdecode(state.read_bytes()).split("\0")[:-1])
    os.environ.clear()
    os.environ.update(left)
    os.chdir(left["PWD"])
    return shell.returncode
