"""ReadResources beside a bare handler that sends the same bytes."""

import os
import sys
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from benchmarks.read_load import reads_per_second
from benchmarks.report import Figure
from lab.processes import Process, free_port, wait_for
from lab.server import Server
from resourcereader.wire.offers import offer_to_wire
from resourcereader_clients import Client

ROUNDS = 31
ROUND_SECONDS = 0.5


def read_rate(label: str, server: Server, cluster_ids: Sequence[str], folder: Path) -> Figure:
    with Client(server.address) as client:
        (folder / "reply").write_bytes(offer_to_wire(client.read(cluster_ids[0])).SerializeToString())
    port = free_port()
    command = [sys.executable, "-m", "benchmarks.bare_server", f"127.0.0.1:{port}", str(folder / "reply")]
    # Our command sets this for itself, and it makes gRPC a little faster.
    environment = os.environ | {"GRPC_ENABLE_FORK_SUPPORT": "0"}
    with Process(command, folder / f"bare-{port}.log", env=environment) as bare:
        wait_for(lambda: "serving" in bare.output)
        # Alternating, so that a slow spell of the machine falls on both.
        rounds = [
            [reads_per_second(each, cluster_ids, ROUND_SECONDS) for each in (server.port, port)]
            for _ in range(ROUNDS)
        ]
    ours, theirs = map(median, zip(*rounds, strict=True))
    measured = f"{ours:,.0f}/s against {theirs:,.0f}/s: {ours / theirs:.0%}"
    return Figure(label, measured, "80% of a bare handler", met=ours >= 0.8 * theirs)
