apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: grafanas.grafana.opni.io
spec:
  group: grafana.opni.io
  scope: Namespaced
  names: { kind: Grafana, plural: grafanas }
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
          description: A Grafana server. One for each namespace.
          type: object
          properties:
            spec:
              <<: &open { type: object, x-kubernetes-preserve-unknown-fields: true }
              default: {}
              properties:
                baseImage: &text { type: string }
                initImage: *text
                config:
                  description: The sections of grafana.ini.
                  type: object
                  additionalProperties: *open
                client:
                  type: object
                  properties:
                    preferService: &flag { type: boolean }
                    timeout: { type: integer, minimum: 0, maximum: 3600, description: In seconds. }
                containers: &openList { type: array, items: *open }
                secrets: &texts { type: array, items: *text }
                configMaps: *texts
                resources: *open
                initResources: *open
                jsonnet: *open
                livenessProbeSpec: &probe
                  type: object
                  properties:
                    initialDelaySeconds: &count { type: integer, minimum: 0 }
                    timeoutSeconds: *count
                    periodSeconds: *count
                    successThreshold: *count
                    failureThreshold: *count
                    scheme: *text
                readinessProbeSpec: *probe
                dashboardNamespaceSelector: &selector
                  type: object
                  properties:
                    matchLabels: &textMap { type: object, additionalProperties: *text }
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties: { key: *text, operator: *text, values: *texts }
                dashboardLabelSelector: { type: array, items: *selector }
                dashboardContentCacheDuration: { type: string, pattern: '^(0|-?([0-9]+(\.[0-9]+)?(ns|us|ms|s|m|h))+)$' }
                dataStorage:
                  type: object
                  properties:
                    <<: &metadata { labels: *textMap, annotations: *textMap }
                    size: { x-kubernetes-int-or-string: true }
                    class: *text
                    accessModes: *texts
                    volumeName: *text
                serviceAccount:
                  { type: object, properties: { <<: *metadata, skip: *flag, imagePullSecrets: *openList } }
                service:
                  type: object
                  properties: { <<: *metadata, name: *text, type: *text, clusterIP: *text, ports: *openList }
                ingress:
                  type: object
                  properties:
                    <<: *metadata
                    enabled: *flag
                    hostname: { type: string, pattern: "^[a-z0-9*.-]*$" }
                    path: *text
                    pathType: *text
                    ingressClassName: *text
                    targetPort: *text
                    termination: *text
                    tlsEnabled: *flag
                    tlsSecretName: *text
                deployment:
                  type: object
                  properties:
                    <<: *metadata
                    replicas: *count
                    strategy: *open
                    affinity: *open
                    nodeSelector: *textMap
                    tolerations: *openList
                    priorityClassName: *text
                    hostNetwork: *flag
                    terminationGracePeriodSeconds: *count
                    securityContext: *open
                    containerSecurityContext: *open
                    env: *openList
                    envFrom: *openList
                    extraInitContainers: *openList
                    extraVolumes: *openList
                    extraVolumeMounts: *openList
                    skipCreateAdminAccount: *flag
                    httpProxy:
                      { type: object, properties: { enabled: *flag, url: *text, secureUrl: *text, noProxy: *text } }
            status:
              type: object
              properties:
                phase: { type: string, description: The healthy value is reconciling. }
                message: *text
                observedGeneration: *count
                unsupported: *texts
                previousServiceName: *text
                readyReplicas: *count
                installedPlugins: *openList
                failedPlugins: *openList
                dashboards: *openList
