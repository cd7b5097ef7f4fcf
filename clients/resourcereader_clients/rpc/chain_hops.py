"""Where the present call comes from. It travels beside `ResourceReader` calls, which need not know of it."""

from contextvars import ContextVar

from resourcereader.wire import metadata

ROUTE: ContextVar[tuple[str, ...]] = ContextVar("route", default=())
"""The ids of the servers that the call has passed through, ending with this one's. It reveals a loop."""

IN_BACKGROUND = ContextVar("in_background", default=False)
"""Whether the server is reading for itself, to find out what has changed."""


def upstream_headers() -> tuple[tuple[str, str], ...]:
    return ((metadata.VIA, ",".join(ROUTE.get()) or "client"),)
