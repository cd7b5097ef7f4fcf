"""The `check` command."""

import json
from collections.abc import Iterator

import click

from resourcereader.cli.options import FILE
from resourcereader.model.errors import InputError
from resourcereader.model.text import printable
from resourcereader.net.tls import RotatingPems
from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.file import policy_schema, read_policy
from resourcereader.policy.model import Policy


@click.command()
@click.argument("paths", metavar="POLICY_FILE...", type=FILE, nargs=-1)
@click.option("--policy", "more_paths", type=FILE, multiple=True, help="The same as an argument.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of policy files instead.")
def check(paths: tuple[str, ...], more_paths: tuple[str, ...], schema: bool) -> None:
    """Check policy files, as the server would on loading them.

    A file may also be the chart's values, or the policy's ConfigMap.
    """
    if schema == bool(paths + more_paths):
        raise click.UsageError("give either policy files or --schema")
    if schema:
        click.echo(json.dumps(policy_schema(), indent=2))
    for path in paths + more_paths:
        policy = read_policy(path)
        for doubt in (*doubts_about(policy), *_unusable_certificates(policy)):
            click.echo(printable(f"Warning: {path}: {doubt}"), err=True)
        click.echo(
            printable(
                f"{path}: valid (pools: {len(policy.pools_in_force)}, listed peers: {len(policy.peers)})"
            )
        )


def _unusable_certificates(policy: Policy) -> Iterator[str]:
    """Only a warning, since a policy is often checked where its secrets are not."""
    for index, pool in enumerate(policy.pools):
        try:
            if pool.tls:
                RotatingPems(pool.tls)
        except InputError as error:
            yield f"pools[{index}].tls: a server here would refuse this: {error}"
