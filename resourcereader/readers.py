"""The readers that need no other server, and what fills them. Only the names in `__all__` are public."""

from resourcereader.kube.access import ClusterLocation
from resourcereader.kube.feed import ClusterFeed
from resourcereader.monitor import LocalMonitor
from resourcereader.scaler import Scaler
from resourcereader.snapshot import SnapshotFeed

__all__ = ["ClusterFeed", "ClusterLocation", "LocalMonitor", "Scaler", "SnapshotFeed"]
