import pytest

from judgekit import open_run
from judgekit.files.writing import write_json_lines
from tests.support.llm_server import LLMServer, prompt_of
from tests.support.pairs import chosen, side


@pytest.fixture
def audit(cli, tmp_path):
    def audit(scores, labels, *flags):
        if isinstance(scores, list):
            write_json_lines(tmp_path / "judge.jsonl", scores)
            scores = tmp_path / "judge.jsonl"
        write_json_lines(tmp_path / "ana.jsonl", labels)
        fixed = "--human", tmp_path / "ana.jsonl", "--out", tmp_path, "--policy", "recorded"
        return " ".join(cli("calibrate", scores, *fixed, *flags).out.split())

    return audit


def kinder(body):
    prompt = prompt_of(body)
    slot = "first" if prompt.index("Welcome") < prompt.index("Get out") else "second"
    return chosen(slot, [(slot, 1, "Welcome")])


def test_a_certificate_from_compare_serves_compare(cli, audit, tmp_path):
    paths = tmp_path / "old.jsonl", tmp_path / "new.jsonl"
    for shift, path in enumerate(paths):
        texts = [f"{('Welcome', 'Get out')[(n + shift) % 2]} {n}" for n in range(32)]
        write_json_lines(path, [one.to_json() for one in side(path.stem, texts)])
    run = tmp_path / "run"
    with LLMServer(kinder) as server:
        command = "compare", *paths, "--judge", "openai/test", "--api-base", server.url
        command += "--metric", "interaction_quality", "--out", run
        assert "uncalibrated" in cli(*command).out
        best = {row.pair: row.winner for row in open_run(run).preferences()}
        out = audit(
            run, [{"pair": pair, "winner": own} for pair, own in best.items()], "--person", "ana"
        )
        again = cli(*command, "--certificate", tmp_path / "certificate.json").out
    for words in ("the majority: 1.00", "in every order: 1.00", " old 0.50 ["):
        assert words in out
    assert "`judgekit compare --certificate`" in out
    assert "trusted" in again
    assert "uncalibrated" not in again


def test_one_order_gets_advice_and_open_checks_are_named(audit):
    facts = {"order": "ab", "length_a": 90, "length_b": 10}
    judge = [{"pair": n, "winner": "aaab"[n % 4]} | facts for n in range(12)]
    out = audit(judge, [{"pair": n, "winner": "aabb"[n % 4]} for n in range(12)])
    assert "Judge each pair in both orders" in out
    assert "share, by the judge: 0.75" in out
    assert "share, by the labels: 0.50" in out
    assert "Next: A pass needs" in out
    assert "30 labelled pairs (found 12)" in out
    assert "trajector" not in out


def test_among_three_there_is_one_first_slot_rate_and_it_stands_beside_chance(audit):
    judge = [
        {"pair": n, "order": order, "winner": order[0] if n % 2 else "b"}
        for n in range(60)
        for order in ("abc", "bca", "cab")
    ]
    out = audit(judge, [{"pair": n, "winner": "cb"[n % 2 == 0]} for n in range(60)])
    assert "the first slot wins 0.67" in out
    assert "First-slot rate: 0.67" in out
    assert "against 0.33 by chance" in out
    assert "Top-1 agreement corrected for chance" in out


def test_four_pairs_get_no_interval_of_no_width(audit):
    labels = [{"pair": n, "winner": "aaab"[n]} for n in range(4)]
    out = audit([row | {"length_a": 90 + row["pair"], "length_b": 10} for row in labels], labels)
    assert "4 1.00 [none]" in out
    assert "r = 1.00 (no interval: there are only 4 items)" in out
    assert "[1.00, 1.00]" not in out
    assert "[0.00, 0.00]" not in out
