apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusteroutputs.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: ClusterOutput, plural: clusteroutputs }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Active, type: boolean, jsonPath: .status.active }
        - { name: Problems, type: integer, jsonPath: .status.problemsCount }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Where any flow can send logs.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties: { loggingRef: { type: string } }
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                active: { type: boolean }
                problems: { type: array, items: { type: string } }
                problemsCount: { type: integer }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
