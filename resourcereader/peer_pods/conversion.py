"""Turns a pod's CPU and memory into batch resources, which makes it a BestEffort borrower.

An explicit 0 stays behind. It satisfies a ResourceQuota, and keeps a LimitRange's defaults from coming back.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from resourcereader.documents.typed.complaints import FieldError
from resourcereader.model.errors import InputError
from resourcereader.model.quantity import MAX_INT64, QuantityTooLargeError
from resourcereader.model.resources import (
    BATCH_CPU,
    BATCH_MEMORY,
    BATCH_OVERLAPS,
    CPU,
    MEMORY,
    parse_amount,
    quantity_of,
    scheduler_units,
)

Object = Mapping[str, Any]

CONTAINER_LISTS = ("containers", "initContainers")
# Only a request marks a borrower for good. The consumer can overwrite a label.
LEAST_REQUEST = {BATCH_CPU: 10, BATCH_MEMORY: 16 << 20}
_ZEROS = {CPU: "0", MEMORY: "0"}


@dataclass(slots=True)
class _Wanted:
    """One container's batch resources, in their units. A missing name or 0 is none."""

    requests: dict[str, int]
    limits: dict[str, int]
    runs_throughout: bool = True


def as_borrower(spec: Object) -> dict[str, Any]:
    """The fields of a checked spec that change. None removes one. A second pass changes nothing."""
    lists = {key: spec[key] for key in CONTAINER_LISTS if spec.get(key)}
    wanted = {
        key: [_wanted(each, is_init=key == "initContainers") for each in containers]
        for key, containers in lists.items()
    }
    everyone = [each for of_list in wanted.values() for each in of_list]
    changes: dict[str, Any] = {}
    if pod_level := spec.get("resources"):
        _share_out(pod_level, everyone)
        changes["resources"] = _rest_of_pod_level(pod_level)
    if not any(any(each.requests.values()) for each in everyone):
        first = everyone[0]
        first.requests = {
            name: min(units, first.limits[name] or units) for name, units in LEAST_REQUEST.items()
        }
    for key, containers in lists.items():
        changes[key] = list(map(_rewritten, containers, wanted[key]))
    return changes


def units_in(resources: Object | None, side: str, name: str) -> int | None:
    """A limit stands in for a missing request, as the API server would default it."""
    text = ((resources or {}).get(side) or {}).get(name)
    if text is None:
        return units_in(resources, "limits", name) if side == "requests" else None
    try:
        return scheduler_units(name, parse_amount(str(text)).nanos)
    except QuantityTooLargeError:
        # The API server stores such a request, and no node has room for it.
        return MAX_INT64
    except InputError as error:
        raise FieldError(f".resources.{side}.{name}", str(error)) from None


def requested_names(spec: Object) -> set[str]:
    """Of which some container asks for more than 0."""
    return {
        name
        for container in containers_of(spec)
        if (resources := container.get("resources"))
        for name in {*(resources.get("requests") or ()), *(resources.get("limits") or ())}
        if units_in(resources, "requests", name)
    }


def containers_of(spec: Object) -> list[Object]:
    return [each for key in CONTAINER_LISTS for each in spec.get(key) or ()]


def _wanted(container: Object, *, is_init: bool) -> _Wanted:
    resources = container.get("resources")
    requests, limits = (
        {
            batch: sum(units_in(resources, side, name) or 0 for name in (batch, plain))
            for batch, plain in BATCH_OVERLAPS.items()
        }
        for side in ("requests", "limits")
    )
    return _Wanted(requests, limits, not is_init or container.get("restartPolicy") == "Always")


def _share_out(pod_level: Object, containers: list[_Wanted]) -> None:
    """Kubernetes takes no batch resource at pod level, so the containers carry it, each up to its limit."""
    running = [each for each in containers if each.runs_throughout]
    for batch, plain in BATCH_OVERLAPS.items():
        asked = sum(each.requests[batch] for each in running)
        is_written = (pod_level.get("requests") or {}).get(plain) is not None
        if is_written or not any(each.requests[batch] for each in containers):
            rest = max(0, (units_in(pod_level, "requests", plain) or 0) - asked)
            for each in sorted(running, key=lambda each: each.limits[batch] > 0):
                taken = (
                    min(rest, max(0, each.limits[batch] - each.requests[batch]))
                    if each.limits[batch]
                    else rest
                )
                each.requests[batch] += taken
                rest -= taken
        for each in containers:
            each.limits[batch] = each.limits[batch] or units_in(pod_level, "limits", plain) or 0


def _rest_of_pod_level(pod_level: Object) -> Object | None:
    """Huge pages stay, and the API server wants CPU or memory beside them."""
    sides = {side: pod_level.get(side) or {} for side in ("requests", "limits")}
    if all(amounts.keys() <= _ZEROS.keys() for amounts in sides.values()):
        return None
    return {side: {**amounts, **_ZEROS} for side, amounts in sides.items()}


def _rewritten(container: Object, wanted: _Wanted) -> Object:
    resources = dict(container.get("resources") or {})
    limits = {name: units for name, units in wanted.limits.items() if units}
    # A request of 0 is written out beside a limit, or the limit would become the request.
    requests = {name: units for name, units in wanted.requests.items() if units or name in limits}
    for side, amounts in (("requests", requests), ("limits", limits)):
        written = resources.get(side) or {}
        resources[side] = {**written, **_ZEROS}
        for name, units in amounts.items():
            # The API server's own spelling stays, so that a second pass has nothing to patch.
            if name not in written or units_in(container.get("resources"), side, name) != units:
                resources[side][name] = str(quantity_of(name, units))
    return {**container, "resources": resources}
