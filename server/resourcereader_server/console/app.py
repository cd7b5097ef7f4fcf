"""The console's routes."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from http import HTTPStatus
from importlib.resources import files

from aiohttp import web
from aiohttp.typedefs import Handler
from markupsafe import escape

from resourcereader.concurrency.tasks import in_thread
from resourcereader.model.errors import InputError
from resourcereader.runtime.http import PATIENCE_SECONDS
from resourcereader_clients.installation.observer import Picture
from resourcereader_server.console import pages, questions
from resourcereader_server.console.board import Board
from resourcereader_server.console.guard import guard
from resourcereader_server.console.pages import Page, Query, message
from resourcereader_server.console.rendering import render

MAX_FORM_MIB = 2
_BEAT_SECONDS = 0.5
# A stream ends before its connection would be taken for an idle one, and the browser opens the next.
_BEATS_A_STREAM = int(PATIENCE_SECONDS * 0.75 / _BEAT_SECONDS)
_STATIC = {"console.css": "text/css", "console.js": "text/javascript", "icon.svg": "image/svg+xml"}

View = Callable[[Board, Picture, Query], Awaitable[Page]]


class _Console:
    def __init__(self, board: Board, title: str) -> None:
        self._board = board
        self._title = title
        self._one_form_at_a_time = asyncio.Lock()

    def page(self, view: View) -> Handler:
        async def handle(request: web.Request) -> web.Response:
            await self._board.for_a_page()
            if request.method != "POST":
                return await self._show(request, view, request.query)
            try:
                form = {key: value for key, value in (await request.post()).items() if isinstance(value, str)}
            except web.HTTPRequestEntityTooLarge as error:
                text = f"A form may hold {MAX_FORM_MIB} MiB. Go back, and paste less."
                return await self._respond(request, message("That is too large", text, error.status))
            except (ValueError, LookupError):
                text = "The form is not UTF-8 text. Go back, and paste it again."
                return await self._respond(
                    request, message("That cannot be read", text, HTTPStatus.BAD_REQUEST)
                )
            async with self._one_form_at_a_time:
                return await self._show(request, view, form)

        return handle

    async def _show(self, request: web.Request, view: View, query: Query) -> web.Response:
        board = self._board
        if board.picture is None:
            lists = [(each.listed, each.kind.plural) for each in board.chain.informers[:2]]
            return await self._respond(request, Page("loading.html", {"lists": lists}))
        if request.method != "POST":
            # A link from elsewhere must not set a form's work going.
            query = {key: value for key, value in query.items() if key not in ("manifest", "policy")}
        version = board.version
        try:
            page = await view(board, board.picture, query)
        except InputError as error:
            page = message("That address is wrong", f"{error}.", HTTPStatus.BAD_REQUEST)
        return await self._respond(request, page, version)

    async def missing(self, request: web.Request) -> web.Response:
        text = "There is no page at this address. Choose one from the menu."
        return await self._respond(request, message("No such page", text, HTTPStatus.NOT_FOUND))

    async def _respond(self, request: web.Request, page: Page, version: int | None = None) -> web.Response:
        board = self._board
        values = {
            "cluster": self._title,
            "path": request.path,
            "picture": board.picture,
            "board_failure": board.failure,
            "is_stale": board.is_stale,
            "version": self._state(version),
            # Not `printable`, since a form's line breaks must come back as they were.
            "verbatim": escape,
            **page.values,
        }
        html = await in_thread(lambda: render(page.template, values))
        return web.Response(text=html, content_type="text/html", status=page.status)

    def _state(self, version: int | None = None) -> str:
        """It differs after a restart too."""
        board = self._board
        return f"{board.started}.{board.version if version is None else version}.{board.is_stale:d}"

    async def events(self, request: web.Request) -> web.StreamResponse:
        """Each beat gives the state, so that a page can tell a quiet cluster from a lost connection."""
        response = web.StreamResponse(headers={"Content-Type": "text/event-stream"})
        with suppress(ConnectionError):
            await response.prepare(request)
            await response.write(b"retry: 500\n\n")
            for _ in range(_BEATS_A_STREAM):
                self._board.note_watcher()
                await response.write(f"data: {self._state()}\n\n".encode())
                await asyncio.sleep(_BEAT_SECONDS)
        return response


def _static(name: str, content_type: str) -> Handler:
    text = files(__package__).joinpath("static", name).read_text(encoding="utf-8")

    async def handle(_: web.Request) -> web.Response:
        return web.Response(text=text, content_type=content_type)

    return handle


def console_app(board: Board, *, title: str, allowed_hosts: Collection[str]) -> web.Application:
    app, console = web.Application(client_max_size=MAX_FORM_MIB << 20), _Console(board, title)
    guard(app, allowed_hosts)
    shown = {"/": pages.overview, "/nodes": pages.nodes, "/node": pages.node, "/peer": pages.peer}
    forms = {"/fit": questions.fit, "/what-if": questions.what_if}
    app.add_routes(
        [
            *(web.get(path, console.page(view)) for path, view in (shown | forms).items()),
            *(web.post(path, console.page(view)) for path, view in forms.items()),
            *(web.get(f"/static/{name}", _static(name, kind)) for name, kind in _STATIC.items()),
            web.get("/events", console.events, allow_head=False),
            web.get("/{rest:.*}", console.missing),
        ]
    )
    return app
