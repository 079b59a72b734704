apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: pretrainedmodels.ai.opni.io
spec:
  group: ai.opni.io
  scope: Namespaced
  names: { kind: PretrainedModel, plural: pretrainedmodels }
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
          description: A model that an OpniCluster can run.
          type: object
          required: [spec]
          properties:
            metadata:
              type: object
              properties:
                # It becomes the value of a label.
                name: { type: string, maxLength: 63 }
            spec:
              type: object
              required: [source]
              properties:
                source:
                  description: Of the two, http wins.
                  type: object
                  properties:
                    http: { type: object, required: [url], properties: { url: &text { type: string } } }
                    container:
                      description: An image that has the model in /staging.
                      type: object
                      required: [image]
                      properties:
                        image: { type: string, minLength: 1 }
                        imagePullSecrets: { type: array, items: &named { type: object, properties: { name: *text } } }
                hyperparameters: { type: object, additionalProperties: { x-kubernetes-int-or-string: true } }
                replicas: { type: integer, format: int32, minimum: 0 }
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: { type: integer }
                unsupported: { type: array, items: *text }
                configMap: *named
