"""Puts agents' live batch figures in the place of those in node status, and adds each node's devices."""

from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

from resourcereader.model.changes import Change, changes_between
from resourcereader.model.errors import InputError, RefusedError
from resourcereader.model.records import NodeRecord
from resourcereader.model.reports import (
    AGENT_LABEL,
    BLIND,
    LAPSE_SECONDS,
    LENDING,
    SILENT,
    SILENT_LABEL,
    WITHDRAWN,
    Report,
    expects_agent,
)
from resourcereader.model.resources import BATCH_OVERLAPS, Amounts
from resourcereader.model.text import quoted

# Order is remembered for longer than a report counts, but not for ever: a node's clock may be set back.
_FORGET_SECONDS = 300
_NODES_A_TURN = 8
_COUNTED_AS = {LENDING: "lending", WITHDRAWN: "under_pressure", BLIND: "cannot_act", SILENT: "silent"}


class LiveReports:
    """Stands between the node feed and the ledger, which sees each node with the figures that count."""

    def __init__(self, apply: Callable[[Sequence[Change[NodeRecord]]], None]) -> None:
        self.nodes: dict[str, NodeRecord] = {}
        """As the feed gave them."""
        self._apply = apply
        self._devices: Mapping[str, Amounts] = {}
        self._counted: dict[str, NodeRecord] = {}
        self._live: OrderedDict[str, tuple[float, Report]] = OrderedDict()
        self._lapsed: dict[str, tuple[float, Report]] = {}
        self.in_grace = True
        """Agents may not have found this server yet."""

    def apply_nodes(self, changes: Iterable[Change[NodeRecord]]) -> None:
        names = []
        for old, new in changes:
            if new is not None:
                self.nodes[new.key] = new
                names.append(new.key)
            elif old is not None:
                for known in (self.nodes, self._live, self._lapsed):
                    known.pop(old.key, None)
                names.append(old.key)
        self._recount(names)

    def set_devices(self, on_nodes: Mapping[str, Amounts]) -> None:
        before, self._devices = self._devices, on_nodes
        self._recount([name for name in {*before, *on_nodes} if before.get(name) != on_nodes.get(name)])

    def accept(self, report: Report, now: float) -> None:
        node = self.nodes.get(report.node)
        if node is None or node.virtual:
            raise RefusedError(f"there is no node {quoted(report.node)}", "NOT_FOUND")
        for batch, figure in report.figures.items():
            limit = node.allocatable.get(BATCH_OVERLAPS[batch], 0)
            if not 0 <= figure <= limit:
                raise InputError(f"{batch} is {figure}, but must be from 0 to the node's {limit}")
        last = self._live.get(node.key) or self._lapsed.get(node.key)
        if last and report.made_at <= last[1].made_at and now < last[0] + _FORGET_SECONDS:
            return
        before = self.live(node.key)
        self._lapsed.pop(node.key, None)
        self._live[node.key] = (now, report)
        self._live.move_to_end(node.key)
        # Most reports are heartbeats.
        if not before or (before.figures, before.under_pressure) != (report.figures, report.under_pressure):
            self._recount([node.key])

    def expire(self, now: float) -> None:
        silent = []
        while self._live and now >= next(iter(self._live.values()))[0] + LAPSE_SECONDS:
            name, self._lapsed[name] = self._live.popitem(last=False)
            silent.append(name)
        self._recount(silent)

    def end_grace(self) -> Iterator[None]:
        """Until now node status stood in for agents that had not got here. Pauses every few nodes."""
        self.in_grace, names = False, list(self.nodes)
        for start in range(0, len(names), _NODES_A_TURN):
            self._recount(names[start : start + _NODES_A_TURN])
            yield

    def unheard(self) -> list[NodeRecord]:
        """The marked nodes that have no live report, once agents have had time to find this server."""
        nodes = () if self.in_grace else self.nodes.values()
        return [
            node for node in nodes if node.key not in self._live and node.labels.get(AGENT_LABEL) == "true"
        ]

    def live(self, node: str) -> Report | None:
        return heard[1] if (heard := self._live.get(node)) else None

    def has_lapsed(self, node: str) -> bool:
        return node in self._lapsed

    def census(self) -> dict[str, int]:
        """A node that is down explains its agent's silence, so it is not counted."""
        states = Counter(dict.fromkeys((*_COUNTED_AS.values(), "passive"), 0))
        for name, node in self.nodes.items():
            if expects_agent(node.labels) and not node.virtual and ((live := self.live(name)) or node.ready):
                states[_COUNTED_AS.get(live.shown_state if live else SILENT, "passive")] += 1
        return states

    def _recount(self, names: Iterable[str]) -> None:
        changes: list[Change[NodeRecord]] = []
        for name in names:
            old, node = self._counted.pop(name, None), self.nodes.get(name)
            if node is not None:
                if devices := self._devices.get(name):
                    node = replace(node, allocatable={**node.allocatable, **devices})
                self._counted[name] = self._with_live_figures(node)
            changes += changes_between(old, self._counted.get(name))
        self._apply(changes)

    def _with_live_figures(self, node: NodeRecord) -> NodeRecord:
        live = self._live.get(node.key)
        unheard = live is None and node.key not in self._lapsed and SILENT_LABEL not in node.labels
        if node.labels.get(AGENT_LABEL) != "true" or (unheard and self.in_grace):
            return node
        figures = live[1].figures if live and not live[1].under_pressure else dict.fromkeys(BATCH_OVERLAPS, 0)
        return replace(node, allocatable={**node.allocatable, **figures})
