"""`judgekit show` and `judgekit convert`, which read trajectories and judge nothing."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from judgekit.cli.options import READING, AsJson, Paths, option, passing_on, print_json
from judgekit.document.terminal import say
from judgekit.errors import listing, warn

if TYPE_CHECKING:
    from judgekit.trajectory.models import Trajectory, View
    from judgekit.trajectory.units import Unit

_PRESENCE = {
    "map": "Presence is read from the town's map.",
    "movement": "Presence is estimated from movement, without a map. --map DIR makes it exact.",
    "steps": "Presence is where each step leaves an agent. A walk ends within its step.",
}
_MOST_IDS = 12


@passing_on(**READING)
def show(paths: Paths, as_json: AsJson = False, **reading: Any) -> None:
    """Print each trajectory's facts and timeline, as a judge sees them, and its units."""
    from judgekit.files.models import FORMAT_VERSION
    from judgekit.importers.load import as_trajectories
    from judgekit.trajectory.mismatches import find_mismatches

    trajectories = list(as_trajectories(paths, **reading))
    if as_json:
        entries = [_entry(trajectory) for trajectory in trajectories]
        print_json({"format_version": FORMAT_VERSION, "trajectories": entries})
    else:
        for trajectory in trajectories:
            say(f"=== {trajectory.id} (system: {trajectory.system}) ===", style="bold")
            if presence := _PRESENCE.get(str(trajectory.metadata.get("presence"))):
                say(presence)
            view = trajectory.view()
            say(f"{view.text()}\n\nUnits (--json lists them all):")
            for scope, units in _units(view).items():
                if ids := [" ".join(str(unit.id).split()) for unit in units]:
                    say(f"- {scope} ({len(ids)}): {listing(ids, _MOST_IDS)}")
            say("")
    for mismatch in find_mismatches(trajectories):  # Last, or a long timeline would bury them.
        warn(str(mismatch))


@passing_on(**READING)
def convert(
    paths: Paths,
    out: Annotated[Path, option("FILE.jsonl", "The file to write.")],
    as_json: AsJson = False,
    **reading: Any,
) -> None:
    """Write trajectories of any known format as judgekit's JSON Lines."""
    from judgekit.files.models import FORMAT_VERSION
    from judgekit.importers.load import convert

    count = convert(paths, out=out, **reading)
    if as_json:
        print_json({"format_version": FORMAT_VERSION, "out": str(out), "trajectories": count})
    else:
        say(f"Wrote {count} {'trajectory' if count == 1 else 'trajectories'} to {out}.")


def _units(view: "View") -> dict[str, list["Unit"]]:
    from judgekit.trajectory.units import SCOPES, units_of

    return {scope: units_of(view, scope) for scope in SCOPES if scope != "trajectory"}


def _entry(trajectory: "Trajectory") -> dict[str, object]:
    view = trajectory.view()
    return {
        "id": trajectory.id,
        "system": trajectory.system,
        "scenario": trajectory.scenario_id,
        "brief": view.brief,
        "timeline": view.timeline,
        "facts": view.facts.to_json(),
        "units": {
            scope: [
                {"id": unit.id, "title": unit.title, "agent": unit.agent, "events": unit.events}
                for unit in units
            ]
            for scope, units in _units(view).items()
        },
    } | {key: value for key, value in trajectory.metadata.items() if key == "presence"}
