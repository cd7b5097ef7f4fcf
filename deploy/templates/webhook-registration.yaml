{{- if include "resourcereader.hasWebhook" . }}
{{- $certManager := (include "resourcereader.webhookValues" . | fromJson).certManager }}
{{- $name := "resourcereader-webhook" }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $client := dict "service" (dict "name" $name "namespace" .Release.Namespace "path" "/pods" "port" 443) }}
{{- if $certManager.enabled }}
{{- if not $certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata: {{- include "resourcereader.metadata" (list . $name) | nindent 2 }}
spec: {selfSigned: {}}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata: {{- include "resourcereader.metadata" (list . $name) | nindent 2 }}
spec:
  secretName: {{ $name }}-issued
  dnsNames: [{{ $host }}]
  issuerRef: {{ $certManager.issuerRef | default (dict "name" $name) | toJson }}
  # A self-signed certificate is its own authority, so at each renewal the two disagree for a minute.
  {{- if not $certManager.issuerRef }}
  duration: 87600h
  {{- end }}
{{- else }}
{{- $pems := (lookup "v1" "Secret" .Release.Namespace $name).data }}
{{- if not $pems }}
{{- $authority := genCA $name 3650 }}
{{- $signed := genSignedCert $host nil (list $host) 3650 $authority }}
{{- $pems = dict "ca.crt" (b64enc $authority.Cert) "tls.crt" (b64enc $signed.Cert) "tls.key" (b64enc $signed.Key) }}
{{- end }}
{{- $_ := set $client "caBundle" (get $pems "ca.crt") }}
---
apiVersion: v1
kind: Secret
metadata: {{- include "resourcereader.metadata" (list . $name) | nindent 2 }}
type: kubernetes.io/tls
data: {{ toJson $pems }}
{{- end }}
{{- $new := "offloading.liqo.io/origin" }}
{{- $old := "virtualkubelet.liqo.io/origin" }}
{{- $notNew := dict "key" $new "operator" "DoesNotExist" }}
{{- $unlabelled := list $notNew (dict "key" $old "operator" "DoesNotExist") }}
{{- $ofLiqo1 := list (dict "key" $new "operator" "Exists") }}
{{- $ofLiqo0 := list $notNew (dict "key" $old "operator" "Exists") }}
{{- $ofPeer := list (dict "key" "liqo.io/remote-cluster-id" "operator" "Exists") (dict "key" "liqo.io/tenant-namespace" "operator" "NotIn" "values" (list "true")) }}
{{- $idle := dict "key" "resourcereader.io/capacity" "operator" "In" "values" (list "idle") }}
{{- $allowed := dict "key" "resourcereader.io/capacity" "operator" "In" "values" (list "allowed") }}
{{- $spared := dict "key" "kubernetes.io/metadata.name" "operator" "NotIn" "values" (list "kube-system" .Release.Namespace) }}
---
# Only selectors choose the pods. They cannot fail, so an outage reaches no other pod.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {{- include "resourcereader.metadata" (list . "resourcereader" "") | nindent 2 }}
  {{- if $certManager.enabled }}
  annotations: {cert-manager.io/inject-ca-from: {{ printf "%s/%s" .Release.Namespace $name }}}
  {{- end }}
webhooks:
  {{- range list
    (list "liqo-1" "peers" (list) $ofLiqo1)
    (list "liqo-0" "peers" (list) $ofLiqo0)
    (list "peer-namespaces" "peers" $ofPeer $unlabelled)
    (list "idle-namespaces" "local" (list $idle) $unlabelled)
    (list "idle-pods" "local" (list $allowed) (append $unlabelled $idle))
    (list "liqo-1-evicted" "status" (list) $ofLiqo1)
    (list "liqo-0-evicted" "status" (list) $ofLiqo0)
  }}
  {{- $job := index . 1 }}
  - name: {{ first . }}.resourcereader.io
    clientConfig: {{ toJson $client }}
    admissionReviewVersions: [v1]
    sideEffects: NoneOnDryRun
    namespaceSelector: {matchExpressions: {{ append (index . 2) $spared | toJson }}}
    objectSelector: {matchExpressions: {{ last . | toJson }}}
    {{- if eq $job "status" }}
    # A pod must be able to end while the webhook is down.
    failurePolicy: Ignore
    timeoutSeconds: 2
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
    matchConditions:
      - name: ends-well-while-being-deleted
        expression: has(object.metadata.deletionTimestamp) && object.?status.?phase.orValue('') == 'Succeeded'
    {{- else }}
    failurePolicy: Fail
    timeoutSeconds: 5
    # A later webhook may add a sidecar.
    reinvocationPolicy: IfNeeded
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE{{ if eq $job "peers" }}, UPDATE{{ end }}], resources: [pods]}
    {{- end }}
    {{- if eq $job "peers" }}
    matchConditions:
      - name: is-new-or-changes-origin-or-tolerations
        expression: >-
          request.operation == 'CREATE' ||
          object.spec.?tolerations.orValue([]) != oldObject.spec.?tolerations.orValue([]) ||
          ['{{ $new }}', '{{ $old }}'].exists(key, object.metadata.?labels[?key] != oldObject.metadata.?labels[?key])
    {{- end }}
  {{- end }}
  {{- if include "resourcereader.vouches" . }}
  # Only a short cut: without an answer, the agents' admission policy searches for the pod itself.
  - name: agents-evictions.resourcereader.io
    clientConfig: {{ toJson $client }}
    admissionReviewVersions: [v1]
    sideEffects: None
    namespaceSelector: {matchExpressions: {{ list $spared | toJson }}}
    objectSelector: {matchExpressions: [{key: resourcereader.io/agent, operator: Exists}]}
    failurePolicy: Ignore
    timeoutSeconds: 1
    rules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  {{- end }}
{{- end }}
