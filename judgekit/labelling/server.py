"""Serves the labelling page in the background.

Every route lies under a rater's token, so that without one there is nothing to get.
"""

import hmac
import ipaddress
import secrets
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path
from threading import Event, Thread
from typing import Self
from urllib.parse import urlsplit

import platformdirs
import uvicorn
from pydantic import ValidationError
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from judgekit.document.blocks import Block, Finding, Verbatim
from judgekit.document.terminal import Printable
from judgekit.errors import InputError
from judgekit.files.models import StrictModel, digest
from judgekit.files.reading import PathLike
from judgekit.files.writing import json_line, refusing_unwritable
from judgekit.labelling.assignments import assign
from judgekit.labelling.cards import RaterReply
from judgekit.labelling.store import LabelFile, StaleError, open_label_file
from judgekit.runs.durable import holding

LOOPBACK = "127.0.0.1"

# Below the ports that systems hand out by themselves.
_PORTS = range(20_000, 30_000)
_PAGE = Path(__file__).parent / "page"
_MEDIA = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_LARGEST_BODY = 2**20
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; "
        "img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Labelling(Printable):
    """The labelling page, served by a thread of this process. Leaving a `with` block stops it."""

    def __init__(
        self, stores: dict[str, LabelFile], address: "Address", port: int | None, held: ExitStack
    ) -> None:
        # A port of each rater's own keeps their link, whoever else is served and by which process.
        ports = {token: _own_port(token) if port is None else port for token in stores}
        listeners = {one: held.enter_context(address.listen(one)) for one in set(ports.values())}
        self.links: dict[str, str] = {}
        for token, store in stores.items():
            site = f"http://{address.name}:{listeners[ports[token]].getsockname()[1]}"
            self.links[store.assignment.rater] = f"{site}/{token}/"
        self._stores = {store.assignment.rater: store for store in stores.values()}
        self._stopped = Event()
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
        self._server = uvicorn.Server(config)
        work = (self._serve, list(listeners.values()), held.pop_all())
        Thread(target=copy_context().run, args=work, daemon=True).start()

    def _serve(self, listeners: list[socket.socket], held: ExitStack) -> None:
        try:
            with held:
                self._server.run(sockets=listeners)
        finally:
            self._stopped.set()

    @property
    def files(self) -> dict[str, Path]:
        """Where each rater's answers go."""
        return {rater: store.assignment.file for rater, store in self._stores.items()}

    @property
    def progress(self) -> dict[str, tuple[int, int]]:
        """How many questions each rater has answered, and of how many."""
        return {rater: (len(s.replies), len(s.questions)) for rater, s in self._stores.items()}

    def wait(self) -> None:
        """Block until Ctrl+C, and then stop. A script needs this, or it would end at once."""
        with suppress(KeyboardInterrupt):
            while not self._stopped.wait(0.5):  # Windows cannot interrupt an endless wait.
                pass
        self.stop()

    def stop(self) -> None:
        """Free the port and the raters' files. Every answer is already on the disk."""
        self._server.should_exit = True
        self._stopped.wait()

    def status(self, rater: str) -> str:
        return "{}: {} of {} answered".format(rater, *self.progress[rater])

    def describe(self) -> Iterator[Block]:
        for rater, link in self.links.items():
            yield Finding(self.status(rater), details=[Verbatim(link)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()


def label(
    path: PathLike,
    *,
    raters: str | Sequence[str],
    size: int | None = None,
    seed: int | None = None,
    whole: bool = False,
    queue: PathLike | None = None,
    port: int | None = None,
    host: str = LOOPBACK,
    allow_remote: bool = False,
) -> Labelling:
    """Serve the labelling page, and return at once with a link for each rater.

    Args:
        path: A run, or a file of decisions.
        raters: Who labels.
        size: How many to draw, if not 300 units of each criterion or about 100 trajectories.
        seed: Of the draw, if not 0.
        whole: Rate whole runs, even where the judge answered units.
        queue: The cases that `escalate` queued, to label in place of a sample.
        port: One for all, if not one that each rater keeps. 0 takes any free one.
        host: The address to listen on.
        allow_remote: Allow a `host` beyond this machine.
    """
    address = Address(host=host, allow_remote=allow_remote)
    if port is not None and not 0 <= port <= 65535:
        raise InputError(f"--port must be from 0 to 65535, not {port}.")
    names = [raters] if isinstance(raters, str) else raters
    queued = None if queue is None else Path(queue)
    assignments = assign(Path(path), names, size=size, seed=seed, queue=queued, whole=whole)
    with ExitStack() as held:
        stores = {
            token_for(one.file): held.enter_context(open_label_file(one)) for one in assignments
        }
        return Labelling(stores, address, port, held)


# Who may reach the page


@dataclass(frozen=True, kw_only=True)
class Address:
    """Where the server listens, and which requests it takes for its own."""

    host: str = LOOPBACK
    allow_remote: bool = False

    def __post_init__(self) -> None:
        if not self.host:
            raise InputError("--host is empty. Give an address, or leave it out.")
        if not (_is_loopback(self.host) or self.allow_remote):
            raise InputError(
                f"--host {self.host} would serve beyond this machine, without encryption. "
                "Add --allow-remote if you trust the network, or forward the port over SSH."
            )

    @property
    def name(self) -> str:
        """The host as a link spells it."""
        if self._is_everywhere:
            return socket.gethostname()
        return f"[{self.host}]" if ":" in self.host else self.host

    def answers_to(self, host_header: str) -> bool:
        """Refuses another site's name that was pointed at this machine. A tunnel moves the port."""
        try:
            name = urlsplit(f"//{host_header}").hostname or ""
        except ValueError:
            return False
        if self._is_everywhere and _ip(name):
            return True
        return _is_loopback(name) or name == self.name.strip("[]").lower()

    def is_own(self, request: Request) -> bool:
        """Whether no other site is behind it. A browser names the origin of every POST."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        if origin is None:
            return self.answers_to(host) and request.method != "POST"
        return self.answers_to(host) and origin in (f"http://{host}", f"https://{host}")

    def listen(self, port: int) -> socket.socket:
        family = socket.AF_INET6 if ":" in self.host else socket.AF_INET
        try:
            return socket.create_server((self.host, port), family=family)
        except OSError as error:
            cause = str(error.strerror).partition(" (")[0]
            raise InputError(
                f"Cannot listen on {self.host}, port {port}: {cause}. Choose another with --port."
            ) from None

    @property
    def _is_everywhere(self) -> bool:
        ip = _ip(self.host)
        return ip is not None and ip.is_unspecified


def _ip(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None


def _is_loopback(host: str) -> bool:
    ip = _ip(host)
    return ip.is_loopback if ip else host.lower() == "localhost"


def token_for(file: Path) -> str:
    """A rater's token: the same after a restart, yet not to be learnt from a shared run."""
    return hmac.new(_secret(), bytes(file.resolve()), "sha256").hexdigest()[:32]


def _own_port(token: str) -> int:
    return _PORTS[int(digest([token]), 16) % len(_PORTS)]


def _secret() -> bytes:
    file = platformdirs.user_state_path("judgekit") / "labelling.secret"
    with holding(file.with_suffix(".lock")), refusing_unwritable(file):
        file.touch(mode=0o600)
        if not file.stat().st_size:
            file.write_bytes(secrets.token_bytes(32))
        return file.read_bytes()


# The routes


class _ChangeRequest(StrictModel):
    revision: int
    question: str
    reply: RaterReply | None
    """None withdraws the answer."""
    undo: bool = False


def labelling_app(stores: Mapping[str, LabelFile], address: Address) -> Starlette:
    """`stores` has each rater's file under their token."""

    async def respond(request: Request) -> Response:
        token, slash, name = request.path_params["path"].partition("/")
        offered = token.encode(errors="replace")
        known = [one for key, one in stores.items() if hmac.compare_digest(key.encode(), offered)]
        if not (known and address.is_own(request)):
            return _refusal()
        if not slash:
            return Response(status_code=308, headers=_HEADERS | {"Location": f"/{token}/"})
        if request.method == "POST" and name == "answers":
            return await _change(known[0], request)
        return _read(known[0], name or "index.html")

    routes = [Route("/{path:path}", respond, methods=["GET", "POST"])]
    return Starlette(routes=routes, exception_handlers={405: _refusal})


def _refusal(*_: object) -> Response:
    return Response((_PAGE / "refused.html").read_bytes(), 403, _HEADERS, "text/html")


def _read(store: LabelFile, name: str) -> Response:
    if name == "answers":
        return _json(_state(store))
    for card in store.assignment.cards if name.startswith("cards/") else ():
        if name == f"cards/{card.questions[0].id}":
            return _json(card.to_json())
    for file in _PAGE.iterdir():
        if file.name == name:
            return Response(file.read_bytes(), media_type=_MEDIA[file.suffix], headers=_HEADERS)
    return _json({"problem": "There is no such thing. Reload the page."}, 404)


async def _change(store: LabelFile, request: Request) -> Response:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > _LARGEST_BODY:
            return _json({"problem": "The text is longer than 1 MB."}, 413)
    try:
        change = _ChangeRequest.model_validate_json(body)
    except ValidationError:
        return _json({"problem": "The request is not an answer."}, 400)
    if change.question not in store.questions:
        return _json({"problem": "This question is no longer asked. Reload the page."}, 400)
    if change.reply and (problem := store.questions[change.question].problem(change.reply)):
        return _json({"problem": problem}, 400)
    try:
        # Not in a thread: one change at a time needs no lock, and people are slower than a disk.
        store.change(change.question, change.reply, revision=change.revision, undo=change.undo)
    except StaleError:
        return _json({"problem": "Another tab has answered since."} | _state(store), 409)
    except OSError as error:
        return _json({"problem": f"The server cannot write: {error.strerror}."}, 503)
    return _json(_state(store))


def _state(store: LabelFile) -> dict[str, object]:
    question, earlier = store.undo or (None, None)
    return {
        "rater": store.assignment.rater,
        "noun": store.assignment.noun.title(),
        "revision": store.revision,
        "cards": [[one.id for one in card.questions] for card in store.assignment.cards],
        "replies": [[id, reply.model_dump()] for id, reply in store.replies.items()],
        "undo": question and [question, earlier and earlier.model_dump()],
    }


def _json(data: object, status: int = 200) -> Response:
    return Response(json_line(data), status, headers=_HEADERS, media_type="application/json")
