"""Options that these commands share."""

import click

from resourcereader.cli.options import ADDRESS, SECONDS, F, Parsed, tls_options, together
from resourcereader.model.offers import check_cluster_id

CLUSTER_ID = Parsed("id", check_cluster_id)


def server_option(command: F) -> F:
    server = click.option("--server", type=ADDRESS, required=True, help="A running server.")
    return together(server, tls_options("tls", "the server"))(command)


def cluster_id_option(command: F) -> F:
    description = "The peer that asks. Without it, one that has no pods here."
    return click.option("--cluster-id", type=CLUSTER_ID, default="", help=description)(command)


def output_option(command: F) -> F:
    return click.option("-o", "--output", type=click.Choice(["table", "json", "yaml"]), default="table")(
        command
    )


def timeout_option(command: F) -> F:
    description = "How long to keep trying while a server cannot answer."
    return click.option("--timeout", type=SECONDS, default=5.0, help=description)(command)
