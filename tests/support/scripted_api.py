"""An API server that follows a script, for the faults that a real one cannot produce on demand."""

import asyncio
import json
from contextlib import asynccontextmanager

from aiohttp import web

from resourcereader.kube.client.access import ClusterLocation


def listing(version, *items, next_page=""):
    body = {"metadata": {"resourceVersion": version, "continue": next_page}, "items": items}
    return lambda: web.json_response(body)


def event(kind, item, version):
    return {
        "type": kind,
        "object": item | {"metadata": item.get("metadata", {}) | {"resourceVersion": version}},
    }


def failure(code, **fields):
    return {"type": "ERROR", "object": {"kind": "Status", "code": code, "message": "scripted", **fields}}


def watching(*events):
    body = "".join(json.dumps(each) + "\n" for each in events)
    return lambda: web.Response(text=body, content_type="application/json")


def refusing(code, **headers):
    return lambda: web.Response(status=code, text="<html>no</html>", headers=headers)


@asynccontextmanager
async def scripted_api(folder, *replies):
    """Gives its location and its requests. After the script, a request is accepted and hears nothing."""
    requests, script = [], list(replies)

    async def handle(request):
        requests.append({**request.query, "at": asyncio.get_running_loop().time()})
        if script:
            return script.pop(0)()
        await web.StreamResponse(headers={"Content-Type": "application/json"}).prepare(request)
        return await asyncio.Future()

    runner = web.ServerRunner(web.Server(handle, handler_cancellation=True), shutdown_timeout=0.1)
    await runner.setup()
    await web.TCPSite(runner, "127.0.0.1", 0).start()
    config = {
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": f"http://127.0.0.1:{runner.addresses[0][1]}"}}],
    }
    (folder / "scripted").write_text(json.dumps(config))
    try:
        yield ClusterLocation(kubeconfig=str(folder / "scripted")), requests
    finally:
        await runner.cleanup()
