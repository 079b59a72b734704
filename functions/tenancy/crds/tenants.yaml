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
                  description: False deletes the bindings, SubNamespaces and claims in its namespace, and keeps its workloads.
                  type: boolean
                owners: &subjects
                  type: array
                  maxItems: 256
                  items:
                    type: object
                    required: [kind, name]
                    properties:
                      kind: { type: string, enum: [User, Group, ServiceAccount] }
                      name: { type: string, minLength: 1 }
                      namespace: { type: string, description: For a ServiceAccount. }
                rolebindings:
                  description: Rights in all of the tenant's namespaces, whatever they inherit.
                  type: array
                  items:
                    type: object
                    required: [clusterrole, subjects]
                    properties:
                      clusterrole:
                        type: string
                        enum: [edgenet:tenant-owner, edgenet:tenant-admin, edgenet:tenant-collaborator]
                      subjects: *subjects
                cordoned:
                  description: Refuses its users' writes, and destroys nothing.
                  type: boolean
                preventdeletion:
                  description: Refuses the deletion of the Tenant.
                  type: boolean
            status:
              type: object
              properties:
                state:
                  type: string
                  description: Established, Created, Disabled, Reconciliation or Failure.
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
                workspaces:
                  description: The namespaces of its workspaces, at any depth.
                  type: array
                  items: { type: string }
