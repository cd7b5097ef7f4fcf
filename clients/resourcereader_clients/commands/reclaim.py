"""The `reclaim` command."""

import asyncio
from dataclasses import dataclass

import click

from resourcereader.cli.options import OBJECT_NAME, SECONDS, Parsed, bundled, kubeconfig_options
from resourcereader.concurrency.tasks import running
from resourcereader.kube.client.access import ClusterLocation
from resourcereader.kube.client.api import ApiClient
from resourcereader.kube.client.credentials import Credentials
from resourcereader.kube.failures import AccessError
from resourcereader.model.errors import InputError, UnavailableError
from resourcereader.model.liqo_labels import PEER_LABEL
from resourcereader.model.selectors import check_label
from resourcereader.model.text import printable
from resourcereader_clients.commands.views.progress import show_progress
from resourcereader_clients.reclaim.drain import Drain
from resourcereader_clients.reclaim.targets import NodeTarget, PeerTarget, Target

_WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations"
# Servers, agents and the webhook learn of the record from a watch. An earlier replacement could land again.
_NOTICE_SECONDS = 1


def _peer(text: str) -> str:
    if not text:
        raise InputError("is empty")
    check_label(PEER_LABEL, [text])
    return text


@dataclass(frozen=True, kw_only=True)
class _Manner:
    dry_run: bool
    no_wait: bool
    timeout: float
    grace_period: int | None


@click.command()
@kubeconfig_options
@click.option("--node", type=OBJECT_NAME, help="Take this node back from all peers and borrowers.")
@click.option("--peer", type=Parsed("id", _peer), help="Take back all that this peer holds.")
@click.option("--undo", is_flag=True, help="Offer it again.")
@bundled(
    "manner",
    _Manner,
    click.option("--dry-run", is_flag=True, help="Show what would be evicted, and change nothing."),
    click.option(
        "--no-wait", is_flag=True, help="Ask for each eviction once, and do not wait for the pods to end."
    ),
    click.option("--timeout", type=SECONDS, default="5m", help="When to give up; 0 is never."),
    click.option(
        "--grace-period", type=click.IntRange(0, 86_400), help="Seconds, in place of each pod's own."
    ),
)
def reclaim(
    *, cluster: ClusterLocation, node: str | None, peer: str | None, undo: bool, manner: _Manner
) -> None:
    """Take back a node, or all that a peer holds, and evict the borrowers. Owners' pods are left alone.

    It stays in force until --undo, even if some pods could not be evicted.
    """
    if bool(node) == bool(peer):
        raise click.UsageError("give one of --node and --peer")
    target = NodeTarget(node) if node else PeerTarget(str(peer))

    async def run() -> None:
        async with ApiClient(Credentials(cluster)) as api:
            await (_undo if undo else _reclaim)(api, target, manner)

    asyncio.run(run())


def _say(text: str) -> None:
    click.echo(printable(text))


async def _undo(api: ApiClient, target: Target, manner: _Manner) -> None:
    if not await target.is_recorded(api):
        _say(f"{target} is not reclaimed")
    elif manner.dry_run:
        _say(f"would end the reclaim of {target}")
    else:
        await target.record(api, is_reclaimed=False)
        _say(f"{target} is no longer reclaimed")


async def _reclaim(api: ApiClient, target: Target, manner: _Manner) -> None:
    is_recorded = await target.is_recorded(api)
    if doubt := await _doubt_about_webhook(api):
        click.echo(
            printable(f"Warning: {doubt}, so the pods that peers send meanwhile may land again"), err=True
        )
    if not is_recorded and isinstance(target, PeerTarget) and not await target.guests(api):
        click.echo(
            f"Warning: the {target} has no pods here; if the id is misspelt, run this again with --undo",
            err=True,
        )
    if not (is_recorded or manner.dry_run):
        await target.record(api, is_reclaimed=True)
        await asyncio.sleep(_NOTICE_SECONDS)
    _say(f"would reclaim {target}" if manner.dry_run else f"{target} is reclaimed; --undo ends that")
    drain = Drain(api, target, _say, dry_run=manner.dry_run, grace_seconds=manner.grace_period)
    waits = not (manner.dry_run or manner.no_wait)
    async with running(show_progress(lambda: f"Pods left: {len(drain.left):,}")):
        await (drain.until_empty(manner.timeout) if waits else drain.once())
    blocked = [pod for pod in drain.left if waits or pod.uid in drain.refusals]
    for pod in blocked:
        _say(f"blocked: {pod.key}: {drain.obstacle(pod)}")
    _say(f"pods {'to evict' if manner.dry_run else 'evicted'}: {len(drain.evicted):,}")
    if blocked and not manner.dry_run:
        left = f"{target} still has {len(blocked):,} of its pods, listed above"
        raise UnavailableError(f"{'the time is up, and ' * waits}{left}; run the command again to go on")


async def _doubt_about_webhook(api: ApiClient) -> str | None:
    try:
        listed = await api.call("GET", _WEBHOOKS, needs="list mutatingwebhookconfigurations")
    except AccessError:
        return "it is not known whether the webhook is installed"
    names = (hook["name"] for each in listed["items"] for hook in each.get("webhooks") or ())
    return (
        None if any(name.endswith(".resourcereader.io") for name in names) else "the webhook is not installed"
    )
