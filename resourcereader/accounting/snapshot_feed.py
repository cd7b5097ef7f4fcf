"""Feeds a local monitor from a snapshot."""

from typing import NamedTuple

from resourcereader.accounting.device_books import DeviceBooks, device_books
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.neighbours import Neighbours
from resourcereader.accounting.node_account import NodeAccount, accounts_of
from resourcereader.accounting.snapshot_file import Snapshot, read_snapshot
from resourcereader.accounting.surroundings import Surroundings
from resourcereader.accounting.waiting import Waiting
from resourcereader.concurrency.tasks import in_thread, running
from resourcereader.devices.inventory import Inventory
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.objects.unbound_pods import UnboundPod
from resourcereader.model.changes import Change, bring_up_to
from resourcereader.model.errors import InputError
from resourcereader.model.records import NodeRecord, PodRecord


class _Prepared(NamedTuple):
    nodes: list[Change[NodeRecord]]
    pods: list[Change[PodRecord]]
    accounts: dict[str, NodeAccount]
    neighbours: Neighbours
    devices: DeviceBooks
    inventory: Inventory | None


class SnapshotFeed:
    """Feeds a local monitor from a file, or from standard input for `-`, and follows the file's changes."""

    def __init__(self, monitor: LocalMonitor, path: str) -> None:
        self.file = WatchedFile(path, read_snapshot)
        self._monitor = monitor
        self.waiting = Waiting(monitor)
        self._nodes: dict[str, NodeRecord] = {}
        self.pods: dict[str, PodRecord] = {}
        self.surroundings = Surroundings()
        self._holders: dict[str, PodRecord] = {}
        self._unbound: dict[str, UnboundPod] = {}

    async def run(self) -> None:
        async with running(self.waiting.run()):
            await self._apply(await self.file.load())
            await self.file.follow(self._apply)

    async def _apply(self, snapshot: Snapshot) -> None:
        if self._nodes and not snapshot.nodes:
            raise InputError(f"{self.file.path}: has lost all its nodes, which would withdraw every offer")

        new = await in_thread(lambda: self._prepare(snapshot))
        # With no pause between them, so that no read sees a mixture.
        self.pods, self._monitor.neighbours = snapshot.pods, new.neighbours
        # A kind of which the file has nothing was probably not asked for.
        self.surroundings = Surroundings(
            snapshot.namespaces or None, snapshot.templates or None, new.inventory
        )
        self._monitor.replace_pods(new.accounts, new.pods)
        self._monitor.reports.set_devices(new.devices.on_nodes)
        self._monitor.apply_nodes(new.nodes)
        self.waiting.apply_nodes(new.nodes)
        self.waiting.apply_pods(bring_up_to(self._unbound, snapshot.unbound.values()))
        if self._monitor.unknown_because:
            await self.waiting.settled()
        self._monitor.set_unknown(None)

    def _prepare(self, snapshot: Snapshot) -> _Prepared:
        self._monitor.matcher.prepare(snapshot.nodes.values())
        pods = snapshot.pods.values()
        inventory = Inventory.of(snapshot.slices.values(), snapshot.classes, snapshot.claims)
        devices = device_books(inventory, snapshot.nodes, snapshot.pods)
        moved = bring_up_to(dict(self.pods), pods) if self._nodes else []
        return _Prepared(
            nodes=bring_up_to(self._nodes, snapshot.nodes.values()),
            pods=moved + bring_up_to(self._holders, devices.holders),
            accounts=accounts_of([*pods, *devices.holders]),
            neighbours=Neighbours(pods),
            devices=devices,
            inventory=inventory if snapshot.slices and snapshot.classes else None,
        )
