"""Which failures of a list or a watch are tried again, and after how long."""

import asyncio
from collections.abc import Awaitable, Callable

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception

from resourcereader.concurrency.backoff import BACKOFF
from resourcereader.kube.failures import AccessError, MissingKindError, StatusError
from resourcereader.model.errors import UnavailableError

MAX_RETRY_AFTER_SECONDS = 300
# An API server that has just started refuses for a moment, until it has loaded its RBAC rules.
_ACCESS_PATIENCE_SECONDS = 2


class Retries:
    """Goes on for ever, except that a lack of rights or of the kind is raised if no watch ever began."""

    def __init__(self, access_patience: float = _ACCESS_PATIENCE_SECONDS) -> None:
        self.has_watched = False
        self._access_patience = access_patience
        self._first_refused_at: float | None = None

    async def until_done(self, step: Callable[[], Awaitable[None]]) -> None:
        await AsyncRetrying(retry=retry_if_exception(self._may_retry), wait=_pause)(step)

    def _may_retry(self, error: BaseException) -> bool:
        if isinstance(error, MissingKindError):
            return self.has_watched
        if not isinstance(error, AccessError):
            return isinstance(error, UnavailableError)
        now = asyncio.get_running_loop().time()
        if self._first_refused_at is None:
            self._first_refused_at = now
        return self.has_watched or now < self._first_refused_at + self._access_patience


def _pause(state: RetryCallState) -> float:
    error = state.outcome.exception() if state.outcome else None
    asked = error.retry_after if isinstance(error, StatusError) else 0
    return min(max(asked, 0), MAX_RETRY_AFTER_SECONDS) + BACKOFF(state)
