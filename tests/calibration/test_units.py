"""Labels that meet a judge's answers unit by unit."""

import re
import shutil

import numpy as np
import pytest

from judgekit import Trajectory, calibrate, score, write_report
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.figure_tables import systems_tables, yes_no_tables
from judgekit.calibration.findings import next_steps
from judgekit.errors import InputError, JudgekitWarning
from judgekit.ratings.rows import Rating
from judgekit.recalibration import escalate, fit_recalibration
from judgekit.recalibration.labels import fitting_labels
from tests.support.answers import Answers
from tests.support.scripted import FunctionJudge, rubric

WORLD = Answers(scenarios=30, units=40, threshold=1.0, by_verdict=True)


def rows(rater, answers, per=5, **fields):
    """Each trajectory has `per` steps, and each scenario four trajectories. None is left out."""
    return [
        {"trajectory": f"t{at // per}", "scenario": f"s{at // per // 4}", "unit": at % per + 1}
        | {"metric": "sound", "rater": rater, "score": answer}
        | {name: value[at] if np.ndim(value) else value for name, value in fields.items()}
        for at, answer in enumerate(answers)
        if answer is not None
    ]


def only(answers, known):
    return [answer if kept else None for answer, kept in zip(answers, known, strict=True)]


def values(result, *names):
    return [result.statistics[name].value for name in names]


@pytest.fixture
def certify(tmp_path):
    def certify(scores, labels, **options):
        options = {"scale": "yes_no", "policy": "recorded", "out": tmp_path / "out"} | options
        certificate = calibrate(scores, human=labels, **options)
        assert load_certificate(tmp_path / "out").to_json() == certificate.to_json()
        return certificate

    return certify


@pytest.fixture
def drawn():
    """The judge's answers, people's, each unit's chance of a label, and which got one."""
    rng = np.random.default_rng(3)
    _, judge, people = WORLD.draw(rng)
    chances = WORLD.chances(judge)
    return judge, people, chances, rng.random(len(judge)) < chances


def test_devai_gives_the_published_figures(certify, public_data, tmp_path):
    folder = shutil.copytree(public_data / "ratings" / "devai", tmp_path / "devai")
    folder.chmod(0o755)  # For the ledger of attempts.
    [result] = certify(folder / "judge.csv", folder / "labels.csv").results
    assert (result.level, result.criterion, result.counts["items"]) == ("unit", None, 1098)
    cells = {(cell.judge, cell.human): cell.count for cell in result.confusion}
    assert cells == {(1, 1): 351, (1, 0): 64, (0, 1): 50, (0, 0): 633}
    found = values(result, "agreement", "precision", "recall", "pearson")
    assert found == pytest.approx([0.8962, 0.846, 0.875, 0.778], abs=5e-4)
    assert values(result, "human_rate", "judge_rate") == pytest.approx([401 / 1098, 415 / 1098])


@pytest.mark.parametrize("stated", [False, True])
def test_labels_drawn_by_verdict_give_the_corrected_rate(certify, drawn, stated):
    judge, people, chances, known = drawn
    more = {"sampling_probability": chances} if stated else {}
    certificate = certify(rows("j", judge), rows("ann", only(people, known), **more))
    [result] = certificate.results
    yes, no = (people[known & (judge == answer)].mean() for answer in (1, 0))
    rate = judge.mean() * yes + (1 - judge.mean()) * no
    assert people[known].mean() > people.mean() + 0.1 > rate
    assert values(result, "human_rate", "offset", "precision", "recall") == pytest.approx(
        [rate, judge.mean() - rate, yes, judge.mean() * yes / rate]
    )
    [system] = result.systems
    assert system.system is None
    assert system.human_scale_score == result.statistics["human_rate"]
    assert system.judge_score == result.statistics["judge_rate"]
    assert system.trajectories == len(judge) / 5
    assert sum(cell.count for cell in result.confusion) == known.sum()
    assert any("reweighted" in note for note in certificate.notes) != stated


def matched(folder):
    row = re.search("Matched</th>(.*)", write_report(folder).read_text("utf-8"))
    return row and [float(share) / 100 for share in re.findall(r"([\d.]+)%", row[1])]


@pytest.mark.parametrize("stated", [False, True])
def test_a_pages_matched_shares_are_weighted(certify, drawn, stated, tmp_path):
    judge, people, chances, known = drawn
    more = {"sampling_probability": chances} if stated else {}
    certificate = certify(rows("j", judge), rows("ann", only(people, known), **more))
    yes, no = (people[known & (judge == answer)].mean() for answer in (1, 0))
    rate = judge.mean() * yes + (1 - judge.mean()) * no
    expected = [(1 - judge.mean()) * (1 - no) / (1 - rate), judge.mean() * yes / rate]
    assert judge[known & (people == 1)].mean() > expected[1] + 0.05
    assert matched(tmp_path / "out") == pytest.approx(expected, abs=6e-4)
    assert "rate of yes" in write_report(tmp_path / "out").read_text("utf-8")
    named = certify(rows("j", judge, system="a"), rows("ann", only(people, known), system="a"))
    [table] = systems_tables(named.results, certificate.provenance)
    assert table.columns["Rate of"] == ["yes"]


def test_yes_and_no_of_whole_trajectories_are_told_in_one_way(certify, tmp_path):
    def whole(rater, answers):
        return [row | {"unit": None} for row in rows(rater, answers, per=1)]

    people = [1, 0, 0, 0] * 15
    labels = [*whole("ann", people), *whole("bo", people)]
    [result] = certify(whole("judge scores", [0, *people[1:]]), labels).results
    assert result.systems[0].judge_score == result.statistics["judge_rate"]
    *_, confusion = yes_no_tables([result])
    assert "120 labels from 2 raters on 60 trajectories" in confusion.caption
    page = write_report(tmp_path / "out").read_text("utf-8")
    assert all(text in page for text in ("ann: yes, bo: yes", "sound (yes or no)"))
    assert "judge judge" not in page


def test_labels_of_one_answer_alone_match_no_share(certify, drawn, tmp_path):
    judge, people, *_ = drawn
    certify(rows("j", judge), rows("ann", only(people, judge == 1)))
    assert matched(tmp_path / "out") is None


def test_stated_chances_serve_a_judge_that_did_not_choose_the_labels(certify, drawn):
    _, people, chances, known = drawn
    other = 1.0 * (np.arange(len(people)) % 2)
    labels = rows("ann", only(people, known), sampling_probability=chances)
    [result] = certify(rows("coin", other), labels).results
    rate = result.statistics["human_rate"]
    assert rate.low < people.mean() < rate.high < people[known].mean()


def test_each_system_has_its_own_corrected_rate(certify, drawn):
    judge, people, _, known = drawn
    liked = np.arange(len(judge)) // 5 % 2 == 0
    judge = np.where(liked & (np.arange(len(judge)) % 5 < 2), 1, judge)
    system = np.where(liked, "liked", "fair")
    labels = rows("ann", only(people, np.arange(len(known)) % 3 == 0), system=system)
    [result] = certify(rows("j", judge, system=system), labels).results
    for found, own in zip(result.systems, (~liked, liked), strict=True):
        assert found.judge_score.value == pytest.approx(judge[own].mean())
        assert found.human_scale_score.low < people[own].mean() < found.human_scale_score.high
    assert result.systems[1].judge_score.low > result.systems[1].human_scale_score.high


def blamed(count=160):
    """People's score for each trajectory and agent. One of the two is at fault, more or less."""
    return {
        (f"t{n}", agent): 1 + n % 4 if agent == ("Ana", "Bo")[n // 4 % 2] else 5
        for n in range(count)
        for agent in ("Ana", "Bo")
    }


def of_agents(rater, scores):
    fields = {"metric": "quality", "rater": rater}
    return [fields | {"trajectory": t, "agent": a, "score": n} for (t, a), n in scores.items()]


def agents_run(out, answers):
    events = [{"kind": "say", "actor": name, "text": "Hello"} for name in ("Ana", "Bo")]
    episodes = [
        Trajectory(id=id, events=[*events, events[0] | {"text": id}], scenario={"id": id})
        for id in dict.fromkeys(id for id, _ in answers)
    ]
    judge = FunctionJudge(
        lambda request: answers[request.view.trajectory.events[-1].text, request.agent]
    )
    score(episodes, judge=judge, rubric=rubric(scope="agent"), out=out)
    return out


@pytest.mark.parametrize("from_run", [False, True])
@pytest.mark.parametrize(("blames", "verdict"), [("the other", "rejected"), ("alike", "trusted")])
def test_a_judge_that_blames_the_wrong_agent_is_rejected(
    certify, tmp_path, from_run, blames, verdict
):
    people, other = blamed(), {"Ana": "Bo", "Bo": "Ana"}
    judge = people if blames == "alike" else {(t, other[a]): n for (t, a), n in people.items()}
    judge = judge | {("t0", "Ana"): 3}  # Or the labels would pass for a copy.
    scores = agents_run(tmp_path / "run", judge) if from_run else of_agents("j", judge)
    [result] = certify(scores, of_agents("ann", people), scale="1:5").results
    assert (result.level, result.counts["items"], result.verdict) == ("unit", 320, verdict)
    r = np.corrcoef([judge[key] for key in people], list(people.values()))[0, 1]
    assert values(result, "pearson") == pytest.approx([r])


def test_criteria_are_never_pooled(certify):
    """Pooled, their different rates of yes would pass for agreement."""
    rng, scores, labels = np.random.default_rng(0), [], []
    for criterion, rate in (("common", 0.9), ("rare", 0.1), ("unlabelled", 0.5)):
        scores += rows("j", 1 * (rng.random(600) < rate), criterion=criterion)
        labels += rows("ann", 1 * (rng.random(600) < rate), criterion=criterion)
    certificate = certify(scores, labels[:1200])
    assert [one.criterion for one in certificate.agreement] == ["common", "rare"]
    assert [(r.criterion, r.verdict, r.unlabelled_criteria) for r in certificate.results] == [
        ("common", "rejected", ("unlabelled",)),
        ("rare", "rejected", ("unlabelled",)),
    ]


def test_the_first_miss_is_found_in_the_order_of_the_numbers(certify):
    def missing(*steps):
        return [1 * (step not in steps) for step in range(1, 13)]

    unlabelled_start = [None, *missing(3)[1:]]
    up_to_the_miss = [*missing(4)[:4], *[None] * 8]
    cases = [
        (missing(2, 10), missing(2)),
        (missing(4), up_to_the_miss),
        (missing(10), missing(2, 10)),
        (missing(), missing(5)),
        (missing(1, 5), missing(5)),
        (missing(7), missing()),
        (missing(3), unlabelled_start),
    ]
    judge, people = ([one for case in side for one in case] for side in zip(*cases, strict=True))

    def agreement(**fields):
        [result] = certify(rows("j", judge, 12), rows("ann", people, 12, **fields)).results
        return result.statistics["first_miss_agreement"].value

    assert agreement() == pytest.approx(2 / 5)
    assert agreement(sampling_probability=0.5) is None


def test_yes_is_the_miss_where_a_criterion_expects_no(certify, tmp_path):
    file = tmp_path / "rubric.yaml"
    file.write_text(
        "name: r\nmetrics: [{name: sound, scale: yes_no, scope: step, checklist: "
        "[{name: kind, question: Kind}, {name: rude, question: Rude, expect: no}]}]"
    )
    judge, people = (
        [row for name in ("kind", "rude") for row in rows(rater, answers * 12, criterion=name)]
        for rater, answers in (("j", [1, 1, 0, 0, 1]), ("ann", [1, 0, 0, 1, 1]))
    )
    results = certify(judge, people, scale=None, rubric=file).results
    found = {one.criterion: one.statistics["first_miss_agreement"].value for one in results}
    assert found == {"kind": 0, "rude": 1}


def test_categories_are_compared_unit_by_unit(certify, tmp_path):
    file = tmp_path / "rubric.yaml"
    file.write_text("name: r\nmetrics: [{name: sound, question: Why, labels: [ask, tell, joke]}]")
    people = np.random.default_rng(0).choice(["ask", "tell", "joke"], 600)
    judge = np.where(np.arange(600) % 10, people, "ask")
    options = {"scale": None, "rubric": file}
    [result] = certify(rows("j", judge), rows("ann", people), **options).results
    assert (result.level, result.verdict) == ("unit", "trusted")
    assert values(result, "exact_agreement") == pytest.approx([(judge == people).mean()])


def test_numbers_are_weighted_by_their_stated_chances(certify):
    judge, people = np.tile([1, 5, 5, 5, 5], 120), np.tile([3, 5, 5, 5, 5], 120)
    chances, known = np.where(judge == 1, 1, 0.25), np.arange(600) % 5 < 2
    labels = rows("ann", only(people, known), sampling_probability=chances)
    [result] = certify(rows("j", judge), labels, scale="1:5").results
    assert values(result, "offset") == pytest.approx([-0.4])
    assert result.systems[0].human_scale_score.value == pytest.approx(4.6)


def test_labels_alone_give_their_agreement_and_no_verdict(certify, drawn):
    bob, ann, *_ = drawn
    certificate = certify([], rows("ann", ann) + rows("bob", bob))
    [agreement] = certificate.agreement
    assert (certificate.results, agreement.people, agreement.judges) == ((), ("ann", "bob"), ())
    rate = (ann.mean() + bob.mean()) / 2
    expected = 1 - (ann != bob).mean() / (2 * rate * (1 - rate))
    assert agreement.among_people.value == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("fit", [fit_recalibration, escalate])
def test_fits_refuse_labels_of_units_and_unequal_chances(tmp_path, fit):
    run, out = agents_run(tmp_path / "run", blamed(24)), tmp_path / "fit.json"
    people = {key: 1 + (n + 7 * at) % 5 for at, (key, n) in enumerate(blamed(24).items())}
    labels = of_agents("ann", people)
    with pytest.raises(InputError, match="units"):
        fit(run, human=[row | {"unit": row["agent"]} for row in labels], out=out)
    chances = {"Ana": 0.5, "Bo": 0.1}
    drawn = [row | {"sampling_probability": chances[row["agent"]]} for row in labels]
    with pytest.raises(InputError, match="equal chances"):
        fit(run, human=drawn, out=out)


def test_a_fit_leaves_out_the_labels_of_units_among_others():
    whole = Rating(trajectory="t", metric="quality", rater="ann", score=3)
    part = whole.model_copy(update={"metric": "sound", "unit": "2"})
    with pytest.warns(JudgekitWarning, match="sound"):
        assert fitting_labels([whole, part], "Escalation") == [whole]


def test_a_slice_cannot_stand_in_for_an_answer_without_labels(certify, drawn):
    judge, people, *_ = drawn
    labels = rows("ann", only(people, judge == 1), topic=np.arange(len(judge)) % 2)
    [result] = certify(rows("j", judge), labels, by=["topic"]).results
    assert (result.verdict, len(result.slices)) == ("insufficient_evidence", 2)
    for at, part in enumerate(result.slices):
        precision = people[at::2][judge[at::2] == 1].mean()
        assert values(part, "precision", "recall", "human_rate") == [
            pytest.approx(precision),
            None,
            None,
        ]


def blaming(shift, raters=("ann", "bob"), dock=1, single=0.0):
    """People take `dock` off one of three agents, and the judge a point off the one `shift` on."""
    rng = np.random.default_rng(1)
    quality, blamed = rng.normal(3.5, 1.1, (400, 1)), rng.integers(3, size=(400, 1))
    known = (
        (np.arange(3) == rng.integers(3, size=(400, 1))) | (rng.random((400, 1)) >= single)
    ).ravel()

    def scores(loss):
        return (quality - loss).round().clip(1, 5).ravel()

    judge = scores(np.zeros(3) if shift is None else np.arange(3) == (blamed + shift) % 3)
    labels = [
        row
        for rater in raters
        for given in [scores(dock * (np.arange(3) == blamed) + rng.normal(0, 0.45, (400, 3)))]
        for row in rows(rater, only(given, known), per=3)
    ]
    return rows("j", judge, per=3), labels


@pytest.mark.parametrize("single", [0, 0.95, 1])
@pytest.mark.parametrize(
    ("shift", "verdict"), [(0, "trusted"), (1, "rejected"), (None, "insufficient_evidence")]
)
def test_a_judge_must_tell_the_units_of_a_trajectory_apart(certify, shift, verdict, single):
    [result] = certify(*blaming(shift, single=single), scale="1:5").results
    assert not result.checks["alignment"].estimates["observed_margin"].surely_below(0)
    assert result.verdict == verdict


def test_a_judge_need_not_tell_apart_what_people_do_not(certify):
    [result] = certify(*blaming(None, dock=0), scale="1:5").results
    assert result.checks["alignment"].estimates["within_share"].value == pytest.approx(0, abs=0.02)
    assert result.verdict == "trusted"


def test_within_is_the_partial_correlation_given_the_judges_mean(certify):
    scores, labels = blaming(1, raters=["ann"])
    f, h = (np.array([row["score"] for row in side]) for side in (scores, labels))
    inverse = np.linalg.inv(np.cov([f, h, f.reshape(-1, 3).mean(axis=1).repeat(3)]))
    [result] = certify(scores, labels, scale="1:5").results
    partial = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
    assert result.checks["alignment"].estimates["within"].value == pytest.approx(partial)


@pytest.mark.parametrize("picked", [(1, 2), (1, 2, 3, 4, 5)])
def test_labels_picked_by_score_decide_nothing_until_they_say_so(certify, tmp_path, picked):
    rng = np.random.default_rng(2)
    quality = rng.normal(size=1500)
    judge, people = (
        (3 + quality * share + rng.normal(0, 0.6, 1500)).round().clip(1, 5) for share in (0.5, 0.9)
    )
    chances = np.minimum(40 / np.bincount(judge.astype(int))[judge.astype(int)], 1)
    known = np.isin(judge, picked) & (rng.random(1500) < chances)
    scores = rows("j", judge, per=1, unit=None, length=100 * judge)
    [result] = certify(scores, rows("ann", only(people, known), 1, unit=None), scale="1:5").results
    assert (result.verdict, result.checks["length"].outcome) == ("insufficient_evidence", "not_run")
    assert "sampling_probability" in result.checks["alignment"].advice
    assert values(result, "offset") == [None] == [result.systems[0].human_scale_score.value]
    stated = rows("ann", only(people, known), 1, unit=None, sampling_probability=chances)
    [result] = calibrate(
        scores, human=stated, scale="1:5", policy="recorded", out=tmp_path / "2"
    ).results
    assert "picked" not in result.checks["alignment"].counts


def test_a_first_miss_is_not_read_from_labels_drawn_by_verdict(certify, drawn):
    judge, people, _, known = drawn
    [result] = certify(rows("j", judge), rows("ann", only(people, known))).results
    assert values(result, "first_miss_agreement") == [None]


@pytest.mark.parametrize(("every", "needed"), [(200, 30), (40, None)])
def test_a_pass_takes_labels_of_the_judges_commoner_answer(certify, every, needed):
    judge = 1 * (np.arange(4000) % 10 > 0)
    known = (judge == 0) | (np.arange(4000) % every == 1)
    [result] = certify(rows("j", judge), rows("ann", only(judge, known)), people=["ann"]).results
    assert result.checks["alignment"].needed == needed
    assert result.verdict == ("insufficient_evidence" if needed else "trusted")


def test_an_unlabelled_criterion_keeps_a_certificate_from_trust(certify):
    answers = np.random.default_rng(0).integers(2, size=600)
    scores = [row for name in ("good", "bad") for row in rows("j", answers, criterion=name)]
    certificate = certify(scores, rows("ann", answers, criterion="good"), people=["ann"])
    assert [result.verdict for result in certificate.results] == ["trusted"]
    assert certificate.verdict == "insufficient_evidence"
    assert next_steps(certificate)[0].startswith("Label bad")
