"""Kubernetes quantities, held exactly as a whole number of billionths."""

import math
import re
from dataclasses import dataclass
from enum import Enum
from fractions import Fraction
from typing import Self

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

NANOS = 10**9
MAX_INT64 = 2**63 - 1
MAX_DIGITS = 1000

_DECIMAL_POWERS = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIXES = {power: suffix for suffix, power in _DECIMAL_POWERS.items()}
_BINARY_SUFFIXES = ("", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei")
_GRAMMAR = re.compile(
    r"(?P<sign>[+-]?)(?=\.?[0-9])(?P<whole>[0-9]*)(?:\.(?P<fraction>[0-9]*))?"
    r"(?:(?P<binary>[KMGTPE]i)|[eE](?P<exponent>[+-]?[0-9]+)|(?P<decimal>[numkMGTPE]?))"
)


class Notation(Enum):
    """How a quantity was written, which decides how it is printed."""

    DECIMAL = "DecimalSI"
    BINARY = "BinarySI"
    EXPONENT = "DecimalExponent"


class QuantityTooLargeError(InputError):
    """Well formed, but with so many digits that working it out would be an attack."""


@dataclass(frozen=True, slots=True, eq=False)
class Quantity:
    """An amount of a resource. `str()` gives Kubernetes' canonical form.

    It adds, subtracts and compares exactly, with another one or with a number of cores, bytes or pieces.
    """

    nanos: int
    notation: Notation = Notation.DECIMAL

    @classmethod
    def parse(cls, text: str) -> Self:
        """Like Kubernetes, rounds away from zero to `1n` and caps binary notation at 2^63 - 1."""
        match = _GRAMMAR.fullmatch(text)
        if match is None:
            raise InputError(f"{quoted(text)} is not a quantity; write it like 500m, 2 or 4Gi")
        if len(text) > MAX_DIGITS or int(match["exponent"] or 0) > MAX_DIGITS:
            raise QuantityTooLargeError(f"{quoted(text)} has more than {MAX_DIGITS} digits")

        fraction = match["fraction"] or ""
        digits = int(match["whole"] + fraction)
        if match["binary"]:
            digits *= 1024 ** _BINARY_SUFFIXES.index(match["binary"])
            nanos, notation = min(_to_nanos(digits, -len(fraction)), MAX_INT64 * NANOS), Notation.BINARY
        elif match["exponent"]:
            nanos, notation = _to_nanos(digits, int(match["exponent"]) - len(fraction)), Notation.EXPONENT
        else:
            power = _DECIMAL_POWERS[match["decimal"]]
            nanos, notation = _to_nanos(digits, power - len(fraction)), Notation.DECIMAL
        return cls(-nanos if match["sign"] == "-" else nanos, notation)

    @property
    def value(self) -> Fraction:
        """In cores, bytes or pieces."""
        return Fraction(self.nanos, NANOS)

    def __float__(self) -> float:
        return self.nanos / NANOS

    def __neg__(self) -> "Quantity":
        return Quantity(-self.nanos, self.notation)

    def __add__(self, other: "Quantity | float") -> "Quantity":
        """As in Kubernetes, the sum is written like its first part that is not 0."""
        if (nanos := _nanos_of(other)) is None or isinstance(nanos, float):
            return NotImplemented
        notation = other.notation if isinstance(other, Quantity) and not self.nanos else self.notation
        return Quantity(self.nanos + round(nanos), notation)

    __radd__ = __add__

    def __sub__(self, other: "Quantity | float") -> "Quantity":
        return NotImplemented if _nanos_of(other) is None else self + -other

    def __rsub__(self, other: float) -> "Quantity":
        return -self + other

    def __eq__(self, other: object) -> bool:
        return NotImplemented if (nanos := _nanos_of(other)) is None else self.nanos == nanos

    def __hash__(self) -> int:
        return hash(self.nanos // NANOS if self.nanos % NANOS == 0 else self.value)

    def __lt__(self, other: "Quantity | float") -> bool:
        return NotImplemented if (nanos := _nanos_of(other)) is None else self.nanos < nanos

    def __le__(self, other: "Quantity | float") -> bool:
        return NotImplemented if (nanos := _nanos_of(other)) is None else self.nanos <= nanos

    def __gt__(self, other: "Quantity | float") -> bool:
        return NotImplemented if (nanos := _nanos_of(other)) is None else self.nanos > nanos

    def __ge__(self, other: "Quantity | float") -> bool:
        return NotImplemented if (nanos := _nanos_of(other)) is None else self.nanos >= nanos

    def __str__(self) -> str:
        if self.nanos == 0:
            return "0"
        whole, remainder = divmod(self.nanos, NANOS)
        if self.notation is Notation.BINARY and remainder == 0 and abs(whole) >= 1024:
            digits, steps = _divide_out(whole, 1024)
            if steps < len(_BINARY_SUFFIXES):
                return f"{digits}{_BINARY_SUFFIXES[steps]}"
        digits, steps = _divide_out(self.nanos, 1000)
        power = 3 * steps - 9
        if power and (self.notation is Notation.EXPONENT or power not in _DECIMAL_SUFFIXES):
            return f"{digits}e{power}"
        return f"{digits}{_DECIMAL_SUFFIXES[power]}"

    def __repr__(self) -> str:
        return f"Quantity.parse({str(self)!r})"


def _nanos_of(other: object) -> int | Fraction | float | None:
    """A float counts as it is printed, so that `100m` equals 0.1. Only one that is not finite stays one."""
    if isinstance(other, Quantity):
        return other.nanos
    if isinstance(other, float):
        return Fraction(repr(other)) * NANOS if math.isfinite(other) else other
    return other * NANOS if isinstance(other, int | Fraction) else None


def _to_nanos(digits: int, power: int) -> int:
    # Below this floor every value rounds up to 1n, so the power need not be worked out.
    shift = max(power + 9, -2 * MAX_DIGITS)
    scale: int = 10 ** abs(shift)
    return digits * scale if shift >= 0 else -(-digits // scale)


def _divide_out(number: int, base: int) -> tuple[int, int]:
    steps = 0
    while number % base == 0:
        number //= base
        steps += 1
    return number, steps
