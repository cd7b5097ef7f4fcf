"""Percentages, read exactly."""

import re
from fractions import Fraction

from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

_PERCENTAGE = re.compile(
    r"\s*(\+?(?:[0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})(?:[eE][+-]?[0-9]{1,2})?)\s*(?:%\s*)?"
)


def parse_share(text: str) -> Fraction:
    """`80` and `80%` both give 4/5."""
    match = _PERCENTAGE.fullmatch(text)
    if match is None or (percent := Fraction(match[1])) > 100:
        raise InputError(f"{quoted(text)} is not a percentage from 0 to 100")
    return percent / 100
