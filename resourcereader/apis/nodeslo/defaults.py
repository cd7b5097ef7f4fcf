"""What a NodeSLO means where it is silent."""

from collections.abc import Mapping
from typing import Any

from resourcereader.apis.nodeslo.spec import BANDWIDTH, CPU_BURST, RESOURCE_QOS, SYSTEM, THRESHOLD
from resourcereader.documents.merge import merge
from resourcereader.documents.shapes import frozen

Spec = Mapping[str, Any]

WRITTEN_DEFAULTS: Spec = frozen(
    {
        THRESHOLD: {
            "enable": False,
            "cpuSuppressThresholdPercent": 65,
            "cpuSuppressPolicy": "cpuset",
            "memoryEvictThresholdPercent": 70,
            "cpuEvictPolicy": "evictByRealLimit",
        },
        RESOURCE_QOS: {},
        CPU_BURST: {
            "policy": "none",
            "cpuBurstPercent": 1000,
            "cfsQuotaBurstPercent": 300,
            "cfsQuotaBurstPeriodSeconds": -1,
            "sharePoolThresholdPercent": 50,
        },
        SYSTEM: {BANDWIDTH: "0"},
    }
)
"""What the controller puts into every NodeSLO."""


def _qos_class(*, identity: int, wmark: tuple[int, int, int], cache_end: int) -> Spec:
    unset = ("minLimitPercent", "lowLimitPercent", "throttlingPercent", "priorityEnable", "priority")
    return {
        "cpuQOS": {"enable": False, "groupIdentity": identity, "schedIdle": 0, "coreExpeller": identity > 0},
        "memoryQOS": {
            "enable": False,
            **dict.fromkeys((*unset, "oomKillGroup"), 0),
            **dict(zip(("wmarkRatio", "wmarkScalePermill", "wmarkMinAdj"), wmark, strict=True)),
        },
        "resctrlQOS": {
            "enable": False,
            "catRangeStartPercent": 0,
            "catRangeEndPercent": cache_end,
            "mbaPercent": 100,
        },
    }


_SENSITIVE = _qos_class(identity=2, wmark=(95, 20, -25), cache_end=100)
_QOS_DEFAULTS = {
    "policies": {"cpuPolicy": "groupIdentity", "netQOSPolicy": "tc"},
    "lsrClass": _SENSITIVE,
    "lsClass": _SENSITIVE,
    "beClass": _qos_class(identity=-1, wmark=(95, 20, 50), cache_end=30),
    "systemClass": _qos_class(identity=0, wmark=(0, 50, 0), cache_end=100),
}
AGENT_DEFAULTS: Spec = frozen(merge(WRITTEN_DEFAULTS, {RESOURCE_QOS: _QOS_DEFAULTS}))
"""What the agent lays a NodeSLO over."""
