"""A pod's own CPUBurst or MemoryQOS policy: from its annotation, or else from grey-control plugins."""

import logging
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Protocol

from resourcereader.apis.nodeslo.spec import CPU_BURST, MEMORY_QOS, STRATEGIES
from resourcereader.documents.go_json import parse_json
from resourcereader.documents.shapes import Record, choice, frozen
from resourcereader.model.errors import InputError
from resourcereader_agent.model.objects import AgentPod

log = logging.getLogger(__name__)

CPU_BURST_POLICY, MEMORY_QOS_POLICY = "CPUBurst", "MemoryQOS"
_ANNOTATIONS = {CPU_BURST_POLICY: "koordinator.sh/cpuBurst", MEMORY_QOS_POLICY: "koordinator.sh/memoryQOS"}
_SHAPES = {
    CPU_BURST_POLICY: STRATEGIES[CPU_BURST],
    MEMORY_QOS_POLICY: Record({"policy": choice("default", "none", "auto"), **MEMORY_QOS.fields}),
}

Policy = Mapping[str, Any]


class GreyControl(Protocol):
    def set_up(self) -> None:
        """Called again if it raises. Until it has succeeded, the plugin is neither run nor asked."""

    async def run(self) -> None:
        """Work in the background, if there is any. Started again if it raises."""

    def inject(self, kind: str, pod: AgentPod, policy: dict[str, Any]) -> bool:
        """Sets fields of the policy that the plugins before it left, and says whether it did."""


class PodPolicies:
    def __init__(self, plugins: Mapping[str, GreyControl]) -> None:
        self.plugins = plugins
        self.ready: set[str] = set()
        """The plugins that are set up."""
        self.failures: Counter[str] = Counter()

    def of(self, kind: str, pod: AgentPod) -> Policy | None:
        if (text := pod.annotations.get(_ANNOTATIONS[kind])) is not None:
            return _annotated(kind, pod.key, text)
        policy: Policy | None = None
        for name in filter(self.ready.__contains__, self.plugins) if self.ready else ():
            draft = dict(policy or {})
            try:
                if self.plugins[name].inject(kind, pod, draft):
                    policy = _checked(kind, draft)
            except (Exception, SystemExit) as error:
                if not self.failures[name]:
                    log.warning("the grey-control plugin %s failed for %s: %r", name, pod.key, error)
                self.failures[name] += 1
        return policy


@lru_cache(maxsize=1024)
def _annotated(kind: str, pod_key: str, text: str) -> Policy | None:
    try:
        return _checked(kind, parse_json(text))
    except InputError as error:
        log.warning("pod %s: the annotation %s is ignored: %s", pod_key, _ANNOTATIONS[kind], error)
        return None


def _checked(kind: str, written: object) -> Policy:
    policy: Policy = frozen(_SHAPES[kind].read(written, "", lambda _: None))
    _SHAPES[kind].check(policy)
    return policy
