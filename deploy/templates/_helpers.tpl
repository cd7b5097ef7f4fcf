{{/* Names are fixed, since two releases in one cluster would lend the same capacity twice. */}}

{{- define "resourcereader.selector" -}}
app.kubernetes.io/name: resourcereader
app.kubernetes.io/component: {{ . }}
{{- end }}

{{/* Takes the root and a name. Leaves out the namespace if a third argument is empty. */}}
{{- define "resourcereader.metadata" -}}
{{- $root := index . 0 -}}
name: {{ index . 1 }}
{{- with (eq (len .) 3 | ternary (last .) $root.Release.Namespace) }}
namespace: {{ . | quote }}
{{- end }}
labels:
  app.kubernetes.io/name: resourcereader
  app.kubernetes.io/instance: {{ $root.Release.Name | quote }}
  app.kubernetes.io/managed-by: {{ $root.Release.Service }}
{{- end }}

{{/* A role and its binding. Takes the root, the account, a suffix, a namespace or "" for the cluster, and rules. */}}
{{- define "resourcereader.grant" -}}
{{- $root := index . 0 }}
{{- $account := index . 1 }}
{{- $name := print $account (index . 2) }}
{{- $namespace := index . 3 }}
{{- $kind := empty $namespace | ternary "ClusterRole" "Role" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- include "resourcereader.metadata" (list $root $name $namespace) | nindent 2 }}
rules: {{- index . 4 | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- include "resourcereader.metadata" (list $root $name $namespace) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ $account }}, namespace: {{ $root.Release.Namespace | quote }}}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "resourcereader.account" }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "resourcereader.metadata" (list (first .) (print "resourcereader-" (last .))) | nindent 2 }}
{{- end }}

{{/* Takes the root and a component. */}}
{{- define "resourcereader.budget" }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{- include "resourcereader.metadata" (list (first .) (print "resourcereader-" (last .))) | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "resourcereader.selector" (last .) | nindent 6 }}
{{- end }}

{{/* Takes the Lease's name. RBAC cannot limit `create` to one name. */}}
{{- define "resourcereader.leaseRules" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, list, watch, patch]}
{{- end }}

{{/* These three take the root, a component and its values. */}}
{{- define "resourcereader.deployment" }}
{{- $root := index . 0 }}
{{- $component := index . 1 }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "resourcereader.metadata" (list $root (print "resourcereader-" $component)) | nindent 2 }}
spec:
  replicas: {{ (index . 2).replicas }}
  {{- if gt (int (index . 2).replicas) 1 }}
  # A cluster that is fully reserved has no room for one more.
  strategy: {rollingUpdate: {maxUnavailable: 1}}
  {{- end }}
  selector:
    matchLabels: {{- include "resourcereader.selector" $component | nindent 6 }}
  template:
    metadata:
      labels: {{- include "resourcereader.selector" $component | nindent 8 }}
      {{- if (index . 2).config }}
      # A deleted ConfigMap stays in force until a restart, which the loss of this annotation brings about.
      annotations: {resourcereader.io/configured: "true"}
      {{- end }}
    spec:
      {{- include "resourcereader.pod" . | nindent 6 }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "resourcereader.selector" $component | nindent 14 }}
{{- end }}

{{- define "resourcereader.pod" -}}
{{- $values := index . 2 -}}
serviceAccountName: resourcereader-{{ index . 1 }}
enableServiceLinks: false
{{- with (index . 0).Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
nodeSelector: {{ merge (dict "kubernetes.io/os" "linux") $values.nodeSelector | toJson }}
tolerations: {{ toJson $values.tolerations }}
affinity:
  nodeAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      nodeSelectorTerms:
        - matchExpressions:
            - {key: liqo.io/type, operator: NotIn, values: [virtual-node]}
{{- end }}

{{/* It ends in the security context, so that a caller can add to that. A fourth item is a capability to keep. */}}
{{- define "resourcereader.image" -}}
{{- $root := index . 0 -}}
{{- $tag := $root.Values.image.tag | default $root.Chart.AppVersion -}}
image: {{ printf "%s:%v" $root.Values.image.repository (kindIs "string" $tag | ternary $tag (int64 $tag)) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ toJson (index . 2).resources }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]{{ with slice . 3 }}, add: {{ toJson . }}{{ end }}}
{{- end }}

{{- define "resourcereader.container" -}}
name: {{ index . 1 }}
{{ include "resourcereader.image" . }}
startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 2, failureThreshold: 60}
livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
{{- end }}

{{- define "resourcereader.httpPort" -}}
{{ if .networkAccess }}{{ dig "hostNetworkPort" 9478 . | int }}{{ else }}8080{{ end }}
{{- end }}

{{/* The last of a container's arguments. Takes its values. */}}
{{- define "resourcereader.lastArgs" -}}
- --http-listen=:{{ include "resourcereader.httpPort" . }}
{{- range .extraArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* How our own pods dial the server. These take the root and the pod's values, and the first also a Service. */}}
{{- define "resourcereader.dialArgs" -}}
{{- $root := index . 0 }}
{{- $tls := $root.Values.server.tls -}}
{{- /* The bare name is found in the first search domain. A longer one would miss in two before that. */ -}}
- --server={{ index . 2 }}:{{ empty $tls.secretName | ternary 6001 6443 }}
{{- if $tls.secretName }}
- --tls-ca=/etc/resourcereader/tls/ca.crt
- --tls-server-name=resourcereader.{{ $root.Release.Namespace }}.svc
{{- if $tls.requireClientCertificates }}
- --tls-cert=/etc/resourcereader/tls/tls.crt
- --tls-key=/etc/resourcereader/tls/tls.key
{{- end }}
{{- end }}
{{- end }}

{{- define "resourcereader.dialVolume" -}}
{{- $tls := (index . 0).Values.server.tls -}}
- name: tls
  projected:
    sources:
      - secret:
          name: {{ $tls.secretName | quote }}
          items: [{key: ca.crt, path: ca.crt}]
      {{- if $tls.requireClientCertificates }}
      - secret:
          name: {{ required "the server requires client certificates, so set tlsSecretName for the agent and the slice controller" (index . 1).tlsSecretName | quote }}
          items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
      {{- end }}
{{- end }}

{{/* Validations that hold somebody to a node's batch resources, and to the given labels and keys of its spec. */}}
{{- define "resourcereader.onlyChanges" }}
    {{- $who := index . 0 }}
    {{- $batch := "['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory']" }}
    {{- range list
      (list ".?metadata" "['labels', 'managedFields', 'resourceVersion']")
      (list ".?metadata.?labels" (index . 1))
      (list ".?spec" (index . 2))
      (list ".?status" "['capacity', 'allocatable']")
      (list ".?status.?capacity" $batch)
      (list ".?status.?allocatable" $batch)
    }}
    - expression: >-
        {{ include "resourcereader.sameExcept" . }}
      message: "in {{ first . | replace "?" "" | trimPrefix "." }}, {{ $who }} may change only {{ last . }}"
      reason: Forbidden
    {{- end }}
{{- end }}

{{/* CEL: an update changes no key of a map but these. Takes the map's path and the list. */}}
{{- define "resourcereader.sameExcept" -}}
[[dyn(object){{ first . }}.orValue({}), dyn(oldObject){{ first . }}.orValue({})]].all(both,
{{- "" }} both.all(one, one.all(key, key in {{ last . }} || both.all(other, key in other && other[key] == one[key]))))
{{- end }}

{{/* Not empty if the webhook is on. Unless a value says, it is on when the policy needs it. */}}
{{- define "resourcereader.hasWebhook" }}
{{- $chosen := (.Values.webhook | default dict).enabled }}
{{- if kindIs "bool" $chosen }}
{{- if $chosen }}true{{ end }}
{{- else }}
{{- include "resourcereader.hasIdlePool" . }}{{ include "resourcereader.enforces" . }}
{{- end }}
{{- end }}

{{- define "resourcereader.enforces" }}
{{- range append (.Values.policy.pools | default list) .Values.policy }}
{{- if has (lower (toString .enforce)) (list "true" "yes" "on") }}true{{ end }}
{{- end }}
{{- end }}

{{/* The right to read the record of reclaimed peers. Takes the root and the account. */}}
{{- define "resourcereader.reclaimsGrant" }}
{{- $rules := `- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-reclaims], verbs: [list, watch]}` }}
{{- include "resourcereader.grant" (list (first .) (last .) "-reclaims" "kube-system" $rules) }}
{{- end }}

{{- define "resourcereader.hasIdlePool" }}
{{- range .Values.policy.pools }}
{{- if eq (toString .capacity) "idle" }}true{{ end }}
{{- end }}
{{- end }}

{{/* `helm upgrade --reuse-values` leaves out values that are new, so those of values.yaml are here again. */}}
{{- define "resourcereader.webhookValues" }}
{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "96Mi") "limits" (dict "memory" "256Mi") }}
{{- $defaults := dict "replicas" 2 "resources" $resources "nodeSelector" (dict) "tolerations" (list) "certManager" (dict) }}
{{- toJson (mergeOverwrite $defaults (.Values.webhook | default dict)) }}
{{- end }}
