# Values for charts/gridsql on EKS, with a role for each service account.
store:
  url: s3://example-gridsql/production
  region: eu-west-1
operator:
  image: {repository: registry.example.com/gridsql-operator}
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/gridsql-operator
server:
  image: {repository: registry.example.com/gridsql-server}
  namespaces: [platform]
  serviceAccountAnnotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/gridsql-server
monitoring: {serviceMonitor: true, rules: true, dashboard: true}
