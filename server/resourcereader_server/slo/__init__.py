"""The NodeSLO controller. The names in `__all__` are what a plugin may use; nothing else is public."""

from resourcereader_server.slo.extensions import MergePlugin, SloExtensions
from resourcereader_server.slo.nodes import SloNode

__all__ = ["MergePlugin", "SloExtensions", "SloNode"]
