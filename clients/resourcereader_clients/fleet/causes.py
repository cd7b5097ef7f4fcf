"""Puts into words what moved an offer."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.accounting.ledger import Movement
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.node_account import NOTHING, Contribution
from resourcereader.model.changes import Change
from resourcereader.model.offers import Pool, PoolKey
from resourcereader.model.records import RECLAIMED_LABEL, NodeRecord, PodRecord
from resourcereader.model.reports import AGENT_LABEL, BLIND, SILENT, WITHDRAWN
from resourcereader.model.resources import BATCH_OVERLAPS, PODS, without_batch

_PODS_A_BATCH = 2000
_PODS_A_NODE = 32
_BATCH_OF = {plain: batch for batch, plain in BATCH_OVERLAPS.items()}
_SUSPECTS = 8


class Cause(NamedTuple):
    time: float | None
    text: str


@dataclass(slots=True)
class _Recount:
    """One node's part in one pool, before the first event and after the last."""

    node: str
    old: Contribution
    new: Contribution
    time: float

    def freed(self, resource: str) -> int:
        return self.new.free.get(resource, 0) - self.old.free.get(resource, 0)

    def effect(self, resource: str, peer: str) -> int:
        before, after = (part.own.get(peer, {}).get(resource, 0) for part in (self.old, self.new))
        return self.freed(resource) + after - before


class Happenings:
    """The events between two readings of the offers. Noting one is cheap, and words are found on demand."""

    def __init__(self, monitor: LocalMonitor) -> None:
        self._monitor = monitor
        self._recounts: dict[PoolKey, dict[str, _Recount]] = {}
        self._nodes: dict[str, Change[NodeRecord]] = {}
        self._pods: dict[str, list[Change[PodRecord]]] = {}
        self._ranked: dict[tuple[PoolKey, str, bool], tuple[list[_Recount], int]] = {}
        self._words: dict[tuple[PoolKey, str, str, int], str] = {}

    def note(self, moved: Movement) -> None:
        now = time.time()
        for member, old, new in moved.recounts:
            of_pool = self._recounts.setdefault(self._monitor.pools[member.pool].key, {})
            if known := of_pool.get(name := member.node.key):
                known.new, known.time = new, now
            else:
                of_pool[name] = _Recount(name, old, new, now)
        for before, after in moved.nodes if moved.pools else ():
            if node := after or before:
                self._nodes[node.key] = (self._nodes.get(node.key, (before,))[0], after)
        for change in moved.pods[:_PODS_A_BATCH]:
            pod = change[1] if change[1] and change[1].node else change[0]
            is_only_relabelled = change[0] and change[1] and change[0].held == change[1].held
            if (
                pod
                and not is_only_relabelled
                and len(of_node := self._pods.setdefault(pod.node, [])) < _PODS_A_NODE
            ):
                of_node.append(change)

    def cause(self, pool: Pool, resource: str, peer: str, *, rose: bool) -> Cause | None:
        """The event that did most to move it that way. None if nothing happened in the pool."""
        suspects, count = self._suspects(pool.key, resource, rose)
        if not suspects:
            return None
        # A peer's own pod lowers what is free, and does not move its offer.
        chief = next((each for each in suspects if each.effect(resource, peer)), suspects[0])
        if (key := (pool.key, resource, chief.node, count)) not in self._words:
            others = f", among changes on {count} nodes" if count > 1 else ""
            self._words[key] = max(self._events(chief, pool, resource))[1] + others
        return Cause(chief.time, self._words[key])

    def of_any_node(self) -> Cause | None:
        """A full node moves nothing that is free, but it moves a reserve that goes by the pool's size."""
        texts = (_of_node(name, *change) for name, change in self._nodes.items())
        return next((Cause(None, text) for text in texts if text), None)

    def _suspects(self, pool: PoolKey, resource: str, rose: bool) -> tuple[list[_Recount], int]:
        if (key := (pool, resource, rose)) not in self._ranked:
            sign = -1 if rose else 1
            recounts = sorted(
                self._recounts.get(pool, {}).values(),
                key=lambda each: (not each.freed(resource), sign * each.freed(resource)),
            )
            self._ranked[key] = recounts[:_SUSPECTS], sum(bool(each.freed(resource)) for each in recounts)
        return self._ranked[key]

    def _events(self, recount: _Recount, pool: Pool, resource: str) -> Iterator[tuple[float, str]]:
        """Each with a weight."""
        name, batch = recount.node, _BATCH_OF.get(resource, "") if pool.is_idle else resource
        yield 0, f"the pods on node {name} changed"
        for old, new in self._pods.get(name, ()):
            before, after = old.held if old else {}, new.held if new else {}
            names = {resource, batch, BATCH_OVERLAPS.get(resource, resource)}
            yield (
                0.2 + max(abs(after.get(each, 0) - before.get(each, 0)) for each in names),
                _of_pod(old, new),
            )
        was, now = self._nodes.get(name, (None, None))
        if text := _of_node(name, was, now):
            yield math.inf, text
        elif was and now:
            has_moved = recount.old is NOTHING or recount.new is NOTHING
            if was.labels != now.labels:
                yield math.inf if has_moved else 0.1, f"node {name} was relabelled"
            if was.allocatable != now.allocatable:
                # The loan's CPU also decides how two pools split the slots.
                of_loan = batch if batch in BATCH_OVERLAPS else next(iter(BATCH_OVERLAPS))
                grew = now.allocatable.get(of_loan, 0) - was.allocatable.get(of_loan, 0)
                yield abs(grew) if of_loan == batch else 0.5, self._of_loan(name, grew)

    def _of_loan(self, node: str, grew: int) -> str:
        reports = self._monitor.reports
        report, agent = reports.live(node), f"the agent on node {node}"
        if grew >= 0:
            return f"{agent} lent more"
        if report is None:
            return (
                f"{agent} lent less"
                if reports.in_grace and not reports.has_lapsed(node)
                else self._unheard(node)
            )
        verbs = {WITHDRAWN: "withdrew its loan", BLIND: "stopped lending", SILENT: "ended its loan"}
        return f"{agent} {verbs.get(report.shown_state, 'lent less')}" + f": {report.reason}" * bool(
            report.reason
        )

    def _unheard(self, node: str) -> str:
        record = self._monitor.reports.nodes.get(node)
        is_ours = record is not None and AGENT_LABEL in record.labels
        return f"the agent on node {node} went silent" if is_ours else f"the loan of node {node} shrank"


def _of_pod(old: PodRecord | None, new: PodRecord | None) -> str:
    pod = new if new and new.node else old
    assert pod is not None
    if PODS not in pod.held:
        return (
            f"claim {pod.key.rpartition('@')[0]} {'took' if new else 'gave back'} devices on node {pod.node}"
        )
    was_bound = old is not None and bool(old.node)
    verb = "was bound to" if not was_bound else "was resized on" if pod is new else "ended on"
    return f"pod {pod.key}{f' of peer {pod.peer}' * bool(pod.peer)} {verb} node {pod.node}"


def _of_node(name: str, old: NodeRecord | None, new: NodeRecord | None) -> str:
    """Empty if only its loan or its labels changed."""
    if old is None or new is None:
        return "" if old is new else f"node {name} was {'added' if new else 'removed'}"
    gained, lost = set(new.taints) - set(old.taints), set(old.taints) - set(new.taints)
    is_reclaimed = RECLAIMED_LABEL in new.labels
    events = (
        (old.ready != new.ready, "became ready" if new.ready else "became not ready"),
        (old.cordoned != new.cordoned, "was cordoned" if new.cordoned else "was uncordoned"),
        (
            (RECLAIMED_LABEL in old.labels) != is_reclaimed,
            "was reclaimed" if is_reclaimed else "was given back",
        ),
        (
            old.is_leaving != new.is_leaving,
            f"{'was' if new.is_leaving else 'is no longer'} marked for scale-down",
        ),
        (gained, gained and f"was tainted with {min(gained).key}"),
        (lost, lost and f"lost the taint {min(lost).key}"),
        (without_batch(old.allocatable) != without_batch(new.allocatable), "changed its allocatable"),
    )
    return next((f"node {name} {what}" for happened, what in events if happened), "")
