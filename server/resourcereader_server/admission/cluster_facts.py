"""What the webhook knows of the cluster: its namespaces, peers' grants, and who is reclaimed."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from http import HTTPStatus
from typing import Any

from resourcereader.apis.liqo import grant_record
from resourcereader.apis.liqo.objects import LIQOS_CLASSES, SLICES, Slice
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import StatusError
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader.kube.objects.namespaces import NAMESPACES, Namespace, namespace_of
from resourcereader.kube.objects.reclaims import RECLAIMS, reclaimed_in
from resourcereader.model.errors import InputError

log = logging.getLogger(__name__)


class ClusterFacts:
    """A class with no record, as before its controller has run this release, is believed by its status."""

    def __init__(self, api: ApiClient, own_namespace: str, class_name: str | None) -> None:
        self._api, self._class_name = api, class_name
        self.known = asyncio.Event()
        """Set once each kind has been read, or found absent."""
        shared: dict[str, Any] = {"on_change": self._forget, "on_status": self._note_status}
        self._namespaces = Informer(api, NAMESPACES, **shared)
        shared["required"] = [self._namespaces]
        # The consumer could take the labels off a slice whose grant Liqo goes on honouring.
        every_slice = replace(SLICES, label_selector="")
        self._slices = OptionalInformer(api, every_slice, without="ResourceSlices", **shared)
        record = config_map_kind(own_namespace, grant_record.NAME)
        self._stored = OptionalInformer(api, record, without="the record of grants", **shared)
        self._reclaims = OptionalInformer(
            api, RECLAIMS, without="the record of reclaimed peers", name="reclaims", **shared
        )
        self.informers: Sequence[Informer[Any]] = (
            self._namespaces,
            self._slices,
            self._stored,
            self._reclaims,
        )
        self._records: Mapping[str, grant_record.GrantRecord] = {}
        self._by_peer: Mapping[str, Sequence[Slice]] | None = None

    async def namespace(self, name: str, *, expect_labels: bool) -> Namespace:
        """The API server may send a pod before the watch has brought its namespace, or the new label."""
        cached = self._namespaces.objects.get(name)
        if cached and (cached.peer or cached.capacity or not expect_labels):
            return cached
        try:
            return namespace_of(
                await self._api.call("GET", f"{NAMESPACES.path}/{name}", needs="get namespaces")
            )
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            return Namespace(name)

    def is_reclaimed(self, peer: str) -> bool:
        return peer in reclaimed_in(self._reclaims.objects)

    def slices_of(self, peer: str) -> Sequence[Slice]:
        if self._by_peer is None:
            self._by_peer = self._believed()
        return self._by_peer.get(peer, ())

    def _believed(self) -> Mapping[str, Sequence[Slice]]:
        try:
            self._records = grant_record.records_in(
                next((each.data for each in self._stored.objects.values()), {})
            )
        except InputError as error:
            log.error("%s. The last good record stays in force.", error)
        by_peer = defaultdict(list)
        for each in self._slices.objects.values():
            is_ours, record = self._is_ours(each.class_name), self._records.get(each.class_name)
            if (is_ours or each.bears_our_grant) and not each.checked_against(
                self._namespaces.objects
            ).is_impostor:
                # One that was moved out of our class must not leave its peer free to use every open pool.
                unrecorded = each if is_ours else replace(each, grant=None)
                by_peer[each.peer].append(record.believed(each) if record else unrecorded)
        return by_peer

    def _is_ours(self, class_name: str) -> bool:
        if self._class_name:
            return class_name == self._class_name
        # Or a consumer could make a class up, and write its grant itself.
        return class_name in self._records if self._records else class_name not in LIQOS_CLASSES

    def _forget(self, _: object) -> None:
        self._by_peer = None

    def _note_status(self) -> None:
        if all(each.synced or each.is_absent for each in self.informers):
            self.known.set()
