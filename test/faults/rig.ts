import { readFileSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { readStatus } from "../../infra/status/status.ts";
import { names, type Scene } from "../dispatcher/scene.ts";
import { startApiProxy, type Call } from "../support/api-proxy.ts";
import { spawnReplica, watchbill, writeProject } from "../support/replica.ts";
import { withBus } from "../support/streams.ts";

export const PATIENT = { timeout: 60_000, interval: 200 };

interface Entry {
  step: "start" | "wrote" | "refused" | "end";
  name: string;
  count: number;
  run: number;
  pid: number;
}

/** Real processes that run counter.ts on a scene's kind. */
export async function rig(scene: Scene, natsUrl = scene.servers.natsUrl) {
  const { expect, onTestFinished } = scene;
  const servers = { ...scene.servers, natsUrl };
  const manifest = (settings: object) =>
    `service: test\nfunctions:\n  counter:\n    handler: counter.ts\n    timeout: 5\n    settings: ${JSON.stringify(settings)}\n`;
  const config = await writeProject(scene.cluster.directory, {
    "serverless.yml": manifest({}),
    "counter.ts": readFileSync(join(import.meta.dirname, "counter.ts"), "utf8"),
    journal: "",
  });
  const env = { TEST_KIND: scene.Thing.kind, TEST_JOURNAL: join(dirname(config), "journal") };
  const journal = () =>
    readFileSync(env.TEST_JOURNAL, "utf8")
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line) as Entry);

  function spawn(roles = "bridge,audit,dispatcher", kubeconfig = servers.kubeconfig) {
    const replica = spawnReplica({ ...servers, kubeconfig }, config, ["--roles", roles], env);
    onTestFinished(async ({ task }) => {
      await replica.kill();
      const trouble = replica.lines.filter((line) => !line.includes('"level":"info"'));
      if (task.result?.state === "fail") console.error(`${roles} ${replica.pid}:\n${trouble.slice(-40).join("\n")}`);
    });
    return replica;
  }

  /** A bridge that seems healthy, and whose watches show nothing from the call of the result on. */
  async function spawnDeafBridge() {
    const proxy = await startApiProxy(servers.kubeconfig, join(dirname(config), "proxied"));
    onTestFinished(() => proxy.stop());
    spawn("bridge,audit", proxy.kubeconfig);
    return () => {
      const deafen = (call: Call) => (call.onLine = () => {});
      proxy.always(deafen);
      proxy.watches().forEach(deafen);
    };
  }

  // Not through the command: a process for each poll would starve what the test is waiting for.
  const status = () => withBus(natsUrl, (bus) => readStatus(bus, "test", new AbortController().signal));
  const converged = () => expect.poll(scene.unreconciled, PATIENT).toEqual([]);
  const keys = names(80);

  return {
    config,
    env,
    keys,
    spawn,
    spawnDeafBridge,
    journal,
    status,
    converged,
    table: (...flags: string[]) => watchbill(servers, "status", "--config", config, ...flags),
    configure: (settings: object) => writeFileSync(config, manifest(settings)),
    healthy: () => expect.poll(async () => (await status()).problems, PATIENT).toEqual([]),
    /** Edits `keys` without a break, and causes the fault in the thick of it. The last edits fall into the outage. */
    burst: async (fault: () => Promise<unknown>) => {
      const before = journal().length;
      let editing = true;
      const edits = (async () => {
        while (editing) await scene.edit(...keys);
      })();
      try {
        await expect.poll(() => journal().length - before, PATIENT).toBeGreaterThan(200);
        await fault();
      } finally {
        editing = false;
        await edits;
      }
    },
    /** G1, G2 and G3. */
    expectGuarantees: async () => {
      await converged();
      const entries = journal();
      expect({ overlaps: overlaps(entries), staleReads: staleReads(entries) }).toEqual({
        overlaps: [],
        staleReads: [],
      });
    },
  };
}

/** A run that never ended lasted until the last sign of life from its process. */
function overlaps(entries: Entry[]) {
  const ends = new Map(entries.flatMap(({ step, run }, at) => (step === "end" ? [[run, at]] : [])));
  const lastSigns = new Map(entries.map(({ pid }, at) => [pid, at]));
  const busyUntil = new Map<string, number>();
  return entries.filter(({ step, name, run, pid }, at) => {
    if (step !== "start") return false;
    const until = busyUntil.get(name) ?? -1;
    busyUntil.set(name, ends.get(run) ?? lastSigns.get(pid)!);
    return at < until;
  });
}

function staleReads(entries: Entry[]) {
  const written = new Map<string, number>();
  return entries.filter(({ step, name, count }) => {
    if (step === "wrote") written.set(name, count);
    return step === "start" && count < (written.get(name) ?? 0);
  });
}
