"""judgekit as a user gets it: from a wheel, with no extra, and with no way back to the checkout."""

import os
import subprocess
import sys
import sysconfig
import venv
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement

from tests.support.command import Result

DISTRIBUTION = "trajectory-judgekit"


@dataclass(frozen=True)
class Installation:
    """An environment, and the folder to work in."""

    environment: Path
    folder: Path

    def run(self, *arguments, program="judgekit"):
        with self.start(*arguments, program=program) as process:
            out, err = process.communicate(timeout=300)
        return Result(process.returncode, out, err)

    def start(self, *arguments, program="judgekit"):
        variables = {k: v for k, v in os.environ.items() if not k.startswith("PYTHON")}
        return subprocess.Popen(
            [self.environment / "bin" / program, *arguments],
            cwd=self.folder,
            env=variables | {"XDG_STATE_HOME": str(self.folder / ".state")},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )


def build_wheel(project, out):
    """By way of the sdist, so that a file which either lacks is missed."""
    _uv("build", "--no-build-isolation", "--python", sys.executable, "--out-dir", out, project)
    return next(out.glob("*.whl"))


def install(wheel, environment):
    """Nothing is downloaded: what the wheel requires, and no more, is linked from here."""
    venv.create(environment, symlinks=True)
    _uv("pip", "install", "--no-deps", "--python", environment / "bin" / "python", wheel)
    packages = Path(sysconfig.get_path("purelib", "venv", vars={"base": environment}))
    (installed,) = metadata.distributions(name=DISTRIBUTION, path=[str(packages)])
    for name in _closure(installed.requires):
        needed = metadata.distribution(name)
        for entry in {file.parts[0] for file in needed.files} - {"..", "__pycache__"}:
            if not (packages / entry).exists():
                (packages / entry).symlink_to(needed.locate_file(entry))
    return environment


def _closure(requirements):
    found, waiting = set(), [(line, "") for line in requirements]
    while waiting:
        line, extra = waiting.pop()
        wanted = Requirement(line)
        if wanted.marker is None or wanted.marker.evaluate({"extra": extra}):
            for key in {(wanted.name, each) for each in ("", *wanted.extras)} - found:
                found.add(key)
                waiting += [(line, key[1]) for line in metadata.requires(wanted.name) or ()]
    return {name for name, _ in found}


def _uv(*arguments):
    subprocess.run([sys.executable, "-m", "uv", "--offline", "--no-cache", *arguments], check=True)
