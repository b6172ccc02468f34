import pytest

from judgekit.files.writing import write_json_lines
from tests.support.gatherings import gatherings


@pytest.mark.parametrize(("scenarios", "is_said"), [(1, True), (10, False)])
def test_score_says_whether_labels_could_certify_it(cli, tmp_path, scenarios, is_said):
    episodes = (
        one.to_json() | {"scenario": one.to_json()["scenario"] | {"id": f"s{n % scenarios}"}}
        for n, one in enumerate(gatherings(10))
    )
    write_json_lines(file := tmp_path / "episodes.jsonl", episodes)
    flags = "--judge", "rules", "--metric", "location_adherence", "--out", tmp_path / "run"
    out = " ".join(cli("score", file, *flags).out.split())
    assert "judgekit label" in out
    assert ("Trust takes 10 scenarios, and this run has 1." in out) == is_said
