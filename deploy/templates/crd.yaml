{{- if .Values.crd.enabled }}
{{- $crd := .Files.Get "files/nodeslos.yaml" | fromYaml }}
{{- $existing := lookup $crd.apiVersion $crd.kind "" $crd.metadata.name }}
{{- $owner := dig "metadata" "annotations" dict $existing }}
{{- $ours := and (eq (get $owner "meta.helm.sh/release-name") .Release.Name) (eq (get $owner "meta.helm.sh/release-namespace") .Release.Namespace) }}
{{- if or (not $existing) $ours }}
{{- /* Kept on uninstalling, since Koordinator may have come to use it. */}}
{{- $_ := set $crd.metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- toYaml $crd }}
{{- end }}
{{- end }}
