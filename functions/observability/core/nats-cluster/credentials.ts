import { generateOnce, randomPassword, Secret, secretValue, type Context } from "watchbill";
import { DEFAULT_NATS_USER, type NatsCluster, type SecretKeyRef } from "../../nats.ts";
import { newUserSeed, publicKeyOf } from "./nkeys.ts";
import type { Plan } from "./plan.ts";

export interface Credentials {
  clusterPassword: string;
  /** Where clients find theirs. */
  secret: SecretKeyRef;
  /** Either this public key, or `login`. */
  nkey?: string;
  login?: { user: string; password: string };
}

export function suppliedPassword({ spec }: NatsCluster): SecretKeyRef | undefined {
  const from = spec?.authMethod === "nkey" ? undefined : spec?.passwordFrom;
  return from && { name: from.name, key: from.key };
}

export async function keepCredentials(ctx: Context, cluster: NatsCluster, plan: Plan): Promise<Credentials> {
  const { prefix, labels } = plan;
  const usesNkey = cluster.spec?.authMethod === "nkey";
  const supplied = suppliedPassword(cluster);
  const generators: Record<string, () => string> = { "cluster-password": randomPassword };
  if (usesNkey) generators.seed = newUserSeed;
  else if (!supplied) generators["user-password"] = randomPassword;
  const stored = await generateOnce(ctx, { name: `${prefix}-secrets`, labels }, generators);

  const { "cluster-password": clusterPassword = "", [usesNkey ? "seed" : "user-password"]: own = "" } = stored;
  const user = cluster.spec?.username || DEFAULT_NATS_USER;
  if (supplied)
    return { clusterPassword, secret: supplied, login: { user, password: await secretValue(ctx, supplied) } };

  const secret = { name: `${prefix}-client`, key: usesNkey ? "seed" : "password" };
  const proof = usesNkey ? { nkey: publicKeyOf(own) } : { login: { user, password: own } };
  await ctx.apply(Secret, { metadata: { name: secret.name, labels }, stringData: { [secret.key]: own } });
  return { clusterPassword, secret, ...proof };
}
