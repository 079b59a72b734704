apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grafanadashboards.grafana.opni.io
spec:
  group: grafana.opni.io
  scope: Namespaced
  names: { kind: GrafanaDashboard, plural: grafanadashboards }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Message, type: string, jsonPath: .status.message }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: A dashboard for each Grafana that selects it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              properties:
                json: &text { type: string }
                gzipJson: { type: string, format: byte }
                jsonnet: { type: string, description: Not supported. }
                url: *text
                grafanaCom:
                  type: object
                  required: [id]
                  properties: { id: &count { type: integer, minimum: 0 }, revision: *count }
                configMapRef: &key
                  type: object
                  required: [name, key]
                  properties: { name: { type: string, minLength: 1 }, key: *text, optional: &flag { type: boolean } }
                gzipConfigMapRef: *key
                contentCacheDuration:
                  description: How long a download is kept. Zero or less means for ever.
                  type: string
                  pattern: '^(0|-?([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$'
                customFolderName: { type: string, description: The default is the namespace. }
                useAsHomeDashboard: *flag
                datasources:
                  type: array
                  items:
                    type: object
                    required: [inputName, datasourceName]
                    properties: { inputName: *text, datasourceName: *text }
                plugins:
                  type: array
                  maxItems: 100
                  items:
                    type: object
                    required: [name, version]
                    properties: { name: &short { type: string, maxLength: 100 }, version: *short }
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: *count
                unsupported: { type: array, items: *text }
                grafanas:
                  description: Those that select it.
                  type: array
                  items: &grafana { type: object, properties: { namespace: *text, name: *text } }
                placements:
                  description: Where it has been sent.
                  type: array
                  items:
                    type: object
                    properties:
                      grafana: *grafana
                      uid: *text
                      title: *text
                      folderName: *text
                      folderId: *count
                      hash: *text
                      version: *count
                contentCache: { type: string, format: byte }
                contentTimestamp: { type: string, format: date-time }
                contentUrl: *text
                error: { type: object, properties: { code: *count, error: *text, retries: *count } }
