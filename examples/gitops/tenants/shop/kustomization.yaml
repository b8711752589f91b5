# A tenant's part. The schema is its own DDL, so a migration and its policy change in one commit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: shop
resources:
  - policy.yaml
configMapGenerator:
  - name: shop-ddl
    files: [schema.sql]
    # The operator follows the ConfigMap's content, so its name need not change with it.
    options: {disableNameSuffixHash: true}
