"""The readers that need no other server, and what fills them. Only the names in `__all__` are public."""

from resourcereader.accounting.cluster_feed import ClusterFeed
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.snapshot_feed import SnapshotFeed
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.policy.scaler import Scaler

__all__ = ["ClusterFeed", "ClusterLocation", "LocalMonitor", "Scaler", "SnapshotFeed"]
