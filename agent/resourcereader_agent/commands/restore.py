"""The `agent-restore` command."""

from pathlib import Path

import click

from resourcereader.model.errors import UnavailableError
from resourcereader.runtime.logs import configure_logs
from resourcereader_agent.commands.host_options import host_options
from resourcereader_agent.executor.batch import Batch
from resourcereader_agent.executor.journal import FILE_NAME, Journal
from resourcereader_agent.executor.kernel_files import KernelFiles
from resourcereader_agent.host.cgroups import Cgroups
from resourcereader_agent.host.layout import Host


@click.command("agent-restore")
@host_options
@click.option("--dry-run", is_flag=True, help="Log each write, and make none.")
def agent_restore(host: Host, dry_run: bool) -> None:
    """Put back every kernel setting that the agent changed. The agent must have stopped."""
    configure_logs("text", "info")
    journal = Journal(host.state_dir, host.root)
    journal.open(create=False)
    if not journal.entries:
        click.echo(f"Nothing to restore: {host.state_dir}/{FILE_NAME} has no record from this boot.")
        return
    # With the wrong root every cgroup would seem to have gone, and its record would be dropped.
    cgroups = Cgroups(host.root)
    if not Path(cgroups.mount_of("cpu")).is_dir():
        raise UnavailableError(f"there are no cgroups under {host.root}; check --host-root")
    journal.durable = not dry_run
    batch = Batch(KernelFiles(host.root, cgroups, dry_run=dry_run), journal)
    for target in journal.entries:
        batch.restore(target, "restoring, as asked")
    outcome = batch.carry_out()
    if journal.entries:
        target = next(iter(journal.entries))
        cause = outcome.failed.get(target, "something that it depends on has changed")
        raise UnavailableError(
            f"{len(journal.entries)} could not be restored, and stay on record; "
            f"the first is {target.file} of {target.folder!r}: {cause}"
        )
    click.echo(f"{'Would restore' if dry_run else 'Restored'} with {outcome.writes.total()} writes.")
