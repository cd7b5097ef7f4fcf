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
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.objects import AgentPod
from resourcereader_agent.plugins import PluginContext
from resourcereader_agent.qos.context import Strategy, StrategyContext
from resourcereader_agent.qos.grey_control import GreyControl
from resourcereader_agent.qos.options import QosOptions
from resourcereader_agent.qos.plugins import Extension, QosPlugins
from resourcereader_agent.queues import Handler, Probe

__all__ = [
    "NODE_RESOURCES_SYNC",
    "NODE_UTILIZATION_SYNC",
    "PODS_SYNC",
    "AgentConfig",
    "AgentPod",
    "Extension",
    "GreyControl",
    "Handler",
    "NodePressureEvent",
    "NodeResourcesEvent",
    "Owner",
    "PluginContext",
    "PodEvent",
    "Probe",
    "QosOptions",
    "QosPlugins",
    "Readiness",
    "Strategy",
    "StrategyContext",
    "Update",
]
