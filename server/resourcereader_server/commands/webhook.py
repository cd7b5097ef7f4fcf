"""The `webhook` command."""

import logging
from collections.abc import Iterator
from typing import Any

import click
from prometheus_client import Metric

from resourcereader.cli.options import ADDRESS, FILE, NAME, OBJECT_NAME, kubeconfig_options
from resourcereader.cli.process_options import process_options
from resourcereader.documents.watched_file import WatchedFile
from resourcereader.kube.cache.informer import Informer
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.net.address import Address
from resourcereader.net.tls import rotating_server_context
from resourcereader.policy.file import read_policy
from resourcereader.policy.model import Policy
from resourcereader.runtime.http import serving_http
from resourcereader.runtime.manager import Manager, ProcessOptions, run_process, why_out_of_touch
from resourcereader.runtime.metrics import family, file_metrics
from resourcereader_server.admission.cluster_facts import ClusterFacts
from resourcereader_server.admission.endpoint import Endpoint
from resourcereader_server.admission.enforcement import Enforcement

log = logging.getLogger(__name__)

# Longer than the API server keeps an idle connection, or closing one could race with a pod.
_IDLE_SECONDS = 120


@click.command()
@kubeconfig_options
@click.option("--policy", type=FILE, help="The server's pools and peers.")
@click.option(
    "--listen", type=ADDRESS, default="127.0.0.1:9443", help="Answer AdmissionReview at /pods here."
)
@click.option("--tls-cert", type=FILE, required=True, help="Read again when it changes.")
@click.option("--tls-key", type=FILE, required=True, help="Its key.")
@click.option("--class-name", type=NAME, help="The slice controller's.  [default: any that keeps a record]")
@click.option("--namespace", type=OBJECT_NAME, help="The slice controller's.  [default: the pod's]")
@click.option("--priority-class", type=OBJECT_NAME, help="For peers' pods: one that never preempts.")
@process_options
def webhook(
    *,
    cluster: ClusterLocation,
    policy: str | None,
    listen: Address,
    tls_cert: str,
    tls_key: str,
    class_name: str | None,
    namespace: str | None,
    priority_class: str | None,
    process: ProcessOptions,
) -> None:
    """Keep peers' pods in their pools, and make borrowers of those on idle capacity."""

    async def start(manager: Manager) -> None:
        tls = rotating_server_context(tls_cert, tls_key)
        file = WatchedFile(policy, read_policy) if policy else None
        in_force = await file.load() if file else Policy()
        api = await manager.connect(cluster)
        facts = ClusterFacts(api, namespace or await api.namespace(), class_name)
        enforcement = Enforcement(cluster, in_force)
        endpoint = Endpoint(api, facts, enforcement, in_force, priority_class)

        def informers() -> list[Informer[Any]]:
            # Both have one for the record of reclaims, and the metrics can name only one.
            return list({each.name: each for each in (*enforcement.informers, *facts.informers)}.values())

        async def why_not_ready() -> str | None:
            return why_out_of_touch(informers())

        def metrics() -> Iterator[Metric]:
            is_ready = why_out_of_touch(informers()) is None
            yield family("webhook_ready", "1 while this replica should be sent pods.", [], [(is_ready,)])
            yield from endpoint.metrics()
            yield from file_metrics({"policy": file} if file else {})

        await manager.start(enforcement.run(), *(each.run() for each in facts.informers))
        if file:
            await manager.start(file.follow(endpoint.apply_policy))
        taken = await manager.enter_async_context(
            serving_http(endpoint.app, listen, flag="--listen", tls=tls, patience=_IDLE_SECONDS)
        )
        log.info("serving admission on %s", taken)
        await manager.serve_status(why_not_ready, metrics, informers)

    run_process(process, start)
