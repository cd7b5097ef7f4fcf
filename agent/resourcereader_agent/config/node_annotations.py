"""What a node's own labels and annotations say."""

import math
from typing import Annotated, Any

from resourcereader.documents.typed.records import Amount, Record, converted
from resourcereader.documents.typed.values import as_integer
from resourcereader.model.errors import InputError, Warn
from resourcereader.model.resources import CPU, MEMORY, scheduler_units
from resourcereader_agent.config.volcano_sections import EvictingConfig
from resourcereader_agent.model.annotations import annotated
from resourcereader_agent.model.cpu_lists import Cpus, WrittenCpus
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.pressure import Watermarks

_RESERVATION = "node.koordinator.sh/reservation"


class _ReservedCpus(Record, frozen=True, rename={"cpus": "reservedCPUs"}):
    cpus: WrittenCpus = frozenset()


class _Resources(Record, frozen=True):
    cpu: Amount | None = None


class _Reservation(_ReservedCpus, frozen=True):
    resources: _Resources = _Resources()


class _SystemQos(Record, frozen=True):
    cpuset: WrittenCpus = frozenset()
    cpuset_exclusive: Any = True


def _at_least_one(ratio: object) -> float:
    if not isinstance(ratio, int | float):
        raise InputError("is not a number")
    return float(ratio) if 1 < ratio < math.inf else 1


_Ratio = Annotated[float, converted(Any, _at_least_one)]


def reserved_cpus(node: AgentNode) -> Cpus:
    reserved = annotated(node, _RESERVATION, _ReservedCpus) or _ReservedCpus()
    system = annotated(node, "node.koordinator.sh/system-qos-resource", _SystemQos) or _SystemQos()
    return reserved.cpus if system.cpuset_exclusive is False else reserved.cpus | system.cpuset


def reserved_millicores(node: AgentNode) -> int:
    reserved = annotated(node, _RESERVATION, _Reservation) or _Reservation()
    amount = reserved.resources.cpu
    return 1000 * len(reserved.cpus) or scheduler_units(CPU, amount.nanos if amount else 0)


def normalization_ratio(node: AgentNode) -> float:
    return annotated(node, "node.koordinator.sh/cpu-normalization-ratio", _Ratio) or 1


def annotated_watermarks(node: AgentNode, warn: Warn) -> dict[str, Watermarks] | None:
    """As in Volcano, once one is annotated the others take the built-in values, not the ConfigMap's."""

    def written(resource: str, level: str) -> str | None:
        suffix = f"evicting-{resource}-{level}-watermark"
        return node.annotations.get(
            f"volcano.sh/{suffix}", node.annotations.get(f"volcano.sh/oversubscription-{suffix}")
        )

    if all(written(resource, level) is None for resource in (CPU, MEMORY) for level in ("low", "high")):
        return None
    marks = {}
    try:
        for resource, built_in in EvictingConfig().watermarks.items():
            low, high = written(resource, "low"), written(resource, "high")
            marks[resource] = Watermarks(
                built_in.low if low is None else as_integer(low),
                built_in.high if high is None else as_integer(high),
            )
            if not 0 <= marks[resource].low < marks[resource].high:
                raise InputError(f"the {resource} watermarks must be 0 <= low < high")
    except InputError as error:
        warn(f"the node's watermark annotations are all ignored: {error}")
        return None
    return marks
