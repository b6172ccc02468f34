import pytest

from judgekit.errors import InputError, JudgekitWarning
from judgekit.trajectory.binding import bind, bind_all, load_scenarios
from judgekit.trajectory.models import Trajectory


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "scenarios.yaml").write_text(text)
        return load_scenarios(tmp_path / "scenarios.yaml")

    return write_and_load


def run(id, scenario=None):
    return Trajectory(id=id, scenario=scenario, events=[])


def test_a_file_of_one_applies_to_any_trajectory(load):
    assert bind(run("x", "other"), load("id: party")).scenario_id == "party"


def test_a_list_binds_by_id_before_pattern(load):
    scenarios = load("- {id: party, match: 'p-*'}\n- {id: fair, description: Stalls.}")
    assert bind(run("p-1"), scenarios).scenario_id == "party"
    assert bind(run("p-1", "fair"), scenarios).scenario.description == "Stalls."


def test_an_unbound_trajectory_is_kept_with_a_warning(load):
    given = [run("x", "fair"), run("y", "party")]
    with pytest.warns(JudgekitWarning, match=r"\(party\) fits 1 .* 'x'.*its own: 'fair'"):
        assert list(bind_all(given, load("- id: party"))) == given


def test_unbound_trajectories_beside_an_idle_pattern_stop(load):
    scenarios = load("- {id: lunch, match: 'lunch-*'}\n- {id: study, match: 'studdy-*'}")
    with pytest.raises(InputError, match=r"fits 9 of the trajectories.*'study' \(match: studdy-"):
        list(bind_all([run("lunch-1"), *(run(f"study-{n}") for n in range(9))], scenarios))


def test_case_decides_only_between_scenarios_that_differ_in_it(load):
    scenarios = load("- {id: Café, match: 'P-*'}\n- {id: b, match: 'q-*'}\n- {id: B, match: 'Q-*'}")
    given = [run("p-1"), run("x", "cafe"), run("q-1"), run("Q-1"), run("x", "B")]
    assert [bind(one, scenarios).scenario_id for one in given] == ["Café", "Café", "b", "B", "B"]


def test_a_pattern_fits_the_whole_id_or_else_its_last_part(load):
    scenarios = load("- {id: party, match: 'p-*'}\n- {id: old, match: 'old/*'}")
    assert bind(run("new/p-1"), scenarios).scenario_id == "party"
    assert bind(run("old/p-1"), scenarios).scenario_id == "old"
    assert bind(run("new/q-1"), scenarios) is None


def test_ambiguity_is_an_error(load):
    scenarios = load("- {id: a, match: 'p*'}\n- {id: b, match: '*1'}")
    with pytest.raises(InputError, match=r"'p1' fits several scenarios: 'a' .* 'b'"):
        bind(run("p1"), scenarios)
    with pytest.raises(InputError, match="2 scenarios have the id 'a'"):
        bind(run("x", "a"), [scenarios[0]] * 2)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- id: a\n- id: b\n- id: a", "line 3: id: 'a' is also the id on line 1"),
        ("- id: a\n- id: b\n  role: {}", "line 3: role: unknown field. Did you mean 'roles'"),
        ("[]", "empty"),
        ("just words", "expected a mapping"),
    ],
)
def test_a_broken_file_names_the_fault(load, text, message):
    with pytest.raises(InputError, match=message):
        load(text)
