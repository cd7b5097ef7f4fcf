"""What a survey shows to be wrong."""

import re
import shlex
from collections import defaultdict
from collections.abc import Iterator

from resourcereader.advice.survey import UNKNOWN, NodeRow, Survey
from resourcereader.model.reports import BLIND, LENDING, OPT_IN_LABEL, SILENT, WITHDRAWN
from resourcereader_clients.doctor.findings import Commands, Finding, some_of
from resourcereader_clients.installation.installed import Installation
from resourcereader_clients.installation.objects import AGENT

_MOST_CAUSES = 5


def about_agents(survey: Survey, installation: Installation | None) -> Iterator[Finding]:
    """A node that is down explains its agent's silence."""
    commands = Commands(installation)
    pods = {each.node: each.name for each in installation.pods_of(AGENT)} if installation else {}
    has_agents = installation is None or AGENT in installation.parts or not installation.sees_parts
    for names, reason in _grouped(survey, SILENT):
        if pod := pods.get(names[0]):
            mend = f"{commands.kubectl(f'describe pod {pod}')} && {commands.kubectl(f'logs {pod}')}"
        elif has_agents:
            mend = commands.kubectl("describe daemonset resourcereader-agent")
        else:
            mend = commands.helm("--set agent.enabled=true")
        yield Finding(
            check="no-agent",
            problem=f"No live agent is on the lending {some_of('node', names)}, so its owners are unguarded.",
            cause=reason,
            mend=mend,
            objects=names,
        )
    for names, reason in _grouped(survey, BLIND):
        where = pods.get(names[0], "daemonset/resourcereader-agent")
        yield Finding(
            check="agent-cannot-act",
            problem=f"The agent on the {some_of('node', names)} cannot act, so it lends nothing.",
            cause=reason,
            mend=commands.kubectl(
                f"exec {where} -- resourcereader agent-check --host-root /host --state-dir /state"
            ),
            objects=names,
        )
    if unknown := [each.name for each in survey.nodes if each.agent == UNKNOWN and each.name not in pods]:
        yield Finding(
            check="not-checked",
            problem=f"Not checked: whether the agent on the {some_of('node', unknown)} is alive.",
            cause="neither a server nor its pod could be asked",
            mend="resourcereader doctor --server HOST:PORT",
            is_fault=False,
            objects=unknown,
        )


def _grouped(survey: Survey, state: str) -> list[tuple[list[str], str]]:
    """Reasons that differ only in their figures are one."""
    groups = defaultdict[str, list[NodeRow]](list)
    for node in survey.nodes:
        if node.agent == state and node.is_ready:
            kind = re.sub(r"\d+", "", node.reason)
            groups[kind if kind in groups or len(groups) < _MOST_CAUSES else ""].append(node)
    return [
        ([each.name for each in nodes], nodes[0].reason if kind else "several, which `status` lists")
        for kind, nodes in groups.items()
    ]


def about_offers(survey: Survey, installation: Installation | None) -> Iterator[Finding]:
    logs = Commands(installation).kubectl("logs deployment/resourcereader-server")
    for gap in survey.unknown:
        yield Finding(check="pool-unknown", problem="A pool is not being offered.", cause=gap, mend=logs)
    if survey.out_of_touch:
        problem = "Offers rest on an old state of the cluster."
        yield Finding(check="out-of-touch", problem=problem, cause=survey.out_of_touch, mend=logs)
    if over := [peer.id for peer in survey.peers if peer.over]:
        yield Finding(
            check="overuse",
            problem=f"More than the policy gives is held by the {some_of('peer', over)}.",
            cause="the offer fell under running pods, or nothing enforces it. It ends as those pods do. "
            "To end it now, evict some; `reclaim --peer` evicts all",
            mend=f"resourcereader explain --cluster-id={shlex.quote(over[0])}",
            is_fault=False,
            objects=over,
        )
    lenders = [node for node in survey.nodes if node.agent in (LENDING, WITHDRAWN)]
    if lenders and not any(node.loan and node.agent == LENDING for node in lenders):
        yield Finding(
            check="nothing-lent",
            problem="No node lends anything just now, so new borrowers wait.",
            cause=next(
                (node.reason for node in lenders if node.reason), "too little is idle under the watermarks"
            ),
            mend=f"resourcereader settings {shlex.quote(lenders[0].name)}",
            is_fault=False,
            objects=[node.name for node in lenders],
        )
    idle = [pool.label for pool in survey.pools if pool.kind == "idle"]
    if idle and not any(node.agent or node.loan for node in survey.nodes):
        yield Finding(
            check="nothing-lent",
            problem=f"There is nothing to offer in the idle {some_of('pool', idle)}.",
            cause="no node has opted in to lending",
            mend=f"kubectl label node NODE {OPT_IN_LABEL}=true",
            is_fault=False,
            objects=idle,
        )
