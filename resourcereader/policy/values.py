"""The kinds of value in a policy file. Numbers are read from their text, so they are exact."""

import re
from fractions import Fraction
from functools import lru_cache
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from resourcereader.documents.typed.complaints import closest
from resourcereader.documents.typed.records import AMOUNT_PATTERN, Amount, Name, StrictRecord, converted
from resourcereader.documents.typed.values import as_name
from resourcereader.model.errors import InputError
from resourcereader.model.offers import MAX_CLUSTER_ID_BYTES, check_cluster_id
from resourcereader.model.quantity import Quantity
from resourcereader.model.resources import STANDARD_RESOURCES, parse_amount
from resourcereader.model.text import quoted
from resourcereader.net.address import Address
from resourcereader.net.tls import Tls

MAX_RESOURCES = 256
_PERCENTAGE = re.compile(
    r"\s*(\+?(?:[0-9]{1,20}\.?[0-9]{0,20}|\.[0-9]{1,20})(?:[eE][+-]?[0-9]{1,2})?)\s*(?:%\s*)?"
)
_WEIGHT = r"[0-9]{1,9}(\.[0-9]{1,3})?"


def parse_share(text: str) -> Fraction:
    """`80` and `80%` both give 4/5."""
    match = _PERCENTAGE.fullmatch(text)
    if match is None or (percent := Fraction(match[1])) > 100:
        raise InputError(f"{quoted(text)} is not a percentage from 0 to 100")
    return percent / 100


def _thousandths(text: str) -> int:
    if not re.fullmatch(_WEIGHT, text) or not (thousandths := int(Fraction(text) * 1000)):
        raise InputError(f"{quoted(text)} is not a number above 0 with at most three decimals")
    return thousandths


@lru_cache(maxsize=4096)
def _resource_name(name: str) -> str:
    """A cap on `cpus` would cap nothing, and nobody would notice."""
    if "/" not in as_name(name):
        meant = "memory" if name.lower() == "mem" else closest(name, STANDARD_RESOURCES, cutoff=0.8)
        if meant not in (None, name):
            raise InputError(f"unknown resource; did you mean {meant!r}?")
    return name


def _limit(text: str) -> Quantity | Fraction:
    return parse_share(text) if text.strip().endswith("%") else parse_amount(text)


def nanos_of_limit(limit: Quantity | Fraction, whole: int) -> int:
    return limit.nanos if isinstance(limit, Quantity) else whole * limit.numerator // limit.denominator


class _TlsFiles(StrictRecord, frozen=True):
    ca: Name | None = None
    cert: Name | None = None
    key: Name | None = None
    server_name: Name | None = None


Share = Annotated[
    Fraction,
    converted(
        str,
        parse_share,
        description='A percentage, such as 80 or "80%".',
        type=["number", "string"],
        minimum=0,
        maximum=100,
        pattern=r"^ *(100(\.0*)?|[0-9]{1,2}(\.[0-9]*)?|\.[0-9]+) *%? *$",
    ),
]
Weight = Annotated[
    int,
    converted(
        str, _thousandths, type=["number", "string"], exclusiveMinimum=0, pattern=f"^(?=.*[1-9]){_WEIGHT}$"
    ),
]
ResourceName = Annotated[str, converted(str, _resource_name)]
Quantities = Annotated[dict[ResourceName, Amount], Meta(max_length=MAX_RESOURCES)]
Limit = Annotated[
    Any,
    converted(
        str,
        _limit,
        description='An amount, or a percentage of allocatable such as "25%".',
        type=["number", "string"],
        minimum=0,
        pattern=rf"{AMOUNT_PATTERN}|^ *(100(\.0*)?|[0-9]{{1,2}}(\.[0-9]*)?|\.[0-9]+) *% *$",
    ),
]
"""A `Quantity`, or a `Fraction` of a pool's size."""
Limits = Annotated[dict[ResourceName, Limit], Meta(max_length=MAX_RESOURCES)]
PoolName = Annotated[str, converted(str, lambda text: text and as_name(text))]
ClusterId = Annotated[str, converted(Name, check_cluster_id, maxLength=MAX_CLUSTER_ID_BYTES)]
HostPort = Annotated[
    str,
    converted(
        str,
        lambda text: str(Address.parse(text)),
        type="string",
        pattern=r"^(\[[0-9A-Fa-f:.]+\]|[A-Za-z0-9_.-]*):[0-9]{1,5}$",
    ),
]
TlsFiles = Annotated[
    Tls,
    converted(
        _TlsFiles,
        lambda files: Tls(**msgspec.structs.asdict(files)),
        dependentRequired={"cert": ["key"], "key": ["cert"]},
    ),
]
