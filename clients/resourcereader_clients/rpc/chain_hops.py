"""The servers that the present call has passed through, and the limits on a chain of them.

This travels beside `ResourceReader` calls, which need not know of it.
"""

from collections.abc import Iterable
from contextvars import ContextVar

from resourcereader.model.errors import LoopError, RefusedError
from resourcereader.wire import metadata

MAX_HOPS = 16

ROUTE: ContextVar[tuple[str, ...]] = ContextVar("route", default=())
"""The ids of the servers that the call has passed through, ending with this one's. It reveals a loop."""

IN_BACKGROUND = ContextVar("in_background", default=False)
"""Whether the server is reading for itself, to find out what has changed."""


def extend_route(headers: Iterable[tuple[str, str | bytes]], server_id: str) -> None:
    route = [hop for key, value in headers if key == metadata.VIA for hop in str(value).split(",")]
    if server_id in route:
        raise LoopError("the chain of readers loops", server_id)
    if len(route) >= MAX_HOPS:
        raise RefusedError(f"the chain has more than {MAX_HOPS} readers", "FAILED_PRECONDITION")
    ROUTE.set((*route, server_id))


def upstream_headers() -> tuple[tuple[str, str], ...]:
    return ((metadata.VIA, ",".join(ROUTE.get()) or "client"),)
