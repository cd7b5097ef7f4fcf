"""What the agent's own strategies have in common."""

from collections.abc import Callable, Iterator, Sequence
from typing import ClassVar

from resourcereader_agent.config.flags import QosOptions
from resourcereader_agent.config.qos_settings import QosSettings
from resourcereader_agent.executor.updates import Update
from resourcereader_agent.host.places import PodCgroups
from resourcereader_agent.model.objects import AgentPod
from resourcereader_agent.qos.context import StrategyContext

_PLAN_SECONDS = 15


class BuiltIn:
    """A strategy that the settings steer. Its name is its key in the journal, and must not change."""

    name: ClassVar[str]

    def __init__(self, _: QosOptions, context: StrategyContext) -> None:
        self._context = context
        self._writer = context.writer(self.name)
        self._borrowers_folders: set[str] = set()
        self._plans: dict[str, tuple[object, float, list[Update]]] = {}

    @property
    def interval(self) -> float:
        return self._qos.reconcile_seconds

    def set_up(self) -> None:
        pass

    @property
    def _qos(self) -> QosSettings:
        return self._context.settings.qos

    def _placed_pods(self) -> Iterator[tuple[AgentPod, PodCgroups]]:
        for pod in self._context.pods.values():
            if cgroups := self._context.cgroups_of(pod):
                yield pod, cgroups

    def _group_of_borrowers(self) -> str | None:
        """The `besteffort` cgroup of a v2 node, while it has borrowers and no owner."""
        cgroups, pods = self._context.files.cgroups, self._context.pods.values()
        inside = [pod.is_borrower for pod in pods if pod.qos_class == "BestEffort"]
        return cgroups.group_folder("BestEffort") if cgroups.is_v2 and inside and all(inside) else None

    def _reconcile(self, updates: Sequence[Update], *, seize: bool = False) -> None:
        """Looks at borrowers' and groups' files in every round, as systemd and the kubelet reset them."""
        groups = {each.folder for each in updates if each.owner.kind == "group"}
        self._writer.reconcile(updates, direct=self._borrowers_folders | groups, seize=seize)

    def _planned(
        self, plan: Callable[[AgentPod, PodCgroups], Iterator[Update]], inputs: Callable[[AgentPod], object]
    ) -> list[Update]:
        """Every pod's updates. A pod's are planned again if it, the node, the settings or `inputs` change."""
        now, shared, plans = self._context.clock(), (self._context.settings, self._context.node), {}
        self._borrowers_folders = set()
        for pod, cgroups in self._placed_pods():
            if pod.is_borrower:
                self._borrowers_folders.update((cgroups.folder, *cgroups.containers.values()))
            key, kept = (pod, cgroups, shared, inputs(pod)), self._plans.get(pod.uid)
            fresh = kept and kept[0] == key and now < kept[1]
            plans[pod.uid] = kept if kept and fresh else (key, now + _PLAN_SECONDS, list(plan(pod, cgroups)))
        self._plans = plans
        return [update for _, _, updates in plans.values() for update in updates]
