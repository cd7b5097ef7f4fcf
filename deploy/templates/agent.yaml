{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $self := list . "agent" $agent }}
{{- $dialsTls := and .Values.server.enabled .Values.server.tls.secretName }}
{{- $readOnly := list "/proc/stat" "/proc/meminfo" "/proc/cpuinfo" "/sys/devices/system" }}
{{- $writable := prepend $agent.systemConfigPaths "/sys/fs/cgroup" }}
{{- if not (has "/proc/sys/kernel" $writable) }}
{{- $readOnly = append $readOnly "/proc/sys/kernel/random/boot_id" }}
{{- end }}
{{- if $agent.resctrl }}
{{- $writable = append $writable "/sys/fs/resctrl" }}
{{- end }}
{{- $paths := concat $writable $readOnly (compact (list $agent.kubeletDir)) }}
{{- $hidden := empty $agent.kubeletDir | ternary (list) $agent.kubeletHidden }}
{{- include "resourcereader.account" (list . "agent") }}
{{- include "resourcereader.grant" (list . "resourcereader-agent" "" "" (include "resourcereader.agentRules" .)) }}
{{- include "resourcereader.grant" (list . "resourcereader-agent" "" .Release.Namespace (include "resourcereader.agentConfigRules" .)) }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-agent") | nindent 2 }}
spec:
  selector:
    matchLabels: {{- include "resourcereader.selector" "agent" | nindent 6 }}
  updateStrategy:
    rollingUpdate:
      maxUnavailable: {{ $agent.standDown | ternary "100%" "10%" }}
  template:
    metadata:
      labels: {{- include "resourcereader.selector" "agent" | nindent 8 }}
    spec:
      {{- include "resourcereader.pod" $self | nindent 6 }}
      priorityClassName: {{ $agent.priorityClassName | quote }}
      hostPID: {{ $agent.resctrl }}
      {{- if $agent.networkAccess }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      securityContext:
        # Root owns the cgroup files, so it needs no capability to write them.
        runAsUser: 0
        runAsGroup: 0
        seccompProfile: {type: RuntimeDefault}
        {{- with $agent.seLinuxOptions }}
        seLinuxOptions: {{ toJson . }}
        {{- end }}
      {{- with $hidden }}
      # A folder can be covered only if it exists, and k3s has no `pki`. The kubelet makes those that a
      # container mounts, so this one mounts them and exits, as a user who cannot read their secrets.
      initContainers:
        - name: folders
          {{- include "resourcereader.image" $self | nindent 10 }}
            runAsUser: 65532
            runAsGroup: 65532
          command: [python3, -S, -c, ""]
          volumeMounts:
            {{- range $index, $_ := . }}
            - {name: hidden-{{ $index }}, mountPath: /hidden/{{ $index }}, readOnly: true}
            {{- end }}
      {{- end }}
      containers:
        - {{ include "resourcereader.container" (empty $agent.networkAccess | ternary $self (append $self "NET_ADMIN")) | indent 10 | trim }}
          args:
            - agent
            - --host-root=/host
            - --state-dir=/state
            - --lending-config-map=resourcereader-lending
            {{- with $agent.kubeletDir }}
            - {{ print "--kubelet-dir=" . | quote }}
            {{- end }}
            {{- if .Values.server.enabled }}
            - --token-file=/var/run/secrets/resourcereader/token
            {{- include "resourcereader.dialArgs" (list . $agent "resourcereader-headless") | nindent 12 }}
            {{- end }}
            {{- if not (include "resourcereader.overridesBudgets" .) }}
            - --no-override-budgets
            {{- end }}
            {{- with dig "loanHorizon" "1h" $agent }}
            - --loan-horizon={{ . }}
            {{- end }}
            {{- with dig "ownerStallLimit" 20 $agent }}
            - --owner-stall-limit={{ . }}
            {{- end }}
            {{- if $agent.standDown }}
            - --stand-down
            {{- else if $agent.dryRun }}
            - --dry-run
            {{- end }}
            {{- include "resourcereader.lastArgs" $agent | nindent 12 }}
          env:
            - {name: KUBE_NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
          ports:
            - {name: http, containerPort: {{ include "resourcereader.httpPort" $agent }}}
          volumeMounts:
            - {name: state, mountPath: /state}
            - {name: token, mountPath: /var/run/secrets/resourcereader, readOnly: true}
            {{- if $dialsTls }}
            - {name: tls, mountPath: /etc/resourcereader/tls, readOnly: true}
            {{- end }}
            {{- range $index, $path := $paths }}
            - name: host-{{ $index }}
              mountPath: {{ print "/host" $path | quote }}
              readOnly: {{ not (has $path $writable) }}
              {{- if eq $path $agent.kubeletDir }}
              # Or this pod would keep other pods' volumes mounted after they have gone.
              mountPropagation: HostToContainer
              {{- end }}
            {{- end }}
            {{- range $hidden }}
            - {name: cover, mountPath: {{ printf "/host%s/%s" $agent.kubeletDir . | quote }}, readOnly: true}
            {{- end }}
      volumes:
        - {name: state, hostPath: {path: {{ $agent.stateDir | quote }}, type: DirectoryOrCreate}}
        - {name: cover, emptyDir: {}}
        - name: token
          projected:
            sources:
              - serviceAccountToken: {path: token, audience: resourcereader, expirationSeconds: 3600}
        {{- if $dialsTls }}
        {{- include "resourcereader.dialVolume" (list . $agent) | nindent 8 }}
        {{- end }}
        {{- range $index, $path := $paths }}
        - {name: host-{{ $index }}, hostPath: {path: {{ quote $path }}}}
        {{- end }}
        {{- range $index, $name := $hidden }}
        - name: hidden-{{ $index }}
          hostPath: {path: {{ printf "%s/%s" $agent.kubeletDir $name | quote }}, type: DirectoryOrCreate}
        {{- end }}
{{- $lending := .Values.lending | default dict }}
{{- range prepend ($lending.exceptions | default list) $lending }}
{{- if and (dig "protection" "network" "linkMegabits" 0 .) (not $agent.networkAccess) }}
{{- fail "lending's protection.network needs the host's network and NET_ADMIN; set agent.networkAccess=true" }}
{{- end }}
{{- range $resource, $marks := .watermarks }}
{{- $merged := merge (deepCopy $marks) (dig "watermarks" $resource dict $lending) }}
{{- if and $merged.high $merged.low (gt (int $merged.low) (int $merged.high)) }}
{{- fail (printf "lending's watermarks.%s: low is %v, which is over high, %v" $resource $merged.low $merged.high) }}
{{- end }}
{{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.metadata" (list . "resourcereader-lending") | nindent 2 }}
data:
  lending.yaml: | {{- toPrettyJson $lending | nindent 4 }}
{{- with $agent.config }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "resourcereader.metadata" (list $ "volcano-agent-configuration") | nindent 2 }}
data:
  colocation-config: | {{- toPrettyJson . | nindent 4 }}
{{- end }}
{{- end }}

{{/* On unless it is false, since `helm upgrade --reuse-values` leaves out values that are new. */}}
{{- define "resourcereader.overridesBudgets" }}
{{- if dig "overrideBudgets" true .Values.agent }}true{{ end }}
{{- end }}

{{- define "resourcereader.agentRules" }}
- {apiGroups: [""], resources: [nodes], verbs: [get, list, watch, patch]}
- {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
- {apiGroups: [""], resources: [pods], verbs: [list, watch]}
{{- if include "resourcereader.overridesBudgets" . }}
- {apiGroups: [""], resources: [pods], verbs: [delete]}
- {apiGroups: [""], resources: [pods/status], verbs: [patch]}
{{- end }}
- {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
- {apiGroups: [""], resources: [events], verbs: [create, patch]}
- {apiGroups: [slo.koordinator.sh], resources: [nodeslos], verbs: [list, watch]}
{{- end }}

{{- define "resourcereader.agentConfigRules" }}
- {apiGroups: [""], resources: [configmaps], resourceNames: [resourcereader-lending, volcano-agent-configuration], verbs: [list, watch]}
{{- end }}
