"""Every field of a NodeSLO's spec, under Koordinator's names and with its ranges."""

import re

from resourcereader.documents.shapes import Amount, Boolean, Integer, ListOf, Record, Switches, Text, choice
from resourcereader.model.errors import InputError
from resourcereader.model.text import quoted

THRESHOLD = "resourceUsedThresholdWithBE"
RESOURCE_QOS = "resourceQOSStrategy"
CPU_BURST = "cpuBurstStrategy"
SYSTEM = "systemStrategy"
HOST_APPLICATIONS = "hostApplications"
EXTENSIONS = "extensions"
BANDWIDTH = "totalNetworkBandwidth"

_PERCENT = Integer(0, 100)
_SWITCH = Integer(0, 1)


def _inside_its_base(path: str) -> None:
    if ".." in path.split("/"):
        raise InputError(f"{quoted(path)} may not contain '..'")


def _scheduler_feature(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]+", name):
        raise InputError(f"{quoted(name)} is not the name of a scheduler feature")


_THRESHOLD = Record(
    {
        "enable": Boolean(),
        "cpuSuppressThresholdPercent": _PERCENT,
        "cpuSuppressMinPercent": _PERCENT,
        "cpuSuppressPolicy": choice("cpuset", "cfsQuota"),
        "memoryEvictThresholdPercent": _PERCENT,
        "memoryEvictLowerPercent": _PERCENT,
        "cpuEvictBESatisfactionUpperPercent": _PERCENT,
        "cpuEvictBESatisfactionLowerPercent": _PERCENT,
        "cpuEvictBEUsageThresholdPercent": _PERCENT,
        "cpuEvictTimeWindowSeconds": Integer(1),
        "cpuEvictPolicy": choice("evictByRealLimit", "evictByAllocatable"),
        "cpuEvictThresholdPercent": _PERCENT,
        "cpuEvictLowerPercent": _PERCENT,
        "cpuAllocatableEvictThresholdPercent": Integer(0),
        "cpuAllocatableEvictLowerPercent": Integer(0),
        "memoryAllocatableEvictThresholdPercent": Integer(0),
        "memoryAllocatableEvictLowerPercent": Integer(0),
        "evictEnabledPriorityThreshold": Integer(bits=32),
        "allocatableEvictPriorityThreshold": Integer(0, 7999, bits=32),
    },
    pairs=(
        ("memoryEvictLowerPercent", "memoryEvictThresholdPercent"),
        ("cpuEvictBESatisfactionLowerPercent", "cpuEvictBESatisfactionUpperPercent"),
        ("cpuEvictLowerPercent", "cpuEvictThresholdPercent"),
        ("cpuAllocatableEvictLowerPercent", "cpuAllocatableEvictThresholdPercent"),
        ("memoryAllocatableEvictLowerPercent", "memoryAllocatableEvictThresholdPercent"),
    ),
)

_CPU_BURST = Record(
    {
        "policy": choice("none", "cpuBurstOnly", "cfsQuotaBurstOnly", "auto"),
        "cpuBurstPercent": Integer(1, 10_000),
        "cfsQuotaBurstPercent": Integer(100),
        "cfsQuotaBurstPeriodSeconds": Integer(-1),
        "sharePoolThresholdPercent": _PERCENT,
    }
)

_SYSTEM = Record(
    {
        "minFreeKbytesFactor": Integer(1),
        "watermarkScaleFactor": Integer(1, 400),
        "memcgReapBackGround": _SWITCH,
        "schedGroupIdentityEnabled": Integer(),
        "schedIdleSaverWmark": Integer(),
        "schedFeatures": Switches(_scheduler_feature),
        BANDWIDTH: Amount(),
    }
)

MEMORY_QOS = Record(
    {
        "enable": Boolean(),
        "minLimitPercent": _PERCENT,
        "lowLimitPercent": _PERCENT,
        "throttlingPercent": _PERCENT,
        "wmarkRatio": _PERCENT,
        "wmarkScalePermill": Integer(1, 1000),
        "wmarkMinAdj": Integer(-25, 50),
        "priorityEnable": _SWITCH,
        "priority": Integer(0, 12),
        "oomKillGroup": _SWITCH,
    }
)

_BLOCK_IO = Record(
    {
        **dict.fromkeys(("readIOPS", "writeIOPS", "readBPS", "writeBPS"), Integer(0)),
        "ioWeightPercent": Integer(1, 100),
        **dict.fromkeys(("readLatency", "writeLatency"), Integer()),
        **dict.fromkeys(("readLatencyPercent", "writeLatencyPercent"), _PERCENT),
        "enableUserModel": Boolean(),
        **{
            f"model{direction}{measure}": Integer(1)
            for direction in ("Read", "Write")
            for measure in ("BPS", "SeqIOPS", "RandIOPS")
        },
    }
)
_BLOCK = Record({"name": Text(), "type": choice("device", "volumegroup", "podvolume"), "ioCfg": _BLOCK_IO})
_TRAFFIC = {"ingressRequest": 0, "ingressLimit": 100, "egressRequest": 0, "egressLimit": 100}

_CLASS = Record(
    {
        "cpuQOS": Record(
            {
                "enable": Boolean(),
                "groupIdentity": Integer(-1, 2),
                "schedIdle": _SWITCH,
                "coreExpeller": Boolean(),
            }
        ),
        "memoryQOS": MEMORY_QOS,
        "resctrlQOS": Record(
            {
                "enable": Boolean(),
                **dict.fromkeys(("catRangeStartPercent", "catRangeEndPercent", "mbaPercent"), _PERCENT),
            },
            pairs=(("catRangeStartPercent", "catRangeEndPercent"),),
        ),
        "blkioQOS": Record({"enable": Boolean(), "blocks": ListOf(_BLOCK, empty_is_unset=True)}),
        "networkQOS": Record(
            {"enable": Boolean(), **dict.fromkeys(_TRAFFIC, Amount(percent=True))}, stored_defaults=_TRAFFIC
        ),
    }
)
QOS_CLASSES = ("lsrClass", "lsClass", "beClass", "systemClass", "cgroupRoot")
_POLICIES = Record(
    {"cpuPolicy": choice("groupIdentity", "coreSched", ""), "netQOSPolicy": choice("tc", "terway-qos", "")}
)

_PATH = Text(_inside_its_base, empty_is_unset=True)
_APPLICATION = Record(
    {
        "name": _PATH,
        "priority": choice("koord-prod", "koord-mid", "koord-batch", "koord-free"),
        "qos": choice("LSE", "LSR", "LS", "BE", "SYSTEM"),
        "cgroupPath": Record(
            {
                "base": choice("CgroupRoot", "Kubepods", "KubepodsBurstable", "KubepodsBesteffort"),
                "parentDir": _PATH,
                "relativePath": _PATH,
            }
        ),
        "strategy": Record({}),
    }
)

STRATEGIES = {
    THRESHOLD: _THRESHOLD,
    RESOURCE_QOS: Record({"policies": _POLICIES, **dict.fromkeys(QOS_CLASSES, _CLASS)}),
    CPU_BURST: _CPU_BURST,
    SYSTEM: _SYSTEM,
}
APPLICATIONS = ListOf(_APPLICATION)
SPEC = Record({**STRATEGIES, HOST_APPLICATIONS: APPLICATIONS})
"""All but `extensions`, which is free-form."""
