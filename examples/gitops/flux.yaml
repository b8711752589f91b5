# Flux reads Ready, Reconciling and Stalled by itself. The expressions also fail a policy that has mistakes.
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: gridsql
  namespace: flux-system
spec:
  interval: 10m
  timeout: 35m
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./examples/gitops
  prune: true
  wait: true
  healthCheckExprs:
    - apiVersion: gridsql.dev/v1alpha1
      kind: GridPolicy
      failed: status.conditions.exists(c, c.type in ['Stalled', 'Degraded'])
      current: status.conditions.exists(c, c.type == 'Ready' && c.status == 'True')
