$schema: ./policy.schema.json
share: 80
divide: true
unknownPeers: deny
resources:
  nvidia.com/gpu: {share: 100%}
pools:
  - name: gpu
    share: 62.5
    reserve: {cpu: 4, memory: 8Gi}
    nodeSelector:
      matchLabels: {accelerator: a100}
      matchExpressions:
        - {key: zone, operator: NotIn, values: [b, c]}
    tolerations:
      - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
      - {key: team, operator: Equal, value: ml, effect: NoExecute, tolerationSeconds: 30}
  - prefix: spare
    fixed: {cpu: 1500m, pods: 10}
  - name: far
    upstream: reader.example:7000
    tls: {ca: ca.crt, cert: client.crt, key: client.key, serverName: reader}
peers:
  - {id: oslo, share: 50, weight: 2.5, pools: [gpu, spare], max: {memory: 40Gi}}
  - {id: rome}
