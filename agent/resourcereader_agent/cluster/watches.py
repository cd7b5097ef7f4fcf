"""Keeps the view current: the node, its pods, the ConfigMap, and the NodeSLO if there can be one."""

import asyncio
import logging
import random
from dataclasses import replace
from typing import Any

from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.concurrency.tasks import run_together
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, MissingKindError
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader_agent.cluster.view import NodeView
from resourcereader_agent.model.objects import CONFIG_MAP, agent_node, agent_pod

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 10
_OUT_OF_TOUCH_SECONDS = 30


class Watches:
    """The agent's four informers. It goes on without the NodeSLO's if that kind is missing or forbidden."""

    def __init__(self, api: ApiClient, view: NodeView, node_name: str, namespace: str) -> None:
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
        self._slo = Informer(
            api, replace(NODE_SLOS, field_selector=named), on_change=view.sources.apply_node_slos, **shared
        )
        self._going_without = False
        view.why_out_of_touch = self._why_out_of_touch

    @property
    def informers(self) -> list[Informer[Any]]:
        return [*self._required, self._slo] if self._slo.synced else self._required

    async def run(self) -> None:
        await run_together(*(informer.run() for informer in self._required), self._follow_slo())

    def _why_out_of_touch(self) -> str | None:
        if any(each.is_out_for(_OUT_OF_TOUCH_SECONDS) for each in self._required):
            return (
                f"the API server has not answered for {_OUT_OF_TOUCH_SECONDS} s, so nobody could be evicted"
            )
        return None

    async def _follow_slo(self) -> None:
        while True:
            try:
                await self._slo.run()
            except (AccessError, MissingKindError) as error:
                # Where nothing at all can be read, another informer is about to say so and end the agent.
                if all(each.synced for each in self._required) or isinstance(error, MissingKindError):
                    self._go_without(error)
            await asyncio.sleep(LOOK_AGAIN_SECONDS * random.uniform(0.5, 1) if self._going_without else 0.5)

    def _go_without(self, error: Exception) -> None:
        if not self._going_without:
            level = logging.INFO if isinstance(error, MissingKindError) else logging.WARNING
            log.log(level, "going on without a NodeSLO: %s", error)
            self._going_without = True
            self._note_status()

    def _note_status(self) -> None:
        settled = self._slo.synced or self._going_without
        if not self._view.synced and settled and all(informer.synced for informer in self._required):
            self._view.note_synced()
            if self._view.node is None:
                log.error("there is no node %s; check --node-name. Waiting for it.", self._node_name)
