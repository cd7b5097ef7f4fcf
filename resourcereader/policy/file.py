"""Reads a policy file. Whatever is unclear is refused, since a guess could give capacity away."""

import re
from collections.abc import Callable
from fractions import Fraction
from functools import lru_cache, partial
from pathlib import Path

from resourcereader.accounting.ledger import NodePool
from resourcereader.documents.fields import (
    Fields,
    Inside,
    V,
    as_boolean,
    as_mapping,
    as_name,
    as_text,
    closest,
    list_of,
    mapping_of,
    one_of,
    suggestion,
)
from resourcereader.documents.files import naming_file, read_text
from resourcereader.documents.parse import parse_documents
from resourcereader.model.errors import InputError
from resourcereader.model.offers import check_cluster_id, pool_label
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import STANDARD_RESOURCES, parse_amount
from resourcereader.model.selectors import parse_label_selector, parse_tolerations
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.policy.model import PeerPolicy, Policy, PoolPolicy
from resourcereader.policy.share import parse_share

MAX_POLICY_MIB = 1
MAX_POOLS = 256
MAX_LISTED_PEERS = 1024
MAX_RESOURCES = 256

POLICY_KEYS = ("share", "resources", "divide", "unknownPeers", "pools", "peers", "$schema")
POOL_KEYS = ("name", "prefix", "share", "reserve", "nodeSelector", "tolerations", "fixed", "upstream", "tls")
PEER_KEYS = ("id", "share", "weight", "pools", "max")
TLS_KEYS = ("ca", "cert", "key", "serverName")
_WEIGHT = re.compile(r"[0-9]{1,9}(\.[0-9]{1,3})?")


def read_policy(path: str) -> Policy:
    with naming_file(path):
        documents = parse_documents(read_text(path, max_mib=MAX_POLICY_MIB))
        if not documents:
            raise InputError("is empty, which may mean half saved; write `share: 100` to share everything")
        return _policy(_joined(documents), Path(path).parent)


def _joined(documents: list[object]) -> dict[str, object]:
    joined: dict[str, object] = {}
    for document in map(as_mapping, documents):
        if repeated := joined.keys() & document.keys():
            raise InputError(f"the key {quoted(min(repeated))} is in more than one document")
        joined |= document
    return joined


def _policy(value: object, folder: Path) -> Policy:
    fields = Fields(value, POLICY_KEYS)
    pools = fields.get("pools", list_of(partial(_pool, folder=folder), limit=MAX_POOLS), ())
    _refuse_repeats("pools", [_identities(pool) for pool in pools])
    parse_peer = partial(_peer, pool_handle=_handle_among(Policy(pools=pools).pools_in_force))
    peers = fields.get("peers", list_of(parse_peer, limit=MAX_LISTED_PEERS), ())
    _refuse_repeats("peers", [{f"the id {quoted(cluster_id)}"} for cluster_id, _ in peers])
    return Policy(
        share=fields.get("share", _share, Fraction(1)),
        resources=fields.get("resources", _by_resource(_resource_share), {}),
        divide=fields.get("divide", as_boolean, False),
        deny_unknown=fields.get("unknownPeers", one_of("allow", "deny"), "allow") == "deny",
        pools=pools,
        peers=dict(peers),
    )


def _pool(value: object, *, folder: Path) -> PoolPolicy:
    fields = Fields(value, POOL_KEYS)
    for first, second in (
        ("name", "prefix"),
        ("fixed", "upstream"),
        *((source, key) for source in ("fixed", "upstream") for key in ("nodeSelector", "tolerations")),
    ):
        if first in fields and second in fields:
            raise InputError(f"has both {first} and {second}; keep one")
    if "tls" in fields and "upstream" not in fields:
        raise InputError("has tls but no upstream")
    name, prefix = fields.get("name", _pool_name, ""), fields.get("prefix", _pool_name, "")
    nodes = NodePool(
        name=name,
        prefix=prefix,
        selector=fields.get("nodeSelector", parse_label_selector, ()),
        tolerations=fields.get("tolerations", parse_tolerations, ()),
    )
    return PoolPolicy(
        name=name,
        prefix=prefix,
        share=fields.get("share", _share, None),
        reserve=fields.get("reserve", _quantities, {}),
        nodes=None if "fixed" in fields or "upstream" in fields else nodes,
        fixed=fields.get("fixed", _quantities, None),
        upstream=fields.get("upstream", lambda text: str(Address.parse(as_text(text))), ""),
        tls=fields.get("tls", partial(_tls, folder=folder), None),
    )


def _pool_name(value: object) -> str:
    return "" if value == "" else as_name(value)


def _identities(pool: PoolPolicy) -> set[str]:
    """Of two pools with one name, Liqo would keep the last in silence."""
    names = {f"the upstream {pool.upstream}"} if pool.upstream else set()
    if pool.name or pool.prefix or not pool.upstream:
        names.add(f"the name {quoted(pool_label(pool.name, pool.prefix))}")
    return names


def _refuse_repeats(key: str, identities: list[set[str]]) -> None:
    first_use: dict[str, int] = {}
    for index, names in enumerate(identities):
        for name in names:
            if first_use.setdefault(name, index) != index:
                with Inside(key), Inside(index):
                    raise InputError(f"duplicate: {name} is already used by {key}[{first_use[name]}]")


def _tls(value: object, *, folder: Path) -> Tls:
    fields = Fields(value, TLS_KEYS)
    ca, cert, key = (
        fields.get(name, lambda path: str(folder / as_name(path)), None) for name in ("ca", "cert", "key")
    )
    return Tls(ca=ca, cert=cert, key=key, server_name=fields.get("serverName", as_name, None))


def _handle_among(pools: tuple[PoolPolicy, ...]) -> Callable[[object], str]:
    known = {handle for pool in pools for handle in pool.handles}
    if any(pool.upstream for pool in pools):
        # An upstream's pools are not known until it answers.
        return as_text

    def pool_handle(value: object) -> str:
        if (handle := as_text(value)) not in known:
            hint = suggestion(handle, sorted(known)) if any(known) else ""
            raise InputError(f"there is no pool {quoted(handle)}{hint}")
        return handle

    return pool_handle


def _peer(value: object, *, pool_handle: Callable[[object], str]) -> tuple[str, PeerPolicy]:
    fields = Fields(value, PEER_KEYS)
    allowed = fields.get("pools", list_of(pool_handle, limit=MAX_POOLS), None)
    return fields.require("id", lambda text: check_cluster_id(as_name(text))), PeerPolicy(
        share=fields.get("share", _share, None),
        weight=fields.get("weight", _weight, PeerPolicy.weight),
        pools=None if allowed is None else frozenset(allowed),
        max=fields.get("max", _quantities, {}),
    )


def _weight(value: object) -> int:
    text = as_text(value)
    if not _WEIGHT.fullmatch(text) or not (thousandths := int(Fraction(text) * 1000)):
        raise InputError(f"{quoted(text)} is not a number above 0 with at most three decimals")
    return thousandths


def _share(value: object) -> Fraction:
    return parse_share(as_text(value))


def _resource_share(value: object) -> Fraction | None:
    return Fields(value, ("share",)).get("share", _share, None)


def _quantities(value: object) -> dict[str, Quantity]:
    return _by_resource(lambda amount: parse_amount(as_text(amount)))(value)


def _by_resource(parse: Callable[[object], V]) -> Callable[[object], dict[str, V]]:
    def parse_resources(value: object) -> dict[str, V]:
        parsed = mapping_of(parse, limit=MAX_RESOURCES)(value)
        for name in parsed:
            # A cap on `cpus` would cap nothing, and nobody would notice.
            if "/" not in name and (meant := _standard_resource_like(name)) not in (None, name):
                with Inside(name):
                    raise InputError(f"unknown resource; did you mean {meant!r}?")
        return parsed

    return parse_resources


@lru_cache(maxsize=4096)
def _standard_resource_like(name: str) -> str | None:
    return "memory" if name.lower() == "mem" else closest(name, STANDARD_RESOURCES, cutoff=0.8)
