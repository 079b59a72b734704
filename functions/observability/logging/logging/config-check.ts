import {
  byOwner,
  generateOnce,
  hashOf,
  keyOf,
  metadataOf,
  Pod,
  podSpec,
  randomPassword,
  PrivateEnv,
  Secret,
  type Context,
  type DesiredOf,
  type EnvVar,
  type Kind,
  type ObjectOf,
} from "watchbill";
import { suffixed, type Deployed } from "./agent.ts";
import { baseFiles, ETC } from "./fluentd-files.ts";
import { fluentdPod } from "./fluentd-workload.ts";
import type { Fluentd } from "./kind.ts";

/** Pods are many and busy, so only their metadata is cached. */
export const CheckPod = metadataOf(Pod) as Kind<ObjectOf<typeof Pod>>;
export const podsByOwner = byOwner(CheckPod);
export const secretsByOwner = byOwner(Secret);

const COMPONENT = "app.kubernetes.io/component";
const CHECK = "fluentd-configcheck";

export interface Candidate {
  config: string;
  /** In base64. */
  files: Record<string, string>;
}

/**
 * Names a check by all that decides its result. The configuration holds credentials, so the salt is secret, or the
 * name would let anyone test guesses.
 */
export async function checkHash(ctx: Context, agent: Deployed<Fluentd>, candidate: Candidate): Promise<string> {
  const { salt } = await generateOnce(ctx, suffixed(agent, "salt"), { salt: randomPassword });
  const { spec } = agent;
  return hashOf([salt, candidate, baseFiles(spec, ""), spec.envVars ?? [], checkPod(agent, "", []).spec]).slice(0, 8);
}

export function checkName(agent: Deployed, hash: string): string {
  return suffixed(agent, `configcheck-${hash}`).name;
}

/** Has Fluentd itself try a configuration. Undefined until it has answered. Deleting a failed Pod tries again. */
export async function check(
  ctx: Context,
  agent: Deployed<Fluentd>,
  hash: string,
  { config, files }: Candidate,
): Promise<boolean | undefined> {
  const { logging, spec } = agent;
  const hidden = new PrivateEnv(checkName(agent, `env-${hash}`));
  const desired = checkPod(agent, hash, hidden.hideAll(spec.envVars));
  const { metadata } = desired;
  const stringData = { ...baseFiles(spec, `${ETC}generated.conf`), "generated.conf": config };
  await ctx.apply(Secret, { metadata, stringData });
  await ctx.apply(Secret, { metadata: { ...metadata, name: checkName(agent, `output-${hash}`) }, data: files });
  if (Object.keys(hidden.content).length > 0)
    await ctx.apply(Secret, { metadata: { ...metadata, name: hidden.secret }, stringData: hidden.content });

  const isAlone = await removeChecks(ctx, logging.metadata.uid, metadata.name);
  if (logging.status?.configCheckResults?.[hash]) return true;
  const pod = await ctx.get(CheckPod, keyOf(desired), { live: true });
  // The apply also refuses a Pod of this name that someone else has made.
  const isOurs = pod?.metadata.ownerReferences?.some(({ uid }) => uid === logging.metadata.uid);
  if (!isOurs) return void (isAlone && (await ctx.apply(CheckPod, desired)));
  return { Succeeded: true, Failed: false }[pod?.status?.phase ?? ""];
}

/** False while one of them is still terminating. */
export async function removeChecks(ctx: Context, owner: string | undefined, except?: string): Promise<boolean> {
  const others = (await ctx.lookup(podsByOwner, owner ?? "")).filter(({ metadata }) => metadata.name !== except);
  return (await Promise.all(others.map((pod) => ctx.delete(CheckPod, pod)))).every(Boolean);
}

/** For a run that does not prune. */
export async function removeOtherCheckSecrets(ctx: Context, { logging }: Deployed, hash: string): Promise<void> {
  for (const secret of await ctx.lookup(secretsByOwner, logging.metadata.uid)) {
    const { name, labels } = secret.metadata;
    if (labels?.[COMPONENT] === CHECK && !name.endsWith(`-${hash}`)) await ctx.delete(Secret, secret);
  }
}

function checkPod(agent: Deployed<Fluentd>, hash: string, env: EnvVar[]): DesiredOf<typeof Pod> {
  const name = checkName(agent, hash);
  const labels = { ...agent.metadata.labels, [COMPONENT]: CHECK };
  const pod = fluentdPod(
    agent,
    { etc: name, output: checkName(agent, `output-${hash}`) },
    {
      args: ["fluentd", "-c", `${ETC}fluent.conf`, "--dry-run"],
      env,
      mounts: [{ name: "buffers", mountPath: "/buffers", emptyDir: {} }],
    },
  );
  // Rules that keep Fluentd's replicas apart would keep the check from being scheduled beside them.
  const placement = {
    affinity: pod.affinity?.nodeAffinity && { nodeAffinity: pod.affinity.nodeAffinity },
    topologySpreadConstraints: undefined,
  };
  return {
    metadata: { ...agent.metadata, name, labels },
    spec: podSpec({ ...pod, ...placement, restartPolicy: "Never" }),
  };
}
