"""The highest usage of one resource in each hour."""

from dataclasses import dataclass, field

SLOT_SECONDS = 3600
DAY = 24
WEEK = 7 * DAY
KEPT = 4 * WEEK
UNKNOWN = -1


@dataclass(slots=True)
class History:
    """Only the distance between two times matters, so a clock that is set anew loses nothing."""

    peaks: list[int] = field(default_factory=list)
    """Oldest first. The last is of the present hour."""
    slot: int = 0
    """That hour's number on the clock."""

    @property
    def hours_known(self) -> int:
        return len(self.peaks) - self.peaks.count(UNKNOWN)

    def add(self, time: float, usage: int) -> bool:
        """Whether a new hour began."""
        slot, peaks = int(time // SLOT_SECONDS), self.peaks
        steps, self.slot = slot - self.slot, slot
        if peaks and steps <= 0:
            if usage > peaks[-1]:
                peaks[-1] = usage
            return False
        # Whole weeks of a gap are left out. That keeps the time of the week, and most of what is known.
        peaks += [UNKNOWN] * ((steps - 1) % WEEK if peaks else 0)
        peaks.append(usage)
        del peaks[:-KEPT]
        return True
