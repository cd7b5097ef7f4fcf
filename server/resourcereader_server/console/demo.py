"""An example cluster that moves. The real ledger, policy and history work on its made-up nodes."""

import asyncio
import dataclasses
import json
import random
import time
from collections import deque
from itertools import count
from pathlib import Path
from typing import Any

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.model.liqo_labels import ORIGIN_LABELS
from resourcereader.model.reports import AGENT_LABEL, LENDING, OPT_IN_LABEL, WITHDRAWN, Report
from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY
from resourcereader_clients.commands.views.history import rfc3339
from resourcereader_clients.installation.objects import Notice
from resourcereader_clients.installation.observer import Picture

POLICY = """\
share: 80
divide: true
pools:
  - name: firm
    nodeSelector: {matchLabels: {role: worker}}
    reserve: {cpu: 4, memory: 16Gi}
  - name: spare
    capacity: idle
    nodeSelector: {matchLabels: {role: worker}}
  - name: gpu
peers:
  - {id: rome, weight: 2}
  - {id: milan, pools: [spare]}
  - {id: oslo, pools: [firm, spare], max: {cpu: 12}}
"""
_STEP_SECONDS = 2
_STEPS_A_ROUND = 20
_WORKERS = [f"worker-{number:02}" for number in range(1, 19)]
_LENDERS, _WITHOUT_AGENT = _WORKERS[:14], _WORKERS[14]
_PEERS = ("milan", "rome", "oslo")
_GIB = 1 << 30


class ExampleCluster:
    """In each round an owner's memory rises on one node, its borrowers are evicted, and it recovers."""

    def __init__(self, folder: Path) -> None:
        self.snapshot, self.policy = folder / "cluster.json", folder / "policy.yaml"
        self._random = random.Random(1)
        self._numbers = count(1)
        self._nodes = {name: _node(name, "worker") for name in _WORKERS}
        self._nodes |= {name: _node(name, "gpu", {"nvidia.com/gpu": "4"}) for name in ("gpu-1", "gpu-2")}
        self._pods: dict[str, dict[str, Any]] = {}
        self._loans = {name: self._random.randrange(5, 9) for name in _LENDERS}
        self._pressed = ""
        self._job = ""
        self._notices: deque[Notice] = deque(maxlen=20)
        for name in self._nodes:
            for team in ("shop", "search", "billing"):
                cores = 5 if name in _LENDERS else self._random.randrange(2, 5)
                self._start(team, "web", name, {"cpu": str(cores), "memory": f"{cores * 4}Gi"})
        for number, name in enumerate(_LENDERS[:9]):
            self._borrow(_PEERS[number % 3], name)
        self._start(
            "rome-jobs", "train", "gpu-1", {"cpu": "1", "memory": "8Gi", "nvidia.com/gpu": "1"}, "rome"
        )
        for name, peer in zip(_WORKERS[-3:], ("rome", "rome", "oslo"), strict=True):
            self._start(f"{peer}-jobs", "api", name, {"cpu": "1", "memory": "4Gi"}, peer)
        self.policy.write_text(POLICY)
        self._save()

    def with_evictions(self, picture: Picture) -> Picture:
        return dataclasses.replace(picture, notices=tuple(self._notices), notes=("This cluster is made up.",))

    async def run(self, monitor: LocalMonitor) -> None:
        """Call it once the snapshot has been read."""
        for step in count():
            self._move(*divmod(step, _STEPS_A_ROUND))
            for name, cores in self._loans.items():
                monitor.reports.accept(self._report(name, cores), time.monotonic())
            if step == 0:
                deque(monitor.reports.end_grace())
            self._save()
            await asyncio.sleep(_STEP_SECONDS)

    def _move(self, round_: int, step: int) -> None:
        name, troubled = self._random.choice(_LENDERS), _LENDERS[(2 + round_) % 9]
        self._loans[name] = min(9, max(4, self._loans[name] + self._random.choice((-1, 1))))
        match step:
            case 1:
                self._pressed = troubled
            case 2:
                self._evict_from(troubled)
            case 4:
                self._job = self._start("analytics", "report", _WORKERS[-1], {"cpu": "2", "memory": "8Gi"})
            case 7 | 16:
                self._nodes[_WORKERS[-2]]["spec"]["unschedulable"] = step == 7
            case 12:
                self._pressed = ""
            case 14:
                self._borrow(_PEERS[_LENDERS.index(troubled) % 3], troubled)
            case 18:
                del self._pods[self._job]

    def _report(self, name: str, cores: int) -> Report:
        is_pressed = name == self._pressed
        return Report(
            node=name,
            made_at=time.time_ns(),
            millicores=cores * 1000,
            memory_bytes=cores * 3 * _GIB,
            under_pressure=is_pressed,
            state=WITHDRAWN if is_pressed else LENDING,
            reason="sustained memory pressure: memory 67% (watermarks 30%-60%)" * is_pressed,
        )

    def _evict_from(self, node: str) -> None:
        for key, pod in list(self._pods.items()):
            if (
                pod["spec"]["nodeName"] == node
                and BATCH_CPU in pod["spec"]["containers"][0]["resources"]["requests"]
            ):
                del self._pods[key]
                said = "Evicted because the node's memory is at 67%, over its watermark of 60%"
                when = rfc3339(time.time())
                self._notices.appendleft(
                    Notice(key=key, uid="", time=when, reason="Evicted", subject=key, node=node, message=said)
                )

    def _borrow(self, peer: str, node: str) -> None:
        for _ in range(self._random.randrange(1, 3)):
            self._start(f"{peer}-jobs", "render", node, {BATCH_CPU: "1500", BATCH_MEMORY: "4Gi"}, peer)

    def _start(self, namespace: str, kind: str, node: str, requests: dict[str, str], peer: str = "") -> str:
        name = f"{kind}-{next(self._numbers)}"
        self._pods[key := f"{namespace}/{name}"] = {
            "kind": "Pod",
            "metadata": {
                "name": name,
                "namespace": namespace,
                "labels": {ORIGIN_LABELS[0]: peer} if peer else {},
            },
            "spec": {"nodeName": node, "containers": [{"name": kind, "resources": {"requests": requests}}]},
        }
        return key

    def _save(self) -> None:
        scratch = self.snapshot.with_suffix(".new")
        scratch.write_text(
            json.dumps({"kind": "List", "items": [*self._nodes.values(), *self._pods.values()]})
        )
        scratch.replace(self.snapshot)


def _node(name: str, role: str, devices: dict[str, str] | None = None) -> dict[str, Any]:
    labels = {"role": role} | dict.fromkeys((OPT_IN_LABEL, AGENT_LABEL) if name in _LENDERS else (), "true")
    allocatable = {"cpu": "16", "memory": "64Gi", "pods": "110", **(devices or {})}
    return {
        "kind": "Node",
        "metadata": {
            "name": name,
            "labels": labels | ({OPT_IN_LABEL: "true"} if name == _WITHOUT_AGENT else {}),
        },
        "spec": {},
        "status": {"allocatable": allocatable, "conditions": [{"type": "Ready", "status": "True"}]},
    }
