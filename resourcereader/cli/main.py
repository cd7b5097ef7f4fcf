"""The `resourcereader` command. Subcommands are entry points, loaded only when they are called."""

import gc
import io
import logging
import os
import signal
import sys
from difflib import get_close_matches
from importlib.metadata import entry_points
from typing import TYPE_CHECKING, Any, NoReturn

import click

from resourcereader.cli.catalog import GROUPS, LISTINGS
from resourcereader.model.errors import ResourceReaderError
from resourcereader.model.text import os_reason, printable, quoted
from resourcereader.runtime.logs import configure_logs, logs_are_json

if TYPE_CHECKING:
    from click.shell_completion import CompletionItem

_ENTRY_POINTS = "resourcereader.commands"
_EXIT_INTERRUPTED = 130
_CHOICE_BREAK = "\n\t"


class _LazyGroup(click.Group):
    """Imports only the subcommand that is called, which keeps start-up short."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(entry_points(group=_ENTRY_POINTS).names)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        found = entry_points(group=_ENTRY_POINTS, name=cmd_name)
        # Modules are never garbage, and searching them for some takes a fifth of a short command's time.
        gc.disable()
        try:
            command: click.Command | None = next((entry.load() for entry in found), None)
        finally:
            gc.freeze()
            gc.enable()
        if command and (listing := LISTINGS.get(cmd_name)):
            command.epilog = f"\b\nExample:\n  resourcereader {cmd_name} {listing.example}".rstrip()
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> tuple[Any, Any, list[str]]:
        names = self.list_commands(ctx)
        if args[0] not in names and not args[0].startswith("-") and not ctx.resilient_parsing:
            meant = get_close_matches(args[0][:100], names, n=1)
            ctx.fail(
                f"No such command {quoted(args[0])}" + "".join(f"; did you mean {each!r}?" for each in meant)
            )
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        names = self.list_commands(ctx)
        groups = {title: [name for name in group if name in names] for title, group in GROUPS.items()}
        groups["Added by plugins"] = [name for name in names if name not in LISTINGS]
        for title, members in groups.items():
            if members:
                with formatter.section(title):
                    width = max(map(len, names))
                    formatter.write_dl([(name.ljust(width), self._summary(ctx, name)) for name in members])

    def shell_complete(self, ctx: click.Context, incomplete: str) -> list["CompletionItem"]:
        from click.shell_completion import CompletionItem

        names = (name for name in self.list_commands(ctx) if name.startswith(incomplete))
        commands = [CompletionItem(name, help=self._summary(ctx, name)) for name in names]
        return commands + click.Command.shell_complete(self, ctx, incomplete)

    def _summary(self, ctx: click.Context, name: str) -> str:
        if name in LISTINGS:
            return LISTINGS[name].summary
        command = self.get_command(ctx, name)
        return command.get_short_help_str(limit=200) if command else ""


@click.group(
    cls=_LazyGroup,
    epilog="\b\nExample:\n  resourcereader console --demo",
    context_settings={"help_option_names": ["-h", "--help"], "show_default": True},
)
@click.version_option(package_name="resourcereader")
def resourcereader() -> None:
    """Lend a Kubernetes cluster's spare capacity to its peers."""
    # The subcommand has been imported, and from here on may have something to clean up.
    if signal.getsignal(signal.SIGINT) is signal.SIG_DFL:
        signal.signal(signal.SIGINT, signal.default_int_handler)


def main() -> None:
    # gRPC's C core reads these when it loads. It would write its own lines between ours, and its
    # fork handlers are of no use to a process that only ever forks to run a credential plugin.
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
    _mend_streams()
    configure_logs("text", "warning")
    try:
        sys.exit(resourcereader(prog_name="resourcereader", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(error.exit_code)
    except click.UsageError as error:
        command = error.ctx.command_path if error.ctx else "resourcereader"
        _fail(
            f"{error.format_message().replace(_CHOICE_BREAK, ' ').rstrip('.')} (see `{command} --help`)",
            error.exit_code,
        )
    except ResourceReaderError as error:
        _fail(str(error), 1)
    except OSError as error:
        # Python would otherwise try to flush a broken standard output again as it exits.
        sys.stdout = sys.stderr
        _fail(f"{error.filename}: {os_reason(error)}" if error.filename else os_reason(error), 1)
    except (click.Abort, KeyboardInterrupt):
        sys.exit(_EXIT_INTERRUPTED)
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL)


def _mend_streams() -> None:
    """A closed stream's number must not go to a socket. Writing a result to it still fails."""
    for number, name, access in (
        (0, "stdin", os.O_RDONLY),
        (1, "stdout", os.O_RDONLY),
        (2, "stderr", os.O_WRONLY),
    ):
        if (stream := getattr(sys, name)) is None:
            os.dup2(os.open(os.devnull, access), number)
            if number:
                setattr(sys, name, os.fdopen(number, "w", closefd=False))
        elif number and isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")


def _fail(message: str, exit_code: int) -> NoReturn:
    if logs_are_json():
        logging.getLogger(__name__).critical("%s", message)
    else:
        click.echo(f"Error: {printable(message)}", err=True)
    sys.exit(exit_code)
