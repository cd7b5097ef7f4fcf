# A small cluster, as `kubectl get nodes,pods -A -o yaml` would print it with the unused fields left out.
apiVersion: v1
items:
- kind: Node
  metadata: {name: control-plane}
  spec:
    taints: [{key: node-role.kubernetes.io/control-plane, effect: NoSchedule}]
  status:
    allocatable: {cpu: "4", memory: 8Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- kind: Node
  metadata: {name: worker-1}
  status:
    allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- kind: Node
  metadata: {name: worker-2}
  status:
    allocatable: {cpu: "16", memory: 64Gi, pods: "110"}
    conditions: [{type: Ready, status: "True"}]
- kind: Node
  metadata: {name: gpu-1, labels: {accelerator: a100}}
  spec:
    taints: [{key: nvidia.com/gpu, effect: NoSchedule}]
  status:
    allocatable: {cpu: "32", memory: 256Gi, pods: "110", nvidia.com/gpu: "4"}
    conditions: [{type: Ready, status: "True"}]
- kind: Pod
  metadata: {name: database, namespace: shop}
  spec:
    nodeName: worker-1
    containers: [{name: postgres, resources: {requests: {cpu: "6", memory: 24Gi}}}]
  status: {phase: Running}
- kind: Pod
  metadata: {name: storefront, namespace: shop}
  spec:
    nodeName: worker-2
    initContainers: [{name: proxy, restartPolicy: Always, resources: {requests: {cpu: 500m, memory: 256Mi}}}]
    containers: [{name: web, resources: {requests: {cpu: "3", memory: 4Gi}}}]
  status: {phase: Running}
- kind: Pod
  metadata: {name: render, namespace: oslo, labels: {offloading.liqo.io/origin: oslo}}
  spec:
    nodeName: worker-2
    containers: [{name: render, resources: {requests: {cpu: "2", memory: 8Gi}}}]
  status: {phase: Running}
kind: List
