"""The `population` audit: are simulated users busier, more alike, kinder or plainer?

Each of the four measures is a gap between two populations, jackknifed over users, and is shown
beside the same gap between two halves of the reference.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from judgekit.errors import InputError, listing, suggest
from judgekit.fidelity.audit import FEWEST_USERS, Audit, Draft, units_of
from judgekit.fidelity.tables import check_one_system, is_table, read_rows
from judgekit.files.reading import PathLike
from judgekit.files.tables import check_cells
from judgekit.importers.load import as_trajectories
from judgekit.stats.estimate import CONFIDENCE_LEVEL, Estimate, Floats
from judgekit.stats.jackknife import Jackknifed, Units
from judgekit.stats.ranks import bonferroni_level
from judgekit.trajectory.events import Event

FEWEST_WITNESSES = 5
RARE_SHARE = 0.02
_ROUNDING = 1e-9
_SENTIMENTS = ("negative", "neutral", "positive")

By = Literal["agent", "scenario", "trajectory"]


@dataclass(frozen=True, kw_only=True)
class PopulationUser:
    actions: Counter[str] = field(default_factory=Counter)
    occasions: set[Hashable] = field(default_factory=set)
    """The chances to act, such as days or items shown, whether the user took them or not."""
    sentiments: Counter[str] = field(default_factory=Counter)
    weight: float = 1.0


Population = Mapping[str, PopulationUser]


class PopulationGap(NamedTuple):
    """A statistic of the audited users less that of the reference's."""

    difference: Jackknifed
    users: tuple[float, float]
    """The effective number on each side."""
    shortage: str | None = None
    """Why the data is too little for a test."""

    def estimate(self, confidence_level: float = CONFIDENCE_LEVEL) -> Estimate:
        degrees = max(min(self.users) - 1, 1)
        found = self.difference.estimate(
            floor=_ROUNDING, degrees_of_freedom=degrees, confidence_level=confidence_level
        )
        return Estimate(value=found.value, reason=self.shortage) if self.shortage else found


class _Failure(NamedTuple):
    name: str
    measure: Callable[[Population, Population], PopulationGap]
    quantity: str
    sign: int = -1
    """The side of zero on which the gap is this failure."""
    is_ratio: bool = False


def audit_population(
    simulated: PathLike,
    *,
    reference: PathLike,
    negative: Sequence[str] = (),
    by: By = "agent",
    weights: PathLike | None = None,
    simulated_weights: PathLike | None = None,
    out: PathLike | None = None,
) -> Audit:
    """Test for hyper-activity, homogenisation, utopian bias and long-tail loss.

    Args:
        simulated: Trajectories, or a table with the columns `user` and `action`.
        reference: The same of real people.
        negative: The actions that count as negative. Without any, a `sentiment` column is used.
        by: What counts as one user in trajectories: `agent`, `scenario` or `trajectory`.
        weights: A table of `user` and `weight`, for a skewed reference.
        simulated_weights: The same for the simulated users.
        out: A folder to save the audit in.
    """
    draft = Draft("population", out, simulated, reference, weights, simulated_weights)
    if by not in get_args(By):
        raise InputError(f"by: {by!r} is not known. {suggest(by, get_args(By))}")
    draft.unit = "user" if by == "agent" else by
    users = load_population(simulated, by=by, weights=simulated_weights)
    people = load_population(reference, by=by, weights=weights)
    negative = [negative] if isinstance(negative, str) else negative
    return compare_populations(users, people, negative=negative, draft=draft)


def compare_populations(
    simulated: Population,
    reference: Population,
    *,
    negative: Collection[str] = (),
    draft: Draft | None = None,
) -> Audit:
    draft = draft or Draft("population")
    known = _actions(simulated) | _actions(reference)
    for action in negative:
        if action not in known:
            raise InputError(f"negative: nobody does {action!r}. {suggest(action, sorted(known))}")
    spread = "Spread between users over spread within users"
    share = f"Share of negative {'actions' if negative else 'sentiment'}"
    failures = {
        "hyper_activity": _Failure("hyper-activity", activity, "Actions per occasion", 1, True),
        "homogenisation": _Failure("homogenisation", diversity, spread),
        "utopian_bias": _Failure("utopian bias", partial(negativity, negative=negative), share),
        "long_tail_loss": _Failure("long-tail loss", tail, "Share of the reference's rare actions"),
    }
    draft.notes += _notes(simulated, reference)
    if not negative and not any(u.sentiments for u in (*simulated.values(), *reference.values())):
        del failures["utopian_bias"]
        draft.notes.append("Utopian bias was not tested: give --negative, or a sentiment column.")
    halves, level = _split(reference, parts=2), bonferroni_level(len(failures))
    found, untested = {}, []
    for code, failure in failures.items():
        gap = failure.measure(simulated, reference)
        _show(draft, failure, gap, floor=failure.measure(*halves))
        test = gap.estimate(level)
        side = test.surely_above(0) - test.surely_below(0)
        if test.low is None:
            untested.append(f"{failure.name} ({test.reason})")
        elif side == failure.sign:
            found[code] = failure.name
        elif side:
            draft.notes.append(f"The simulator departs the opposite way from {failure.name}.")
    draft.notes.append(f"Flags rest on one-sided {level:.2%} bounds, as several tests are made.")
    short = f"Too little data to test {'; '.join(untested)}." if untested else ""
    if found:
        finding = f"The simulator shows {listing(found.values())}. {short}".strip()
        return draft.finish("flagged", finding, found)
    if untested:
        return draft.finish("inconclusive", short)
    tested = listing(failure.name for failure in failures.values())
    finding = f"None of these was found: {tested}. The intervals show what may remain."
    return draft.finish("not_flagged", finding)


def _show(draft: Draft, failure: _Failure, gap: PopulationGap, *, floor: PopulationGap) -> None:
    word, even = ("over", 1) if failure.is_ratio else ("less", 0)
    side = "Above" if failure.sign > 0 else "Below"
    explanation = f"{failure.quantity}. {side} {even} is {failure.name}."
    draft.section(failure.name.capitalize(), explanation, reference=even)
    names = f"Simulated {word} reference", f"Half of the reference {word} the other"
    for name, one in zip(names, (gap, floor), strict=True):
        estimate = _ratio(one.estimate()) if failure.is_ratio else one.estimate()
        ours, theirs = one.users
        draft.figure(name, estimate, control=one is floor, users=ours, reference_users=theirs)


def _ratio(logarithm: Estimate) -> Estimate:
    limits: dict[str, Any] = {
        name: math.exp(limit)
        for name in ("value", "low", "high", "lower_bound", "upper_bound")
        if (limit := getattr(logarithm, name)) is not None
    }
    return replace(logarithm, standard_error=None, **limits)


def _actions(users: Population) -> set[str]:
    return {action for user in users.values() for action in user.actions}


def _notes(simulated: Population, reference: Population) -> Iterator[str]:
    rare = listing(sorted(rare_actions(reference))) or "none"
    yield f"Rare actions, chosen on a third of the reference that is then set aside: {rare}."
    if new := sorted(_actions(simulated) - _actions(reference)):
        yield f"Only the simulator does these, so check their spelling: {listing(new)}."
    for name, users in (("simulated", simulated), ("reference", reference)):
        if all(len(user.occasions) == 1 for user in users.values()):
            yield f"Each {name} user has one occasion, so that rate is actions per user."
        if 2 * len(_actions(users)) > sum(user.actions.total() for user in users.values()):
            yield (
                f"The {name} actions seldom repeat. If they are free text, sort them into kinds "
                "first, or only their rate means anything."
            )
        if quiet := sum(user.actions.total() < 2 for user in users.values()):
            yield (
                f"{quiet} {name} user(s) with under two actions are left out of homogenisation, "
                "and those with none out of the shares."
            )


# The four measures


def activity(audited: Population, reference: Population) -> PopulationGap:
    """The logarithm of the ratio of actions per occasion."""

    def log_rate(users: Sequence[PopulationUser], units: Units) -> Jackknifed:
        rates = [user.actions.total() / max(len(user.occasions), 1) for user in users]
        mean = _mean(users, rates, units, "one side never acts")
        with np.errstate(divide="ignore", invalid="ignore"):
            return replace(mean, values=np.log(np.maximum(mean.values, 0)))

    return _gap(audited, reference, log_rate, lambda user: bool(user.occasions))


def diversity(audited: Population, reference: Population) -> PopulationGap:
    """Spread between users over spread within them."""
    return _gap(audited, reference, _spread_ratio, lambda user: user.actions.total() > 1)


def negativity(
    audited: Population, reference: Population, negative: Collection[str]
) -> PopulationGap:
    """The share of the `negative` actions, or without any, of negative sentiment."""
    if negative:
        return _share_gap(audited, reference, negative, lambda user: user.actions)
    return _share_gap(audited, reference, {"negative"}, lambda user: user.sentiments)


def tail(audited: Population, reference: Population) -> PopulationGap:
    """The share of rare actions, among the users who had no part in choosing them."""
    choosers, others = _split(reference, parts=3)
    rest = {name: user for name, user in audited.items() if name not in choosers}
    return _share_gap(rest, others, rare_actions(reference), lambda user: user.actions)


def rare_actions(reference: Population) -> set[str]:
    """The rare actions of a third of the users, who are sure to show them and go untested."""
    shares: dict[str, float] = defaultdict(float)
    for user in _split(reference, parts=3)[0].values():
        scale = user.weight / max(user.actions.total(), 1)
        for action, count in user.actions.items():
            shares[action] += scale * count
    limit = RARE_SHARE * sum(shares.values())
    return {action for action, share in shares.items() if 0 < share < limit}


def _gap(
    audited: Population,
    reference: Population,
    statistic: Callable[[Sequence[PopulationUser], Units], Jackknifed],
    eligible: Callable[[PopulationUser], bool],
) -> PopulationGap:
    """The gap in a statistic. A name on both sides is one unit: it may be a person's model."""
    sides = [{n: u for n, u in side.items() if eligible(u)} for side in (audited, reference)]
    names = sorted(sides[0].keys() | sides[1].keys())
    units, absent = units_of(names, "user"), PopulationUser(weight=0)
    first, second = (statistic([side.get(n, absent) for n in names], units) for side in sides)
    sizes = _effective_size(sides[0]), _effective_size(sides[1])
    few = f"it needs {FEWEST_USERS} users a side, and has {min(sizes):.3g}"
    with np.errstate(invalid="ignore"):
        return PopulationGap(first - second, sizes, few if min(sizes) < FEWEST_USERS else None)


def _share_gap(
    audited: Population,
    reference: Population,
    chosen: Collection[str],
    tally: Callable[[PopulationUser], Counter[str]],
) -> PopulationGap:
    def share(user: PopulationUser) -> float:
        counts = tally(user)
        return sum(n for name, n in counts.items() if name in chosen) / max(counts.total(), 1)

    def mean_share(users: Sequence[PopulationUser], units: Units) -> Jackknifed:
        return _mean(users, [share(user) for user in users], units, "one side has nothing to count")

    gap = _gap(audited, reference, mean_share, lambda user: tally(user).total() > 0)
    witnesses = sum(share(user) > 0 for user in reference.values())
    if gap.shortage or witnesses >= FEWEST_WITNESSES:
        return gap
    few = f"it needs {FEWEST_WITNESSES} reference users with such actions, and has {witnesses}"
    return gap._replace(shortage=few)


def _mean(
    users: Sequence[PopulationUser], values: list[float], units: Units, undefined: str
) -> Jackknifed:
    weights = np.array([user.weight for user in users], float)
    return units.jackknife([weights * values, weights], np.divide, undefined=undefined)


def _spread_ratio(users: Sequence[PopulationUser], units: Units) -> Jackknifed:
    """Spread between over spread within, from how often two actions of two users, or one, match.

    No action is paired with itself, so short histories do not make users look more different.
    """
    actions = sorted({action for user in users for action in user.actions})
    check_cells(len(users) * len(actions), "the table of users by kinds of action")
    counts = np.array([[user.actions[a] for a in actions] for user in users], float)
    counts = counts.reshape(len(users), len(actions))
    totals, weights = counts.sum(axis=1), np.array([user.weight for user in users], float)
    shares = counts * (weights / np.maximum(totals, 1))[:, None]
    repeats = (counts * (counts - 1)).sum(axis=1) / np.maximum(totals * (totals - 1), 1)

    def ratio(mass: Floats, squares: Floats, own: Floats, same: Floats, *sums: Floats) -> Floats:
        within = 1 - same / mass
        across = 1 - (sum(column**2 for column in sums) - own) / (mass**2 - squares)
        return np.where(within > _ROUNDING, (across - within) / within, np.nan)

    columns = [weights, weights**2, (shares**2).sum(axis=1), weights * repeats, *shares.T]
    return units.jackknife(columns, ratio, undefined="one side has no users whose actions vary")


def _effective_size(users: Population) -> float:
    """Kish's: the number of equally weighted users that would tell as much."""
    weights = np.array([user.weight for user in users.values()])
    return round(float(weights.sum() ** 2 / (weights**2).sum()), 6) if users else 0.0


def _split(users: Population, *, parts: int) -> tuple[Population, Population]:
    """One random part and the rest. The order of rows cannot change the draw."""
    names = sorted(users)
    drawn = {names[at] for at in np.random.default_rng(0).permutation(len(names))[::parts]}
    part = {name: users[name] for name in names if name in drawn}
    return part, {name: users[name] for name in names if name not in drawn}


# Reading the users


def load_population(path: PathLike, *, by: By, weights: PathLike | None) -> Population:
    if is_table(path) and by != "agent":
        raise InputError("--by is for trajectories. A table names each user itself.", file=path)
    users = _from_table(path) if is_table(path) else _from_trajectories(path, by)
    if not users:
        raise InputError("holds no users.", file=path)
    return users if weights is None else _weighted(users, weights)


def _from_table(path: PathLike) -> Population:
    users: defaultdict[str, PopulationUser] = defaultdict(PopulationUser)
    for row in read_rows(path, "user", "action", bare_names=True):
        user = users[row.identifier("user")]
        user.occasions.add(row.identifier("occasion") if "occasion" in row.table else None)
        if action := row.text("action"):
            user.actions[action] += 1
        if felt := row.optional("sentiment").lower():
            if felt not in _SENTIMENTS:
                problem = f"{felt!r:.60} is not a sentiment. {suggest(felt, _SENTIMENTS)}"
                raise row.error("sentiment", problem)
            user.sentiments[felt] += 1
    return dict(users)


def _from_trajectories(path: PathLike, by: By) -> Population:
    users: defaultdict[str, PopulationUser] = defaultdict(PopulationUser)
    systems = set()
    for run in as_trajectories(path):
        systems.add(run.system)
        if by == "scenario" and run.scenario_id is None:
            raise InputError(f"{run.id!r} has no scenario. Use another --by.", file=path)
        whole = {"agent": None, "scenario": run.scenario_id, "trajectory": run.id}[by]
        # A run is one occasion, unless its events number their own.
        own = {str(one.metadata["occasion"]) for one in run.events if "occasion" in one.metadata}
        occasions = {(run.id, occasion) for occasion in own or {""}}
        for name in [whole] if whole else run.agent_names:
            users[name].occasions.update(occasions)
        for event in run.events:
            if action := _action(event):
                if not (owner := whole or event.actor):
                    problem = f"{run.id!r} has an action without an actor. Use another --by."
                    raise InputError(problem, file=path)
                users[owner].actions[action] += 1
    check_one_system(systems, file=path)
    return dict(users)


def _action(event: Event) -> str | None:
    if event.kind == "act":
        return str(event.metadata.get("action") or event.text or event.kind)
    return (event.tool or event.kind) if event.kind in ("say", "tool_call") else None


def _weighted(users: Population, path: PathLike) -> Population:
    weights: dict[str, float] = {}
    for row in read_rows(path, "user", "weight", bare_names=True):
        name = row.identifier("user")
        if name in weights or name not in users:
            problem = "is listed twice" if name in weights else "is not among the users"
            raise row.error("user", f"{name!r:.60} {problem}. Remove the row.")
        if (weight := row.number("weight")) is None or weight <= 0:
            raise row.error("weight", "a weight must be a number above 0.")
        weights[name] = weight
    if missing := sorted(users.keys() - weights.keys()):
        raise InputError(f"no weight for {listing(missing)}. Give every user one.", file=path)
    return {name: replace(user, weight=weights[name]) for name, user in users.items()}
