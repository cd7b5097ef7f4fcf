from pathlib import Path
from typing import Any

import click

from resourcereader.cli.options import (
    ADDRESS,
    FILE,
    OBJECT_NAME,
    SECONDS,
    daemon_options,
    kubeconfig_options,
    tls_options,
)
from resourcereader.concurrency.tasks import run_until_signalled
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.runtime.logs import configure_logs
from resourcereader_agent.commands.host_options import host_options
from resourcereader_agent.commands.qos_options import ExtensibleCommand, parse_qos_options, qos_options
from resourcereader_agent.daemon.agent import DEFAULT_RATIO, AgentSettings
from resourcereader_agent.daemon.startup import running_agent
from resourcereader_agent.lending.pressure import DEFAULT_CPU_SECONDS
from resourcereader_agent.plugins.extensions import QosPlugins
from resourcereader_agent.usage.sampler import Host

PROJECTED_TOKEN = "/var/run/secrets/resourcereader/token"


@click.command(cls=ExtensibleCommand)
@click.option(
    "--node-name",
    type=OBJECT_NAME,
    required=True,
    envvar="KUBE_NODE_NAME",
    show_envvar=True,
    help="This node.",
)
@kubeconfig_options
@click.option(
    "--namespace",
    type=OBJECT_NAME,
    envvar="KUBE_POD_NAMESPACE",
    help="Of the ConfigMap.  [default: the pod's]",
)
@click.option(
    "--server", type=ADDRESS, multiple=True, help="Publish to every address of this name. Repeatable."
)
@click.option("--token-file", type=FILE, help=f"The token to publish with.  [default: {PROJECTED_TOKEN}]")
@tls_options("tls", "the servers")
@host_options
@click.option(
    "--oversubscription-ratio",
    type=click.IntRange(1, 100),
    default=DEFAULT_RATIO,
    help="Percent of idle capacity to lend.",
)
@click.option(
    "--cpu-pressure-seconds",
    type=SECONDS,
    default=DEFAULT_CPU_SECONDS,
    help="How long a CPU spike is tolerated.",
)
@click.option(
    "--supported-features", metavar="LIST", default="*", help="Handlers to run, such as '*,-Eviction'."
)
@click.option("--dry-run", is_flag=True, help="Log each decision; change and publish nothing.")
@click.option("--stand-down", is_flag=True, help="Undo everything, and be ready once that is done.")
@qos_options
@daemon_options
@click.pass_obj
def agent(
    plugins: QosPlugins,
    /,
    *,
    node_name: str,
    kubeconfig: str | None,
    context: str | None,
    namespace: str | None,
    server: tuple[Address, ...],
    token_file: str | None,
    tls: Tls | None,
    host_root: Path,
    kubelet_dir: str,
    kube_cgroup_root: str,
    oversubscription_ratio: int,
    cpu_pressure_seconds: float,
    supported_features: str,
    dry_run: bool,
    stand_down: bool,
    http_listen: Address | None,
    log_format: str,
    log_level: str,
    state_dir: Path,
    **qos: Any,
) -> None:
    """Lend this node's idle capacity, protect its owners' pods, and take the loan back under pressure.

    Does nothing until the node opts in, by one of Volcano's labels or through its NodeSLO.
    """
    if dry_run and stand_down:
        raise click.UsageError("for a dry run of standing down, use agent-restore --dry-run")
    configure_logs(log_format, log_level)
    settings = AgentSettings(
        node_name=node_name,
        host=Host(root=host_root, kubelet_folder=kubelet_dir, kubelet_cgroup_root=kube_cgroup_root),
        servers=server,
        token_file=token_file or (PROJECTED_TOKEN if Path(PROJECTED_TOKEN).exists() else None),
        tls=tls,
        ratio=oversubscription_ratio,
        cpu_pressure_seconds=cpu_pressure_seconds,
        features=supported_features,
        dry_run=dry_run,
        stand_down=stand_down,
        state_dir=state_dir,
        qos=parse_qos_options(qos, plugins),
        qos_plugins=plugins,
    )
    location = ClusterLocation(kubeconfig=kubeconfig, context=context)
    run_until_signalled(
        lambda: running_agent(settings, location, namespace=namespace, http_listen=http_listen)
    )
