from itertools import permutations

import pytest

from judgekit import compare, score, summarize
from judgekit.errors import InputError, JudgeError
from judgekit.judges.load import load_judge
from judgekit.report.paper import judge_words
from judgekit.runs.executor import dry_run
from tests.support.judging import METRIC, rate
from tests.support.llm_server import LLMServer, answering, error, verdict, with_logprobs
from tests.support.pairs import chosen
from tests.support.scripted import rubric, trajectory

REPLIES = {
    "low": verdict(1, "Cold."),
    "high": verdict(4, "Warm."),
    "top": verdict(5),
    "sure": with_logprobs(verdict(2), {2: 0.95, 3: 0.05}),
    "unsure": with_logprobs(verdict(2), {2: 0.6, 3: 0.4}),
    "broken": error(400, "Out of order"),
    "locked": error(401, "No"),
}


@pytest.fixture
def server():
    with LLMServer(lambda body: REPLIES[body["model"]]) as server:
        yield server


def panel(server, names, **settings):
    members = [name if name == "rules" else f"openai/{name}" for name in names]
    return load_judge({"members": members, **settings}, api_base=server.url)


def test_order_decides_nothing_when_a_member_fails(server):
    panels = [panel(server, names, quorum=2) for names in permutations(["low", "high", "broken"])]
    first, *others = map(rate, panels)
    assert others == [first] * 5
    assert len({judge.fingerprint(METRIC).digest for judge in panels}) == 1
    assert (first.score, first.method) == (2.5, "mean of 2/3")
    assert first.absent == ("openai/broken",)
    assert first.reasoning.splitlines() == [
        "openai/broken (failed): HTTP 400: Out of order",
        "openai/high (4): Warm.",
        "openai/low (1): Cold.",
    ]
    assert len(server.requests) == 2 + 6


@pytest.mark.parametrize(
    ("names", "settings"), [(["low", "broken"], {}), (["low", "high", "broken"], {"quorum": 3})]
)
def test_without_a_quorum_there_is_no_score(server, names, settings):
    judgment = rate(panel(server, names, **settings))
    assert (judgment.status, judgment.score) == ("failed", None)
    assert "no quorum" in judgment.error
    assert "Out of order" in judgment.error


def test_a_quorum_that_can_never_be_reached_is_not_a_failure(server):
    assert rate(panel(server, ["low", "rules"])).status == "not_applicable"


def test_the_median(server):
    assert rate(panel(server, ["low", "high", "top"], aggregate="median")).score == 4


def test_a_member_that_cannot_work_stops_the_run(server):
    with pytest.raises(JudgeError, match="OPENAI_API_KEY"):
        rate(panel(server, ["low", "high", "locked"]))


@pytest.mark.parametrize(
    ("names", "expected", "asked"),
    [
        (["sure", "high"], 2.05, ["sure"]),
        (["unsure", "high"], 4, ["unsure", "high"]),
        (["low", "high", "unsure"], 2.4, ["low", "high", "unsure"]),
        (["sure", "broken"], 2.05, ["sure"]),
        (["broken", "high"], None, ["broken"]),
        (["unsure", "broken", "high"], None, ["unsure", "broken"]),
    ],
)
def test_a_cascade_asks_in_order_until_a_member_is_sure(server, names, expected, asked):
    cascade = panel(server, names, sure=0.9)
    judgment = rate(cascade)
    assert judgment.score == pytest.approx(expected)
    assert judgment.reasoning.startswith(f"openai/{asked[-1]} ")
    assert list(dict.fromkeys(body["model"] for body in server.requests)) == asked
    others = cascade, panel(server, names[::-1], sure=0.9), panel(server, names, sure=0.8)
    assert len({one.fingerprint(METRIC).digest for one in others}) == 3


def test_a_dry_run_counts_every_member_of_a_cascade(server):
    cascade = panel(server, ["sure", "high"], sure=0.9)
    assert (
        dry_run(score, [trajectory("t")], judge=cascade, rubric=rubric(), out=None).cost.calls == 2
    )


def test_a_cascade_hands_on_a_failure_only_with_a_quorum(server):
    assert rate(panel(server, ["broken", "high"], sure=0.9)).status == "failed"
    assert rate(panel(server, ["broken", "high"], sure=0.9, quorum=1)).score == 4


def test_a_member_that_abstains_is_no_failure(server):
    judgment = rate(panel(server, ["low", "high", "rules"]))
    assert (judgment.score, judgment.absent) == (2.5, ("rules",))


@pytest.fixture(params=["whole", "units", "pairs"])
def jury(request, tmp_path):
    """Runs a panel whose member `c` fails on the system `long`, while it is among `down`."""
    kind, down = request.param, {"c"}
    checklist = {"scope": "utterance", "checklist": [{"name": "c", "question": "Polite?"}]}
    short, long = (
        [
            trajectory(f"t{n}", f"{system}-winded {n}", system=system, scenario=f"s{n}")
            for n in (1, 2)
        ]
        for system in ("short", "long")
    )

    def reply(body):
        if body["model"] in down and "long-winded" in str(body):
            return error(400, "Too long")
        if kind == "units":
            return answering(lambda _: "yes")(body)
        return chosen("tie") if kind == "pairs" else verdict(3)

    def run(**settings):
        options = {"judge": panel(server, "abc", **settings), "out": tmp_path / "run"}
        options["rubric"] = rubric(**checklist if kind == "units" else {})
        return (
            compare(short, long, **options) if kind == "pairs" else score(short + long, **options)
        )

    with LLMServer(reply) as server:
        run.down, run.server, run.hit = down, server, 4 if kind == "pairs" else 2
        yield run


def test_a_members_failure_is_counted_and_only_it_is_asked_again(jury):
    assert sum(summarize(jury()).failures.values()) == jury.hit
    jury.down.clear()
    before = len(jury.server.requests)
    assert {(row.status, row.absent) for row in jury().rows()} == {("ok", None)}
    assert [body["model"] for body in jury.server.requests[before:]] == ["c"] * jury.hit


def test_a_quorum_that_was_set_holds_and_the_summary_says_who_was_absent(jury):
    summary = summarize(jury(quorum=2))
    [note] = [note for note in summary.notes if "openai/c" in note]
    assert not summary.failures
    assert f"{jury.hit} of {jury.hit}" in note
    assert jury.hit == 4 or "0 of 2 judgments of short" in note
    with pytest.raises(InputError, match=r"another fingerprint.*member_failures"):
        jury()


@pytest.mark.parametrize(
    ("settings", "rule"),
    [
        ({}, ["mean", "least 2", "none fails"]),
        ({"aggregate": "median", "quorum": 1}, ["median", "least 1"]),
        ({"sure": 0.9}, ["cascade", "0.9"]),
    ],
)
def test_a_paper_names_the_members_and_the_rule(server, settings, rule):
    words = judge_words("jury", panel(server, ["low", "high"], **settings).fingerprint(METRIC))
    assert all(part in words for part in ["openai/low", "openai/high", *rule])
    assert ("none fails" in words) == (not settings)
