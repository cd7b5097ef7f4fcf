"""Watches namespaces and devices. A role or a cluster without them keeps its offers."""

import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from resourcereader.accounting.device_books import DeviceBooks, device_books
from resourcereader.accounting.ledger import Movement
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.accounting.waiting import changes_placement
from resourcereader.concurrency.recomputation import Recomputation
from resourcereader.concurrency.tasks import in_thread, run_together
from resourcereader.devices.inventory import Inventory
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.objects.devices import CLAIM_TEMPLATES, CLAIMS, DEVICE_CLASSES, DEVICE_SLICES
from resourcereader.kube.objects.namespaces import NAMESPACES
from resourcereader.model.changes import T, bring_up_to
from resourcereader.model.records import PodRecord

log = logging.getLogger(__name__)


class SurroundingsWatch:
    """Devices are counted in a thread, and only while all three of their kinds can be read."""

    def __init__(
        self,
        api: ApiClient,
        monitor: LocalMonitor,
        *,
        pods: Informer[PodRecord],
        required: Sequence[Informer[Any]],
        on_status: Callable[[], None],
        for_fit: bool,
    ) -> None:
        self._api, self._monitor, self._pods = api, monitor, pods
        self._required, self._on_status = required, on_status
        self.counting = Recomputation(self._count)
        self.informers: list[OptionalInformer[Any]] = []
        self._slices, self._classes = self._watch(DEVICE_SLICES), self._watch(DEVICE_CLASSES)
        self._claims = self._watch(CLAIMS)
        self._namespaces = self._watch(NAMESPACES, moves_devices=False) if for_fit else None
        self._templates = self._watch(CLAIM_TEMPLATES, moves_devices=False) if for_fit else None
        self._inventory: Inventory | None = None
        self._holders: dict[str, PodRecord] = {}
        self._has_shared_devices = False
        monitor.on_movement.append(self._note)

    def _watch(self, kind: Kind[T], *, moves_devices: bool = True) -> OptionalInformer[T]:
        def note(*_: object) -> None:
            if moves_devices:
                self.counting.mark_due()

        def note_status() -> None:
            note()
            self._on_status()

        # Liqo has ResourceSlices too.
        name = f"{kind.plural}.resource.k8s.io" if kind.if_missing else kind.plural
        informer = OptionalInformer(
            self._api,
            kind,
            without="",
            required=self._required,
            on_change=note,
            on_status=note_status,
            name=name,
        )
        self.informers.append(informer)
        return informer

    @property
    def is_listed(self) -> bool:
        """One that fails is not waited for."""
        return all(each.synced or each.outage for each in self.informers)

    @property
    def now(self) -> Surroundings:
        return Surroundings(_if_read(self._namespaces), _if_read(self._templates), self._inventory)

    @property
    def lack(self) -> str:
        """What the role is missing, in one sentence."""
        if not (refused := [each.name for each in self.informers if each.is_forbidden]):
            return ""
        has_devices = not any(each.is_forbidden for each in (self._slices, self._classes, self._claims))
        loss = "" if has_devices else "offers have no devices and "
        return f"without the right to list and watch {', '.join(refused)}, {loss}fit may give only a bound"

    async def run(self, *, list_only: bool) -> None:
        await run_together(self.counting.run(), *(each.run(list_only=list_only) for each in self.informers))

    def _note(self, moved: Movement) -> None:
        if self._has_shared_devices and changes_placement(moved.nodes):
            self.counting.mark_due()
        # A claim is allocated just before its pod is bound, and only the pod says whose it is.
        if self._holders and any(new and new.peer and new.identity and not old for old, new in moved.pods):
            self.counting.mark_due()

    async def _count(self) -> None:
        slices, classes, claims = _if_read(self._slices), _if_read(self._classes), _if_read(self._claims)
        self._inventory, books = None if None in (slices, classes, claims) else self._inventory, DeviceBooks()
        if slices is not None and classes is not None and claims is not None:
            copies = list(slices.values()), dict(classes), dict(claims)
            nodes = dict(self._monitor.reports.nodes)

            def work() -> tuple[Inventory, DeviceBooks]:
                return (inventory := Inventory.of(*copies)), device_books(
                    inventory, nodes, self._pods.objects
                )

            self._has_shared_devices = not all(each.node for each in slices.values())
            self._inventory, books = await in_thread(work) if slices else work()
        self._monitor.reports.set_devices(books.on_nodes)
        self._monitor.apply_pods(bring_up_to(self._holders, books.holders))


def _if_read(informer: OptionalInformer[T] | None) -> Mapping[str, T] | None:
    """While the API server is away, the last state stands, as it does for nodes and pods."""
    return informer.objects if informer and informer.synced and not informer.is_forbidden else None
