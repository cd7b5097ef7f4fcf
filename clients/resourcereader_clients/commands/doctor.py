"""The `doctor` command."""

import sys
from collections.abc import Iterator

import click
from rich.console import RenderableType
from rich.text import Text

from resourcereader.cli.options import FILE
from resourcereader.documents.files import naming_file, read_text
from resourcereader.kube.failures import AccessError
from resourcereader.model.text import printable
from resourcereader_clients.commands.options import direct_options, output_option, viewpoint_options
from resourcereader_clients.commands.source import run_once
from resourcereader_clients.commands.views.output import Unwrapped, print_data, print_rich
from resourcereader_clients.doctor.examination import about_installation, about_picture, faults_first
from resourcereader_clients.doctor.findings import Finding
from resourcereader_clients.installation.observer import Viewpoint, first_look


@click.command()
@viewpoint_options(direct_options)
@click.option(
    "--certificate",
    "files",
    type=FILE,
    multiple=True,
    help="A PEM file to check, in place of those in Secrets. Repeatable.",
)
@output_option
def doctor(viewpoint: Viewpoint, files: tuple[str, ...], output: str) -> None:
    """Find what is wrong with an installation, and say how to mend it.

    It changes nothing. It exits 1 if there is a fault, and 0 if there are only warnings.
    """
    given = {}
    for path in files:
        with naming_file(path):
            given[path] = read_text(path, max_mib=1).encode()
    findings = faults_first(run_once(_examine(viewpoint, given)))
    if output == "table":
        print_rich(*_parts(findings))
    else:
        print_data({"findings": list(map(_data, findings))}, output)
    sys.exit(any(each.is_fault for each in findings))


async def _examine(viewpoint: Viewpoint, given: dict[str, bytes]) -> list[Finding]:
    try:
        async with first_look(viewpoint, list_only=True) as (observer, picture):
            return about_picture(picture, observer.installation) + await about_installation(observer, given)
    except AccessError as error:
        problem = "Your kubeconfig lacks the rights to examine the cluster."
        return [
            Finding(
                check="missing-rights", problem=problem, cause=str(error), mend="kubectl auth can-i --list"
            )
        ]


def _data(finding: Finding) -> dict[str, object]:
    return {
        "severity": "fault" if finding.is_fault else "warning",
        "check": finding.check,
        "problem": finding.problem,
        "cause": finding.cause,
        "mend": finding.mend,
        "objects": list(finding.objects),
    }


def _parts(findings: list[Finding]) -> Iterator[RenderableType]:
    for each in findings:
        mark = ("FAULT    ", "bold red") if each.is_fault else ("WARNING  ", "bold yellow")
        yield Text.assemble(mark, printable(each.problem))
        yield f"  Cause: {printable(each.cause)}"
        # A command that is broken into lines cannot be pasted.
        yield from (Unwrapped(f"  Mend:  {printable(each.mend)}"), "")
    faults = sum(each.is_fault for each in findings)
    yield f"Faults: {faults}. Warnings: {len(findings) - faults}." if findings else "Nothing is wrong."
