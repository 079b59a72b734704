import { fieldsOutside, Quantity, TerminalError, volumeClaim, type Volume } from "watchbill";
import { namespaceOf } from "../../children.ts";
import type { NatsCluster } from "../../nats.ts";

/** A NatsCluster's spec, with its defaults. */
export interface Plan {
  name: string;
  namespace: string;
  /** How its children's names begin. */
  prefix: string;
  labels: Record<string, string>;
  replicas: number;
  jetStream?: {
    memory?: Quantity;
    files?: { size?: Quantity; emptyDir?: Volume["emptyDir"]; claim?: ReturnType<typeof volumeClaim> };
  };
}

export function planOf(cluster: NatsCluster): Plan {
  const { name } = cluster.metadata;
  const { replicas = 3, jetStream: { enabled = true, memoryStorageSize, fileStorage = {} } = {} } = cluster.spec ?? {};
  const size = sized(fileStorage.size);
  const pvc = fileStorage.emptyDir ? undefined : fileStorage.pvc;
  const hasFiles = enabled && fileStorage.enabled !== false;
  if (hasFiles && pvc && !size) throw new TerminalError("spec.jetStream.fileStorage.size: a pvc needs a size");
  const volume =
    pvc && size ? { claim: volumeClaim("data", size.toString(), pvc) } : { emptyDir: fileStorage.emptyDir ?? {} };
  return {
    name,
    namespace: namespaceOf(cluster),
    prefix: `${name}-nats`,
    labels: { "app.kubernetes.io/name": "nats", "opni.io/cluster-name": name },
    replicas,
    jetStream: enabled
      ? { memory: sized(memoryStorageSize), files: hasFiles ? { size, ...volume } : undefined }
      : undefined,
  };
}

export function unsupportedIn({ spec = {} }: NatsCluster): string[] {
  const { authMethod, passwordFrom, jetStream: { fileStorage } = {} } = spec;
  const ignored = {
    passwordFrom: authMethod === "nkey" && passwordFrom,
    "passwordFrom.optional": passwordFrom?.optional,
    "jetStream.fileStorage.pvc": fileStorage?.emptyDir && fileStorage.pvc,
  };
  return fieldsOutside(ignored, {});
}

/** Opni's Go clients write an unset size as 0. */
function sized(value: string | number | undefined): Quantity | undefined {
  const quantity = Quantity.parse(value ?? 0);
  return quantity.sign > 0 ? quantity : undefined;
}
