"""State by cluster id, bounded, since any caller can make ids up."""

from collections import OrderedDict
from typing import Generic, TypeVar

V = TypeVar("V")

MAX_PEERS = 2048


class RecentPeers(Generic[V]):
    """Drops the id that was unused for longest. Going through all of them does not count as use."""

    def __init__(self) -> None:
        self._values: OrderedDict[str, V] = OrderedDict()

    def __len__(self) -> int:
        return len(self._values)

    def __contains__(self, cluster_id: str) -> bool:
        return cluster_id in self._values

    def get(self, cluster_id: str) -> V | None:
        if (value := self._values.get(cluster_id)) is not None:
            self._values.move_to_end(cluster_id)
        return value

    def put(self, cluster_id: str, value: V) -> V:
        self._values[cluster_id] = value
        self._values.move_to_end(cluster_id)
        if len(self._values) > MAX_PEERS:
            self._values.popitem(last=False)
        return value

    def discard(self, cluster_id: str) -> None:
        self._values.pop(cluster_id, None)

    def values(self) -> list[V]:
        return list(self._values.values())
