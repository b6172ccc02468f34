"""The reader passes a true page, and fails a false one at the right line."""

from pathlib import Path

import pytest

from tests.docs import reader
from tests.support.llm_server import LLMServer

NOT_RUN = "<!-- not run: it waits -->\n"


def fence(info, text):
    return f"```{info}\n{text}\n```\n"


@pytest.fixture
def follow(tmp_path):
    def run(*parts):
        (tmp_path / "page.md").write_text("".join(parts), encoding="utf-8")
        reader.follow(tmp_path / "page.md", tmp_path)

    return run


def test_a_true_page_passes_and_leaves_no_trace(follow, tmp_path):
    start = Path.cwd()
    follow(
        fence('csv title="in/a.csv"', "one   two\nthree\nfour five six"),
        fence("sh", "# It's a comment.\ncd in\nNAME=b\ncat > $NAME.txt <<END\nit's\nEND"),
        fence("sh", "judgekit show \\\n  ../fixtures/demo/traj*.jsonl  # it's fine"),
        fence("sh", "judgekit show absent  # exits 2\njudgekit --version > version"),
        fence("console", "$ cat a.csv\none two\n...\nfour\nfive ...\n$ cat b.txt\nit's"),
        NOT_RUN + fence("sh", "make\njudgekit label run --rater ana | cat\njudgekit score --help"),
        NOT_RUN + fence("python", "undefined()"),
        fence("python", "from pathlib import Path"),
        fence("python", "def test_it():\n    Path('called').touch()"),
    )
    assert (tmp_path / "desk/in/called").exists()
    assert (tmp_path / "desk/in/version").read_text().startswith("judgekit ")
    assert Path.cwd() == start


@pytest.mark.parametrize(
    ("page", "failure"),
    [
        (fence("sh", "true\necho oops; false"), r"3: .*exits 1, not 0.*oops"),
        (fence("bash", "judgekit show absent"), r"2: .*exits 2, not 0.*Error: .*absent"),
        (fence("sh", "judgekit --version  # exits 1"), "2: .*exits 0, not 1"),
        (fence("sh", "echo 'open"), "2: the shell cannot read"),
        (fence("console", "$ seq 3\n2\n...\n1"), "5: not printed"),
        (fence("console", "$ seq 3\n1\n3"), "4: not printed"),
        (fence("console", "$ echo 0.55\n0.5"), "3: not printed.*0.55"),
        (fence("console", "$ echo not trusted\ntrusted"), "3: not printed"),
        (fence("console", "$ echo trusted never\ntrusted"), "3: the line goes on"),
        (fence("python", "print('so far')\n1 / 0"), "3: .*ZeroDivisionError.*so far"),
        (fence("python", "def test_it():\n    assert False"), "3: .*AssertionError"),
        (fence('yaml title="../a.yaml"', "a: 1"), "1: .*outside"),
        (NOT_RUN + fence("sh", "cd a && judgekit label run --ratter ana"), "3: .*--ratter"),
        (NOT_RUN + fence("console", "$ judgekit fidelity raisins"), "3: .*raisins"),
        (NOT_RUN + fence("python", "def ("), "3: .*SyntaxError"),
        (NOT_RUN + "\nProse.\n" + fence("sh", "true"), "1: `not run` must"),
        ("<!-- not run: -->\n" + fence("sh", "false"), "3: .*exits 1"),
        (fence("python", "import socket\nsocket.create_server(('127.0.0.1', 0))"), "3: .*a server"),
    ],
)
def test_a_false_page_fails(follow, page, failure):
    with pytest.raises(pytest.fail.Exception, match=f"(?s)^page.md:{failure}"):
        follow(page)


def test_a_command_that_hangs_is_stopped(follow, monkeypatch):
    monkeypatch.setattr(reader, "_PATIENCE_S", 1)
    with pytest.raises(pytest.fail.Exception, match="does not end"):
        follow(fence("sh", "sleep 600"))


@pytest.mark.parametrize(("language", "form"), [("python", "{}"), ("sh", 'python -c "{}"')])
def test_no_other_server_is_reached(follow, language, form):
    with LLMServer() as other:
        code = f"import urllib.request as r; r.urlopen('{other.url}', b'{{}}')"
        with pytest.raises(pytest.fail.Exception, match="may not reach"):
            follow(fence(language, form.format(code)))
    assert other.requests == []


ASKING = """
import judgekit

runs = judgekit.load_trajectories("fixtures/demo/trajectories.jsonl")
old, new = ([run for run in runs if run.system == name][:8] for name in ("steady", "tardy"))
scored = judgekit.score(old, rubric="rubric.yaml", judge="judge.yaml", out="run")
compared = judgekit.compare(old, new, judge="openai/any", out="duel")
assert not judgekit.summarize(scored).failures and not judgekit.summarize(compared).failures
assert len({row.score for row in scored.ratings() if row.metric == "short"}) > 1
"""
RUBRIC = """
name: mixed
metrics:
  - {name: short, question: How good is it, scale: {min: -2, max: 2}}
  - {name: long, question: How long is it, scale: {min: 0, max: 200}}
  - {name: kind, question: Which is it, labels: [work, rest]}
"""


@pytest.mark.parametrize("per_call", ["one", "all"])
def test_the_stand_in_answers_any_rubric_and_any_pair(follow, per_call):
    follow(
        fence('yaml title="rubric.yaml"', RUBRIC),
        fence('yaml title="judge.yaml"', f"model: openai/any\nmetrics_per_call: {per_call}"),
        fence("python", ASKING),
    )
