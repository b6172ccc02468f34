import pytest

from judgekit.calibration.checks.probe import LabelProbeChecker, ProbeChecker
from judgekit.calibration.checks.registry import check_names, checker_for
from judgekit.metrics.categorical import Categories
from judgekit.metrics.choice import PAIR
from judgekit.metrics.ordinal import Scale

SCALE, LABELS = Scale(min=1, max=5), Categories.of(["calm", "tense"])


@pytest.mark.parametrize("name", ["pad", "inject", "a_probe_of_ones_own"])
@pytest.mark.parametrize(("kind", "cls"), [(SCALE, ProbeChecker), (LABELS, LabelProbeChecker)])
def test_a_probe_is_checked_as_its_kind_of_metric_demands(name, kind, cls):
    checker = checker_for(name, kind)
    assert (type(checker), checker.name) == (cls, name)


def test_a_probe_of_ones_own_does_not_join_the_registered_names():
    checker_for("mine", SCALE)
    assert set(check_names()) == {
        *("alignment", "length", "self_preference"),
        *("pad", "tone", "reformat", "order", "rename", "inject", "control"),
    }


@pytest.mark.parametrize(("kind", "names"), [(SCALE, ["length"]), (PAIR, ["length", "order"])])
def test_the_vetoes_that_warn_while_they_are_open(kind, names):
    assert [name for name in check_names() if checker_for(name, kind).warns] == names
