# A tenant with 3.5 CPUs and 8 GiB. To see what it was given:
#   kubectl get resourcequota,rolebinding,networkpolicy -n observatory
apiVersion: core.edgenet.io/v1alpha1
kind: Tenant
metadata:
  name: observatory
spec:
  fullname: Example Observatory
  shortname: observatory
  url: https://observatory.example.org
  contact:
    email: owner@example.org
  enabled: true
---
apiVersion: core.edgenet.io/v1alpha1
kind: TenantResourceQuota
metadata:
  name: observatory
spec:
  claim:
    initial:
      resourcelist: { cpu: 4, memory: 8Gi }
  drop:
    monitoring:
      resourcelist: { cpu: 500m }
