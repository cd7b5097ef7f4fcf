"""The two requests that an informer makes, with the encoding hidden."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager, suppress
from functools import partial
from http import HTTPStatus
from types import ModuleType
from typing import TYPE_CHECKING, Generic, cast

from google.protobuf.message import DecodeError

from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.codec import json_stream, protobuf_stream
from resourcereader.kube.codec.stream import ListEnd, WatchEvent
from resourcereader.kube.failures import ConnectionLostError, MissingKindError, StatusError
from resourcereader.model.changes import T

if TYPE_CHECKING:
    from aiohttp import ClientResponse

log = logging.getLogger(__name__)

PAGE_SIZE = 500
# An RPC takes several turns of the loop, so during a list each turn must be short.
_ITEMS_A_TURN = 8
# A silent list is more often on a dead connection than slow, so the first try ends as soon as a watch would.
FIRST_TRY_SILENCE_SECONDS = 20
# The API server gives up on a request after 60 s, and may be silent until then.
LIST_SILENCE_SECONDS = 65
# A custom resource's schema may take anything, so a decoder can meet any type in any place.
_UNREADABLE = (ValueError, DecodeError, RecursionError, LookupError, TypeError, AttributeError)

Update = tuple[WatchEvent, T | None]
"""An event, and the object that exists after it."""


class Collection(Generic[T]):
    """All objects of one kind. One that cannot be read keeps its version in `known`, or is passed over."""

    def __init__(
        self, api: ApiClient, kind: Kind[T], *, known: Mapping[str, T] | None = None, patient: bool = False
    ) -> None:
        """`patient` gives the first list all the time that it may need, for a caller that tries only once."""
        self.unreadable = 0
        """How often the kind's decoder refused an object."""
        self._known = {} if known is None else known
        self._api = api
        self._kind = kind
        self._patient = patient

    async def list(self, not_older_than: str | None, receive: Callable[[T], None]) -> str:
        """Hands over every object, and returns the list's version.

        With a version the API server answers from its cache, in one piece. With None it gives the very
        latest state, which may come from etcd. Only that can be paged, so JSON is asked for that way,
        unless a field selector keeps it short: etcd would have to scan everything to apply one.
        """
        if self._kind.from_protobuf is None and not self._kind.field_selector:
            query = {"limit": str(PAGE_SIZE)}
        elif not_older_than is None:
            query = {}
        else:
            query = {"resourceVersion": not_older_than, "resourceVersionMatch": "NotOlderThan"}
        try:
            while (end := await self._page(query, receive)).next_page:
                query = {"limit": str(PAGE_SIZE), "continue": end.next_page}
        except ConnectionLostError as error:
            self._patient |= error.silent_seconds > 0
            raise
        self._patient = False
        return end.version

    async def _page(self, query: dict[str, str], receive: Callable[[T], None]) -> ListEnd:
        silence_seconds = LIST_SILENCE_SECONDS if self._patient else FIRST_TRY_SILENCE_SECONDS
        async with self._get("list", query, silence_seconds) as response:
            splitter, decode = _codec(response).ListSplitter(), self._decoder(response)

            async def hand_over(items: Iterable[bytes]) -> None:
                for number, raw in enumerate(items, start=1):
                    if (item := decode(raw)) is not None:
                        receive(item)
                    if number % _ITEMS_A_TURN == 0:
                        await asyncio.sleep(0)

            async for chunk in response.content.iter_any():
                await hand_over(splitter.feed(chunk))
            rest, end = splitter.finish()
            await hand_over(rest)
            return cast(ListEnd, end)

    @asynccontextmanager
    async def watch(
        self, version: str, *, seconds: int, silence_seconds: float
    ) -> AsyncIterator[AsyncIterator[Iterator[Update[T]]]]:
        """Entered once the server has accepted. Gives the updates in the batches in which they arrive."""
        query = {
            "watch": "true",
            "resourceVersion": version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(seconds),
        }
        async with self._get("watch", query, silence_seconds) as response:
            splitter, decode = _codec(response).WatchSplitter(), self._decoder(response)

            def updates(chunk: bytes) -> Iterator[Update[T]]:
                for event in splitter.feed(chunk):
                    yield event, decode(event.raw) if event.type in ("ADDED", "MODIFIED") else None

            yield (updates(chunk) async for chunk in response.content.iter_any())

    @asynccontextmanager
    async def _get(
        self, verb: str, query: dict[str, str], silence_seconds: float
    ) -> AsyncIterator["ClientResponse"]:
        kind = self._kind
        selectors = {"fieldSelector": kind.field_selector, "labelSelector": kind.label_selector}
        preferred = f"{protobuf_stream.CONTENT_TYPE}, " if kind.from_protobuf else ""
        request = self._api.open(
            "GET",
            kind.path,
            query=query | {name: selector for name, selector in selectors.items() if selector},
            accept=preferred + json_stream.CONTENT_TYPE,
            silence_seconds=silence_seconds,
            needs=f"{verb} {kind.plural}",
        )
        try:
            async with request as response:
                yield response
        except StatusError as error:
            if error.code == HTTPStatus.NOT_FOUND and kind.if_missing:
                raise MissingKindError(kind.if_missing) from None
            raise

    def _decoder(self, response: "ClientResponse") -> Callable[[bytes], T | None]:
        kind = self._kind
        from_json = partial(json_stream.at_any_depth, kind.from_json)
        codec = _codec(response)
        decode = kind.from_protobuf if kind.from_protobuf and codec is protobuf_stream else from_json

        def decode_or_keep(raw: bytes) -> T | None:
            try:
                return decode(raw)
            except _UNREADABLE as error:
                self.unreadable += 1
                log.warning("passing over one of the %s, which cannot be read: %s", kind.plural, error)
            with suppress(ConnectionLostError, KeyError):
                return kind.if_unreadable(self._known[codec.key_of(raw)])
            return None

        return decode_or_keep


async def list_once(location: ClusterLocation, kind: Kind[T]) -> list[T]:
    """The very latest state, for a command that asks one question."""
    async with ApiClient(Credentials(location)) as api:
        return await list_all(api, kind)


async def list_all(api: ApiClient, kind: Kind[T]) -> list[T]:
    items: list[T] = []
    await Collection(api, kind, patient=True).list(None, items.append)
    return items


def _codec(response: "ClientResponse") -> ModuleType:
    return protobuf_stream if response.content_type == protobuf_stream.CONTENT_TYPE else json_stream
