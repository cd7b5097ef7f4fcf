apiVersion: v1
kind: ConfigMap
metadata:
  name: slo-controller-config
  namespace: koordinator-system
data:
  resource-threshold-config: |
    {
      "clusterStrategy": {"enable": true, "memoryEvictThresholdPercent": 80},
      "nodeStrategies": [
        {"name": "batch", "nodeSelector": {"matchLabels": {"pool": "batch"}}, "cpuSuppressPolicy": "cfsQuota"}
      ]
    }
  resource-qos-config: |
    {"clusterStrategy": {"beClass": {"cpuQOS": {"enable": true}}}}
