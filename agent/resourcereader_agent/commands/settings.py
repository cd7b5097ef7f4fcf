"""The `settings` command."""

import logging
from collections.abc import Sequence
from dataclasses import fields, replace
from typing import Any

import click
import msgspec

from resourcereader.apis.nodeslo.defaults import AGENT_DEFAULTS
from resourcereader.apis.nodeslo.resource import PATH as NODE_SLOS
from resourcereader.cli.options import OBJECT_NAME, kubeconfig_options
from resourcereader.documents.files import naming_file
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.objects.config_maps import config_maps_path, texts_in
from resourcereader.model.errors import InputError
from resourcereader.model.reports import OPT_IN_LABEL
from resourcereader.model.text import printable
from resourcereader_agent.commands.agent import agent
from resourcereader_agent.commands.qos_options import options_among
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.lending import LENDING_KEY, layers_for, terms_for
from resourcereader_agent.config.node_slo import slo_of
from resourcereader_agent.config.origins import Origin, Sources, origins
from resourcereader_agent.config.volcano import sections_for
from resourcereader_agent.model.objects import CONFIG_KEY, CONFIG_MAP, agent_node
from resourcereader_clients.commands.options import namespace_option, output_option, timeout_option
from resourcereader_clients.commands.source import run_once
from resourcereader_clients.commands.views.output import new_table, print_data, print_rich
from resourcereader_clients.installation.installed import Installation, open_installation
from resourcereader_clients.installation.objects import AGENT

log = logging.getLogger(__name__)


@click.command()
@click.argument("node", type=OBJECT_NAME)
@kubeconfig_options
@namespace_option
@timeout_option
@output_option
def settings(node: str, cluster: ClusterLocation, namespace: str | None, timeout: float, output: str) -> None:
    """Show a node's settings, and where each came from.

    It reads what the node's agent reads. If one of those is invalid, it says so and exits 1.
    """

    async def gather() -> Sources:
        async with open_installation(cluster, namespace, timeout=timeout, list_only=True) as installation:
            return await _sources(installation, node)

    sources = run_once(gather())
    rows, notes = origins(sources), _notes(sources)
    if output != "table":
        shown = [{"name": name, "value": value, "from": source} for name, value, source in rows]
        print_data({"node": node, "settings": shown, "notes": notes}, output)
        return
    table = new_table("SETTING", "VALUE", "FROM", figures=0)
    for row in rows:
        table.add_row(row.setting, printable(_text(row)), row.source)
    print_rich(table, *(("", *notes) if notes else ()))


async def _sources(installation: Installation, name: str) -> Sources:
    if (item := await installation.get(f"/api/v1/nodes/{name}", "get nodes")) is None:
        raise InputError(f"there is no node {name}")
    node = agent_node(msgspec.json.encode(item))
    flags, namespace = _flags(installation, name)
    sources = Sources(node=node, flags=flags)

    async def text_in(config_map: str, key: str) -> str | None:
        found = await installation.get(f"{config_maps_path(namespace)}/{config_map}", "get configmaps")
        return None if found is None else texts_in(found).get(key, "")

    if (text := await text_in(CONFIG_MAP, CONFIG_KEY)) is not None:
        with naming_file(f"ConfigMap {CONFIG_MAP}"):
            sources = replace(sources, sections=sections_for(text, node.labels, log.warning))
    if flags.lending_config_map:
        text = await text_in(flags.lending_config_map, LENDING_KEY)
        with naming_file(f"ConfigMap {flags.lending_config_map}"):
            if text is None:
                raise InputError("is missing")
            terms_for(text, node.labels)
            sources = replace(sources, layers=list(layers_for(text, node.labels)))
    stored = await installation.get(f"{NODE_SLOS}/{name}", "get nodeslos") or {}
    slo, errors = slo_of(stored.get("spec") or {}, AGENT_DEFAULTS, log.warning)
    if errors:
        raise InputError(f"NodeSLO {name}: {'; '.join(errors.values())}")
    return replace(sources, slo=slo)


def _flags(installation: Installation, node: str) -> tuple[Flags, str]:
    """And the namespace of its ConfigMaps. During a rollout, the node's own pod is the one that counts."""
    running: Sequence[Any] = [each for each in installation.pods_of(AGENT) if each.node == node]
    if not running:
        log.warning("no agent's pod was found on the node, so these settings are not in force")
    if not (found := running[-1] if running else installation.parts.get(AGENT)):
        return Flags(), installation.namespace
    context = agent.make_context("agent", list(found.program.arguments[1:]), resilient_parsing=True)
    given = {name: value for name, value in context.params.items() if value is not None}
    own = {each.name: given[each.name] for each in fields(Flags) if each.name in given}
    return Flags(**own, qos=options_among(given, context.obj)), found.program.flag(
        "--namespace"
    ) or installation.namespace


def _notes(sources: Sources) -> list[str]:
    if sources.flags.stand_down:
        return ["The agent is standing down, so it applies none of this."]
    if not sources.settings().opted_in:
        command = f"kubectl label node {sources.node.key} {OPT_IN_LABEL}=true --overwrite"
        return [f"The chart's `lending` values apply once the node opts in: {command}"]
    return []


def _text(row: Origin) -> str:
    if isinstance(row.value, list):
        return ", ".join(row.value) or "none"
    return str(row.value).lower() if isinstance(row.value, bool) else str(row.value).removesuffix(".0")
