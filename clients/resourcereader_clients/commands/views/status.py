"""A picture of the cluster as data and as tables."""

from collections import Counter
from collections.abc import Iterator, Sequence

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from resourcereader.advice.survey import UNKNOWN, Holding, NodeRow, PeerRow, PoolRow
from resourcereader.model.reports import BLIND, LENDING, SILENT, WITHDRAWN
from resourcereader.model.resources import CPU, MEMORY, Amounts, quantities_of
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.offer import peer_label
from resourcereader_clients.commands.views.output import (
    by_resource,
    new_table,
    quantity_texts,
    readable_units,
)
from resourcereader_clients.installation.observer import Picture

MOST_NODES = 30
_URGENCY = {SILENT: 0, BLIND: 1, WITHDRAWN: 2, UNKNOWN: 3}


def by_urgency(nodes: Sequence[NodeRow]) -> list[NodeRow]:
    return sorted(nodes, key=lambda each: (_URGENCY.get(each.agent, 4), not each.borrowers, not each.agent))


def brief(amounts: Amounts, *, every: bool = False) -> str:
    """CPU and memory, and then the devices and loans that are not 0. With `every`, whatever is not 0."""
    shown = []
    for name, units in by_resource(amounts):
        if name in (CPU, MEMORY) and (units or not every):
            shown.append(readable_units(name, units))
        elif units and (every or "/" in name):
            shown.append(f"{readable_units(name, units)} {printable(name.removeprefix('kubernetes.io/'))}")
    return ", ".join(shown) or "-"


def status_data(picture: Picture) -> dict[str, object]:
    survey = picture.survey
    return {
        "pools": list(map(_pool_data, survey.pools)),
        "peers": [_peer_data(each) for each in survey.peers if each.id],
        "anyOtherPeer": next((_peer_data(each) for each in survey.peers if not each.id), None),
        "nodes": list(map(_node_data, survey.nodes)),
        "server": picture.server.removeprefix("the server "),
        "notes": list(picture.notes),
    }


def _texts(amounts: Amounts, *also: str) -> dict[str, str]:
    return quantity_texts(quantities_of({**dict.fromkeys(also, 0), **amounts}))


def _pool_data(pool: PoolRow) -> dict[str, object]:
    return {
        "name": pool.name,
        "prefix": pool.prefix,
        "kind": pool.kind,
        "nodes": pool.nodes,
        "usableNodes": pool.usable_nodes,
        "free": _texts(pool.free),
        "heldByPeers": _texts(pool.held),
    }


def _figures(of: PeerRow | Holding) -> dict[str, object]:
    return {
        "offered": _texts(of.offered),
        "granted": _texts(of.granted),
        "held": _texts(of.held, CPU, MEMORY),
        "over": _texts(of.over),
    }


def _peer_data(peer: PeerRow) -> dict[str, object]:
    pools = [
        {"name": each.name, "prefix": each.prefix, **_figures(each), "closedBecause": each.closed_because}
        for each in peer.pools
    ]
    return {
        "id": peer.id,
        "listed": peer.is_listed,
        "reclaimed": peer.is_reclaimed,
        **_figures(peer),
        "pools": pools,
    }


def _node_data(node: NodeRow) -> dict[str, object]:
    return {
        "name": node.name,
        "pools": node.pools,
        "unusable": node.unusable,
        "allocatable": _texts(node.allocatable),
        "loan": _texts(node.loan, CPU, MEMORY),
        "borrowed": _texts(node.borrowed, CPU, MEMORY),
        "borrowers": node.borrowers,
        "peers": node.peers,
        "agent": {"state": node.agent, "reason": node.reason} if node.agent else None,
    }


def status_parts(picture: Picture, *, all_nodes: bool) -> Iterator[RenderableType]:
    survey = picture.survey
    yield from (Text("Pools", style="bold underline"), _pools_table(survey.pools), "")
    yield from (Text("Peers", style="bold underline"), _peers_table(survey.peers), "")
    if any(each.over for each in survey.peers):
        yield from (
            "An offer never falls under what is held. OVER is the part that the policy no longer gives.",
            "",
        )
    yield Text("Nodes", style="bold underline")
    nodes = by_urgency(survey.nodes)
    yield _nodes_table(nodes if all_nodes else nodes[:MOST_NODES]) if nodes else "There is none."
    if len(nodes) > MOST_NODES and not all_nodes:
        states = Counter(each.agent or "with no agent" for each in nodes)
        counts = ", ".join(f"{count:,} {printable(state)}" for state, count in states.items())
        yield f"{len(nodes):,} in all: {counts}. --all-nodes lists them."
    if picture.notes:
        yield from ("", *map(printable, picture.notes))


def _pools_table(pools: Sequence[PoolRow]) -> Table:
    table = new_table("POOL", "KIND", "USABLE NODES", "FREE", "HELD BY PEERS", figures=0)
    for pool in pools:
        nodes = f"{pool.usable_nodes} of {pool.nodes}" if pool.kind in ("firm", "idle") else "-"
        table.add_row(printable(pool.label), pool.kind, nodes, brief(pool.free), brief(pool.held))
    return table


def _peers_table(peers: Sequence[PeerRow]) -> Table:
    table = new_table("PEER", "POOL", "OFFERED", "GRANTED", "HELD", "OVER", figures=0)
    for peer in peers:
        rows = [
            (
                printable(each.label),
                each.closed_because or brief(each.offered),
                each.granted,
                each.held,
                each.over,
            )
            for each in peer.open_pools
        ]
        if peer.outside or peer.granted_outside:
            rows.append(("(no pool)", "-", peer.granted_outside, peer.outside, {}))
        for pool, offered, granted, held, over in rows:
            figures = (
                brief(granted),
                brief(held),
                Text(brief(over, every=True), style="red" if over else ""),
            )
            table.add_row(printable(peer_label(peer.id)), pool, offered, *figures)
    return table


def _nodes_table(nodes: Sequence[NodeRow]) -> Table:
    table = new_table("NODE", "LOAN", "BORROWED", "BORROWERS", "AGENT", "REASON", figures=0)
    for node in nodes:
        state = Text(printable(node.agent) or "-", style="red" if node.agent in (SILENT, BLIND) else "")
        reason = node.reason or (node.unusable and f"not offered: {node.unusable}")
        loan = {CPU: 0, MEMORY: 0, **node.loan} if node.agent == LENDING else node.loan
        if not reason and (spent := [name for name in (CPU, MEMORY) if loan.get(name) == 0]):
            reason = f"no {' or '.join(spent)} is lent: too little is idle, or the settings leave it out"
        figures = (brief(loan), brief(node.borrowed), str(node.borrowers))
        table.add_row(printable(node.name), *figures, state, printable(reason))
    return table
