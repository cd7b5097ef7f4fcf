"""Owners' stalls that borrowers can be the cause of, and what follows from a series of them."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from resourcereader.model.resources import CPU, MEMORY

IO = "io"
STALLING_RESOURCES = (CPU, MEMORY, IO)

# More than one reading, so that a single burst is let pass.
_HOLD_SECONDS = 0.9
_EVICT_AFTER_SECONDS = 12
_SQUEEZE_SECONDS, _LONGEST_SQUEEZE_SECONDS = 30, 480


class Stall(NamedTuple):
    """The worst of one resource."""

    owner: str
    percent: int
    users: Mapping[str, int]
    """By UID, the borrowers that use the resource: millicores, bytes, or bytes a second."""
    disks: Collection[str] = ()

    def described(self, resource: str) -> str:
        return f"{self.owner} waits for {resource} {self.percent}% of the time"


@dataclass(slots=True)
class _Episode:
    latest: Stall
    felt_at: float
    squeeze_seconds: float
    suffered_seconds: float = 0


class Stalling:
    """A stall that lasts starts an episode, which ends once none has been felt for a while."""

    def __init__(self) -> None:
        self.pressed: dict[str, Stall] = {}
        """By resource, the stalls that go on now."""
        self.quiet_seconds = math.inf
        self._episodes: dict[str, _Episode] = {}
        self._ended: dict[str, _Episode] = {}
        self._felt_since: dict[str, float] = {}

    @property
    def squeezed(self) -> dict[str, Stall]:
        """By resource, the latest stall of each episode."""
        return {resource: each.latest for resource, each in self._episodes.items()}

    @property
    def evicts_for(self) -> list[str]:
        """Squeezing has not helped."""
        return [
            name for name in self.pressed if self._episodes[name].suffered_seconds >= _EVICT_AFTER_SECONDS
        ]

    def observe(self, now: float, felt: Mapping[str, Stall]) -> None:
        self._felt_since = {resource: self._felt_since.get(resource, now) for resource in felt}
        before = self.pressed
        self.pressed = {
            name: stall for name, stall in felt.items() if now - self._felt_since[name] >= _HOLD_SECONDS
        }
        for resource, stall in self.pressed.items():
            episode = self._episodes.setdefault(
                resource, _Episode(stall, now, self._squeeze_for(resource, now))
            )
            episode.suffered_seconds += now - episode.felt_at if resource in before else 0
            episode.latest, episode.felt_at = stall, now
        for resource, episode in list(self._episodes.items()):
            if now - episode.felt_at >= episode.squeeze_seconds:
                self._ended[resource] = self._episodes.pop(resource)
        self.quiet_seconds = min((now - each.felt_at for each in self._episodes.values()), default=math.inf)

    def _squeeze_for(self, resource: str, now: float) -> float:
        """Twice as long after a relapse, since each release costs the owner a few seconds."""
        last = self._ended.get(resource)
        if last is None or now - last.felt_at > 2 * last.squeeze_seconds:
            return _SQUEEZE_SECONDS
        return min(2 * last.squeeze_seconds, _LONGEST_SQUEEZE_SECONDS)
