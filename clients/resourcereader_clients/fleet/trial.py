"""What another policy would do, worked out on a copy so that the chain goes on undisturbed."""

from msgspec.structs import replace

from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.advice.difference import Excess, OfferChange, Standing, compared
from resourcereader.concurrency.tasks import in_thread
from resourcereader.model.errors import UnavailableError
from resourcereader.model.offers import ALL_CLUSTERS
from resourcereader.policy.model import Policy, PoolPolicy
from resourcereader.policy.scaler import Scaler
from resourcereader_clients.readers.assembly import Chain
from resourcereader_clients.readers.pool_set import PoolSet


def without_upstreams(policy: Policy) -> Policy:
    """Each becomes an empty pool. Its address and its certificates are meant for a server in the cluster."""
    pools = (
        PoolPolicy(name=pool.name or pool.prefix or pool.upstream, fixed={}) if pool.upstream else pool
        for pool in policy.pools
    )
    return replace(policy, pools=tuple(pools))


async def try_policy(chain: Chain, old: Policy, new: Policy) -> tuple[list[OfferChange], list[Excess]]:
    if chain.monitor.unknown_because:
        raise UnavailableError(chain.monitor.unknown_because)
    accounts = {name: each.copy() for name, each in chain.monitor.accounts.items()}
    holders = sorted({peer for each in accounts.values() for peer in each.held_by_peer})
    peers = dict.fromkeys([*(peer.id for each in (old, new) for peer in each.peers), *holders, ALL_CLUSTERS])
    copy = LocalMonitor()

    def fill() -> None:
        copy.regroup(())
        copy.replace_pods(accounts)
        copy.apply_nodes([(None, each.node) for each in accounts.values() if each.node])
        copy.set_unknown(None)

    async def under(policy: Policy) -> dict[str, Standing]:
        pools = PoolSet(copy, max_staleness=0)
        await in_thread(lambda: copy.regroup(policy.node_pools))
        pools.apply(policy)
        scaler = Scaler(pools)
        scaler.apply(policy)
        scaler.set_reclaimed(chain.reader.sharing.reclaimed)
        if chain.feed:
            copy.set_waiting(await chain.feed.waiting.asked_of(copy))
        unscaled = {peer: (await pools.read(peer)).pools for peer in peers}
        return await in_thread(
            lambda: {peer: Standing.of(unscaled[peer], scaler.sharing, peer) for peer in peers}
        )

    await in_thread(fill)
    return compared(await under(without_upstreams(old)), await under(without_upstreams(new)))
