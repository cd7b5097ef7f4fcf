"""The chart's `lending` values, which are the agent's settings in our own words.

A key that is not set leaves the matter to Volcano's ConfigMap, the NodeSLO, the flags or the defaults.
"""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, Literal

from msgspec import Meta

from resourcereader.documents.merge import merge
from resourcereader.documents.parse import parse_documents
from resourcereader.documents.typed.complaints import FieldError, Inside
from resourcereader.documents.typed.reader import read
from resourcereader.documents.typed.records import Amount, Name, Percent, Positive, StrictRecord
from resourcereader.documents.typed.selectors import LabelSelector
from resourcereader.documents.typed.values import as_mapping
from resourcereader.model.errors import InputError
from resourcereader.model.selectors import matches

LENDING_KEY = "lending.yaml"
MAX_EXCEPTIONS = 1000

_Level = Annotated[int, Meta(ge=1, le=100)]


class Watermark(StrictRecord, frozen=True):
    high: _Level | None = None
    low: _Level | None = None

    def __post_init__(self) -> None:
        if self.high and self.low and self.low > self.high:
            raise FieldError(".low", f"is {self.low}, which is over the high watermark of {self.high}")


class Watermarks(StrictRecord, frozen=True):
    cpu: Watermark = Watermark()
    memory: Watermark = Watermark()


class Disk(StrictRecord, frozen=True):
    device: Name
    read_bytes_per_second: Amount | None = None
    write_bytes_per_second: Amount | None = None
    reads_per_second: Positive | None = None
    writes_per_second: Positive | None = None

    def __post_init__(self) -> None:
        rates = {
            "readBytesPerSecond": self.read_bytes_per_second,
            "writeBytesPerSecond": self.write_bytes_per_second,
        }
        for key, rate in rates.items():
            if rate is not None and rate.value < 1:
                raise FieldError(f".{key}", f"is {rate}, which is under one byte; a megabyte is 1M")
        if all(each is None for each in (*rates.values(), self.reads_per_second, self.writes_per_second)):
            raise InputError("names a device, and no limit")


class Network(StrictRecord, frozen=True):
    link_megabits: Annotated[int, Meta(ge=0, le=10**7)] | None = None
    least_percent: Percent = 5
    most_percent: Percent = 40

    def __post_init__(self) -> None:
        if self.least_percent > self.most_percent:
            raise FieldError(".mostPercent", f"is under leastPercent, which is {self.least_percent}")


class Protection(StrictRecord, frozen=True):
    cpu_priority: bool | None = None
    cpu_ceiling_percent: Percent | None = None
    owner_stall_percent: Percent | None = None
    disks: Annotated[tuple[Disk, ...], Meta(max_length=256)] | None = None
    network: Network = Network()


class Terms(StrictRecord, frozen=True):
    """Those of one node."""

    enabled: bool | None = None
    resources: Annotated[tuple[Literal["cpu", "memory"], ...], Meta(max_length=2)] | None = None
    percent_of_idle: _Level | None = None
    watermarks: Watermarks = Watermarks()
    protection: Protection = Protection()


class NodeException(Terms, frozen=True, kw_only=True):
    node_selector: LabelSelector


class Lending(Terms, frozen=True):
    exceptions: Annotated[tuple[NodeException, ...], Meta(max_length=MAX_EXCEPTIONS)] = ()


def layers_for(text: str, labels: Mapping[str, str]) -> Iterator[tuple[str, Mapping[str, Any]]]:
    """What holds for all nodes, and then each exception that selects this one, with their paths."""
    if len(documents := parse_documents(text)) > 1:
        raise InputError("holds more than one document")
    with Inside("lending"):
        written: Mapping[str, Any] = as_mapping(documents[0]) if documents else {}
        exceptions = read(Lending, written).exceptions
    yield "lending", {key: value for key, value in written.items() if key != "exceptions"}
    for index, (each, entry) in enumerate(zip(exceptions, written.get("exceptions") or (), strict=True)):
        if matches(each.node_selector.requirements, labels):
            yield (
                f"lending.exceptions[{index}]",
                {key: it for key, it in entry.items() if key != "nodeSelector"},
            )


def terms_for(text: str, labels: Mapping[str, str]) -> Terms:
    return terms_of(*(layer for _, layer in layers_for(text, labels)))


def terms_of(*layers: Mapping[str, Any]) -> Terms:
    with Inside("lending"):
        return read(Terms, merge(*layers))
