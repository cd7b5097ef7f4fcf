"""An informer for a kind that a process can do without."""

import asyncio
import logging
import random
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.cache.kind import Kind
from resourcereader.kube.cache.retries import Retries
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.failures import AccessError, MissingKindError
from resourcereader.model.changes import T

log = logging.getLogger(__name__)

LOOK_AGAIN_SECONDS = 10


class OptionalInformer(Informer[T]):
    """Stays empty, and keeps looking, while its kind is not installed or may not be read."""

    def __init__(
        self,
        api: ApiClient,
        kind: Kind[T],
        *,
        without: str,
        required: Sequence[Informer[Any]],
        warns_late: bool = False,
        **options: Any,
    ) -> None:
        """`without` says what is lost, unless the caller will. Where nothing can be read, `required` say so.

        With `warns_late` it is said at the second look, which a one-off command does not wait for.
        """
        super().__init__(
            api, replace(kind, if_missing=kind.if_missing or f"{kind.plural} are not served"), **options
        )
        self._without, self._required = without, required
        self._gave_up = False
        self.is_refused = False
        """Whether its outage is one that it will go on without."""
        self._looks_until_warning = 1 + warns_late
        # That the others are read shows that the API server has loaded its rules.
        self._retries = Retries(access_patience=0)

    @property
    def is_absent(self) -> bool:
        return self._gave_up and not self.synced

    @property
    def is_forbidden(self) -> bool:
        return self.outage is not None and self.outage.is_of_access

    async def run(self, *, list_only: bool = False) -> None:
        while True:
            try:
                return await super().run(list_only=list_only)
            except (AccessError, MissingKindError) as error:
                self.is_refused = True
                if isinstance(error, MissingKindError) or all(each.synced for each in self._required):
                    self._go_without(error)
            await asyncio.sleep(LOOK_AGAIN_SECONDS * random.uniform(0.5, 1) if self._gave_up else 0.5)

    def _go_without(self, error: Exception) -> None:
        self._looks_until_warning -= 1
        if self._looks_until_warning == 0 and self._without:
            level = logging.INFO if isinstance(error, MissingKindError) else logging.WARNING
            log.log(level, "going on without %s: %s", self._without, error)
        if not self._gave_up:
            self._gave_up = True
            self._on_status()
