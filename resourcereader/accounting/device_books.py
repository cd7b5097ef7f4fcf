"""Turns devices into what the ledger counts: each class is allocatable, and each claim holds some of it."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from resourcereader.accounting.eligibility import reached
from resourcereader.devices.inventory import Inventory
from resourcereader.kube.objects.pod_spec import Term
from resourcereader.model.records import RECLAIMED_LABEL, NodeRecord, PodRecord
from resourcereader.model.resources import DEVICE_CLASS_PREFIX, Amounts, add_into


class DeviceBooks(NamedTuple):
    on_nodes: Mapping[str, Amounts] = {}
    holders: tuple[PodRecord, ...] = ()
    """One for each claim and node. It takes no pod slot."""


def device_books(
    inventory: Inventory, nodes: Mapping[str, NodeRecord], pods: Mapping[str, PodRecord]
) -> DeviceBooks:
    on_nodes = defaultdict[str, dict[str, int]](dict)
    held = defaultdict[tuple[str, str], dict[str, int]](dict)
    hosts: dict[tuple[Term, ...] | None, str] = {}
    for shelf in inventory.shelves:
        if not (node := shelf.devices.node):
            if (reach := shelf.devices.reach) not in hosts:
                hosts[reach] = _host(reached(list(nodes.values()), reach))
            node = hosts[reach]
        for name, members in inventory.by_class(shelf) if node else ():
            add_into(on_nodes[node], {DEVICE_CLASS_PREFIX + name: members.bit_count()})
            for claim, taken in shelf.claims.items():
                add_into(held[claim, node], {DEVICE_CLASS_PREFIX + name: (members & taken).bit_count()})
    holders = (
        PodRecord(f"{claim}@{node}", "", node, _peer_of(inventory.claims[claim].users, pods), amounts)
        for (claim, node), amounts in held.items()
        if amounts
    )
    return DeviceBooks(dict(on_nodes), tuple(holders))


def _host(nodes: list[NodeRecord]) -> str:
    """Devices that nodes share are booked on one of them, so that no two pools offer them."""

    def rank(node: NodeRecord) -> tuple[bool, bool, str]:
        is_out = not node.ready or node.cordoned or RECLAIMED_LABEL in node.labels
        return is_out, bool(node.taints) or node.is_leaving, node.key

    real = [each for each in nodes if not each.virtual]
    return min(real, key=rank).key if real else ""


def _peer_of(users: tuple[str, ...], pods: Mapping[str, PodRecord]) -> str:
    """A claim is a peer's if only that peer's pods use it."""
    peers = {pod.peer if (pod := pods.get(key)) else "" for key in users}
    return peers.pop() if len(peers) == 1 else ""
