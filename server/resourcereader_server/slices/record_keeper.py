"""Keeps the record of grants: in memory for one term, and in its ConfigMap for the next."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from http import HTTPStatus

from resourcereader.accounting.ledger import Totals
from resourcereader.apis.liqo.grant_book import GrantBook
from resourcereader.apis.liqo.grant_record import NAME, GrantRecord, records_in
from resourcereader.apis.liqo.objects import Grant
from resourcereader.apis.liqo.terms import PoolTerms
from resourcereader.kube.failures import AccessError, StatusError
from resourcereader.kube.objects.config_maps import config_maps_path
from resourcereader.model.offers import PoolKey
from resourcereader.model.resources import Amounts, add_into
from resourcereader.runtime.manager import Replica

log = logging.getLogger(__name__)


class RecordKeeper:
    """Without the right to its ConfigMap, each term starts as the first did: from `credible_grants`."""

    def __init__(self, replica: Replica, class_name: str) -> None:
        self.record = GrantRecord(class_name, {})
        self._replica = replica
        self._path = config_maps_path(replica.namespace)
        self._saved: Mapping[str, str] = {}
        self._refused = False

    async def load(self) -> bool:
        """Whether there is a record of this class."""
        try:
            stored = await self._replica.api.call("GET", f"{self._path}/{NAME}", needs="get configmaps")
        except (AccessError, StatusError) as error:
            if _may_pass(error):
                raise
            stored = {}
        found = records_in(stored.get("data", {})).get(self.record.class_name)
        self.record = found or GrantRecord(self.record.class_name, {})
        self._saved = found.data() if found else {}
        return found is not None

    def note(self, uid: str, grant: Grant | None) -> None:
        if grant:
            self.record.grants[uid] = grant
        else:
            self.record.grants.pop(uid, None)

    def keep_only(self, uids: Collection[str]) -> None:
        for uid in self.record.grants.keys() - uids:
            self.note(uid, None)

    async def save(self) -> None:
        if (wanted := self.record.data()) == self._saved:
            return
        try:
            await self._write(wanted)
        except (AccessError, StatusError) as error:
            if _may_pass(error):
                raise
            if not self._refused:
                log.warning("the record of grants is kept only in memory: %s", error)
            self._refused = True
        else:
            self._saved, self._refused = wanted, False

    async def _write(self, wanted: Mapping[str, str]) -> None:
        saved, write = self._saved, self._replica.write
        changed = {key: wanted.get(key) for key in {*saved, *wanted} if saved.get(key) != wanted.get(key)}
        try:
            await write("PATCH", f"{self._path}/{NAME}", {"data": changed}, needs="patch configmaps")
        except StatusError as error:
            if error.code != HTTPStatus.NOT_FOUND:
                raise
            await write(
                "POST", self._path, {"metadata": {"name": NAME}, "data": wanted}, needs="create configmaps"
            )


def _may_pass(error: Exception) -> bool:
    busy = (HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
    return isinstance(error, StatusError) and (
        error.code in busy or error.code >= HTTPStatus.INTERNAL_SERVER_ERROR
    )


def credible_grants(book: GrantBook, totals: Mapping[PoolKey, Totals]) -> dict[str, Grant]:
    """With no record yet: the grants, oldest first, that a controller could have made, by UID."""
    credible, taken = {}, defaultdict[str, dict[str, int]](dict)
    for uid, each in book.slices.items():
        if each.grant is None or each.is_impostor:
            continue
        if pool := book.pool_holding(each):
            size, after = _size(pool, totals.get(pool.key)), dict(taken[pool.tag])
            add_into(after, each.grant.amounts)
            too_large = any(after[name] > size.get(name, 0) for name in after.keys() - pool.revocable)
            if too_large or not pool.open_to_peer:
                continue
            taken[pool.tag] = after
        elif book.terms[each.peer].complete:
            continue
        credible[uid] = each.grant
    return credible


def _size(pool: PoolTerms, totals: Totals | None) -> Amounts:
    if totals is None:
        return pool.room
    size: dict[str, int] = {}
    for member in totals.members.values():
        add_into(size, member.node.allocatable)
    return size
