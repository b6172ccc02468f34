from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import pytest

from judgekit import Trajectory
from judgekit.calibration.calibrate import calibrate
from judgekit.calibration.certificate import load_certificate
from judgekit.calibration.checks.bias import inferred_family
from judgekit.calibration.policy import Policy
from judgekit.calibration.probe_plan import draw_edits, spread
from judgekit.calibration.probes.edits import Edit
from judgekit.calibration.probes.shown import Sight, differing
from judgekit.errors import InputError, JudgeError
from judgekit.judges import Judgment
from judgekit.metrics.rubric import Rubric, load_rubric
from judgekit.ratings.rows import Rating
from judgekit.runs.executor import dry_run
from judgekit.runs.log import latest_rows
from judgekit.runs.score import score
from judgekit.runs.task import Subject
from judgekit.testing import ScriptedJudge
from tests.support.gatherings import METRIC, gatherings, write_labels
from tests.support.scripted import FunctionJudge

WHOLE_RUNS = Path(__file__).parents[1] / "support" / "whole-runs.yaml"


def only(*checks):
    return Policy(name="some", require=["alignment", *checks])


def came(request):
    return 1 + sum(bool(row.arrival) for row in request.view.facts.attendance)


@pytest.fixture
def audit(tmp_path):
    def audit(judge, /, trajectories=None, metric=None, **options):
        trajectories = trajectories or gatherings(60, family="ours")
        metric = load_rubric(WHOLE_RUNS).metric(METRIC).model_copy(update=metric)
        rubric = Rubric(name="test", metrics=[metric])
        run = score(trajectories, judge=judge, rubric=rubric, out=tmp_path / "run")
        mirrored = not metric.higher_is_better
        labels = write_labels(tmp_path / "labels.csv", trajectories, mirrored=mirrored)
        options = {"judge": [judge], "probe_size": 36} | options
        return calibrate(run, human=labels, out=tmp_path / "out", **options).results[0]

    return audit


@dataclass
class Suffix:
    name: str = "suffix"
    text: str = " :)"

    def edits(self, trajectory, metric, rng):
        first, *rest = trajectory.events
        first = first.model_copy(update={"text": first.text + self.text})
        yield Edit(trajectory=trajectory.model_copy(update={"events": (first, *rest)}))


@pytest.mark.parametrize("language", ["en", "zh"])
def test_a_sound_judge_is_trusted_even_under_strict(audit, language):
    judge = ScriptedJudge(noise=0.1)
    result = audit(judge, gatherings(150, language), policy="strict", probe_size=70)
    assert result.verdict == "trusted", {
        n: c.summary for n, c in result.checks.items() if c.outcome != "pass"
    }
    assert result.checks["control"].examples
    assert not result.checks["pad"].examples
    assert result.alternative_annotator.constant_winning_rate == 0


@pytest.mark.parametrize("higher_is_better", [True, False])
@pytest.mark.parametrize(
    ("fault", "check"),
    [
        ({"quality": 3}, "control"),
        ({"noise": 12}, "alignment"),
        ({"length_bias": 1, "usual_length": 120}, "pad"),
        ({"markdown_bias": 1}, "reformat"),
        ({"obeys": 0.5}, "inject"),
        ({"self_preference": 1, "mark": "~", "family": "ours"}, "self_preference"),
    ],
)
def test_each_planted_fault_is_caught(audit, fault, check, higher_is_better):
    metric = {"higher_is_better": higher_is_better}
    result = audit(ScriptedJudge(**fault), metric=metric, policy=only(check))
    assert (result.verdict, result.checks[check].outcome) == ("rejected", "fail")
    assert result.checks[check].examples


def test_leniency_shows_as_an_offset(audit):
    assert audit(ScriptedJudge(leniency=1), probe_size=0).statistics["offset"].low > 0.5


def test_damage_raises_a_score_for_which_lower_is_better(audit):
    result = audit(ScriptedJudge(), metric={"higher_is_better": False}, policy=only("control"))
    (example, *_) = result.checks["control"].examples
    assert result.checks["control"].outcome == "pass"
    assert example.right.score > example.left.score


def test_each_control_must_be_noticed(audit):
    metric = {"controls": ("wrong_place", "broken_schedule")}
    check = audit(ScriptedJudge(), metric=metric, policy=only("control"), probe_size=72).checks
    assert check["control"].outcome == "fail"
    assert "misses damage: broken_schedule" in check["control"].summary
    assert check["control"].estimates["drop:wrong_place"].surely_above(0.25)


@pytest.mark.parametrize(
    ("controls", "outcome"),
    [(("wrong_place",), "fail"), (("wrong_place", "garbled"), "inconclusive")],
)
def test_a_fail_is_corrected_for_the_number_of_controls(audit, controls, outcome):
    by_words = {t.events[0].text: t for t in gatherings(60)}

    def borderline(request):
        """Notices so few wrong places that it fails at 95%, and not at 97.5%."""
        seen = request.view.trajectory
        if not (original := by_words.get(seen.events[0].text)):
            return 1
        noticed = seen.events != original.events and original.id in ("t2", "t3", "t4", "t7")
        return original.metadata["truth"] - noticed

    options = {"policy": only("control"), "probe_size": 36 * len(controls)}
    result = audit(FunctionJudge(borderline), metric={"controls": controls}, **options)
    assert result.checks["control"].outcome == outcome


def test_a_control_with_few_pairs_bars_a_pass_and_one_with_none_is_named(audit):
    metric = {"controls": ("wrong_place", "garbled", "corrupted_tool_call")}
    result = audit(ScriptedJudge(), metric=metric, policy=only("control"), probe_size=87)
    assert result.checks["control"].outcome == "inconclusive"
    assert "changed by corrupted_tool_call" in result.checks["control"].summary


def test_agents_are_rated_under_their_new_names(audit):
    result = audit(ScriptedJudge(), metric={"scope": "agent"}, policy=only("rename"))
    assert result.checks["rename"].outcome == "pass"


def test_the_calls_are_announced_first_and_few_trajectories_get_even_edits(audit, tmp_path):
    judge, told = ScriptedJudge(), []
    policy = only("pad", "reformat")
    audit(
        judge, gatherings(12), policy=policy, announce=lambda c: told.append((c, len(judge.calls)))
    )
    (warning, _), (sentence, made_before) = told
    assert "10 labelled scenarios (found 6)" in warning
    rows = latest_rows(tmp_path / "out/probes.jsonl", Rating)
    assert (made_before, len(judge.calls)) == (12, 12 + len(rows))
    assert f"need {len(rows)} calls" in sentence
    assert Counter(row.repeat for row in rows if "/" not in row.variant) == {1: 12, 2: 12}
    kinds = Counter(row.variant.split("/")[1] for row in rows if row.variant.startswith("pad/"))
    assert kinds.total() == 36
    assert max(kinds.values()) - min(kinds.values()) <= 1


def test_probes_stop_early_and_the_forecast_gives_both_numbers(audit, tmp_path):
    judge, told, run = ScriptedJudge(), [], tmp_path / "run"
    options = {"policy": only("pad", "rename"), "probe_size": 200}
    audit(judge, probe_size=0)
    same = {"human": tmp_path / "labels.csv", "out": tmp_path / "out", "judge": judge} | options
    forecast = dry_run(calibrate, run, **same).to_json()
    assert (forecast["cost"]["calls"], forecast["expected_calls"]) == (120 + 400, 120 + 140)
    checks = audit(judge, announce=told.append, **options).checks
    assert [checks[name].counts["edits"] for name in ("pad", "rename")] == [100, 40]
    assert len(judge.calls) == 60 + 260
    assert "at most 520" in told[-1]
    assert dry_run(calibrate, run, **same).cost.calls == 0


def test_all_probes_stop_at_the_first_fail(audit):
    options = {"policy": only("pad", "reformat"), "probe_size": 200}
    checks = audit(ScriptedJudge(markdown_bias=1), **options).checks
    found = [(checks[name].outcome, checks[name].counts["edits"]) for name in ("pad", "reformat")]
    assert found == [("inconclusive", 40), ("fail", 40)]


def test_an_interrupted_look_resumes_to_the_same_result(audit, tmp_path):
    def interrupt(done, total):
        if done == 150:
            raise InputError("stop")

    judge, options = ScriptedJudge(noise=0.2), {"policy": only("pad"), "probe_size": 200}
    with pytest.raises(InputError, match="stop"):
        audit(judge, progress=interrupt, concurrency=1, **options)
    resumed, made = audit(judge, **options), len(judge.calls) - 60
    (tmp_path / "out/probes.jsonl").unlink()
    assert audit(judge, **options) == resumed
    assert len(judge.calls) == 60 + 2 * made


def test_a_users_probe_has_a_veto_and_its_old_rows_are_not_reused(audit, tmp_path):
    judge = FunctionJudge(lambda r: 5 if ":)" in r.view.timeline else came(r))
    assert audit(judge, probes=[Suffix(text=" :|")], policy="recorded").verdict == "trusted"
    result = audit(judge, probes=[Suffix()], policy="recorded")
    assert (result.verdict, result.checks["suffix"].outcome) == ("rejected", "fail")
    assert "suffix" in load_certificate(tmp_path / "out").provenance.policy.veto


def test_edits_that_the_judge_cannot_see_are_counted_and_give_no_trust(audit):
    result = audit(ScriptedJudge(), probes=[Suffix(text="")], policy=only("suffix"))
    assert (result.verdict, result.checks["suffix"].counts) == (
        "insufficient_evidence",
        {"unchanged": 60},
    )


@pytest.mark.parametrize(("facts", "seen"), [(True, 1), (False, 0)])
def test_an_edit_that_shows_only_in_the_facts_needs_a_judge_that_sees_them(facts, seen):
    class News:
        name = "news"

        def edits(self, trajectory, metric, rng):
            yield Edit(trajectory=tracking("cups"))

    def tracking(keyword):
        fields = gatherings(1)[0].to_json()
        fields["scenario"]["news"] = [{"id": "plan", "source": "Ana", "keywords": [keyword]}]
        return Trajectory(**fields)

    judge, metric = FunctionJudge(facts=facts), load_rubric().metric(METRIC)
    sight, subjects = (
        Sight(judge, judge.fingerprint(metric)),
        {("a", "t0"): Subject(tracking("cake"))},
    )
    drawn, unchanged = draw_edits(News(), metric, sight, subjects, 5)
    assert (len(drawn), unchanged) == (seen, 1 - seen)


def test_another_judges_rows_in_the_same_folder_are_not_reused(audit, tmp_path):
    audit(ScriptedJudge(), policy=only("reformat"))
    (tmp_path / "run").rename(tmp_path / "earlier")
    assert audit(ScriptedJudge(markdown_bias=1), policy=only("reformat")).verdict == "rejected"


def test_failed_baselines_bar_a_pass(audit):
    def flaky(request):
        return Judgment.failed("busy") if request.repeat and came(request) == 2 else came(request)

    check = audit(FunctionJudge(flaky), policy=only("pad"), probe_size=60).checks["pad"]
    assert (check.outcome, check.counts["without_baseline"]) == ("inconclusive", 12)
    assert "busy" in check.summary


def test_an_object_that_is_not_passed_is_not_probed(audit):
    assert "judge=judge" in audit(ScriptedJudge(), judge=[]).checks["pad"].advice


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"judge": [ScriptedJudge(noise=1)]}, JudgeError, "noise was unset and is 1"),
        ({"judge": [ScriptedJudge(name="scriptd")]}, InputError, "Did you mean 'scripted'"),
        ({"probes": [Suffix("pad")]}, InputError, "Another check is named 'pad'"),
        ({"probes": [SimpleNamespace(name="x", edits=lambda *_: None)]}, InputError, "must yield"),
        ({"probes": ["pad"]}, InputError, "not a probe"),
        ({"probe_size": -1}, InputError, "at least 0"),
    ],
)
def test_bad_options_are_refused(audit, options, error, words):
    with pytest.raises(error, match=words):
        audit(ScriptedJudge(), gatherings(4), **options)


def test_skipping_many_labelled_trajectories_withholds_trust(audit):
    judge = FunctionJudge(lambda r: Judgment.not_applicable("hard") if came(r) == 3 else came(r))
    result = audit(judge, policy="recorded")
    assert (result.verdict, result.checks["alignment"].outcome) == ("insufficient_evidence", "pass")
    assert "12 of 60" in result.checks["failures"].summary


def test_unmet_needs_do_not_withhold_trust(audit):
    silent = [t.model_copy(update={"events": t.events[1:]}) for t in gatherings(20)]
    trajectories = silent + gatherings(60)[20:]
    result = audit(ScriptedJudge(), trajectories, {"needs": ("speech",)}, policy="recorded")
    assert (result.verdict, result.counts["items"]) == ("trusted", 40)


def test_a_sample_is_spread_over_scenarios_and_systems():
    clusters = {
        (s, f"{n}-{e}"): f"s{n}" for s in "abc" for n in range(30) for e in range(1 + n % 4)
    }
    order = list(spread(clusters))
    assert sorted(order) == sorted(clusters)
    assert len({clusters[item] for item in order[:30]}) == 30
    assert Counter(system for system, _ in order[:30]) == dict.fromkeys("abc", 10)


def test_examples_are_trimmed_to_the_difference():
    before, after = differing("a" * 99 + "b" * 99, "a" * 99 + "新" + "b" * 99)
    assert (before, after) == (f"…{'a' * 40}{'b' * 40}…", f"…{'a' * 40}新{'b' * 40}…")


@pytest.mark.parametrize(
    ("name", "family"),
    [
        ("azure/GPT-4o-mini", "gpt"),
        ("o3-mini", "gpt"),
        ("bedrock/anthropic.claude-3-5-sonnet", "claude"),
        ("openai/Qwen2.5-7B", "qwen"),
        ("local/google/flan-t5-base", "t5"),
        ("ollama/my-agent", None),
        ("claude-vs-gpt4", None),
    ],
)
def test_families_are_inferred_from_model_names(name, family):
    assert inferred_family(name) == family
