"""Offers to and from Liqo's messages."""

from resourcereader.model.offers import Offer, Pool
from resourcereader.model.quantity import Quantity
from resourcereader.wire.resource_reader_pb2 import PoolResourceList

SERVICE = "resource_reader"


def offer_to_wire(offer: Offer) -> PoolResourceList:
    message = PoolResourceList()
    for pool in offer.pools:
        resources = message.resource_lists.add(pool_name=pool.name, pool_prefix=pool.prefix).resources
        for name, quantity in pool.resources.items():
            resources[name].string = str(quantity)
    return message


def offer_from_wire(message: PoolResourceList) -> Offer:
    """A quantity without its string is 0, as it is to Kubernetes."""
    pools = (
        Pool(
            name=pool.pool_name,
            prefix=pool.pool_prefix,
            resources={
                name: Quantity.parse(_text(pool.resources[name].string)) for name in sorted(pool.resources)
            },
        )
        for pool in message.resource_lists
    )
    return Offer(tuple(pools), cacheable=False)


def _text(string: str | bytes) -> str:
    """A proto2 string that is not UTF-8 arrives as bytes."""
    return (string.decode(errors="replace") if isinstance(string, bytes) else string) or "0"
