"""The agent's own strategies."""

from resourcereader_agent.qos.context import Factory
from resourcereader_agent.qos.strategies.batch_limits import BatchLimits
from resourcereader_agent.qos.strategies.cpu_burst import CpuBurst
from resourcereader_agent.qos.strategies.cpu_evict import CpuEvict
from resourcereader_agent.qos.strategies.cpu_priority import CpuPriority
from resourcereader_agent.qos.strategies.cpu_suppress import CpuSuppress
from resourcereader_agent.qos.strategies.host_applications import HostApplications
from resourcereader_agent.qos.strategies.memory_evict import MemoryEvict
from resourcereader_agent.qos.strategies.memory_qos import MemoryQos
from resourcereader_agent.qos.strategies.out_of_scope import OutOfScope
from resourcereader_agent.qos.strategies.resctrl import Resctrl
from resourcereader_agent.qos.strategies.system_config import SystemConfig


def built_in_factories() -> dict[str, Factory]:
    return {
        strategy.name: strategy
        for strategy in (
            CpuSuppress,
            CpuEvict,
            MemoryEvict,
            CpuPriority,
            BatchLimits,
            CpuBurst,
            MemoryQos,
            Resctrl,
            SystemConfig,
            HostApplications,
            OutOfScope,
        )
    }
