{{- if .Values.sloController.enabled }}
{{- $self := list . "slo-controller" .Values.sloController }}
{{- $account := "resourcereader-slo-controller" }}
{{- $configNamespace := .Values.sloController.configNamespace | default .Release.Namespace }}
{{- include "resourcereader.account" (list . "slo-controller") }}
{{- include "resourcereader.grant" (list . $account "" "" (include "resourcereader.sloRules" .)) }}
{{- include "resourcereader.grant" (list . $account "" .Release.Namespace (include "resourcereader.sloOwnRules" .)) }}
{{- include "resourcereader.grant" (list . $account "-config" $configNamespace (include "resourcereader.sloConfigRules" .)) }}
{{- include "resourcereader.deployment" $self }}
      containers:
        - {{ include "resourcereader.container" $self | indent 10 | trim }}
          args:
            - slo-controller
            - --config-namespace={{ $configNamespace }}
            {{- include "resourcereader.lastArgs" .Values.sloController | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
---
# The controller fills it. Made here, so that the controller needs no right to create ConfigMaps.
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-slo-last-good") | nindent 2 }}
{{- with .Values.sloController.config }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.metadata" (list $ "slo-controller-config" $configNamespace) | nindent 2 }}
data:
  {{- range $key, $value := . }}
  {{ quote $key }}: | {{- kindIs "string" $value | ternary $value (toPrettyJson $value) | trim | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}

{{- define "resourcereader.sloRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [slo.koordinator.sh], resources: [nodeslos], verbs: [list, watch, create, patch, delete]}
{{- end }}

{{- define "resourcereader.sloOwnRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-slo-last-good], verbs: [list, watch, patch]}
{{ include "resourcereader.leaseRules" "resourcereader-slo-controller" }}
{{- end }}

{{- define "resourcereader.sloConfigRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [slo-controller-config], verbs: [list, watch]}
{{- end }}
