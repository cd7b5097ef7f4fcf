{{- if .Values.sliceController.enabled }}
{{- $values := .Values.sliceController }}
{{- $self := list . "slice-controller" $values }}
{{- $account := "resourcereader-slice-controller" }}
{{- $dials := and .Values.server.enabled .Values.agent.enabled }}
{{- $dialsTls := and $dials .Values.server.tls.secretName }}
{{- if and $dialsTls .Values.server.tls.requireClientCertificates (not .Values.server.tls.operators) }}
{{- fail "the slice controller reads for every peer: put the name in its certificate in server.tls.operators" }}
{{- end }}
{{- include "resourcereader.account" (list . "slice-controller") }}
{{- include "resourcereader.grant" (list . $account "" "" (include "resourcereader.sliceRules" .)) }}
{{- include "resourcereader.grant" (list . $account "" .Release.Namespace (include "resourcereader.sliceOwnRules" (print $account "-" $values.className))) }}
{{- include "resourcereader.reclaimsGrant" (list . $account) }}
{{- include "resourcereader.deployment" $self }}
      containers:
        - {{ include "resourcereader.container" $self | indent 10 | trim }}
          args:
            - slice-controller
            - --class-name={{ $values.className }}
            {{- if $values.shrinkGrants }}
            - --shrink-grants
            {{- end }}
            - --policy=/etc/resourcereader/policy/policy.yaml
            {{- if $dials }}
            {{- include "resourcereader.dialArgs" (list . $values "resourcereader") | nindent 12 }}
            {{- end }}
            {{- include "resourcereader.lastArgs" $values | nindent 12 }}
          ports:
            - {name: http, containerPort: 8080}
          volumeMounts:
            - {name: policy, mountPath: /etc/resourcereader/policy, readOnly: true}
            {{- if $dialsTls }}
            - {name: tls, mountPath: /etc/resourcereader/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: policy, configMap: {name: resourcereader-policy}}
        {{- if $dialsTls }}
        {{- include "resourcereader.dialVolume" (list . $values) | nindent 8 }}
        {{- end }}
{{- end }}

{{- define "resourcereader.sliceRules" }}
- {apiGroups: [""], resources: [nodes, pods, namespaces], verbs: [list, watch]}
- {apiGroups: [resource.k8s.io], resources: [resourceslices, resourceclaims, deviceclasses], verbs: [list, watch]}
- {apiGroups: [""], resources: [events], verbs: [create]}
- {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: [list, watch]}
- {apiGroups: [authentication.liqo.io], resources: [resourceslices, tenants], verbs: [list, watch]}
- {apiGroups: [authentication.liqo.io], resources: [resourceslices/status], verbs: [patch]}
{{- end }}

{{- define "resourcereader.sliceOwnRules" }}
{{ include "resourcereader.leaseRules" . }}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-grants], verbs: [get, patch]}
{{- end }}
