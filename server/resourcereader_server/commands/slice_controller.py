"""The `slice-controller` command."""

from dataclasses import replace

import click

from resourcereader.apis.liqo.objects import LIQOS_CLASSES, name_tag
from resourcereader.cli.options import (
    ADDRESS,
    NAME,
    Parsed,
    bundled,
    parse_pair,
    tls_options,
)
from resourcereader.cli.process_options import lease_options, process_options
from resourcereader.model.errors import InputError
from resourcereader.model.resources import Amounts, parse_amount, scheduler_units
from resourcereader.model.selectors import check_label
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls
from resourcereader.runtime.manager import (
    UNREADY_AFTER_SECONDS,
    LeaseOptions,
    Manager,
    ProcessOptions,
    run_process,
)
from resourcereader_clients.commands.options import chain_options
from resourcereader_clients.readers.assembly import ChainSettings, open_chain
from resourcereader_clients.readers.external import ExternalMonitor
from resourcereader_server.slices.controller import SliceController
from resourcereader_server.slices.decision import Rules
from resourcereader_server.slices.status import Extras, OfferedClass


def _class_name(text: str) -> str:
    if text in LIQOS_CLASSES:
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
_rules_options = bundled(
    "rules",
    Rules,
    click.option("--partial", is_flag=True, help="Grant what there is, in place of denying."),
    click.option(
        "--shrink-grants", is_flag=True, help="Cut a grant that the offer no longer covers, down to its use."
    ),
    click.option(
        "--default-node-resources",
        "defaults",
        type=Parsed("name=amount,...", _amounts),
        default="",
        help="Asked on a slice's behalf, if it names other resources but not these.",
    ),
)
_extras_options = bundled(
    "extras",
    Extras,
    click.option(
        "--cluster-labels", type=Parsed("key=value,...", _labels), default="", help="For virtual nodes."
    ),
    click.option(
        "--enable-storage/--disable-storage", default=True, help="List the cluster's storage classes."
    ),
    click.option("--real-storage-class-name", type=NAME, help="The default one, if not the cluster's."),
    click.option("--ingress-classes", type=_CLASSES, default="", help="As Liqo's flag."),
    click.option("--load-balancer-classes", type=_CLASSES, default="", help="As Liqo's flag."),
)


@click.command("slice-controller")
@click.option(
    "--class-name", type=Parsed("name", _class_name), required=True, help="The spec.class to serve."
)
@chain_options()
@click.option("--server", type=ADDRESS, help="A server with the same policy, for the agents' live loans.")
@tls_options("tls", "the server")
@_rules_options
@_extras_options
@lease_options
@process_options
def slice_controller(
    *,
    class_name: str,
    chain: ChainSettings,
    server: Address | None,
    tls: Tls | None,
    rules: Rules,
    extras: Extras,
    lease: LeaseOptions,
    process: ProcessOptions,
) -> None:
    """Grant Liqo 1.x ResourceSlices of one class, and only what exists."""
    if tls and not server:
        raise click.UsageError("the --tls options go with --server")

    async def start(manager: Manager) -> None:
        readers = await manager.enter_async_context(
            open_chain(replace(chain, max_staleness=UNREADY_AFTER_SECONDS, extent="offers"))
        )
        replica = await manager.replica(
            chain.cluster, f"resourcereader-slice-controller-{name_tag(class_name)}", lease
        )
        if live := ExternalMonitor(str(server), tls=tls, max_staleness=0) if server else None:
            await manager.enter_async_context(live)
            await manager.start(live.run())
        controller = SliceController(
            replica, readers, live, class_name=class_name, rules=rules, extras=extras
        )
        await manager.control(controller, replica, readers.all_informers)

    run_process(process, start)
