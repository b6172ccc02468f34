"""HTTP to a vendor's batch API."""

from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import IO, Any
from urllib.parse import parse_qsl, urlsplit

import aiohttp

from judgekit.errors import JudgeError
from judgekit.judges.provider.complaint import Complaint
from judgekit.judges.provider.endpoint import Endpoint
from judgekit.judges.provider.responses import read_error
from judgekit.judges.provider.session import open_session
from judgekit.judges.provider.transport import Call, TransientError, UnreachableError
from judgekit.judges.reply import Reply

_NO_CALL = Call(messages=(), parameters={}, reply_model=Reply)


class NotFoundError(JudgeError):
    """The server has no such batch or file, or no batch API."""


class Api:
    """Raises `TransientError` where trying again may help, and otherwise `JudgeError`."""

    def __init__(
        self, endpoint: Endpoint, *, base: str, headers: Mapping[str, str], timeout: float
    ) -> None:
        self._endpoint = endpoint
        self._base = base
        self._timeout = timeout
        self._query = dict(parse_qsl(urlsplit(endpoint.url or "").query))
        self._headers = headers
        self._session: aiohttp.ClientSession | None = None

    async def get(self, path: str, **query: str) -> Any:
        async with self._request("GET", path, query) as response:
            return await response.json(content_type=None)

    async def post(self, path: str, data: object) -> Any:
        async with self._request("POST", path, {}, data) as response:
            return await response.json(content_type=None)

    async def pages(self, path: str, *, cursor: str) -> AsyncIterator[Any]:
        """The items of a list. `cursor` is the vendor's word for the last id seen."""
        after: dict[str, str] = {}
        while (page := await self.get(path, limit="100", **after))["data"]:
            for item in page["data"]:
                yield item
            if not page.get("has_more"):
                return
            after = {cursor: page["data"][-1]["id"]}

    async def download(self, path: str, file: IO[bytes]) -> None:
        async with self._request("GET", path, {}) as response:
            async for chunk in response.content.iter_any():
                file.write(chunk)

    async def aclose(self) -> None:
        if self._session:
            await self._session.close()

    @asynccontextmanager
    async def _request(
        self, method: str, path: str, query: Mapping[str, str], data: object = None
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        # No limit on the total: a batch of 200 MB takes its time.
        timeout = aiohttp.ClientTimeout(sock_connect=self._timeout, sock_read=self._timeout)
        self._session = self._session or open_session(
            self._base, self._headers, timeout=self._timeout
        )
        try:
            async with self._session.request(
                method,
                self._base + path,
                params={**self._query, **query},
                timeout=timeout,
                data=data,
                allow_redirects=False,  # They would carry the key elsewhere.
            ) as response:
                if response.status >= 300:
                    raise self._failure(path, response, await response.read())
                yield response
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            raise UnreachableError(f"no connection to {self._base}") from None
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise TransientError(f"no usable response ({type(error).__name__})") from None

    def _failure(self, path: str, response: aiohttp.ClientResponse, data: bytes) -> Exception:
        if response.status in (404, 405):
            return NotFoundError(
                f"There is no {self._base}{path} (HTTP {response.status}). "
                "Check that the server has a batch API, or leave out `batch: true`."
            )
        said = Complaint.read(data or b"no message")
        failure = read_error(
            response.status, said, response.headers, call=_NO_CALL, endpoint=self._endpoint
        )
        if isinstance(failure, TransientError | JudgeError):
            return failure
        return JudgeError(f"{self._base} refused the batch ({failure}).")
