apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: flows.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: Flow, plural: flows }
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
          description: Filters the logs of its own namespace, and sends them to outputs.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                loggingRef: { type: string }
                selectors: { type: object, additionalProperties: { type: string } }
                match:
                  type: array
                  items:
                    type: object
                    properties:
                      select:
                        type: object
                        properties:
                          labels: { type: object, additionalProperties: { type: string } }
                          namespaces: { type: array, items: { type: string } }
                          hosts: { type: array, items: { type: string } }
                          container_names: { type: array, items: { type: string } }
                        x-kubernetes-preserve-unknown-fields: true
                      exclude:
                        type: object
                        properties:
                          labels: { type: object, additionalProperties: { type: string } }
                          namespaces: { type: array, items: { type: string } }
                          hosts: { type: array, items: { type: string } }
                          container_names: { type: array, items: { type: string } }
                        x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-preserve-unknown-fields: true
                filters:
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                globalOutputRefs: { type: array, items: { type: string } }
                localOutputRefs: { type: array, items: { type: string } }
                outputRefs: { type: array, items: { type: string } }
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                active: { type: boolean }
                problems: { type: array, items: { type: string } }
                problemsCount: { type: integer }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
