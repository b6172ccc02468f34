"""Keeps Python to the stand-in judge. A child process loads this file through PYTHONPATH."""

import os
import socket
import sys
from urllib.parse import urlsplit


def keep_to(url, patch):
    allowed = ("127.0.0.1", urlsplit(url).port)

    def guard(owner, name, address_in):
        real = getattr(owner, name)

        def guarded(*arguments, **options):
            if (address := address_in(*arguments, **options)) != allowed:
                raise RuntimeError(f"An example may not reach {address}: mark it `not run`.")
            return real(*arguments, **options)

        patch(owner, name, guarded)

    def listen(*_):
        raise RuntimeError("An example may not start a server: mark it `not run`.")

    guard(socket, "getaddrinfo", lambda host, port, *_, **__: (host, port))
    guard(socket.socket, "connect", lambda _, address: address)
    guard(socket.socket, "connect_ex", lambda _, address: address)
    patch(socket.socket, "listen", listen)


if __name__ == "sitecustomize":
    keep_to(os.environ["STAND_IN_URL"], setattr)
    # These would run for minutes, or change the checkout or the machine.
    sys.modules.update(benchmarks=None, calibration=None, pip=None, ray=None)
