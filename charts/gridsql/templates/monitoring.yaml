{{- define "gridsql.monitoringMetadata" }}
metadata:
  {{- include "gridsql.metadata" . | nindent 2 }}
    {{- with (first .).Values.monitoring.labels }}
    {{- toYaml . | nindent 4 }}
    {{- end }}
{{- end }}
{{- $monitoring := .Values.monitoring }}
{{- if $monitoring.serviceMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- include "gridsql.monitoringMetadata" (list . "gridsql-operator") }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gridsql-operator}
  endpoints:
    - port: metrics
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{- include "gridsql.monitoringMetadata" (list . "gridsql-server") }}
spec:
  namespaceSelector:
    matchNames: {{ include "gridsql.serverNamespaces" . | splitList " " | toJson }}
  selector:
    matchLabels: {app.kubernetes.io/name: gridsql-server}
  endpoints:
    - port: http
    - port: https
      scheme: https
      tlsConfig: {{ toJson $monitoring.serverTlsConfig }}
{{- end }}
{{- if $monitoring.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{- include "gridsql.monitoringMetadata" (list . "gridsql") }}
spec:
  {{- .Files.Get "files/rules.yaml" | nindent 2 }}
{{- end }}
{{- if $monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
{{- include "gridsql.monitoringMetadata" (list . "gridsql-dashboard") }}
    grafana_dashboard: "1"
data:
  gridsql.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
