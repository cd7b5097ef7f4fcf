"""Keeps the view current: the node, its pods, the ConfigMap, and the NodeSLO if there can be one."""

import logging
from dataclasses import replace
from typing import Any

from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.concurrency.tasks import run_together
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.model.objects import CONFIG_MAP, agent_node, agent_pod

log = logging.getLogger(__name__)

_OUT_OF_TOUCH_SECONDS = 30


class Watches:
    """The agent's informers. It goes on without the NodeSLO's if that kind is missing or forbidden."""

    def __init__(
        self, api: ApiClient, view: NodeView, node_name: str, namespace: str, lending_map: str | None = None
    ) -> None:
        self._view = view
        self._node_name = node_name
        named, unfinished = f"metadata.name={node_name}", "status.phase!=Succeeded,status.phase!=Failed"
        nodes = Kind(path="/api/v1/nodes", from_json=agent_node, field_selector=named)
        pods = Kind(
            path="/api/v1/pods", from_json=agent_pod, field_selector=f"spec.nodeName={node_name},{unfinished}"
        )
        shared: dict[str, Any] = {"on_status": self._note_status}
        self._required: list[Informer[Any]] = [
            Informer(api, nodes, on_change=view.apply_nodes, **shared),
            Informer(api, pods, on_change=view.apply_pods, **shared),
            Informer(
                api,
                config_map_kind(namespace, CONFIG_MAP),
                on_change=view.sources.apply_config_maps,
                **shared,
            ),
        ]
        if lending_map:
            kind = config_map_kind(namespace, lending_map)
            self._required.append(
                Informer(
                    api, kind, name="lending values", on_change=view.sources.apply_lending_maps, **shared
                )
            )
        self._slo = OptionalInformer(
            api,
            replace(NODE_SLOS, field_selector=named),
            without="a NodeSLO",
            required=self._required,
            on_change=view.sources.apply_node_slos,
            **shared,
        )
        view.why_out_of_touch = self._why_out_of_touch

    @property
    def informers(self) -> list[Informer[Any]]:
        return [*self._required, self._slo] if self._slo.synced else self._required

    async def run(self) -> None:
        await run_together(*(informer.run() for informer in self._required), self._slo.run())

    def _why_out_of_touch(self) -> str | None:
        if any(each.is_out_for(_OUT_OF_TOUCH_SECONDS) for each in self._required):
            return (
                f"the API server has not answered for {_OUT_OF_TOUCH_SECONDS} s, so nobody could be evicted"
            )
        return None

    def _note_status(self) -> None:
        settled = self._slo.synced or self._slo.is_absent
        if not self._view.synced and settled and all(informer.synced for informer in self._required):
            self._view.note_synced()
            if self._view.node is None:
                log.error("there is no node %s; check --node-name. Waiting for it.", self._node_name)
