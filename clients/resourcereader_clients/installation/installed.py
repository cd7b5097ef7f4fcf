"""The chart's objects in a cluster, as far as the user may see them."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from http import HTTPStatus
from typing import Any

from resourcereader.apis.liqo.objects import SLICES
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.collection import list_all
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.cache.optional import OptionalInformer
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader.model.changes import T
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader_clients.installation.objects import NOTICES, OURS, OurPod, Workload, our_pods, workloads

USUAL_NAMESPACE = "resourcereader"
POLICY_MAP = "resourcereader-policy"
_POLL_SECONDS = 0.02


class Installation:
    """Where nothing is installed, its caches are empty."""

    def __init__(self, api: ApiClient, namespace: str) -> None:
        self.api, self.namespace = api, namespace
        self.informers: list[OptionalInformer[Any]] = []
        self._deployments = self._watch(workloads("deployments", namespace, labels=OURS), "our Deployments")
        self._daemon_sets = self._watch(workloads("daemonsets", namespace, labels=OURS), "our DaemonSet")
        self._policy = self._watch(config_map_kind(namespace, POLICY_MAP), "the installed policy")
        self.pods = self._watch(our_pods(namespace), "our pods")
        self.slices = self._watch(SLICES, "Liqo's ResourceSlices")
        self.notices = self._watch(NOTICES, "the agents' Events")

    def _watch(self, kind: Kind[T], name: str) -> OptionalInformer[T]:
        informer = OptionalInformer(
            self.api, kind, without=name, name=name, required=(), warns_late=True, on_change=lambda _: None
        )
        self.informers.append(informer)
        return informer

    @property
    def parts(self) -> dict[str, Workload]:
        """By component."""
        found = (*self._deployments.objects.values(), *self._daemon_sets.objects.values())
        return {each.component: each for each in found}

    @property
    def sees_parts(self) -> bool:
        return self._deployments.synced and self._daemon_sets.synced and self.pods.synced

    @property
    def policy_text(self) -> str | None:
        return next((each.data.get("policy.yaml", "") for each in self._policy.objects.values()), None)

    @property
    def hidden(self) -> dict[str, str]:
        """What the user may not read, with the API server's refusal."""
        return {each.name: each.outage.cause for each in self.informers if each.is_forbidden and each.outage}

    def pods_of(self, component: str) -> list[OurPod]:
        """Oldest first."""
        found = (each for each in self.pods.objects.values() if each.component == component)
        return sorted(found, key=lambda each: (each.created, each.name))

    async def get(self, path: str, needs: str) -> Any:
        """None if there is no such object."""
        try:
            return await self.api.call("GET", path, needs=needs)
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            return None

    async def until_read(self, timeout: float) -> None:
        while unread := [each for each in self.informers if not (each.synced or each.is_absent)]:
            for each in unread:
                if each.outage and each.is_out_for(timeout):
                    raise UnavailableError(each.outage.cause)
            await asyncio.sleep(_POLL_SECONDS)


@asynccontextmanager
async def open_installation(
    location: ClusterLocation, namespace: str | None, *, timeout: float, list_only: bool
) -> AsyncIterator[Installation]:
    async with ApiClient(Credentials(location)) as api:
        installation = Installation(api, namespace or await _find_namespace(api))
        async with running(*(each.run(list_only=list_only) for each in installation.informers)):
            await installation.until_read(timeout)
            yield installation


async def _find_namespace(api: ApiClient) -> str:
    """By workloads alone, since Liqo lets a peer make pods and ConfigMaps with any name and labels."""
    found: set[str] = set()
    for plural in ("deployments", "daemonsets"):
        with suppress(AccessError):
            found |= {each.namespace for each in await list_all(api, workloads(plural, labels=OURS))}
    if len(found) > 1 and USUAL_NAMESPACE not in found:
        raise InputError(f"resourcereader is in the namespaces {', '.join(sorted(found))}; give --namespace")
    return found.pop() if len(found) == 1 else USUAL_NAMESPACE
