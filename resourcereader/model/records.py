"""All that is kept of a node and of a pod."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec

from resourcereader.model.pod_rules import HostPort, PodTerm
from resourcereader.model.resources import Amounts
from resourcereader.model.selectors import Taint

RECLAIMED_LABEL = "resourcereader.io/reclaimed"
"""On a node, with any value: nothing of it is offered or lent."""


@dataclass(frozen=True, slots=True)
class NodeRecord:
    key: str
    """The node's name."""
    uid: str
    labels: Mapping[str, str]
    allocatable: Amounts
    ready: bool
    cordoned: bool
    taints: tuple[Taint, ...]
    """Only those that keep pods off: NoSchedule and NoExecute."""
    virtual: bool
    is_leaving: bool = False
    """An autoscaler means to remove it."""


class PodRecord(msgspec.Struct, frozen=True, gc=False):
    """Hidden from the garbage collector, whose pass over 150,000 of them would stall every call."""

    key: str
    """`namespace/name`."""
    uid: str
    node: str
    """Where the pod holds resources. Empty if it is unbound or finished."""
    peer: str
    """The cluster that offloaded the pod. Empty for a local pod."""
    held: Amounts
    """The effective request and one `pods` slot. Shared between pods that ask for the same."""
    identity: str = ""
    """A packed `Identity`."""
    rules: tuple[HostPort | PodTerm, ...] = ()
    """Its host ports and its required anti-affinity."""
