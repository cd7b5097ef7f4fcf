{{- if or .Values.server.enabled .Values.sliceController.enabled (include "resourcereader.hasWebhook" .) }}
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-policy") | nindent 2 }}
data:
  policy.yaml: | {{- toYaml .Values.policy | nindent 4 }}
{{- end }}
