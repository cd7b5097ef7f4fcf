{{- if include "resourcereader.hasWebhook" . }}
{{- $values := include "resourcereader.webhookValues" . | fromJson }}
{{- $self := list . "webhook" $values }}
{{- $name := "resourcereader-webhook" }}
{{- include "resourcereader.account" (list . "webhook") }}
{{- include "resourcereader.grant" (list . $name "" "" (include "resourcereader.webhookRules" .)) }}
{{- include "resourcereader.grant" (list . $name "" .Release.Namespace (include "resourcereader.webhookRecordRules" .)) }}
{{- include "resourcereader.reclaimsGrant" (list . $name) }}
{{- include "resourcereader.deployment" $self }}
      # While it is down, peers' pods are refused.
      priorityClassName: {{ dig "priorityClassName" "system-cluster-critical" $values | quote }}
      containers:
        - {{ include "resourcereader.container" $self | indent 10 | trim }}
          args:
            - webhook
            - --policy=/etc/resourcereader/policy/policy.yaml
            - --listen=:9443
            - --tls-cert=/etc/resourcereader/tls/tls.crt
            - --tls-key=/etc/resourcereader/tls/tls.key
            - --priority-class=resourcereader-peer
            {{- if .Values.sliceController.enabled }}
            - --class-name={{ .Values.sliceController.className }}
            {{- end }}
            {{- include "resourcereader.lastArgs" $values | nindent 12 }}
          # The Service sends requests for a moment after a pod begins to end.
          lifecycle: {preStop: {sleep: {seconds: 3}}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: admission, containerPort: 9443}
          volumeMounts:
            - {name: policy, mountPath: /etc/resourcereader/policy, readOnly: true}
            - {name: tls, mountPath: /etc/resourcereader/tls, readOnly: true}
      volumes:
        - {name: policy, configMap: {name: resourcereader-policy}}
        - {name: tls, secret: {secretName: {{ $name }}{{ if $values.certManager.enabled }}-issued{{ end }}}}
---
apiVersion: v1
kind: Service
metadata: {{- include "resourcereader.metadata" (list . $name) | nindent 2 }}
spec:
  selector: {{- include "resourcereader.selector" "webhook" | nindent 4 }}
  ports:
    - {name: admission, port: 443, targetPort: admission}
{{- include "resourcereader.budget" (list . "webhook") }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-peer" "") | nindent 2 }}
description: Given to the pods of peers, so that they preempt nobody.
value: 0
preemptionPolicy: Never
{{- end }}

{{- define "resourcereader.vouches" }}
{{- if and .Values.agent.enabled .Values.agent.admissionPolicies.ownPods }}true{{ end }}
{{- end }}

{{- define "resourcereader.webhookRules" }}
- {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
- {apiGroups: [authentication.liqo.io], resources: [resourceslices], verbs: [list, watch]}
{{- if include "resourcereader.vouches" . }}
- {apiGroups: [""], resources: [pods], verbs: [get]}
{{- end }}
{{- if include "resourcereader.enforces" . }}
- {apiGroups: [""], resources: [nodes, pods], verbs: [list, watch]}
{{- end }}
{{- end }}

{{- define "resourcereader.webhookRecordRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-grants], verbs: [list, watch]}
{{- end }}
