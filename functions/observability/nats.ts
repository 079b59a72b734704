import {
  defineKind,
  envVars,
  fromSecret,
  ifServed,
  unexpanded,
  WaitingError,
  watch,
  type Context,
  type EnvVar,
  type KubeObject,
  type Mount,
  type ObjectOf,
  type PodSpec,
  type Volume,
  type Watch,
} from "watchbill";
import { namespaceOf } from "./children.ts";
import type { StateStatus } from "./status.ts";

export const DEFAULT_NATS_USER = "nats-user";

export interface SecretKeyRef {
  name: string;
  key: string;
}

export type NatsCluster = ObjectOf<typeof NatsCluster>;
export const NatsCluster = defineKind<{
  spec?: Pick<PodSpec, "nodeSelector" | "tolerations"> & {
    authMethod?: "password" | "nkey";
    username?: string;
    passwordFrom?: SecretKeyRef & { optional?: boolean };
    replicas?: number;
    jetStream?: {
      enabled?: boolean;
      memoryStorageSize?: string | number;
      fileStorage?: {
        enabled?: boolean;
        size?: string | number;
        emptyDir?: Volume["emptyDir"];
        pvc?: { storageClass?: string; accessModes?: string[] };
      };
    };
  };
  status?: StateStatus & { authSecretKeyRef?: SecretKeyRef; authHash?: string; nkeyUser?: string; replicas?: number };
}>({ apiVersion: "core.opni.io/v1beta1", kind: "NatsCluster" });

/** What a container needs in order to reach a NatsCluster. All is empty if none is named. */
export interface NatsWiring {
  env: EnvVar[];
  mounts: Mount[];
  url?: string;
  secret?: SecretKeyRef;
}

/** The entry for `watches`. It is optional, since the core part may be off. */
export function watchNats<T extends KubeObject>(nameOf: (object: T) => string | undefined): Watch<KubeObject, T> {
  const references = (object: T): { name: string }[] => [nameOf(object) || []].flat().map((name) => ({ name }));
  return watch(NatsCluster, { optional: true, references });
}

/** Throws WaitingError until the named cluster, in the namespace of the key, has its credentials. */
export async function natsWiring(ctx: Context, name: string | undefined): Promise<NatsWiring> {
  if (!name) return { env: [], mounts: [] };
  const cluster = await ifServed(ctx.get(NatsCluster, name));
  const secret = cluster?.status?.authSecretKeyRef;
  if (!cluster || !secret || cluster.status?.observedGeneration !== cluster.metadata.generation) {
    throw new WaitingError(`waiting for NatsCluster ${name}`);
  }
  const url = `nats://${name}-nats-client.${namespaceOf(cluster)}.svc:4222`;
  // A client reads its credential only at start, so the hash is there to replace its pods.
  const common = { NATS_SERVER_URL: url, NATS_AUTH_HASH: cluster.status?.authHash };
  if (cluster.spec?.authMethod === "nkey") {
    const mounts = [{ name: "nkey", mountPath: "/etc/nkey", readOnly: true, secret: { secretName: secret.name } }];
    return { url, secret, mounts, env: envVars({ ...common, NKEY_SEED_FILENAME: "/etc/nkey/seed" }) };
  }
  const env = envVars({
    ...common,
    NATS_USERNAME: unexpanded(cluster.spec?.username || DEFAULT_NATS_USER),
    NATS_PASSWORD: fromSecret(secret.name, secret.key),
  });
  return { url, secret, mounts: [], env };
}
