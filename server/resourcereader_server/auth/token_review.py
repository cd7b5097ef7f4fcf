"""Finds out which node an agent's token speaks for."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from resourcereader.kube.client.api import ApiClient
from resourcereader.model.errors import RefusedError
from resourcereader.model.reports import TOKEN_AUDIENCE

DEFAULT_AGENT_ACCOUNT = "resourcereader-agent"

_PATH = "/apis/authentication.k8s.io/v1/tokenreviews"
NODE_NAME_KEY = "authentication.kubernetes.io/node-name"
_NODE_UID_KEY = "authentication.kubernetes.io/node-uid"
# After a restart every agent arrives at once, and the API server should not feel that.
_REVIEWS_AT_ONCE = 8
REVIEWS_PER_SECOND = 300


@dataclass(frozen=True, slots=True)
class BoundNode:
    name: str
    uid: str


class TokenReviewer:
    """Asks the API server, a few tokens at a time, and admits only the listed service accounts."""

    def __init__(self, api: ApiClient | None, accounts: Collection[str]) -> None:
        self._api = api
        self._accounts = accounts
        self.waiting = 0
        self._turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def node_of(self, token: str) -> BoundNode:
        if self._api is None:
            message = "tokens cannot be checked without a cluster; for a trial, serve with --insecure-publish"
            raise RefusedError(message, "FAILED_PRECONDITION")
        if not token:
            raise RefusedError("publishing needs a service account token (--token-file)", "UNAUTHENTICATED")
        status = await self._review(self._api, token)
        if not status.get("authenticated") or TOKEN_AUDIENCE not in status.get("audiences", ()):
            raise RefusedError(f"the token is not valid for the audience {TOKEN_AUDIENCE}", "UNAUTHENTICATED")

        # Any pod can ask for a token with any audience, a peer's pod included. So the account matters.
        namespace = await self._api.namespace()
        qualified = (account if "/" in account else f"{namespace}/{account}" for account in self._accounts)
        user = status.get("user", {})
        if user.get("username") not in {
            f"system:serviceaccount:{each.replace('/', ':')}" for each in qualified
        }:
            raise RefusedError(
                f"{user.get('username')} is not listed with --agent-account", "PERMISSION_DENIED"
            )
        name, uid = (
            next(iter(user.get("extra", {}).get(key, ())), "") for key in (NODE_NAME_KEY, _NODE_UID_KEY)
        )
        if not name:
            raise RefusedError("the token is not bound to a node, or to a pod on one", "PERMISSION_DENIED")
        return BoundNode(name, uid)

    async def _review(self, api: ApiClient, token: str) -> Any:
        self.waiting += 1
        try:
            await self._turns.acquire()
        finally:
            self.waiting -= 1
        loop = asyncio.get_running_loop()
        turn_ends = loop.time() + _REVIEWS_AT_ONCE / REVIEWS_PER_SECOND
        try:
            review = {"spec": {"token": token, "audiences": [TOKEN_AUDIENCE]}}
            return (await api.call("POST", _PATH, review, needs="create tokenreviews")).get("status", {})
        finally:
            loop.call_at(turn_ends, self._turns.release)
