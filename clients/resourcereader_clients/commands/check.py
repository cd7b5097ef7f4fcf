from importlib.resources import files

import click

from resourcereader.policy.doubts import doubts_about
from resourcereader.policy.file import read_policy
from resourcereader.text import printable


@click.command()
@click.argument("paths", metavar="POLICY_FILE...", nargs=-1)
@click.option("--policy", "more_paths", metavar="FILE", multiple=True, help="The same as an argument.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of policy files instead.")
def check(paths: tuple[str, ...], more_paths: tuple[str, ...], schema: bool) -> None:
    """Check policy files, as the server would on loading them."""
    if schema == bool(paths + more_paths):
        raise click.UsageError("give either policy files or --schema")
    if schema:
        click.echo(files("resourcereader.policy").joinpath("schema.json").read_text(), nl=False)
    for path in paths + more_paths:
        policy = read_policy(path)
        for doubt in doubts_about(policy):
            click.echo(printable(f"Warning: {path}: {doubt}"), err=True)
        click.echo(
            printable(
                f"{path}: valid (pools: {len(policy.pools_in_force)}, listed peers: {len(policy.peers)})"
            )
        )
