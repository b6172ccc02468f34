"""Opens the raters' files, listens, and serves until the process is stopped."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path

import uvicorn

from judgekit.errors import InputError
from judgekit.files import digest
from judgekit.labelling.server.access import Address, token_for
from judgekit.labelling.server.app import labelling_app
from judgekit.labelling.server.decision_cards import decision_assignments
from judgekit.labelling.server.questions import Assignment, rater_names
from judgekit.labelling.server.run_cards import queue_assignments, sample_assignments
from judgekit.labelling.server.store import Store, open_store
from judgekit.runs.folder import open_run

# Below the ports that systems hand out by themselves.
_PORTS = range(20_000, 30_000)


def assign(
    path: Path,
    raters: Sequence[str],
    *,
    size: int | None = None,
    seed: int | None = None,
    queue: Path | None = None,
) -> list[Assignment]:
    """Each rater's work on a run, on a queue of its cases, or on a file of decisions."""
    names = rater_names(raters)
    if queue and (path.is_file() or size is not None or seed is not None):
        raise InputError("--queue takes a run, and all of the queue: no --size and no --seed.")
    if path.is_file():
        assignments = decision_assignments(path, names, size=size, seed=seed or 0)
    elif queue:
        assignments = queue_assignments(open_run(path), names, queue)
    else:
        assignments = sample_assignments(open_run(path), names, size=size, seed=seed)
    if not all(assignment.cards for assignment in assignments):
        raise InputError("there is nothing to label: no question applies.", file=queue or path)
    return assignments


def serve(
    assignments: Sequence[Assignment],
    *,
    address: Address,
    port: int | None,
    announce: Callable[[dict[str, Store]], None],
) -> list[Store]:
    """`announce` gets each rater's store under their link, once the links work."""
    with ExitStack() as stack:
        stores = {token_for(one.file): stack.enter_context(open_store(one)) for one in assignments}
        if port is None:  # The same after a restart, and another for other raters' processes.
            port = _PORTS[int(digest(sorted(stores)), 16) % len(_PORTS)]
        listener = stack.enter_context(address.listen(port))
        site = f"http://{address.name}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            labelling_app(stores, address),
            log_level="error",
            access_log=False,  # A path holds a token.
            server_header=False,
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        with suppress(KeyboardInterrupt):
            announce({f"{site}/{token}/": store for token, store in stores.items()})
            uvicorn.Server(config).run(sockets=[listener])
    return list(stores.values())
