apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: opniopensearches.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: OpniOpensearch, plural: opniopensearches }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: An OpenSearch cluster for Opni, run by the OpenSearch operator.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties: { name: { type: string, maxLength: 37, pattern: "^[a-z][a-z0-9-]*$" } }
            spec:
              type: object
              properties:
                version: { type: string }
                opensearchVersion: { type: string }
                imageRepo: { type: string }
                externalURL: { type: string }
                indexRetention:
                  type: string
                  pattern: ^([0-9]+(d|h|m|s|ms))?$
                  description: How long indices are kept. The default is 7d.
                natsCluster: { type: object, properties: { name: { type: string } } }
                opensearch:
                  type: object
                  properties:
                    imageOverride: { type: string }
                    nodePools:
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    dashboards: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    security: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                passwordGenerated: { type: boolean }
                version: { type: string }
                opensearchVersion: { type: string }
