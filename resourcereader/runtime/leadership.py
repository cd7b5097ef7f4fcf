"""Leader election on a Lease, by client-go's rules. The Lease is also watched, so a loss is seen at once."""

import asyncio
import logging
import math
import secrets
import socket
from collections.abc import AsyncIterator, Callable, Coroutine, Sequence
from contextlib import asynccontextmanager, suppress
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

import msgspec
from msgspec import Struct

from resourcereader.concurrency.log_once import LogOnce
from resourcereader.concurrency.tasks import running
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError
from resourcereader.kube.objects.metadata import Stored
from resourcereader.model.changes import Change
from resourcereader.model.errors import ResourceReaderError, UnavailableError

log = logging.getLogger(__name__)

DEFAULT_LEASE_SECONDS = 15
# The last third of a lease is the margin for clock drift and for writes that are under way.
_TRUSTED_PART = 2 / 3
_RETRY_PART = 2 / 15
_RELEASE_SECONDS = 2
_ELIGIBLE_POLL_SECONDS = 0.05

Lead = Callable[[], Coroutine[Any, Any, object]]


class _LeaseSpec(Struct, frozen=True, rename="camel"):
    holder_identity: str = ""
    lease_duration_seconds: int = DEFAULT_LEASE_SECONDS
    lease_transitions: int = 0


class Lease(Stored, frozen=True):
    spec: _LeaseSpec = _LeaseSpec()

    @property
    def key(self) -> str:
        return self.metadata.key

    @property
    def uid(self) -> str:
        return self.metadata.uid


class Leadership:
    """Another replica's lease runs out by our own clock, counted from when we saw it change."""

    def __init__(
        self, api: ApiClient, *, namespace: str, name: str, seconds: int = DEFAULT_LEASE_SECONDS
    ) -> None:
        self.identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self._api = api
        self._name = name
        self._seconds = seconds
        self._path = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        kind = Kind(
            path=self._path,
            from_json=msgspec.json.Decoder(Lease).decode,
            field_selector=f"metadata.name={name}",
        )
        self._changed = asyncio.Event()
        self.informer = Informer(api, kind, on_change=self._observe, on_status=self._changed.set)
        self._clock = asyncio.get_running_loop().time
        self._lease: Lease | None = None
        self._free_at = self._trusted_until = -math.inf
        self._has_led = False
        self._warn = LogOnce(log)

    @property
    def leading(self) -> bool:
        return self._clock() < self._trusted_until

    def require(self) -> None:
        """To call before each write. A process that was frozen may run a writer before it runs any timer."""
        if not self.leading:
            raise UnavailableError("this replica no longer holds the lease")

    @asynccontextmanager
    async def standing(self, lead: Lead, *, eligible: Callable[[], bool]) -> AsyncIterator[None]:
        """Runs `lead` afresh in each term, and cancels it when the term ends. The caller runs `informer`."""
        async with running(self._serve_terms(lead, eligible)):
            yield
        if self.leading:
            self._trusted_until = -math.inf
            with suppress(ResourceReaderError, TimeoutError):
                # Unlike the version, the holder survives a renewal whose reply was never read.
                async with asyncio.timeout(_RELEASE_SECONDS):
                    path = f"{self._path}/{self._name}"
                    self._lease = _lease(await self._api.call("GET", path, needs="get leases"))
                    if self._lease.spec.holder_identity == self.identity:
                        await self._write({"holderIdentity": None})

    async def _serve_terms(self, lead: Lead, eligible: Callable[[], bool]) -> None:
        period = self._seconds * _RETRY_PART
        while True:
            while not (self.informer.synced and eligible()):
                await self._pause(_ELIGIBLE_POLL_SECONDS)
            while not (self._clock() >= self._free_at and await self._claim()):
                remaining = self._free_at - self._clock()
                await self._pause(remaining if remaining > 0 else period)
            log.info("leading, as %s", self.identity)
            self._has_led = True
            async with running(lead()):
                while self.leading:
                    await self._pause(min(period, self._trusted_until - self._clock()))
                    if self.leading:
                        await self._claim()
            log.warning("lost the lease %s; standing by", self._name)

    async def _pause(self, seconds: float) -> None:
        self._changed.clear()
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._changed.wait()

    async def _claim(self) -> bool:
        now, renewing = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"), self.leading
        spec = {"holderIdentity": self.identity, "leaseDurationSeconds": self._seconds, "renewTime": now}
        if not renewing:
            spec |= {
                "acquireTime": now,
                "leaseTransitions": self._lease.spec.lease_transitions + 1 if self._lease else 0,
            }
        until = self._clock() + self._seconds * _TRUSTED_PART
        try:
            async with asyncio.timeout_at(self._trusted_until if renewing else until):
                lease = await self._write(spec)
        except (UnavailableError, AccessError, TimeoutError) as error:
            no_namespace = self._lease is None and getattr(error, "code", None) == HTTPStatus.NOT_FOUND
            # After an outage, an API server refuses for a moment, until it has loaded its RBAC rules.
            is_start = not (self._has_led or self.informer.failures)
            if is_start and (no_namespace or isinstance(error, AccessError)):
                raise UnavailableError(f"cannot write the lease {self._name}: {error}") from None
            # A conflict only means that another replica was quicker.
            if getattr(error, "code", None) != HTTPStatus.CONFLICT:
                cause = str(error) or "the API server did not answer in time"
                self._warn(f"cannot write the lease {self._name}: {cause}; trying again")
            return False
        if self._clock() < self._free_at:
            # While the reply was on its way, the watch showed a later holder.
            return False
        self._lease, self._trusted_until = lease, until
        self._warn.over()
        return True

    async def _write(self, spec: dict[str, Any]) -> Lease:
        if self._lease is None:
            body = {"metadata": {"name": self._name}, "spec": spec}
            return _lease(await self._api.call("POST", self._path, body, needs="create leases"))
        body = {"metadata": {"resourceVersion": self._lease.metadata.resource_version}, "spec": spec}
        return _lease(await self._api.call("PATCH", f"{self._path}/{self._name}", body, needs="patch leases"))

    def _observe(self, changes: Sequence[Change[Lease]]) -> None:
        self._lease = lease = changes[-1][1]
        if lease is not None and lease.spec.holder_identity == self.identity:
            self._free_at = -math.inf
            return
        # Deleting the Lease frees nothing early, since its holder may not have heard of it.
        if lease is not None:
            self._free_at = (
                self._clock() + lease.spec.lease_duration_seconds if lease.spec.holder_identity else -math.inf
            )
        self._trusted_until = -math.inf
        self._changed.set()


def _lease(reply: object) -> Lease:
    return msgspec.convert(reply, Lease)
