apiVersion: apps/v1
kind: Deployment
metadata: {name: encoder}
spec:
  selector: {matchLabels: {app: encoder}}
  template:
    metadata: {labels: {app: encoder}}
    spec:
      containers:
        - name: encoder
          image: encoder
          resources: {requests: {cpu: "5500m", memory: 4Gi}}
