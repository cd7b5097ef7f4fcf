{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "resourcereader.metadata" (list . "resourcereader") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: resourcereader}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 6001}, {port: 6443}]
      from:
        - podSelector:
            matchLabels: {app.kubernetes.io/name: resourcereader}
        {{- range .Values.networkPolicy.peers }}
        - {{ toJson . }}
        {{- end }}
    {{- if include "resourcereader.hasWebhook" . }}
    # No selector can name the API server.
    - ports: [{port: 9443}]
    {{- end }}
    {{- with .Values.networkPolicy.scrapers }}
    - ports: [{port: 8080}]
      from: {{ toJson . }}
    {{- end }}
{{- end }}
