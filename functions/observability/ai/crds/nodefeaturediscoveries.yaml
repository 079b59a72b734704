apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodefeaturediscoveries.nfd.opni.io
spec:
  group: nfd.opni.io
  scope: Namespaced
  names: { kind: NodeFeatureDiscovery, plural: nodefeaturediscoveries }
  versions:
    - name: v1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Runs node-feature-discovery. A namespace has room for one.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [operand]
              properties:
                operand:
                  type: object
                  required: [image]
                  properties:
                    image: { type: string, minLength: 1 }
                    imagePullPolicy: &text { type: string }
                    servicePort: { type: integer, minimum: 0, maximum: 65535, description: The default is 12000. }
                    namespace: { type: string, description: It has no effect. }
                instance: *text
                extraLabelNs: &texts { type: array, nullable: true, items: { type: string } }
                resourceLabels: *texts
                labelWhiteList: *text
                workerConfig: { type: object, required: [configData], properties: { configData: *text } }
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: { type: integer }
                unsupported: *texts
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: *text
                      status: *text
                      reason: *text
                      message: *text
                      observedGeneration: { type: integer }
                      lastTransitionTime: { type: string, format: date-time }
