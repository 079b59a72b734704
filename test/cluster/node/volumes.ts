import { mkdir } from "node:fs/promises";
import { join } from "node:path";

const VOLUMES = 12;

/** A default StorageClass with volumes made beforehand. They are `local`, because `fsGroup` skips a `hostPath`. */
export async function prepareVolumes(directory: string) {
  const storageClass = {
    apiVersion: "storage.k8s.io/v1",
    kind: "StorageClass",
    metadata: { name: "local", annotations: { "storageclass.kubernetes.io/is-default-class": "true" } },
    provisioner: "kubernetes.io/no-provisioner",
  };
  const anyNode = { matchExpressions: [{ key: "kubernetes.io/hostname", operator: "Exists" }] };
  const volumes = Array.from({ length: VOLUMES }, (_, index) => ({
    apiVersion: "v1",
    kind: "PersistentVolume",
    metadata: { name: `local-${index}` },
    spec: {
      storageClassName: storageClass.metadata.name,
      capacity: { storage: "1Ti" },
      accessModes: ["ReadWriteOnce"],
      local: { path: join(directory, "volumes", String(index)) },
      nodeAffinity: { required: { nodeSelectorTerms: [anyNode] } },
    },
  }));
  for (const { spec } of volumes) await mkdir(spec.local.path, { recursive: true });
  return { apiVersion: "v1", kind: "List", items: [storageClass, ...volumes] };
}
