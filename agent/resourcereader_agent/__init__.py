"""The node agent. The names in `__all__` are what a plugin may use; nothing else is public."""

from resourcereader_agent.config import AgentConfig
from resourcereader_agent.events import (
    NODE_RESOURCES_SYNC,
    NODE_UTILIZATION_SYNC,
    PODS_SYNC,
    NodePressureEvent,
    NodeResourcesEvent,
    PodEvent,
    Readiness,
)
from resourcereader_agent.objects import AgentPod
from resourcereader_agent.plugins import PluginContext
from resourcereader_agent.queues import Handler, Probe

__all__ = [
    "NODE_RESOURCES_SYNC",
    "NODE_UTILIZATION_SYNC",
    "PODS_SYNC",
    "AgentConfig",
    "AgentPod",
    "Handler",
    "NodePressureEvent",
    "NodeResourcesEvent",
    "PluginContext",
    "PodEvent",
    "Probe",
    "Readiness",
]
