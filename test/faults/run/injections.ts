import { setTimeout as sleep } from "node:timers/promises";
import { readReadiness } from "./checker/health.ts";
import type { Dice } from "./dice.ts";
import { complaintsOf, eventually, type Stage } from "./stage.ts";
import type { Link } from "./world/link.ts";
import { backUp, whilePaused, wipe } from "./world/site.ts";
import type { Process, World } from "./world/world.ts";

/** Causes a fault and ends it again. It may say what it hit. */
export type Inject = (stage: Stage, fault: { dice: Dice; lengthMs: number }) => Promise<string | void>;

/** The line of `/readyz` that only a holder of the role has. */
const LOOPS = { bridge: "bridge ", audit: "audit ", enqueuer: "enqueue ", dispatcher: "work/" };
export const ROLES = ["bridge", "audit", "enqueuer", "dispatcher", "webhook", "host"] as const;
type Role = (typeof ROLES)[number];

const STREAMS = ["KV_watchbill", "KV_watchbill-faults", "WATCHBILL_STATE", "WATCHBILL_EVENTS", "WATCHBILL_WORK_faults"];
const WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/watchbill-faults";
const ASK_MS = 700;

/** A process that has the role now, or any replica if other faults have left it vacant. */
export async function holderOf(world: World, role: Role, dice: Dice): Promise<Process> {
  if (role === "host") return world.host;
  const replicas = dice.shuffle(world.replicas);
  if (role === "webhook") {
    const registered = await world.kube.api
      .text({ path: WEBHOOKS, signal: AbortSignal.timeout(ASK_MS) })
      .catch(() => "");
    return replicas.find(({ toWebhook }) => registered.includes(toWebhook.address)) ?? replicas[0]!;
  }
  const answers = await Promise.all(replicas.map(({ url }) => readReadiness(url, ASK_MS)));
  return replicas.find((_, at) => answers[at]!.text.includes(`]${LOOPS[role]}`)) ?? replicas[0]!;
}

export const kill =
  (role: Role): Inject =>
  async ({ world }, { dice, lengthMs }) => {
    const victim = await holderOf(world, role, dice);
    await world.alone(victim, () =>
      victim
        .end("SIGKILL")
        .then(() => sleep(lengthMs / 4))
        .then(victim.start),
    );
    return victim.name;
  };

export const pause =
  (role: Role): Inject =>
  async ({ world }, { dice, lengthMs }) => {
    const victim = await holderOf(world, role, dice);
    await world.alone(victim, () => whilePaused([victim], () => sleep(lengthMs)));
    return victim.name;
  };

export const cut =
  (choose: (world: World, dice: Dice) => { name: string; links: Link[] }): Inject =>
  async ({ world }, { dice, lengthMs }) => {
    const { name, links } = choose(world, dice);
    const how = dice.among(["reset", "hold"] as const);
    const heals = links.map((link) => link.cut(how));
    await sleep(lengthMs);
    heals.forEach((heal) => heal());
    return `${name}, ${how}`;
  };

/** One at a time, and the next only once every node is healthy, as docs/operating.md asks. */
export const ofNats =
  (inject: Inject): Inject =>
  (stage, fault) =>
    stage.world.alone(stage.world.nats, async () => {
      const hit = await inject(stage, fault);
      await stage.world.nats.untilHealthy();
      return hit;
    });

export const loseLeader =
  (how: "kill" | "pause"): Inject =>
  async ({ world: { nats } }, { dice, lengthMs }) => {
    const stream = dice.among(STREAMS);
    const leader = (await nats.leaderOf(stream)) ?? dice.among(nats.nodes);
    if (how === "pause") await whilePaused([leader], () => sleep(lengthMs));
    else
      await leader
        .kill()
        .then(() => sleep(lengthMs))
        .then(() => leader.start());
    return `${leader.name}, for ${stream}`;
  };

export const fillNats: Inject = async ({ world: { nats } }, { lengthMs }) => {
  await nats.limit(1024);
  await sleep(lengthMs);
  await nats.limit(-1);
};

async function whileNatsIsDown({ world: { nats }, checker }: Stage, work: () => Promise<void>) {
  await Promise.all(nats.nodes.map((node) => node.kill()));
  await checker.searchForLeaks();
  await work();
  await Promise.all(nats.nodes.map((node) => node.start()));
}

export const wipeNats: Inject = (stage) => whileNatsIsDown(stage, () => wipe(stage.world.nats.nodes));

export const rewindNats: Inject = async (stage, { lengthMs }) => {
  const putBack = await backUp(stage.world.nats.nodes);
  await sleep(2000 + lengthMs);
  stage.checker.begin("rewind");
  await whileNatsIsDown(stage, putBack);
};

export const storm: Inject = async ({ world }, { dice, lengthMs }) => {
  const percent = dice.among([50, 90, 100]);
  const headers = dice.among<Record<string, string>>([{ "retry-after": "1" }, {}]);
  const ends = world.processes.map(({ proxy }) =>
    proxy.always((call) => dice.roll(100) < percent && call.refuse(429, headers)),
  );
  await sleep(lengthMs);
  ends.forEach((end) => end());
  return `${percent}% ${JSON.stringify(headers)}`;
};

export const restartApiServer: Inject = async ({ world: { kubernetes, alone } }, { dice }) => {
  const how = dice.among(["kill", "stop"] as const);
  await alone(kubernetes, () => kubernetes.apiServer[how]().then(() => kubernetes.apiServer.start()));
  return how;
};

export const compactEtcd: Inject = ({ world: { kubernetes, alone } }) =>
  alone(kubernetes, async () => {
    const call = async (method: string, body: object) => {
      const response = await fetch(`${kubernetes.etcd.url}/v3/${method}`, {
        method: "POST",
        body: JSON.stringify(body),
      });
      return (await response.json()) as { header: { revision: string }; error?: string };
    };
    const { revision } = (await call("maintenance/status", {})).header;
    return (await call("kv/compaction", { revision, physical: true })).error ?? `up to ${revision}`;
  });

export const restoreEtcd: Inject = ({ world: { kubernetes, alone }, checker }, { lengthMs }) =>
  alone(kubernetes, async () => {
    const { etcd, apiServer } = kubernetes;
    const putBack = await backUp([etcd]);
    await sleep(2000 + lengthMs);
    checker.begin("restore");
    await apiServer.kill();
    await etcd.kill();
    await putBack();
    await etcd.start();
    await apiServer.start();
  });

/** Stops a process cleanly, starts it on the present release, and waits until it is ready. */
export async function restart(stage: Stage, process: Process) {
  await stage.world.alone(process, () => process.end("SIGTERM").then(process.start));
  await eventually(stage, "G8", `${process.name} is not ready since its restart`, () => complaintsOf([process]));
}

/** Back and forth between two releases. The host goes first, since replicas are not ready while it refuses their version. */
export const upgrade: Inject = async (stage, { dice }) => {
  const { world, checker } = stage;
  await world.publish(3 - world.release());
  checker.begin("upgrade");
  for (const process of [world.host, ...dice.shuffle(world.replicas)]) await restart(stage, process);
  return `to release ${world.release()}`;
};
