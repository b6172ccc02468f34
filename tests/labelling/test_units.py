"""Units are drawn by the judge's answer, weighted back, and put to people blind."""

import csv
from collections import Counter
from math import sqrt

import pytest

from judgekit import score
from judgekit.calibration.inputs.labels import gather_labels
from judgekit.errors import InputError, JudgekitWarning
from judgekit.labelling.assignments import assign, draw, scenario_shortage, warn_of_small_sample
from judgekit.labelling.cards import MARK, RaterReply
from judgekit.labelling.sheet import export_sheet
from judgekit.labelling.store import open_label_file
from judgekit.metrics.rubric import Rubric
from judgekit.runs.sample import probabilities, unit_key
from tests.support.labelling import RUBRIC, SCALE, SECRETS, SYSTEMS, UNIT_RUBRIC, unit_run
from tests.support.scripted import FunctionJudge
from tests.support.sheets import cells


@pytest.fixture
def run(tmp_path):
    """400 utterances, of which the judge finds 60 rude."""
    return unit_run(tmp_path / "run")


def answer(run, rater, count, **options):
    [work] = assign(run.path, [rater], **options)
    with open_label_file(work) as store:
        for id in [id for id in store.questions if id not in store.replies][:count]:
            store.change(id, RaterReply(value=0), revision=store.revision)


def weight_of_each_answer(run):
    judged = {unit_key(row): row.score for row in run.units()}
    totals = Counter()
    for key, chance in {
        (unit_key(row), row.sampling_probability) for row in gather_labels([run.path], None).rows
    }:
        totals[judged[key]] += 1 / chance
    return totals


def test_the_probabilities_are_those_of_the_method_and_are_stored(run):
    answer(run, "ana", 100, size=100)
    judged = {unit_key(row): row.score for row in run.units()}
    assert len(run.labels()) == 100
    for row in run.labels():
        among = 60 if judged[unit_key(row)] else 340
        stated = 100 / (sqrt(among) * (sqrt(60) + sqrt(340)))
        assert row.sampling_probability == pytest.approx(stated, abs=0.5 / among)
        assert (row.criterion, row.agent) == ("rude", ("Bo", "Ana")[int(row.unit) % 2])


def test_a_rare_answer_is_taken_whole_and_the_size_is_still_reached(run):
    units = draw(run).units
    assert Counter(probabilities(units).values()) == {1: 60, 240 / 340: 240}


def test_units_of_short_and_long_runs_are_equally_likely(tmp_path):
    run, counts = unit_run(tmp_path / "run", turns=(2, 5, 33), systems=SYSTEMS[:1]), Counter()
    for seed in range(200):
        units = draw(run, size=10, seed=seed).units
        counts.update({key: 1 / chance for key, chance in probabilities(units).items()})
        (run.path / "labels" / "sample.json").unlink()
    assert len(counts) == 40
    assert all(90 < total < 310 for total in counts.values())  # Four deviations around 200.


def test_every_round_is_spread_and_weighted_like_the_whole(run):
    ana = draw(run, size=120).units_for("ana")
    share = sum(one.stratum == "missed" for one in ana) / 120
    for stop in (30, 60, 90):
        done = ana[:stop]
        assert sum(one.stratum == "missed" for one in done) == pytest.approx(share * stop, abs=1)
        assert sum(one.system == SYSTEMS[0] for one in done) == pytest.approx(stop / 2, abs=2)
        assert len({one.trajectory for one in done}) == 10


def test_the_place_of_a_card_tells_neither_answer_nor_system(run):
    sample = draw(run, size=60)
    orders = [sample.units_for(f"rater {n}") for n in range(300)]
    for trait in (lambda one: one.stratum == "missed", lambda one: one.system == SYSTEMS[0]):
        usual = sum(map(trait, sample.units)) / 60
        for place in zip(*orders, strict=True):
            assert sum(map(trait, place)) / 300 == pytest.approx(usual, abs=0.14)


def test_raters_share_the_work_and_a_third_is_rated_twice(run):
    sample = draw(run, size=90, raters=["ana", "bo"])
    ana, bo, late = (set(sample.units_for(name)) for name in ("ana", "bo", "cy"))
    assert (len(ana), len(bo), len(ana | bo), len(late)) == (60, 60, 90, 30)
    assert late == ana & bo
    assert {one.stratum for one in late} == {"missed", "passed"}
    assert draw(run, raters=["cy"]) == sample


def test_weights_stay_right_after_an_early_stop_a_larger_size_and_a_new_system(run):
    answer(run, "ana", 41, size=220)
    assert weight_of_each_answer(run) == pytest.approx({1: 60, 0: 340})
    answer(run, "ana", 200, size=300)  # The first draw left none of the rare answer.
    with pytest.warns(JudgekitWarning, match="bo was not named.*101 of 300"):
        answer(run, "bo", 20)
    assert weight_of_each_answer(run) == pytest.approx({1: 60, 0: 340})
    run = unit_run(run.path, systems=(*SYSTEMS, "later"))
    answer(run, "ana", 400, size=400)
    assert weight_of_each_answer(run) == pytest.approx({1: 90, 0: 510})


def test_a_run_that_has_grown_is_refused(run):
    draw(run, size=5)
    with pytest.raises(InputError, match=r"from 20 .* 22"):
        draw(unit_run(run.path, turns=(20,) * 11))


def test_a_card_has_one_question_and_what_led_up_to_its_marked_unit(run):
    [work] = assign(run.path, ["ana"], size=40)
    for card in work.cards:
        [question], shown = card.questions, card.to_json()
        timeline = shown["documents"][0]["sections"][-1]
        number = int(question.blank.unit)
        assert (len(timeline["lines"]), timeline["marked"]) == (number, [number - 1])
        [prompt] = shown["prompts"].values()
        assert prompt["labels"] == ("no", "yes")
        assert "a mere noise" in prompt["guide"]
        told = (
            *SECRETS,
            "probability",
            "missed",
            "passed",
            str(question.blank.sampling_probability),
        )
        assert not [secret for secret in told if secret in str(shown)]


def test_nothing_but_the_unit_decides_what_a_rater_sees(tmp_path):
    """Two judges that differ on every unit give the same cards, in the same order."""
    pages = []
    chats = unit_run(tmp_path / "run", turns=(6,)).trajectories()
    for flip in (0, 1):
        judge = FunctionJudge(lambda asked, flip=flip: (int(asked.unit.id) < 3) ^ flip)
        judge.by_unit = True
        run = score(chats, judge=judge, rubric=UNIT_RUBRIC, out=tmp_path / str(flip))
        pages.append([card.to_json() for card in assign(run.path, ["ana"])[0].cards])
    assert len(pages[0]) == 12
    assert pages[0] == pages[1]


def test_every_scope_and_kind_is_asked_beside_the_metrics_without_units(tmp_path):
    metrics = [
        {"name": "spoke", "scope": "agent", "scale": "yes_no", "question": "Did {agent} speak?"},
        {"name": "done", "scale": "yes_no", "question": "Did it end?"},
        {"name": "wit", "scope": "utterance", "scale": {"min": 0, "max": 4}, "question": "Witty?"},
        RUBRIC.metrics[0],
    ]
    run = unit_run(tmp_path / "run", turns=(3,), rubric=Rubric(name="r", metrics=metrics))
    answer(run, "ana", 12)
    [work] = assign(run.path, ["ana"])
    asked = [one for card in work.cards for one in card.questions]
    assert Counter(one.metric.name for one in asked) == {
        "spoke": 4,
        "done": 2,
        "wit": 6,
        "quality": 2,
    }
    assert "Did Bo speak?" in {one.wording()["text"] for one in asked}
    assert set(map(unit_key, run.labels())) == set(map(unit_key, run.units()))


def test_a_sample_keeps_the_level_at_which_it_began(run, tmp_path):
    def questions(run, **options):
        [work] = assign(run.path, ["ana"], **options)
        return {(one.kind.bounds, one.blank.criterion) for c in work.cards for one in c.questions}

    assert questions(run, whole=True) == questions(run) == {(tuple(SCALE.values()), None)}
    other = unit_run(tmp_path / "other")
    assert questions(other) == {((0, 1), "rude")}
    with pytest.raises(InputError, match="--whole"):
        questions(other, whole=True)


def test_too_few_units_for_a_pass_are_named(run):
    draw(run, size=50)
    with pytest.warns(JudgekitWarning, match=r"50 of manners/rude.*--size"):
        warn_of_small_sample(run, size=None)


def test_a_larger_size_is_not_advised_where_the_run_has_too_few_units(tmp_path):
    draw(run := unit_run(tmp_path / "run", turns=(2,) * 10), size=30)
    with pytest.warns(JudgekitWarning, match="30 of manners/rude") as warned:
        warn_of_small_sample(run, size=None)
    assert not any("--size" in str(one.message) for one in warned)


@pytest.mark.parametrize(("scenarios", "may_narrow"), [(1, False), (9, True)])
def test_too_few_scenarios_are_named_however_many_labels_are_drawn(tmp_path, scenarios, may_narrow):
    run = unit_run(tmp_path / "run", turns=(20,) * scenarios)
    draw(run, size=10)
    with pytest.warns(JudgekitWarning) as warned:
        warn_of_small_sample(run, size=None)
    first = str(warned[0].message)
    assert f"10 scenarios, and this run has {scenarios}." in first
    assert ("these_scenarios" in first) == may_narrow


def test_ten_scenarios_are_enough(run):
    assert scenario_shortage(run) is None


def test_a_sheet_marks_each_unit_and_is_read_back_with_its_weights(run, tmp_path):
    out = tmp_path / "ana.csv"
    assert export_sheet(run, rater="ana", out=out, size=60).records == 60
    assert not [word for word in (*SECRETS, "missed", str(42 / 340)[:5]) if word in out.read_text()]
    rows, marked = cells(out), ""
    for row in rows[1:]:
        marked = row[1] if row[1].startswith(MARK) else marked
        if row[0]:
            row[2] = "Not applicable" if marked.endswith(" 0") else ("no", "YES")["rude" in marked]
    with out.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    labels = gather_labels([run.path], [out]).rows
    texts = {(one.system, one.id): one.events for one in run.trajectories()}
    for row in labels:
        said = texts[row.system, row.trajectory][int(row.unit) - 1].text
        assert row.score == (None if row.unit == "1" else "rude" in said)
    assert sum(1 / row.sampling_probability for row in labels) == pytest.approx(400)
