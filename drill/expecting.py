"""Waiting for a fault to show."""

from collections.abc import Callable

from lab.processes import wait_for


class NoEffectError(Exception):
    """The fault did not show where it should have, so the drill would have proved nothing."""


def expect(what: str, check: Callable[[], object], *, seconds: float = 60) -> None:
    try:
        wait_for(check, seconds=seconds, pause=0.4)
    except TimeoutError:
        raise NoEffectError(f"waited in vain for {what}") from None


def require(what: str, holds: bool) -> None:
    if not holds:
        raise NoEffectError(f"expected {what}")
