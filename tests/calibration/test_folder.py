import shutil

import pytest

from judgekit.calibration.calibrate import calibrate
from judgekit.calibration.certificate import open_calibration
from judgekit.errors import InputError
from judgekit.runs.score import score
from tests.support.ratings import write_csv
from tests.support.scripted import FunctionJudge, rubric, said, trajectory


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    episodes = [trajectory(f"t{i}", str(i % 5 + 1), scenario={"id": f"s{i}"}) for i in range(12)]
    run = score(episodes, judge=FunctionJudge(said), out=folder / "run", rubric=rubric())
    metric = run.rubric.metrics[0].name
    rows = [{"trajectory": f"t{i}", "metric": metric, "score": i % 5 + 1} for i in range(2, 14)]
    labels = write_csv(tmp_path / "ana.csv", rows)
    calibrate(run, human=labels, out=folder / "out", policy="recorded")
    return folder


def test_the_joined_rows_and_the_run_move_with_the_folder(project, tmp_path):
    moved = project.rename(tmp_path / "moved")
    folder = open_calibration(moved / "out")
    (run,) = folder.runs()
    assert folder.scores() == run.ratings()
    assert [row.scenario for row in folder.labels()] == [f"s{i}" for i in range(2, 12)]
    shutil.rmtree(moved / "run")
    assert (folder.runs(), len(folder.scores())) == ([], 12)


def test_a_certificate_alone_opens_and_anything_else_is_refused(project):
    shutil.rmtree(project / "out" / "joined")
    folder = open_calibration(project / "out")
    assert folder.certificate.results[0].counts["items"] == 10
    assert folder.scores() == folder.labels() == folder.runs() == []
    with pytest.raises(InputError, match=r"certificate\.json"):
        open_calibration(project)
