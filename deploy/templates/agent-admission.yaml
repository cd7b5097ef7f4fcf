{{- if .Values.agent.enabled }}
{{- $on := .Values.agent.admissionPolicies }}
{{- range $part := concat ($on.ownNode | ternary (list "node") list) ($on.ownPods | ternary (list "evictions" "pods" "deletions" "events") list) }}
{{- $name := print "resourcereader-agent-own-" $part }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: is-an-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ $.Release.Namespace }}:resourcereader-agent'
    {{- if eq $part "pods" }}
    - name: is-the-victim
      expression: params.metadata.name == request.name
    {{- end }}
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  {{- if eq $part "node" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes, nodes/status]}
  validations:
    - expression: request.name == variables.node
      message: an agent may change only its own node
      reason: Forbidden
    {{- include "resourcereader.onlyChanges" (list "an agent" "['resourcereader.io/agent', 'resourcereader.io/agent-silent']" "['taints']") }}
    - expression: >-
        object.?spec.?taints.orValue([]).filter(taint,
          taint.key != 'volcano.sh/offline-job-evicting' || taint.effect != 'NoSchedule') ==
        oldObject.?spec.?taints.orValue([]).filter(taint,
          taint.key != 'volcano.sh/offline-job-evicting' || taint.effect != 'NoSchedule')
      message: an agent may add and remove only its own taint
      reason: Forbidden
  {{- else if eq $part "deletions" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [pods]}
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [pods/status]}
  validations:
    - expression: variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node
      message: an agent may delete only the pods of its own node
      reason: Forbidden
    - expression: >-
        oldObject.metadata.?annotations[?'volcano.sh/qos-level'].orValue('') == 'BE' ||
        oldObject.metadata.?labels[?'koordinator.sh/qosClass'].orValue('') == 'BE' ||
        (dyn(oldObject.spec).containers + dyn(oldObject.spec).?initContainers.orValue([])).exists(each,
          each.?resources.?requests.orValue({}).exists(name, name.startsWith('kubernetes.io/batch-')))
      message: an agent may delete only borrowers
      reason: Forbidden
    {{- range list (list "metadata" "['managedFields', 'resourceVersion']") (list "status" "['conditions']") }}
    - expression: >-
        object == null || {{ include "resourcereader.sameExcept" (list (print ".?" (first .)) (last .)) }}
      message: "in a pod's {{ first . }}, an agent may change only {{ last . }}"
      reason: Forbidden
    {{- end }}
    - expression: >-
        object == null ||
        object.status.?conditions.orValue([]).filter(each, each.type != 'DisruptionTarget') ==
        oldObject.status.?conditions.orValue([]).filter(each, each.type != 'DisruptionTarget')
      message: an agent may set only the condition DisruptionTarget
      reason: Forbidden
  {{- else if eq $part "events" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [events]}
  validations:
    - expression: >-
        oldObject.?source.?component.orValue('') == 'resourcereader-agent' &&
        oldObject.?source.?host.orValue('') == variables.node
      message: an agent may change only its own events
      reason: Forbidden
  {{- else if eq $part "evictions" }}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  validations:
    # The webhook swaps the label for the pod's UID once it has seen the pod on that node. The API server wipes
    # a UID that the agent sends itself.
    - expression: >-
        variables.node != '' &&
        ('resourcereader.io/agent' in object.metadata.?labels.orValue({}) || object.metadata.?uid.orValue('') != '')
      message: an agent may evict only with its node's token, and with its label on the Eviction
      reason: Forbidden
  {{- else }}
  # An Eviction does not say where its pod runs, so each pod of its namespace is a parameter in turn.
  # That is slow, and match conditions come too late to spare other people's evictions. The label does.
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    objectSelector:
      matchExpressions: [{key: resourcereader.io/agent, operator: Exists}]
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction]}
  validations:
    - expression: params.spec.?nodeName.orValue('') == variables.node
      message: an agent may evict only the pods of its own node
      reason: Forbidden
  {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {{- include "resourcereader.metadata" (list $ $name "") | nindent 2 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
  {{- if eq $part "pods" }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- end }}
