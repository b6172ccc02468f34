"""Yes/no and numeric targets, beside what the other users' answers alone would predict."""

import numpy as np

from judgekit.fidelity.next_action.measures import SIMULATOR, Group, Measured
from judgekit.stats.arrays import Floats
from judgekit.stats.jackknife import Jackknifed

BINS = 10


def measure_yes_no(group: Group) -> Measured:
    truth, chances = group.answers, group.predictions
    rate = group.of_others(lambda answers: float(answers.mean()))
    said, commonest = (chances >= 0.5).astype(float), (rate >= 0.5).astype(float)
    says = {SIMULATOR: said, "Chance": rate, "Commonest answer": commonest}
    says["Always yes"] = np.ones(len(truth))
    f1 = {name: group.macro_f1(yes[:, None], truth[:, None]) for name, yes in says.items()}
    drawn = (np.random.default_rng(0).random(len(truth)) < chances).astype(float)
    errors = {
        SIMULATOR: _calibration_error(group, chances, truth),
        "Calibrated by construction": _calibration_error(group, chances, drawn),
    }
    sections = [
        group.section("F1 of yes", f1, "Yes is a probability of 0.5 or more."),
        group.section(
            "Calibration error",
            errors,
            f"The gap between probability and frequency in {BINS} bins. Noise alone gives the "
            "control's, whose outcomes are drawn from the simulator's probabilities.",
        ),
    ]
    surplus = chances - truth
    checks = [
        group.check("miscalibrated", "the simulator expects yes too often", surplus),
        group.check("miscalibrated", "the simulator expects yes too seldom", -surplus),
    ]
    if (said == chances).all():  # A plain yes or no claims no confidence.
        loss = abs(surplus) - abs(commonest - truth)
    else:
        loss = surplus**2 - (rate - truth) ** 2
        boldness = surplus * (2 * chances - 1)
        checks.append(group.check("miscalibrated", "the simulator is too confident", boldness))
    beaten = group.check("below_control", "the other users' answers predict better", loss)
    doubt = "the simulator is not shown to beat the other users' answers"
    return Measured(
        sections=sections,
        checks=[*checks, beaten],
        requirements=[group.requirement(doubt, -loss, beaten)],
    )


def measure_numbers(group: Group) -> Measured:
    truth = group.answers
    median = group.of_others(lambda answers: float(np.median(answers)))
    own, control = abs(group.predictions - truth), abs(median - truth)
    figures = {
        name: group.units.jackknife([error, abs(truth)], np.divide, undefined="every answer is 0")
        for name, error in {SIMULATOR: own, "Other users' median": control}.items()
    }
    explanation = "The mean absolute error over the mean size of the answers. Lower is better."
    loss, scale = own - control, float(control.mean())
    beaten = group.check("below_control", "the other users' median is nearer", loss, scale=scale)
    doubt = "the simulator is not shown to beat the median"
    return Measured(
        sections=[group.section("Normalised MAE", figures, explanation, share=False)],
        checks=[beaten],
        requirements=[group.requirement(doubt, -loss, beaten, scale=scale)],
    )


def _calibration_error(group: Group, chances: Floats, truth: Floats) -> Jackknifed:
    bins = np.minimum(chances * BINS, BINS - 1).astype(int)
    gaps = [(chances - truth) * (bins == number) for number in range(BINS)]
    return group.units.jackknife(
        [np.ones(len(truth)), *gaps],
        lambda count, *sums: np.abs(sums).sum(0) / count,
        undefined="there are no answers",
    )
