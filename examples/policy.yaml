share: 80
resources:
  nvidia.com/gpu: {share: 100}
pools:
  - name: gpu
    nodeSelector: {matchLabels: {accelerator: a100}}
    tolerations: [{key: nvidia.com/gpu, operator: Exists}]
    reserve: {cpu: "4"}
  - name: general
peers:
  - {id: oslo, share: 50, pools: [general], max: {memory: 40Gi}}
