apiVersion: gridsql.dev/v1alpha1
kind: GridSchema
metadata:
  name: shop
spec:
  dialect: postgres
  configMapRefs: [{name: shop-ddl}]
---
apiVersion: gridsql.dev/v1alpha1
kind: GridPolicy
metadata:
  name: shop
spec:
  schemaRef: {name: shop}
  serverRef: {name: sql, namespace: platform}
  roles:
    - name: analyst
      subjects: [{kind: Group, name: analysts}]
      tables:
        - {name: orders, select: [id, status, total]}
  tests:
    - {role: analyst, sql: SELECT card_last4 FROM orders, expect: deny}
