"""How long the webhook takes to answer, at a steady rate of peers' pods."""

import asyncio
import json
import ssl
import time
from collections.abc import Iterator
from pathlib import Path

import aiohttp

from benchmarks.report import Figure, percentiles_ms, stolen_ms
from benchmarks.workload import busy_pod
from lab.cluster import PODS, Cluster
from lab.peering import Peering
from lab.webhook import Webhook, review_of

RATE = 200
SECONDS = 30
TARGET_MS = 10
POOLS = 20
PEERS = 200


def run(folder: Path) -> Iterator[Figure]:
    pools = [
        {
            "name": f"{capacity}-{zone}",
            "capacity": capacity,
            "nodeSelector": {"matchLabels": {"zone": f"z{zone}"}},
        }
        for capacity in ("firm", "idle")
        for zone in range(POOLS // 2)
    ]
    (folder / "policy.json").write_text(
        json.dumps({"pools": pools, "peers": [{"id": f"peer-{n}"} for n in range(PEERS)]})
    )
    with Cluster(folder) as cluster:
        bodies = [_review(cluster, number) for number in range(PEERS)]
        with Webhook(cluster, folder, "--policy", folder / "policy.json", "--priority-class=peer") as webhook:
            webhook.wait_until_ready()
            stolen = stolen_ms()
            seconds = asyncio.run(
                _load(webhook.url, ssl.create_default_context(cafile=folder / "ca.crt"), bodies)
            )
            measured, p99 = percentiles_ms(seconds)
            converted = webhook.metric('admissions_total{outcome="borrower"}')
            is_met = p99 < TARGET_MS and converted == RATE * SECONDS
            yield Figure(f"A review at {RATE} a second", measured, f"{TARGET_MS} ms at p99", is_met)
            yield Figure("The webhook's peak memory", f"{webhook.memory_mib():.0f} MiB")
            yield Figure("Taken by the hypervisor meanwhile", f"{stolen_ms() - stolen} ms")


def _review(cluster: Cluster, number: int) -> bytes:
    """Of a pod with the API server's defaults, bound for an idle pool."""
    made = busy_pod(number, 1)
    made["metadata"]["labels"] = {"virtualkubelet.liqo.io/nodename": f"idle-{number % (POOLS // 2)}"}
    del made["spec"]["nodeName"]
    defaulted = cluster.api.call("POST", f"{PODS}?dryRun=All", made)
    defaulted["metadata"]["namespace"] = Peering(cluster.api, f"peer-{number}").namespace
    return json.dumps(review_of(defaulted)).encode()


async def _load(url: str, tls: ssl.SSLContext, bodies: list[bytes]) -> list[float]:
    """Each is timed from when it was due, so a stall counts against all that wait behind it."""
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls)) as session:

        async def ask(body: bytes, due: float) -> float:
            async with session.post(url, data=body) as response:
                await response.read()
            return time.perf_counter() - due

        began, calls = time.perf_counter(), []
        for number in range(RATE * SECONDS):
            due = began + number / RATE
            await asyncio.sleep(due - time.perf_counter())
            calls.append(asyncio.create_task(ask(bodies[number % len(bodies)], due)))
        return await asyncio.gather(*calls)
