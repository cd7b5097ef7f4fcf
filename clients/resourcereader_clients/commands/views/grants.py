"""The ResourceSlices of one class, and what they leave for a peer."""

from collections.abc import Iterator
from typing import NamedTuple

from rich.console import RenderableType
from rich.text import Text

from resourcereader.apis.liqo.grant_book import GrantBook
from resourcereader.apis.liqo.objects import SLICES
from resourcereader.apis.liqo.terms import PoolTerms, terms_of
from resourcereader.kube.cache.collection import list_once
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.offers import pool_label
from resourcereader.model.resources import Amounts, quantities_of, quantity_of
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.output import by_resource, new_table, quantity_texts, readable
from resourcereader_clients.readers.assembly import Chain


class Grants(NamedTuple):
    book: GrantBook
    peer: str

    def figures(self, pool: PoolTerms) -> dict[str, Amounts]:
        return {
            "offer": pool.offer,
            "granted": self.book.granted_to(self.peer, pool),
            "reservedByOthers": self.book.reserved_by_others(self.peer, pool),
            "available": self.book.available(self.peer, pool),
        }


async def read_grants(chain: Chain, cluster: ClusterLocation, class_name: str, peer: str) -> Grants:
    slices, sharing = await list_once(cluster, SLICES), chain.reader.sharing
    peers = {peer, *(each.peer for each in slices if each.class_name == class_name)}
    terms = {each: terms_of(await chain.pools.read(each), sharing, each) for each in peers}
    return Grants(GrantBook(class_name, slices, terms), peer)


def grants_data(grants: Grants) -> dict[str, object]:
    slices = [
        {
            "name": each.key,
            "peer": each.peer,
            "state": each.condition.get("status", "Pending"),
            "message": each.condition.get("message", ""),
            "holds": quantity_texts(quantities_of(each.grant.amounts if each.grant else {})),
        }
        for each in grants.book.slices.values()
    ]
    pools = [
        {"name": pool.key[0], "prefix": pool.key[1]}
        | {title: quantity_texts(quantities_of(amounts)) for title, amounts in grants.figures(pool).items()}
        for pool in grants.book.terms[grants.peer].pools
    ]
    return {"slices": slices, "pools": pools}


def grants_parts(grants: Grants) -> Iterator[RenderableType]:
    slices = new_table("SLICE", "PEER", "STATE", "HOLDS", "MESSAGE", figures=0)
    for each in grants.book.slices.values():
        amounts = by_resource(quantities_of(each.grant.amounts if each.grant else {}))
        holds = ", ".join(f"{name} {quantity}" for name, quantity in amounts)
        state, message = each.condition.get("status", "Pending"), each.condition.get("message", "")
        slices.add_row(*map(printable, (each.key, each.peer, state, holds, message)))
    left = new_table("POOL", "RESOURCE", "OFFER", "GRANTED", "RESERVED BY OTHERS", "AVAILABLE", figures=4)
    for pool in grants.book.terms[grants.peer].pools:
        columns = grants.figures(pool).values()
        for name, _ in by_resource(pool.offer):
            shown = (readable(name, quantity_of(name, column.get(name, 0))) for column in columns)
            left.add_row(printable(pool_label(*pool.key)), printable(name), *shown)
    yield from (Text("Grants", style="bold underline"), "", slices, "", left)
