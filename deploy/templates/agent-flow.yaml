{{- if .Values.agent.enabled }}
# All agents have one account, so the API server would queue an eviction behind every agent's lists and watches.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-agent-writes" "") | nindent 2 }}
spec:
  # Just ahead of the schema for all service accounts.
  matchingPrecedence: 8900
  priorityLevelConfiguration: {name: workload-high}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: resourcereader-agent, namespace: {{ .Release.Namespace | quote }}}
      resourceRules:
        - apiGroups: [""]
          resources: [nodes, nodes/status, pods, pods/eviction, pods/status]
          verbs: [get, create, patch, delete]
          clusterScope: true
          namespaces: ["*"]
{{- end }}
