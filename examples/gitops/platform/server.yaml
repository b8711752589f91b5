apiVersion: gridsql.dev/v1alpha1
kind: GridServer
metadata:
  name: sql
  namespace: platform
spec:
  model: Qwen/Qwen2.5-Coder-7B-Instruct
  replicas: 2
  accelerator: h100
  extraArgs: [--max-model-len=16384]
  auth:
    oidc: {issuer: "https://login.example.com", audience: sql}
  allowedNamespaces:
    matchLabels: {gridsql.dev/tenant: "true"}
