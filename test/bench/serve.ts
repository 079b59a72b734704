import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { startServe } from "../serve/activator.ts";
import { gateway, isRun, post } from "../serve/gateway.ts";
import { writeKey } from "../support/calls.ts";
import { watchbill, WIDGET_PROJECT } from "../support/replica.ts";
import { median, residentMegabytes, withRig, type Figure, type Rig } from "./rig.ts";

const STARTS = 15;
const WIDGETS = 3000;
const ROUNDS = 3;
const BARE_SERVER = `import { createServer } from "node:http";
const server = createServer((_, response) => response.end("ok")).listen(0, "127.0.0.1", () =>
  console.log(JSON.stringify({ msg: "listening", port: server.address().port })),
);`;

/** Builds the Widget project. `dispatchTo` starts the other roles, which call the function at a URL. */
async function build({ cluster, spawn }: Rig) {
  const out = join(cluster.directory, "image");
  await watchbill(cluster, "build", "--config", WIDGET_PROJECT, "--out", out);
  const keyFile = await writeKey(cluster.directory);
  return {
    serve: () => startServe(join(out, "app/main.mjs"), { KUBECONFIG: cluster.kubeconfig, WATCHBILL_KEY_FILE: keyFile }),
    async dispatchTo(url: string) {
      const endpoints = join(cluster.directory, "endpoints.json");
      await writeFile(endpoints, JSON.stringify({ widget: { url, keyFile } }));
      await spawn(WIDGET_PROJECT, ["--endpoints", endpoints]).ready();
    },
  };
}

export function coldStart(): Promise<Figure[]> {
  return withRig(async (rig) => {
    const { serve, dispatchTo } = await build(rig);
    const bareServer = join(rig.cluster.directory, "bare.mjs");
    await writeFile(bareServer, BARE_SERVER);
    const times = { bare: [] as number[], ours: [] as number[] };
    const megabytes: number[] = [];
    let pod: ReturnType<typeof serve> | undefined;
    let startedAt = 0;
    const activator = await gateway(async (call) => {
      if (!pod) [startedAt, pod] = [performance.now(), serve()];
      const reply = await post(await pod.url, call);
      if (isRun(call)) times.ours.push(performance.now() - startedAt);
      return reply;
    });
    await dispatchTo(activator.url);
    while (megabytes.length < STARTS) {
      await sleep(300);
      const before = performance.now();
      const bare = startServe(bareServer, {});
      await post(await bare.url, { headers: {}, body: Buffer.from("") });
      times.bare.push(performance.now() - before);
      await bare.end("SIGKILL");

      await rig.driver.createInTurn(1);
      // The thread that guards against stalls has started by then.
      await sleep(500);
      megabytes.push(residentMegabytes(pod!.pid));
      await pod!.end("SIGTERM");
      pod = undefined;
    }
    activator.close();
    const [bare, ours, memory] = [times.bare, times.ours, megabytes].map(median) as [number, number, number];
    return [
      {
        measure: "Process start to first finished reconcile, against a bare Node server's first reply",
        result: `${(ours / bare).toFixed(1)} times; ${ours.toFixed(0)} against ${bare.toFixed(0)} ms`,
        target: "at most 5",
        met: ours / bare <= 5,
      },
      { measure: "Memory of that process", result: `${memory} MB`, target: "under 90 MB", met: memory < 90 },
    ];
  });
}

export async function overHttp(): Promise<Figure[]> {
  const load = ({ driver }: Rig) => sleep(2000).then(() => driver.createMany(WIDGETS));
  const rounds: { local: number; remote: number }[] = [];
  while (rounds.length < ROUNDS) {
    const local = await withRig(async (rig) => (await rig.spawn().ready(), load(rig)));
    const remote = await withRig(async (rig) => {
      const { serve, dispatchTo } = await build(rig);
      const pod = serve();
      await dispatchTo(await pod.url);
      return load(rig).finally(() => pod.end("SIGKILL"));
    });
    rounds.push({ local, remote });
    console.error(`${local.toFixed(0)} in process, ${remote.toFixed(0)} over HTTP`);
  }
  const share = median(rounds.map(({ local, remote }) => remote / local));
  const of = (way: "local" | "remote") => median(rounds.map((round) => round[way])).toFixed(0);
  return [
    {
      measure: "Throughput over HTTP, share of in-process",
      result: `${share.toFixed(2)}; ${of("remote")} against ${of("local")} Widgets/s`,
      target: "at least 0.85",
      met: share >= 0.85,
    },
  ];
}
