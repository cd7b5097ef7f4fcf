"""Deadlines, retries and streams that survive restarts, over either transport."""

import logging
import random
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing

import grpc
from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_before_delay, stop_never

from resourcereader.address import Address
from resourcereader.backoff import BACKOFF
from resourcereader.errors import ResourceReaderError, UnavailableError
from resourcereader.reader import ALL_CLUSTERS, Offer
from resourcereader_clients import calls
from resourcereader_clients.calls import Call, R
from resourcereader_clients.channel import channel_options, failure_of
from resourcereader_clients.transports import ChannelOptions, Stream, Transport

log = logging.getLogger(__name__)

# Our server greets a subscriber at once. For one that does not, this long without an error must do.
_GREETING_SECONDS = 0.5
_LONGEST_PAUSE_IN_A_CALL = 0.5


class ClosedError(ResourceReaderError):
    pass


class Session:
    def __init__(
        self,
        connect: Callable[[str, ChannelOptions], Transport],
        address: str,
        *,
        timeout: float,
        connect_timeout: float,
    ) -> None:
        self.address = str(Address.parse(address))
        # Without the scheme, gRPC would take a host called `unix` or `xds` for one.
        self._transport = connect(f"dns:///{self.address}", channel_options(connect_timeout))
        self._timeout = timeout
        self._closed = False
        self._last_complaint = ""

    async def close(self) -> None:
        self._closed = True
        await self._transport.close()

    async def call_once(self, call: Call[R], timeout: float | None = None) -> R:
        try:
            reply = await self._open().unary(call.path, call.request, timeout=timeout or self._timeout)
        except grpc.RpcError as error:
            raise failure_of(error, self.address) from None
        return call.result(reply, self.address)

    async def call(self, call: Call[R]) -> R:
        """Tries again while the server is unavailable, all within one time-out."""
        deadline = time.monotonic() + self._timeout
        retrying = self._retrying().copy(
            wait=lambda state: min(BACKOFF(state), _LONGEST_PAUSE_IN_A_CALL),
            # The margin lets the last attempt bring back the server's reason rather than time out.
            stop=stop_before_delay(self._timeout * 0.9),
            before_sleep=None,
        )

        async def attempt() -> R:
            return await self.call_once(call, max(deadline - time.monotonic(), 0.001))

        return await retrying(attempt)

    async def subscribe(self, *, on_loss: Callable[[], None] = lambda: None) -> AsyncGenerator[str, None]:
        """Gives `ALL_CLUSTERS` after each connection, since anything may have changed in the gap."""
        async with aclosing(self._messages(calls.subscribe(), on_loss)) as messages:
            async for is_first, cluster_id in messages:
                yield ALL_CLUSTERS if is_first or cluster_id is None else cluster_id

    async def watch(self, cluster_id: str) -> AsyncGenerator[Offer, None]:
        last, read = None, calls.read(cluster_id)
        async with aclosing(self.subscribe()) as notifications:
            async for changed in notifications:
                if changed not in (ALL_CLUSTERS, cluster_id):
                    continue
                try:
                    offer: Offer = await self._retrying()(self.call_once, read)
                except ClosedError:
                    return
                if offer != last:
                    yield (last := offer)

    async def _messages(
        self, call: Call[R], on_loss: Callable[[], None]
    ) -> AsyncGenerator[tuple[bool, R | None], None]:
        """Each message, and whether it begins a new stream. A stream that begins silently gives None."""
        stream: Stream
        first: R | None
        while True:
            try:
                stream, first = await self._retrying()(self._start, call)
            except ClosedError:
                return
            self._last_complaint = ""
            try:
                yield True, first
                while True:
                    yield False, await self._receive(stream, call)
            except UnavailableError as error:
                self._complain(error)
                on_loss()
            finally:
                stream.cancel()
            await self._transport.sleep(random.uniform(0.1, 0.4))

    async def _start(self, call: Call[R]) -> tuple[Stream, R | None]:
        stream = self._open().stream(call.path, call.request)
        try:
            greeted = await stream.arrives_within(_GREETING_SECONDS)
            return stream, await self._receive(stream, call) if greeted else None
        except BaseException:
            stream.cancel()
            raise

    async def _receive(self, stream: Stream, call: Call[R]) -> R:
        try:
            message = await stream.receive()
        except grpc.RpcError as error:
            raise failure_of(error, self.address) from None
        if message is None:
            raise UnavailableError(f"{self.address} ended the stream")
        return call.result(message, self.address)

    def _open(self) -> Transport:
        if self._closed:
            raise ClosedError("the client is closed")
        return self._transport

    def _retrying(self) -> AsyncRetrying:
        def complain(state: RetryCallState) -> None:
            self._complain(state.outcome.exception() if state.outcome else None)

        return AsyncRetrying(
            sleep=self._transport.sleep,
            retry=retry_if_exception_type(UnavailableError),
            wait=BACKOFF,
            stop=stop_never,
            before_sleep=complain,
            reraise=True,
        )

    def _complain(self, error: BaseException | None) -> None:
        if not self._closed and str(error) != self._last_complaint:
            self._last_complaint = str(error)
            log.warning("%s; trying again", error)
