apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: loggings.logging.opni.io
spec:
  group: logging.opni.io
  scope: Cluster
  names: { kind: Logging, plural: loggings }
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
          description: Fluent Bit on each node, and a Fluentd that routes by flows and outputs.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties: { name: { type: string, maxLength: 44, pattern: "^[a-z][a-z0-9-]*$" } }
            spec:
              type: object
              required: [controlNamespace]
              properties:
                controlNamespace: { type: string, minLength: 1 }
                loggingRef: { type: string }
                watchNamespaces: { type: array, items: { type: string } }
                allowClusterResourcesFromAllNamespaces: { type: boolean }
                flowConfigCheckDisabled: { type: boolean }
                flowConfigOverride: { type: string }
                errorOutputRef: { type: string }
                enableRecreateWorkloadOnImmutableFieldChange: { type: boolean }
                globalFilters:
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                defaultFlow:
                  type: object
                  properties:
                    filters:
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    globalOutputRefs: { type: array, items: { type: string } }
                    outputRefs: { type: array, items: { type: string } }
                  x-kubernetes-preserve-unknown-fields: true
                fluentd:
                  type: object
                  properties:
                    image:
                      type: object
                      properties:
                        repository: { type: string }
                        tag: { type: string }
                        pullPolicy: { type: string }
                        imagePullSecrets:
                          type: array
                          items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      x-kubernetes-preserve-unknown-fields: true
                    labels: { type: object, additionalProperties: { type: string } }
                    annotations: { type: object, additionalProperties: { type: string } }
                    envVars:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string, minLength: 1 }
                          value: { type: string }
                          valueFrom: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    tolerations:
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    security: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    tls:
                      type: object
                      properties:
                        enabled: { type: boolean }
                        secretName: { type: string }
                        sharedKey: { type: string }
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      type: object
                      properties:
                        port: { type: integer }
                        path: { type: string }
                        serviceMonitor: { type: boolean }
                      x-kubernetes-preserve-unknown-fields: true
                    bufferStorageVolume: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    logLevel:
                      type: string
                      enum: [fatal, error, warn, info, debug, trace]
                    configReloaderImage:
                      type: object
                      properties:
                        repository: { type: string }
                        tag: { type: string }
                        pullPolicy: { type: string }
                        imagePullSecrets:
                          type: array
                          items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      x-kubernetes-preserve-unknown-fields: true
                    disablePvc: { type: boolean }
                    workers: { type: integer, minimum: 0 }
                    scaling:
                      type: object
                      properties: { replicas: { type: integer } }
                      x-kubernetes-preserve-unknown-fields: true
                    fluentLogDestination: { type: string }
                  x-kubernetes-preserve-unknown-fields: true
                fluentbit:
                  type: object
                  properties:
                    image:
                      type: object
                      properties:
                        repository: { type: string }
                        tag: { type: string }
                        pullPolicy: { type: string }
                        imagePullSecrets:
                          type: array
                          items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      x-kubernetes-preserve-unknown-fields: true
                    labels: { type: object, additionalProperties: { type: string } }
                    annotations: { type: object, additionalProperties: { type: string } }
                    envVars:
                      type: array
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: { type: string, minLength: 1 }
                          value: { type: string }
                          valueFrom: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    tolerations:
                      type: array
                      items: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    security: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    tls:
                      type: object
                      properties:
                        enabled: { type: boolean }
                        secretName: { type: string }
                        sharedKey: { type: string }
                      x-kubernetes-preserve-unknown-fields: true
                    metrics:
                      type: object
                      properties:
                        port: { type: integer }
                        path: { type: string }
                        serviceMonitor: { type: boolean }
                      x-kubernetes-preserve-unknown-fields: true
                    bufferStorageVolume: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    logLevel: { type: string }
                    inputTail: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    filterKubernetes: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    disableKubernetesFilter: { type: boolean }
                    targetHost: { type: string }
                    targetPort: { type: integer }
                    customConfigSecret: { type: string }
                    mountPath: { type: string }
                    positiondb: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    extraVolumeMounts:
                      type: array
                      items:
                        type: object
                        required: [source, destination]
                        properties:
                          source: { type: string, minLength: 1 }
                          destination: { type: string, minLength: 1 }
                          readOnly: { type: boolean }
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                state: { type: string }
                message: { type: string }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
                configCheckResults: { type: object, additionalProperties: { type: boolean } }
                routing:
                  description: A digest of the flows and outputs that it last compiled.
                  type: string
                nudges:
                  description: Goes up to have it compile them again.
                  type: integer
                secrets:
                  description: The Secrets that those use.
                  type: array
                  items:
                    type: object
                    required: [name]
                    properties:
                      name: { type: string, minLength: 1 }
                      namespace: { type: string }
