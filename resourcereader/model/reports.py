"""What an agent tells the servers, and the terms that both sides must agree on."""

from dataclasses import dataclass

from resourcereader.model.resources import BATCH_CPU, BATCH_MEMORY

AGENT_LABEL = "resourcereader.io/agent"
"""Set to `true` by an agent on a node whose batch figures it owns."""
SILENT_LABEL = "resourcereader.io/agent-silent"
"""Set by a server that does not hear from a node's agent. An agent that is alive removes it at once."""
TOKEN_AUDIENCE = "resourcereader"
HEARTBEAT_SECONDS = 10
LAPSE_SECONDS = 30


@dataclass(frozen=True, slots=True, kw_only=True)
class Report:
    node: str
    made_at: int = 0
    """Nanoseconds since the epoch."""
    millicores: int
    memory_bytes: int
    under_pressure: bool = False

    @property
    def figures(self) -> dict[str, int]:
        return {BATCH_CPU: self.millicores, BATCH_MEMORY: self.memory_bytes}
