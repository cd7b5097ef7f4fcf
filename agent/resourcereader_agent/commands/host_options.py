"""The flags that say where the node's files are."""

from pathlib import Path

import click

from resourcereader.cli.options import Parsed, bundled
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader_agent.host.layout import Host

DEFAULT_STATE_DIR = "/var/lib/resourcereader"


def _cgroup_root(text: str) -> str:
    if {".", ".."} & set(text.split("/")):
        raise InputError(f"{quoted(text)} may not contain '.' or '..'")
    return text


def _folder(text: str) -> Path:
    if not text:
        raise InputError("is empty")
    return Path(text)


host_options = bundled(
    "host",
    Host,
    click.option(
        "--host-root",
        "root",
        type=click.Path(exists=True, file_okay=False, path_type=Path),
        default="/",
        help="Holds the node's proc/ and sys/.",
    ),
    click.option(
        "--kubelet-dir",
        metavar="DIR",
        default=Host.kubelet_dir,
        help="The kubelet's state, under --host-root.",
    ),
    click.option(
        "--kube-cgroup-root",
        type=Parsed("path", _cgroup_root),
        default="",
        help="The kubelet's --cgroup-root, if it has one other than kind's.",
    ),
    click.option(
        "--state-dir",
        type=Parsed("dir", _folder),
        default=DEFAULT_STATE_DIR,
        help="Holds the journal of original values, and the history of usage.",
    ),
)
