"""Reads a policy file. Whatever is unclear is refused, since a guess could give capacity away."""

from pathlib import Path

from msgspec.structs import replace

from resourcereader.documents.files import naming_file, read_text
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import Inside, suggestion
from resourcereader.documents.typed.reader import Dialect, read
from resourcereader.documents.typed.schema import schema_of
from resourcereader.documents.typed.values import as_mapping
from resourcereader.model.errors import InputError
from resourcereader.model.offers import pool_label
from resourcereader.model.text import quoted
from resourcereader.net.tls import Tls
from resourcereader.policy.model import Policy, PoolPolicy
from resourcereader.policy.wrapping import unwrapped

MAX_POLICY_MIB = 1
# A key with no value may be a file that is half saved.
_DIALECT = Dialect(null_is_absent=False)


def read_policy(path: str) -> Policy:
    with naming_file(path):
        policy = parse_policy(read_text(path, max_mib=MAX_POLICY_MIB))
    return replace(policy, pools=tuple(_anchored(pool, Path(path).parent) for pool in policy.pools))


def parse_policy(text: str) -> Policy:
    if not (documents := parse_documents(text)):
        raise InputError("is empty, which may mean half saved; write `share: 100` to share everything")
    place, written = unwrapped(documents)
    with Inside(*place):
        policy = read(Policy, _joined(written), _DIALECT)
        _refuse_repeats("pools", [_identities(pool) for pool in policy.pools])
        _refuse_unknown_pools(policy)
        _refuse_repeats("peers", [{f"the id {quoted(peer.id)}"} for peer in policy.peers])
    return policy


def policy_schema() -> dict[str, object]:
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "resourcereader policy",
        "description": "For editors and CI. `resourcereader check` also applies rules that span keys.",
        **schema_of(Policy),
    }


def _joined(documents: list[object]) -> dict[str, object]:
    joined: dict[str, object] = {}
    for document in map(as_mapping, documents):
        if repeated := joined.keys() & document.keys():
            raise InputError(f"the key {quoted(min(repeated))} is in more than one document")
        joined |= document
    return joined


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
                with Inside(key, index):
                    raise InputError(f"duplicate: {name} is already used by {key}[{first_use[name]}]")


def _refuse_unknown_pools(policy: Policy) -> None:
    if any(pool.upstream for pool in policy.pools):
        # An upstream's pools are not known until it answers.
        return
    known = {handle for pool in policy.pools_in_force for handle in pool.handles}
    for index, peer in enumerate(policy.peers):
        for position, handle in enumerate(peer.pools or ()):
            if handle not in known:
                hint = suggestion(handle, sorted(known)) if any(known) else ""
                with Inside("peers", index, "pools", position):
                    raise InputError(f"there is no pool {quoted(handle)}{hint}")


def _anchored(pool: PoolPolicy, folder: Path) -> PoolPolicy:
    """With its TLS files found from the policy's folder."""
    if (tls := pool.tls) is None:
        return pool
    ca, cert, key = (path and str(folder / path) for path in (tls.ca, tls.cert, tls.key))
    return replace(pool, tls=Tls(ca=ca, cert=cert, key=key, server_name=tls.server_name))
