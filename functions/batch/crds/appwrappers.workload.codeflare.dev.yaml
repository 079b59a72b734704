apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: appwrappers.workload.codeflare.dev
spec:
  group: workload.codeflare.dev
  scope: Namespaced
  names: { kind: AppWrapper, plural: appwrappers, singular: appwrapper }
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Detail, type: string, jsonPath: .status.queuejobstate }
        - { name: Running, type: integer, jsonPath: .status.running }
        - { name: Priority, type: integer, jsonPath: .spec.priority }
        - { name: Message, type: string, jsonPath: .status.message, priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          type: object
          description: Objects that are created together, once the cluster and the quota have room for all of them.
          required: [spec]
          properties:
            spec:
              type: object
              required: [resources]
              properties:
                priority: { type: integer, format: int32, description: Larger goes first. }
                priorityslope: { type: number, description: "Priority gained each second, with dynamicPriority." }
                schedulingSpec: &scheduling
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
                # An old spelling, used when schedulingSpec is absent.
                schedSpec: *scheduling
                resources:
                  type: object
                  properties:
                    GenericItems:
                      type: array
                      items:
                        type: object
                        properties:
                          generictemplate: { type: object, x-kubernetes-preserve-unknown-fields: true }
                          completionstatus:
                            { type: string, description: "Condition types that mean done, separated by commas." }
                          custompodresources:
                            type: array
                            items:
                              type: object
                              required: [replicas, requests]
                              properties:
                                replicas: { type: integer }
                                requests: { type: object, x-kubernetes-preserve-unknown-fields: true }
                                limits: { type: object, x-kubernetes-preserve-unknown-fields: true }
                          # The rest is accepted and ignored.
                          replicas: { type: integer, format: int32 }
                          allocated: { type: integer, format: int32 }
                          minavailable: { type: integer, format: int32 }
                          priority: { type: integer, format: int32 }
                          priorityslope: { type: number }
                          apiVersion: { type: string }
                          kind: { type: string }
                          metadata: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    Items:
                      type: array
                      items:
                        type: object
                        required: [template]
                        properties:
                          type: { type: string }
                          template: { type: object, x-kubernetes-preserve-unknown-fields: true }
                          replicas:
                            { type: integer, format: int32, description: How many pods to make for the type Pod. }
                          # The rest is accepted and ignored.
                          allocatedreplicas: { type: integer, format: int32 }
                          minavailable: { type: integer, format: int32 }
                          priority: { type: integer, format: int32 }
                          priorityslope: { type: number }
                          apiVersion: { type: string }
                          kind: { type: string }
                          metadata: { type: object, x-kubernetes-preserve-unknown-fields: true }
                    apiVersion: { type: string }
                    kind: { type: string }
                    metadata: { type: object, x-kubernetes-preserve-unknown-fields: true }
                # Accepted and ignored.
                service: { type: object, x-kubernetes-preserve-unknown-fields: true }
                selector: { type: object, x-kubernetes-preserve-unknown-fields: true }
            status:
              type: object
              # It has one writer, and tracking each field would slow every write.
              x-kubernetes-map-type: atomic
              properties:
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
                isdispatched: { type: boolean }
                cluster: { type: string, description: The member cluster that has its copy. }
                shortSince: { type: string, format: date-time, description: The start of the present grace period. }
                finishedItems:
                  { type: array, items: { type: integer }, description: The positions of items that have finished. }
                requeueingTimeInSeconds: { type: integer }
                numberOfRequeueings: { type: integer }
                totalcpu: { type: integer, format: int64 }
                totalmemory: { type: integer, format: int64 }
                totalgpu: { type: integer, format: int64 }
                pendingpodconditions:
                  type: array
                  items:
                    type: object
                    properties:
                      podname: { type: string }
                      conditions: { type: array, items: { type: object, x-kubernetes-preserve-unknown-fields: true } }
                # Never set.
                template: { type: integer, format: int32 }
                filterignore: { type: boolean }
                local: { type: boolean }
                sender: { type: string }
