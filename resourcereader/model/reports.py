"""What an agent tells the servers, and the terms that both sides must agree on."""

from collections.abc import Mapping
from dataclasses import dataclass

from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY

OPT_IN_LABEL, VOLCANOS_OPT_IN_LABEL = "resourcereader.io/lend", "volcano.sh/oversubscription"
TRUE = ("1", "t", "T", "true", "True", "TRUE")
"""As Go reads a label."""
AGENT_LABEL = "resourcereader.io/agent"
"""Set to `true` by an agent on a node whose batch figures it owns."""
SILENT_LABEL = "resourcereader.io/agent-silent"
"""Set by a server that does not hear from a node's agent. An agent that is alive removes it at once."""
EVICTING_TAINT = "volcano.sh/offline-job-evicting"
TOKEN_AUDIENCE = "resourcereader"
HEARTBEAT_SECONDS = 10
LAPSE_SECONDS = 30
MAX_REASON_LENGTH = 300
LENDING, WITHDRAWN, BLIND, PASSIVE = "Lending", "Withdrawn", "Blind", "Passive"
SILENT = "Silent"
"""Nothing is heard from the agent. One that is stopped says so in its last report."""


def has_opted_in(node_labels: Mapping[str, str]) -> bool:
    """Where a node has both labels, ours decides."""
    return node_labels.get(OPT_IN_LABEL, node_labels.get(VOLCANOS_OPT_IN_LABEL)) in TRUE


def expects_agent(node_labels: Mapping[str, str]) -> bool:
    return node_labels.get(AGENT_LABEL) == "true" or has_opted_in(node_labels)


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    node: str
    made_at: int = 0
    """Nanoseconds since the epoch."""
    millicores: int
    memory_bytes: int
    under_pressure: bool = False
    state: str = ""
    """Empty from an older agent."""
    reason: str = ""

    @property
    def shown_state(self) -> str:
        return WITHDRAWN if self.under_pressure else self.state or LENDING

    @property
    def figures(self) -> dict[str, int]:
        return {BATCH_CPU: self.millicores, BATCH_MEMORY: self.memory_bytes}
