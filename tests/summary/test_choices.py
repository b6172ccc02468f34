import pytest

from judgekit import summarize, write_report
from judgekit.calibration.certificate import Certificate
from judgekit.calibration.checks.registry import load_policy
from judgekit.calibration.result import Provenance, Result, Verdict
from judgekit.judges.protocol import Choice
from judgekit.runs.compare import compare
from tests.support.pairs import ChoosingJudge, higher, side
from tests.support.scripted import rubric, trajectory


def tally(folder, a, b, pick=higher, **options):
    run = compare(a, b, judge=ChoosingJudge(pick), rubric=rubric(), out=folder)
    return summarize(run, **options).results[0]


def counts(result):
    return result.wins_a, result.wins_b, result.ties, result.flips, result.failures


def test_wins_ties_and_the_share(tmp_path):
    result = tally(tmp_path, side("a", [5, 5, 5, 1, 3] * 4), side("b", [3] * 20))
    assert counts(result) == (12, 4, 4, 0, 0)
    assert result.win_share.low < result.win_share.value == pytest.approx(0.7)
    assert (result.first_slot_rate.value, result.calibrated) == (pytest.approx(0.5), False)


def test_a_judge_that_picks_a_slot_only_flips(tmp_path):
    result = tally(tmp_path, side("a", [5] * 4), side("b", [1] * 4), lambda _: "first")
    assert counts(result) == (0, 0, 0, 4, 0)
    assert (result.win_share.value, result.first_slot_rate.value) == (0.5, 1)


@pytest.mark.parametrize("slot", ["first", "second", None])
def test_a_favoured_slot_is_warned_of_in_every_medium(tmp_path, slot):
    def pick(request):
        texts = [one.trajectory.events[0].text for one in (request.first, request.second)]
        return higher(request) if slot is None or "1" in texts else slot

    a, b = side("a", [1] * 5 + [2] * 15), side("b", [3] * 20)
    run = compare(a, b, judge=ChoosingJudge(pick), rubric=rubric(), out=tmp_path / "run")
    shown = {"terminal": str(summarize(run))}
    for end in ("html", "md", "tex", "csv"):
        shown[end] = write_report(run, out=tmp_path / f"r.{end}").read_text("utf-8")
    assert {"15 of 20" in text for text in shown.values()} == {slot is not None}
    rate = {"first": "0.88", "second": "0.12", None: "0.50"}[slot]
    assert rate in next(line for line in shown["tex"].splitlines() if line.startswith("Quality &"))
    assert "a beats b" not in shown["html"]


def test_a_share_that_prints_as_even_names_no_leader(tmp_path):
    a, b = side("a", [5, 1] * 51 + [5]), side("b", [3] * 103)
    found = summarize(compare(a, b, judge=ChoosingJudge(higher), rubric=rubric(), out=tmp_path))
    assert found.results[0].win_share.value == pytest.approx(52 / 103)
    assert "ahead" not in found.leads()[0].text


def test_a_scenario_weighs_the_same_however_many_pairs_it_has(tmp_path):
    def more(system, text):
        return [
            trajectory(f"e{n}", f"{text}.{n:02}", system=system, scenario="s0") for n in range(20)
        ]

    a, b = side("a", [5] + [1] * 9) + more("a", "5"), side("b", [3] * 10) + more("b", "3")
    result = tally(tmp_path, a, b)
    assert (result.wins_a, result.scenarios, result.claim) == (21, 10, "new_scenarios")
    assert result.win_share.value == pytest.approx(0.1)


def test_one_failed_order_fails_the_pair_and_withholds_the_share(tmp_path):
    def pick(request):
        return (
            Choice.failed("no")
            if request.first.trajectory.events[0].text == "9"
            else higher(request)
        )

    result = tally(tmp_path, side("a", [9, 5, 1, 1]), side("b", [3] * 4), pick)
    assert counts(result) == (1, 2, 0, 0, 1)
    assert (result.win_share.value, result.filled_shares) == (None, (0.25, 0.5))


@pytest.mark.parametrize(("of", "trusted"), [("pair_fingerprint", True), ("fingerprint", False)])
def test_only_a_certificate_for_choices_counts(tmp_path, of, trusted):
    fingerprint = getattr(ChoosingJudge(), of)(rubric().metrics[0])
    result = Result.model_construct(
        checks={},
        judge="scripted",
        metric="quality",
        verdict=Verdict.TRUSTED,
        claim="new_scenarios",
        fingerprint=fingerprint,
        fingerprint_digest=fingerprint.digest,
        length_range=None,
    )
    provenance = Provenance.model_construct(policy=load_policy("default"), label_sources=("human",))
    issued = Certificate.model_construct(results=(result,), provenance=provenance)
    assert tally(tmp_path, side("a", [1]), side("b", [2]), certificate=issued).calibrated is trusted
