"""The configurations that the drill runs with, and broken versions of each."""

import json

POOL_LABEL = "drill/pool"
BALLAST, LENDER, GENERAL = "ballast", "lender", "general"
SHARES = {"rome": 80, "oslo": 50}
GENERAL_RESERVED_CPU = 2

SQUEEZE_LABEL = "drill/squeeze"
SQUEEZES = ("node-slo", "watermark")
"""Values of that label. Each selects a memory threshold that the node is over, on one path to eviction."""
CPU_SQUEEZE = "cpu"
"""The same for CPU, once more than a core is busy."""
CPU_SQUEEZE_MARKS = {
    "volcano.sh/evicting-cpu-high-watermark": "1",
    "volcano.sh/evicting-cpu-low-watermark": "0",
}
"""Only annotations can set watermarks that low."""
CALM_PERCENT = 90


def _labelled(key: str, value: str) -> dict[str, dict[str, str]]:
    return {"matchLabels": {key: value}}


POLICY = json.dumps(
    {
        "share": SHARES["rome"],
        "peers": [{"id": "oslo", "share": SHARES["oslo"]}],
        "pools": [
            {"name": BALLAST, "nodeSelector": _labelled(POOL_LABEL, BALLAST)},
            {"name": LENDER, "nodeSelector": _labelled(POOL_LABEL, LENDER)},
            {"name": GENERAL, "reserve": {"cpu": str(GENERAL_RESERVED_CPU)}},
        ],
    }
)
BROKEN_POLICIES = ("", POLICY[:-20], '{"share": 150}', '{"share": 10, "pols": []}')

AGENT_CONFIG = json.dumps(
    {
        "globalConfig": {
            "evictingConfig": {"evictingMemoryHighWatermark": CALM_PERCENT, "evictingMemoryLowWatermark": 80},
            # What a hostile borrower would like to use.
            "cpuBurstConfig": {"enable": True},
            "memoryQosV2Config": {"enable": True},
        },
        "nodesConfig": [
            {
                "selector": _labelled(SQUEEZE_LABEL, "watermark"),
                "evictingConfig": {"evictingMemoryHighWatermark": 2, "evictingMemoryLowWatermark": 1},
            },
        ],
    }
)
BROKEN_AGENT_CONFIGS = (
    AGENT_CONFIG[:-20],
    '{"globalConfig": {"overSubscriptionConfig": {"enable": "maybe"}}}',
    '{"globalConfig": {"evictingConfig": {"evictingCPUHighWatermark": 1, "evictingCPULowWatermark": 99}}}',
)

LENDING = '{"percentOfIdle": 50, "protection": {"ownerStallPercent": 90}}'
BROKEN_LENDINGS = (LENDING[:-20], '{"enabled": "maybe"}', '{"watermarks": {"memory": {"hihg": 1}}}')

THRESHOLD_KEY = "resource-threshold-config"
THRESHOLDS = json.dumps(
    {
        "clusterStrategy": {
            "enable": True,
            "cpuSuppressPolicy": "cfsQuota",
            "memoryEvictThresholdPercent": CALM_PERCENT,
        },
        "nodeStrategies": [
            {"nodeSelector": _labelled(SQUEEZE_LABEL, "node-slo"), "memoryEvictThresholdPercent": 2},
            # The NodeSLO's threshold would take the watermark's place.
            {"nodeSelector": _labelled(SQUEEZE_LABEL, "watermark"), "enable": False},
        ],
    }
)
BROKEN_THRESHOLDS = (
    THRESHOLDS[:-20],
    '{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": "1"}}',
    '{"clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": -1}}',
)
CPU_PRIORITY = {"resource-qos-config": '{"clusterStrategy": {"beClass": {"cpuQOS": {"enable": true}}}}'}
