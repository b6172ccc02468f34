"""The section in headless Chromium, under a policy stricter than the report's own."""

import json

import pytest

from judgekit.document.blocks import Document, Section
from judgekit.importers.load import load_trajectories
from judgekit.judges.protocol import Choice, Judgment
from judgekit.metrics.rubric import Metric, Rubric
from judgekit.ratings.rows import Evidence, Rating, WindowScore
from judgekit.report import explorer
from judgekit.report.explorer import Explorer, anchor
from judgekit.report.html import html_text
from judgekit.runs.compare import compare
from judgekit.runs.score import score
from judgekit.trajectory.models import Trajectory
from tests.support.browser import browser, overflows, page  # noqa: F401
from tests.support.pairs import ChoosingJudge, side
from tests.support.town import act, party, say

# ruff: noqa: F811 (The fixtures are imported.)

expect = pytest.importorskip("playwright.sync_api").expect

MARKUP = "</script><img src=x onerror=alert(1)><!--{0}&amp;#%\"'"
EVENTS = [
    say("Ana", "Come at five!", to=["Bo"], start="16:00", location="Cafe"),
    act("Bo", "Park", "16:00"),
    act("Bo", "Park", "16:30"),
    act("Bo", "Cafe", "17:30", "19:00", text="dances"),
]


class Answering(ChoosingJudge):
    """Gives what a function makes of the first event's text."""

    def __init__(self, answer=lambda text: Judgment(score=3), **settings):
        super().__init__(**settings)
        self.answer = answer

    async def rate(self, request):
        return self.answer(request.view.trajectory.events[0].text)


def rubric(name="warmth", question="How warm?"):
    metric = Metric(name=name, question=question, scale={"min": 1, "max": 5})
    return Rubric(name="test", metrics=(metric,))


def episode(name="one", events=EVENTS, system="town"):
    return Trajectory(id=name, system=system, scenario={"id": "party"} | party(), events=events)


@pytest.fixture
def scored(tmp_path):
    def run(trajectories, judge=None, out="run", **metric):
        judge = judge or Answering()
        return score(trajectories, judge=judge, out=tmp_path / out, rubric=rubric(**metric))

    return run


@pytest.fixture
def show(page, tmp_path):
    def open_section(*runs, labels=(), fragment=""):
        sections = [Explorer(runs, labels).section()]
        document = Document(kind="k", title="t", conclusion=Section("c", []), sections=sections)
        file = tmp_path / "page.html"
        file.write_text(html_text(document), encoding="utf-8")
        page.goto(file.as_uri() + fragment)
        page.wait_for_selector("#explorer[data-ready]")
        return page

    return open_section


def rows(page):
    return [row.split("\t") for row in page.locator("tbody tr").all_inner_texts()]


def current_entry(page):
    return page.locator(".x-timeline [aria-current]")


def by_number(text):
    return Judgment.failed("timed out") if text == "x" else Judgment(score=float(text))


def test_the_list_sorts_and_searches_and_a_failure_is_no_score(show, scored):
    labels = [
        Rating(trajectory=name, metric="warmth", rater=rater, score=value)
        for name, rater, value in [("t0", "p", 1), ("t0", "q", 2), ("gone", "p", 5)]
    ]
    page = show(scored(side("a", [4, "x", 2]), Answering(by_number, name="j")), labels=labels)
    page.get_by_role("button", name="warmth j").click()
    assert rows(page) == [
        ["t2", "a", "s2", "2", "–", "0"],
        ["t0", "a", "s0", "4", "1.5", "0"],
        ["t1", "a", "s1", "failed", "–", "1"],
    ]
    page.keyboard.press("Enter")
    assert [row[0] for row in rows(page)] == ["t0", "t2", "t1"]
    expect(page.locator(".x-list")).to_contain_text("match no single trajectory here: 1.")

    page.get_by_label("Search").fill("FAILED")
    page.locator("tbody a").click()
    expect(page.locator(".x-judgment")).to_contain_text("timed out")
    page.get_by_label("Search").fill("failed s0")
    expect(page.get_by_role("status")).to_have_text("No trajectories")


def test_quotations_lead_to_their_entries_and_unverified_ones_say_so(show, scored):
    cited = [(3, "waits", True), (4, "sings", False), (99, "leaves", False)]
    evidence = tuple(Evidence(event=n, quote=quote, verified=ok) for n, quote, ok in cited)
    page = show(scored([episode()], Answering(lambda _: Judgment(score=2, evidence=evidence))))
    assert page.locator(".x-judgment li").all_inner_texts() == [
        "[3] waits",
        "[4] sings unverified: not in that event",
        "[99] leaves unverified: no such event",
    ]
    expect(page.locator(".x-judgment a")).to_have_count(2)
    expect(page.locator(".x-cited .x-number")).to_have_text("[2]")
    for _ in range(2):  # The second time, the fragment does not change.
        page.locator(".x-judgment a").first.click()
        expect(current_entry(page)).to_contain_text("[2]16:00-16:30 Bo at Park (2 times)")
        expect(current_entry(page)).to_be_focused()
        expect(current_entry(page)).to_be_in_viewport()


def test_the_chart_is_to_scale_and_the_keyboard_reaches_its_events(show, scored):
    page = show(scored([episode()]))
    lane = page.locator(".x-lane", has_text="Bo")
    track = lane.locator(".x-track").bounding_box()
    for mark, hours in [(".x-visit >> nth=1", (1.5, 1.5)), (".x-window", (1, 2))]:
        box = lane.locator(mark).bounding_box()
        shares = (box["x"] - track["x"]) / track["width"], box["width"] / track["width"]
        assert [3 * share for share in shares] == pytest.approx(hours, abs=0.01)
    expect(page.locator(".x-window:not(i)")).to_have_count(1)
    expect(page.locator("a.x-speech")).to_have_count(1)

    page.locator("summary").last.focus()
    for key in ("Tab", "ArrowDown", "ArrowRight"):
        page.keyboard.press(key)
    expect(page.locator(".x-readout")).to_have_text("Bo at Cafe, 2023-02-14 17:30 to 19:00 [4]")
    page.keyboard.press("Enter")
    expect(current_entry(page)).to_contain_text("dances")


def test_without_a_clock_there_is_a_word_in_place_of_the_chart(show, scored):
    page = show(scored(side("a", [1])))
    expect(page.locator(".x-detail")).to_contain_text("no chart, as the recording has no clock")


@pytest.mark.parametrize("text", [MARKUP, "林小雨 在咖啡馆🎉"])
def test_every_field_stays_text(show, scored, text):
    events = [
        say(text, text, to=[text], start="17:00", location=text),
        act(text, text, "17:30", "19:00", text=text),
    ]
    scenario = {"id": text, "description": text, "roles": {text: text}} | party(text, text)
    hostile = Trajectory(id=text, system=text, scenario=scenario, events=events)
    evidence = (Evidence(event=1, quote=text, verified=True),)
    judge = Answering(lambda _: Judgment(score=1, reasoning=text, evidence=evidence), name=text)
    label = Rating(trajectory=text, metric=text, rater=text, status="failed", error=text)
    run = scored([episode(), hostile], judge, name=text, question=text)
    page = show(run, labels=[label], fragment=anchor(text, text))

    assert rows(page)[1][:3] == [text] * 3
    places = "th small, h3, h5, summary, details li, q, .x-who, .x-visit, .x-legend, .x-timeline"
    for selector in [*places.split(", "), ".x-judgment", ".x-judgment >> nth=1"]:
        assert text in page.locator(selector).first.text_content(), selector
    expect(page.locator("img")).to_have_count(0)
    page.get_by_label("Search").fill(text)
    assert len(rows(page)) == 1


def test_the_fragment_opens_a_trajectory_and_back_returns(show, scored):
    page = show(scored(side("a b", [1, 2, 3])), fragment=anchor("a b", "t1"))
    expect(page.locator("h3")).to_have_text("t1 · a b")
    page.get_by_role("link", name="t2").press("Enter")
    expect(page.locator("h3")).to_have_text("t2 · a b")
    expect(page.locator("h3")).to_be_focused()
    page.go_back()
    expect(page.locator("tr[aria-current=true] a")).to_have_text("t1")
    page.evaluate("hash => location.hash = hash", anchor("a b", "t9"))
    expect(page.get_by_role("alert")).to_contain_text("no trajectory “t9”")


def test_runs_share_a_row_only_where_the_trajectory_is_the_same(show, scored):
    first = scored(side("a", [1, 2]), Answering(by_number, name="j"))
    second = scored(side("a", [1, 5]), Answering(by_number, name="k"), out="second")
    page = show(first, second)
    assert [[row[0], *row[3:5]] for row in rows(page)] == [
        ["t0", "1", "1"],
        ["t1", "2", "–"],
        ["t1 (version 2)", "–", "5"],
    ]
    page.locator("tbody a").last.click()
    expect(page.locator(".x-answer")).to_have_text("5")


def test_a_pair_shows_both_orders_and_links_to_the_other_candidate(show, tmp_path):
    evidence = (Evidence(event=1, quote="said", verified=False, candidate="first"),)
    judge = ChoosingJudge(lambda _: Choice(winner="first", evidence=evidence))
    sides = side("old", [1]), side("new", [2])
    page = show(compare(*sides, judge=judge, out=tmp_path / "run", rubric=rubric()))
    assert [row[3] for row in rows(page)] == ["won 1, lost 1"] * 2
    verdicts = page.locator(".x-verdict")
    expect(verdicts).to_contain_text(["old shown firstold wins", "new shown firstnew wins"])
    page.get_by_role("link", name="new [1]").click()
    expect(page.locator("h3")).to_have_text("t0 · new")
    expect(current_entry(page)).to_contain_text(": 2")


def test_many_trajectories_keep_the_document_small(show, scored, monkeypatch):
    monkeypatch.setattr(explorer, "_CHUNK_CHARACTERS", 50_000)
    page = show(scored(side("a", range(1500))), fragment=anchor("a", "t1234"))
    expect(page.locator(".x-timeline")).to_contain_text(": 1234")
    expect(page.get_by_role("status")).to_have_text("Trajectories 1,231–1,245 of 1,500")
    page.get_by_role("button", name="Next").click()
    assert rows(page)[0][0] == "t1245"
    assert page.locator("#explorer script").count() > 3
    assert page.locator("*").count() < 250


@pytest.mark.filterwarnings("ignore:.*of the scenario .party., is not")
def test_a_long_timeline_turns_to_the_page_of_an_event(show, scored):
    events = [say("Ana", f"line {number}") for number in range(1, 1201)]
    page = show(scored([episode(events=events)]), fragment=anchor("town", "one") + "&event=1001")
    expect(current_entry(page)).to_contain_text("line 1001")
    expect(page.locator(".x-timeline li")).to_have_count(200)
    page.get_by_role("link", name="[1100]").click()
    assert page.url.endswith("&event=1100")
    page.reload()
    expect(current_entry(page)).to_contain_text("line 1100")


@pytest.mark.filterwarnings("ignore:.*of the scenario .party., is not")
def test_a_crowd_in_long_named_places_fits_a_phone(show, scored, page):
    events = [
        act(f"Agent {'x' * who}", f"{'Wide' * 30}{(who + hour) % 14}", f"{hour:02}:00")
        for hour in range(24)
        for who in range(25)
    ]
    page.set_viewport_size({"width": 390, "height": 800})
    show(scored([episode("long" * 50, events)]))
    expect(page.locator(".x-who")).to_have_count(26)
    expect(page.locator(".x-legend")).to_contain_text("4 other places")
    assert not overflows(page)
    page.get_by_label("Show").select_option(index=1)
    expect(page.locator(".x-lane").nth(1).locator(".x-visit")).to_have_count(6)


@pytest.mark.filterwarnings("ignore:No recording reaches the appointment")
def test_the_stanford_run_has_a_lane_per_agent_and_all_its_events(show, public_data, tmp_path):
    scenario = tmp_path / "party.json"
    scenario.write_text(json.dumps({"id": "party"} | party("Maria Lopez", "Hobbs Cafe")))
    folder = public_data / "trajectories/generative_agents/compressed_step-3-20"
    trajectories = load_trajectories(folder, scenario=scenario)
    page = show(score(trajectories, judge="rules", out=tmp_path / "run"))
    expect(page.locator(".x-who")).to_have_count(3)
    expect(page.locator(".x-timeline li")).to_have_count(len(trajectories[0].view().entries))
    expect(page.locator(".x-legend li").first).to_have_text("Hobbs Cafe")
    expect(page.locator(".x-legend")).to_contain_text("outside the recording")


def test_a_rating_says_how_it_was_read_and_links_to_its_windows(scored, show):
    windows = (
        WindowScore(first_event=1, last_event=2, score=5),
        WindowScore(first_event=4, last_event=4, score=2, member=MARKUP),
    )
    long = Answering(lambda text: Judgment(score=2, reading="windows", windows=windows))
    short = Answering(lambda text: Judgment(score=2, reading="whole"))
    runs = scored([episode()], long), scored([episode()], short, out="whole")
    page = show(*runs, fragment=anchor("town", "one"))
    expect(page.locator(".x-judgment .x-note")).to_have_text(
        [f"Read in 2 windows: [1\N{EN DASH}2] 5, [4\N{EN DASH}4] 2 ({MARKUP})", "Read whole."]
    )
    page.locator(".x-judgment a").last.click()
    expect(page.locator(".x-timeline [aria-current]")).to_contain_text("dances")
