"""Caps what borrowers may read from and write to a disk."""

from collections.abc import Iterator, Mapping

from resourcereader.apis.nodeslo.classes import Block, BlockIo
from resourcereader.model.text import quoted
from resourcereader_agent.executor import table
from resourcereader_agent.executor.updates import Owner, Update
from resourcereader_agent.host.disks import disks_of_group, disks_of_path
from resourcereader_agent.qos.built_in import BuiltIn

FEATURE = "block I/O QoS"
# The kernel refuses less on cgroup v2, and takes more than this for no limit.
_LEAST = 2
_MOST = {
    table.READ_IOPS: 2**32 - 2,
    table.WRITE_IOPS: 2**32 - 2,
    table.READ_BPS: 2**62,
    table.WRITE_BPS: 2**62,
}


class DiskLimits(BuiltIn):
    """A limit is for all borrowers together, so that a peer gains nothing by starting more pods."""

    name = "BlkIOReconcile"

    @property
    def enabled(self) -> bool:
        return self._qos.disks is not None

    async def run(self) -> None:
        places = list(self._places())
        updates = []
        for (disk, file), limit in self._limits().items():
            for owner, folder in places:
                share = min(max(limit // len(places), _LEAST), _MOST[file])
                reason = "its share of the borrowers' limit"
                updates.append(Update(owner, file, table.on_disk(folder, disk), share, reason))
        # Systemd resets a cgroup's limits together, and the executor looks at all once it finds one reset.
        firsts = {each.folder for each in updates[: 1 if len(places) > 1 else None]}
        self._writer.reconcile(updates, direct=firsts)

    def _limits(self) -> Mapping[tuple[str, str], int]:
        """By disk and file. Of two blocks on one disk, the lower holds."""
        limits: dict[tuple[str, str], int] = {}
        for block in self._qos.disks or ():
            wanted = block.io_cfg or BlockIo()
            by_file = {
                table.READ_BPS: wanted.read_bps,
                table.WRITE_BPS: wanted.write_bps,
                table.READ_IOPS: wanted.read_iops,
                table.WRITE_IOPS: wanted.write_iops,
            }
            for disk in self._disks(block):
                limits |= {
                    (disk, file): min(limit, limits.get((disk, file), limit))
                    for file, limit in by_file.items()
                    if limit
                }
        if not self._qos.disks:
            self._context.report_unsupported(FEATURE, "blkioQOS is enabled, and names no blocks")
        return limits

    def _disks(self, block: Block) -> list[str]:
        root, kind = self._context.host.root, block.type or "device"
        find = {"device": disks_of_path, "volumegroup": disks_of_group}.get(kind)
        if not (disks := find(root, block.name) if find else []):
            why = f"the node has no such {kind}" if find else "name the volume's device instead"
            why += "; links are not followed" * block.name.startswith("/dev/disk/")
            self._context.report_unsupported(f"{FEATURE} for {quoted(block.name)}", why)
        return disks

    def _places(self) -> Iterator[tuple[Owner, str]]:
        """The fewest cgroups that hold borrowers alone. On v1 a limit does not reach the cgroups below."""
        if group := self._group_of_borrowers():
            yield Owner("group", "besteffort"), group
        for pod, found in self._placed_pods():
            if not pod.is_borrower or (group and pod.qos_class == "BestEffort"):
                continue
            if self._context.files.cgroups.is_v2 or not found.containers:
                yield Owner.of(pod), found.folder
            else:
                yield from ((Owner.of(pod, name), folder) for name, folder in found.containers.items())
