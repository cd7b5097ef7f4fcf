"""The agent against a real API server."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from resourcereader.concurrency.tasks import running
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.net.address import Address
from resourcereader.runtime.metrics import Collect, new_registry
from resourcereader.runtime.status_server import serving_status
from resourcereader_agent.cluster.actions import LoggedActions
from resourcereader_agent.cluster.kube_actions import KubeActions
from resourcereader_agent.cluster.watches import Watches
from resourcereader_agent.daemon.agent import Agent, AgentSettings
from resourcereader_agent.daemon.metrics import agent_metrics


@asynccontextmanager
async def running_agent(
    settings: AgentSettings, location: ClusterLocation, *, namespace: str | None, http_listen: Address | None
) -> AsyncIterator[Agent]:
    async with AsyncExitStack() as stack:
        api = await stack.enter_async_context(ApiClient(Credentials(location)))
        actions = KubeActions(api, settings.node_name)
        agent = Agent(settings, LoggedActions(None if settings.dry_run else actions))
        watches = Watches(api, agent.view, settings.node_name, namespace or await api.namespace())
        if http_listen:
            registry = new_registry()
            registry.register(Collect(lambda: agent_metrics(agent, watches.informers)))
            await stack.enter_async_context(
                serving_status(http_listen, why_not_ready=agent.why_not_ready, registry=registry)
            )
        await stack.enter_async_context(running(actions.recorder.run(), watches.run()))
        await stack.enter_async_context(agent.running())
        yield agent
