"""What a replica offers, and what it should: a count from the API server's lists, with no product code.

The count knows only the rules that the drill's objects and policy call on.
"""

import math
from collections import Counter, defaultdict
from fractions import Fraction

import grpc
from kubernetes.utils import parse_quantity

from drill.settings import BALLAST, GENERAL, GENERAL_RESERVED_CPU, LENDER, POOL_LABEL, SHARES
from lab.cluster import NODES, PODS, ApiServer, Object
from lab.objects import ORIGIN
from resourcereader.wire.resource_reader_pb2 import ClusterIdentity, PoolResourceList

ORDINARY = ("cpu", "memory", "pods")
Amounts = dict[str, int]
"""In millicores for CPU, and whole units for the rest."""
Offer = dict[str, Amounts]
"""By pool."""


def read_offer(channel: grpc.Channel, peer: str) -> Offer:
    """As Liqo does: one call, and no retry."""
    call: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary("/resource_reader/ReadResources")
    reply = PoolResourceList.FromString(call(ClusterIdentity(clusterID=peer).SerializeToString(), timeout=5))
    return {
        pool.pool_name: {name: _units(name, amount.string) for name, amount in pool.resources.items()}
        for pool in reply.resource_lists
    }


def ordinary(amounts: Amounts) -> Amounts:
    return {name: amounts[name] for name in ORDINARY if name in amounts}


def count_offers(api: ApiServer) -> dict[str, Offer]:
    """By peer."""
    pods_on = defaultdict(list)
    for pod in api.call("GET", PODS)["items"]:
        if pod["status"]["phase"] not in ("Succeeded", "Failed"):
            pods_on[pod["spec"].get("nodeName")].append(pod)

    free: dict[str, Counter[str]] = {pool: Counter() for pool in (BALLAST, LENDER, GENERAL)}
    own: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for node in api.call("GET", NODES)["items"]:
        pool = node["metadata"].get("labels", {}).get(POOL_LABEL, GENERAL)
        left = Counter({name: _units(name, node["status"]["allocatable"][name]) for name in ORDINARY})
        for pod in pods_on[node["metadata"]["name"]]:
            # A Counter's subtraction stops at 0.
            left -= _held_by(pod)
            own[pool, pod["metadata"].get("labels", {}).get(ORIGIN)] += _held_by(pod)
        if left["pods"] and _takes_pods(node):
            free[pool] += left

    def offered(peer: str, pool: str, name: str) -> int:
        reserve = GENERAL_RESERVED_CPU * 1000 if (pool, name) == (GENERAL, "cpu") else 0
        held = own[pool, peer][name]
        return max(held, (free[pool][name] + held - reserve) * SHARES[peer] // 100)

    return {
        peer: {pool: {name: offered(peer, pool, name) for name in ORDINARY} for pool in free}
        for peer in SHARES
    }


def _held_by(pod: Object) -> Counter[str]:
    held = Counter(pods=1)
    for container in pod["spec"]["containers"]:
        held.update(
            {name: _units(name, text) for name, text in container["resources"].get("requests", {}).items()}
        )
    return held


def _takes_pods(node: Object) -> bool:
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in node["status"]["conditions"])
    tainted = any(each["effect"] != "PreferNoSchedule" for each in node["spec"].get("taints", ()))
    return ready and not tainted and not node["spec"].get("unschedulable")


def _units(name: str, text: str) -> int:
    return math.floor(Fraction(parse_quantity(text)) * (1000 if name == "cpu" else 1))
