"""ConfigMaps with the fields that a node must get from them. None means that the field is absent."""

import json

THRESHOLD, QOS, BURST = "resource-threshold-config", "resource-qos-config", "cpu-burst-config"
SYSTEM, APPLICATIONS = "system-config", "host-application-config"
T, Q, B, S = "resourceUsedThresholdWithBE", "resourceQOSStrategy", "cpuBurstStrategy", "systemStrategy"


def layers(cluster, *entries):
    return json.dumps({"clusterStrategy": cluster, "nodeStrategies": entries})


def entry(labels, **fields):
    return {"name": "-".join(labels.values()), "nodeSelector": {"matchLabels": labels}, **fields}


def under(field, **values):
    return {f"{field}.{key}": value for key, value in values.items()}


def at(spec, path):
    for key in path.split("."):
        spec = (spec or {}).get(key)
    return spec


def fields_of(spec, wanted):
    return {path: at(spec, path) for path in wanted}


BATCH = layers(
    {"enable": True, "cpuSuppressThresholdPercent": 60},
    entry({"pool": "batch"}, cpuSuppressThresholdPercent=75, cpuSuppressPolicy="cfsQuota"),
)
YARN = {
    "name": "yarn",
    "priority": "koord-batch",
    "qos": "BE",
    "cgroupPath": {"base": "KubepodsBesteffort", "relativePath": "yarn/"},
}
NGINX = {"name": "nginx", "qos": "LS", "cgroupPath": {"base": "CgroupRoot", "parentDir": "host/"}}
DATABASES = {"matchExpressions": [{"key": "role", "operator": "In", "values": ["db", "cache"]}]}
DISK = {"name": "sda", "type": "device", "ioCfg": {"readIOPS": 10}}

CASES = {
    "no keys give the defaults": (
        {},
        {},
        under(T, enable=False, cpuSuppressThresholdPercent=65, cpuSuppressPolicy="cpuset")
        | under(
            T, memoryEvictThresholdPercent=70, memoryEvictLowerPercent=None, cpuEvictPolicy="evictByRealLimit"
        )
        | under(B, policy="none", cpuBurstPercent=1000, cfsQuotaBurstPercent=300)
        | under(B, cfsQuotaBurstPeriodSeconds=-1, sharePoolThresholdPercent=50)
        | under(S, totalNetworkBandwidth="0", minFreeKbytesFactor=None)
        | {Q: {}, "hostApplications": None, "extensions": None},
    ),
    "the cluster's layer goes over the defaults": (
        {
            THRESHOLD: layers(
                {"enable": True, "memoryEvictThresholdPercent": 80, "memoryEvictLowerPercent": 72}
            )
        },
        {"pool": "web"},
        under(T, enable=True, memoryEvictThresholdPercent=80, memoryEvictLowerPercent=72)
        | under(T, cpuSuppressThresholdPercent=65, cpuSuppressPolicy="cpuset"),
    ),
    "a matching entry inherits from the cluster": (
        {THRESHOLD: BATCH},
        {"pool": "batch"},
        under(T, enable=True, cpuSuppressThresholdPercent=75, cpuSuppressPolicy="cfsQuota")
        | under(T, memoryEvictThresholdPercent=70),
    ),
    "with no match the cluster's layer applies": (
        {THRESHOLD: BATCH},
        {"pool": "web"},
        under(T, enable=True, cpuSuppressThresholdPercent=60, cpuSuppressPolicy="cpuset"),
    ),
    "the first of two matches wins": (
        {
            THRESHOLD: layers(
                {"enable": True},
                entry({"zone": "a"}, cpuSuppressThresholdPercent=40),
                entry({"pool": "batch"}, cpuSuppressThresholdPercent=50, cpuSuppressMinPercent=5),
            )
        },
        {"zone": "a", "pool": "batch"},
        under(T, enable=True, cpuSuppressThresholdPercent=40, cpuSuppressMinPercent=None),
    ),
    "false overrides true": (
        {
            THRESHOLD: layers(
                {"enable": True, "cpuSuppressThresholdPercent": 55},
                {"nodeSelector": DATABASES, "enable": False},
            )
        },
        {"role": "cache"},
        under(T, enable=False, cpuSuppressThresholdPercent=55),
    ),
    "QoS merges leaf by leaf, without the agent's defaults": (
        {
            QOS: layers(
                {
                    "lsClass": {"memoryQOS": {"enable": True, "minLimitPercent": 50}},
                    "beClass": {"cpuQOS": {"enable": True, "groupIdentity": -1}},
                },
                entry({"size": "big"}, lsClass={"memoryQOS": {"lowLimitPercent": 80}}),
            )
        },
        {"size": "big"},
        under(f"{Q}.lsClass.memoryQOS", enable=True, minLimitPercent=50, lowLimitPercent=80, wmarkRatio=None)
        | {f"{Q}.beClass.cpuQOS.groupIdentity": -1},
    ),
    "burst comes from three layers": (
        {
            BURST: layers(
                {"policy": "auto", "cfsQuotaBurstPercent": 200},
                entry({"pool": "web"}, cfsQuotaBurstPeriodSeconds=120),
            )
        },
        {"pool": "web"},
        under(B, policy="auto", cfsQuotaBurstPercent=200, cfsQuotaBurstPeriodSeconds=120)
        | under(B, cpuBurstPercent=1000, sharePoolThresholdPercent=50),
    ),
    "system values pass through": (
        {
            SYSTEM: layers(
                {"minFreeKbytesFactor": 100, "watermarkScaleFactor": 150, "totalNetworkBandwidth": "10G"}
            )
        },
        {},
        under(S, minFreeKbytesFactor=100, watermarkScaleFactor=150, totalNetworkBandwidth="10G")
        | under(S, memcgReapBackGround=None),
    ),
    "an entry's host applications replace the cluster's": (
        {
            APPLICATIONS: json.dumps(
                {"applications": [NGINX], "nodeConfigs": [entry({"pool": "hadoop"}, applications=[YARN])]}
            )
        },
        {"pool": "hadoop"},
        {"hostApplications": [YARN]},
    ),
    "an entry with no host applications leaves none": (
        {APPLICATIONS: json.dumps({"applications": [NGINX], "nodeConfigs": [entry({"pool": "bare"})]})},
        {"pool": "bare"},
        {"hostApplications": None},
    ),
    "an entry that sets another system field inherits the bandwidth": (
        {
            SYSTEM: layers(
                {"totalNetworkBandwidth": 10**10, "schedFeatures": {"A": True, "B": True}},
                entry({"pool": "x"}, schedFeatures={"B": False}),
            )
        },
        {"pool": "x"},
        under(S, totalNetworkBandwidth="10G", schedFeatures={"A": True, "B": False}),
    ),
    "a list replaces the one below whole, unless it is empty": (
        {
            QOS: layers(
                {"beClass": {"blkioQOS": {"blocks": [DISK]}}, "lsClass": {"blkioQOS": {"blocks": [DISK]}}},
                entry(
                    {"pool": "x"},
                    beClass={"blkioQOS": {"blocks": [{"name": "sdb"}]}},
                    lsClass={"blkioQOS": {"blocks": []}},
                ),
            )
        },
        {"pool": "x"},
        {f"{Q}.beClass.blkioQOS.blocks": [{"name": "sdb"}], f"{Q}.lsClass.blkioQOS.blocks": [DISK]},
    ),
    "null and an empty policy leave the value below, and 0 replaces it": (
        {
            THRESHOLD: layers(
                {"cpuSuppressPolicy": "cfsQuota", "cpuSuppressMinPercent": 5},
                entry(
                    {"pool": "x"},
                    cpuSuppressPolicy="",
                    cpuSuppressMinPercent=None,
                    cpuSuppressThresholdPercent=0,
                ),
            ),
            QOS: layers(
                {"policies": {"cpuPolicy": "coreSched"}}, entry({"pool": "x"}, policies={"cpuPolicy": ""})
            ),
            BURST: "null",
        },
        {"pool": "x"},
        under(T, cpuSuppressPolicy="cfsQuota", cpuSuppressMinPercent=5, cpuSuppressThresholdPercent=0)
        | {f"{Q}.policies.cpuPolicy": "", f"{B}.policy": "none"},
    ),
    "names match in any case, and network QoS gets the API server's defaults": (
        {QOS: '{"CLUSTERSTRATEGY": {"beclass": {"networkQoS": {"Enable": true, "egressLimit": "1G"}}}}'},
        {},
        under(f"{Q}.beClass.networkQOS", enable=True, egressLimit="1G", ingressLimit=100, egressRequest=0),
    ),
}
