"""The `slo-controller` command."""

import click
import yaml

from resourcereader.apis.nodeslo.resource import definition
from resourcereader.cli.options import kubeconfig_options
from resourcereader.cli.process_options import lease_options, process_options
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.runtime.manager import LeaseOptions, Manager, ProcessOptions, run_process
from resourcereader_server.commands.slo_options import config_map_options
from resourcereader_server.slo.controller import SloController
from resourcereader_server.slo.extensions import installed_extensions


@click.command("slo-controller")
@kubeconfig_options
@config_map_options
@lease_options
@process_options
@click.option("--print-crd", is_flag=True, help="Print the NodeSLO CustomResourceDefinition instead.")
def slo_controller(
    *,
    cluster: ClusterLocation,
    slo_config_name: str,
    config_namespace: str,
    lease: LeaseOptions,
    process: ProcessOptions,
    print_crd: bool,
) -> None:
    """Give each node its NodeSLO, from Koordinator's ConfigMap."""
    if print_crd:
        click.echo(
            yaml.safe_dump(definition(), sort_keys=False, default_flow_style=None, width=120), nl=False
        )
        return

    async def start(manager: Manager) -> None:
        replica = await manager.replica(cluster, "resourcereader-slo-controller", lease)
        controller = SloController(
            replica, installed_extensions(), namespace=config_namespace, name=slo_config_name
        )
        await manager.control(controller, replica)

    run_process(process, start)
