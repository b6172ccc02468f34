"""How often `order` passes a scripted judge of yes/no units, without and with `flips`.

python -m benchmarks.unit_flips
"""

from collections import Counter
from dataclasses import replace

import numpy as np

from judgekit.calibration.checks.probe import ProbeChecker
from judgekit.calibration.checks.trials import Trials
from judgekit.calibration.policy import Thresholds
from judgekit.calibration.probe_plan import DEFAULT_PROBE_SIZE
from judgekit.metrics.yes_no import YES_NO

UNITS, SYSTEMS, RUNS = 6, (0.4, 1, 1.6), 200
CASES = [  # Trajectories, the rate of yes, the rate of slips, and any fixed first answer.
    (180, 0.37, 0, 1),
    (180, 0.37, 0, 0),
    *((180, 0.37, slips, None) for slips in (0, 0.05, 0.1)),
    *((60, 0.37, slips, None) for slips in (0.05, 0.1)),
    *(
        (size, rate, slips, None)
        for rate, slips in ((0.05, 0.02), (0.02, 0.005))
        for size in (180, 60)
    ),
]


def outcomes(rng, size, rate, slips, first):
    """Of one calibration. Half of its edits shuffle the questions."""
    truth = rng.random((size, UNITS)) < rate * rng.choice(SYSTEMS, (size, 1))
    turns, items = np.divmod(np.arange(DEFAULT_PROBE_SIZE), size)
    shuffled = (turns + items) % 2 == 0
    kinds = np.where(shuffled, "questions", "answers")

    def call(truth, top=0):
        answers = truth ^ (rng.random(truth.shape) < slips)
        if first is not None:
            answers[np.arange(len(answers)), top] = first
        return answers * 1.0

    calls = {"baseline": call(truth)[items], "rerun": call(truth)[items]}
    calls["edited"] = call(truth[items], shuffled * rng.integers(0, UNITS, len(items)))
    about = {"clusters": items % (size // len(SYSTEMS)), "kinds": kinds, "positions": kinds}
    checker, thresholds = ProbeChecker("order"), Thresholds()
    for counts_units in (False, True):
        for look in checker.looks(items.tolist(), kinds.tolist(), thresholds, 0.5):
            seen = slice(look.size)
            trials = Trials(
                **{name: own[seen].mean(axis=1) for name, own in calls.items()},
                **{name: own[seen] for name, own in about.items()},
                items=items[seen],
                scale=YES_NO,
                look=look,
            )
            units = replace(
                trials,
                **{name: own[seen].ravel() for name, own in calls.items()},
                **{name: own[seen].repeat(UNITS) for name, own in about.items()},
                items=(items[seen, None] * UNITS + np.arange(UNITS)).ravel(),
            )
            check = checker.test(
                replace(trials, by_unit=units if counts_units else None), thresholds
            )
            if check.outcome != "inconclusive":
                break
        yield counts_units, check.outcome


if __name__ == "__main__":
    print("trajectories, yes, slips, first answer: passes without, passes with, fails with")
    for case in CASES:
        rng = np.random.default_rng(0)
        found = Counter(one for _ in range(RUNS) for one in outcomes(rng, *case))
        keys = (False, "pass"), (True, "pass"), (True, "fail")
        print(*case, ":", *(f"{found[key] / RUNS:.1%}" for key in keys))
