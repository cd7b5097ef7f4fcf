{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: v1
kind: Service
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-metrics") | nindent 2 }}
    app.kubernetes.io/component: metrics
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app.kubernetes.io/name: resourcereader}
  ports:
    - {name: http, port: 8080, targetPort: http}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {{- include "resourcereader.monitoringMetadata" (list . "resourcereader") }}
spec:
  selector:
    matchLabels: {{- include "resourcereader.selector" "metrics" | nindent 6 }}
  endpoints:
    - port: http
      relabelings:
        - {sourceLabels: [__meta_kubernetes_pod_node_name], targetLabel: node}
{{- end }}
{{- if $monitoring.prometheusRule }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata: {{- include "resourcereader.monitoringMetadata" (list . "resourcereader") }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.monitoringMetadata" (list . "resourcereader-dashboard") }}
    grafana_dashboard: "1"
data:
  resourcereader.json: | {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}

{{- define "resourcereader.monitoringMetadata" }}
{{- include "resourcereader.metadata" . | nindent 2 }}
{{- with (first .).Values.monitoring.labels }}
{{- toYaml . | nindent 4 }}
{{- end }}
{{- end }}
