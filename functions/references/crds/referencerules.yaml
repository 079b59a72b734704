apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: referencerules.watchbill.dev
spec:
  group: watchbill.dev
  scope: Cluster
  names:
    kind: ReferenceRule
    singular: referencerule
    plural: referencerules
    shortNames: [refrule]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status' }
        - { name: Reason, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason' }
        - { name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message', priority: 1 }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Says where objects of some kinds name other objects, and what admission does about it.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [from, references]
              properties:
                from:
                  description: The kinds of the referrers.
                  type: array
                  minItems: 1
                  maxItems: 32
                  items:
                    type: object
                    required: [apiVersion, kind]
                    properties:
                      apiVersion: &text { type: string, maxLength: 512 }
                      kind: *text
                      base:
                        <<: *text
                        description: Goes before every path, so that one rule can serve all Pod templates.
                namespaceSelector:
                  description: Only referrers in namespaces with these labels count.
                  <<: &selector
                    type: object
                    x-kubernetes-map-type: atomic
                    properties:
                      matchLabels: { type: object, maxProperties: 64, additionalProperties: *text }
                      matchExpressions:
                        type: array
                        maxItems: 64
                        items:
                          type: object
                          required: [key, operator]
                          properties:
                            key: *text
                            operator: { type: string, enum: [In, NotIn, Exists, DoesNotExist] }
                            values: { type: array, items: *text }
                objectSelector:
                  <<: *selector
                  description: Only referrers with these labels count.
                dryRun:
                  description: Warn (the default) lets a dry run pass with a warning where a target is missing.
                  type: string
                  enum: [Warn, Enforce]
                skipControlled:
                  description: Referrers that have a controller owner reference do not count.
                  type: boolean
                skipFinished:
                  description: Referrers that have run to their end, as Pods and Jobs do, hold up no deletion.
                  type: boolean
                references:
                  description: The places where a referrer names a target.
                  type: array
                  minItems: 1
                  maxItems: 128
                  items:
                    type: object
                    required: [path]
                    properties:
                      path:
                        <<: *text
                        description: Dotted field names, where [] visits each item of a list. It selects nodes.
                      nameField:
                        <<: *text
                        description: The node's field with the target's name. Without it, the node is the name.
                      namespaceField:
                        <<: *text
                        description: The node's field with the target's namespace. The default is the referrer's.
                      namespace:
                        <<: *text
                        description: The namespace of all targets, in place of namespaceField.
                      to:
                        description: The kinds of the target. Without it, the node may name any namespaced kind.
                        type: array
                        maxItems: 16
                        items:
                          type: object
                          required: [apiVersion, kind]
                          properties: { apiVersion: *text, kind: *text }
                      kindField:
                        <<: *text
                        description: The node's field with the target's kind. A kind that "to" lacks is skipped.
                      apiVersionField:
                        <<: *text
                        description: The node's field with the target's apiVersion.
                      optionalField:
                        <<: *text
                        description: The node's field that, when true, turns off ifMissing and ifDeleted.
                      labelField:
                        <<: *text
                        description: The node's field that messages quote, to tell the items of a list apart.
                      ignoreNames:
                        description: Names for which ifMissing and ifDeleted are off.
                        type: array
                        maxItems: 128
                        items: *text
                      ifMissing:
                        description: What a write gets if the target does not exist. The default is Deny.
                        type: string
                        enum: [Deny, Warn, Allow]
                      ifUnreadable:
                        description: >-
                          What a write gets if its author may not get the target. Skip (the default) admits it with no
                          look-up. Check does not ask, and so reveals whether the target exists.
                        type: string
                        enum: [Deny, Skip, Check]
                      ifDeleted:
                        description: What the deletion of a target in use gets. The default is Allow.
                        type: string
                        enum: [Deny, Warn, Allow]
                      countTerminating:
                        description: Referrers that are being deleted still count for ifDeleted.
                        type: boolean
            status:
              type: object
              properties:
                observedGeneration: { type: integer, format: int64 }
                conditions:
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: { type: string }
                      status: { type: string, enum: ["True", "False", "Unknown"] }
                      reason: { type: string }
                      message: { type: string }
                      observedGeneration: { type: integer, format: int64 }
                      lastTransitionTime: { type: string, format: date-time }
