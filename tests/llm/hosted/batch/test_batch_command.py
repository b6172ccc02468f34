import json
import signal
import subprocess
import sys
import time

import pytest

from tests.support.batch_servers import KEY
from tests.support.judging import WHOLE_RUNS

TRAJECTORIES = 40


@pytest.fixture
def command(server, tmp_path):
    events = [[{"kind": "say", "actor": "Ana", "text": f"Hi {n}"}] for n in range(TRAJECTORIES)]
    rows = [json.dumps({"id": f"t{n}", "events": one}) for n, one in enumerate(events)]
    (tmp_path / "runs.jsonl").write_text("\n".join(rows))
    judge = {"model": server.model, "api_base": server.url, "batch": True}
    (tmp_path / "judge.yaml").write_text(json.dumps(judge | {"price": {"input": 2, "output": 10}}))
    arguments = ["score", tmp_path / "runs.jsonl", "--judge", tmp_path / "judge.yaml"]
    arguments += ["--rubric", WHOLE_RUNS]
    return [*arguments, "--metric", "interaction_quality", "--out", tmp_path / "run"]


@pytest.mark.parametrize("moment", ["killed accepting", "killed waiting", "interrupted"])
def test_the_same_command_collects_the_batch_of_a_dead_process(
    server, command, cli, tmp_path, moment
):
    server.running = True
    server.faults = {"create" if moment == "killed accepting" else "poll": ["held"]}
    with subprocess.Popen(
        [sys.executable, "-m", "judgekit", *command], stderr=subprocess.PIPE, text=True
    ) as process:
        while not server.held.is_set() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGINT if moment == "interrupted" else signal.SIGKILL)
        said = " ".join(process.communicate()[1].split())
    assert server.sizes == [TRAJECTORIES], said
    [batch] = server.batches
    assert (f"the batch {batch}" in said and "billed" in said) == (moment != "killed accepting")

    server.running = False
    result = cli(*command)
    assert result.code == 0, result.err
    assert batch in result.err
    assert server.sizes == [TRAJECTORIES]
    rows = map(json.loads, (tmp_path / "run/ratings.jsonl").read_text().splitlines())
    assert [row["score"] for row in rows] == [4] * TRAJECTORIES
    files = [path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()]
    assert not any(KEY.encode() in data for data in [*files, said.encode(), result.err.encode()])
