apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gpupolicyadapters.opni.io
spec:
  group: opni.io
  scope: Cluster
  names: { kind: GpuPolicyAdapter, plural: gpupolicyadapters }
  versions:
    - name: v1beta2
      served: true
      storage: true
      subresources: { status: {} }
      additionalPrinterColumns:
        - { name: State, type: string, jsonPath: .status.state }
        - { name: Age, type: date, jsonPath: .metadata.creationTimestamp }
      schema:
        openAPIV3Schema:
          description: Writes the ClusterPolicy that suits this cluster.
          type: object
          properties:
            spec:
              type: object
              properties:
                kubernetesProvider: { type: string, enum: [auto, k3s, rke2, rke, none], default: auto }
                containerRuntime: { type: string, enum: [auto, docker, containerd, crio], default: auto }
                images:
                  description: Whole references.
                  type: object
                  properties:
                    driver: &text { type: string }
                    driverManager: *text
                    toolkit: *text
                    devicePlugin: *text
                    dcgm: *text
                    dcgmExporter: *text
                    gfd: *text
                    migManager: *text
                    validator: *text
                    initContainer: *text
                vgpu:
                  type: object
                  properties: { licenseConfigMap: *text, licenseServerKind: { type: string, enum: [nls, legacy] } }
                template:
                  description: A ClusterPolicy's spec. It fills what the adapter leaves unset or false.
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              properties:
                state: *text
                message: *text
                observedGeneration: { type: integer }
                unsupported: { type: array, items: *text }
                detectedProvider: *text
