apiVersion: watchbill.dev/v1alpha1
kind: ReferenceRule
metadata:
  name: deployment-secrets
spec:
  from:
    - { apiVersion: apps/v1, kind: Deployment, base: spec.template.spec }
  references:
    - path: containers[].envFrom[].secretRef
      nameField: name
      optionalField: optional
      to: [{ apiVersion: v1, kind: Secret }]
      ifUnreadable: Deny
      ifDeleted: Deny
