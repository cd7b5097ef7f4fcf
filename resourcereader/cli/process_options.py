"""The flags of the commands that the manager runs."""

import click

from resourcereader.cli.options import ADDRESS, OBJECT_NAME, bundled, together
from resourcereader.runtime.leadership import DEFAULT_LEASE_SECONDS
from resourcereader.runtime.manager import LeaseOptions, ProcessOptions

_logs = together(
    click.option("--log-format", type=click.Choice(["text", "json"]), default="text"),
    click.option("--log-level", type=click.Choice(["debug", "info", "warning", "error"]), default="info"),
)
log_options = bundled("process", ProcessOptions, _logs)
process_options = bundled(
    "process",
    ProcessOptions,
    click.option("--http-listen", type=ADDRESS, help="Serve /healthz, /readyz and /metrics here."),
    _logs,
)
lease_options = bundled(
    "lease",
    LeaseOptions,
    click.option("--namespace", type=OBJECT_NAME, help="Of the Lease.  [default: the pod's]"),
    click.option(
        "--lease-seconds",
        type=click.IntRange(2, 3600),
        default=DEFAULT_LEASE_SECONDS,
        help="How long replicas wait for a leader that has died.",
    ),
)
