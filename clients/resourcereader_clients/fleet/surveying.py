"""Takes a survey of a chain's pools, peers and nodes."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from resourcereader.accounting.live_reports import LiveReports
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.node_account import NodeAccount
from resourcereader.advice.survey import UNKNOWN, Holding, NodeRow, PeerRow, PoolRow, Survey, Units, total_of
from resourcereader.documents.files import read_text
from resourcereader.documents.watched_file import file_signature
from resourcereader.model.errors import InputError
from resourcereader.model.offers import ALL_CLUSTERS, Pool, pool_label
from resourcereader.model.recent_peers import MAX_PEERS
from resourcereader.model.records import NodeRecord
from resourcereader.model.reports import (
    AGENT_LABEL,
    EVICTING_TAINT,
    LAPSE_SECONDS,
    SILENT,
    SILENT_LABEL,
    WITHDRAWN,
    expects_agent,
)
from resourcereader.model.resources import BATCH_OVERLAPS, CPU, MEMORY, Amounts, add_into, units_of
from resourcereader.policy.file import MAX_POLICY_MIB
from resourcereader_clients.fleet.moment import Moment
from resourcereader_clients.readers.assembly import Chain

_NODES_A_TURN = 100


async def take_survey(chain: Chain) -> Survey:
    moment, monitor = await Moment.of(chain), chain.monitor
    pools = [_pool_row(pool, moment, monitor) for pool in moment.offer.pools]
    nodes, outside = [], defaultdict[str, Units](dict)
    for number, name in enumerate(() if monitor.unknown_because else sorted(monitor.accounts)):
        if number % _NODES_A_TURN == 0:
            await asyncio.sleep(0)
        if (account := monitor.accounts.get(name)) and account.node:
            nodes.append(_node_row(account.node, account, monitor))
        for peer, held in _outside_pools(name, monitor):
            add_into(outside[peer], held)
    peers = [*sorted({*moment.peers, *list(outside)[:MAX_PEERS]}), ALL_CLUSTERS]
    outages = (f"{each.name}: {each.outage.cause}" for each in chain.informers if each.outage and each.synced)
    return Survey(
        pools=pools,
        peers=[await _peer_row(peer, moment, outside.get(peer, {})) for peer in peers],
        nodes=nodes,
        unknown=list(map(str, moment.offer.gaps)),
        out_of_touch=next(outages, ""),
        policy_text=_policy_text(chain),
        policy_refusal=chain.policy_file.refusal if chain.policy_file else "",
    )


def _policy_text(chain: Chain) -> str:
    try:
        file = chain.policy_file
        return read_text(file.path, max_mib=MAX_POLICY_MIB) if file and file_signature(file.path) else ""
    except InputError:
        return ""


def _pool_row(pool: Pool, moment: Moment, monitor: LocalMonitor) -> PoolRow:
    free = units_of(pool.resources)
    if not pool.stock or pool.key not in moment.views or not (totals := monitor.totals().get(pool.key)):
        return PoolRow(
            name=pool.name, prefix=pool.prefix, kind="upstream" if pool.upstream else "fixed", free=free
        )
    return PoolRow(
        name=pool.name,
        prefix=pool.prefix,
        kind="idle" if pool.is_idle else "firm",
        nodes=len(totals.members),
        usable_nodes=sum(each.counted.unusable is None for each in totals.members.values()),
        free=free,
        held=total_of(moment.views[pool.key].held.values()),
    )


async def _peer_row(peer: str, moment: Moment, outside: Units) -> PeerRow:
    pools, sharing = await moment.pools_of(peer), moment.sharing
    figures = zip(pools, sharing.scale_all(pools, peer), sharing.overuse(pools, peer), strict=True)
    holdings = [
        Holding(
            name=pool.name,
            prefix=pool.prefix,
            offered=units_of(scaled.resources),
            held=dict(moment.held(pool, peer)),
            over=units_of(over),
            closed_because=sharing.why_excluded(pool, peer) or "",
        )
        for pool, scaled, over in figures
    ]
    return PeerRow(
        id=peer,
        is_listed=peer in sharing.peers,
        is_reclaimed=peer in sharing.reclaimed,
        pools=holdings,
        outside=outside,
    )


def _outside_pools(node: str, monitor: LocalMonitor) -> Iterable[tuple[str, Amounts]]:
    account, members = monitor.accounts.get(node), monitor.members_of(node)
    if account is None or account.node is None or not all(each.is_idle for each in members):
        return ()
    # An idle pool counts only the borrowers.
    rest = {peer: dict(held) for peer, held in account.held_by_peer.items()}
    for peer, borrowed in account.borrowed_by_peer.items() if members else ():
        add_into(rest[peer], borrowed, -1)
    return [(peer, held) for peer, held in rest.items() if held]


def _node_row(node: NodeRecord, account: NodeAccount, monitor: LocalMonitor) -> NodeRow:
    members, held = monitor.members_of(node.key), account.held
    firm = _plain(total_of(account.held_by_peer.values()))
    reasons = [each.counted.unusable for each in members]
    agent, reason = _agent_of(node, monitor.reports)
    return NodeRow(
        name=node.key,
        pools=[pool_label(*monitor.pools[each.pool].key) for each in members],
        is_ready=node.ready,
        unusable="in no pool" if not members else str(reasons[0]) if all(reasons) else "",
        allocatable=_plain(node.allocatable),
        owners={name: units - firm.get(name, 0) for name, units in _plain(held).items()},
        firm=firm,
        loan=_lent(node.allocatable),
        borrowed=_lent(held),
        borrowers=account.borrowers,
        peers=sorted(account.held_by_peer),
        is_marked=node.labels.get(AGENT_LABEL) == "true",
        agent=agent,
        reason=reason,
    )


def _agent_of(node: NodeRecord, reports: LiveReports) -> tuple[str, str]:
    if report := reports.live(node.key):
        return (report.shown_state, report.reason) if expects_agent(node.labels) else ("", "")
    if not expects_agent(node.labels):
        return "", ""
    if not node.ready:
        return SILENT, "the node is not ready"
    if reports.has_lapsed(node.key):
        return SILENT, f"its last report is over {LAPSE_SECONDS} s old"
    if SILENT_LABEL in node.labels:
        return SILENT, "a server has asked its agent for a sign of life, and got none"
    if reports.in_grace and any(taint.key == EVICTING_TAINT for taint in node.taints):
        return WITHDRAWN, "the node has the taint that an agent adds under pressure"
    return (UNKNOWN, "") if reports.in_grace else (SILENT, "no agent has reported from it")


def _plain(amounts: Amounts) -> Units:
    return {name: amounts[name] for name in (CPU, MEMORY) if name in amounts}


def _lent(amounts: Amounts) -> Units:
    return {plain: amounts[batch] for batch, plain in BATCH_OVERLAPS.items() if amounts.get(batch)}
