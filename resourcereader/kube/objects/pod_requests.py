"""A pod's effective request, as kube-scheduler 1.33 to 1.36 computes it.

Sums are exact, in billionths, and rounded once at the end, since the scheduler does the same.
"""

from collections.abc import Mapping
from functools import lru_cache

from resourcereader.model.quantity import MAX_INT64, NANOS, Quantity, QuantityTooLargeError
from resourcereader.model.resources import CPU, HUGEPAGES_PREFIX, MEMORY, PODS, add_into, scheduler_units
from resourcereader.wire import quantity_pb2
from resourcereader.wire.kubernetes_pb2 import Container, ContainerStatus, Pod, PodStatus

_Nanos = dict[str, int]


def effective_request(pod: Pod) -> dict[str, int]:
    """In scheduler units, with the pod's slot and without zeros."""
    total = _of_containers(pod)
    total |= _of_pod_level(pod, total)
    add_into(total, nanos_of(pod.spec.overhead))
    return {name: scheduler_units(name, nanos) for name, nanos in total.items() if nanos > 0} | {PODS: 1}


def nanos_of(resources: Mapping[str, quantity_pb2.Quantity]) -> _Nanos:
    return {name: _request_nanos(resources[name].string) for name in resources}


@lru_cache(maxsize=1024)
def _request_nanos(text: str) -> int:
    try:
        return Quantity.parse(text).nanos
    except QuantityTooLargeError:
        # The API server stores such a request, and the pod then holds all there is.
        return MAX_INT64 * NANOS


def _of_containers(pod: Pod) -> _Nanos:
    statuses = {
        each.name: each for each in (*pod.status.containerStatuses, *pod.status.initContainerStatuses)
    }

    def while_running(container: Container) -> _Nanos:
        return _during_resize(_wanted(container), statuses.get(container.name), pod)

    running: _Nanos = {}
    starting: _Nanos = {}
    for container in pod.spec.initContainers:
        if container.restartPolicy == "Always":
            add_into(running, while_running(container))
        else:
            # An init container runs beside the sidecars that started before it.
            peak = _wanted(container)
            add_into(peak, running)
            starting = _largest(starting, peak)
    for container in pod.spec.containers:
        add_into(running, while_running(container))
    return _largest(running, starting)


def _of_pod_level(pod: Pod, of_containers: _Nanos) -> _Nanos:
    if not pod.spec.HasField("resources"):
        return {}
    # As the API server defaults it: a limit stands in for CPU or memory only if no container asks for it.
    limits = nanos_of(pod.spec.resources.limits)
    wanted = {
        name: nanos for name, nanos in limits.items() if _is_hugepages(name) or name not in of_containers
    }
    wanted |= nanos_of(pod.spec.resources.requests)
    held = _during_resize(wanted, pod.status, pod)
    return {name: held.get(name, 0) for name in wanted if name in (CPU, MEMORY) or _is_hugepages(name)}


def _wanted(container: Container) -> _Nanos:
    """A limit stands in for a missing request, as in every pod that the API server has stored."""
    return nanos_of(container.resources.limits) | nanos_of(container.resources.requests)


def _during_resize(wanted: _Nanos, status: ContainerStatus | PodStatus | None, pod: Pod) -> _Nanos:
    """The largest of what is wanted, granted and in force, unless the node can never grant the first."""
    if status is None or not status.HasField("resources"):
        return wanted
    granted = _largest(nanos_of(status.resources.requests), nanos_of(status.allocatedResources))
    pending = next((each.reason for each in pod.status.conditions if each.type == "PodResizePending"), "")
    return granted if pending == "Infeasible" else _largest(wanted, granted)


def _largest(first: _Nanos, second: _Nanos) -> _Nanos:
    return first | {name: nanos for name, nanos in second.items() if nanos > first.get(name, 0)}


def _is_hugepages(name: str) -> bool:
    return name.startswith(HUGEPAGES_PREFIX)
