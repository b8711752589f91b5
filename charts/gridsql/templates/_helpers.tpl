{{- define "gridsql.labels" -}}
app.kubernetes.io/part-of: gridsql
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* The metadata of a namespaced object: (list $ name) or (list $ name namespace). */}}
{{- define "gridsql.metadata" -}}
{{- $root := first . -}}
name: {{ index . 1 }}
namespace: {{ ternary (last .) $root.Release.Namespace (eq (len .) 3) | quote }}
labels:
  {{- include "gridsql.labels" $root | nindent 2 }}
{{- end }}

{{- define "gridsql.image" -}}
{{ (last .).repository }}:{{ (last .).tag | default (first .).Chart.AppVersion }}
{{- end }}

{{/* Separated by spaces. */}}
{{- define "gridsql.serverNamespaces" -}}
{{ .Values.server.namespaces | default (list .Release.Namespace) | join " " }}
{{- end }}

{{- define "gridsql.storeSecret" -}}
{{ .Values.store.existingSecret | default (ternary "gridsql-store" "" .Values.trialStore.enabled) }}
{{- end }}

{{- define "gridsql.podSecurity" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
fsGroup: 65532
seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "gridsql.containerSecurity" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
capabilities: {drop: [ALL]}
{{- end }}
