"""How a link is shared between owners and borrowers."""

from typing import NamedTuple

import msgspec

EGRESS, INGRESS = "egress", "ingress"


class Shares(msgspec.Struct, frozen=True):
    """One direction, in bits a second. Owners have the rest, and may use all that borrowers leave."""

    total: int
    least: int
    """What borrowers keep while owners want the whole link."""
    most: int
    """What they get while owners are quiet."""
    borrowers: tuple[str, ...] = ()
    """Their addresses."""


class Traffic(NamedTuple):
    egress: Shares
    ingress: Shares
    devices: tuple[str, ...]
    """With none, those of the default routes."""
