"""The `resourcereader` command. Subcommands are entry points, loaded only when they are called."""

import gc
import logging
import os
import sys
from importlib.metadata import entry_points
from typing import NoReturn

import click

from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.text import os_reason, printable
from resourcereader.runtime.logs import configure_logs, logs_are_json

_ENTRY_POINTS = "resourcereader.commands"
_EXIT_INTERRUPTED = 130


class _LazyGroup(click.Group):
    """Imports only the subcommand that is called, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group=_ENTRY_POINTS).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = entry_points(group=_ENTRY_POINTS, name=cmd_name)
        # Modules are never garbage, and searching them for some takes a fifth of a short command's time.
        gc.disable()
        try:
            return next((entry.load() for entry in found), None)
        finally:
            gc.freeze()
            gc.enable()


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "show_default": True})
@click.version_option(package_name="resourcereader")
def resourcereader() -> None:
    """Lend a Kubernetes cluster's spare capacity to its peers."""


def main() -> None:
    # gRPC's C core reads these when it loads. It would write its own lines between ours, and its
    # fork handlers are of no use to a process that only ever forks to run a credential plugin.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    configure_logs("text", "warning")
    try:
        sys.exit(resourcereader(prog_name="resourcereader", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "resourcereader"
        _fail(f"{error.format_message().rstrip('.')} (see `{command} --help`)", error.exit_code)
    except ResourceReaderError as error:
        _fail(str(error), 1)
    except OSError as error:
        # Python would otherwise try to flush a broken standard output again as it exits.
        sys.stdout = sys.stderr
        _fail(f"{error.filename}: {os_reason(error)}" if error.filename else os_reason(error), 1)
    except click.Abort:
        sys.exit(_EXIT_INTERRUPTED)


def _fail(message: str, exit_code: int) -> NoReturn:
    if logs_are_json():
        logging.getLogger(__name__).critical("%s", message)
    else:
        click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(exit_code)
