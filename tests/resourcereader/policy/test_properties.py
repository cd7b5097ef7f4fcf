import asyncio
from fractions import Fraction

from hypothesis import assume, given, settings
from hypothesis import strategies as st

from resourcereader import Quantity
from resourcereader.accounting.monitor import LocalMonitor
from resourcereader.advice.advisor import Advisor
from resourcereader.model.records import PodRecord
from resourcereader.model.resources import quantities_of
from resourcereader.policy.division import divide
from resourcereader.policy.model import PeerPolicy, Policy, PoolPolicy, ResourcePolicy
from resourcereader.policy.scaler import Scaler
from tests.support.offer_cases import BATCH_CPU
from tests.support.strategies import NODE_NAMES, PEERS, POD_NAMES, amounts, node_records, pod_records, rarely

ZERO = Quantity(0)
shares = st.sampled_from([Fraction(percent, 100) for percent in (100, 90, 50, 33, 0)])
clusters = st.tuples(st.tuples(*map(node_records, NODE_NAMES)), st.tuples(*map(pod_records, POD_NAMES)))
peer_policies = st.builds(
    PeerPolicy,
    id=st.sampled_from(PEERS),
    share=st.none() | shares,
    weight=st.integers(1, 5000),
    pools=rarely.map(lambda out: () if out else None),
    max=st.just({}) | amounts(0, 60).map(quantities_of),
)


def policies(divided):
    pool = st.builds(
        PoolPolicy,
        share=st.none() | shares,
        reserve=amounts(0, 20).map(quantities_of),
    )
    return st.builds(
        Policy,
        share=shares,
        resources=st.dictionaries(st.just("memory"), shares.map(ResourcePolicy)),
        divide=divided,
        unknown_peers=rarely.map(lambda deny: "deny" if deny else "allow"),
        pools=st.tuples(pool),
        peers=st.lists(peer_policies, min_size=2, unique_by=lambda peer: peer.id).map(tuple),
    )


class Setup:
    def __init__(self, cluster, policy):
        self.monitor = LocalMonitor()
        self.monitor.apply_nodes([(None, node) for node in cluster[0]])
        self.monitor.apply_pods([(None, pod) for pod in cluster[1]])
        self.monitor.set_unknown(None)
        self.scaler = Scaler(self.monitor)
        self.scaler.apply(policy)

    def offer(self, peer):
        return asyncio.run(self.scaler.read(peer)).pools[0].resources

    def unscaled(self, peer):
        return asyncio.run(self.monitor.read(peer)).pools[0]


@given(clusters, policies(st.booleans()))
def test_no_offer_is_negative_or_above_free_plus_own(cluster, policy):
    setup = Setup(cluster, policy)
    for peer in PEERS:
        available = setup.unscaled(peer).resources
        assert all(ZERO <= amount <= available.get(name, ZERO) for name, amount in setup.offer(peer).items())


@settings(max_examples=2 * settings().max_examples)
@given(clusters, policies(st.just(False)), st.sampled_from(NODE_NAMES), amounts(1, 15))
def test_a_peers_own_pod_starting_never_lowers_its_offer_unless_it_takes_a_last_slot(
    cluster, policy, node, request
):
    slots = next(each.allocatable["pods"] for each in cluster[0] if each.key == node)
    assume(slots - sum(pod.node == node for pod in cluster[1]) != 1)
    setup = Setup(cluster, policy)
    before = setup.offer("rome")
    setup.monitor.apply_pods([(None, PodRecord("new", "", node, "rome", request | {"pods": 1}))])
    after = setup.offer("rome")
    assert all(after[name] >= amount for name, amount in before.items() if name != BATCH_CPU)


@settings(max_examples=2 * settings().max_examples)
@given(clusters, policies(st.just(True)))
def test_divided_parts_beyond_own_never_add_up_past_free(cluster, policy):
    setup = Setup(cluster, policy)
    offers = {peer: (setup.offer(peer), setup.unscaled(peer).own) for peer in (*PEERS, "stranger")}
    for name, free in setup.unscaled("").resources.items():
        assert (
            sum(max(0, offer[name].nanos - own.get(name, ZERO).nanos) for offer, own in offers.values())
            <= free.nanos
        )


@settings(max_examples=5 * settings().max_examples)
@given(
    st.integers(0, 100),
    st.lists(st.tuples(st.integers(0, 100), st.integers(1, 5)), min_size=2, max_size=5),
    st.data(),
)
def test_using_its_part_changes_nobodys_part_and_nothing_free_is_stranded(free, peers, data):
    own = {index: held * 1000 for index, (held, _) in enumerate(peers)}
    fractions = {
        index: Fraction(weight, sum(each for _, each in peers)) for index, (_, weight) in enumerate(peers)
    }
    parts = divide(free * 1000, own, 0, fractions)
    # Each part loses less than two to rounding.
    assert 0 <= free * 1000 - sum(max(0, parts[peer] - own[peer]) for peer in own) <= 2 * len(own)
    used = data.draw(st.integers(0, max(0, parts[0] - own[0])))
    assert divide(free * 1000 - used, own | {0: own[0] + used}, 0, fractions) == parts


@settings(max_examples=2 * settings().max_examples)
@given(clusters, policies(st.booleans()), st.sampled_from([*PEERS, "stranger"]))
def test_the_lines_of_an_explanation_add_up_to_the_offer(cluster, policy, peer):
    setup = Setup(cluster, policy)
    (pool,) = asyncio.run(
        Advisor(setup.monitor, setup.monitor, setup.scaler).explain(peer, nodes=False)
    ).pools
    totals = {name: Quantity(sum(line.amount.nanos for line in lines)) for name, lines in pool.lines.items()}
    assert totals == pool.offer == setup.offer(peer)
