"""Reads one moment's usage from metrics-server."""

import time
from array import array
from http import HTTPStatus

from resourcereader.kube.cache.collection import Collection
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.failures import StatusError
from resourcereader.kube.objects.nodes_and_pods import NODES
from resourcereader.model.errors import UnavailableError
from resourcereader.model.records import NodeRecord
from resourcereader.model.resources import CPU, MEMORY, parse_amount, scheduler_units
from resourcereader_agent.estimate.samples import Series, Usage

_PATH = "/apis/metrics.k8s.io/v1beta1/nodes"
_ONE_MOMENT = (
    "This is one moment, so it cannot say whether loans would last. An agent with a horizon lends less. "
    "To see how much, give --prometheus or --usage."
)


async def read_metrics_server(location: ClusterLocation, pool_label: str | None) -> Usage:
    records: list[NodeRecord] = []
    async with ApiClient(Credentials(location)) as api:
        try:
            listed = await api.call("GET", _PATH, needs="list nodes.metrics.k8s.io")
        except StatusError as error:
            if error.code not in (HTTPStatus.NOT_FOUND, HTTPStatus.SERVICE_UNAVAILABLE):
                raise
            raise UnavailableError(
                "the cluster has no working metrics-server; give --prometheus or --usage"
            ) from None
        await Collection(api, NODES, patient=True).list("0", records.append)
    used = {each["metadata"]["name"]: each.get("usage", {}) for each in listed.get("items") or ()}
    now, nodes = int(time.time()), []
    for node in sorted(records, key=lambda each: each.key):
        if not node.virtual and {CPU, MEMORY} <= used.get(node.key, {}).keys():
            cpu, memory = (
                scheduler_units(name, parse_amount(used[node.key][name]).nanos) for name in (CPU, MEMORY)
            )
            sample = (now, node.allocatable.get(CPU, 0), cpu, node.allocatable.get(MEMORY, 0), memory)
            nodes.append(Series(node.key, node.labels.get(pool_label or "", ""), array("q", sample)))
    if not nodes:
        raise UnavailableError("metrics-server has no figures for any node yet")
    return Usage(nodes, "metrics-server", [_ONE_MOMENT])
