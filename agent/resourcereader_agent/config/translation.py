"""Lays our own terms over the other sources, so that one piece of code gives them all their meaning."""

from dataclasses import replace
from typing import Any

from resourcereader.apis.nodeslo.defaults import Spec
from resourcereader.documents.merge import frozen, merge
from resourcereader.model.quantity import Quantity
from resourcereader_agent.config.flags import Flags
from resourcereader_agent.config.lending import Disk, Protection, Terms
from resourcereader_agent.config.volcano import Sections


def sections_under(terms: Terms, sections: Sections) -> Sections:
    ceiling, priority = terms.protection.cpu_ceiling_percent, terms.protection.cpu_priority
    marks: dict[str, int] = {}
    for name, own in (("CPU", terms.watermarks.cpu), ("Memory", terms.watermarks.memory)):
        keys = f"evicting{name}HighWatermark", f"evicting{name}LowWatermark"
        high, low = (sections["evictingConfig"][key] for key in keys)
        # One that is set alone takes the other along, where they would cross.
        high = own.high or max(high, own.low or 0)
        marks |= dict(zip(keys, (high, own.low or min(low, high)), strict=True))
    ours = {
        "overSubscriptionConfig": {
            "enable": terms.enabled,
            "overSubscriptionTypes": None if terms.resources is None else ",".join(terms.resources),
        },
        "evictingConfig": marks,
        "cpuQosConfig": {"enable": False if priority is False else None},
        "cpuThrottlingConfig": {
            "enable": None if ceiling is None else ceiling > 0,
            "cpuThrottlingThreshold": ceiling or None,
        },
        "networkQosConfig": {"enable": False if terms.protection.network.link_megabits == 0 else None},
    }
    return merge(sections, ours)


def slo_under(terms: Terms, slo: Spec) -> Spec:
    protection, link = terms.protection, terms.protection.network.link_megabits
    ours: dict[str, Any] = {}
    if borrowers := _borrowers_class(protection):
        ours["resourceQOSStrategy"] = {"beClass": borrowers}
    if link:
        ours["systemStrategy"] = {"totalNetworkBandwidth": f"{link}M"}
    changed: Spec = frozen(merge(slo, ours)) if ours else slo
    return changed


def flags_under(terms: Terms, flags: Flags) -> Flags:
    stall = terms.protection.owner_stall_percent
    return replace(
        flags,
        oversubscription_ratio=terms.percent_of_idle or flags.oversubscription_ratio,
        owner_stall_limit=flags.owner_stall_limit if stall is None else stall,
    )


def _borrowers_class(protection: Protection) -> dict[str, Any]:
    network, found = protection.network, dict[str, Any]()
    if protection.cpu_priority is not None:
        found["cpuQOS"] = {"enable": protection.cpu_priority}
    if protection.disks is not None:
        found["blkioQOS"] = {"enable": bool(protection.disks), "blocks": list(map(_block, protection.disks))}
    if network.link_megabits is not None:
        found["networkQOS"] = {"enable": network.link_megabits > 0}
        for way in ("egress", "ingress"):
            found["networkQOS"] |= {
                f"{way}Request": network.least_percent,
                f"{way}Limit": network.most_percent,
            }
    return found


def _block(disk: Disk) -> dict[str, Any]:
    def whole(amount: Quantity | None) -> int:
        return int(amount.value) if amount else 0

    limits = {
        "readBPS": whole(disk.read_bytes_per_second),
        "writeBPS": whole(disk.write_bytes_per_second),
        "readIOPS": disk.reads_per_second or 0,
        "writeIOPS": disk.writes_per_second or 0,
    }
    return {"name": disk.device, "type": "device", "ioCfg": limits}
