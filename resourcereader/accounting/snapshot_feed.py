"""Feeds a local monitor from a snapshot."""

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.node_account import NodeAccount, accounts_of
from resourcereader.accounting.snapshot_file import Snapshot, read_snapshot
from resourcereader.accounting.waiting import Waiting
from resourcereader.concurrency.tasks import in_thread, running
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.objects.unbound_pods import UnboundPod
from resourcereader.model.changes import Change, bring_up_to
from resourcereader.model.errors import InputError
from resourcereader.model.records import NodeRecord, PodRecord

_Prepared = tuple[list[Change[NodeRecord]], list[Change[PodRecord]], dict[str, NodeAccount]]


class SnapshotFeed:
    """Feeds a local monitor from a file, or from standard input for `-`, and follows the file's changes."""

    def __init__(self, monitor: LocalMonitor, path: str) -> None:
        self.file = WatchedFile(path, read_snapshot)
        self._monitor = monitor
        self.waiting = Waiting(monitor)
        self._nodes: dict[str, NodeRecord] = {}
        self.pods: dict[str, PodRecord] = {}
        self._unbound: dict[str, UnboundPod] = {}

    async def run(self) -> None:
        async with running(self.waiting.run()):
            await self._apply(await self.file.load())
            await self.file.follow(self._apply)

    async def _apply(self, snapshot: Snapshot) -> None:
        if self._nodes and not snapshot.nodes:
            raise InputError(f"{self.file.path}: has lost all its nodes, which would withdraw every offer")

        def prepare() -> _Prepared:
            self._monitor.matcher.prepare(snapshot.nodes.values())
            pods = snapshot.pods.values()
            moved_pods = bring_up_to(dict(self.pods), pods) if self._nodes else []
            return bring_up_to(self._nodes, snapshot.nodes.values()), moved_pods, accounts_of(pods)

        changes, pod_changes, accounts = await in_thread(prepare)
        self.pods = dict(snapshot.pods)
        # With no pause between them, so that no read sees a mixture.
        self._monitor.replace_pods(accounts, pod_changes)
        self._monitor.apply_nodes(changes)
        self.waiting.apply_nodes(changes)
        self.waiting.apply_pods(bring_up_to(self._unbound, snapshot.unbound.values()))
        if self._monitor.unknown_because:
            await self.waiting.settled()
        self._monitor.set_unknown(None)
