"""The demo, with tiny random models in place of those that it downloads."""

import json
import shutil
from dataclasses import replace
from functools import partial

import pytest

from judgekit import tune
from judgekit.demo import CAVEAT, METRICS, demo
from judgekit.files.reading import bundled
from judgekit.judges.load import load_judge, own_settings
from judgekit.report.paper import sample_words
from tests.support.tiny_encoder import save_encoder
from tests.support.tiny_models import save_causal


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JUDGEKIT_CACHE", str(folder / "cache"))
        encoder = str(save_encoder(folder / "encoder"))
        patch.setattr("judgekit.demo.tune", partial(tune, encoder=encoder))
        untuned = {"model": f"local/{save_causal(folder / 'model')}", "name": "random"}
        patch.setattr("judgekit.demo.UNTUNED", untuned)
        patch.setattr("judgekit.calibration.probe_plan.DEFAULT_PROBE_SIZE", 30)
        yield demo(folder / "demo-output")


def untuned_in(results):
    [result] = (one for one in results if one.judge == "random")
    return result


def test_rules_is_trusted_and_the_labels_reject_a_random_model_unprobed(first):
    trusted = {(row.judge, row.metric) for row in first.summary.scores if row.calibrated}
    assert trusted == {("rules", metric) for metric in METRICS}
    untuned = untuned_in(first.certificate.results)
    assert untuned.verdict == "rejected"
    assert [untuned.checks[name].outcome for name in ("alignment", "pad")] == ["fail", "not_run"]


def test_both_models_meet_the_same_labels_of_scenarios_that_were_not_learned(first):
    learned = own_settings(load_judge(first.tuning.path)).learned_from.scenarios
    [fitted] = (one for one in first.certificate.results if one.judge == "fitted")
    assert len(learned) + len(fitted.scenarios) == len({*learned, *fitted.scenarios}) == 48
    assert fitted.scenarios == untuned_in(first.certificate.results).scenarios
    assert fitted.counts["items"] == 300
    assert not list(bundled("fixtures/demo").glob(".*"))


def test_it_shows_a_checklist_with_its_misses(first):
    section = next(first.describe())
    episodes = first.run.trajectories()
    [episode] = (one for one in episodes if f" {one.id} by {one.system}," in section.title)
    late = [
        name
        for name, fault in episode.metadata["faults"].items()
        if fault["astray"] or fault["minutes_late"]
    ]
    rows = {name: cells for name, *cells in section.blocks[0].rows}
    assert rows["on_time"][:2] == ["code", f"{4 - len(late)} of 4"]
    assert late[0] in rows["on_time"][2]


def test_it_fits_two_screens_with_its_terms_and_full_adds_each_check(first):
    brief, full = str(first), str(replace(first, full=True))
    assert len(brief.splitlines()) <= 80
    for words in ("Corrected [95%]", "Judge's r", "Admitted: steady", "Refused: tardy", "Rank"):
        assert words in brief
    for words in ("looser than the default", "accepts constructed labels", CAVEAT):
        assert words in brief
    for words in ("Estimates [95%]", "A less B"):
        assert (words in brief, words in full) == (False, True)
    assert brief.splitlines()[-1] == f"Report: {first.report}"
    assert "fitted" in first.report.read_text(encoding="utf-8")


def test_the_board_admits_one_and_refuses_one(first):
    attempts = first.to_json()["board"]["attempts"]
    assert [(one["system"], [r["code"] for r in one["reasons"]]) for one in attempts] == [
        ("steady", []),
        ("tardy", ["injection"]),
    ]
    assert "steady" in first.board_page.read_text(encoding="utf-8")


def test_a_rerun_in_the_default_folder_adds_no_attempt_and_exits_0(cli, first, monkeypatch):
    monkeypatch.chdir(first.folder.parent)
    (notes := first.folder / "board" / "notes.txt").write_text("mine")
    result = cli("demo", "--json")
    again, before = json.loads(result.out), first.to_json()
    stored = first.folder / "calibration" / "certificate.json"
    assert (result.code, again["certificate"]) == (0, json.loads(stored.read_text()))
    assert again["certificate"]["results"] == before["certificate"]["results"]
    assert again["tuning"]["results"][0]["attempts"] == 1
    assert (before["board"]["reused"], again["board"]["reused"]) == (False, True)
    assert again["board"]["attempts"] == before["board"]["attempts"]
    assert "it accepts constructed labels" in again["looser_terms"]
    assert notes.read_text() == "mine"


def test_full_asks_for_probes_whatever_the_labels_say(cli, first, monkeypatch):
    def calibrate(*runs, probe_size, **options):
        sizes.append(probe_size)
        return first.certificate

    sizes = []
    monkeypatch.setattr("judgekit.demo.tune", lambda *given, **options: first.tuning)
    monkeypatch.setattr("judgekit.demo.calibrate", calibrate)
    assert "Estimates [95%]" in cli("demo", "--full", "--out", first.folder).out
    assert sizes == [200]


def test_the_default_policy_gives_no_trust_on_the_demos_labels(cli, first, tmp_path):
    labels = shutil.copy(bundled("fixtures/demo") / "labels.jsonl", tmp_path)
    flags = "--human", labels, "--out", tmp_path / "again", "--probe-size", 0
    results = json.loads(cli("calibrate", first.run.path, *flags, "--json").out)["results"]
    assert all(one["checks"]["labels"]["outcome"] != "pass" for one in results)
    assert {one["verdict"] for one in results} == {"insufficient_evidence"}


@pytest.mark.usefixtures("no_model_is_loaded")
def test_it_leaves_someone_elses_board_alone(cli, tmp_path):
    board = tmp_path / "board" / "board.yaml"
    board.parent.mkdir()
    board.write_text("name: mine")
    result = cli("demo", "--out", tmp_path)
    assert (result.code, board.read_text()) == (2, "name: mine")
    assert "would be lost" in result.err


def test_a_paper_counts_its_units_apart_from_its_trajectories(first):
    items = {one.level: one.counts["items"] for one in first.certificate.results}
    said = sample_words(first.certificate.results)
    assert said.startswith(f"{items['trajectory']} trajectories or {items['unit']} units in ")
