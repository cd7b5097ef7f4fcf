"""What a strategy asks of the executor."""

from typing import Literal, NamedTuple

from resourcereader_agent.executor.formats import Value
from resourcereader_agent.model.objects import AgentPod


class Owner(NamedTuple):
    """Whose file it is."""

    kind: Literal["node", "group", "pod", "container"]
    name: str = ""

    @classmethod
    def of(cls, pod: AgentPod, container: str = "") -> "Owner":
        return cls("container", f"{pod.key}/{container}") if container else cls("pod", pod.key)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}".rstrip()


NODE = Owner("node")


class Update(NamedTuple):
    owner: Owner
    file: str
    """A cgroup file goes by its v1 name, and takes its v1 value."""
    folder: str
    value: Value
    reason: str
