"""What `slo-render` prints."""

import json
from collections import defaultdict
from collections.abc import Mapping

import click

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.output import new_table, print_data, print_rich
from resourcereader_server.slo.node_spec import NodeSpec, leaves


def show_spec(rendered: NodeSpec, output: str) -> None:
    rows = [(".".join(path), value, rendered.source_of(path)) for path, value in leaves(rendered.spec)]
    if output != "table":
        print_data({"spec": rendered.spec, "sources": {field: source for field, _, source in rows}}, output)
        return
    table = new_table("FIELD", "VALUE", "FROM", figures=0)
    for field, value, source in rows:
        table.add_row(printable(field), _shown(value), printable(source))
    print_rich(table)


def show_effect(specs: Mapping[str, tuple[Spec, Spec]], output: str) -> None:
    """Each node's spec before and after, by its name. Nodes that change alike are shown together."""
    affected = {}
    for name, both in sorted(specs.items()):
        old, new = (dict(leaves(spec)) for spec in both)
        if changes := [
            {"field": ".".join(path), "before": old.get(path), "after": new.get(path)}
            for path in old | new
            if old.get(path) != new.get(path)
        ]:
            affected[name] = changes
    if output != "table":
        print_data({"nodes": len(specs), "affected": affected}, output)
        return
    groups = defaultdict(list)
    for name, changes in affected.items():
        groups[tuple(tuple(map(_shown, change.values())) for change in changes)].append(name)
    for rows, names in groups.items():
        table = new_table("FIELD", "BEFORE", "AFTER", figures=0)
        for row in rows:
            table.add_row(*row)
        print_rich(printable(", ".join(names)), table, "")
    click.echo(f"Nodes affected: {len(affected)} of {len(specs)}")


def _shown(value: object) -> str:
    return "-" if value is None else printable(value if isinstance(value, str) else json.dumps(value))
