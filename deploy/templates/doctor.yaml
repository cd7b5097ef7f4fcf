{{- /* `helm test` makes these, and removes all but the pod when it ends. Helm 4 looks for a log under each one's name, so all have the pod's. */}}
{{- $values := .Values.server }}
{{- if or $values.enabled .Values.agent.enabled .Values.sliceController.enabled }}
{{- /* It requests nothing, so that it also runs on a cluster that is fully reserved. */}}
{{- $resources := dict "requests" (dict "cpu" "0" "memory" "0") "limits" (dict "memory" "512Mi") }}
{{- $self := list . "doctor" (merge (dict "resources" $resources) (omit $values "resources")) }}
{{- $account := "resourcereader-doctor" }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "-1" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $access := print
  (include "resourcereader.account" (list . "doctor"))
  (include "resourcereader.grant" (list . $account "" "" (include "resourcereader.doctorRules" .)))
  (include "resourcereader.grant" (list . $account "" .Release.Namespace (include "resourcereader.doctorOwnRules" .)))
}}
{{- range compact (splitList "\n---\n" $access) }}
---
{{ mergeOverwrite (fromYaml .) (dict "metadata" (dict "annotations" $hook)) | toYaml }}
{{- end }}
{{- $secrets := list $values.tls.secretName .Values.agent.tlsSecretName .Values.sliceController.tlsSecretName }}
{{- if include "resourcereader.hasWebhook" . }}
{{- $issued := (include "resourcereader.webhookValues" . | fromJson).certManager.enabled }}
{{- $secrets = append $secrets (empty $issued | ternary "resourcereader-webhook" "resourcereader-webhook-issued") }}
{{- end }}
{{- $secrets = compact $secrets | uniq }}
---
apiVersion: v1
kind: Pod
metadata: {{- include "resourcereader.metadata" (list . $account) | nindent 2 }}
  annotations: {helm.sh/hook: test, helm.sh/hook-delete-policy: before-hook-creation}
spec:
  {{- include "resourcereader.pod" $self | nindent 2 }}
  restartPolicy: Never
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    seccompProfile: {type: RuntimeDefault}
  containers:
    - name: doctor
      {{- include "resourcereader.image" $self | nindent 6 }}
      args:
        - doctor
        - --namespace={{ .Release.Namespace }}
        {{- range $secrets }}
        - --certificate=/etc/resourcereader/{{ . }}/tls.crt
        {{- end }}
      volumeMounts:
        - {name: scratch, mountPath: /tmp}
        {{- range $index, $name := $secrets }}
        - {name: tls-{{ $index }}, mountPath: /etc/resourcereader/{{ $name }}, readOnly: true}
        {{- end }}
  volumes:
    - {name: scratch, emptyDir: {}}
    # The certificates, without their keys.
    {{- range $index, $name := $secrets }}
    - {name: tls-{{ $index }}, secret: {secretName: {{ quote $name }}, items: [{key: tls.crt, path: tls.crt}]}}
    {{- end }}
{{- end }}

{{- define "resourcereader.doctorRules" }}
- {apiGroups: [""], resources: [nodes, pods, namespaces, events], verbs: [list]}
- {apiGroups: [apps], resources: [deployments, daemonsets], verbs: [list]}
- {apiGroups: [authentication.liqo.io], resources: [resourceslices], verbs: [list]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
- {apiGroups: [admissionregistration.k8s.io], resources: [mutatingwebhookconfigurations], resourceNames: [resourcereader], verbs: [get]}
{{- end }}

{{- define "resourcereader.doctorOwnRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-policy], verbs: [list]}
- {apiGroups: [""], resources: [pods/portforward], verbs: [get, create]}
{{- end }}
