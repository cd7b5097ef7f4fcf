"""Evicts a target's guests until none is left, as `kubectl drain` does."""

import asyncio
from collections.abc import Callable
from http import HTTPStatus

from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.model.errors import UnavailableError
from resourcereader_clients.reclaim.targets import Guest, Target

_ROUND_SECONDS = 1
_RETRY_SECONDS = 5
_EVICTIONS_AT_ONCE = 8


class Drain:
    def __init__(
        self,
        api: ApiClient,
        target: Target,
        say: Callable[[str], None],
        *,
        dry_run: bool,
        grace_seconds: int | None,
    ) -> None:
        self.left: list[Guest] = []
        self.evicted: set[str] = set()
        """By UID, as are the next."""
        self.refusals: dict[str, str] = {}
        self._waits = False
        self._retry_at: dict[str, float] = {}
        self._api, self._target, self._say = api, target, say
        self._dry_run, self._grace_seconds = dry_run, grace_seconds
        self._turns = asyncio.Semaphore(_EVICTIONS_AT_ONCE)
        self._clock = asyncio.get_running_loop().time

    async def once(self) -> None:
        self.left = sorted(await self._target.guests(self._api), key=lambda pod: pod.key)
        due = (
            pod
            for pod in self.left
            if not pod.is_terminating and self._retry_at.get(pod.uid, 0) <= self._clock()
        )
        await asyncio.gather(*map(self._evict, due))

    async def until_empty(self, seconds: float) -> None:
        """Returns when the time is up, too. 0 is no limit."""
        ends, self._waits = self._clock() + seconds, True
        await self.once()
        while self.left and not (seconds and self._clock() >= ends):
            await asyncio.sleep(_ROUND_SECONDS)
            try:
                await self.once()
            except UnavailableError as error:
                self._say(f"trying again: {error}")

    def obstacle(self, pod: Guest) -> str:
        if pod.is_terminating or pod.uid in self.evicted:
            return "it is still terminating"
        return self.refusals.get(pod.uid, "it has just arrived")

    async def _evict(self, pod: Guest) -> None:
        namespace, _, name = pod.key.partition("/")
        options = {"preconditions": {"uid": pod.uid}, "gracePeriodSeconds": self._grace_seconds}
        eviction = {
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": name, "namespace": namespace},
            "deleteOptions": options | ({"dryRun": ["All"]} if self._dry_run else {}),
        }
        try:
            async with self._turns:
                path = f"/api/v1/namespaces/{namespace}/pods/{name}/eviction"
                await self._api.call("POST", path, eviction, needs="create pods/eviction")
        except (AccessError, UnavailableError) as error:
            if not (isinstance(error, StatusError) and error.code == HTTPStatus.NOT_FOUND):
                self._refused(pod, str(error))
            return
        self.evicted.add(pod.uid)
        self.refusals.pop(pod.uid, None)
        self._say(f"{'would evict' if self._dry_run else 'evicted'} {pod.key}")

    def _refused(self, pod: Guest, why: str) -> None:
        self._retry_at[pod.uid] = self._clock() + _RETRY_SECONDS
        if self._waits and self.refusals.get(pod.uid) != why:
            self._say(f"cannot evict {pod.key} now: {why}")
        self.refusals[pod.uid] = why
