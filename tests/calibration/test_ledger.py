"""Each new judge on the same labels is tested at a stricter level, wherever the files lie."""

import shutil
from itertools import count

import numpy as np
import pytest

from judgekit import calibrate, score
from judgekit.calibration.ledger import LEDGER, Turn, ledger_notes
from judgekit.files.writing import write_json_lines
from judgekit.ratings.rows import Rating
from tests.support.ratings import World, write_csv
from tests.support.scripted import FunctionJudge, rubric, said, trajectory

FIRST, SECOND, THIRD = 0.05 / 2, 0.05 / 6, 0.05 / 12


@pytest.fixture
def world():
    return World()


@pytest.fixture
def labels(world, tmp_path):
    (tmp_path / "labels").mkdir()
    return write_csv(tmp_path / "labels" / "people.csv", world.labels())


@pytest.fixture
def level(world, tmp_path):
    """Of a new judge unless one is given, and in a new folder unless one is given."""
    folders = (tmp_path / f"out-{n}" for n in count())

    def level(human, scores=None, out=None, scale=None):
        scores, out = scores or world.rows("j", world.rate()), out or next(folders)
        results = calibrate(scores, human=human, out=out, policy="recorded", scale=scale).results
        proven = (one.checks["alignment"].estimates["proven_ceiling_margin"] for one in results)
        [confidence] = {one.confidence_level for one in proven}
        return pytest.approx(1 - confidence)

    return level


def test_the_levels_of_all_attempts_sum_to_under_five_percent():
    batches = [Turn(0, 3)] * 3 + [Turn(3, 1)] + [Turn(4, 995)] * 995
    assert sum(turn.level for turn in batches) == pytest.approx(0.05 * (1 - 1 / 1000))


def test_a_new_folder_or_cache_resets_nothing_and_a_repeat_is_free(
    world, labels, level, monkeypatch
):
    first = world.rows("j", world.rate())
    assert [level(labels, first), level(labels)] == [FIRST, SECOND]
    monkeypatch.setenv("JUDGEKIT_CACHE", str(labels.parent / "another cache"))
    before = (labels.parent / LEDGER).read_bytes()
    assert level(labels, [row | {"rater": "renamed"} for row in reversed(first)]) == FIRST
    assert (labels.parent / LEDGER).read_bytes() == before
    assert level(labels) == THIRD


def test_judges_in_one_calibration_share_its_level(world, labels, level):
    three = [row for name in "abc" for row in world.rows(name, world.rate())]
    assert [level(labels, three), level(labels)] == [0.05 / 4, 0.05 / 20]


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows[:200],
        lambda rows: [row for row in rows if int(row["trajectory"][1:]) < 60],
        lambda rows: [rows[0] | {"score": rows[0]["score"] % 5 + 1}, *rows[1:]],
    ],
    ids=["a rater more", "more items", "one mended"],
)
def test_changed_labels_in_another_file_make_a_new_attempt(world, level, tmp_path, change):
    rows, judge = world.labels(), world.rows("j", world.rate())
    before, after = write_csv(tmp_path / "a.csv", change(rows)), write_csv(tmp_path / "b.csv", rows)
    assert [level(before, judge), level(after, judge)] == [FIRST, SECOND]


def test_the_same_scores_are_one_attempt_however_they_are_read(world, level, tmp_path):
    scores, people = world.rate(), [world.rate(), world.rate()]

    def read(scores, **fields):
        labels = [row for n, own in enumerate(people) for row in world.rows(f"p{n}", own, **fields)]
        return level(labels, world.rows("j", scores, **fields), tmp_path / "out", "1:5")

    systems = np.where(np.arange(len(scores)) % 2, "old", "new")
    again = [read(scores, system=systems), read(scores, metric="Help (1-5)"), read(scores / 2 + 1)]
    assert [read(scores), *again] == [FIRST] * 4
    assert read(world.rate(), metric="help") == SECOND


def test_two_metrics_count_apart_though_people_answer_them_alike(world, tmp_path):
    labels = world.labels()
    labels += [row | {"metric": "twin"} for row in labels]
    scores = world.rows("j", world.rate()) + world.rows("j", world.rate(), "twin")
    for _ in range(2):
        found = calibrate(scores, human=labels, out=tmp_path, policy="recorded", scale="1:5")
        assert [result.attempts for result in found.results] == [1, 1]


def test_another_question_about_the_same_items_starts_again(world, level, tmp_path):
    assert level(world.labels(), out=tmp_path / "out") == FIRST
    other = world.rows("j", world.rate(), "tone")
    assert level(world.labels(metric="tone"), other, tmp_path / "out", "1:5") == FIRST


def test_fresh_labels_start_again(world, level, tmp_path):
    rows, judge = world.labels(), world.rows("j", world.rate())
    for half in (0, 1):
        own = [row for row in rows if int(row["trajectory"][1:]) // 50 == half]
        assert level(write_csv(tmp_path / "labels.csv", own), judge) == FIRST


def test_rare_labels_of_other_items_with_the_same_ids_start_again(tmp_path):
    def attempts(rare):
        labels, scores = (
            [{"trajectory": n, "rater": name, "rude": int(n % 20 in own)} for n in range(200)]
            for name, own in (("kim", [rare]), ("j", [rare, rare + 1]))
        )
        found = calibrate(scores, human=labels, scale="yes_no", out=tmp_path, policy="recorded")
        return found.results[0].attempts

    assert [attempts(0), attempts(5)] == [1, 1]


def test_the_output_folder_carries_the_ledger_to_a_copy_of_the_labels(labels, level, tmp_path):
    out, copy = tmp_path / "out", shutil.copy(labels, tmp_path / "copy.csv")
    assert [level(labels, out=out), level(copy, out=out), level(copy)] == [FIRST, SECOND, THIRD]


def test_labels_in_memory_are_counted_in_the_output_folder(world, level, tmp_path):
    rows = world.labels()
    assert [level(rows, out=tmp_path / "out") for _ in range(2)] == [FIRST, SECOND]


def test_a_read_only_folder_is_left_alone(labels, level, tmp_path):
    labels.parent.chmod(0o555)
    assert [level(labels, out=tmp_path / "out") for _ in range(2)] == [FIRST, SECOND]
    assert ledger_notes([labels])
    labels.parent.chmod(0o755)
    assert not ledger_notes([labels])
    assert list(labels.parent.iterdir()) == [labels]


def test_a_torn_line_costs_no_other(labels, level):
    level(labels)
    with (labels.parent / LEDGER).open("a") as ledger:
        ledger.write('{"format_version":1,"metric":"inter')
    assert [level(labels), level(labels)] == [SECOND, THIRD]


def test_a_dry_run_is_free(world, labels, level, tmp_path, cli):
    scores = write_csv(tmp_path / "scores.csv", world.rows("j", world.rate()))
    out = tmp_path / "dry"
    assert cli("calibrate", scores, "--human", labels, "--out", out, "--dry-run").code == 0
    assert (out.exists(), level(labels)) == (False, FIRST)


def test_a_runs_labels_keep_the_ledger_for_the_runs_of_other_judges(world, level, tmp_path):
    def run(name):
        episodes = [
            trajectory(f"t{n}", f"{value:g}", scenario={"id": f"s{world.scenarios[n]}"})
            for n, value in enumerate(world.rate())
        ]
        return score(episodes, judge=FunctionJudge(said), out=tmp_path / name, rubric=rubric())

    first, second = run("first"), run("second")
    (folder := first.path / "labels").mkdir()
    for name in ("ana", "bo"):
        rows = (Rating(**row, source="human") for row in world.rows(name, world.rate(), "quality"))
        write_json_lines(folder / f"{name}.jsonl", (row.to_json() for row in rows))
    assert [level(None, [first.path]), level(folder, [second.path])] == [FIRST, SECOND]
    assert (folder / LEDGER).is_file()
