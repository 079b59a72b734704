import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Key } from "../../shared/index.ts";
import { forwardPort } from "../kube/port-forward.ts";
import { readSecret } from "../kube/secrets.ts";
import { PLATFORM_NAMESPACE } from "../webhook/entries.ts";
import type { Cluster } from "./cluster/cluster.ts";
import { runningPods } from "./cluster/readiness.ts";
import { PORTS } from "./manifests/network.ts";
import { ROLE_LABEL } from "./manifests/objects.ts";
import { credentialsSecret } from "./provision/order.ts";

export interface Tunnel {
  env: Record<"NATS_URL" | "NATS_CREDS" | "NATS_CA", string>;
  close(): Promise<void>;
}

/** A way to the deployed NATS from outside the cluster, as one of the platform's users or a service's. */
export async function openTunnel(cluster: Cluster, user: string, namespace: string): Promise<Tunnel> {
  const name = credentialsSecret({ name: user });
  const values = (await readSecret(cluster.api, { namespace, name }))?.values;
  if (!values) {
    throw new Error(`this cluster has no Secret ${namespace}/${name}; with a NATS of your own, set NATS_URL instead`);
  }
  async function anyNode(): Promise<Key> {
    const [pod] = await runningPods(cluster, PLATFORM_NAMESPACE, `${ROLE_LABEL}=nats`);
    if (!pod) throw new Error(`no NATS pod is ready in ${PLATFORM_NAMESPACE}`);
    return pod;
  }
  await anyNode();
  const forwarding = await forwardPort(anyNode, PORTS.nats);
  // Only its owner can enter the folder.
  const folder = await mkdtemp(join(tmpdir(), "watchbill-tunnel-"));
  for (const file of ["user.creds", "ca.crt"]) await writeFile(join(folder, file), values[file] ?? "");
  return {
    env: {
      NATS_URL: `tls://127.0.0.1:${forwarding.port}`,
      NATS_CREDS: join(folder, "user.creds"),
      NATS_CA: join(folder, "ca.crt"),
    },
    async close() {
      forwarding.close();
      await rm(folder, { recursive: true, force: true });
    },
  };
}
