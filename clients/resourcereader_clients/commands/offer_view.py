"""An offer as data and as a table."""

from rich.table import Table

from resourcereader.quantity import Quantity
from resourcereader.reader import Offer, Pool
from resourcereader.text import printable
from resourcereader_clients.commands.output import new_table, readable, resource_order


def offer_data(offer: Offer) -> dict[str, object]:
    return {
        "pools": [
            {
                "name": pool.name,
                "prefix": pool.prefix,
                "resources": {name: str(it) for name, it in _sorted(pool)},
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
        for name, quantity in _sorted(pool):
            cells = [pool_label(pool.name, pool.prefix), printable(name), readable(name, quantity)]
            if previous:
                cells.append(_change(name, before.get(pool.key, {}).get(name, Quantity(0)), quantity))
            table.add_row(*cells)
    return table


def pool_label(name: str, prefix: str) -> str:
    return printable(name or (f"{prefix}-*" if prefix else "(default)"))


def _change(resource: str, old: Quantity, new: Quantity) -> str:
    if new == old:
        return ""
    return ("+" if new > old else "") + readable(resource, Quantity(new.nanos - old.nanos))


def _sorted(pool: Pool) -> list[tuple[str, Quantity]]:
    return sorted(pool.resources.items(), key=lambda item: resource_order(item[0]))
