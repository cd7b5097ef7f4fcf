from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import click
import yaml

from resourcereader.apis.nodeslo.resource import definition
from resourcereader.cli.options import OBJECT_NAME, F, kubeconfig_options, together
from resourcereader.concurrency.tasks import run_until_signalled
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.net.address import Address
from resourcereader.runtime.logs import configure_logs
from resourcereader_server.commands.controlling import Replica, controller_options, controlling
from resourcereader_server.slo.config import DEFAULT_NAME, DEFAULT_NAMESPACE
from resourcereader_server.slo.controller import SloController
from resourcereader_server.slo.extensions import installed_extensions


def config_map_options(command: F) -> F:
    return together(
        click.option("--slo-config-name", type=OBJECT_NAME, default=DEFAULT_NAME, help="The ConfigMap."),
        click.option(
            "--config-namespace", type=OBJECT_NAME, default=DEFAULT_NAMESPACE, help="Its namespace."
        ),
    )(command)


@click.command("slo-controller")
@kubeconfig_options
@config_map_options
@controller_options
@click.option("--print-crd", is_flag=True, help="Print the NodeSLO CustomResourceDefinition instead.")
def slo_controller(
    *,
    kubeconfig: str | None,
    context: str | None,
    slo_config_name: str,
    config_namespace: str,
    namespace: str | None,
    lease_seconds: int,
    print_crd: bool,
    http_listen: Address | None,
    log_format: str,
    log_level: str,
) -> None:
    """Give each node its NodeSLO, from Koordinator's ConfigMap."""
    if print_crd:
        click.echo(
            yaml.safe_dump(definition(), sort_keys=False, default_flow_style=None, width=120), nl=False
        )
        return
    configure_logs(log_format, log_level)

    @asynccontextmanager
    async def start() -> AsyncIterator[None]:
        async with ApiClient(Credentials(ClusterLocation(kubeconfig=kubeconfig, context=context))) as api:
            replica = Replica(
                api,
                name="resourcereader-slo-controller",
                namespace=namespace or await api.namespace(),
                lease_seconds=lease_seconds,
            )
            controller = SloController(
                replica, installed_extensions(), namespace=config_namespace, name=slo_config_name
            )
            async with controlling(controller, replica, http_listen):
                yield

    run_until_signalled(start)
