import { hashOf, replacing, Secret, type Context, type Key, type ObjectContext } from "watchbill";
import { deleteDependent } from "../cleanup.ts";
import type { JoinAttempt, NodeContribution } from "../kinds.ts";
import type { Settings } from "../settings.ts";
import { failure, type Outcome } from "../status.ts";
import { HOST_KEY, pinnedKeyOf, type HostKey } from "./host-key.ts";
import { AS_ROOT, discoverCluster, issueToken, joinScript, randomText, SCRIPT_FAILURES, tokenKey } from "./kubeadm.ts";
import type { Machine } from "./ssh.ts";

const RESET = "edge-net.io/reset";
const SESSION_MS = 90_000;
const FIRST_PAUSE_MS = 30_000;
const LONGEST_PAUSE_MS = 24 * 3600_000;

/** An outcome, and when to look again. */
export type Step = Outcome<NodeContribution["status"] & object> & { until?: number };
type OwnContext = ObjectContext<NodeContribution, Settings>;

function detailsKey({ metadata }: NodeContribution, { nodes }: Settings): Key {
  return { namespace: nodes.namespace, name: `node-join-${metadata.name}` };
}

/** Deletes the token of the last attempt, and the Secret that held it for the machine's owner. */
export async function withdrawToken(ctx: Context<Settings>, contribution: NodeContribution): Promise<void> {
  const id = contribution.status?.attempt?.tokenID;
  if (!id) return;
  await deleteDependent(ctx, contribution, Secret, tokenKey(id));
  await deleteDependent(ctx, contribution, Secret, detailsKey(contribution, ctx.settings));
}

/** What an attempt was aimed at. Changing any of it ends the attempt, and the pause after it. */
function targetOf({ metadata: { annotations }, spec: { host, port, user } }: NodeContribution): string {
  return hashOf([host, port, user, annotations?.[HOST_KEY], annotations?.[RESET]]).slice(0, 16);
}

/**
 * Follows an attempt that has been made, and gives undefined if there is room for a new one. Its token is withdrawn as
 * soon as it is over. `obstacle` is why a Node that has appeared cannot be adopted.
 */
export async function followAttempt(
  ctx: OwnContext,
  contribution: NodeContribution,
  obstacle?: string,
): Promise<Step | undefined> {
  const { attempt, updateTimestamp = "", state = "Pending", message = "", conditions } = contribution.status ?? {};
  if (!attempt) return undefined;
  const isCurrent = attempt.target === targetOf(contribution);
  const deadline = Date.parse(attempt.startedAt) + 1000 * ctx.settings.nodes.joinTimeoutSeconds;
  if (isCurrent && !attempt.error && Date.now() < deadline) {
    const reason = conditions?.find(({ type }) => type === "Ready")?.reason;
    return { state, message, reason, ready: false, until: deadline };
  }
  await withdrawToken(ctx, contribution);
  if (!isCurrent) return undefined;
  if (!attempt.error) return failed(attempt, obstacle ?? "The Node did not appear in time");
  const step = failed(attempt, attempt.error, updateTimestamp);
  return Date.now() < (step.until ?? 0) ? step : undefined;
}

function failed(attempt: JoinAttempt, error: string, updateTimestamp = new Date().toISOString()): Step {
  const pause = Math.min(FIRST_PAUSE_MS * 2 ** (attempt.number - 1), LONGEST_PAUSE_MS);
  const fields = { attempt: { ...attempt, error }, updateTimestamp };
  return { ...failure("JoinFailed", error), fields, until: Date.parse(updateTimestamp) + pause };
}

/** Starts to join a host that is allowed, and does not wait for the end. It records that first, so no rerun repeats it. */
export async function startAttempt(ctx: OwnContext, contribution: NodeContribution, node: string): Promise<Step> {
  const { nodes } = ctx.settings;
  let machine: Machine | undefined;
  if (nodes.join === "SSH") {
    const hostKey = pinnedKeyOf(contribution);
    const message = `Waiting for the machine's host key in the annotation ${HOST_KEY}`;
    if (!hostKey) return { state: "Pending", ready: false, reason: "HostKeyMissing", message };
    machine = await machineOf(ctx, contribution, hostKey);
  }
  const cluster = await discoverCluster(ctx);

  const [last, target] = [contribution.status?.attempt, targetOf(contribution)];
  const number = last?.target === target ? last.number + 1 : 1;
  const attempt = { number, target, tokenID: randomText(6), startedAt: new Date().toISOString() };
  const recorded = await ctx.setStatus({
    attempt: replacing(last, attempt),
    node: null,
    state: "Pending",
    message: "Joining",
  });
  const until = Date.parse(attempt.startedAt) + 1000 * nodes.joinTimeoutSeconds;
  const configure = (): Promise<string> => issueToken(ctx, contribution, { id: attempt.tokenID, node, cluster });

  try {
    if (!machine) {
      const metadata = detailsKey(contribution, ctx.settings);
      await ctx.apply(Secret, { metadata, stringData: { "join.yaml": await configure() } }, { owner: contribution });
      const message = `Waiting for the machine to join with Secret ${metadata.namespace}/${metadata.name}`;
      return { state: "Pending", ready: false, reason: "AwaitingJoin", message, until };
    }
    // Most runs need no SSH, and should not pay for loading it.
    const { runRemotely } = await import("./ssh.ts");
    const mayReset = contribution.metadata.annotations?.[RESET] === "true";
    const signal = AbortSignal.any([ctx.signal, AbortSignal.timeout(SESSION_MS)]);
    const status = await runRemotely(machine, AS_ROOT, async () => joinScript(await configure(), mayReset), signal);
    if (status !== 0) throw new Error(SCRIPT_FAILURES[status ?? 0] ?? `"${AS_ROOT}" ended with status ${status}`);
    return { state: "Node Accessed", ready: false, reason: "NodeAccessed", message: "The machine is joining", until };
  } catch (error) {
    await withdrawToken(ctx, recorded);
    return failed(attempt, `The machine could not be joined: ${(error as Error).message.slice(0, 300)}`);
  }
}

async function machineOf(ctx: OwnContext, { spec }: NodeContribution, hostKey: HostKey): Promise<Machine> {
  const { namespace, sshKeySecret: name } = ctx.settings.nodes;
  const key = (await ctx.get(Secret, { namespace, name }, { live: true }))?.data?.["ssh-privatekey"];
  if (!key) throw new Error(`the Secret ${namespace}/${name} has no ssh-privatekey`);
  return { host: spec.host, port: spec.port, user: spec.user ?? "edgenet", hostKey, privateKey: atob(key) };
}
