"""The `estimate` command."""

import asyncio
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO
from urllib.parse import urlsplit

import click
import rich.progress
from rich.console import Console

from resourcereader.cli.options import (
    FILE,
    NAME,
    Parsed,
    bundled,
    kubeconfig_options,
    parse_duration,
    parse_pair,
)
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.model.errors import InputError
from resourcereader.model.resources import CPU, MEMORY
from resourcereader.model.text import quoted
from resourcereader_agent.commands.loan_options import HORIZON, ratio_option
from resourcereader_agent.config.volcano_sections import Volcano
from resourcereader_agent.estimate.loans_csv import LoansCsv
from resourcereader_agent.estimate.metrics_server import read_metrics_server
from resourcereader_agent.estimate.replay import Rule, replay
from resourcereader_agent.estimate.report import report_html
from resourcereader_agent.estimate.samples import Progress, Usage
from resourcereader_agent.estimate.summary import Summary
from resourcereader_agent.estimate.usage_csv import read_usage
from resourcereader_clients.commands.options import output_option
from resourcereader_clients.commands.views.output import print_data, print_rich

_COMPARED_HORIZONS = (0, 3600, 6 * 3600, 24 * 3600)
_WATERMARKS = Volcano().evicting_config.watermarks


def _url(text: str) -> str:
    try:
        parts = urlsplit(text if "://" in text else f"http://{text}")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts._replace(query="", fragment="").geturl()
    except ValueError:
        pass
    raise InputError("is not an address like http://prometheus:9090")


def _prices(text: str) -> dict[str, float]:
    try:
        prices = {
            name.strip(): float(price) for name, price in map(parse_pair, filter(None, text.split(",")))
        }
        if prices.keys() <= {CPU, MEMORY} and all(0 <= each < math.inf for each in prices.values()):
            return prices
    except ValueError:
        pass
    raise InputError(f"{quoted(text)} is not like cpu=0.03,memory=0.004")


@dataclass(frozen=True, kw_only=True)
class _Source:
    usage: str | None
    prometheus: str | None
    token_file: str | None
    prometheus_ca: str | None
    since: float
    cluster: ClusterLocation
    pool_label: str | None

    def __post_init__(self) -> None:
        if sum(map(bool, (self.usage, self.prometheus, self.cluster.is_named))) > 1:
            raise click.UsageError("give one of --usage, --prometheus and --kubeconfig")
        if (self.token_file or self.prometheus_ca) and not self.prometheus:
            raise click.UsageError("--token-file and --prometheus-ca go with --prometheus")
        if self.usage and self.pool_label:
            raise click.UsageError(
                "a CSV has no labels; give it a column called pool in place of --pool-label"
            )

    def read(self, progress: Callable[[str], Progress]) -> Usage:
        if self.usage:
            return read_usage(self.usage, progress("Reading"))
        if not self.prometheus:
            return asyncio.run(read_metrics_server(self.cluster, self.pool_label))
        # Its HTTP library is slow to import.
        from resourcereader_agent.estimate.prometheus import Prometheus, read_prometheus

        where, now = (
            Prometheus(url=self.prometheus, token_file=self.token_file, ca_file=self.prometheus_ca),
            time.time(),
        )
        return asyncio.run(
            read_prometheus(where, max(0, now - self.since), now, self.pool_label, progress("Querying"))
        )


def _rule(oversubscription_ratio: int, cpu_watermark: int, memory_watermark: int) -> Rule:
    return Rule(
        oversubscription_ratio=oversubscription_ratio,
        watermarks={CPU: cpu_watermark, MEMORY: memory_watermark},
    )


@click.command()
@bundled(
    "source",
    _Source,
    click.option("--usage", type=FILE, help="A CSV or .csv.gz of past usage; - is stdin."),
    click.option(
        "--prometheus",
        type=Parsed("url", _url),
        help="With kube-state-metrics, and node-exporter or cAdvisor.",
    ),
    click.option("--token-file", type=FILE, help="A bearer token for Prometheus."),
    click.option("--prometheus-ca", type=FILE, help="The authority to trust, in place of public ones."),
    click.option(
        "--since", type=Parsed("duration", parse_duration), default="30d", help="How much of its history."
    ),
    kubeconfig_options,
    click.option("--pool-label", type=NAME, help="The node label that names a node's pool."),
)
@click.option("--horizon", type=HORIZON, default="6h", help="How long a loan should last.")
@bundled(
    "rule",
    _rule,
    ratio_option,
    *(
        click.option(
            f"--{name}-watermark",
            type=click.IntRange(1, 100),
            default=marks.high,
            help="The agent's high one.",
        )
        for name, marks in _WATERMARKS.items()
    ),
)
@click.option("--by", type=click.Choice(["pool", "node"]), help="List all of these.")
@click.option(
    "--price",
    "prices",
    type=Parsed("cpu=N,memory=N", _prices),
    default="",
    help="Of a core and of a GiB, for an hour.",
)
@click.option("--loans", type=FILE, help="Write each sample's loans to this CSV.")
@click.option("--report", type=FILE, help="Write a page with plots to this HTML file.")
@output_option
def estimate(
    *,
    source: _Source,
    horizon: float,
    rule: Rule,
    by: str | None,
    prices: dict[str, float],
    loans: str | None,
    report: str | None,
    output: str,
) -> None:
    """Say what a cluster could lend, and how long the loans would last. It installs and changes nothing.

    With neither --usage nor --prometheus, it asks the cluster's metrics-server, which knows only the present.
    """
    if not horizon:
        raise click.UsageError("--horizon must be above 0; the answer compares it with lending without one")
    if "-" in (loans, report):
        raise click.UsageError(
            "--loans and --report take a file's name, since the answer goes to standard output"
        )
    files = [Path(each).resolve() for each in (source.usage, loans, report) if each]
    if len(set(files)) < len(files):
        raise click.UsageError("--usage, --loans and --report must be different files")
    others = [each for each in _COMPARED_HORIZONS if each != horizon] if report or output == "table" else []
    with ExitStack() as stack:
        progress = stack.enter_context(_progress_bars())
        usage = source.read(progress)
        add_loans = LoansCsv(stack.enter_context(_created(loans))).add if loans else lambda *_: None
        summary = Summary(replay(usage, rule, horizon, others, add_loans, progress("Replaying")), by, prices)
    if report:
        Path(report).write_text(report_html(summary), encoding="utf-8")
    if output == "table":
        print_rich(*summary.parts())
    else:
        print_data(summary.data(), output)


def _created(path: str) -> TextIO:
    return Path(path).open("w", encoding="utf-8", newline="")


@contextmanager
def _progress_bars() -> Iterator[Callable[[str], Progress]]:
    """Nothing is drawn before the first bar, while a credential plugin may have the terminal."""
    bars = rich.progress.Progress(
        console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
    )

    def begin(title: str) -> Progress:
        bars.start()
        task = bars.add_task(title, total=1)
        return lambda done: bars.update(task, completed=done)

    try:
        yield begin
    finally:
        if not bars.disable:
            bars.stop()
