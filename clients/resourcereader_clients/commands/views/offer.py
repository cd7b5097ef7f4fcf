"""An offer as data and as a table."""

from collections.abc import Sequence

from rich.table import Table

from resourcereader.advice.difference import Excess, OfferChange
from resourcereader.model.offers import Offer, pool_label
from resourcereader.model.quantity import Quantity
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.output import by_resource, new_table, quantity_texts, readable


def offer_data(offer: Offer) -> dict[str, object]:
    return {
        "pools": [
            {
                "name": pool.name,
                "prefix": pool.prefix,
                "resources": quantity_texts(pool.resources),
            }
            for pool in offer.pools
        ]
    }


def offer_table(offer: Offer, previous: Offer | None = None) -> Table:
    """With a previous offer, a further column shows what moved."""
    table = new_table(
        "POOL", "RESOURCE", "OFFER", *(["CHANGE"] if previous else []), figures=2 if previous else 1
    )
    before = {pool.key: pool.resources for pool in previous.pools} if previous else {}
    for pool in offer.pools:
        for name, quantity in by_resource(pool.resources):
            cells = [printable(pool_label(*pool.key)), printable(name), readable(name, quantity)]
            if previous:
                cells.append(change_text(name, before.get(pool.key, {}).get(name, Quantity(0)), quantity))
            table.add_row(*cells)
    return table


def change_text(resource: str, old: Quantity, new: Quantity) -> str:
    if new == old:
        return ""
    return ("+" if new > old else "") + readable(resource, Quantity(new.nanos - old.nanos))


def peer_label(cluster_id: str) -> str:
    return cluster_id or "(any other)"


def changes_table(moved: Sequence[OfferChange]) -> Table:
    table = new_table("PEER", "POOL", "RESOURCE", "OLD", "NEW", "CHANGE", figures=3)
    for peer, pool, name, old, new in moved:
        names = map(printable, (peer_label(peer), pool_label(*pool), name))
        table.add_row(*names, readable(name, old), readable(name, new), change_text(name, old, new))
    return table


def excess_text(excess: Excess) -> str:
    peer, pool, name, amount = excess
    where = f"more than the new policy gives it in {pool_label(*pool)}" if pool else "outside all pools"
    return f"{peer} would hold {readable(name, amount)} ({name}) {where}"
