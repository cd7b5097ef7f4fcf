{{- if and .Values.server.enabled .Values.agent.enabled .Values.agent.admissionPolicies.ownNode }}
{{- $name := "resourcereader-server-dead-loans" }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-a-server
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:resourcereader-server'
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}
  validations:
    - expression: oldObject.metadata.?labels[?'resourcereader.io/agent'].orValue('') == 'true'
      message: a server may change only nodes that an agent has marked
      reason: Forbidden
    {{- include "resourcereader.onlyChanges" (list "a server" "['resourcereader.io/agent-silent']" "['']") }}
    - expression: >-
        ['capacity', 'allocatable'].all(part, ['kubernetes.io/batch-cpu', 'kubernetes.io/batch-memory'].all(name,
          !quantity(string(dyn(object).status[?part][?name].orValue('0'))).isGreaterThan(
            quantity(string(dyn(oldObject).status[?part][?name].orValue('0'))))))
      message: a server may only lower the batch resources
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
