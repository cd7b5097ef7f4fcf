"""The blocking client."""

from collections.abc import AsyncGenerator, Awaitable, Generator
from typing import Self, TypeVar, cast

from resourcereader.advice.explanation import Explanation
from resourcereader.advice.fit import Fit
from resourcereader.advice.history import History
from resourcereader.advice.manifest import Manifest
from resourcereader.advice.together import WholeFit
from resourcereader.model.offers import Offer
from resourcereader.net.tls import Tls
from resourcereader_clients.rpc import calls
from resourcereader_clients.rpc.channel import DEFAULT_CONNECT_TIMEOUT, DEFAULT_TIMEOUT, Channel
from resourcereader_clients.rpc.session import Session
from resourcereader_clients.rpc.transports import BlockingTransport

T = TypeVar("T")


class Client:
    """Talks to any `resource_reader` server at `HOST:PORT`.

    A call is tried again while the server is unavailable, for `timeout` seconds in all, and then raises
    `UnavailableError`. A refusal raises `RefusedError` at once. Streams reconnect for ever.
    """

    def __init__(
        self,
        address: str,
        *,
        timeout: float = DEFAULT_TIMEOUT,
        connect_timeout: float = DEFAULT_CONNECT_TIMEOUT,
        tls: Tls | None = None,
    ) -> None:
        self._session = Session(
            Channel(BlockingTransport, address, connect_timeout=connect_timeout, tls=tls), timeout=timeout
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Also ends the streams, and may be called from another thread to do so."""
        _finish(self._session.close())

    def read(self, cluster_id: str = "") -> Offer:
        """The peer's offer. The empty id gets that of a peer with no pods here."""
        return _finish(self._session.call(calls.read(cluster_id)))

    def remove_cluster(self, cluster_id: str) -> None:
        _finish(self._session.call(calls.remove_cluster(cluster_id)))

    def explain(self, cluster_id: str = "", *, nodes: bool = False) -> Explanation:
        """The way from allocatable to the peer's offer. Servers give it to operators only."""
        return _finish(self._session.explain(cluster_id, nodes=nodes))

    def history(self, cluster_id: str = "", *, since: float = 0, until: float = 0, most: int = 0) -> History:
        """The latest `most` changes of the peer's offer between two times. For operators only."""
        return _finish(self._session.call(calls.history(cluster_id, since=since, until=until, most=most)))

    def fit(
        self,
        manifest: Manifest,
        cluster_id: str = "",
        *,
        as_written: bool = False,
        template: str | None = None,
    ) -> Fit:
        """How many replicas would run. `manifest` is a Pod or a workload: YAML, JSON or a mapping.

        A peer's pod is judged as Liqo would deliver it, unless `as_written`. `template` chooses one.
        """
        return _finish(
            self._session.call(calls.fit(manifest, cluster_id, as_written=as_written, template=template))
        )

    def fit_whole(self, manifest: Manifest, cluster_id: str = "", *, as_written: bool = False) -> WholeFit:
        """Whether all the pods of all the manifest's templates would run at once."""
        return _finish(self._session.call(calls.fit_whole(manifest, cluster_id, as_written=as_written)))

    def subscribe(self) -> Generator[str, None, None]:
        """Ids whose offer changed. `ALL_CLUSTERS` comes first, and again after each reconnection."""
        return _iterate(self._session.subscribe())

    def watch(self, cluster_id: str = "") -> Generator[Offer, None, None]:
        """The peer's offer now, and then each different one."""
        return _iterate(self._session.watch(cluster_id))


def _finish(work: Awaitable[T]) -> T:
    """Over the blocking transport nothing suspends, so the first step of a coroutine is all of it."""
    try:
        next(work.__await__())
    except StopIteration as done:
        return cast(T, done.value)
    raise AssertionError("a blocking call was suspended")


def _iterate(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            yield _finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        _finish(items.aclose())
