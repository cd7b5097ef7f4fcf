"""HTTP to the API server.

aiohttp is imported on first use. That takes a third of the time of a command that reads only files.
"""

from __future__ import annotations

import asyncio
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import TYPE_CHECKING, Any, Self

import msgspec

from resourcereader.concurrency.latency import Latencies
from resourcereader.kube.client.access import Access
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.codec import json_stream, protobuf_stream
from resourcereader.kube.codec.stream import garbled
from resourcereader.kube.failures import AccessError, ConnectionLostError, StatusError
from resourcereader.model.text import os_reason

if TYPE_CHECKING:
    import aiohttp

CONNECT_SECONDS = 5
CALL_SECONDS = 10
_READ_BUFFER_BYTES = 256 << 10
_MAX_ERROR_BYTES = 64 << 10
_LATENCIES = Latencies("api_request_seconds", "Time until the API server began its reply.", "method")


class ApiClient:
    """An async context manager. Every failure is one of `failures.py`."""

    def __init__(self, credentials: Credentials) -> None:
        self.is_open = False
        self._credentials = credentials

    async def __aenter__(self) -> Self:
        import aiohttp

        await self._credentials.current()
        self._session = aiohttp.ClientSession(
            # Compression costs both ends more time than it saves inside a cluster.
            headers={"User-Agent": "resourcereader", "Accept-Encoding": "identity"},
            read_bufsize=_READ_BUFFER_BYTES,
        )
        self.is_open = True
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def namespace(self) -> str:
        return (await self._credentials.current()).namespace

    async def context(self) -> str:
        """The kubeconfig's name for the cluster, or else its address."""
        access = await self._credentials.current()
        return access.context or access.url

    async def call(
        self, method: str, path: str, body: object = None, *, needs: str, patch: str = "merge"
    ) -> Any:
        """One JSON request and its reply. `patch` is the kind of a PATCH."""
        async with self.open(
            method, path, body=body, patch=patch, silence_seconds=CALL_SECONDS, needs=needs
        ) as response:
            try:
                return json_stream.at_any_depth(msgspec.json.decode, await response.read())
            except msgspec.DecodeError as error:
                raise garbled(error) from None

    @asynccontextmanager
    async def open(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: object = None,
        patch: str = "merge",
        accept: str = json_stream.CONTENT_TYPE,
        silence_seconds: float,
        needs: str,
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """A successful reply, to be read as it arrives. `needs` names the right, such as `list pods`."""
        import aiohttp

        content_type = f"application/{patch}-patch+json" if method == "PATCH" else json_stream.CONTENT_TYPE
        access = await self._credentials.current()
        timeout = aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=silence_seconds)

        async def send() -> aiohttp.ClientResponse:
            return await self._session.request(
                method,
                access.url + path,
                params=query,
                data=None if body is None else msgspec.json.encode(body),
                headers=[("Accept", accept), ("Content-Type", content_type), *access.headers],
                ssl=access.tls,
                server_hostname=access.tls_server_name,
                proxy=access.proxy,
                timeout=timeout,
                allow_redirects=False,
            )

        try:
            started = time.perf_counter()
            response = await send()
            _LATENCIES.note(method, started)
            if response.status == HTTPStatus.UNAUTHORIZED:
                response.close()
                access = await self._credentials.current(rejected=access)
                response = await send()
            async with response:
                if response.status not in (HTTPStatus.OK, HTTPStatus.CREATED):
                    raise await _refusal(response, access, needs)
                yield response
        except aiohttp.SocketTimeoutError:
            message = f"the API server at {access.url} was silent for {silence_seconds:.0f} s"
            raise ConnectionLostError(message, silent_seconds=silence_seconds) from None
        except (aiohttp.ClientError, OSError) as error:
            raise _connection_failure(error, access) from None

    async def websocket(self, path: str, *, protocol: str, needs: str) -> aiohttp.ClientWebSocketResponse:
        """The caller closes it."""
        import aiohttp

        access = await self._credentials.current()
        try:
            async with asyncio.timeout(CALL_SECONDS):
                return await self._session.ws_connect(
                    access.url + path,
                    protocols=[protocol],
                    headers=list(access.headers),
                    ssl=access.tls,
                    server_hostname=access.tls_server_name,
                    proxy=access.proxy,
                    timeout=aiohttp.ClientWSTimeout(ws_close=1),
                )
        except aiohttp.WSServerHandshakeError as error:
            if error.status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
                raise AccessError(f"not allowed to {needs}; grant that in an RBAC role") from None
            raise StatusError(error.status, f"it could not {needs}") from None
        except (aiohttp.ClientError, OSError) as error:
            raise _connection_failure(error, access) from None


def _connection_failure(error: Exception, access: Access) -> Exception:
    import aiohttp

    if isinstance(error, aiohttp.InvalidURL | aiohttp.NonHttpUrlClientError):
        return AccessError(f"{access.origin}: the server {access.url} or its proxy is not an HTTP address")
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        cause = error.certificate_error
        reason = cause.verify_message if isinstance(cause, ssl.SSLCertVerificationError) else cause
        return AccessError(
            f"the certificate of the API server at {access.url} is not trusted ({reason}); "
            f"check the certificate authority in {access.origin}"
        )
    if isinstance(error, aiohttp.ClientConnectorError):
        return ConnectionLostError(
            f"cannot reach the API server at {access.url}: {os_reason(error.os_error)}"
        )
    if isinstance(error, aiohttp.ClientHttpProxyError):
        return ConnectionLostError(f"the proxy answered {error.status} when asked for {access.url}")
    what = "timed out" if isinstance(error, TimeoutError) else "broke"
    return ConnectionLostError(f"the connection to the API server at {access.url} {what}")


async def _refusal(response: aiohttp.ClientResponse, access: Access, needs: str) -> Exception:
    if response.status == HTTPStatus.UNAUTHORIZED:
        return AccessError(
            f"the API server at {access.url} rejected the credentials (401 Unauthorized); "
            f"renew the token or client certificate in {access.origin}"
        )
    message = response.reason or ""
    body = await response.content.read(_MAX_ERROR_BYTES)
    # A proxy's error page is in neither format.
    with suppress(ConnectionLostError):
        stream = protobuf_stream if body.startswith(protobuf_stream.MAGIC) else json_stream
        message = stream.status_of(body).message or message
    if response.status == HTTPStatus.FORBIDDEN and "cannot impersonate" in message and not access.anonymous:
        return AccessError(f"{access.origin}: its `as` is not allowed. The API server said: {message}")
    if response.status == HTTPStatus.FORBIDDEN and access.anonymous:
        return AccessError(f"not allowed to {needs}: the context in {access.origin} has no credentials")
    if response.status == HTTPStatus.FORBIDDEN:
        return AccessError(
            f"not allowed to {needs}; grant that verb in an RBAC role. The API server said: {message}"
        )
    delay = response.headers.get("Retry-After", "")
    return StatusError(response.status, message, retry_after=float(delay) if delay.isdecimal() else 0)
