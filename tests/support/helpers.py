import asyncio
import json
import os
import pty
import queue
import re
import selectors
import subprocess
import threading
from contextlib import suppress
from functools import wraps

import grpc
import pytest

from lab.server import COMMAND
from resourcereader import Offer, Pool, Quantity, UnavailableError
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.kube.codec.json_objects import fill
from resourcereader.kube.objects.nodes_and_pods import node_record, pod_record
from resourcereader.model.offers import Notifiers
from resourcereader.wire.kubernetes_pb2 import Node, Pod
from resourcereader.wire.offers import offer_from_wire
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, PoolResourceList
from tests.support import forking


def record(item):
    return node_record(fill(Node(), item)) if item["kind"] == "Node" else pod_record(fill(Pod(), item))


def monitor_of(*items):
    monitor = LocalMonitor()
    monitor.apply_nodes([(None, record(item)) for item in items if item["kind"] == "Node"])
    monitor.apply_pods([(None, record(item)) for item in items if item["kind"] == "Pod"])
    monitor.set_unknown(None)
    return monitor


def texts(pool):
    return {name: str(quantity) for name, quantity in pool.resources.items()}


def only_pool(offer):
    (pool,) = offer.pools
    return texts(pool)


def by_pool(offer):
    return {pool.name or pool.prefix: texts(pool) for pool in offer.pools}


def pool(name="", own=None, **resources):
    parse = lambda amounts: {key: Quantity.parse(text) for key, text in amounts.items()}  # noqa: E731
    return Pool(name=name, resources=parse(resources), own=parse(own or {}))


def write_snapshot(path, *items):
    """Replaces the file in one step."""
    scratch = path.with_suffix(".new")
    scratch.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    scratch.replace(path)
    return path


def write_policy(path, **policy):
    scratch = path.with_suffix(".new")
    scratch.write_text(json.dumps(policy))
    scratch.replace(path)
    return path


def status_of(call):
    with pytest.raises(grpc.RpcError) as caught:
        call()
    return caught.value.code().name


def run_cli(*arguments, **options):
    command = [*COMMAND, *map(str, arguments)]
    if forking.is_on() and options.keys() <= {"cwd", "input"}:
        return forking.run(command, **options)
    return subprocess.run(command, capture_output=True, text=True, timeout=60, **options)


def on_terminal(*arguments):
    """What a command writes to a terminal, without its escape sequences."""
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm", "TTY_INTERACTIVE": "1", "COLUMNS": "100"}
    shown = b""
    with subprocess.Popen(
        [*COMMAND, *map(str, arguments)], stdout=terminal, stderr=terminal, env=environment
    ):
        os.close(terminal)
        with suppress(OSError):
            while chunk := os.read(screen, 4096):
                shown += chunk
    os.close(screen)
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode())


def one_message(result, exit_code=1):
    """The only thing that a failed command said, apart from informational logs."""
    lines = [line for line in result.stderr.splitlines() if " INFO " not in line]
    assert (result.returncode, result.stdout, len(lines)) == (exit_code, "", 1), result.stderr
    return lines[0]


async def eventually(check, seconds=20):
    async with asyncio.timeout(seconds):
        while not (result := check()):
            await asyncio.sleep(0.01)
    return result


class StubReader:
    """Offers what it is told to, by cluster id; the key None is for everyone else."""

    def __init__(self, *pools):
        self.pools = {None: pools}
        self.available = True
        self.removed = []
        self.notify = Notifiers()

    def offer(self, *pools, to=None):
        self.pools[to] = pools
        self.notify(to or "")

    async def read(self, cluster_id):
        if not self.available:
            raise UnavailableError("away")
        return Offer(self.pools.get(cluster_id, self.pools[None]))

    def register(self, notifier):
        self.notify.add(notifier)

    async def remove_cluster(self, cluster_id):
        self.removed.append(cluster_id)


class Peer:
    """Calls a server as Liqo does: no retries, and none of our client's code."""

    def __init__(self, address, credentials=None):
        options = [("grpc.use_local_subchannel_pool", 1)]
        self.channel = (
            grpc.secure_channel(address, credentials, options)
            if credentials
            else grpc.insecure_channel(address, options)
        )

    def call(self, method, request):
        return self.channel.unary_unary(f"/resource_reader/{method}")(request, timeout=10)

    def read(self, cluster_id="rome"):
        reply = self.call("ReadResources", ClusterIdentity(clusterID=cluster_id).SerializeToString())
        return offer_from_wire(PoolResourceList.FromString(reply))

    def cpu(self, cluster_id="rome"):
        """The first pool's CPU, or the name of the status."""
        try:
            return texts(self.read(cluster_id).pools[0])["cpu"]
        except grpc.RpcError as error:
            return error.code().name

    def remove(self, cluster_id):
        return self.call("RemoveCluster", ClusterIdentity(clusterID=cluster_id).SerializeToString())

    def subscribe(self):
        decode = lambda message: ClusterIdentity.FromString(message).clusterID  # noqa: E731
        return self.channel.unary_stream("/resource_reader/Subscribe", response_deserializer=decode)(b"")


class Inbox:
    """Drains a blocking stream in the background."""

    def __init__(self, stream):
        self._queue = queue.Queue()
        self.thread = threading.Thread(target=self._drain, args=[stream], daemon=True)
        self.thread.start()

    def _drain(self, stream):
        with suppress(grpc.RpcError):
            for message in stream:
                self._queue.put(message)

    def next(self, seconds=20):
        return self._queue.get(timeout=seconds)

    def all_within(self, seconds):
        self.thread.join(seconds)
        return [self._queue.get() for _ in range(self._queue.qsize())]


class _PausedSelector(selectors.DefaultSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return super().select(0)


def on_paused_clock(test):
    """Runs an async test on a loop whose time jumps to the next timer."""

    def new_loop():
        selector = _PausedSelector()
        loop = asyncio.SelectorEventLoop(selector)
        loop.time = lambda: selector.now
        return loop

    @wraps(test)
    def run(*args, **kwargs):
        with asyncio.Runner(loop_factory=new_loop) as runner:
            runner.run(test(*args, **kwargs))

    return run
