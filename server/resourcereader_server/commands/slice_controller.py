from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from fractions import Fraction

import click

from resourcereader.apis.liqo.objects import name_tag
from resourcereader.cli.options import (
    ADDRESS,
    NAME,
    Parsed,
    kubeconfig_options,
    parse_pair,
    policy_options,
    tls_options,
)
from resourcereader.concurrency.tasks import run_until_signalled, running
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.model.errors import InputError
from resourcereader.model.resources import Amounts, parse_amount, scheduler_units
from resourcereader.model.selectors import check_label
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.runtime.logs import configure_logs
from resourcereader_clients.readers.chain import ChainSettings, open_chain
from resourcereader_clients.readers.external import ExternalMonitor
from resourcereader_server.commands.controlling import (
    UNREADY_AFTER_SECONDS,
    Replica,
    controller_options,
    controlling,
)
from resourcereader_server.slices.controller import SliceController
from resourcereader_server.slices.decision import Rules
from resourcereader_server.slices.status import Extras, OfferedClass


def _class_name(text: str) -> str:
    if text in ("", "default"):
        raise InputError(f"{quoted(text)} is Liqo's own class")
    return text


def _labels(text: str) -> dict[str, str]:
    labels = dict(map(parse_pair, filter(None, text.split(","))))
    for key, value in labels.items():
        check_label(key, [value])
    return labels


def _amounts(text: str) -> Amounts:
    pairs = map(parse_pair, filter(None, text.split(",")))
    return {name: scheduler_units(name, parse_amount(amount).nanos) for name, amount in pairs}


def _classes(text: str) -> list[OfferedClass]:
    entries = [entry.strip().partition(";") for entry in text.split(",") if entry]
    if any(not name or mark not in ("", "default") for name, _, mark in entries):
        raise InputError(f"{quoted(text)} is not a list like 'nginx;default,traefik'")
    return [OfferedClass(name, bool(mark)) for name, _, mark in entries]


_CLASSES = Parsed("name[;default],...", _classes)


@click.command("slice-controller")
@click.option(
    "--class-name", type=Parsed("name", _class_name), required=True, help="The spec.class to serve."
)
@kubeconfig_options
@policy_options
@click.option("--partial", is_flag=True, help="Grant what there is, in place of denying.")
@click.option(
    "--server", type=ADDRESS, help="A server with the same policy, for the agents' live batch figures."
)
@tls_options("tls", "the server")
@click.option(
    "--default-node-resources",
    type=Parsed("name=amount,...", _amounts),
    default="",
    help="Asked on a slice's behalf, if it names other resources but not these.",
)
@click.option(
    "--cluster-labels", type=Parsed("key=value,...", _labels), default="", help="For virtual nodes."
)
@click.option("--enable-storage/--disable-storage", default=True, help="List the cluster's storage classes.")
@click.option("--real-storage-class-name", type=NAME, help="The default one, if not the cluster's.")
@click.option("--ingress-classes", type=_CLASSES, default="", help="As Liqo's flag.")
@click.option("--load-balancer-classes", type=_CLASSES, default="", help="As Liqo's flag.")
@controller_options
def slice_controller(
    *,
    class_name: str,
    kubeconfig: str | None,
    context: str | None,
    policy: str | None,
    share: Fraction | None,
    partial: bool,
    server: Address | None,
    tls: Tls | None,
    default_node_resources: Amounts,
    cluster_labels: dict[str, str],
    enable_storage: bool,
    real_storage_class_name: str | None,
    ingress_classes: list[OfferedClass],
    load_balancer_classes: list[OfferedClass],
    namespace: str | None,
    lease_seconds: int,
    http_listen: Address | None,
    log_format: str,
    log_level: str,
) -> None:
    """Grant Liqo 1.x ResourceSlices of one class, and only what exists."""
    if tls and not server:
        raise click.UsageError("the --tls options go with --server")
    configure_logs(log_format, log_level)
    location = ClusterLocation(kubeconfig=kubeconfig, context=context)
    settings = ChainSettings(
        cluster=location, policy=policy, share=share, max_staleness=UNREADY_AFTER_SECONDS
    )
    rules = Rules(partial=partial, defaults=default_node_resources)
    extras = Extras(
        storage=enable_storage,
        real_storage_class=real_storage_class_name or "",
        ingress_classes=ingress_classes,
        load_balancer_classes=load_balancer_classes,
        node_labels=cluster_labels,
    )

    @asynccontextmanager
    async def start() -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            chain = await stack.enter_async_context(open_chain(settings))
            api = await stack.enter_async_context(ApiClient(Credentials(location)))
            live = ExternalMonitor(str(server), tls=tls, max_staleness=0) if server else None
            if live:
                await stack.enter_async_context(live)
                await stack.enter_async_context(running(live.run()))
            name = f"resourcereader-slice-controller-{name_tag(class_name)}"
            replica = Replica(
                api, name=name, namespace=namespace or await api.namespace(), lease_seconds=lease_seconds
            )
            controller = SliceController(
                replica, chain, live, class_name=class_name, rules=rules, extras=extras
            )
            async with controlling(controller, replica, http_listen, chain.informers):
                yield

    run_until_signalled(start)
