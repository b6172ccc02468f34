"""From answered questions to the audit's outcome."""

from collections import defaultdict
from collections.abc import Sequence

from judgekit.errors import InputError, listing
from judgekit.fidelity.audit import Audit, Outcome
from judgekit.fidelity.next_action.choices import measure_choices, measure_positions
from judgekit.fidelity.next_action.measures import Group
from judgekit.fidelity.next_action.questions import Question
from judgekit.fidelity.next_action.targets import measure_numbers, measure_yes_no
from judgekit.fidelity.power import FEWEST_USERS, POWER
from judgekit.stats.multiplicity import bonferroni_level

MOST_UNANSWERED = 0.1

_MEASURES = {"choice": measure_choices, "yes_no": measure_yes_no, "number": measure_numbers}


def assess(
    questions: Sequence[Question], *, trained_on: set[str] | None, notes: Sequence[str], asked: bool
) -> Audit:
    """`asked` says that predictions were expected, so that having none is no pass."""
    answered = [one for one in questions if one.prediction is not None]
    groups = _groups(answered or [one for one in questions if one.choices])
    if not groups:
        raise InputError("No question has a prediction or choices. Fill the column `prediction`.")
    parts = [_MEASURES[group.questions[0].kind](group) for group in groups]
    parts.append(measure_positions(answered))
    tests = [check for part in parts for check in part.checks]
    level = bonferroni_level(len(tests))
    found = [(check.flag, check.claim) for check in tests if check.flag and check.holds(level)]
    if both := sorted((trained_on or set()) & {one.user for one in questions}):
        found.append(("users_in_both_splits", f"training has these users too: {listing(both)}"))
    doubts = [doubt for part in parts for one in part.requirements if (doubt := one.doubt(level))]
    if small := [group.name for group in groups if len(group.units) < FEWEST_USERS]:
        doubts = [f"fewer than {FEWEST_USERS} users in {listing(small)}"]
    remarks = [*notes, f"{len(tests)} tests share one 5% chance of a false flag."]
    if doubts and not (found or small):
        remarks.append(
            f"Numbers of users give {POWER:.0%} power if the estimates are the truth and further "
            "users are like these. They are a rough guide."
        )
    if not any(group.questions[0].choices for group in groups):
        remarks.append("No multiple-choice question was answered, so retrieval was not tried.")
    if (asked or answered) and (missing := len(questions) - len(answered)):
        gap = f"{missing} of {len(questions)} questions have no prediction"
        remarks.append(f"{gap}. They do not count as wrong.")
        doubts += [gap] if missing > MOST_UNANSWERED * len(questions) else []
    if not answered:
        remarks.append("Without predictions, only the multiple-choice benchmark itself is audited.")
    if trained_on is None:
        remarks.append("No training questions were given, so users in both splits were not sought.")
    outcome, finding = _conclude([claim for _, claim in found], doubts, bool(answered))
    return Audit(
        audit="next-action",
        outcome=outcome,
        finding=finding,
        flags=tuple(dict.fromkeys(flag for flag, _ in found)),
        sections=tuple(section for part in parts for section in part.sections),
        unit="user",
        notes=tuple(remarks),
    )


def _groups(questions: Sequence[Question]) -> list[Group]:
    grouped = defaultdict(list)
    for one in questions:
        grouped[one.platform, one.element or one.kind, one.kind].append(one)
    return [
        Group.of(f"{element} on {platform}" if platform else element, own)
        for (platform, element, _), own in sorted(grouped.items())
    ]


def _conclude(found: list[str], doubts: list[str], is_answered: bool) -> tuple[Outcome, str]:
    if found:
        return "flagged", f"The scores cannot be taken at face value ({'; '.join(found)})."
    if doubts:
        return "inconclusive", f"There is too little evidence to tell ({'; '.join(doubts)})."
    if not is_answered:
        return (
            "not_flagged",
            "This retriever does not solve the benchmark. No simulator was audited.",
        )
    return "not_flagged", "The simulator does better than guessing, and no control is seen to win."
