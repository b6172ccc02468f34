"""A fitted recalibration, and an escalation, in the terminal."""

import math

from judgekit.recalibration.escalation.escalate import Escalation
from judgekit.recalibration.escalation.thresholds import Promise, Stage
from judgekit.recalibration.stored import Recalibration
from judgekit.terminal import print_list, print_table, say


def print_recalibration(recalibration: Recalibration) -> None:
    say("RMSE against single labels of held-out scenarios, with 95% intervals:")
    offsets = any(fitted.predictor.offsets for fitted in recalibration.maps)
    headings = ["Metric", "Map", "Labels", "Before", "After", "Always the mean"]
    headings += [f"{100 * recalibration.level:g}% range", "Knowing the rater"]
    rows = [
        [
            fitted.metric,
            fitted.name,
            str(fitted.held_out.labels),
            str(fitted.held_out.before.rmse),
            str(fitted.held_out.after.rmse),
            str(fitted.held_out.always_mean),
            "the scale" if fitted.radius is None else f"±{fitted.radius:.2f}",
            str(fitted.held_out.knowing_rater.rmse),
        ]
        for fitted in recalibration.maps
    ]
    shown = slice(None if offsets else -1)
    print_table(headings[shown], (row[shown] for row in rows))
    print_list("Notes", recalibration.notes)


def print_escalation(result: Escalation) -> None:
    promise = result.thresholds.promise
    print_table(
        ("Metric", "Judge", "Accepts", "Evidence"),
        (
            (metric, stage.scorer.judge, *_outcome(stage, promise))
            for metric, stages in result.thresholds.stages.items()
            for stage in stages
        ),
    )
    print_table(
        ("Metric", "Cheap judge", "Stronger judge", "People", "Waiting", "N/A"),
        ((metric, *map(str, counts.values())) for metric, counts in result.decided.items()),
    )
    say(
        f"On each metric, at most {100 * promise.max_disagreement:g}% of the accepted scores are "
        f"more than {promise.tolerance:g} from people's (95% confidence), for trajectories like "
        "the labelled ones."
    )


def _outcome(stage: Stage, promise: Promise) -> tuple[str, str]:
    if not stage.steps:
        return "nothing", f"needs labels worth {math.ceil(promise.fewest_scenarios)} scenarios"
    step = next((s for s in stage.steps if s.threshold == stage.threshold), stage.steps[0])
    evidence = (
        f"{step.disagreed:.1f} of {step.accepted:.1f} scenarios disagree, "
        f"at most {step.upper_bound:.1%}"
    )
    accepts = "nothing" if stage.threshold is None else f"confidence ≥ {stage.threshold:g}"
    return accepts, evidence
