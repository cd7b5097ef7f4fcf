{{- $values := .Values.sliceController }}
{{- if and $values.enabled (dig "guardStatus" true $values) }}
{{- $name := "resourcereader-slice-status" }}
# Liqo's role for consumers includes resourceslices/status, where a grant is written.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [authentication.liqo.io], apiVersions: ["*"], operations: [UPDATE], resources: [resourceslices/status]}
  validations:
    - expression: >-
        request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:resourcereader-slice-controller' ||
        'system:serviceaccounts:{{ dig "liqoNamespace" "liqo" $values }}' in request.userInfo.groups ||
        dyn(object).?status == dyn(oldObject).?status ||
        authorizer.group('authentication.liqo.io').resource('tenants').check('delete').allowed()
      message: only the provider may write a ResourceSlice's status
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
