"""Whether a run's sample can give trust at all, to be said before people spend their time."""

from judgekit.calibration.policy import Thresholds
from judgekit.files import PathLike
from judgekit.labelling.sample import draw
from judgekit.runs.folder import open_run


def sample_shortfall(path: PathLike, *, size: int | None, seed: int | None) -> str | None:
    """Under the thresholds of the built-in policies."""
    run, least = open_run(path), Thresholds()
    sample = draw(run, size=size, seed=seed)
    scenarios = {(one.system, one.id): one.scenario_id or (one.id,) for one in run.trajectories()}
    count = len({scenarios[item.system, item.trajectory] for item in sample.items})
    if len(sample.items) < least.min_items:
        fix = "Raise --size." if sample.population >= least.min_items else "Score more first."
        return (
            f"These labels cannot make a judge trusted: that takes {least.min_items} labelled "
            f"{'pairs' if run.pairwise else 'trajectories'}, and the sample has "
            f"{len(sample.items)}. {fix}"
        )
    if count < least.min_scenarios:
        return (
            "These labels cannot make a judge trusted on new scenarios: that takes "
            f"{least.min_scenarios} scenarios, and the sample has {count}. Score more scenarios "
            "first, or calibrate with --claim these_scenarios, for a verdict about these alone."
        )
    return None
