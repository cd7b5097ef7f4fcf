from collections import Counter

from hypothesis import given, settings

from resourcereader import account, ledger
from resourcereader.changes import changes_between
from resourcereader.ledger import Ledger
from resourcereader.records import NodeRecord, PodRecord
from tests.offer_cases import BATCH_CPU
from tests.strategies import PEERS, events


def count_from_scratch(nodes, pods):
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
        if node.ready and not node.cordoned and not node.taints and len(here) < limit["pods"]:
            free += limit - held
        for peer in PEERS:
            theirs = sum((Counter(pod.held) for pod in here if pod.peer == peer), Counter())
            theirs[BATCH_CPU] = min(theirs[BATCH_CPU], limit[BATCH_CPU])
            own[peer] += theirs
    return dict(free), {peer: dict(amounts) for peer, amounts in own.items() if amounts}, named


def figures(book):
    totals = book.totals
    return dict(totals.free), {peer: dict(own) for peer, own in totals.own.items()}, set(totals.named)


@settings(max_examples=200)
@given(events)
def test_any_order_of_events_equals_a_count_from_scratch(batches):
    book, stores = Ledger(), {"node": {}, "pod": {}}
    for kind, batch in batches:
        store, changes = stores[kind], []
        for key, new in batch:
            changes += changes_between(store.pop(key, None), new)
            store.update({key: new} if new else {})
        free_before, own_before, named_before = figures(book)
        moved = (book.apply_nodes if kind == "node" else book.apply_pods)(changes)

        free, own, named = figures(book)
        assert (free, own, named) == count_from_scratch(stores["node"].values(), stores["pod"].values())
        assert moved.everyone or (free, named) == (free_before, named_before)
        assert all(peer in moved.peers or own.get(peer) == own_before.get(peer) for peer in PEERS)

    book.apply_nodes([(node, None) for node in stores["node"].values()])
    book.apply_pods([(pod, None) for pod in stores["pod"].values()])
    assert figures(book) == ({}, {}, set())
    assert not book._accounts


def test_an_event_recounts_one_node_however_many_there_are(monkeypatch):
    book = Ledger()
    book.apply_nodes(
        [(None, NodeRecord(f"n{n}", "", {}, {"pods": 9}, True, False, (), False)) for n in range(1000)]
    )
    recounted = []
    monkeypatch.setattr(
        ledger,
        "contribution",
        lambda node, *rest: recounted.append(node.key) or account.contribution(node, *rest),
    )
    book.apply_pods([(None, PodRecord("p", "", "n7", "", {"pods": 1}))])
    assert recounted == ["n7"]
    assert book.totals.free == {"pods": 8999}
