apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loggingclusters.core.opni.io
spec:
  group: core.opni.io
  scope: Namespaced
  names: { kind: LoggingCluster, plural: loggingclusters }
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
          description: A cluster that ships logs. Its identity is the label opni.io/cluster-id.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [opensearchCluster, indexUser]
              properties:
                opensearchCluster:
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 }, namespace: { type: string } }
                indexUser:
                  description: A Secret with the key password.
                  type: object
                  required: [name]
                  properties: { name: { type: string, minLength: 1 } }
                friendlyName: { type: string }
                lastSync: { type: string, format: date-time }
                enabled: { type: boolean }
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                indexUserState: { type: string }
                readRole: { type: string }
                clusterId:
                  description: The id whose logs that role reads.
                  type: string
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
