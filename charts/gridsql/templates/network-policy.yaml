{{- define "gridsql.egress" }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  {{- with .egress }}
  egress: {{ toJson . }}
  {{- end }}
{{- end }}
{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- $namespaces := include "gridsql.serverNamespaces" . | splitList " " }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gridsql.metadata" (list . "gridsql-operator") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gridsql-operator}
  {{- include "gridsql.egress" $policy }}
  {{- with $policy.metricsIngress }}
  ingress:
    - ports: [{port: metrics}]
      from: {{ toJson . }}
  {{- end }}
{{- range $namespaces }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-server" .) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gridsql-server}
  {{- include "gridsql.egress" $policy }}
  ingress:
    - ports: [{port: api}]
      {{- with $policy.serverIngress }}
      from: {{ concat . $policy.metricsIngress | toJson }}
      {{- end }}
{{- end }}
{{- if .Values.trialStore.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  {{- include "gridsql.metadata" (list . "gridsql-store") | nindent 2 }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gridsql-store}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: s3}]
      from:
        - namespaceSelector:
            matchExpressions:
              - key: kubernetes.io/metadata.name
                operator: In
                values: {{ append $namespaces .Release.Namespace | uniq | toJson }}
{{- end }}
{{- end }}
