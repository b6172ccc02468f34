import os
import shutil
import signal
from pathlib import Path

import pytest
from hypothesis import settings

from judgekit.extras import EXTRAS

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

# A script's background job ignores SIGINT. So would the commands that tests interrupt, for ever.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test gets its own cache and state, and no key or endpoint of the person who runs it."""
    monkeypatch.setenv("JUDGEKIT_CACHE", str(tmp_path / "judgekit-cache"))
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "judgekit-state"))
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL", "_AUTH_TOKEN")):
            monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def public_data():
    """The folder of public trajectories and ratings, which the project does not hold."""
    folder = os.environ.get("JUDGEKIT_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("JUDGEKIT_DATA does not name a folder of public data")
    return Path(folder)


@pytest.fixture
def no_model_is_loaded(monkeypatch):
    """Lets a test that names a local judge, but runs no model, pass without the extra."""
    monkeypatch.setitem(EXTRAS, "local", {})


@pytest.fixture(scope="session")
def built_board(tmp_path_factory):
    from tests.support.boards import build_board

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUDGEKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        return build_board(tmp_path_factory.mktemp("built")).parent


@pytest.fixture
def board(built_board, tmp_path):
    """The file of a board of the test's own. A copy is quicker than calibrating again."""
    return shutil.copytree(built_board, tmp_path / "board") / "board.yaml"


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run the command line in this process: `cli("show", path)` has `code`, `out` and `err`."""
    from tests.support.command import run

    # On a busy machine, an import alone can last until the first line of progress is due.
    monkeypatch.setattr("judgekit.cli.output.monotonic", lambda: 0)
    return lambda *arguments: run(arguments, capsys)
