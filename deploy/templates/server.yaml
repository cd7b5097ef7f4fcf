{{- if .Values.server.enabled }}
{{- $self := list . "server" .Values.server }}
{{- $tls := .Values.server.tls }}
{{- $karmada := .Values.server.karmada | default dict }}
{{- $chosen := kindIs "bool" $tls.keepPlaintext }}
{{- $plaintext := or (not $chosen) $tls.keepPlaintext }}
{{- if and (not $tls.secretName) (or $tls.requireClientCertificates (not $plaintext)) }}
{{- fail "server.tls.secretName is empty, so the server would serve plaintext alone" }}
{{- end }}
{{- if and $tls.requireClientCertificates (not $chosen) }}
{{- fail "port 6001 asks for no certificate: set server.tls.keepPlaintext to false, or to true if Liqo 0.10 needs it" }}
{{- end }}
{{- include "resourcereader.account" (list . "server") }}
{{- include "resourcereader.grant" (list . "resourcereader-server" "" "" (include "resourcereader.serverRules" .)) }}
{{- include "resourcereader.reclaimsGrant" (list . "resourcereader-server") }}
{{- include "resourcereader.deployment" $self }}
      containers:
        - {{ include "resourcereader.container" $self | indent 10 | trim }}
          args:
            - serve
            - --policy=/etc/resourcereader/policy/policy.yaml
            - --operator-port=6002
            {{- if $plaintext }}
            - --listen=:6001
            {{- end }}
            {{- if $tls.secretName }}
            - --tls-listen=:6443
            - --tls-cert=/etc/resourcereader/tls/tls.crt
            - --tls-key=/etc/resourcereader/tls/tls.key
            {{- if $tls.requireClientCertificates }}
            - --tls-client-ca=/etc/resourcereader/tls/ca.crt
            {{- range $tls.operators }}
            - {{ print "--operator=" . | quote }}
            {{- end }}
            {{- end }}
            {{- end }}
            {{- with $karmada.peer }}
            - {{ print "--karmada-peer=" . | quote }}
            {{- range $karmada.clients }}
            - {{ print "--karmada-client=" . | quote }}
            {{- end }}
            {{- end }}
            {{- include "resourcereader.lastArgs" .Values.server | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
            - {name: grpc, containerPort: 6001}
            - {name: grpc-tls, containerPort: 6443}
          volumeMounts:
            - {name: policy, mountPath: /etc/resourcereader/policy, readOnly: true}
            {{- if $tls.secretName }}
            - {name: tls, mountPath: /etc/resourcereader/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: policy, configMap: {name: resourcereader-policy}}
        {{- if $tls.secretName }}
        - {name: tls, secret: {secretName: {{ $tls.secretName | quote }}}}
        {{- end }}
{{- range $name := list "resourcereader" "resourcereader-headless" }}
---
apiVersion: v1
kind: Service
metadata: {{- include "resourcereader.metadata" (list $ $name) | nindent 2 }}
spec:
  {{- if hasSuffix "headless" $name }}
  # An agent publishes to every replica, and should have found a new one by the time that it is ready.
  clusterIP: None
  {{- end }}
  # Liqo 0.10 exits unless it can connect within 3 s. A server listens at once, and says when it cannot answer yet.
  publishNotReadyAddresses: true
  selector: {{- include "resourcereader.selector" "server" | nindent 4 }}
  ports:
    {{- if $plaintext }}
    - {name: grpc, port: 6001, targetPort: grpc}
    {{- end }}
    {{- if $tls.secretName }}
    - {name: grpc-tls, port: 6443, targetPort: grpc-tls}
    {{- end }}
{{- end }}
{{- if $karmada.peer }}
---
apiVersion: v1
kind: Service
metadata: {{- include "resourcereader.metadata" (list $ "resourcereader-karmada") | nindent 2 }}
spec:
  type: {{ $karmada.serviceType | default "ClusterIP" }}
  selector: {{- include "resourcereader.selector" "server" | nindent 4 }}
  ports:
    - {name: estimator, port: 10352, targetPort: {{ empty $tls.secretName | ternary "grpc" "grpc-tls" }}}
{{- end }}
{{- include "resourcereader.budget" (list . "server") }}
{{- end }}

{{- define "resourcereader.serverRules" }}
- {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, deviceclasses, resourceclaimtemplates], verbs: [list, watch]}
{{- if (.Values.server.karmada | default dict).peer }}
- {apiGroups: [apps], resources: [deployments], verbs: [get]}
- {apiGroups: [apps], resources: [replicasets], verbs: [list]}
{{- end }}
{{- if .Values.agent.enabled }}
- {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
{{- end }}
{{- end }}
