apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tenants.core.edgenet.io
spec:
  group: core.edgenet.io
  scope: Cluster
  names: { kind: Tenant, singular: tenant, plural: tenants }
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: Official Name, type: string, jsonPath: .spec.fullname }
        - { name: Short Name, type: string, jsonPath: .spec.shortname }
        - { name: URL, type: string, jsonPath: .spec.url }
        - { name: City, type: string, jsonPath: .spec.address.city }
        - { name: Country, type: string, jsonPath: .spec.address.country }
        - { name: Enabled, type: boolean, jsonPath: .spec.enabled }
        - { name: Status, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: An organisation that shares the cluster. It gets a namespace of the same name.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [fullname, shortname, url, contact, enabled]
              properties:
                fullname: { type: string }
                shortname: { type: string }
                url: { type: string }
                description: { type: string }
                address:
                  type: object
                  properties:
                    street: { type: string }
                    zip: { type: string }
                    city: { type: string }
                    region: { type: string }
                    country: { type: string }
                contact:
                  description: The owner of the tenant.
                  type: object
                  required: [email]
                  properties:
                    firstname: { type: string }
                    lastname: { type: string }
                    email: { type: string, description: The owner's Kubernetes user name. }
                    phone: { type: string }
                clusternetworkpolicy:
                  description: Also isolate the tenant with an Antrea ClusterNetworkPolicy, where Antrea is installed.
                  type: boolean
                  default: false
                enabled:
                  description: False deletes every RoleBinding in the tenant's namespace, and keeps its workloads.
                  type: boolean
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Established, Disabled, Reconciliation or Failure.
                message:
                  type: string
                  description: Why it is in that state.
                failed:
                  type: integer
                  description: Failures since the last success.
                observedGeneration:
                  type: integer
                  format: int64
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
