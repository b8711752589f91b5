# The platform team's part: the server, and which namespaces may use it.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - namespaces.yaml
  - server.yaml
