apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    gridsql.dev/tenant: "true"
