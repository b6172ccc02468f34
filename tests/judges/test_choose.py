import asyncio

import pytest

from judgekit.judges.load import load_judge
from judgekit.judges.protocol import Closable, PairRequest
from judgekit.metrics.prompts import fenced
from judgekit.metrics.rubric import load_rubric
from tests.support.judging import METRIC, WHOLE_RUNS, judge_at, request_for
from tests.support.llm_server import LLMServer, error, prompt_of
from tests.support.pairs import chosen
from tests.support.town import act, party, view

WARM, COLD = request_for("Come to my party!").view, request_for("Go away.").view


def choose(judge, first=WARM, second=COLD, metric=METRIC):
    async def ask():
        try:
            return await judge.choose(PairRequest(first=first, second=second, metric=metric))
        finally:
            if isinstance(judge, Closable):
                await judge.aclose()

    return asyncio.run(ask())


def test_each_candidate_has_its_block_and_the_metric_comes_last():
    with LLMServer(chosen("First")) as server:
        assert [choose(judge_at(server)).winner for _ in range(2)] == ["first"] * 2
    (body,) = server.requests
    parts = fenced(WARM.text()), fenced(COLD.text()), METRIC.question
    places = [prompt_of(body).index(part) for part in parts]
    assert places == sorted(places)
    schema = body["response_format"]["json_schema"]["schema"]
    assert list(schema["properties"]) == ["evidence", "reasoning", "winner"]


def test_a_quotation_must_be_from_the_candidate_that_it_cites():
    evidence = [("first", 1, "my party"), ("second", 1, "my party"), ("second", 1, "go away")]
    with LLMServer(chosen("first", evidence)) as server:
        choice = choose(judge_at(server))
    assert [cited.verified for cited in choice.evidence] == [True, False, True]


def test_an_unknown_winner_is_sent_back_and_then_fails():
    with LLMServer(chosen("both")) as server:
        choice = choose(judge_at(server))
    assert (choice.status, choice.winner, len(server.requests)) == ("failed", None, 3)


@pytest.mark.parametrize(("higher_is_better"), [True, False])
def test_rules_prefer_who_came_whichever_way_the_scale_runs(higher_is_better):
    metric = load_rubric(WHOLE_RUNS).metric("location_adherence")
    metric = metric.model_copy(update={"higher_is_better": higher_is_better})
    came, away = (
        view(act("Ana", at, "16:00", "22:00"), **party(["Ana"])) for at in ("Cafe", "Park")
    )
    pairs = (came, away), (away, came), (came, came), (came, WARM)
    winners = [choose(load_judge("rules"), *pair, metric).winner for pair in pairs]
    assert winners == ["first", "second", "tie", None]


@pytest.mark.parametrize(
    ("votes", "aggregate", "winner"),
    [
        ("first first second", "mean", "first"),
        ("first second", "mean", "tie"),
        ("second first", "median", "tie"),
        ("second tie tie", "mean", "second"),
        ("second tie tie", "median", "tie"),
        ("first broken broken", "mean", None),
        ("first first broken", "mean", None),
    ],
)
def test_a_panel_votes(votes, aggregate, winner):
    members = [{"model": f"openai/{vote}", "name": f"m{n}"} for n, vote in enumerate(votes.split())]

    def reply(body):
        return error(400, "Out of order") if body["model"] == "broken" else chosen(body["model"])

    with LLMServer(reply) as server:
        panel = load_judge({"members": members, "aggregate": aggregate}, api_base=server.url)
        choice = choose(panel)
    assert choice.winner == winner
    assert winner or (choice.status, "m2 (failed)" in choice.error) == ("failed", True)


@pytest.mark.parametrize("spec", ["rules", "openai/test", {"members": ["rules", "openai/test"]}])
def test_choices_have_a_fingerprint_of_their_own(spec):
    judge = load_judge(spec)
    assert judge.pair_fingerprint(METRIC).digest != judge.fingerprint(METRIC).digest
