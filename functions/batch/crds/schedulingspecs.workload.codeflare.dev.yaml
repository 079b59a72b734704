apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: schedulingspecs.workload.codeflare.dev
spec:
  group: workload.codeflare.dev
  scope: Namespaced
  names: { kind: SchedulingSpec, plural: schedulingspecs, singular: schedulingspec }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: MinAvailable, type: integer, jsonPath: .spec.minAvailable }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          description: Tells a gang scheduler about the pods that share its controller. Watchbill only stores it.
          properties:
            spec:
              type: object
              properties:
                minAvailable:
                  { type: integer, description: Pods that must be Running or Succeeded. 0 turns the check off. }
                nodeSelector: { type: object, additionalProperties: { type: string } }
                requeuing:
                  type: object
                  properties:
                    timeInSeconds:
                      { type: integer, default: 300, description: The first grace period for reaching minAvailable. }
                    growthType: { type: string, default: exponential, description: "exponential, linear or none." }
                    maxTimeInSeconds: { type: integer, default: 0, description: Caps the grace period. 0 is no cap. }
                    maxNumRequeuings: { type: integer, default: 0, description: Caps the requeues. 0 is no cap. }
                    initialTimeInSeconds: { type: integer, description: "If not 0, it replaces timeInSeconds." }
                    numRequeuings: { type: integer, default: 0, description: Ignored. }
                dispatchDuration:
                  type: object
                  properties:
                    limit:
                      {
                        type: integer,
                        description: Seconds from the first dispatch until the work fails. 0 is no limit.,
                      }
                    expected: { type: integer, description: Ignored. }
                    overrun: { type: boolean, description: Ignored. }
                clusterScheduling:
                  type: object
                  description: The member clusters that a hub may choose from.
                  properties:
                    clusters: { type: array, items: { type: object, properties: { name: { type: string } } } }
                    clusterSelector: { type: object, x-kubernetes-preserve-unknown-fields: true }
                dispatchingWindow: { type: object, x-kubernetes-preserve-unknown-fields: true, description: Ignored. }
            status: { type: object, x-kubernetes-preserve-unknown-fields: true }
