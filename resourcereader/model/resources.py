"""Resource names, and the units that kube-scheduler counts in: millicores of CPU, whole units of the rest."""

from collections.abc import Mapping
from functools import lru_cache

from resourcereader.model.errors import InputError
from resourcereader.model.quantity import MAX_INT64, NANOS, Notation, Quantity
from resourcereader.model.text import quoted

CPU = "cpu"
MEMORY = "memory"
PODS = "pods"
BATCH_CPU = "kubernetes.io/batch-cpu"
BATCH_MEMORY = "kubernetes.io/batch-memory"
HUGEPAGES_PREFIX = "hugepages-"
DEVICE_CLASS_PREFIX = "deviceclass.resource.kubernetes.io/"

STANDARD_RESOURCES = (CPU, MEMORY, PODS, "ephemeral-storage")

# Each batch resource is the idle part of an ordinary one, and is counted in the same unit.
BATCH_OVERLAPS = {BATCH_CPU: CPU, BATCH_MEMORY: MEMORY}

Amounts = Mapping[str, int]
"""Scheduler units by resource name."""

# With no CPU or memory, Liqo marks a virtual node NotReady and drops the borrowers that have survived.
IDLE_FLOOR: Amounts = {CPU: 1, MEMORY: 1 << 20}


def is_device(name: str) -> bool:
    return "/" in name and name not in BATCH_OVERLAPS


def without_batch(amounts: Amounts) -> Amounts:
    return {name: units for name, units in amounts.items() if name not in BATCH_OVERLAPS}


def as_plain(amounts: Amounts) -> Amounts:
    """As an idle pool lists them: the batch resources in the place of CPU and memory."""
    return {
        BATCH_OVERLAPS.get(name, name): units for name, units in amounts.items() if name not in (CPU, MEMORY)
    }


def parse_amount(text: str) -> Quantity:
    if (quantity := Quantity.parse(text.strip())).nanos < 0:
        raise InputError(f"{quoted(text)} is negative")
    return quantity


def unit_nanos(resource: str) -> int:
    return NANOS // 1000 if resource == CPU else NANOS


def is_bytes(resource: str) -> bool:
    return resource.endswith(("memory", "storage")) or resource.startswith(HUGEPAGES_PREFIX)


def scheduler_units(resource: str, nanos: int) -> int:
    """Rounded up, as kube-scheduler rounds both requests and allocatable."""
    return min(-(-nanos // unit_nanos(resource)), MAX_INT64)


@lru_cache(maxsize=4096)
def quantity_of(resource: str, units: int) -> Quantity:
    return in_fitting_notation(resource, min(units, MAX_INT64) * unit_nanos(resource))


def in_fitting_notation(resource: str, nanos: int) -> Quantity:
    """Bytes get the shorter of the two notations, so that 8G and 8Gi both read as they were written."""
    decimal = Quantity(nanos)
    if not is_bytes(resource) or nanos % (1024 * NANOS):
        return decimal
    return min(Quantity(decimal.nanos, Notation.BINARY), decimal, key=lambda choice: len(str(choice)))


def quantities_of(amounts: Amounts) -> dict[str, Quantity]:
    return {resource: quantity_of(resource, units) for resource, units in amounts.items()}


def units_of(quantities: Mapping[str, Quantity]) -> dict[str, int]:
    return {resource: scheduler_units(resource, quantity.nanos) for resource, quantity in quantities.items()}


def add_into(total: dict[str, int], amounts: Amounts, sign: int = 1) -> None:
    """Keeps no zeros, so that equal totals are equal dictionaries."""
    for resource, units in amounts.items():
        if result := total.get(resource, 0) + sign * units:
            total[resource] = result
        else:
            total.pop(resource, None)
