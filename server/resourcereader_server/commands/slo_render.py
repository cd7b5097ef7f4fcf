"""The `slo-render` command."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import click

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.apis.nodeslo.resource import NODE_SLOS
from resourcereader.cli.options import FILE, NAME, Parsed, kubeconfig_options, parse_pair
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.failures import MissingKindError
from resourcereader.kube.objects.config_maps import config_map_kind
from resourcereader.model.errors import InputError
from resourcereader.model.text import printable, quoted
from resourcereader_clients.commands.options import output_option
from resourcereader_server.commands.slo_options import config_map_options
from resourcereader_server.commands.slo_render_inputs import Written, config_map_in, listed, nodes_in
from resourcereader_server.commands.slo_render_view import show_effect, show_spec
from resourcereader_server.slo.config import ConfigCache
from resourcereader_server.slo.extensions import ExtensionRunner, installed_extensions
from resourcereader_server.slo.node_spec import NodeSpec, node_spec
from resourcereader_server.slo.nodes import SLO_NODES, SloNode

_PAIR = Parsed("key=value", parse_pair)


@click.command("slo-render")
@click.argument("path", metavar="[CONFIGMAP_FILE]", type=FILE, required=False)
@kubeconfig_options
@config_map_options
@click.option("--snapshot", type=FILE, help="kubectl's output of nodes, in place of a cluster's.")
@click.option("--node", type=NAME, help="A node of the cluster or the snapshot.")
@click.option("--label", type=_PAIR, multiple=True, help="A label to give the node. Repeatable.")
@click.option("--annotation", type=_PAIR, multiple=True, help="An annotation to give it. Repeatable.")
@click.option("--changed", type=FILE, help="Show instead which nodes this new ConfigMap would affect.")
@output_option
def slo_render(
    *,
    path: str | None,
    cluster: ClusterLocation,
    slo_config_name: str,
    config_namespace: str,
    snapshot: str | None,
    node: str | None,
    label: tuple[tuple[str, str], ...],
    annotation: tuple[tuple[str, str], ...],
    changed: str | None,
    output: str,
) -> None:
    """Check a NodeSLO ConfigMap, and show a node's spec with the layer that each value came from.

    Without a file, the ConfigMap is the cluster's.
    """
    if [path, snapshot, changed].count("-") > 1:
        raise click.UsageError("only one file can come from standard input")
    if changed and (node or label or annotation):
        raise click.UsageError("--changed looks at every node; drop --node, --label and --annotation")
    if snapshot and not (node or changed):
        raise click.UsageError("--snapshot goes with --node or --changed")
    if path:
        written = config_map_in(path, slo_config_name)
    else:
        written = _config_map_of(cluster, config_namespace, slo_config_name)

    nodes = _nodes(snapshot, cluster) if node or changed else []
    renderer = _Renderer()
    if changed:
        if not path:
            with suppress(MissingKindError):
                renderer.stored = {each.key: each.spec() for each in listed(cluster, NODE_SLOS)}
        show_effect(renderer.compare(written, config_map_in(changed, slo_config_name), nodes), output)
        return
    renderer.load(written)
    chosen = _named(nodes, node) if node else SloNode(name="", labels={}, annotations={}, allocatable={})
    chosen = replace(
        chosen,
        labels={**chosen.labels, **dict(label)},
        annotations={**chosen.annotations, **dict(annotation)},
    )
    if chosen.virtual:
        raise InputError("a virtual node gets no NodeSLO")
    show_spec(renderer.spec_of(chosen), output)


class _Renderer:
    """The controller's own merge, run on files or on a cluster's objects without writing anything."""

    def __init__(self) -> None:
        self._extensions = ExtensionRunner(installed_extensions())
        self._cache = ConfigCache(self._extensions)
        self.stored: dict[str, Spec] = {}
        """The cluster's NodeSLOs, which hold the last good values of a key that is refused."""

    def load(self, written: Written, *, forgiving: bool = False) -> None:
        config = self._cache.update(written.data)
        errors = [f"{key}: {error}" for key, error in config.errors.items()]
        if errors and not forgiving:
            raise InputError(f"{written.origin}: {'; '.join(errors)}")
        basis = "what nodes have" if self.stored else "the defaults"
        for error in errors:
            _warn(f"{written.origin}: {error}; comparing with {basis}")
        for warning in () if forgiving else config.warnings:
            _warn(f"{written.origin}: {warning}")

    def spec_of(self, node: SloNode, *, quietly: bool = False) -> NodeSpec:
        warnings: list[str] = []
        spec = node_spec(
            self._cache.config, node, self._extensions, self.stored.get(node.name), warnings.append
        )
        for warning in () if quietly else warnings:
            _warn(f"{node.name}: {warning}" if node.name else warning)
        return spec

    def compare(
        self, before: Written, after: Written, nodes: Sequence[SloNode]
    ) -> dict[str, tuple[Spec, Spec]]:
        # The point of a new ConfigMap may be to mend the old one.
        self.load(before, forgiving=True)
        old = [(node, self.spec_of(node, quietly=True).spec) for node in nodes if not node.virtual]
        self.load(after)
        return {node.name: (spec, self.spec_of(node).spec) for node, spec in old}


def _config_map_of(cluster: ClusterLocation, namespace: str, name: str) -> Written:
    found = listed(cluster, config_map_kind(namespace, name))
    if not found:
        _warn(f"there is no ConfigMap {namespace}/{name}, so the defaults apply")
    return Written(f"ConfigMap {namespace}/{name}", found[0].data if found else {})


def _nodes(snapshot: str | None, cluster: ClusterLocation) -> list[SloNode]:
    return nodes_in(snapshot) if snapshot else listed(cluster, SLO_NODES)


def _named(nodes: Sequence[SloNode], name: str) -> SloNode:
    for node in nodes:
        if node.name == name:
            return node
    raise InputError(f"there is no node {quoted(name)}")


def _warn(message: str) -> None:
    click.echo(printable(f"Warning: {message}"), err=True)
