"""Each key's last good text, kept in a ConfigMap of our own so that it outlives the process."""

from collections.abc import Callable, Mapping

from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.objects.config_maps import config_map_kind, config_maps_path
from resourcereader.runtime.manager import Replica

NAME = "resourcereader-slo-last-good"
_FORMAT = "1"


class LastGood:
    """The record in format 1: `format`, `source-uid`, and each key's text."""

    def __init__(
        self, replica: Replica, on_change: Callable[[], None], on_status: Callable[[], None]
    ) -> None:
        self._replica = replica
        self.informer = Informer(
            replica.api,
            config_map_kind(replica.namespace, NAME),
            on_change=lambda _: on_change(),
            on_status=on_status,
            name="configmaps/last-good",
        )

    def texts(self, source_uid: str) -> Mapping[str, str]:
        """Nothing if the record is of another ConfigMap, since nodes may have moved on without it."""
        stored = self._stored() or {}
        return stored if _header(source_uid).items() <= stored.items() else {}

    async def save(self, source_uid: str, texts: Mapping[str, str]) -> None:
        wanted, stored = {**_header(source_uid), **texts}, self._stored()
        path = config_maps_path(self._replica.namespace)
        if stored is None:
            body = {"metadata": {"name": NAME}, "data": wanted}
            await self._replica.write("POST", path, body, needs="create configmaps")
        elif stored != wanted:
            # Every key, since the cache may not show our own last write yet.
            patch = {"data": dict.fromkeys(stored) | wanted}
            await self._replica.write("PATCH", f"{path}/{NAME}", patch, needs="patch configmaps")

    def _stored(self) -> Mapping[str, str] | None:
        return next((each.data for each in self.informer.objects.values()), None)


def _header(source_uid: str) -> dict[str, str]:
    return {"format": _FORMAT, "source-uid": source_uid}
