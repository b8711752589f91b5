# A patch for Argo CD's own ConfigMap:
#   kubectl patch configmap argocd-cm -n argocd --patch-file argocd-health.yaml
data:
  resource.customizations.health.gridsql.dev_GridSchema: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return {status = "Progressing", message = "Waiting for the operator."}
    end
    local holds = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then holds[condition.type] = condition end
    end
    if holds.Stalled and holds.Stalled.reason == "Suspended" then
      return {status = "Suspended", message = holds.Stalled.message}
    end
    local problem = holds.Stalled or holds.Degraded
    if problem then return {status = "Degraded", message = problem.message} end
    if holds.Ready then return {status = "Healthy", message = holds.Ready.message} end
    return {status = "Progressing", message = holds.Reconciling and holds.Reconciling.message or ""}
  resource.customizations.health.gridsql.dev_GridPolicy: *health
  resource.customizations.health.gridsql.dev_GridServer: *health
