import subprocess
import sys

import judgekit


def test_every_public_name_loads():
    assert [
        getattr(judgekit, name).__name__.split(".")[-1] for name in judgekit.__all__
    ] == judgekit.__all__


def test_the_command_line_starts_without_the_heavy_libraries():
    code = "import sys, judgekit.cli.app; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "typer" in loaded
    assert not {"litellm", "torch", "numpy", "pydantic"} & set(loaded)
