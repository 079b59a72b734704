apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multiclusterrolebindings.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: MulticlusterRoleBinding, plural: multiclusterrolebindings }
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
          description: Prepares an OpenSearch cluster for logs and traces.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [opensearch]
              properties:
                opensearch:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
                opensearchConfig:
                  type: object
                  properties:
                    indexRetention:
                      type: string
                      pattern: ^([0-9]+(d|h|m|s|ms))?$
                      description: How long indices are kept. The default is 7d.
                opensearchExternalURL: { type: string }
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                migrations:
                  description: Reindex tasks that are under way or have failed, by alias.
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      task: { type: string }
                      sources: { type: array, items: { type: string } }
                      sourceUuids: { type: array, items: { type: string } }
                      targetUuid: { type: string }
                      failedAt: { type: string, format: date-time }
