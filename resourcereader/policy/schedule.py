"""Windows of the week in which another share holds."""

import re
from datetime import UTC, datetime, tzinfo
from fractions import Fraction
from typing import Annotated, Any
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import Meta

from resourcereader.documents.typed.complaints import suggestion
from resourcereader.documents.typed.records import StrictRecord, converted
from resourcereader.documents.typed.values import as_text
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted
from resourcereader.policy.values import Share

MAX_WINDOWS = 32
_DAY_MINUTES = 24 * 60
_DAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_WORDS = {
    "weekdays": "mon-fri",
    "weekends": "sat-sun",
    "weekend": "sat-sun",
    "noon": "12:00",
    "midnight": "0:00",
}
# Not 8.30, which Helm would pass on as 8.3.
_CLOCK = re.compile(r"([0-9]{1,2})(?::([0-5][0-9])(?::00)?)? ?(am|pm)?")


def _spelt_out(text: str) -> str:
    return _WORDS.get(word := text.strip().lower(), word)


def _day(text: str) -> int:
    word = text.strip().lower()
    for number, name in enumerate(_DAYS):
        if len(word) > 1 and word in (name[: len(word)], f"{name}s"):
            return number
    raise InputError(f"{quoted(text)} is not a day; write it like Mon, Friday or Mon-Fri")


def _days(written: object) -> frozenset[int]:
    days: set[int] = set()
    for entry in written if isinstance(written, list | tuple) else as_text(written).split(","):
        first, *last = map(_day, re.split(r"[-\u2013]| to ", _spelt_out(as_text(entry)), maxsplit=1))
        days.update((first + later) % 7 for later in range((last[0] - first) % 7 + 1 if last else 1))
    if not days:
        raise InputError("is empty; leave it out to mean every day")
    return frozenset(days)


def _minutes(text: str) -> int:
    if match := _CLOCK.fullmatch(_spelt_out(text)):
        hour, minute, half = int(match[1]), int(match[2] or 0), match[3]
        if half and 1 <= hour <= 12:
            return (hour % 12 + 12 * (half == "pm")) * 60 + minute
        if not half and hour * 60 + minute <= _DAY_MINUTES:
            return hour * 60 + minute
    raise InputError(f'{quoted(text)} is not a time of day; write it like "08:00"')


def _zone(text: str) -> tzinfo:
    try:
        return ZoneInfo(text)
    except (LookupError, ValueError, OSError):
        hint = suggestion(text, sorted(available_timezones())) if "/" in text else ""
        hint = hint if "did you mean" in hint else "; write it like Europe/Rome"
        raise InputError(f"{quoted(text)} is not a time zone{hint}") from None


_Time = Annotated[int, converted(str, _minutes, description='Such as "08:00".', type=["string", "number"])]


class Window(StrictRecord, frozen=True):
    share: Share
    days: Annotated[
        frozenset[int],
        converted(Any, _days, description="Those on which it starts.", type=["array", "string"]),
    ] = frozenset(range(7))
    start: _Time = msgspec.field(default=0, name="from")
    end: _Time = msgspec.field(default=_DAY_MINUTES, name="to")
    time_zone: Annotated[Any, converted(str, _zone, description="Such as Europe/Rome.", type="string")] = UTC

    def __post_init__(self) -> None:
        if self.start in (self.end, _DAY_MINUTES):
            raise InputError("from and to leave no time between them; for whole days, leave both out")

    def is_open(self, time: float) -> bool:
        """By the clock on the wall, so daylight saving needs no rule of its own."""
        local = datetime.fromtimestamp(time, self.time_zone)
        return self.covers(local.weekday(), local.hour * 60 + local.minute)

    def covers(self, day: int, minute: int) -> bool:
        if self.start < self.end:
            return day in self.days and self.start <= minute < self.end
        return day in self.days if minute >= self.start else minute < self.end and (day - 1) % 7 in self.days


Schedules = Annotated[
    tuple[Window, ...], Meta(max_length=MAX_WINDOWS, description="The first that is open replaces the share.")
]


def open_share(windows: tuple[Window, ...], time: float) -> Fraction | None:
    return next((window.share for window in windows if window.is_open(time)), None)
