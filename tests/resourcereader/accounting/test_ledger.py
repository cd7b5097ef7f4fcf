from collections import Counter

from hypothesis import given, settings
from hypothesis import strategies as st

from resourcereader.accounting import ledger, node_rules
from resourcereader.accounting.ledger import Ledger, NodePool
from resourcereader.accounting.node_table import NodeTable
from resourcereader.model.changes import changes_between
from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.selectors import Requirement, Toleration
from tests.support.offer_cases import BATCH_CPU
from tests.support.strategies import PEERS, events, rarely


def count_from_scratch(nodes, pods, tolerant):
    """The rules again, in the plainest way, sharing no code with the ledger."""
    free, own, named = Counter(), {peer: Counter() for peer in PEERS}, set()
    for node in nodes:
        if node.virtual:
            continue
        named |= node.allocatable.keys()
        here = [pod for pod in pods if pod.node == node.key]
        held = sum((Counter(pod.held) for pod in here), Counter())
        limit = Counter(node.allocatable)
        limit[BATCH_CPU] = max(0, limit[BATCH_CPU] - max(0, limit["cpu"] - held["cpu"]))
        if node.ready and not node.cordoned and (tolerant or not node.taints) and len(here) < limit["pods"]:
            free += limit - held
        for peer in PEERS:
            theirs = sum((Counter(pod.held) for pod in here if pod.peer == peer), Counter())
            theirs[BATCH_CPU] = min(theirs[BATCH_CPU], limit[BATCH_CPU])
            own[peer] += theirs
    return dict(free), {peer: dict(amounts) for peer, amounts in own.items() if amounts}, named


def figures(book):
    return [
        (dict(pool.free), {peer: dict(own) for peer, own in pool.own.items()}, set(pool.named))
        for pool in book.totals
    ]


def columns(table):
    return table.names, table.unusable, table.taints, table.label("zone"), table.left("cpu")


def in_zone(zone):
    return (Requirement("zone", "In", frozenset([zone])),)


# Each way to group nodes, and for each of its pools whether it takes a zone and tolerates the taint.
GROUPINGS = [
    ([NodePool()], [({"x", "y", None}, False)]),
    (
        [NodePool(selector=in_zone("x"), tolerations=(Toleration("k", None, ""),)), NodePool()],
        [({"x"}, True), ({"y", None}, False)],
    ),
    ([NodePool(selector=in_zone("y"))], [({"y"}, False)]),
]


@settings(max_examples=2 * settings().max_examples)
@given(events, st.data())
def test_any_order_of_events_equals_a_count_from_scratch(batches, data):
    book, stores, (_, rules) = Ledger(), {"node": {}, "pod": {}}, GROUPINGS[0]
    for kind, batch in batches:
        if data.draw(rarely):
            pools, rules = data.draw(st.sampled_from(GROUPINGS))
            book.regroup(pools)
        store, changes = stores[kind], []
        for key, new in batch:
            changes += changes_between(store.pop(key, None), new)
            store.update({key: new} if new else {})
        before = figures(book)
        moved = (book.apply_nodes if kind == "node" else book.apply_pods)(changes)

        for index, (old, new, (zones, tolerant)) in enumerate(zip(before, figures(book), rules, strict=True)):
            nodes = [node for node in stores["node"].values() if node.labels.get("zone") in zones]
            assert new == count_from_scratch(nodes, stores["pod"].values(), tolerant)
            kept, fresh = book.totals[index].table(), NodeTable(book.totals[index].members)
            assert columns(kept) == columns(fresh)
            assert index in moved.pools or new == old
            assert moved.everyone or new[::2] == old[::2]
            assert all(peer in moved.peers or new[1].get(peer) == old[1].get(peer) for peer in PEERS)

    book.apply_nodes([(node, None) for node in stores["node"].values()])
    book.apply_pods([(pod, None) for pod in stores["pod"].values()])
    assert figures(book) == [({}, {}, set())] * len(rules)
    assert not book._accounts


def plain_node(name, **labels):
    return NodeRecord(name, "", labels, {"pods": 9}, True, False, (), False)


def test_an_event_recounts_one_node_however_many_there_are(monkeypatch):
    recounted = []

    def counting(member):
        recounted.append(member.node.key)
        return node_rules.contribution(member)

    monkeypatch.setattr(ledger, "contribution", counting)
    book = Ledger([NodePool()])
    book.apply_nodes([(None, plain_node(f"n{n}")) for n in range(1000)])
    recounted.clear()
    book.apply_pods([(None, PodRecord("p", "", "n7", "", {"pods": 1}))])
    assert recounted == ["n7"]
    assert book.totals[0].free == {"pods": 8999}


def test_a_node_is_in_the_first_pool_of_each_kind_of_capacity():
    in_zone = (Requirement("zone", "Exists", frozenset()),)
    book = Ledger([NodePool(selector=in_zone), NodePool(is_idle=True), NodePool(), NodePool(is_idle=True)])
    book.apply_nodes([(None, plain_node("a", zone="x")), (None, plain_node("b"))])
    assert [list(totals.members) for totals in book.totals] == [["a"], ["a", "b"], ["b"], []]
    book.apply_nodes([(plain_node("a", zone="x"), None)])
    assert [list(totals.members) for totals in book.totals] == [[], ["b"], ["b"], []]
