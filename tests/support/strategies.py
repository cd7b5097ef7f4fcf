"""Small clusters in which names collide often."""

from hypothesis import strategies as st

from resourcereader.model.records import NodeRecord, PodRecord
from resourcereader.model.selectors import Taint
from tests.support.offer_cases import BATCH_CPU

PEERS = ["rome", "oslo", "lima"]
NODE_NAMES = ["a", "b", "c"]
POD_NAMES = list("pqrstu")

rarely = st.sampled_from([False, False, False, False, True])
uids = st.sampled_from("12")


def amounts(smallest, largest):
    return st.dictionaries(st.sampled_from(["cpu", "memory", BATCH_CPU]), st.integers(smallest, largest))


def node_records(name):
    return st.builds(
        NodeRecord,
        key=st.just(name),
        uid=uids,
        labels=st.dictionaries(st.just("zone"), st.sampled_from("xy")),
        allocatable=st.builds(lambda some, slots: some | {"pods": slots}, amounts(0, 40), st.integers(0, 6)),
        ready=rarely.map(lambda down: not down),
        cordoned=rarely,
        taints=rarely.map(lambda tainted: (Taint("k", "", "NoSchedule"),) if tainted else ()),
        virtual=rarely,
    )


def pod_records(name):
    return st.builds(
        PodRecord,
        key=st.just(name),
        uid=uids,
        node=st.sampled_from([*NODE_NAMES, ""]),
        peer=st.sampled_from(["", *PEERS]),
        held=amounts(1, 15).map(lambda some: some | {"pods": 1}),
    )


def _batches(kind, names, records):
    update = st.one_of(
        st.tuples(st.just(name), st.one_of(records(name), records(name), st.none())) for name in names
    )
    return st.tuples(st.just(kind), st.lists(update, min_size=1, max_size=4))


events = st.lists(
    _batches("node", NODE_NAMES, node_records) | _batches("pod", POD_NAMES, pod_records),
    min_size=4,
    max_size=16,
)
