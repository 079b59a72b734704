# A workspace with a part of the observatory's budget. To see the tree:
#   watchbill tree observatory
apiVersion: core.edgenet.io/v1alpha1
kind: SubNamespace
metadata:
  name: survey
  namespace: observatory
spec:
  workspace:
    resourceallocation: { cpu: 2, memory: 4Gi }
    inheritance: { configmap: true }
    owner: { email: lead@example.org }
