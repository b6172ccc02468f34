import json
import re
import shlex
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

import judgekit
from fixtures.town.episodes import generate
from judgekit.errors import InputError
from judgekit.files.writing import SEALS, write_json
from judgekit.files.yaml import read_document
from judgekit.judges.load import load_judge
from judgekit.leaderboard.board import BoardFile
from judgekit.metrics.rubric import load_rubric
from judgekit.trajectory.binding import load_scenarios
from tests.support.boards import labels_of, save, submission
from tests.support.llm_server import LLMServer, answering, verdict

READERS = {
    "rubric.yaml": load_rubric,
    "scenarios.yaml": load_scenarios,
    "judge.yaml": load_judge,
    "board.yaml": lambda file: read_document(file).validate(BoardFile),
}
# A comment that starts as a field or a list item does.
OPTION = re.compile(r"^( *)# (?!yaml-language-server)(?=- |\w+: )", re.MULTILINE)


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def contents():
    return {path: path.is_file() and path.read_bytes() for path in Path().rglob("*")}


def edit(name, old, new):
    text = Path(name).read_text()
    assert old in text
    Path(name).write_text(text.replace(old, new))


def test_it_says_what_it_wrote_and_what_to_run(cli):
    said = cli("init", "my study", "--json").json
    written = {str(path) for path in Path().rglob("[!.]*") if path.is_file()}
    assert {*said["files"], *said["schemas"]} == written
    assert len(written) == 11
    assert shlex.split(said["commands"][0]) == ["cd", str(Path("my study").absolute())]
    result = cli("init")
    assert result.code == 0
    assert re.findall(r"^  (.+)", result.out, re.MULTILINE) == said["commands"][1:]


@pytest.mark.parametrize("name", READERS)
def test_each_option_is_valid_uncommented_alone_and_with_all_others(name):
    judgekit.init()
    file, text = Path(name), Path(name).read_text()
    schema = re.match(r"# yaml-language-server: \$schema=(.+)", text)[1]
    validator = Draft7Validator(json.loads(Path(schema).read_text()))
    alone = [text[: one.start()] + one[1] + text[one.end() :] for one in OPTION.finditer(text)]
    assert len(alone) >= 4
    seen = set()
    for variant in [text, *alone, OPTION.sub(r"\1", text)]:
        file.write_text(variant)
        READERS[name](file)
        validator.validate(data := read_document(file).data)
        seen.add(json.dumps(data))
    assert len(seen) == len(alone) + 2


@pytest.mark.parametrize("name", [*READERS, "schemas/policy.schema.json"])
def test_a_file_in_the_way_stops_everything(cli, name):
    write_json(name, "mine")
    before = contents()
    result = cli("init")
    assert result.code == 2
    assert name in result.err
    assert contents() == before


def test_a_dangling_link_is_in_the_way():
    Path("judge.yaml").symlink_to("elsewhere.yaml")
    with pytest.raises(InputError, match=r"judge\.yaml"):
        judgekit.init()
    assert list(Path().iterdir()) == [Path("judge.yaml")]


@pytest.mark.parametrize(("file", "folder"), [("schemas", "."), ("notes", "notes/study")])
def test_a_file_where_a_folder_belongs_leaves_nothing_behind(file, folder):
    Path(file).write_text("mine")
    with pytest.raises(InputError, match=f"{file}/.*: cannot be written"):
        judgekit.init(folder)
    assert contents() == {Path(file): b"mine"}


def test_schemas_come_alone_and_a_refresh_touches_nothing_else(cli):
    assert cli("init", "--schemas-only").code == 0
    assert list(Path().iterdir()) == [Path("schemas")]
    judgekit.init()
    edit("judge.yaml", "model: rules", "model: openai/mine")
    fresh = contents()
    Path("schemas", SEALS).unlink()  # As the first release left them.
    edit("schemas/judge.schema.json", "top_p", "an_old_field")
    Path("schemas/board.schema.json").unlink()
    assert cli("init", "--schemas-only", "--json").json["files"] == []
    assert all(contents()[path] == fresh[path] for path in fresh if path.name != SEALS)


def test_a_refresh_keeps_a_schema_that_judgekit_did_not_write():
    write_json("schemas/policy.schema.json", {"type": "object"})
    before = contents()
    with pytest.raises(InputError, match=r"schemas/policy.*would be lost"):
        judgekit.init(schemas_only=True)
    assert contents() == before


def test_the_files_score_a_party_as_they_are(cli):
    judgekit.init()
    evening = {"kind": "act", "start": "2024-06-14T17:00", "end": "2024-06-14T19:00"}
    places = {"Ana": "Town:Cafe", "Bo": "Town:Park"}
    events = [evening | {"actor": who, "location": place} for who, place in places.items()]
    write_json("party.json", {"id": "party-1", "events": events})
    run = judgekit.score(
        "party.json", scenario="scenarios.yaml", rubric="rubric.yaml", judge="judge.yaml", out="run"
    )
    scores = {row.metric: row.score for row in run.ratings()}
    assert scores == {"location_adherence": 3, "temporal_adherence": 3}


@pytest.fixture
def step(cli):
    """Runs a command that `init` printed, with any further flags."""
    commands = {line.split()[1]: line for line in judgekit.init().commands}

    def run(name, *more):
        return cli(*shlex.split(commands[name])[1:], *more)

    return run


def bring_own(scenarios):
    """The user's part: scenarios, trajectories, labels and a submission."""
    episodes = list(generate(scenarios=scenarios))
    own = {one.scenario_id: one.scenario.model_dump(mode="json") for one in episodes}
    write_json("scenarios.yaml", list(own.values()))
    save(Path("TRAJECTORIES"), episodes)
    save(Path("SUBMISSION"), submission(scenarios=scenarios))
    # The town's labels are constructed. Here they play the part of a rater's.
    labels = [row.model_copy(update={"source": "human"}) for row in labels_of(episodes)]
    return save(Path("labels.jsonl"), labels)


def test_the_printed_commands_lead_to_a_leaderboard_under_the_default_policy(step):
    labels = bring_own(80)  # The injection probe needs many low scorers to pass.
    assert step("show").code == 0
    early = step("gate")
    assert early.code == 2
    assert re.search(r"board.yaml, line 8: run: .*`judgekit score`", early.err)
    assert step("score").code == 0
    early = step("gate")
    assert early.code == 2
    assert re.search("certificate: .*`judgekit calibrate`", early.err)
    assert step("label", "--export", "sheet.csv").code == 0
    calibrated = step("calibrate", "--human", labels, "--person", "planted-faults")
    assert calibrated.code == 0, calibrated.out
    Path("board.yaml").write_text(OPTION.sub(r"\1", Path("board.yaml").read_text()))
    assert step("gate", "--json").json["admitted"]
    assert "steady" in step("leaderboard").out


def use_model(server):
    edit("judge.yaml", "model: rules", "model: openai/mine")
    edit("judge.yaml", "# api_base: http://127.0.0.1:8000/v1", f"api_base: {server.url}")


def test_two_edits_have_a_model_answer_the_checklist(step):
    bring_own(1)
    with LLMServer(answering(lambda _: "no")) as server:
        use_model(server)
        assert step("score").code == 0
    assert {request["model"] for request in server.requests} == {"mine"}
    asked = [row for row in judgekit.open_run("run").units() if row.criterion == "suits_place"]
    assert {row.missed for row in asked} == {True}


def test_a_constant_model_is_kept_off_the_board(step):
    labels = bring_own(12)
    whole_runs = Path(__file__).parents[1] / "support" / "whole-runs.yaml"
    Path("rubric.yaml").write_text(whole_runs.read_text())
    with LLMServer(verdict(4)) as server:
        use_model(server)
        metrics = "--metric", "location_adherence", "--metric", "temporal_adherence"
        assert step("score", *metrics).code == 0
        assert step("calibrate", "--human", labels, "--probe-size", 0).code == 1
        reasons = step("gate", "--json").json["reasons"]
    assert {reason["code"] for reason in reasons} == {"certificate_untrusted"}


def test_the_next_commands_read_trajectories_as_the_draft_did(tmp_path):
    table = tmp_path / "chat.csv"
    table.write_text("Who said,Line\nAna,Hello\nBo,Hi\n")
    columns = {"actor": "Who said", "text": "Line"}
    commands = judgekit.init(tmp_path / "study", trajectories=table, columns=columns).commands
    reading = [
        shlex.split(one)[1] for one in commands if "actor=Who said,text=Line" in shlex.split(one)
    ]
    assert reading == ["show", "score", "gate"]
