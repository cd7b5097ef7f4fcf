"""Keeps one NodeSLO for each node."""

import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from http import HTTPStatus
from typing import Any

from prometheus_client import Metric

from resourcereader.apis.nodeslo.resource import GROUP, NODE_SLOS, PATH, VERSION, NodeSlo
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import run_together
from resourcereader.concurrency.workqueue import RetryPolicy, WorkQueue
from resourcereader.documents.merge import merge_patch
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.failures import StatusError
from resourcereader.model.changes import Change
from resourcereader.model.errors import UnavailableError
from resourcereader.runtime.events import Subject
from resourcereader.runtime.manager import Replica
from resourcereader.runtime.metrics import family, queue_metrics
from resourcereader_server.slo.config import ConfigCache
from resourcereader_server.slo.extensions import ExtensionRunner, SloExtensions
from resourcereader_server.slo.node_spec import node_spec
from resourcereader_server.slo.nodes import SLO_NODES, SloNode, slo_node
from resourcereader_server.slo.sections import SPEC_FIELDS
from resourcereader_server.slo.source import ConfigSource

log = logging.getLogger(__name__)

WORKERS = 8
_RETRY = RetryPolicy(base_seconds=0.2, cap_seconds=30, per_second=50)


class SloController:
    """Works through a queue of node names, and writes a NodeSLO only where it differs from what is wanted."""

    def __init__(self, replica: Replica, extensions: SloExtensions, *, namespace: str, name: str) -> None:
        self._replica = replica
        self._extensions = ExtensionRunner(extensions)
        self._cache = ConfigCache(self._extensions)
        self._source = ConfigSource(
            replica, self._cache, namespace=namespace, name=name, on_config=self._look_at_all
        )
        self._nodes = Informer(replica.api, SLO_NODES, on_change=self._look_at_changed)
        self._slos = Informer(replica.api, NODE_SLOS, on_change=self._look_at_changed)
        self.informers: Sequence[Informer[Any]] = (self._nodes, self._slos, *self._source.informers)
        self._work: WorkQueue[str] | None = None
        self._writes = Counter(dict.fromkeys(("create", "patch", "delete"), 0))
        self._warn = LogOnce(log)

    async def lead(self) -> None:
        self._work = WorkQueue("nodeslos", self._reconcile, _RETRY)
        try:
            self._look_at_all()
            await run_together(self._source.lead(), self._work.run(WORKERS))
        finally:
            self._work = None

    def why_not_ready(self) -> str | None:
        return None if self._cache.available else "the ConfigMap has not been read yet"

    def metrics(self) -> Iterator[Metric]:
        keys = SPEC_FIELDS if self._cache.available else ()
        valid = [(key, key not in self._cache.config.errors) for key in keys]
        failures = self._extensions.failures.items()
        yield family("slo_config_valid", "0 while a key of the ConfigMap is refused.", ["key"], valid)
        yield family("slo_writes_total", "Writes of NodeSLOs.", ["verb"], self._writes.items())
        yield family("slo_plugin_failures_total", "Calls of a plugin that failed.", ["plugin"], failures)
        yield from queue_metrics(queue for queue in (self._work, self._source.work) if queue is not None)

    def _look_at_all(self) -> None:
        self._look_at(self._nodes.objects.keys() | self._slos.objects.keys())

    def _look_at_changed(self, changes: Sequence[Change[SloNode] | Change[NodeSlo]]) -> None:
        self._look_at(either.key for old, new in changes if (either := new or old))

    def _look_at(self, names: Iterable[str]) -> None:
        if self._work is not None:
            for name in names:
                self._work.add(name)

    async def _reconcile(self, name: str) -> None:
        node, existing = self._nodes.objects.get(name), self._slos.objects.get(name)
        if node is not None and not node.virtual:
            await self._bring_in_line(node, existing)
            return
        self._warn.over(name)
        if existing is not None:
            await self._require_no_node(name)
            await self._delete(existing)

    async def _bring_in_line(self, node: SloNode, existing: NodeSlo | None) -> None:
        stored, warnings = existing.spec() if existing else None, list[str]()
        wanted = node_spec(self._cache.config, node, self._extensions, stored, warnings.append).spec
        self._warn_of(node, "; ".join(warnings))
        if existing is None:
            body = {"apiVersion": f"{GROUP}/{VERSION}", "kind": "NodeSLO", "metadata": {"name": node.name}}
            await self._write("create", node.name, "POST", PATH, body | {"spec": wanted})
        elif patch := merge_patch(stored or {}, wanted):
            guarded = {"metadata": {"resourceVersion": existing.version}, "spec": patch}
            await self._write("patch", node.name, "PATCH", f"{PATH}/{node.name}", guarded)

    async def _require_no_node(self, name: str) -> None:
        """Asked of the API server, since the node cache may be behind the one that created the NodeSLO."""
        path = f"{SLO_NODES.path}?fieldSelector=metadata.name%3D{name}"
        found = await self._replica.api.call("GET", path, needs="list nodes")
        if any(not slo_node(item).virtual for item in found["items"]):
            # Not left to the watch: a node that comes and goes between two lists is never reported.
            raise UnavailableError("its node is not in the cache yet")

    async def _delete(self, existing: NodeSlo) -> None:
        try:
            options = {"preconditions": {"uid": existing.uid}}
            await self._write("delete", existing.key, "DELETE", f"{PATH}/{existing.key}", options)
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise

    async def _write(self, verb: str, name: str, method: str, path: str, body: object) -> None:
        await self._replica.write(method, path, body, needs=f"{verb} nodeslos")
        self._writes[verb] += 1
        log.info("NodeSLO %s: %s", name, verb)

    def _warn_of(self, node: SloNode, message: str) -> None:
        if not message:
            self._warn.over(node.name)
        elif self._warn(f"node {node.name}: {message}", node.name):
            self._replica.recorder.record(
                Subject("Node", "", node.name, node.uid), "Warning", "SLOCfgIgnored", message
            )
