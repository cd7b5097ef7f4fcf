"""What can be reclaimed: how that is recorded in the cluster, and which pods must then go."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec

from resourcereader.kube.cache.collection import Collection
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import StatusError
from resourcereader.kube.objects import reclaims
from resourcereader.kube.objects.config_maps import config_maps_path
from resourcereader.kube.objects.metadata import Stored
from resourcereader.kube.objects.namespaces import NAMESPACES, Namespace
from resourcereader.kube.objects.nodes_and_pods import NODES
from resourcereader.kube.objects.unbound_pods import request_of
from resourcereader.model.borrowers import is_borrower
from resourcereader.model.errors import InputError
from resourcereader.model.liqo_labels import ORIGIN_LABELS, PEER_LABEL
from resourcereader.model.records import RECLAIMED_LABEL
from resourcereader.model.text import quoted


@dataclass(frozen=True, slots=True, kw_only=True)
class Guest:
    """A pod, and what may show that it is no owner's."""

    key: str
    uid: str
    origins: frozenset[str]
    is_borrower: bool
    is_terminating: bool

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]

    def peers(self, namespaces: Mapping[str, Namespace]) -> frozenset[str]:
        """The namespace decides, since only the provider can write its label."""
        home = namespaces.get(self.namespace)
        return frozenset([home.peer]) if home and not home.is_tenants else self.origins


def _guest(raw: bytes) -> Guest:
    item = msgspec.json.decode(raw)
    metadata = msgspec.convert(item, Stored).metadata
    return Guest(
        key=metadata.key,
        uid=metadata.uid,
        origins=frozenset(filter(None, map(metadata.labels.get, ORIGIN_LABELS))),
        is_borrower=is_borrower(metadata.labels, metadata.annotations, request_of(item["spec"])),
        is_terminating=metadata.deletion_timestamp is not None,
    )


_PODS = Kind(
    path="/api/v1/pods", from_json=_guest, field_selector="status.phase!=Succeeded,status.phase!=Failed"
)


async def _listed(api: ApiClient, kind: Kind[Any]) -> dict[str, Any]:
    found: list[Any] = []
    await Collection(api, kind, patient=True).list(None, found.append)
    return {each.key: each for each in found}


async def _peers_namespaces(api: ApiClient) -> dict[str, Namespace]:
    return await _listed(api, replace(NAMESPACES, label_selector=PEER_LABEL))


@dataclass(frozen=True)
class NodeTarget:
    name: str

    def __str__(self) -> str:
        return f"node {self.name}"

    async def is_recorded(self, api: ApiClient) -> bool:
        try:
            node = await api.call("GET", f"{NODES.path}/{self.name}", needs="get nodes")
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            raise InputError(f"there is no node {quoted(self.name)}") from None
        return RECLAIMED_LABEL in (node["metadata"].get("labels") or {})

    async def record(self, api: ApiClient, *, is_reclaimed: bool) -> None:
        patch = {"metadata": {"labels": {RECLAIMED_LABEL: "true" if is_reclaimed else None}}}
        await api.call("PATCH", f"{NODES.path}/{self.name}", patch, needs="patch nodes")

    async def guests(self, api: ApiClient) -> list[Guest]:
        namespaces = await _peers_namespaces(api)
        pods = await _listed(
            api, replace(_PODS, field_selector=f"{_PODS.field_selector},spec.nodeName={self.name}")
        )
        return [pod for pod in pods.values() if pod.is_borrower or pod.peers(namespaces)]


@dataclass(frozen=True)
class PeerTarget:
    name: str

    def __str__(self) -> str:
        return f"peer {self.name}"

    async def is_recorded(self, api: ApiClient) -> bool:
        return self.name in reclaims.reclaimed_in(await _listed(api, reclaims.RECLAIMS))

    async def record(self, api: ApiClient, *, is_reclaimed: bool) -> None:
        path = config_maps_path(reclaims.NAMESPACE)
        try:
            await api.call(
                "POST", path, {"metadata": {"name": reclaims.NAME}}, needs="create configmaps in kube-system"
            )
        except StatusError as error:
            if error.code != HTTPStatus.CONFLICT:
                raise
        since = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ") if is_reclaimed else None
        await api.call(
            "PATCH",
            f"{path}/{reclaims.NAME}",
            {"data": {self.name: since}},
            needs="patch configmaps in kube-system",
        )

    async def guests(self, api: ApiClient) -> list[Guest]:
        namespaces = await _peers_namespaces(api)
        homes = [name for name, each in namespaces.items() if each.peer == self.name and not each.is_tenants]
        kinds = [replace(_PODS, label_selector=f"{label}={self.name}") for label in ORIGIN_LABELS]
        kinds += [replace(_PODS, path=f"{NAMESPACES.path}/{name}/pods") for name in homes]
        pods = {key: pod for kind in kinds for key, pod in (await _listed(api, kind)).items()}
        return [pod for pod in pods.values() if self.name in pod.peers(namespaces)]


Target = NodeTarget | PeerTarget
