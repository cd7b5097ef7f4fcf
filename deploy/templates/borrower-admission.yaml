{{- if and .Values.agent.enabled .Values.agent.admissionPolicies.ownPods }}
{{- $name := "resourcereader-borrowers-stay" }}
---
# An agent that restarts, and the policy on its deletions, know a borrower only by what it says now.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "resourcereader.metadata" (list . $name "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods]}
  validations:
    {{- range list "annotations[?'volcano.sh/qos-level']" "labels[?'koordinator.sh/qosClass']" }}
    - expression: oldObject.metadata.?{{ . }}.orValue('') != 'BE' || object.metadata.?{{ . }}.orValue('') == 'BE'
      message: a peer's pod that is marked BE keeps that mark
      reason: Forbidden
    {{- end }}
{{- range $version, $origin := dict "1" "offloading.liqo.io/origin" "0" "virtualkubelet.liqo.io/origin" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "resourcereader.metadata" (list $ (print $name "-liqo-" $version) "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  matchResources:
    objectSelector: {matchExpressions: [{key: {{ $origin }}, operator: Exists}]}
{{- end }}
{{- end }}
