"""Other people's probes and handlers, found through entry points."""

from dataclasses import dataclass

from resourcereader_agent.plugins.queues import EventQueue, EventQueues
from resourcereader_agent.usage.metric_cache import MetricCache
from resourcereader_agent.usage.sampler import Sampler

ENTRY_POINTS = "resourcereader.agent_plugins"


@dataclass(frozen=True, kw_only=True)
class PluginContext:
    """An entry point is a function that takes this, and adds its probes and handlers to queues."""

    node_name: str
    dry_run: bool
    """If set, the plugin must change nothing."""
    _queues: EventQueues
    _sampler: Sampler

    @property
    def usage(self) -> MetricCache:
        return self._sampler.cache

    def queue(self, name: str) -> EventQueue:
        return self._queues.queue(name)

    def measure_container(self, pod_uid: str, name: str) -> None:
        """From now until the pod goes, `usage` has it under the key `(pod_uid, name)`."""
        self._sampler.measure_container(pod_uid, name)
