"""The flags that the agent and `estimate` share."""

import click

from resourcereader.cli.options import Parsed, parse_duration
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.forecast.history import SLOT_SECONDS, WEEK


def _horizon(text: str) -> float:
    if (seconds := parse_duration(text)) > WEEK * SLOT_SECONDS:
        raise InputError(f"{quoted(text)} is over the limit of 7d")
    return seconds


HORIZON = Parsed("duration", _horizon)
ratio_option = click.option(
    "--oversubscription-ratio",
    type=click.IntRange(1, 100),
    default=Flags.oversubscription_ratio,
    help="Percent of idle capacity to lend.",
)
