import json

import pytest

from tests.support.ratings import World, write_csv

# Experts' alpha, then r for GPT-4o, Claude and Gemini, on the ratings of Kumar and colleagues.
EMPATHY = {
    "validating_emotions": (0.3610, 0.5546, 0.5390, 0.5481),
    "encouraging_elaboration": (0.6768, 0.6710, 0.7305, 0.7698),
    "demonstrating_understanding": (0.4156, 0.4010, 0.4037, 0.5245),
    "advice_giving": (0.6487, 0.6884, 0.6045, 0.7372),
    "self_oriented": (0.6717, 0.7759, 0.7386, 0.7204),
    "dismissing_emotions": (0.4356, 0.3721, 0.4106, 0.3998),
}


@pytest.fixture
def calibrate(cli, tmp_path):
    world = World()
    labels = write_csv(tmp_path / "labels.csv", world.labels())
    for name, scores in {"good": world.rate(0.9), "constant": [4] * 100}.items():
        write_csv(tmp_path / f"{name}.csv", world.rows(name, scores))

    def calibrate(judges, *flags):
        tables = (tmp_path / f"{name}.csv" for name in judges.split())
        return cli("calibrate", *tables, "--human", labels, "--out", tmp_path / "out", *flags)

    return calibrate


@pytest.mark.parametrize(
    ("judges", "policy", "code", "words"),
    [
        ("good", "recorded", 0, "looser than the default: it does not require pad"),
        ("good", "default", 3, "--policy recorded"),
        ("good", "strict", 3, "The strict policy requires `pad`"),
        ("good constant", "default", 1, "the same score, 4"),
        ("constant", "recorded", 1, "constant on interaction_quality: rejected"),
    ],
)
def test_exit_code_and_findings(calibrate, judges, policy, code, words):
    result = calibrate(judges, "--policy", policy)
    assert result.code == code
    assert words in result.out


def test_json_is_the_certificate(calibrate, tmp_path):
    printed = calibrate("constant", "--json").json
    assert printed == json.loads((tmp_path / "out" / "certificate.json").read_text())
    (result,) = printed["results"]
    assert (result["verdict"], result["checks"]["alignment"]["outcome"]) == ("rejected", "fail")
    for undefined in (result["statistics"]["kendall"], result["statistics"]["repeat_alpha"]):
        assert undefined["value"] is undefined["low"] is undefined["high"] is None
        assert undefined["reason"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--scale 5:1", "is not MIN:MAX"),
        ("--scale 1:5 --rubric social-simulation", "not both"),
        ("--policy recoded", "Did you mean 'recorded'?"),
        ("--claim all", "'these_scenarios'"),
        ("--human absent.csv", "absent.csv"),
    ],
)
def test_bad_usage_is_one_message(calibrate, flags, words):
    result = calibrate("good", *flags.split())
    assert (result.code, result.out) == (2, "")
    assert words in result.err


def test_the_empathy_study_is_reproduced(cli, public_data, tmp_path):
    folder = public_data / "ratings/empathy/annotations/lend_an_ear"
    judges = [f"{name}_ratings" for name in ("gpt", "claude", "gemini")]
    experts = [f"--human={folder}/expert{n}_ratings.csv" for n in (1, 2, 3)]
    tables = [folder / f"{judge}.csv" for judge in judges]
    results = cli("calibrate", *tables, *experts, "--out", tmp_path, "--json").json["results"]
    assert len(results) == 18
    for result in results:
        alpha, *correlations = EMPATHY[result["metric"]]
        found = [result["statistics"][name]["value"] for name in ("human_alpha", "pearson")]
        assert found == pytest.approx(
            [alpha, correlations[judges.index(result["judge"])]], abs=5e-5
        )
