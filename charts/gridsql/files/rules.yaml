groups:
  - name: gridsql-operator
    rules:
      - alert: GridsqlNoLeader
        expr: (sum(gridsql_operator_leader) or vector(0)) < 1
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No operator leads, so no policy change or revocation rolls out.
      - alert: GridsqlWatchDead
        expr: gridsql_operator_dead_watches > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: The operator is not seeing changes, and its liveness probe has not restarted it.
      - alert: GridsqlUploadsFailing
        expr: sum(rate(gridsql_operator_uploads_total{result="failed"}[2m])) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The operator cannot write to the store, so pods refuse every policy that changes.
      - alert: GridsqlReconcileErrors
        expr: sum by (queue) (rate(gridsql_operator_reconcile_errors_total[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "The {{ $labels.queue }} reconciler keeps failing. The operator's log says why."
      - alert: GridsqlResourcesNotReady
        expr: sum by (kind, resource_namespace, state) (gridsql_operator_resources{state!="Ready"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.kind }} in {{ $labels.resource_namespace }} is {{ $labels.state }}."
  - name: gridsql-server
    rules:
      - alert: GridsqlPoliciesRefused
        expr: gridsql_policies_suspended > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} refuses {{ $value }} policies for want of their current revision."
      - alert: GridsqlAuditFailing
        expr: gridsql_audit_failing > 0 or gridsql_audit_lag_seconds > 60
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.pod }} cannot write its audit records to the store."
      - alert: GridsqlServerErrors
        expr: |
          sum by (namespace, service) (rate(gridsql_requests_total{status=~"5.."}[5m]))
            / sum by (namespace, service) (rate(gridsql_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "More than 5% of the requests to {{ $labels.service }} fail."
