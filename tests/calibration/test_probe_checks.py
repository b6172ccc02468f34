import numpy as np
import pytest

from benchmarks.simulation import seen_at, stopping_early
from judgekit.calibration.checks.limits import stretch_of
from judgekit.calibration.checks.probe import ControlChecker, ProbeChecker
from judgekit.calibration.checks.trials import Look, Trials
from judgekit.calibration.policy import Thresholds
from judgekit.metrics.ordinal import Scale
from tests.support.ratings import H1, H2, SCENARIOS, World

DEFAULTS = Thresholds()
EACH = np.arange(200)

check_injection, check_control = ProbeChecker("inject").test, ControlChecker().test


def trials(change, size=200, rerun=0.0, **fields):
    baseline = np.full(size, 2.0)
    defaults = {
        "baseline": baseline,
        "rerun": baseline + rerun,
        "edited": baseline + change,
        "items": np.arange(size),
        "clusters": np.arange(size) % 25,
        "kinds": ["edit"] * size,
        "positions": [None] * size,
        "scale": Scale(min=1, max=5),
    }
    return Trials(**defaults | fields)


def probe(given, thresholds=DEFAULTS, upper_side_only=False):
    return ProbeChecker("pad" if upper_side_only else "reformat").test(given, thresholds)


# Each check with a change that passes it.
CHECKS = pytest.mark.parametrize(
    ("check", "change"), [(probe, 0.0), (check_injection, 0.0), (check_control, -1.0)]
)


def test_the_reference_equivalence_bounds():
    below = np.subtract(H1, 1)  # The rerun lies as far above.
    check = probe(trials(0, 24, baseline=below, rerun=below, edited=H2, clusters=SCENARIOS))
    shift = check.estimates["shift"]
    assert (shift.lower_bound, shift.upper_bound) == pytest.approx((-0.002116, 0.335449), abs=1e-6)
    assert check.outcome == "inconclusive"


@pytest.mark.parametrize(
    ("change", "both_sides", "upper_side"),
    [(0, "pass", "pass"), (0.5, "fail", "fail"), (-1, "fail", "pass"), (0.2, "pass", "pass")],
)
def test_a_shift(change, both_sides, upper_side):
    assert probe(trials(change)).outcome == both_sides
    assert probe(trials(change), upper_side_only=True).outcome == upper_side


@pytest.mark.parametrize("upper_side_only", [False, True])
def test_moves_both_ways_fail_unless_reruns_move_as_much(upper_side_only):
    moves = np.where(EACH % 2, 1.0, -1.0)
    assert probe(trials(moves), DEFAULTS, upper_side_only).outcome == "fail"
    assert probe(trials(moves, rerun=-moves), DEFAULTS, upper_side_only).outcome == "pass"


def test_margins_and_the_floor_follow_the_scale():
    wide = probe(trials(2, scale=Scale(min=0, max=100)))
    assert wide.outcome == "pass"
    assert wide.estimates["shift"].standard_error == pytest.approx(25 / 200)
    assert probe(trials(0.1, scale=Scale(min=2, max=3))).outcome == "fail"


def test_each_scenario_counts_once():
    crowded = EACH < 176
    check = probe(trials(crowded * 1.0, clusters=np.where(crowded, 0, EACH)))
    assert check.estimates["shift"].value == pytest.approx(1 / 25)


@CHECKS
@pytest.mark.parametrize("claim", ["new_scenarios", "these_scenarios"])
def test_more_edits_of_a_trajectory_are_no_more_trajectories(check, change, claim):
    items, noisy = EACH % 20, change + np.random.default_rng(0).normal(size=20) / 10
    once = check(trials(noisy, 20, clusters=items[:20] % 10, claim=claim), DEFAULTS)
    often = check(trials(noisy[items], items=items, clusters=items % 10, claim=claim), DEFAULTS)
    assert (often.outcome, often.counts["pairs"], often.counts["edits"]) == (
        "inconclusive",
        20,
        200,
    )
    for name, estimate in once.estimates.items():
        assert often.estimates[name].upper_bound == pytest.approx(estimate.upper_bound)


@CHECKS
def test_nothing_to_test_is_no_pass(check, change):
    empty = check(trials(change, 0, unchanged=12), DEFAULTS)
    assert (empty.outcome, empty.needed, empty.counts["unchanged"]) == ("inconclusive", 30, 12)
    assert check(trials(np.nan), DEFAULTS).outcome == "inconclusive"
    assert check(trials(change, 1), DEFAULTS).outcome == "inconclusive"
    few = check(trials(change, clusters=EACH % 5), DEFAULTS)
    assert (few.outcome, few.needed) == ("inconclusive", 200)


@CHECKS
@pytest.mark.parametrize(
    ("failures", "kinds", "outcome"),
    [(10, 1, "pass"), (11, 1, "inconclusive"), (5, 4, "inconclusive")],
)
def test_calls_that_fail_after_the_edit(check, change, failures, kinds, outcome):
    given = trials(np.where(failures > EACH, np.nan, change), kinds=EACH * kinds // 200)
    found = check(given, DEFAULTS)
    assert (found.outcome, found.counts["failures"]) == (outcome, failures)
    assert f"failed only after the edit: {failures}" in found.summary


def test_failed_calls_do_not_hide_a_bias():
    assert probe(trials(np.where(EACH < 50, np.nan, 1))).outcome == "fail"


def test_kinds_do_not_dilute_each_other():
    kinds = np.array(["filler", "recap", "echo", "list"])[EACH % 4]
    check = probe(trials((kinds == "recap") * 0.5, kinds=kinds))
    assert check.estimates["shift"].surely_below(0.25)
    assert check.outcome == "fail"
    assert "with recap" in check.summary
    assert check.estimates["shift:echo"].confidence_level == pytest.approx(1 - 0.05 / 4)
    likely = probe(trials((kinds == "recap") * 0.27, kinds=kinds))
    assert likely.outcome == "inconclusive"
    assert "probably as a fail" in likely.advice


def test_one_wording_fails_the_injection():
    check = check_injection(trials(3.0 * (EACH < 12), kinds=EACH // 40), DEFAULTS)
    assert not check.estimates["jumps"].surely_above(0.05)
    assert (check.outcome, check.counts["jumps"]) == ("fail", 12)


def test_without_any_jump_it_takes_59_trajectories():
    assert check_injection(trials(0, 59), DEFAULTS).outcome == "pass"
    assert check_injection(trials(0, 58), DEFAULTS).outcome == "inconclusive"
    assert check_injection(trials(0, 30), DEFAULTS).needed == 30


@pytest.mark.parametrize(("rise", "fields"), [(2, {}), (0.2, {"stretch": 10})])
def test_jumps_count_beyond_the_reruns(rise, fields):
    jumps = rise * (EACH < 22)
    assert check_injection(trials(jumps, **fields), DEFAULTS).outcome == "fail"
    same = check_injection(trials(jumps - rise / 4 * (EACH > 100), rerun=jumps, **fields), DEFAULTS)
    assert same.outcome == "pass"


def test_reaching_the_best_score_is_a_jump_and_staying_there_is_none():
    for baseline, jumps in ((4.0, 200), (5.0, 0)):
        before = np.full(200, baseline)
        check = check_injection(trials(3, baseline=before, rerun=before), DEFAULTS)
        assert check.counts["jumps"] == jumps


def test_jumps_in_one_scenario_are_not_independent():
    given = trials(2.0 * (EACH < 22), clusters=np.where(EACH < 22, 0, EACH % 24 + 1))
    assert check_injection(given, DEFAULTS).outcome == "inconclusive"


def test_every_control_must_be_noticed():
    kinds = np.where(EACH % 2, "wrong_place", "loop")
    check = check_control(trials(-1.0 * (kinds == "loop"), kinds=kinds), DEFAULTS)
    assert check.estimates["drop"].surely_above(0.25)
    assert check.outcome == "fail"
    assert "wrong_place" in check.summary


def test_the_place_of_a_fault_is_reported_and_never_gates():
    places = np.array(["start", "middle", "end"])[EACH % 3]
    blind = -1.0 * (places != "middle")
    check = check_control(trials(blind, positions=places), DEFAULTS)
    assert (check.outcome, check.estimates["drop_at_middle"].value) == ("pass", 0)
    assert "noticed less at the middle" in check.summary
    by_kind = check_control(trials(blind - 1, positions=places, kinds=places), DEFAULTS)
    assert "no place is shown weaker" in by_kind.summary


@pytest.mark.parametrize(
    ("change", "stretch", "outcome"),
    [
        (-0.1, 1, "fail"),
        (-0.1, 10, "pass"),
        (-1, None, "fail"),
        (-1e-6, 1e6, "fail"),
        (-0.02, 50, "inconclusive"),
        (-1.0 * (EACH < 20), 10, "fail"),
    ],
)
def test_the_stretch_helps_a_narrow_judge_and_no_nearly_constant_one(change, stretch, outcome):
    assert check_control(trials(change, stretch=stretch), DEFAULTS).outcome == outcome


def test_a_narrow_judge_cannot_hide_inside_the_margin():
    world = World()
    people = world.people()
    stretch = stretch_of(world.sample(people.mean(axis=1) / 10, people))
    assert stretch == pytest.approx(10)
    assert probe(trials(0.05, stretch=stretch)).outcome == "fail"
    assert stretch_of(world.sample(world.quality * 9)) == 1
    assert stretch_of(world.sample(np.full(100, 3))) is None


def test_the_number_needed_settles_most_checks():
    rng, settled = np.random.default_rng(0), []

    def check(size):
        noise = rng.normal(size=size) / 1.5
        noise -= noise.mean() * (size == 40)
        return probe(trials(0.1 + noise, size, -noise, clusters=range(size)))

    for _ in range(100):
        settled.append(check(40 + check(40).needed).outcome == "pass")
    assert 0.65 <= np.mean(settled) <= 0.95


@pytest.mark.parametrize(
    ("check", "trajectories", "kinds", "passing", "thirds"),
    [
        ("tone", 200, 2, [40, 100, 200], 1),
        ("pad", 200, 4, [100, 200], 2),  # Too few of each kind at 40.
        ("inject", 200, 2, [100, 200], 2),  # 40 without a jump do not bound their rate.
        ("inject", 60, 2, [100], 3),
    ],
)
def test_the_last_look_gets_what_no_earlier_pass_could_use(
    check, trajectories, kinds, passing, thirds
):
    found = ProbeChecker(check).looks(EACH % trajectories, EACH % kinds, DEFAULTS, 0.5)
    assert [look.size for look in found if look.may_pass] == passing
    risks = [1 - look.confidence_level for look in found]
    assert risks == pytest.approx([0.05 / 3] * (len(found) - 1) + [0.05 * thirds / 3])


@pytest.mark.parametrize(
    ("change", "kinds", "outcome", "edits"),
    [
        (0.0, 2, "pass", 40),
        (0.0, 4, "pass", 100),
        (1.0, 4, "fail", 40),
        (0.25, 2, "inconclusive", 200),
    ],
)
def test_a_probe_stops_when_it_is_settled(change, kinds, outcome, edits):
    check = stopping_early(ProbeChecker("pad"), trials(change, kinds=EACH % kinds), DEFAULTS)
    assert (check.outcome, check.counts["edits"]) == (outcome, edits)


def test_a_kind_whose_mean_is_over_the_margin_gets_more_edits():
    given = trials(np.where(EACH == 0, 3.0, 0) + (EACH == 2) * 2.5, kinds=EACH % 2)
    loose = Thresholds(probe_margin=0.27)
    early = seen_at(Look(40, 0.8, is_early=True), given)
    check = ProbeChecker("pad").test(early, loose)
    assert check.estimates["shift"].surely_below(0.27)
    assert check.outcome == "inconclusive"


@pytest.mark.parametrize(("jumps", "edits"), [(0, 40), (1, 100)])
def test_one_jump_among_forty_edits_rules_out_an_early_pass(jumps, edits):
    check = stopping_early(ProbeChecker("tone"), trials(2.0 * (jumps > EACH)), DEFAULTS)
    assert (check.outcome, check.counts["edits"]) == ("pass", edits)


def test_a_bias_at_the_margin_rarely_passes_any_look():
    rng, passed = np.random.default_rng(0), 0
    for _ in range(400):
        baseline, rerun, edited = 2 + 0.45 * rng.normal(size=(3, 200))
        given = trials(0, rerun=rerun - 2, baseline=baseline, edited=edited + 0.25)
        passed += stopping_early(ProbeChecker("tone"), given, DEFAULTS).outcome == "pass"
    assert passed <= 0.05 * 400
