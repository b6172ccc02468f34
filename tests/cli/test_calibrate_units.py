"""What `calibrate` and its report show of units, slices, several judges and labels alone."""

import csv
import re

import pytest

from judgekit import score
from tests.support.gatherings import METRIC, gatherings, write_labels
from tests.support.ratings import World, write_csv

# The judge's answer and the label for each step. Every trajectory is the same.
STEPS = ["11", "11", "11", "10", "01", "01", "00", "00", "00", "00"]
HOSTILE = "<b>late</b> & 100%"


def steps(rater, side, **columns):
    return [
        {"trajectory": f"t{t}", "scenario": f"s{t}", "step": n, "metric": "ok", "rater": rater}
        | {"score": "pass" if answers[side] == "1" else "fail"}
        | {name: value(n) for name, value in columns.items()}
        for t in range(12)
        for n, answers in enumerate(STEPS, 1)
    ]


def phase(step):
    return "early" if step <= 5 else HOSTILE


@pytest.fixture
def calibrate(cli, tmp_path):
    def calibrate(scores, labels, *flags):
        human = "--human", write_csv(tmp_path / "labels.csv", labels)
        judge = [write_csv(tmp_path / "judge.csv", scores)] if scores else []
        return cli("calibrate", *judge, *human, "--out", tmp_path / "out", *flags)

    return calibrate


@pytest.fixture
def report(cli, tmp_path):
    def report(suffix):
        file = tmp_path / f"report.{suffix}"
        assert cli("report", tmp_path / "out", "--out", file).code == 0
        return file.read_text("utf-8")

    return report


def test_every_medium_has_the_figures_of_yes_and_no(calibrate, report):
    printed = calibrate(steps("j", 0), steps("ana", 1)).out
    for text in (printed, report("md"), report("tex")):
        assert re.search(r"0\.700 .*0\.750 .*0\.600 ", text)
        assert re.search(r"36\W+12\W+24\W+48\W+0\.400 .*0\.500 ", text)
        assert "unit by unit" in text
    page = report("html")
    cells = re.findall(r">(\d+)</td>", page.partition('class="confusion"')[2])
    assert cells[:4] == ["48", "24", "12", "36"]
    assert "unit 4" in page
    assert "unit by unit" in page


def test_the_worst_case_names_its_unit(calibrate):
    opposite = [row | {"score": row["score"] == "fail"} for row in steps("ana", 0)]
    result = calibrate(steps("j", 0), opposite)
    assert result.code == 1
    assert re.search(r"unit \d+ in t\d+.*\n +judge +(yes|no)\n", result.out)


def test_criteria_are_told_apart(calibrate, report):
    def both(rater, first, second):
        kind = steps(rater, first, criterion=lambda _: "kind")
        return kind + steps(rater, second, criterion=lambda _: "true")

    printed = calibrate(both("j", 0, 1), both("ana", 1, 1), "--person", "ana").out
    assert re.search(r"ok/kind +0\.700 .*\n ok/true +1\.000 ", printed)
    assert all(f"j on ok/{name}" in report("html") for name in ("kind", "true"))
    rows = csv.DictReader(report("csv").splitlines())
    assert [(row["level"], row["criterion"]) for row in rows] == [
        ("unit", "kind"),
        ("unit", "true"),
    ]


@pytest.mark.parametrize("side", [0, 1])
def test_slices_by_a_column_of_either_table(calibrate, report, side):
    tables = [
        steps(name, at, **{"Phase": phase} if at == side else {}) for at, name in enumerate("jh")
    ]
    [result] = calibrate(*tables, "--by", "phase", "--json").json["results"]
    found = {
        (own["by"], own["value"], own["items"]): own["statistics"]["agreement"]["value"]
        for own in result["slices"]
    }
    assert found == pytest.approx({("phase", "early", 60): 0.6, ("phase", HOSTILE, 60): 0.8})
    assert HOSTILE in calibrate(*tables, "--by", "phase").out
    assert "&lt;b&gt;late" in report("html")
    assert r"\& 100\%" in report("tex")


def test_a_slice_keeps_the_weights_of_labels_drawn_by_verdict(calibrate):
    every = steps("ana", 1, phase=lambda _: "only")
    drawn = [row for row in every if row["step"] <= 4 or int(row["trajectory"][1:]) % 3 == 0]
    [result] = calibrate(steps("j", 0), drawn, "--by", "phase", "--json").json["results"]
    assert result["slices"][0]["statistics"]["recall"]["value"] == pytest.approx(0.6)


def test_slices_by_a_runs_metadata_and_scenario(cli, tmp_path):
    episodes = [
        one.model_copy(update={"metadata": one.metadata | ({"seed": n % 2} if n > 3 else {})})
        for n, one in enumerate(gatherings(24))
    ]
    run = score(episodes, judge="rules", metrics=[METRIC], out=tmp_path / "run")
    labels = write_labels(tmp_path / "labels.csv", episodes)
    flags = "--human", labels, "--out", tmp_path / "out", "--probe-size", 0, "--json"
    [result] = cli("calibrate", run.path, *flags, "--by", "seed", "--by", "scenario").json[
        "results"
    ]
    found = [(own["value"], own["items"]) for own in result["slices"]]
    assert found[:3] == [("(none)", 4), ("0", 10), ("1", 10)]
    assert len(found[3:]) == result["counts"]["scenarios"]
    refused = cli("calibrate", run.path, *flags, "--by", "sed")
    assert (refused.code, "seed" in refused.err) == (2, True)


def test_a_column_that_differs_within_an_item_is_refused(calibrate, tmp_path):
    labels = [row for name in "ab" for row in steps(name, 1, desk=lambda _, own=name: own)]
    result = calibrate(steps("j", 0), labels, "--by", "desk", "--person", "a", "--person", "b")
    assert (result.code, "both 'a' and 'b'" in result.err) == (2, True)
    assert not (tmp_path / "out").exists()


def test_several_judges_are_ranked_in_every_medium(calibrate, report):
    world = World(items=200)
    loadings = {"poor": 0.2, "good": 0.8, "fine": 0.8}
    scores = [row for name, own in loadings.items() for row in world.rows(name, world.rate(own))]
    printed = calibrate(scores, world.labels()).out
    for text in (printed, report("md")):
        assert re.search(r"1–2\W+poor\W*\n.*1–2\W+poor\W*\n.*poor.*rejected\W+3", text)
    page = report("html")
    assert page.count("rank 1–2") == len(re.findall('"Ahead of"[^>]*>poor', page)) == 2


def test_labels_alone_get_their_agreement_and_no_verdict(calibrate, cli, report, tmp_path):
    world = World()
    labels = world.labels()
    judged = calibrate(world.rows("j", world.rate()), labels, "--json").json
    alpha = judged["agreement"][0]["among_people"]["value"]
    alone = calibrate([], labels, "--json")
    assert (alone.code, alone.json["results"]) == (0, [])
    assert alone.json["agreement"][0]["among_people"]["value"] == alpha
    printed = cli("calibrate", "--human", tmp_path / "labels.csv")
    assert printed.code == 0
    for text in (printed.out, report("html"), report("tex")):
        assert f"{alpha:.2f}" in text
        assert not re.search("trusted|rejected|insufficient", text.rpartition("</style>")[2])
    assert str(alpha) in report("csv")


def test_scores_need_a_folder_and_nothing_at_all_is_refused(calibrate, cli, tmp_path):
    calibrate(steps("j", 0), steps("ana", 1))
    result = cli("calibrate", tmp_path / "judge.csv", "--human", tmp_path / "labels.csv")
    assert (result.code, "--out" in result.err) == (2, True)
    assert cli("calibrate").code == 2


def test_devai_takes_no_flag(cli, public_data, tmp_path):
    folder = public_data / "ratings/devai"
    tables = folder / "judge.csv", "--human", folder / "labels.csv"
    printed = cli("calibrate", *tables, "--out", tmp_path, "--by", "category", "--by", "system")
    for figures in (
        r"0\.778 ",
        r"0\.896 .*0\.846 .*0\.875 ",
        "351 +64 +50 +633",
        r"OpenHands.*0\.902",
    ):
        assert re.search(figures, printed.out)
