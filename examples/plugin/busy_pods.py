"""An example plugin: logs each pod's readiness, and a node whose owners are busy.

Switch it on in the agent's ConfigMap with `"busyPodsConfig": {"enable": true, "millicores": 4000}`.
"""

import asyncio
import logging
from dataclasses import dataclass

from resourcereader_agent import PODS_SYNC, AgentConfig, PluginContext, PodEvent

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BusyEvent:
    millicores: int
    key: str = "node"


class BusyProbe:
    name = "BusyProbe"

    def __init__(self, context: PluginContext) -> None:
        self._context = context
        self._threshold: int | None = None

    def refresh(self, config: AgentConfig) -> None:
        self._threshold = int(config.sections.get("busyPodsConfig", {}).get("millicores", 4000))

    async def run(self) -> None:
        while True:
            await asyncio.sleep(1)
            usage = self._context.usage.latest("owners")
            if usage and self._threshold is not None and usage.millicores >= self._threshold:
                self._context.queue("BusySync").put(BusyEvent(usage.millicores))


class Reporter:
    name = "BusyPods"
    active = False

    def refresh(self, config: AgentConfig) -> None:
        self.active = config.sections.get("busyPodsConfig", {}).get("enable") in (True, "true")

    async def handle(self, event: PodEvent | BusyEvent) -> None:
        if isinstance(event, PodEvent):
            log.info("pod %s went from %s to %s", event.pod.key, event.before, event.after)
        else:
            log.info("owners use %dm of CPU", event.millicores)


def register(context: PluginContext) -> None:
    reporter = Reporter()
    context.queue(PODS_SYNC).add_handler(reporter)
    context.queue("BusySync").add_handler(reporter)
    context.queue("BusySync").add_probe(BusyProbe(context))
