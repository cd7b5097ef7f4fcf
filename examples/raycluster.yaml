apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: tuning}
spec:
  headGroupSpec:
    template:
      spec:
        containers:
          - {name: head, image: rayproject/ray, resources: {requests: {cpu: "1", memory: 2Gi}}}
  workerGroupSpecs:
    - groupName: crunchers
      replicas: 4
      template:
        spec:
          containers:
            - {name: worker, image: rayproject/ray, resources: {requests: {cpu: "3", memory: 8Gi}}}
