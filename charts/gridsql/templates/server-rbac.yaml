{{- /* The chart gives servers their rights, so the operator needs none over RBAC. */}}
{{- $namespaces := include "gridsql.serverNamespaces" . | splitList " " }}
{{- range $namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-server" .) | nindent 2 }}
  annotations: {{ toJson $.Values.server.serviceAccountAnnotations }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-server" .) | nindent 2 }}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [list, watch]}
  - {apiGroups: [""], resources: [configmaps], resourceNames: [gridsql-reports], verbs: [get, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gridsql.metadata" (list $ "gridsql-server" .) | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: gridsql-server}
subjects:
  - {kind: ServiceAccount, name: gridsql-server, namespace: {{ quote . }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gridsql-server
  labels:
    {{- include "gridsql.labels" . | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: gridsql-server
  labels:
    {{- include "gridsql.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gridsql-server}
subjects:
  {{- range $namespaces }}
  - {kind: ServiceAccount, name: gridsql-server, namespace: {{ quote . }}}
  {{- end }}
