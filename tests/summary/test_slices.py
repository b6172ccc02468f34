"""Tables by agent, criterion, scenario, model and metadata, and what stands beside a mean."""

import csv
import json
import re
from statistics import fmean

import pytest

import judgekit
from judgekit.errors import InputError, JudgekitWarning
from judgekit.judges.protocol import Fingerprint, Judgment
from judgekit.metrics.rubric import Rubric
from judgekit.summary.units import describe_misses, read_answers
from judgekit.trajectory.models import Trajectory
from tests.support.scripted import FunctionJudge

CHECKLIST = {
    "scale": {"min": 1, "max": 5},
    "scope": "utterance",
    "checklist": [
        {"name": "kind", "question": "kind", "weight": 3},
        {"name": "loud", "question": "loud", "expect": False},
    ],
}
LATE = {"fact": "minutes_late", "higher_is_better": False}


class Literal:
    """Says yes where the utterance holds the question, and gives its first word as a label."""

    name, by_unit = "literal", True

    def fingerprint(self, metric):
        return Fingerprint(metric=metric.definition(), model="literal", scoring="literal")

    async def rate(self, request):
        text = request.view.trajectory.events[request.unit.events[0] - 1].text
        if "broken" in text:
            return Judgment.failed("cut")
        if request.metric.labels:
            return Judgment(label=text.split()[0])
        return Judgment(score=float(request.criterion.question in text))


def talk(id, *lines, system="s", **metadata):
    said = (line.split(": ") for line in lines)
    events = [{"kind": "say", "actor": actor, "text": text} for actor, text in said]
    return Trajectory(id=id, system=system, scenario=id, events=events, metadata=metadata)


def meeting(id, *minutes, system="s"):
    """A guest for each number of minutes late. None never comes."""
    start, end = "2024-05-01T17:00", "2024-05-01T19:00"
    events = [{"kind": "act", "actor": "Host", "location": "Cafe", "start": start, "end": end}]
    for guest, late in enumerate(minutes):
        place, came = ("Park", start) if late is None else ("Cafe", f"2024-05-01T17:{late:02}")
        events.append(events[0] | {"actor": f"G{guest}", "location": place, "start": came})
    who = [one["actor"] for one in events[1:]]
    scenario = {
        "id": id,
        "appointments": [{"who": who, "place": "Cafe", "start": start, "end": end}],
    }
    return Trajectory(id=id, system=system, scenario=scenario, events=events)


TALKS = [
    talk(
        "a",
        "Ana: kind",
        "Ben: loud",
        "Ana: kind loud",
        level=1,
        agent_models={"Ana": "x", "Ben": "y"},
    ),
    talk("b", "Ana: kind", "Ben: kind", system="t", agent_models={"Ana": "y", "Ben": "x"}),
]


@pytest.fixture
def scored(tmp_path):
    def scored(trajectories, metric=CHECKLIST):
        rubric = Rubric(name="r", metrics=[{"name": "m", **metric}])
        return judgekit.score(trajectories, judge=Literal(), rubric=rubric, out=tmp_path / "run")

    return scored


def means(run, by):
    slices = judgekit.summarize(run, by=by).slices
    return {(one.value, one.system): one.judge_score.value for one in slices}


def test_each_key_cuts_the_same_answers(scored):
    run = scored(TALKS)
    assert means(run, "agent") == {
        ("Ana", "s"): 4.5,
        ("Ben", "s"): 1,
        ("Ana", "t"): 5,
        ("Ben", "t"): 5,
    }
    assert means(run, "criterion") == pytest.approx(
        {("kind", "s"): 2 / 3, ("loud", "s"): 1 / 3, ("kind", "t"): 1, ("loud", "t"): 1}
    )
    assert means(run, "model") == {("x", "(all)"): 4.75, ("y", "(all)"): 3}
    assert means(run, "scenario") == pytest.approx({("a", "s"): 10 / 3, ("b", "t"): 5})
    assert means(run, "level") == pytest.approx({("1", "s"): 10 / 3, ("(none)", "t"): 5})


def test_where_faults_are_counted_a_criterion_still_shows_what_passes(scored):
    run = scored(TALKS[:1], CHECKLIST | {"higher_is_better": False})
    passed = fmean(not row.missed for row in run.units() if row.criterion == "kind")
    assert means(run, "criterion")["kind", "s"] == pytest.approx(passed) == 1 / 3


@pytest.mark.parametrize(("higher", "answers"), [(True, ["yes", "no"]), (False, ["no", "yes"])])
def test_a_criterion_names_the_answer_whose_share_it_shows(scored, tmp_path, higher, answers):
    run = scored(TALKS[:1], CHECKLIST | {"higher_is_better": higher})
    slices = judgekit.summarize(run, by="criterion").slices
    assert [one.answer for one in slices] == answers
    shares = [{"yes": 2 / 3, "no": 1 / 3}[answer] for answer in answers]
    assert [one.judge_score.value for one in slices] == pytest.approx(shares)
    paper = judgekit.write_report(run, by=["criterion"], out=tmp_path / "t.tex").read_text("utf-8")
    assert f"{'Loud' if higher else 'Kind'} (share of no) &" in paper


def test_a_slice_names_the_criteria_that_it_lacks(tmp_path):
    criteria = [CHECKLIST["checklist"][0], {"name": "met", "scope": "requirement", "question": "?"}]
    rubric = Rubric(name="r", metrics=[CHECKLIST | {"name": "m", "checklist": criteria}])
    judge = FunctionJudge(lambda request: int(request.criterion.name == "kind"))
    judge.by_unit = True
    events = [{"kind": "say", "actor": "Ana", "text": "Hi"}]
    given = [
        Trajectory(id="a", system=system, scenario=scenario, events=events)
        for system, scenario in (("s", {"id": "x", "requirements": ["Pay"]}), ("t", "y"))
    ]
    run = judgekit.score(given, judge=judge, rubric=rubric, out=tmp_path / "run")
    found = judgekit.summarize(run, by=["agent", "scenario", "criterion"])
    assert [one.judge_score.value for one in (*found.scores, *found.slices[:2])] == [4, 5, 5, 5]
    assert [one.without for one in found.slices] == ["met", *[None] * 6]
    paper = judgekit.write_report(run, by=["agent"], out=tmp_path / "t.tex").read_text("utf-8")
    assert all("leaves out met" in text for text in (str(found), paper.partition("tabular")[2]))
    assert "M of t does not measure met" in paper.partition("tabular")[2]


@pytest.mark.parametrize("judge", [Literal(), "rules"])
def test_facts_are_no_part_of_a_sample(tmp_path, judge):
    one = meeting("m", 0, None).model_dump(mode="json", exclude_none=True)
    one["events"] += [{"kind": "say", "actor": "Host", "text": f"kind {n}"} for n in range(9)]
    criteria = [CHECKLIST["checklist"][0], {"name": "came", "fact": "attended"}]
    metric = CHECKLIST | {"name": "m", "checklist": criteria, "sample": 4}
    rubric = Rubric(name="r", metrics=[metric])
    run = judgekit.score([Trajectory(**one)], judge=judge, rubric=rubric, out=tmp_path / "run")
    [mean] = judgekit.summarize(run).scores
    assert (mean.units, mean.units_judged, mean.facts) == (11, 6, 2)
    assert re.findall(r"\d+", mean.caveat) == ["4", "9"] * (judge != "rules") + ["2"]


def test_an_appointment_that_no_recording_reaches_stands_under_the_table(scored, tmp_path):
    one = meeting("m", 0).model_dump(mode="json", exclude_none=True)
    [held] = one["scenario"]["appointments"]
    later = {end: held[end].replace("05-01", "05-02") for end in ("start", "end")}
    one["scenario"]["appointments"] = [held, held | later]
    with pytest.warns(JudgekitWarning):
        run = scored([Trajectory(**one)], LATE)
    with pytest.warns(JudgekitWarning):
        paper = judgekit.write_report(run, out=tmp_path / "t.tex").read_text("utf-8")
    assert "2024-05-02" in paper.partition("tabular")[2]


def test_a_slice_has_the_interval_that_its_ratings_would_have_alone(scored):
    run = scored([talk(f"t{n}", "Ana: kind" if n % 3 else "Ana: loud") for n in range(12)])
    summary = judgekit.summarize(run, by=["agent", "agent"])
    ((whole,), (part,)) = summary.scores, summary.slices
    assert part.judge_score == whole.judge_score
    assert (part.claim, part.scenarios, part.calibrated) == ("new_scenarios", 12, False)


def test_a_crash_counts_against_the_slices_that_it_belongs_to(scored):
    run = scored([talk("a", "Ana: kind", "Ben: kind"), talk("b", "Ana: kind", crashed=True)])
    assert means(run, "agent") == {("Ana", "s"): None, ("Ben", "s"): 5}


def test_an_unknown_key_lists_the_known_ones(scored):
    with pytest.raises(InputError, match="agent, criterion, scenario, model, level"):
        judgekit.summarize(scored(TALKS), by="levle")


def test_labels_of_units_are_averaged_as_shares(scored):
    metric = {"scope": "utterance", "question": "Which?", "labels": ["ask", "tell"]}
    summary = judgekit.summarize(
        scored([talk("a", "Ana: ask", "Ana: ask", "Ana: tell", "Ben: ask")], metric), by="agent"
    )
    assert [one.judge_score.value for one in summary.shares] == [0.75, 0.25]
    assert [one.judge_score.value for one in summary.slices] == pytest.approx([2 / 3, 1 / 3, 1, 0])


def test_sampled_and_failed_units_stand_beside_the_mean(scored, tmp_path):
    lines = [f"Ana: kind {n}" for n in range(30)]
    trajectories = [talk("a", *lines, *lines), talk("b", *lines, "Ana: broken")]
    run = scored(trajectories, CHECKLIST | {"sample": 40})
    summary = judgekit.summarize(run)
    (mean,) = summary.scores
    assert (mean.units, mean.units_judged, mean.units_failed) == (182, 142, 2)
    table = judgekit.write_report(run, out=tmp_path / "table.md").read_text()
    assert "142 of 182" in mean.caveat
    assert mean.caveat in str(summary)
    assert (
        "138 of them not applicable"
        in mean.model_copy(update={"units_not_applicable": 140 - mean.units_failed}).caveat
    )
    assert mean.caveat in table


def test_minutes_get_intervals_of_their_own_size(scored):
    late = [meeting(f"m{n}", n, None) for n in range(12)]
    early = [meeting(f"m{n}", n // 2, system="t") for n in range(12)]
    summary = judgekit.summarize(scored(late + early, LATE))
    mean, (gap,) = summary.scores[0].judge_score, summary.differences
    assert (mean.value, mean.high) == pytest.approx((5.5, 5.5 + 2.200985 * (22 - 5.5) / 12))
    assert -11 < gap.difference.low < 3 < gap.difference.high < 11
    assert any("12 of 24" in note and "never came" in note for note in summary.notes)


def test_minutes_that_are_all_zero_claim_no_certainty(scored):
    both = [meeting(f"m{n}", 0, system=system) for n in range(3) for system in "st"]
    summary = judgekit.summarize(scored(both, LATE))
    for found in (summary.scores[0].judge_score, summary.differences[0].difference):
        assert (found.value, found.high) == (0, None)


@pytest.mark.parametrize("ending", ["md", "tex", "html"])
def test_a_computed_metric_is_never_called_uncalibrated(scored, tmp_path, ending):
    run = scored([meeting("a", 5), meeting("b", 9)], LATE)
    report = judgekit.write_report(run, out=tmp_path / f"r.{ending}", by="agent").read_text()
    for text in (report.split("<script")[0].split("</style>")[-1], str(judgekit.summarize(run))):
        assert "computed" in text.lower()
        assert "uncalibrated" not in text
        assert "1000000" not in text


def test_every_format_has_the_slices(scored, tmp_path):
    run, by = scored(TALKS), ["agent", "criterion"]
    for ending in ("md", "tex", "html"):
        text = judgekit.write_report(run, out=tmp_path / f"r.{ending}", by=by).read_text()
        assert "4.50" in text
        assert "0.67" in text
    with judgekit.write_report(run, out=tmp_path / "r.csv", by=by).open(
        encoding="utf-8-sig"
    ) as file:
        rows = [row for row in csv.DictReader(file) if row["kind"] == "slice"]
    assert [row["by"] for row in rows] == ["agent"] * 4 + ["criterion"] * 4
    assert (rows[0]["value"], rows[0]["judge_score"]) == ("Ana", "4.5")


def test_misses_are_named_worst_first(scored):
    run = scored(TALKS)
    loud, kind = describe_misses(run, read_answers(run, {})).details
    assert all(part in loud for part in ("loud (2 of 5)", "[2] Ben", "[3] Ana", "a of s"))
    assert "kind (1 of 5): [2] Ben" in kind


def test_sotopia_names_the_models_where_no_judge_sees_them(tmp_path):
    episode = {
        "episode_id": "e",
        "agents_background": {"Ana": "A cook.", "Ben": "A baker."},
        "social_interactions": 'Ben said: "Hello."\n\nAna said: "Hi."',
    }
    found = []
    for models in (["judge", "zeta", "alpha"], None):
        (file := tmp_path / "e.json").write_text(json.dumps(episode | {"models": models}))
        found += judgekit.load_trajectories(file)
    assert found[0].metadata["agent_models"] == {"Ana": "zeta", "Ben": "alpha"}
    assert found[0].content_hash() == found[1].content_hash()
