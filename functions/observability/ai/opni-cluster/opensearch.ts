import {
  applySecret,
  envVars,
  fromSecret,
  ifServed,
  readSecret,
  Secret,
  WaitingError,
  type Context,
  type EnvVar,
  type Key,
} from "watchbill";
import { namespaceOf, PART_OF_OPNI } from "../../children.ts";
import { addressOf, OpenSearchCluster, resolved } from "../../logging/opensearch/cluster.ts";
import type { SecretKeyRef } from "../../nats.ts";
import { urlOf } from "../../outside.ts";
import type { OpniCluster, Report } from "./kind.ts";

const USER_SECRET = "opni-opensearch-user";

export interface OpenSearchWiring {
  env: EnvVar[];
  restartOn?: string;
  /** Where the user's name came from. It is kept in the status, so that it can be watched. */
  adminSecret?: Key;
}

/** The OpenSearch operator makes this Secret, in its cluster's namespace. */
export function passwordOf({ spec }: OpniCluster): SecretKeyRef {
  return { name: `${spec.opensearch.name}-admin-password`, key: "password" };
}

/** Throws WaitingError while there is no such OpenSearchCluster. It need not be running. */
export async function openSearchWiring(ctx: Context, cluster: OpniCluster, report: Report): Promise<OpenSearchWiring> {
  const { name, namespace } = resolved(cluster.spec.opensearch, cluster);
  const server = await ifServed(ctx.get(OpenSearchCluster, { name, namespace }));
  if (!server) throw new WaitingError("waiting for opensearch");

  const password = passwordOf(cluster);
  if (namespace !== namespaceOf(cluster) && !(await ctx.get(Secret, password.name))) {
    report.waiting(`pods cannot use the Secret ${namespace}/${password.name}: copy it to ${namespaceOf(cluster)}`);
  }
  const credentials = server.spec.security?.config?.adminCredentialsSecret?.name;
  const adminSecret = credentials ? { namespace, name: credentials } : undefined;
  const username = adminSecret && (await readSecret(ctx, adminSecret))?.username;
  // A copy, since the original may be in another namespace, and a Deployment's own text is cached.
  const restartOn = username
    ? await applySecret(ctx, { name: USER_SECRET, labels: PART_OF_OPNI }, { username })
    : undefined;
  const env = envVars({
    ES_ENDPOINT: urlOf(addressOf(server)),
    ES_USERNAME: username ? fromSecret(USER_SECRET, "username") : "admin",
    ES_PASSWORD: fromSecret(password.name, password.key),
  });
  return { env, restartOn, adminSecret };
}
