"""The servers that the present call has passed through, by which a loop of readers is found."""

from contextvars import ContextVar

from resourcereader.wire import metadata

ROUTE: ContextVar[tuple[str, ...]] = ContextVar("route", default=())
"""Server ids, ending with this one's. It travels beside `ResourceReader` calls, which need not know of it."""


def route_headers() -> tuple[tuple[str, str], ...]:
    return ((metadata.VIA, ",".join(route)),) if (route := ROUTE.get()) else ()
