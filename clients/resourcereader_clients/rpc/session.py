"""Deadlines, retries and streams that survive restarts, over either transport."""

import logging
import random
import time
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress
from typing import Any

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception_type, stop_before_delay, stop_never

from resourcereader.advice.explanation import Explanation
from resourcereader.concurrency.backoff import BACKOFF
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.model.errors import RefusedError, UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS, Offer
from resourcereader_clients.rpc import calls
from resourcereader_clients.rpc.calls import Call, R, Reply
from resourcereader_clients.rpc.channel import Channel, ClosedError
from resourcereader_clients.rpc.transports import Headers, Stream

log = logging.getLogger(__name__)

# Our server greets a subscriber at once. For one that does not, this long without an error must do.
_GREETING_SECONDS = 0.5
_LONGEST_PAUSE_IN_A_CALL = 0.5


class Session:
    """All of a client's logic. The blocking and the asyncio client are thin shells around it."""

    def __init__(self, channel: Channel[Any], *, timeout: float) -> None:
        self.address = channel.address
        self.close = channel.close
        self._channel = channel
        self._timeout = timeout
        self._warn = LogOnce(log)

    async def call_once(self, call: Call[R], *, headers: Headers = (), timeout: float | None = None) -> R:
        transport = await self._channel.transport()
        with self._channel.plain_errors():
            body, trailers = await transport.unary(
                call.path, call.request, headers, timeout=timeout or self._timeout
            )
        return call.result(Reply(body, self.address, trailers))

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
            return await self.call_once(call, timeout=max(deadline - time.monotonic(), 0.001))

        return await retrying(attempt)

    async def explain(self, cluster_id: str, *, nodes: bool) -> Explanation:
        explanation = await self.call(calls.explain(cluster_id, nodes=nodes))
        while after := explanation.more_after:
            page = await self.call(calls.explain(cluster_id, nodes=nodes, after=after))
            if page.more_after and page.more_after <= after:
                raise UnavailableError(f"{self.address} sent a page of nodes that does not move on")
            explanation = explanation.with_page(page)
        return explanation

    async def subscribe(self, *, on_loss: Callable[[], None] = lambda: None) -> AsyncGenerator[str, None]:
        """Gives `ALL_CLUSTERS` after each connection, since anything may have changed in the gap."""
        async with aclosing(self._messages(calls.subscribe(), on_loss)) as messages:
            async for is_first, cluster_id in messages:
                yield ALL_CLUSTERS if is_first or cluster_id is None else cluster_id

    async def watch(self, cluster_id: str) -> AsyncGenerator[Offer, None]:
        last = None
        for source in (self._pushed_offers, self._fetched_offers):
            try:
                async with aclosing(source(cluster_id)) as offers:
                    async for offer in offers:
                        if offer != last:
                            yield (last := offer)
                return
            except RefusedError as error:
                if error.code != "UNIMPLEMENTED" or source == self._fetched_offers:
                    raise

    async def _pushed_offers(self, cluster_id: str) -> AsyncGenerator[Offer, None]:
        async with aclosing(self._messages(calls.watch_offer(cluster_id))) as messages:
            async for _, update in messages:
                if isinstance(update, Offer):
                    yield update
                elif update:
                    log.warning("%s has no offer now: %s", self.address, update)

    async def _fetched_offers(self, cluster_id: str) -> AsyncGenerator[Offer, None]:
        """For a server that has only Liqo's methods."""
        with suppress(ClosedError):
            async with aclosing(self.subscribe()) as notifications:
                async for changed in notifications:
                    if changed in (ALL_CLUSTERS, cluster_id):
                        yield await self._retrying()(self.call_once, calls.read(cluster_id))

    async def _messages(
        self, call: Call[R], on_loss: Callable[[], None] = lambda: None
    ) -> AsyncGenerator[tuple[bool, R | None], None]:
        """Each message, and whether it begins a new stream. A stream that begins silently gives None."""
        stream: Stream
        first: R | None
        while True:
            try:
                stream, first = await self._retrying()(self._start, call)
            except ClosedError:
                return
            self._warn.over()
            try:
                yield True, first
                while True:
                    yield False, await self._receive(stream, call)
            except UnavailableError as error:
                self._complain(error)
                on_loss()
            finally:
                stream.cancel()
            await self._channel.sleep(random.uniform(0.1, 0.4))

    async def _start(self, call: Call[R]) -> tuple[Stream, R | None]:
        with self._channel.plain_errors():
            stream = (await self._channel.transport()).stream(call.path, call.request)
        try:
            greeted = await stream.arrives_within(_GREETING_SECONDS)
            return stream, await self._receive(stream, call) if greeted else None
        except BaseException:
            stream.cancel()
            raise

    async def _receive(self, stream: Stream, call: Call[R]) -> R:
        with self._channel.plain_errors():
            message = await stream.receive()
        if message is None:
            raise UnavailableError(f"{self.address} ended the stream")
        return call.result(Reply(message, self.address, {}))

    def _retrying(self) -> AsyncRetrying:
        def complain(state: RetryCallState) -> None:
            self._complain(state.outcome.exception() if state.outcome else None)

        return AsyncRetrying(
            sleep=self._channel.sleep,
            retry=retry_if_exception_type(UnavailableError),
            wait=BACKOFF,
            stop=stop_never,
            before_sleep=complain,
            reraise=True,
        )

    def _complain(self, error: BaseException | None) -> None:
        if not self._channel.closed:
            self._warn(f"{error}; trying again")
