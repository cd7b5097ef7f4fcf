"""How the link is to be shared. Koordinator's `networkQOS` wins over Volcano's `networkQosConfig`."""

from resourcereader.apis.nodeslo.classes import NetworkQos
from resourcereader.model.quantity import Quantity
from resourcereader.model.text import quoted
from resourcereader_agent.config.volcano_sections import NetworkQosConfig
from resourcereader_agent.model.objects import AgentNode
from resourcereader_agent.model.traffic import Shares, Traffic

BANDWIDTH_ANNOTATION = "volcano.sh/network-bandwidth-rate"
_MEGABIT = 10**6
_MOST_BITS = 10**13
# HTB takes no rate of 0, and this keeps a starved borrower's connections alive.
_LEAST_BITS = 80_000


def traffic_of(
    wanted: NetworkQos | NetworkQosConfig, stated_total: str, node: AgentNode, devices: tuple[str, ...]
) -> Traffic | str:
    """Or else why the link cannot be shared."""
    annotated = node.annotations.get(BANDWIDTH_ANNOTATION, "0").strip()
    by_annotation = int(annotated) * _MEGABIT if annotated.isdecimal() and len(annotated) < 9 else 0
    totals = (_bits(stated_total), by_annotation)
    total = next(filter(None, totals if isinstance(wanted, NetworkQos) else reversed(totals)), 0)
    if not _MEGABIT <= total <= _MOST_BITS:
        found = "" if annotated == "0" else f", not {quoted(annotated)}"
        return (
            f"the link's speed is not known; annotate the node with {BANDWIDTH_ANNOTATION} in whole Mbit/s"
            f"{found}, or set totalNetworkBandwidth, from 1M to 10T"
        )

    def shares(*bounds: int | str) -> Shares:
        least, most = (total * each // 100 if isinstance(each, int) else _bits(each) for each in bounds)
        most = min(max(most, _LEAST_BITS), total)
        # Volcano takes percentages up to 1000. Whatever is written, owners keep a tenth.
        return Shares(total, min(max(least, _LEAST_BITS), most, total - total // 10), most)

    if isinstance(wanted, NetworkQos):
        egress = shares(wanted.egress_request, wanted.egress_limit)
        return Traffic(egress, shares(wanted.ingress_request, wanted.ingress_limit), devices)
    both = shares(wanted.offline_low_bandwidth_percent, wanted.offline_high_bandwidth_percent)
    return Traffic(both, both, devices)


def _bits(quantity: str) -> int:
    return int(Quantity.parse(quantity).value)
