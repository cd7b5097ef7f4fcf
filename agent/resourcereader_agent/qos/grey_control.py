"""A pod's own CPUBurst or MemoryQOS policy: from an owner's annotation, or else from grey-control plugins."""

import logging
from collections import Counter
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Protocol

from resourcereader.apis.nodeslo.classes import MemoryQos
from resourcereader.apis.nodeslo.spec import BurstPolicy
from resourcereader.apis.nodeslo.values import read_slo_layer
from resourcereader.concurrency.log_once import LogOnce
from resourcereader.documents.merge import frozen
from resourcereader.documents.typed.reader import GO_JSON, read
from resourcereader.documents.typed.records import Record, converted
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.objects import AgentPod

log = logging.getLogger(__name__)

CPU_BURST_POLICY, MEMORY_QOS_POLICY = "CPUBurst", "MemoryQOS"
_ANNOTATIONS = {CPU_BURST_POLICY: "koordinator.sh/cpuBurst", MEMORY_QOS_POLICY: "koordinator.sh/memoryQOS"}

Policy = Mapping[str, Any]
"""The fields that a pod sets, to lay over those of its node or its class."""


class _MemoryPolicy(MemoryQos, frozen=True):
    policy: Literal["default", "none", "auto"] = "default"


def _policy_type(declared: type[Record]) -> Any:
    def checked(written: object) -> Policy:
        policy: Policy = frozen(read_slo_layer(declared, written, "", lambda _: None))
        read(declared, policy, GO_JSON)
        return policy

    return Annotated[Policy, converted(Any, checked)]


_TYPES: dict[str, type[Policy]] = {
    CPU_BURST_POLICY: _policy_type(BurstPolicy),
    MEMORY_QOS_POLICY: _policy_type(_MemoryPolicy),
}


class GreyControl(Protocol):
    """A plugin that gives policies to pods that have none of their own."""

    def set_up(self) -> None:
        """Called again if it raises. Until it has succeeded, the plugin is neither run nor asked."""

    async def run(self) -> None:
        """Work in the background, if there is any. Started again if it raises."""

    def inject(self, kind: str, pod: AgentPod, policy: dict[str, Any]) -> bool:
        """Sets fields of the policy that the plugins before it left, and says whether it did."""


class PodPolicies:
    """Finds a pod's policy. Plugins are asked in order, and one that fails changes nothing."""

    def __init__(self, plugins: Mapping[str, GreyControl]) -> None:
        self.plugins = plugins
        self.ready: set[str] = set()
        """The plugins that are set up."""
        self.failures: Counter[str] = Counter()
        self._warn = LogOnce(log, rewordings=False)

    def of(self, kind: str, pod: AgentPod) -> Policy | None:
        if _ANNOTATIONS[kind] in pod.annotations and not pod.is_borrower:
            return annotated(pod, _ANNOTATIONS[kind], _TYPES[kind])
        policy: Policy | None = None
        for name in filter(self.ready.__contains__, self.plugins) if self.ready else ():
            draft = dict(policy or {})
            try:
                if self.plugins[name].inject(kind, pod, draft):
                    policy = read(_TYPES[kind], draft)
            except (Exception, SystemExit) as error:
                self._warn(f"the grey-control plugin {name} failed for {pod.key}: {error!r}", name)
                self.failures[name] += 1
        return policy
