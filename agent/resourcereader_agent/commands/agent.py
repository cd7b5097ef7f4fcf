"""The `agent` command."""

from functools import partial
from pathlib import Path

import click

from resourcereader.cli.options import (
    ADDRESS,
    FILE,
    OBJECT_NAME,
    SECONDS,
    bundled,
    kubeconfig_options,
    tls_options,
)
from resourcereader.cli.process_options import process_options
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.errors import InputError
from resourcereader.runtime.manager import Manager, ProcessOptions, run_process
from resourcereader_agent.cluster.actions import LoggedActions
from resourcereader_agent.cluster.kube_actions import KubeActions
from resourcereader_agent.cluster.watches import Watches
from resourcereader_agent.commands.host_options import host_options
from resourcereader_agent.commands.loan_options import HORIZON, ratio_option
from resourcereader_agent.commands.qos_options import ExtensibleCommand, qos_options
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.daemon.agent import Agent, AgentOptions
from resourcereader_agent.daemon.metrics import agent_metrics

PROJECTED_TOKEN = "/var/run/secrets/resourcereader/token"


def _percent(written: object) -> float:
    if not 0 <= (percent := float(str(written).removesuffix("%"))) <= 100:
        raise ValueError(f"{percent:g} is not between 0 and 100")
    return percent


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
    "--lending-config-map", type=OBJECT_NAME, help="The ConfigMap that has the chart's `lending` values."
)
@click.option(
    "--server",
    "servers",
    type=ADDRESS,
    multiple=True,
    help="Publish to every address of this name. Repeatable.",
)
@click.option(
    "--token-file",
    type=FILE,
    default=lambda: PROJECTED_TOKEN if Path(PROJECTED_TOKEN).exists() else None,
    show_default=False,
    help=f"The token to publish with.  [default: {PROJECTED_TOKEN}]",
)
@tls_options("tls", "the servers")
@host_options
@ratio_option
@click.option(
    "--loan-horizon",
    type=HORIZON,
    default="0",
    help="Lend only what will probably stay idle this long, such as 1h.",
)
@click.option(
    "--cpu-pressure-seconds",
    type=SECONDS,
    default=Flags.cpu_pressure_seconds,
    help="How long a CPU spike is tolerated.",
)
@click.option(
    "--owner-stall-limit",
    type=_percent,
    metavar="PERCENT",
    default=Flags.owner_stall_limit,
    help="Take the loan back when borrowers make an owner wait for more of its time than this. 0 is off.",
)
@click.option(
    "--network-device",
    "network_devices",
    metavar="NAME",
    multiple=True,
    help="Where to shape borrowers' traffic. Repeatable.  [default: the default route's]",
)
@click.option(
    "--supported-features", metavar="LIST", default="*", help="Handlers to run, such as '*,-Eviction'."
)
@click.option(
    "--override-budgets/--no-override-budgets",
    default=Flags.override_budgets,
    help="Delete a borrower whose disruption budget holds up memory that owners need.",
)
@click.option("--dry-run", is_flag=True, help="Log each decision; change and publish nothing.")
@click.option("--stand-down", is_flag=True, help="Undo everything, and be ready once that is done.")
@qos_options
@process_options
@bundled("flags", Flags)
@bundled("options", AgentOptions)
def agent(
    options: AgentOptions, cluster: ClusterLocation, namespace: str | None, process: ProcessOptions
) -> None:
    """Lend this node's idle capacity, protect its owners' pods, and take the loan back under pressure.

    Does nothing until the node opts in, by the label resourcereader.io/lend=true or through its NodeSLO.
    """
    if options.dry_run and options.flags.stand_down:
        raise click.UsageError("for a dry run of standing down, use agent-restore --dry-run")

    async def start(manager: Manager) -> None:
        api, name = await manager.connect(cluster), options.node_name
        actions = KubeActions(
            api, name, await manager.recorder(api, component="resourcereader-agent", host=name)
        )
        made = Agent(options, LoggedActions(None if options.dry_run else actions))
        try:
            options.flags.check_features(made.queues.offered)
        except InputError as error:
            raise click.UsageError(f"--supported-features: {error}") from None
        home, lending_map = namespace or await api.namespace(), options.flags.lending_config_map
        watches = Watches(api, made.view, name, home, lending_map)
        await manager.serve_status(
            made.why_not_ready, partial(agent_metrics, made), lambda: watches.informers
        )
        await manager.start(watches.run())
        await manager.enter_async_context(made.running())

    run_process(process, start)
