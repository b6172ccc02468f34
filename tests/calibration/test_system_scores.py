import numpy as np
import pytest

from judgekit import write_report
from judgekit.calibration.certificate import open_calibration
from tests.support.ratings import World, write_csv


@pytest.fixture
def calibrate(cli, tmp_path):
    """Three systems of one quality. The judge favours one, and scores the unlabelled one `new`."""
    world = World(items=400, scenario_count=100)

    def calibrate(new=3.0, failed=0, **fields):
        scores, labels = world.rows("j", [new] * 50, system="new"), []
        for system, bias in (("fair", 0), ("liked", 0.8)):
            judged = [*["?"] * failed, *np.maximum(world.rate(0.9, bias), 2)[failed:]]
            scores += world.rows("j", judged, system=system)
            labels += world.rows("p", world.rate(0.9), system=system, **fields)[:80]
        result = cli(
            *("calibrate", write_csv(tmp_path / "scores.csv", scores), "--out", tmp_path / "out"),
            *("--human", write_csv(tmp_path / "labels.csv", labels), "--policy", "recorded"),
        )
        (found,) = open_calibration(tmp_path / "out").certificate.results
        return " ".join(result.out.split()), {each.system: each for each in found.systems}

    return calibrate


def test_each_system_is_corrected_with_its_own_labels(calibrate):
    out, systems = calibrate()
    fair, liked = systems["fair"], systems["liked"]
    assert liked.judge_score.low > fair.judge_score.high
    assert liked.human_scale_score.value == pytest.approx(fair.human_scale_score.value, abs=0.2)
    assert "Corrected score" in out
    assert str(liked.human_scale_score) in out
    assert "new: the system has no labels" in out
    assert "not the scale of people" not in out
    assert not any(each.outside_labelled_range for each in systems.values())


def test_a_models_labels_are_not_called_human(calibrate, tmp_path):
    out, systems = calibrate(source="model")
    files = (write_report(tmp_path / "out", out=tmp_path / f"r.{x}") for x in ("html", "md", "tex"))
    texts = [out, *(file.read_text("utf-8") for file in files)]
    assert all("With model labels, that is not the scale of people." in text for text in texts)
    [row] = (line for line in texts[-1].splitlines() if "liked &" in line)
    assert str(systems["liked"].human_scale_score) in row


def test_scores_outside_the_labelled_range_are_flagged(calibrate):
    out, systems = calibrate(new=1.0)
    assert [name for name, each in systems.items() if each.outside_labelled_range] == ["new"]
    assert "Scores of new lie outside the range" in out


def test_failures_withhold_the_corrected_mean_too(calibrate):
    _, systems = calibrate(failed=40)
    assert "withheld" in systems["fair"].human_scale_score.reason
