import json

import numpy as np
import pytest
from scipy.spatial.distance import jensenshannon
from scipy.stats import entropy

from benchmarks import fidelity_time_use as benchmark
from judgekit.errors import InputError
from judgekit.fidelity.time_use import audit_time_use
from judgekit.fidelity.time_use_diary import load_codebook
from judgekit.files.reading import bundled
from judgekit.trajectory.events import Event
from judgekit.trajectory.models import Trajectory
from tests.support.llm_server import LLMServer

SIMULATED = bundled("fixtures/fidelity/time-use") / "simulated.csv"
REFERENCE = SIMULATED.with_name("reference.csv")
EXAMPLE = "fidelity", "time-use", SIMULATED, "--reference", REFERENCE


def diary(file, users=12, **minutes):
    rows = (f"u{user},{name},{time}\n" for user in range(users) for name, time in minutes.items())
    file.write_text("user,activity,minutes\n" + "".join(rows))
    return file


def figures(audit):
    return {figure.name: figure for section in audit.sections for figure in section.figures}


def act(text, start, end=None):
    start, end = (hour and f"2024-01-01T{hour:02}:00" for hour in (start, end))
    return Event(kind="act", actor="Ana", text=text, start=start, end=end)


def judged(server):
    return "--judge", "openai/test", "--api-base", server.url


def test_the_first_and_longest_keyword_decides_in_both_languages():
    expected = {
        "Sleeping after work": "sleep",
        "working out": "leisure",
        "a great business": None,
        "正在准备早餐": "household",
        "在家看TV节目": "leisure",
    }
    assert load_codebook("activities").by_keywords(list(expected)) == list(expected.values())


def test_shares_weigh_actions_by_duration_and_say_what_is_odd():
    events = act("sleeping", 1, 7), act("whittling", 6, 8), act("eating", 9)
    audit = audit_time_use(Trajectory(id="day", events=events))
    assert figures(audit)["sleep, simulated"].estimate.value == 0.75
    assert figures(audit)["uncoded, simulated"].counts == {"minutes": 120, "users": 1}
    assert audit.outcome == "inconclusive"
    assert "No reference" in audit.finding
    assert "left out: 1" in audit.notes[0]
    assert "overlap" in audit.notes[1]


def test_divergences_match_scipy():
    found = figures(audit_time_use(SIMULATED, reference=REFERENCE))
    ours, theirs = (
        np.array([one.estimate.value for name, one in found.items() if name.endswith(side)][:6])
        for side in (", simulated", ", reference")
    )
    kl, js = entropy(theirs + 0.001, ours + 0.001, base=2), jensenshannon(ours, theirs, base=2) ** 2
    assert found["KL, simulated"].estimate.value == pytest.approx(kl)
    assert found["Jensen-Shannon, simulated"].estimate.value == pytest.approx(js)
    assert found["KL, halves of the reference"].control


@pytest.mark.parametrize(
    ("minutes", "outcome"),
    [
        ({"sleeping": 50, "working": 50}, "not_flagged"),
        ({"sleeping": 65, "working": 35}, "flagged"),
        ({"sleeping": 50, "working": 32, "filing": 18}, "inconclusive"),
        ({"sleeping": 30, "working": 30, "filing": 40}, "inconclusive"),
        ({"sleeping": 47, "working": 47, "filing": 6}, "inconclusive"),
        ({"sleeping": 48, "working": 48, "filing": 4}, "not_flagged"),
        ({"filing": 100}, "inconclusive"),
        ({"sleeping": 90, "working": 10, "users": 9}, "inconclusive"),
    ],
)
def test_neither_uncoded_time_nor_few_users_make_a_finding(tmp_path, minutes, outcome):
    simulated = diary(tmp_path / "a.csv", **{"users": 40} | minutes)
    reference = diary(tmp_path / "b.csv", users=40, sleeping=50, working=50)
    assert audit_time_use(simulated, reference=reference).outcome == outcome


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("user,category,minutes\na,slep,5", "2.*category.*slep.*sleep"),
        ("user,activity,minutes\na,nap,-5", "2.*minutes.*duration.*-5"),
        ("user,activity,minutes\n,nap,5", "2.*'user'.*empty"),
        ("who,activity,minutes\na,nap,5", "needs the columns"),
        ("user,activity,minutes\na,nap,0", "no timed activity"),
    ],
)
def test_a_bad_diary_is_refused(tmp_path, text, message):
    (tmp_path / "a.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        audit_time_use(tmp_path / "a.csv")


def test_systems_are_not_pooled():
    runs = [Trajectory(id="day", system=name, events=(act("nap", 1, 2),)) for name in "ab"]
    with pytest.raises(InputError, match="several systems"):
        audit_time_use(runs)


def test_a_few_replications_of_the_benchmark():
    assert all(benchmark.flagged_share(*one[:3], 3) > 0.6 for one in benchmark.FAULTY.values())
    assert benchmark.flagged_share(*benchmark.FAITHFUL["faithful"][:3], 10) <= 0.2


def test_the_command_ends_with_the_finding_and_writes_a_page(cli, tmp_path):
    result = cli(*EXAMPLE, "--out", tmp_path)
    assert result.code == 0
    assert "control" in result.out
    assert result.out.splitlines()[-1].startswith("Flagged. Of their time")
    page = (tmp_path / "report.html").read_text()
    assert page.count('<div class="intervals">') == 3
    (tmp_path / "report.html").unlink()
    assert cli("report", tmp_path).code == 0
    assert (tmp_path / "report.html").read_text() == page
    flags = cli(*EXAMPLE, "--json").json["flags"]
    assert flags == ["more_work_and_study", "less_household", "less_leisure"]


def test_a_category_stays_text_in_the_page(cli, tmp_path):
    categories = {"<i>rest</i>": {"meaning": "Rest."}, "toil": {"meaning": "Toil."}}
    (tmp_path / "book.json").write_text(json.dumps({"name": "own", "categories": categories}))
    assert cli(*EXAMPLE, "--codebook", tmp_path / "book.json", "--out", tmp_path).code == 3
    page = (tmp_path / "report.html").read_text()
    assert "&lt;i&gt;rest" in page
    assert "<i>rest" not in page


def test_a_judge_codes_each_text_once_and_leaves_a_run(cli, tmp_path):
    reply = json.dumps({"evidence": [], "reasoning": "It is.", "category": 6})
    with LLMServer(reply) as server:
        assert cli(*EXAMPLE, *judged(server), "--dry-run", "--json").json["judgments"] == 6
        assert not server.requests
        audit = cli(*EXAMPLE, *judged(server), "--out", tmp_path, "--json").json
    assert audit["spent"]["calls"] == 6
    shares = {one["name"]: one["estimate"]["value"] for one in audit["sections"][0]["figures"]}
    assert shares["travel, simulated"] == 1
    assert "uncalibrated" in audit["notes"][-1]
    assert (tmp_path / "coding/run.json").is_file()


def test_time_whose_call_failed_is_uncoded(cli):
    with LLMServer("No idea.") as server:
        result = cli(*EXAMPLE, *judged(server), "--json")
    assert result.code == 3
    assert "6 of 6 texts got no label" in result.json["notes"][0]
    assert "100.0% of the simulator's" in result.json["finding"]


def test_the_stanford_run_gets_its_shares(public_data):
    audit = audit_time_use(public_data / "trajectories/generative_agents/compressed_step-3-20")
    found = figures(audit)
    assert sum(one.estimate.value for one in found.values()) == pytest.approx(1)
    assert max(found, key=lambda name: found[name].estimate.value) == "sleep, simulated"
    assert found["sleep, simulated"].counts["users"] == 3
    assert 0 < found["uncoded, simulated"].estimate.value < 0.2


def test_a_pass_says_what_uncoded_time_could_hide(tmp_path):
    simulated = diary(tmp_path / "a.csv", sleeping=50, working=50)
    reference = diary(tmp_path / "b.csv", sleeping=48, working=48, filing=4)
    assert "could add about 4.0" in audit_time_use(simulated, reference=reference).finding


def test_the_chinese_run_cannot_pass_even_against_itself(public_data):
    run = public_data / "trajectories/generative_agents_cn/book-party-extended"
    audit = audit_time_use(run, reference=run)
    assert audit.outcome == "inconclusive"
    assert "Uncoded time" in audit.finding


def test_chinese_synonyms_are_coded_as_their_english_is():
    english = ["napping", "showering", "giving a lecture", "tidying up", "chatting", "driving"]
    chinese = ["打个盹后补觉", "正在淋浴", "给学生讲课", "收拾屋子", "与邻居闲聊", "驾车进城"]
    book = load_codebook("activities")
    assert book.by_keywords(chinese) == book.by_keywords(english) == list(book.categories)


def test_a_verb_that_needs_its_object_settles_nothing():
    work = ["讨论工作", "与同学交流论文观点", "观看在线课程视频", "回到办公桌继续工作", "阅读文献"]
    work += ["watching a lecture", "reading for an exam", "talking to a client", "收拾研究笔记"]
    unknown = ["讨论", "交流", "观看", "回到", "走到柜台", "在床上看书", "清理数据"]
    unknown += ["watching", "reading in bed", "playing", "conversing", "cleaning data"]
    book = load_codebook("activities")
    assert set(book.by_keywords(work)) == {"work_and_study"}
    assert set(book.by_keywords(unknown)) == {None}


def test_a_coder_that_gives_one_category_is_pointed_out(tmp_path):
    naps = diary(tmp_path / "a.csv", **{f"nap {number}": 5 for number in range(10)})
    assert "10 of 10 distinct activities under sleep" in audit_time_use(naps).notes[-1]


def test_two_systems_are_compared_over_the_hours_that_both_cover():
    def minutes(audit):
        found = figures(audit)
        return [found[f"sleep, {side}"].counts["minutes"] for side in ("simulated", "reference")]

    night = Event(
        kind="act", actor="Ana", text="sleeping", start="2023-05-01T22:00", end="2023-05-03T09:00"
    )
    long = Trajectory(id="long", events=[night])
    short = Trajectory(id="short", events=[act("sleeping", 8, 10), act("working", 10, 12)])
    audit = audit_time_use(long, reference=short)
    assert minutes(audit) == [240 + 60, 120]
    assert any("08:00-12:00" in note for note in audit.notes)
    evening = Trajectory(id="evening", events=[act("working", 18, 20)])
    with pytest.raises(InputError, match=r"18:00-20:00 .* 08:00-12:00"):
        audit_time_use(evening, reference=short)
