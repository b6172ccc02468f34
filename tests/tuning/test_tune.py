"""`tune` from end to end, and that nothing it learned from can certify."""

import csv
import json
import shlex
import shutil
from types import SimpleNamespace

import pytest

import judgekit
from benchmarks import tuning_leaks
from judgekit.calibration.inputs.labels import gather_labels
from judgekit.calibration.inputs.sides import AS_NAMED
from judgekit.errors import BudgetError, InputError, JudgeError
from judgekit.extras import EXTRAS
from judgekit.files.writing import write_json, write_json_lines
from judgekit.judges.load import load_judge, own_settings
from judgekit.labelling.assignments import draw
from judgekit.leaderboard.standings import rank
from judgekit.metrics.rubric import Rubric
from judgekit.ratings.read import as_tables
from judgekit.ratings.rows import Rating
from judgekit.runs.executor import dry_run
from judgekit.summary.labels import drawn_labels
from judgekit.testing import ScriptedJudge
from judgekit.trajectory.scenario import Scenario
from judgekit.tuning.lessons import read_lessons
from judgekit.tuning.split import split
from tests.support.boards import save
from tests.support.chats import RUBRIC, chats, small_talk, warmth
from tests.support.llm_server import LLMServer, answering, error, prompt_of, verdict
from tests.support.tiny_encoder import save_encoder
from tests.support.tiny_models import save_t5

CHATS = chats()
WARMTH = {"rubric": RUBRIC, "metrics": ["warmth"]}
ALIGNED = tuning_leaks.POLICY


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    return str(save_encoder(tmp_path_factory.mktemp("encoder")))


@pytest.fixture(scope="module")
def built(tmp_path_factory, encoder):
    folder = tmp_path_factory.mktemp("tuned")
    write_json_lines(labels := folder / "labels.jsonl", warmth(CHATS))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUDGEKIT_CACHE", str(tmp_path_factory.mktemp("cache")))
        out = folder / "judge.yaml"
        return judgekit.tune(CHATS, human=labels, out=out, encoder=encoder, **WARMTH)


@pytest.fixture
def tuned(built, tmp_path):
    """A fitted judge for warmth, moved with its labels to another folder."""
    folder = shutil.copytree(built.path.parent, tmp_path / "moved")
    judge, labels = folder / "judge.yaml", folder / "labels.jsonl"
    learned = set(own_settings(load_judge(judge)).learned_from.scenarios)
    held = {one.scenario_id for one in CHATS} - learned
    return SimpleNamespace(judge=judge, labels=labels, learned=learned, held=held, found=built)


@pytest.fixture
def without_local(monkeypatch):
    monkeypatch.setitem(EXTRAS, "local", {"no_such_module": "no-such-module"})


def certified(scores, labels, out, **options):
    [result] = judgekit.calibrate(scores, human=labels, out=out, policy=ALIGNED, **options).results
    return result


def hosted(server):
    price = {"input": 1, "output": 1}
    return {"model": "openai/test", "api_base": server.url, "price": price, "logprobs": False}


def test_calibrate_gives_the_held_out_figures_and_counts_no_second_attempt(tuned, tmp_path):
    run = judgekit.score(CHATS, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    result, [shown] = certified(run, tuned.labels, tmp_path / "c"), tuned.found.results
    assert (len(tuned.learned), set(result.scenarios)) == (30, tuned.held)
    assert result.statistics["pearson"] == shown.after
    assert (result.verdict, result.attempts, shown.attempts) == ("trusted", 1, 1)
    assert shown.before is None
    assert shown.doubling.value is not None


def test_noise_is_not_trusted(encoder, tmp_path):
    studies = (tuning_leaks.study("warmth", n, tmp_path / str(n), encoder) for n in range(7))
    assert [trusted for trusted, _ in studies] == [False] * 7


def test_new_names_do_not_bring_learned_trajectories_back(tuned, tmp_path):
    renamed = [
        one.model_copy(
            update={
                "id": f"new-{one.id}",
                "system": "others",
                "scenario": Scenario(id=f"new-{one.scenario_id}", description="Retold."),
                "events": tuple(x.model_copy(update={"text": f"{x.text} "}) for x in one.events),
            }
        )
        for one in CHATS
    ]
    run = judgekit.score(renamed, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    result = certified(run, warmth(renamed), tmp_path / "c")
    assert set(result.scenarios) == {f"new-{name}" for name in tuned.held}


def test_a_new_trajectory_of_a_learned_scenario_cannot_certify(tuned, tmp_path):
    later = [
        one.model_copy(update={"scenario": Scenario(id=name)})
        for one, name in zip(chats(30, seed=1), sorted(tuned.learned), strict=True)
    ]
    run = judgekit.score(later, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    assert {row.tuned_on for row in run.ratings()} == {"scenario"}
    with pytest.raises(InputError, match="tuned on"):
        certified(run, warmth(later), tmp_path / "c")


def test_a_moved_project_is_still_probed_and_a_second_tune_spoils_no_run(tuned, encoder, tmp_path):
    home, policy = tuned.judge.parent, tmp_path / "policy.json"
    write_json(policy, {"name": "p", "require": ["alignment", "reformat"]})
    judgekit.score(CHATS, judge=tuned.judge, out=home / "runs" / "first", **WARMTH)
    judgekit.tune(CHATS, human=warmth(CHATS), out=tuned.judge, encoder=encoder, seed=1, **WARMTH)
    home = home.rename(tmp_path / "elsewhere")
    given = {"human": home / "labels.jsonl", "out": tmp_path / "c", "policy": policy}
    [result] = judgekit.calibrate(home / "runs" / "first", **given).results
    assert (result.checks["reformat"].outcome, set(result.scenarios)) == ("pass", tuned.held)


def test_an_imitator_inherits_what_its_teacher_learned(tuned, encoder, tmp_path):
    teacher = judgekit.score(chats(24, seed=1), judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    found = judgekit.tune(teacher, human=teacher, out=tmp_path / "small.yaml", encoder=encoder)
    assert set(own_settings(load_judge(found)).learned_from.scenarios) > tuned.learned


@pytest.mark.parametrize("marked", [True, False])
def test_an_exported_table_keeps_what_was_learned_out(marked, tuned, tmp_path):
    """By its column, or else by the ledger beside the labels."""
    run = judgekit.score(CHATS, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    columns = ["trajectory", "scenario", "metric", "score", *["tuned_on"] * marked]
    with (table := tmp_path / "export.csv").open("w", newline="") as file:
        rows = ([getattr(row, name) for name in columns] for row in run.ratings())
        csv.writer(file).writerows([columns, *rows])
    labels = warmth(CHATS) if marked else tuned.labels
    assert set(certified(table, labels, tmp_path / "c", rubric=RUBRIC).scenarios) == tuned.held


def test_rounded_answers_are_the_same_attempt_and_others_a_new_one(tuned, tmp_path):
    run = judgekit.score(CHATS, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    tables = (
        [row.model_copy(update={"score": round(row.score, places)}) for row in run.ratings()]
        for places in (2, 0)
    )
    given = {"rubric": RUBRIC, "people": ["kim"]}
    assert [certified(x, tuned.labels, tmp_path / "c", **given).attempts for x in tables] == [1, 2]


def test_a_panel_keeps_out_what_a_member_learned(tuned, tmp_path):
    with LLMServer(verdict(3)) as server:
        write_json(panel := tmp_path / "p.json", {"members": ["moved/judge.yaml", hosted(server)]})
        run = judgekit.score(CHATS, judge=panel, out=tmp_path / "run", **WARMTH)
    assert set(certified(run, tuned.labels, tmp_path / "c").scenarios) == tuned.held


def test_a_fitted_model_is_refused_without_its_record(tuned):
    with pytest.raises(InputError, match="learned_from"):
        load_judge(f"fitted/{next(tuned.judge.parent.glob('*.safetensors'))}")


def test_learned_labels_correct_no_score(tuned, tmp_path):
    run = judgekit.score(CHATS, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    certificate = judgekit.calibrate(run, human=tuned.labels, out=tmp_path / "c", policy=ALIGNED)
    [labels] = drawn_labels(run, certificate).labels.values()
    assert {row.scenario for row in labels} == tuned.held
    [mean] = judgekit.summarize(run, certificate=certificate).scores
    assert mean.corrected


@pytest.mark.parametrize("in_file", [True, False])
def test_another_seed_is_another_attempt(in_file, encoder, tmp_path):
    """A list of labels has no folder for a ledger, so the judge's file carries the count."""
    labels = warmth(CHATS)
    if in_file:
        write_json_lines(labels := tmp_path / "people" / "labels.jsonl", warmth(CHATS))
    given = {"human": labels, "out": tmp_path / "judge.yaml", "encoder": encoder, **WARMTH}
    tunings = [judgekit.tune(CHATS, seed=seed, **given) for seed in (0, 1, 1)]
    assert [one.results[0].attempts for one in tunings] == [1, 2, 2]
    run = judgekit.score(CHATS, judge=tunings[-1], out=tmp_path / "run", **WARMTH)
    result = certified(run, labels, tmp_path / "c")
    proven = result.checks["alignment"].estimates["proven_ceiling_margin"]
    assert (result.attempts, proven.confidence_level) == (2, pytest.approx(1 - 0.05 / 6))


def test_a_judge_tuned_twice_remembers_both_times(tuned, encoder, tmp_path):
    more, out = [*CHATS, *chats(20, seed=1)], tmp_path / "second" / "again.yaml"
    given = {"human": warmth(more), "encoder": encoder, "seed": 5, **WARMTH}
    judgekit.tune(more, judge=tuned.judge, out=out, **given)
    learned = set(own_settings(load_judge(out)).learned_from.scenarios)
    assert learned > tuned.learned
    shutil.rmtree(tuned.judge.parent)  # The new file's folder holds all that it needs.
    run = judgekit.score(more, judge=out, out=tmp_path / "run", **WARMTH)
    assert learned.isdisjoint(certified(run, warmth(more), tmp_path / "c").scenarios)


def test_copies_under_other_names_are_not_held_out(no_model_is_loaded, tmp_path):
    copies = [
        one.model_copy(update={"events": CHATS[number % 2].events})
        for number, one in enumerate(CHATS)
    ]
    with pytest.raises(InputError, match="same text"):
        judgekit.tune(copies, human=warmth(CHATS), out=tmp_path / "judge.yaml", **WARMTH)


def test_a_tuned_judge_is_probed_and_runs_a_board(tuned, tmp_path):
    write_json(tmp_path / "policy.json", {"name": "p", "require": ["alignment", "reformat"]})
    run = judgekit.score(CHATS, judge=tuned.judge, out=tmp_path / "run", **WARMTH)
    [result] = judgekit.calibrate(
        run, human=tuned.labels, out=tmp_path / "c", policy=tmp_path / "policy.json"
    ).results
    assert (result.checks["reformat"].outcome, result.verdict) == ("pass", "trusted")
    known = [one for one in CHATS if one.scenario_id in tuned.learned]
    entry = [one.model_copy(update={"system": "entrant"}) for one in (*known, *chats(12, seed=2))]
    write_json_lines(tmp_path / "again.jsonl", [x | {"system": "entrant"} for x in warmth(known)])
    write_json(tmp_path / "scenarios.json", [{"id": one.scenario_id} for one in entry])
    board = {"run": "run", "certificate": "c", "scenarios": "scenarios.json", "episodes": 1}
    write_json(tmp_path / "board.yaml", board | {"policy": "policy.json", "labels": "again.jsonl"})
    assert judgekit.gate(entry, board=tmp_path / "board.yaml").admitted
    [entered] = rank([tmp_path / "board.yaml"]).metrics[0].entries
    assert (entered.label_sources, entered.corrected) == (("human",), False)


@pytest.mark.parametrize("metric", ["warmth", "small_talk"])
def test_nobody_is_asked_to_label_what_was_learned(metric, encoder, tmp_path):
    few, asked = CHATS[:24], {"rubric": RUBRIC, "metrics": [metric]}
    labels = {"warmth": warmth, "small_talk": small_talk}[metric](few)
    found = judgekit.tune(few, human=labels, out=tmp_path / "j.yaml", encoder=encoder, **asked)
    run = judgekit.score(few, judge=found, out=tmp_path / "run", **asked)
    sample = draw(run)
    drawn = {one.trajectory for one in (*sample.items, *sample.units)}
    assert drawn == {row.trajectory for row in run.ratings() if not row.tuned_on}


def test_a_checklist_with_placeholders_and_names_is_tuned_and_probed(encoder, tmp_path):
    criteria = [
        {"name": "idle", "question": "Does {agent} talk about the weather?"},
        {"name": "deal", "question": "Is it about Ana's deal?", "expect": "no"},
    ]
    metric = {"name": "m", "scope": "utterance", "scale": {"min": 1, "max": 5}}
    rubric = Rubric.model_validate({"name": "r", "metrics": [metric | {"checklist": criteria}]})
    few = CHATS[:24]
    labels = [
        row | {"metric": "m", "criterion": name, "score": row["small_talk"] ^ flip}
        for row in small_talk(few)
        for flip, name in enumerate(("idle", "deal"))
    ]
    found = judgekit.tune(
        few, human=labels, rubric=rubric, out=tmp_path / "j.yaml", encoder=encoder
    )
    run = judgekit.score(few, judge=found, rubric=rubric, out=tmp_path / "run")
    write_json(
        policy := tmp_path / "policy.json", {"name": "p", "require": ["alignment", "rename"]}
    )
    results = judgekit.calibrate(run, human=labels, out=tmp_path / "c", policy=policy).results
    assert [one.statistics["pearson"].value > 0.9 for one in results] == [True, True]
    assert "fail" not in {one.checks["rename"].outcome for one in results}
    probed = (tmp_path / "c" / "probes.jsonl").read_text().splitlines()
    assert {json.loads(line)["status"] for line in probed} == {"ok"}


def test_a_run_supplies_the_rubric_and_a_judge_that_is_then_beaten(cli, encoder, tmp_path):
    write_json_lines(labels := tmp_path / "labels.jsonl", warmth(CHATS))
    run, out = tmp_path / "run", tmp_path / "judge.yaml"
    with LLMServer(lambda body: verdict(2 + len(prompt_of(body)) % 2)) as server:
        judgekit.score(CHATS, judge=hosted(server), out=run, **WARMTH)
        assert (
            "judgekit tune" in cli("calibrate", run, "--human", labels, "--out", tmp_path / "c").out
        )
        done = cli("tune", run, "--human", labels, "--out", out, "--encoder", encoder, "--json")
    [result] = done.json["results"]
    assert result["before"]["high"] < result["after"]["low"]
    assert (result["gain"]["low"] > 0, result["attempts"]) == (True, 2)
    assert own_settings(load_judge(out)).tuned[0].fitted


def test_the_printed_commands_certify_on_a_runs_own_labels(cli, encoder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = judgekit.score(CHATS, judge="rules", out="first", **WARMTH)
    rows = (
        Rating(trajectory=x["trajectory"], rater="kim", metric="warmth", score=float(x["warmth"]))
        for x in warmth(CHATS)
    )
    save(run.path / "labels" / "kim.jsonl", rows)
    printed = cli("tune", "first", "--out", "judge.yaml", "--encoder", encoder).out
    scoring, calibrating = (shlex.split(line)[1:] for line in printed.splitlines()[-2:])
    assert cli(*scoring).code == 0
    [result] = cli(*calibrating, "--policy", "recorded", "--json").json["results"]
    assert (result["counts"]["items"], result["attempts"]) == (30, 1)
    assert result["checks"]["alignment"]["outcome"] == "pass"


def test_a_judge_that_nothing_beats_is_kept(without_local, tmp_path):
    def right(body):
        return verdict(1 + prompt_of(body).count("lovely weather"))

    with LLMServer(right) as server:
        given = {"human": warmth(CHATS), "judge": hosted(server), **WARMTH}
        found = judgekit.tune(CHATS, out=tmp_path / "judge.yaml", **given)
    [result], metric = found.results, RUBRIC.metric("warmth")
    assert (result.chosen, result.gain.value, len(server.requests)) == ("untuned", 0, 60)
    assert load_judge(found).fingerprint(metric) == load_judge(hosted(server)).fingerprint(metric)
    assert any("no-such-module" in note for note in found.notes)


@pytest.mark.parametrize("members", [1, 2], ids=["local", "panel"])
def test_a_local_judge_or_a_panel_is_tuned_scored_and_certified(members, encoder, tmp_path):
    models = [f"local/{save_t5(tmp_path / f'm{seed}', seed=seed)}" for seed in range(members)]
    judge, some = models[0] if members == 1 else {"members": models}, CHATS[:24]
    given = {"human": warmth(some), "judge": judge, "encoder": encoder, **WARMTH}
    found = judgekit.tune(some, out=tmp_path / "j.yaml", **given)
    run = judgekit.score(some, judge=tmp_path / "j.yaml", out=tmp_path / "run", **WARMTH)
    result = certified(run, warmth(some), tmp_path / "certificate")
    assert result.statistics["pearson"].value == pytest.approx(found.results[0].after.value)
    assert sum(not row.tuned_on for row in run.ratings()) == found.results[0].held_out_items < 24


def test_a_judge_that_is_down_is_not_replaced(encoder, tmp_path):
    with LLMServer(error(500, "down")) as server:
        given = {"human": warmth(CHATS[:24]), "judge": hosted(server) | {"retries": 0}, **WARMTH}
        with pytest.raises(JudgeError, match="down"):
            judgekit.tune(CHATS[:24], out=tmp_path / "judge.yaml", encoder=encoder, **given)
    assert not (tmp_path / "judge.yaml").exists()


def test_a_judge_that_cannot_answer_gives_way_entirely(encoder, tmp_path):
    given = {"human": small_talk(CHATS[:20]), "rubric": RUBRIC, "encoder": encoder}
    [result] = judgekit.tune(CHATS[:20], judge="rules", out=tmp_path / "j.yaml", **given).results
    assert (result.chosen, result.held_out_items, result.before.value) == ("fitted model", 40, None)
    assert result.alignment.needed == 110  # The policy takes 300 labels, and each item has two.


@pytest.mark.parametrize(("judge", "named"), [("rules", None), (None, None), (None, "my/encoder")])
def test_a_dry_run_names_the_encoder(judge, named, tmp_path):
    pytest.importorskip("torch")
    given = {"human": small_talk(CHATS[:20]), "rubric": RUBRIC, "out": tmp_path / "j.yaml"}
    forecast = dry_run(judgekit.tune, CHATS[:20], judge=judge, encoder=named, **given)
    assert (named or "sentence-transformers/all-MiniLM-L6-v2") in " ".join(forecast.notes)


def test_a_dry_run_sends_nothing_and_a_budget_holds(without_local, cli, tmp_path):
    write_json_lines(labels := tmp_path / "labels.jsonl", warmth(CHATS))
    write_json(rubric := tmp_path / "rubric.json", RUBRIC.model_dump(mode="json"))
    out = tmp_path / "judge.yaml"
    with LLMServer(lambda body: verdict(2 + len(prompt_of(body)) % 2)) as server:
        given = {"human": labels, "judge": hosted(server), "out": out, **WARMTH}
        assert dry_run(judgekit.tune, CHATS, **given).cost.calls > 60
        assert (server.requests, out.exists()) == ([], False)
        with pytest.raises(BudgetError):
            judgekit.tune(CHATS, budget=0.005, **given)
        write_json(judge := tmp_path / "hosted.json", hosted(server))
        flags = "--human", labels, "--rubric", rubric, "--judge", judge, "--out", out, "--json"
        before = len(server.requests)
        done = cli("tune", save(tmp_path / "chats.jsonl", CHATS), *flags, "--budget", 0.03)
    assert done.code == 0
    assert done.json["spent"]["usd"] <= 0.03
    assert done.json["spent"]["calls"] == len(server.requests) - before
    assert any("budget" in note for note in done.json["notes"])


def test_a_judge_may_be_imitated_but_certifies_nothing(encoder, tmp_path):
    asked = {"rubric": RUBRIC, "metrics": ["small_talk"]}
    with LLMServer(answering(lambda line: "yes" if "weather" in line else "no")) as server:
        teacher = judgekit.score(CHATS, judge=hosted(server), out=tmp_path / "teacher", **asked)
    found = judgekit.tune(teacher, human=teacher, out=tmp_path / "small.yaml", encoder=encoder)
    assert (found.results[0].chosen, found.results[0].after.value > 0.9) == ("fitted model", True)
    run = judgekit.score(CHATS, judge=found, out=tmp_path / "run", **asked)
    result = certified(run, teacher.path / "units.jsonl", tmp_path / "c")
    assert (result.verdict, result.checks["labels"].outcome) == (
        "insufficient_evidence",
        "inconclusive",
    )

    # Beside people's labels, only those are held out.
    people, out = small_talk(CHATS[:20]), tmp_path / "both.yaml"
    both = judgekit.tune(teacher, human=[teacher, people], out=out, encoder=encoder)
    assert (both.learned_scenarios, both.held_out_scenarios) == (50, 10)


@pytest.mark.parametrize(
    ("labels", "cause"),
    [
        (warmth(CHATS[:8]), "it takes 10"),
        ([row | {"warmth": 3} for row in warmth(CHATS)], "every label to learn from is 3"),
        ([{"trajectory": one.id, "metric": "wit", "score": 2} for one in CHATS], "wit"),
        ([{"trajectory": one.id, "small_talk": 1} for one in CHATS], "Label the units"),
        (None, "--human"),
    ],
)
def test_labels_that_teach_nothing_are_refused(labels, cause, no_model_is_loaded, tmp_path):
    with pytest.raises(InputError, match=cause):
        judgekit.tune(CHATS, human=labels, rubric=RUBRIC, out=tmp_path / "out" / "judge.yaml")
    assert not (tmp_path / "out").exists()


def test_a_question_on_one_side_only_is_said_to_be_not_tuned(without_local, tmp_path):
    labels = [
        {"trajectory": row["trajectory"], "metric": metric, "score": row["warmth"]}
        for row in warmth(CHATS[:24])
        for metric in ("warmth", "wit")
    ]
    with LLMServer(verdict(3)) as server:
        given = {"human": labels, "rubric": RUBRIC, "judge": hosted(server)}
        found = judgekit.tune(CHATS[:24], out=tmp_path / "judge.yaml", **given)
    assert [one.metric for one in found.results] == ["warmth"]
    for name in ("small_talk", "wit"):
        assert any("Not tuned" in note and name in note for note in found.notes)
    assert not any("calibrated" in note for note in found.notes)


def test_what_cannot_work_is_refused_before_any_work(without_local, tmp_path):
    given = {"human": warmth(CHATS), **WARMTH}
    with pytest.raises(JudgeError, match="no-such-module"):
        judgekit.tune(CHATS, out=tmp_path / "judge.yaml", **given)
    with pytest.raises(InputError, match="Python object"):
        judgekit.tune(CHATS, out=tmp_path / "judge.yaml", judge=ScriptedJudge(), **given)
    with pytest.raises(InputError, match=r"\.yaml"):
        judgekit.tune(CHATS, out=tmp_path / "judge", **given)
    (mine := tmp_path / "mine.yaml").write_text("model: rules\n")
    with pytest.raises(InputError, match="--force"):
        judgekit.tune(CHATS, out=mine, **given)
    with judgekit.force(), pytest.raises(InputError, match="an input"):
        judgekit.tune(CHATS, out=mine, judge=mine, **given)
    assert mine.read_text() == "model: rules\n"


@pytest.mark.parametrize(("count", "held"), [(24, 12), (45, 30), (100, 50), (140, 60), (220, 66)])
def test_enough_is_held_out_to_certify_where_that_can_be(count, held, tmp_path):
    made = chats(count, 1)
    human = gather_labels([], as_tables(warmth(made), "human"))
    labelled = read_lessons(made, RUBRIC.only(["warmth"]), human, AS_NAMED, tmp_path, [])
    assert len(split(*labelled, made, 0, [], []).held_out) == held
