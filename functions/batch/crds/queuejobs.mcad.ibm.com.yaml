apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: queuejobs.mcad.ibm.com
spec:
  group: mcad.ibm.com
  scope: Namespaced
  names: { kind: QueueJob, plural: queuejobs, singular: queuejob }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns: &columns
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Detail, type: string, jsonPath: .status.queuejobstate }
        - { name: Running, type: integer, jsonPath: .status.running }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema: &schema
        openAPIV3Schema:
          type: object
          description: Groups of pods that are created together, once there is room for all of them.
          properties:
            spec:
              type: object
              properties:
                schedulerName: { type: string, description: For pods whose template names none. }
                schedulingSpec:
                  type: object
                  properties:
                    minAvailable:
                      { type: integer, description: Pods that must be Running or Succeeded. 0 turns the check off. }
                    nodeSelector: { type: object, additionalProperties: { type: string } }
                    requeuing:
                      type: object
                      properties:
                        timeInSeconds:
                          {
                            type: integer,
                            default: 300,
                            description: The first grace period for reaching minAvailable.,
                          }
                        growthType: { type: string, default: exponential, description: "exponential, linear or none." }
                        maxTimeInSeconds:
                          { type: integer, default: 0, description: Caps the grace period. 0 is no cap. }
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
                    dispatchingWindow:
                      { type: object, x-kubernetes-preserve-unknown-fields: true, description: Ignored. }
                taskSpecs:
                  type: array
                  items:
                    type: object
                    properties:
                      replicas: { type: integer, format: int32 }
                      selector: { type: object, x-kubernetes-preserve-unknown-fields: true }
                      template: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              properties:
                minAvailable: { type: integer, format: int32 }
                state: { type: string }
                queuejobstate: { type: string }
                message: { type: string }
                canrun: { type: boolean }
                pending: { type: integer, format: int32 }
                running: { type: integer, format: int32 }
                Succeeded: { type: integer, format: int32 }
                failed: { type: integer, format: int32 }
                systempriority: { type: number }
                controllerfirsttimestamp: { type: string, format: date-time }
                controllerfirstdispatchtimestamp: { type: string, format: date-time }
                attempt: { type: integer, description: The latest grant that was taken up. }
                releasedAttempt: { type: integer, description: The latest grant that was given back or declined. }
                waitingFor: { type: string, description: "What it waits for, without amounts." }
                notBefore:
                  {
                    type: string,
                    format: date-time,
                    description: The end of the backoff after a requeue or an eviction.,
                  }
                dispatchedAt:
                  { type: string, format: date-time, description: When this attempt's objects had all been created. }
                ending:
                  type: object
                  description: Why the present grant is being given back.
                  properties: { outcome: { type: string }, reason: { type: string }, message: { type: string } }
                conditions:
                  type: array
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string }
                      reason: { type: string }
                      message: { type: string }
                      lastUpdateMicroTime: { type: string, format: date-time }
                      lastTransitionMicroTime: { type: string, format: date-time }
    - name: v1alpha1
      served: true
      storage: false
      subresources: { status: {} }
      additionalPrinterColumns: *columns
      schema: *schema
