"""Feeds a local monitor from a snapshot."""

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.accounting.node_account import NodeAccount, accounts_of
from resourcereader.accounting.snapshot_file import Snapshot, read_snapshot
from resourcereader.concurrency.tasks import in_thread
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.model.changes import Change, bring_up_to
from resourcereader.model.errors import InputError
from resourcereader.model.records import NodeRecord


class SnapshotFeed:
    """Feeds a local monitor from a file, or from standard input for `-`, and follows the file's changes."""

    def __init__(self, monitor: LocalMonitor, path: str) -> None:
        self.file = WatchedFile(path, read_snapshot)
        self._monitor = monitor
        self._nodes: dict[str, NodeRecord] = {}

    async def run(self) -> None:
        await self._apply(await self.file.load())
        await self.file.follow(self._apply)

    async def _apply(self, snapshot: Snapshot) -> None:
        if self._nodes and not snapshot.nodes:
            raise InputError(f"{self.file.path}: has lost all its nodes, which would withdraw every offer")

        def prepare() -> tuple[list[Change[NodeRecord]], dict[str, NodeAccount]]:
            self._monitor.matcher.prepare(snapshot.nodes.values())
            return bring_up_to(self._nodes, snapshot.nodes.values()), accounts_of(snapshot.pods.values())

        changes, accounts = await in_thread(prepare)
        # With no pause between them, so that no read sees a mixture.
        self._monitor.replace_pods(accounts)
        self._monitor.apply_nodes(changes)
        self._monitor.set_unknown(None)
