"""The flags that `slo-controller` and `slo-render` share."""

import click

from resourcereader.cli.options import OBJECT_NAME, together
from resourcereader_server.slo.config import DEFAULT_NAME, DEFAULT_NAMESPACE

config_map_options = together(
    click.option("--slo-config-name", type=OBJECT_NAME, default=DEFAULT_NAME, help="The ConfigMap."),
    click.option("--config-namespace", type=OBJECT_NAME, default=DEFAULT_NAMESPACE, help="Its namespace."),
)
