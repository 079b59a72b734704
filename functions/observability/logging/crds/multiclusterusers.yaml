apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multiclusterusers.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: MulticlusterUser, plural: multiclusterusers }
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
          description: A user of OpenSearch Dashboards.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [opensearchClusterRef]
              properties:
                password: { type: string }
                opensearchClusterRef:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                account:
                  description: The user that is kept in OpenSearch.
                  type: object
                  properties:
                    opensearch:
                      type: object
                      required: [name]
                      properties:
                        name: { type: string, minLength: 1 }
                        namespace: { type: string }
                    username: { type: string }
                    revision: { type: string }
