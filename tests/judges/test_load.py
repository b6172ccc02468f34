import json

import pytest

from judgekit.errors import InputError, JudgeError
from judgekit.judges.load import load_judge, settings_of
from judgekit.judges.rules import RulesJudge
from tests.support.judging import METRIC

URL = "http://127.0.0.1:8000/v1"


@pytest.mark.parametrize(
    "spec",
    [
        "rules",
        "openai/test",
        {"model": "openai/test", "name": "mine", "temperature": None, "facts": False},
        {"name": "jury", "members": ["rules", {"model": "openai/test", "seed": 3}], "quorum": 1},
    ],
)
def test_settings_rebuild_the_same_judge(spec):
    judge = load_judge(spec, api_base=URL)
    rebuilt = load_judge(json.loads(json.dumps(settings_of(judge))))
    assert (rebuilt.name, rebuilt.fingerprint(METRIC)) == (judge.name, judge.fingerprint(METRIC))


def test_a_panels_keys_may_have_any_letter_case(tmp_path):
    (tmp_path / "jury.yaml").write_text("Members: [rules, {Model: openai/test}]\nQUORUM: 1")
    panel = load_judge(tmp_path / "jury.yaml")
    assert ([one.name for one in panel.members], panel.quorum) == (["openai/test", "rules"], 1)


def test_a_users_own_judge_is_kept_and_has_no_settings():
    class Mine(RulesJudge):
        pass

    mine = Mine()
    assert load_judge(mine) is mine
    assert settings_of(mine) is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model: a/b\ntemprature: 1", "line 2: temprature: .*'temperature'"),
        ("model: a/b\napi_key: sk-secret", "line 2: api_key: .*'api_key_env'"),
        ("model: a/b\napi_key_env: sk-secret", "not the key"),
        ("model: a/b\napi_base: me:sk-secret@host", "expected a URL"),
        ("members: [a/b, a/b]", "2 members are named"),
        ("members: [a/b]", "at least two"),
        ("members: [a/b, a/c]\nquorum: 3", "only 2 members"),
    ],
)
def test_a_broken_file_is_explained(tmp_path, text, message):
    (tmp_path / "judge.yaml").write_text(text)
    with pytest.raises(InputError, match=message) as raised:
        load_judge(str(tmp_path / "judge.yaml"))
    assert "sk-secret" not in str(raised.value).removeprefix(str(tmp_path))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(JudgeError, match=r"jugde\.yaml does not exist"):
        load_judge(str(tmp_path / "jugde.yaml"))


def test_an_argument_beats_the_settings():
    own = {"model": "openai/a", "api_base": "http://127.0.0.1:1", "context_tokens": 900}
    given = {"api_base": URL, "context_tokens": 5000}
    alone = load_judge(own, **given).fingerprint(METRIC)
    panel = load_judge({"members": [own, "openai/b"]}, **given).fingerprint(METRIC)
    assert {(one.endpoint, one.context_tokens) for one in (alone, *panel.members)} == {(URL, 5000)}
