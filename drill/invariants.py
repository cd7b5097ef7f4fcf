"""What must hold throughout, whatever is broken."""

import itertools
import threading
from contextlib import ExitStack
from typing import Self

import grpc

from drill.offers import Amounts, Offer, count_offers, ordinary, read_offer
from drill.settings import BALLAST, SHARES
from drill.stage import Stage
from lab.cluster import PODS

MOST_GROWTH_MIB = 10
_POLL_SECONDS = 0.1
# A replica that has just started must be met before it has listed anything.
_CHANNEL_OPTIONS = [
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 100),
    ("grpc.enable_http_proxy", 0),
]


def flaw_in(offer: Offer, ballast: Amounts) -> str | None:
    """The ballast never changes, so any other figure for its pool comes from a part of the cluster."""
    if any(amount < 0 for amounts in offer.values() for amount in amounts.values()):
        return f"a negative offer: {offer}"
    if (found := ordinary(offer.get(BALLAST, {}))) != ballast:
        return f"a half-built or wrong offer: {found} for the ballast, which has {ballast}"
    return None


class Invariants:
    """Polls the offers in the background. The rest leaves lasting traces, which `inspect` looks for."""

    def __init__(self, stage: Stage) -> None:
        self.violations: dict[tuple[str, str], str] = {}
        """The first of each kind for each subject."""
        self.offers_checked = dict.fromkeys(stage.ports, 0)
        self.growth_mib: dict[str, float] = {}
        self._stage = stage
        self._ballast = {peer: offer[BALLAST] for peer, offer in count_offers(stage.api).items()}
        self._first_mib: dict[int, float] = {}
        self._stopped = threading.Event()
        self._polling = ExitStack()

    def __enter__(self) -> Self:
        for name in self._stage.ports:
            thread = threading.Thread(target=self._poll, args=[name], daemon=True)
            thread.start()
            self._polling.callback(thread.join)
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._polling.close()
        for name, count in self.offers_checked.items():
            if not count:
                self.note(name, "unchecked", "never answered a poll")

    def note(self, subject: str, kind: str, text: str) -> None:
        self.violations.setdefault((subject, kind), f"{subject}: {text}")

    def inspect(self) -> None:
        """Needs the API server."""
        for name, (_, process) in self._stage.lender.owners.items():
            stored = self._stage.api.send("GET", f"{PODS}/{name}")
            if not stored.ok or "deletionTimestamp" in stored.json()["metadata"]:
                self.note(name, "evicted", "an owner's pod was evicted")
            if process.child.poll() is not None:
                self.note(name, "killed", "an owner's process was killed")
        for name, daemon in self._stage.daemons.items():
            if daemon.child.poll() is not None:
                self.note(name, "exit", f"exited by itself with {daemon.child.returncode}")
                continue
            now = daemon.memory_mib("VmRSS")
            growth = now - self._first_mib.setdefault(daemon.child.pid, now)
            self.growth_mib[name] = max(growth, self.growth_mib.get(name, 0))
            if growth > MOST_GROWTH_MIB:
                self.note(name, "memory", f"memory grew by {growth:.1f} MiB, to {now:.1f}")
        for command in ("serve", "slo-controller", "agent"):
            for log in self._stage.folder.glob(f"{command}-*.log"):
                if "Traceback" in log.read_text(errors="replace"):
                    self.note(log.name, "traceback", "has a traceback")

    def _poll(self, name: str) -> None:
        peers = itertools.cycle(SHARES)
        with grpc.insecure_channel(f"127.0.0.1:{self._stage.ports[name]}", _CHANNEL_OPTIONS) as channel:
            while not self._stopped.wait(_POLL_SECONDS):
                peer = next(peers)
                try:
                    flaw = flaw_in(read_offer(channel, peer), self._ballast[peer])
                except grpc.RpcError as error:
                    if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
                        self.note(name, "status", f"answered {error.code().name}")
                    continue
                except ValueError as error:
                    flaw = f"an unreadable offer: {error}"
                self.offers_checked[name] += 1
                if flaw:
                    self.note(name, flaw.partition(":")[0], flaw)
