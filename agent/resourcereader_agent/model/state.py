"""The agent's one state, and every move between states.

    PASSIVE <-- the settings --> BLIND <-- an obstacle to lending --> LENDING

Sustained pressure, or an owner's stall, leads from any of these to WITHDRAWN, on a node that has opted in.
Recovery or opting out leads back. STANDING_DOWN is entered at start, and never left.
"""

from collections.abc import Mapping, Sequence
from enum import StrEnum

from resourcereader_agent.model.pressure import Guard, Pressure
from resourcereader_agent.model.stalling import Stall, Stalling

_TICKS_TO_TAINT = 2
_TICKS_TO_EVICT = 3
# The taint keeps owners off the node too, so it goes soon after the pressure.
TAINT_SECONDS = 20


class State(StrEnum):
    """What the agent is doing about the loan. The QoS strategies run in every state but STANDING_DOWN."""

    PASSIVE = "Passive"
    """Nothing is lent: the node has not opted in, lending is off, or no settings are valid yet."""
    LENDING = "Lending"
    """The loan follows what the owners leave idle."""
    WITHDRAWN = "Withdrawn"
    """There was pressure. The first tick cuts the loan to 0, the second taints the node, and from the third
    borrowers are evicted for as long as the pressure lasts."""
    BLIND = "Blind"
    """The agent cannot measure, limit or evict, so the loan is 0. Nobody is evicted for that."""
    STANDING_DOWN = "StandingDown"
    """The agent was started to undo everything that it did to the node."""


class StateMachine:
    """Told of settings and of readings, and asked by the parts that act. It does no I/O."""

    def __init__(self, *, standing_down: bool = False) -> None:
        self.state = State.STANDING_DOWN if standing_down else State.PASSIVE
        self.guard: Guard | None = None
        """Set while the node has opted in."""
        self.pressure = Pressure()
        self.stalling = Stalling()
        self._lends = False
        self._is_able = False
        self._has_eased = False
        self._ticks_withdrawn = 0

    @property
    def is_withdrawn(self) -> bool:
        return self.state is State.WITHDRAWN

    @property
    def wants_taint(self) -> bool:
        return self._ticks_withdrawn >= _TICKS_TO_TAINT and not self._has_eased

    @property
    def evicts_for(self) -> Sequence[str]:
        """The resources for which borrowers must go now."""
        return self.pressure.pressed if self._ticks_withdrawn >= _TICKS_TO_EVICT else ()

    def configure(self, guard: Guard | None, *, lends: bool, tainted: bool) -> None:
        """Detection carries on through a change of settings."""
        if guard is None:
            self.pressure, self.stalling, self._ticks_withdrawn = Pressure(), Stalling(), 0
        elif self.guard is None and tainted:
            # The taint is how an earlier run of the agent says that the node has not recovered yet.
            self._ticks_withdrawn = 1
        self.guard, self._lends = guard, lends
        self._move()

    def tick(
        self,
        now: float,
        percents: Mapping[str, int] | None,
        *,
        is_able: bool,
        stalls: Mapping[str, Stall] | None = None,
    ) -> None:
        self._is_able = is_able
        if self.guard is not None:
            self.pressure.observe(now, percents, self.guard)
            self.stalling.observe(now, stalls or {})
            is_pressed = self.pressure.pressed or self.stalling.pressed
            withdrawn = (
                is_pressed or self.stalling.squeezed or (self.is_withdrawn and not self.pressure.is_calm)
            )
            self._ticks_withdrawn = self._ticks_withdrawn + 1 if withdrawn else 0
            quiet_seconds = min(self.pressure.quiet_seconds, self.stalling.quiet_seconds)
            self._has_eased = (self._has_eased or quiet_seconds >= TAINT_SECONDS) and not is_pressed
        self._move()

    def _move(self) -> None:
        if self.state is State.STANDING_DOWN:
            return
        if self._ticks_withdrawn:
            self.state = State.WITHDRAWN
        elif not self._lends:
            self.state = State.PASSIVE
        else:
            self.state = State.LENDING if self._is_able else State.BLIND
