apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loggingclusterbindings.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: LoggingClusterBinding, plural: loggingclusterbindings }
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
          description: Lets a user read one cluster's logs.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [opensearchClusterRef, user, loggingCluster]
              properties:
                opensearchClusterRef:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
                user:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
                loggingCluster:
                  type: object
                  properties:
                    id: { type: string, pattern: "^[A-Za-z0-9._-]{0,63}$" }
                    loggingClusterName:
                      type: object
                      required: [name]
                      properties:
                        name: { type: string, minLength: 1 }
                        namespace: { type: string }
                  x-kubernetes-validations:
                    - rule: has(self.id) && size(self.id) > 0 || has(self.loggingClusterName)
                      message: needs id or loggingClusterName
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                username: { type: string }
                rolename: { type: string }
                opensearch:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
                revoking: { type: boolean }
                candidates:
                  description: The LoggingClusters that carry the id.
                  type: array
                  items: { type: string }
