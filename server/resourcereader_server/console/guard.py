"""Keeps other sites out. The console has no login, so a page elsewhere must not read or drive it."""

import ipaddress
from collections.abc import Collection
from contextlib import suppress

from aiohttp import web
from aiohttp.typedefs import Handler
from yarl import URL

from resourcereader.model.text import quoted

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; script-src 'self'; connect-src 'self'; "
    "img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser would send our own forms without their origin.
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def guard(app: web.Application, allowed_hosts: Collection[str]) -> None:
    """Any port is taken, since a tunnel may change it."""
    allowed = {each.lower() for each in allowed_hosts}

    @web.middleware
    async def refuse_strangers(request: web.Request, handler: Handler) -> web.StreamResponse:
        host, origin = request.headers.get("Host", ""), request.headers.get("Origin")
        name = _name_in(host)
        dialled = request.get_extra_info("sockname", ("",))[0].removeprefix("::ffff:")
        if not name or not (is_loopback(name) or name == dialled or name in allowed):
            raise web.HTTPForbidden(
                text=f"The host {quoted(host)} is not this console's. See --allow-host.\n"
            )
        if origin is not None and origin.lower() not in (f"http://{host.lower()}", f"https://{host.lower()}"):
            raise web.HTTPForbidden(text="Requests from other sites are refused.\n")
        return await handler(request)

    async def add_headers(_: web.Request, response: web.StreamResponse) -> None:
        response.headers.update(_HEADERS)

    app.middlewares.append(refuse_strangers)
    app.on_response_prepare.append(add_headers)


def _name_in(host: str) -> str:
    with suppress(ValueError):
        url = URL(f"http://{host}")
        if url.user is None and url.path_qs == "/" and not url.fragment:
            return url.host or ""
    return ""
