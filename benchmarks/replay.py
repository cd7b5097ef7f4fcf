"""An API server that replays a real one's bytes: `python -m benchmarks.replay FOLDER PORT`.

A real one cannot make thousands of events a second on two cores. FOLDER holds `nodes` and `pods`, which are
lists, and `events`, a watch that leaves the pods as it found them. `POST /pace/N` sends N of them a second,
or with `max` as many as are read. `POST /expire` makes the watcher list again.
"""

import asyncio
import json
import math
import sys
import time
from contextlib import suppress
from itertools import cycle, islice
from pathlib import Path

from aiohttp import web

from resourcereader.kube.codec.protobuf_stream import CONTENT_TYPE

_TICK_SECONDS = 0.002
_MOST_AT_ONCE = 100


def split_events(watch: bytes) -> list[bytes]:
    events, start = [], 0
    while start < len(watch):
        events.append(watch[start : (start := start + 4 + int.from_bytes(watch[start : start + 4]))])
    return events


class Replay:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._events = split_events((folder / "events").read_bytes())
        self._pace = 0.0
        self._expired = False

    async def collection(self, request: web.Request) -> web.StreamResponse:
        kind = request.match_info["kind"]
        if "watch" not in request.query:
            self._expired &= kind != "pods"
            return web.FileResponse(self._folder / kind, headers={"Content-Type": CONTENT_TYPE})
        if kind == "pods" and self._expired:
            return web.Response(status=410, text=json.dumps({"code": 410, "message": "too old"}))
        response = web.StreamResponse(headers={"Content-Type": CONTENT_TYPE})
        await response.prepare(request)
        with suppress(ConnectionError):
            await self._watch(response, float(request.query["timeoutSeconds"]), of_pods=kind == "pods")
        return response

    async def _watch(self, response: web.StreamResponse, seconds: float, *, of_pods: bool) -> None:
        events = cycle(self._events)
        ends, owed, last = time.monotonic() + seconds, 0.0, time.monotonic()
        while (now := time.monotonic()) < ends and not (of_pods and self._expired):
            owed = min(owed + (now - last) * self._pace, 10 * _MOST_AT_ONCE) if of_pods and self._pace else 0
            sent, last = min(int(owed), _MOST_AT_ONCE), now
            owed -= sent
            if sent:
                await response.write(b"".join(islice(events, sent)))
            await asyncio.sleep(0 if owed >= 1 else _TICK_SECONDS if of_pods else 1)

    async def pace(self, request: web.Request) -> web.Response:
        self._pace = math.inf if request.match_info["pace"] == "max" else float(request.match_info["pace"])
        return web.Response()

    async def expire(self, _: web.Request) -> web.Response:
        self._expired = True
        return web.Response()


def main() -> None:
    replay, app = Replay(Path(sys.argv[1])), web.Application()
    routes = (web.post("/pace/{pace}", replay.pace), web.post("/expire", replay.expire))
    app.add_routes([web.get("/api/v1/{kind}", replay.collection), *routes])
    web.run_app(app, host="127.0.0.1", port=int(sys.argv[2]), print=lambda _: print("serving", flush=True))


if __name__ == "__main__":
    main()
