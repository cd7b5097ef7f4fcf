"""The agent against a real API server."""

import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from resourcereader.address import Address
from resourcereader.kube.access import ClusterLocation
from resourcereader.kube.api import ApiClient
from resourcereader.kube.config_maps import config_map_kind
from resourcereader.kube.credentials import Credentials
from resourcereader.kube.informer import Informer
from resourcereader.kube.kind import Kind
from resourcereader.metrics import Collect, new_registry
from resourcereader.status_server import serving_status
from resourcereader.tasks import running
from resourcereader_agent.actions import LoggedActions
from resourcereader_agent.agent import Agent, AgentSettings
from resourcereader_agent.kube_actions import KubeActions
from resourcereader_agent.metrics import agent_metrics
from resourcereader_agent.objects import CONFIG_MAP, agent_node, agent_pod
from resourcereader_agent.view import NodeView

log = logging.getLogger(__name__)

# Longer than the server's, since every node renews three watches.
WATCH_SECONDS = 60


@asynccontextmanager
async def running_agent(
    settings: AgentSettings, location: ClusterLocation, *, namespace: str | None, http_listen: Address | None
) -> AsyncIterator[Agent]:
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(ApiClient(Credentials(location)))
        actions = KubeActions(api, settings.node_name)
        agent = Agent(settings, LoggedActions(None if settings.dry_run else actions))
        informers = _informers(api, agent.view, settings.node_name, namespace or await api.namespace())
        if http_listen:
            registry = new_registry()
            registry.register(Collect(partial(agent_metrics, agent, informers)))
            await stack.enter_async_context(
                serving_status(http_listen, why_not_ready=agent.why_not_ready, registry=registry)
            )
        await stack.enter_async_context(
            running(actions.recorder.run(), *(informer.run() for informer in informers))
        )
        await stack.enter_async_context(agent.running())
        yield agent


def _informers(api: ApiClient, view: NodeView, node_name: str, namespace: str) -> list[Informer[Any]]:
    def note_status() -> None:
        if not view.synced and all(informer.synced for informer in informers):
            view.note_synced()
            if view.node is None:
                log.error("there is no node %s; check --node-name. Waiting for it.", node_name)

    unfinished = "status.phase!=Succeeded,status.phase!=Failed"
    nodes = Kind(path="/api/v1/nodes", from_json=agent_node, field_selector=f"metadata.name={node_name}")
    pods = Kind(
        path="/api/v1/pods", from_json=agent_pod, field_selector=f"spec.nodeName={node_name},{unfinished}"
    )
    config_maps = config_map_kind(namespace, CONFIG_MAP)
    shared: dict[str, Any] = {"on_status": note_status, "watch_seconds": WATCH_SECONDS}
    informers: list[Informer[Any]] = [
        Informer(api, nodes, on_change=view.apply_nodes, **shared),
        Informer(api, pods, on_change=view.apply_pods, **shared),
        Informer(api, config_maps, on_change=view.apply_config_maps, **shared),
    ]
    return informers
