apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grafanadatasources.grafana.opni.io
spec:
  group: grafana.opni.io
  scope: Namespaced
  names: { kind: GrafanaDataSource, plural: grafanadatasources }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Phase, type: string, jsonPath: .status.phase }
        - { name: Message, type: string, jsonPath: .status.message }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Data sources for the Grafana of its namespace.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [datasources]
              properties:
                name: { type: string, description: A caption. The file is named after the resource. }
                datasources:
                  type: array
                  items:
                    type: object
                    required: [name, type]
                    properties:
                      name: { type: string, minLength: 1 }
                      type: &text { type: string }
                      uid: *text
                      orgId: &count { type: integer, minimum: 0 }
                      version: *count
                      access: *text
                      url: *text
                      database: *text
                      user: *text
                      password: *text
                      basicAuth: &flag { type: boolean }
                      basicAuthUser: *text
                      basicAuthPassword: *text
                      withCredentials: *flag
                      isDefault: *flag
                      editable: *flag
                      jsonData: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
                      customJsonData: *open
                      secureJsonData: &textMap { type: object, additionalProperties: *text }
                      customSecureJsonData: *textMap
            status:
              type: object
              properties:
                phase: { type: string, description: The healthy value is reconciling. }
                message: *text
                observedGeneration: *count
                unsupported: { type: array, items: *text }
