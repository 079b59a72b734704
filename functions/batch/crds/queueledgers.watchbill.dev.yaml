apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queueledgers.watchbill.dev
spec:
  group: watchbill.dev
  scope: Cluster
  names: { kind: QueueLedger, plural: queueledgers, singular: queueledger }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      additionalPrinterColumns:
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          description: The batch queue's record of who holds resources. Only Watchbill writes it, and rebuilds it if it is lost.
          required: [spec]
          properties:
            spec:
              type: object
              # JSON as text, which costs the API server far less than a tree of fields.
              properties:
                entries: { type: string, description: Grants. }
                head: { type: string, description: The chunks that hold further grants. }
                orders: { type: string, description: What workloads have yet to act on. }
