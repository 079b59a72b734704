apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: datapreppers.logging.opni.io
spec:
  group: logging.opni.io
  scope: Namespaced
  names: { kind: DataPrepper, plural: datapreppers }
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
          description: Takes logs and traces over HTTP, and writes them to OpenSearch.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties: { name: { type: string, maxLength: 63, pattern: "^[a-z][a-z0-9-]*$" } }
            spec:
              type: object
              required: [opensearch, passwordFrom]
              properties:
                opensearch:
                  type: object
                  properties:
                    endpoint: { type: string }
                    insecureDisableSSLVerify: { type: boolean }
                passwordFrom:
                  type: object
                  required: [name, key]
                  properties:
                    name: { type: string, minLength: 1 }
                    key: { type: string, minLength: 1 }
                    optional: { type: boolean }
                username: { type: string }
                cluster: { type: string }
                enableTracing: { type: boolean }
                version: { type: string }
                defaultRepo: { type: string }
                image: { type: string }
                imagePullPolicy: { type: string }
                imagePullSecrets:
                  type: array
                  items: { type: object, properties: { name: { type: string } } }
                nodeSelector: { type: object, additionalProperties: { type: string } }
                tolerations:
                  type: array
                  items: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              properties:
                state: { type: string }
                conditions: { type: array, items: { type: string } }
                observedGeneration: { type: integer }
                unsupported: { type: array, items: { type: string } }
