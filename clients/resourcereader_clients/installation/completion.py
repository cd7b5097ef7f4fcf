"""Adds to a survey what only the cluster's objects can tell: grants, and why an agent is not heard."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from resourcereader.advice.survey import UNKNOWN, NodeRow, PeerRow, Survey, total_of
from resourcereader.apis.liqo.objects import LIQOS_CLASSES, Grant, Slice, name_tag
from resourcereader.model.reports import BLIND, LENDING, PASSIVE, SILENT
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.objects import AGENT, OurPod


def completed(survey: Survey, installation: Installation) -> Survey:
    pods = {each.node: each for each in installation.pods_of(AGENT)}
    notices = sorted(installation.notices.objects.values(), key=lambda each: each.time)
    stops = {each.node: each.message for each in notices if each.reason == "LendingStopped"}
    has_chart = installation.sees_parts and bool(installation.parts)
    nodes = [
        _with_agent(node, pods.get(node.name), stops.get(node.name, ""), has_chart=has_chart)
        if node.agent in (SILENT, UNKNOWN) and node.is_ready
        else node
        for node in survey.nodes
    ]
    return replace(
        survey, nodes=nodes, peers=_with_grants(survey.peers, installation.slices.objects.values())
    )


def _with_agent(node: NodeRow, pod: OurPod | None, stop: str, *, has_chart: bool) -> NodeRow:
    """`stop` is the last reason for which its agent stopped lending."""
    lends = any(units > node.borrowed.get(name, 0) for name, units in node.loan.items())
    if pod is None:
        state, reason = _without_pod(node, "" if lends else stop, has_chart=has_chart)
    elif pod.why_not_running:
        state, reason = SILENT, f"its agent's pod is not running: {pod.why_not_running}"
    elif pod.program.flag("--dry-run") is not None:
        state, reason = PASSIVE, "the agent is on a dry run"
    elif not pod.is_ready and (node.agent == UNKNOWN or not node.is_marked):
        state, reason = BLIND, stop or "its agent's pod is not ready"
    elif node.agent == SILENT:
        state, reason = SILENT, "its agent's pod runs, but the server gets no report from it"
    else:
        state, reason = (
            (LENDING, "") if lends else (UNKNOWN, "its agent's pod is ready, and lends nothing more")
        )
    return replace(node, agent=state, reason=reason)


def _without_pod(node: NodeRow, stop: str, *, has_chart: bool) -> tuple[str, str]:
    if node.agent == UNKNOWN and stop:
        return BLIND, stop
    if has_chart:
        return SILENT, "no agent's pod is on the node"
    if node.agent == SILENT:
        return node.agent, node.reason
    if not node.is_marked:
        return SILENT, "it has opted in, but no agent has put a loan in its status"
    return UNKNOWN, "neither a server nor its agent's pod could be asked"


def _with_grants(peers: list[PeerRow], slices: Iterable[Slice]) -> list[PeerRow]:
    grants = defaultdict[str, list[tuple[Grant, bool]]](list)
    for each in slices:
        if each.grant and each.peer:
            grants[each.peer].append((each.grant, each.class_name not in LIQOS_CLASSES))
    if not grants or not peers:
        return peers
    *named, anyone = peers
    by_id = {peer: replace(anyone, id=peer) for peer in grants} | {each.id: each for each in named}
    return [*(_granted(by_id[peer], grants[peer]) for peer in sorted(by_id)), anyone]


def _granted(peer: PeerRow, grants: list[tuple[Grant, bool]]) -> PeerRow:
    """Liqo's own class grants from no pool."""

    def in_pool(name: str) -> dict[str, int]:
        return total_of(each.amounts for each, has_pool in grants if has_pool and each.pool == name_tag(name))

    pools = (
        [replace(each, granted=in_pool(each.name or each.prefix)) for each in peer.pools]
        if grants
        else peer.pools
    )
    return replace(peer, pools=pools, granted=total_of(each.amounts for each, _ in grants))
