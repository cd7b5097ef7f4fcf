import asyncio

import pytest
from prometheus_client.parser import text_string_to_metric_families

from lab.objects import node
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.runtime.events import Subject
from resourcereader.runtime.manager import LeaseOptions, Manager
from tests.support.agent import events
from tests.support.helpers import Peer, eventually, write_snapshot

SUBJECT = Subject("ConfigMap", "default", "subject", "1")
LEASE = "/apis/coordination.k8s.io/v1/namespaces/default/leases/tested"


class Recording:
    """Leaves an Event as each term ends."""

    informers = ()

    def __init__(self, replica):
        self.replica, self.leading = replica, False

    async def lead(self):
        self.leading = True
        try:
            await asyncio.Event().wait()
        finally:
            self.replica.recorder.record(SUBJECT, "Normal", "TermEnded", "")


@pytest.mark.parametrize("end", ["the lease is lost", "the process stops"])
async def test_an_event_that_is_queued_as_a_term_ends_is_still_written(cluster, controller, end):
    async with Manager() as manager:
        location, lease = (
            ClusterLocation(kubeconfig=str(cluster.kubeconfig)),
            LeaseOptions(namespace="default", lease_seconds=15),
        )
        recording = Recording(await manager.replica(location, "tested", lease))
        await manager.control(recording, recording.replica)
        await eventually(lambda: recording.leading)
        if end == "the lease is lost":
            cluster.api.call(
                "PATCH", LEASE, {"spec": {"holderIdentity": "another", "leaseDurationSeconds": 600}}
            )
            await eventually(lambda: ("subject", "TermEnded") in events(cluster))
    assert ("subject", "TermEnded") in events(cluster)


def test_calls_are_counted_in_a_latency_histogram(serve, tmp_path):
    server = serve("--snapshot", write_snapshot(tmp_path / "c.json", node()))
    for _ in range(3):
        Peer(server.address).read()
    families = {each.name: each for each in text_string_to_metric_families(server.get("/metrics").text)}
    samples = families["resourcereader_call_seconds"].samples
    buckets = [each.value for each in samples if each.name.endswith("_bucket")]
    assert (buckets == sorted(buckets), buckets[-1]) == (True, 3)
    assert server.metric('call_seconds_count{method="ReadResources"}') == 3
    assert server.metric('call_seconds_sum{method="ReadResources"}') > 0
