"""Keeps every replica of a server told of one node's latest report."""

import asyncio
import logging
import socket
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import grpc
from tenacity import AsyncRetrying, retry_if_exception_type

from resourcereader.concurrency.backoff import BACKOFF
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import in_thread
from resourcereader.documents.files import read_token
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.reports import HEARTBEAT_SECONDS, LAPSE_SECONDS, SILENT, Report
from resourcereader.net.address import Address
from resourcereader.net.tls import RotatingPems, Tls
from resourcereader.wire.offers import SERVICE
from resourcereader.wire.reports import report_to_wire
from resourcereader_clients.rpc.channel import DEFAULT_CONNECT_TIMEOUT, Channel
from resourcereader_clients.rpc.transports import AsyncTransport, Headers

log = logging.getLogger(__name__)

RESOLVE_SECONDS = 5
DEAD_BAND_PERCENT = 5
# A stream that lasts this long counts as accepted in the metric. A refusal usually comes at once.
_ACCEPTED_SECONDS = 1
_FAREWELL_SECONDS = 1


def differs_enough(sent: Report, new: Report) -> bool:
    pairs = zip(sent.figures.values(), new.figures.values(), strict=True)
    moved = any(abs(after - before) * 100 > before * DEAD_BAND_PERCENT for before, after in pairs)
    return moved or (sent.under_pressure, sent.state) != (new.under_pressure, new.state)


class Publisher:
    """Connects to nothing until it has a report. `publish` never waits, whatever the servers do."""

    def __init__(self, servers: Sequence[Address], *, token_file: str | None, tls: Tls | None) -> None:
        self._servers = servers
        self._token_file = token_file
        self._tls = tls
        if tls:
            # Wrong files should stop the start, not a connection some time later.
            RotatingPems(tls)
        self._latest: Report | None = None
        self._has_report = asyncio.Event()
        self._links: dict[Address, _Link] = {}
        self._made_at = 0
        self.leaving = False

    @property
    def connected(self) -> int:
        return sum(link.accepted for link in self._links.values())

    def publish(self, report: Report) -> None:
        if self.leaving:
            return
        self._latest = report
        self._has_report.set()
        for link in self._links.values():
            if link.sent is None or differs_enough(link.sent, report):
                link.wake.set()

    async def withdraw(self) -> None:
        """Before exiting: a node that nobody guards should not wait for its report to lapse."""
        if self._latest is None:
            return
        self.leaving = True
        self._latest = replace(
            self._latest, millicores=0, memory_bytes=0, state=SILENT, reason="the agent was stopped"
        )
        for link in self._links.values():
            link.wake.set()
        if open_streams := [link.task for link in self._links.values() if link.sent]:
            await asyncio.wait(open_streams, timeout=_FAREWELL_SECONDS)

    async def run(self) -> None:
        await self._has_report.wait()
        found: dict[Address, set[Address]] = {}
        async with asyncio.TaskGroup() as group:
            while True:
                for server in self._servers:
                    found[server] = await _resolve(server, found.get(server))
                wanted = {address: server for server, addresses in found.items() for address in addresses}
                for address in self._links.keys() - wanted.keys():
                    self._links.pop(address).task.cancel()
                for address in wanted.keys() - self._links.keys():
                    tls = self._tls and replace(
                        self._tls, server_name=self._tls.server_name or wanted[address].host
                    )
                    self._links[address] = _Link(self, address, tls, group)
                await asyncio.sleep(RESOLVE_SECONDS)

    def stamped(self) -> Report:
        assert self._latest is not None
        self._made_at = max(self._made_at + 1, time.time_ns())
        return replace(self._latest, made_at=self._made_at)

    def headers(self) -> Headers:
        """The token is read for each stream, since the kubelet rotates it."""
        if not self._token_file:
            return ()
        return (("authorization", f"Bearer {read_token(self._token_file)}"),)


class _Link:
    """The stream to one replica."""

    def __init__(
        self, publisher: Publisher, address: Address, tls: Tls | None, group: asyncio.TaskGroup
    ) -> None:
        self.sent: Report | None = None
        self.wake = asyncio.Event()
        self._publisher = publisher
        self._address = address
        self._tls = tls
        self._channel: Channel[AsyncTransport] | None = None
        self._opened_at = 0.0
        self._warn = LogOnce(log)
        self.task = group.create_task(self._run())

    @property
    def accepted(self) -> bool:
        return self.sent is not None and time.monotonic() >= self._opened_at + _ACCEPTED_SECONDS

    async def _run(self) -> None:
        try:
            while not self._publisher.leaving:
                await AsyncRetrying(retry=retry_if_exception_type(ResourceReaderError), wait=BACKOFF)(
                    self._attempt
                )
                await asyncio.sleep(0.05)
        finally:
            if self._channel:
                await self._channel.close()

    async def _attempt(self) -> None:
        try:
            await self._stream()
        except ResourceReaderError as error:
            worked = self.sent is not None and time.monotonic() > self._opened_at + 2 * LAPSE_SECONDS
            if worked:
                self._warn.over()
            self._warn(f"cannot publish: {error}; trying again")
            # After a stream that worked, the back-off starts afresh. A slow refusal must not pass for one.
            if not worked:
                raise
        finally:
            self.sent = None

    async def _stream(self) -> None:
        self._channel = self._channel or Channel(
            AsyncTransport, str(self._address), connect_timeout=DEFAULT_CONNECT_TIMEOUT, tls=self._tls
        )
        call = (await self._channel.transport()).upload(f"/{SERVICE}/Publish", self._publisher.headers())
        call.add_done_callback(lambda _: self.wake.set())
        try:
            # A write that fails does not say why; the call's status does.
            with suppress(grpc.RpcError, asyncio.InvalidStateError):
                await self._send_until_done(call)
            await call
        except grpc.RpcError as error:
            raise self._channel.failure(error) from None
        finally:
            call.cancel()

    async def _send_until_done(self, call: "grpc.aio.StreamUnaryCall[bytes, bytes]") -> None:
        await call.wait_for_connection()
        self._opened_at = time.monotonic()
        while not call.done():
            self.wake.clear()
            self.sent, last = self._publisher.stamped(), self._publisher.leaving
            await call.write(report_to_wire(self.sent).SerializeToString())
            if last:
                await call.done_writing()
                return
            with suppress(TimeoutError):
                await asyncio.wait_for(self.wake.wait(), HEARTBEAT_SECONDS)


async def _resolve(server: Address, before: set[Address] | None) -> set[Address]:
    """Every address of the name, as a headless Service has one for each replica."""
    try:
        answers = await in_thread(
            lambda: socket.getaddrinfo(server.host, server.port, type=socket.SOCK_STREAM)
        )
    except (OSError, UnicodeError) as error:
        if before is None:
            log.warning("cannot resolve %s: %s; trying again", server, error)
        return before or set()
    return {Address(str(where[0]), server.port) for *_, where in answers}
