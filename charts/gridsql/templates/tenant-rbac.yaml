{{- /* Whoever may edit a namespace may write its schemas and policies, but not servers, and never a status. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gridsql-edit
  labels:
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
    {{- include "gridsql.labels" . | nindent 4 }}
rules:
  - apiGroups: [gridsql.dev]
    resources: [gridschemas, gridpolicies]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: gridsql-view
  labels:
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- include "gridsql.labels" . | nindent 4 }}
rules:
  - {apiGroups: [gridsql.dev], resources: [gridschemas, gridpolicies, gridservers], verbs: [get, list, watch]}
