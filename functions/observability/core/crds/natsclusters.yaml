apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: natsclusters.core.opni.io
spec:
  group: core.opni.io
  scope: Namespaced
  names: { kind: NatsCluster, plural: natsclusters }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Ready, type: integer, jsonPath: .status.replicas }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A NATS cluster for Opni's workloads.
          type: object
          properties:
            metadata:
              type: object
              properties:
                # It begins the names of Services, and of a StatefulSet, whose limit is 52.
                name: { type: string, maxLength: 47, pattern: "^[a-z][a-z0-9-]*$" }
            spec:
              type: object
              properties:
                authMethod: { type: string, enum: [password, nkey], default: password }
                username: { type: string, description: The default is nats-user. }
                passwordFrom: &secretKey
                  type: object
                  required: [name, key]
                  properties: { name: { type: string }, key: { type: string }, optional: { type: boolean } }
                replicas:
                  description: The default is 3. With 0, only the credentials stay.
                  type: integer
                  minimum: 0
                  maximum: 100
                nodeSelector: { type: object, additionalProperties: { type: string } }
                tolerations: { type: array, items: &open { type: object, x-kubernetes-preserve-unknown-fields: true } }
                jetStream:
                  type: object
                  properties:
                    enabled: { type: boolean }
                    memoryStorageSize: &size
                      x-kubernetes-int-or-string: true
                      pattern: '^[0-9]+(\.[0-9]+)?([KMGTP]i|[kMGTP]|[eE][0-9]{1,2})?$'
                    fileStorage:
                      type: object
                      properties:
                        enabled: { type: boolean }
                        size: *size
                        emptyDir: *open
                        pvc:
                          type: object
                          properties:
                            storageClass: { type: string }
                            accessModes: &texts { type: array, items: { type: string } }
            status:
              type: object
              properties:
                state: { type: string }
                message: { type: string }
                observedGeneration: { type: integer }
                unsupported: *texts
                authSecretKeyRef: *secretKey
                authHash: { type: string, description: Changes with the credentials. It is salted. }
                nkeyUser: { type: string }
                replicas: { type: integer, description: Pods that are ready. }
