"""The node agent. The names in `__all__` are what a plugin may use; nothing else is public."""

from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.config.settings import Settings
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.model.events import (
    NODE_RESOURCES_SYNC,
    NODE_UTILIZATION_SYNC,
    PODS_SYNC,
    NodePressureEvent,
    NodeResourcesEvent,
    PodEvent,
    Readiness,
)
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.plugins.context import PluginContext
from resourcereader_agent.plugins.extensions import Extension, QosPlugins
from resourcereader_agent.plugins.queues import Handler, Probe
from resourcereader_agent.qos.context import Strategy, StrategyContext
from resourcereader_agent.qos.grey_control import GreyControl

AgentConfig = Settings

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
