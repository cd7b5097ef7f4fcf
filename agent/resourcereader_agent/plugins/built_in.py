"""The agent's own strategies."""

from resourcereader_agent.qos.context import Factory
from resourcereader_agent.qos.cpu.burst import CpuBurst
from resourcereader_agent.qos.cpu.evict import CpuEvict
from resourcereader_agent.qos.cpu.priority import CpuPriority
from resourcereader_agent.qos.cpu.suppress import CpuSuppress
from resourcereader_agent.qos.io.disk_limits import DiskLimits
from resourcereader_agent.qos.io.network_shares import NetworkShares
from resourcereader_agent.qos.limits.batch_limits import BatchLimits
from resourcereader_agent.qos.memory.evict import MemoryEvict
from resourcereader_agent.qos.memory.protection import MemoryProtection
from resourcereader_agent.qos.out_of_scope import OutOfScope
from resourcereader_agent.qos.owner_stalls import OwnerStalls
from resourcereader_agent.qos.system.host_applications import HostApplications
from resourcereader_agent.qos.system.kernel_settings import SystemConfig
from resourcereader_agent.qos.system.resctrl import Resctrl


def built_in_factories() -> dict[str, Factory]:
    return {
        strategy.name: strategy
        for strategy in (
            CpuSuppress,
            CpuEvict,
            MemoryEvict,
            CpuPriority,
            OwnerStalls,
            BatchLimits,
            CpuBurst,
            MemoryProtection,
            Resctrl,
            SystemConfig,
            HostApplications,
            DiskLimits,
            NetworkShares,
            OutOfScope,
        )
    }
