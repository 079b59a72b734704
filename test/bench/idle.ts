import { readFile } from "node:fs/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { choosePort } from "../../infra/local/ports.ts";
import { CATALOGUE } from "../../infra/project/own-package.ts";
import { readPacks } from "../../infra/project/packs.ts";
import { watchbill, writeProject } from "../support/replica.ts";
import { residentMegabytes, scaled, withRig, type Figure } from "./rig.ts";

const SETTLE_MS = scaled(15_000);
const IDLE_MS = scaled(30_000);
const MS_PER_TICK = 10;

/** User and system time, from Linux's /proc. */
async function processorMs(pid: number | undefined) {
  const stat = await readFile(`/proc/${pid}/stat`, "utf8");
  const [user, system] = stat.slice(stat.lastIndexOf(")")).split(" ").slice(12);
  return (Number(user) + Number(system)) * MS_PER_TICK;
}

export function idle(): Promise<Figure[]> {
  return withRig(async ({ cluster, spawn }) => {
    const packs = Object.fromEntries([...(await readPacks(CATALOGUE)).keys()].map((name) => [name, {}]));
    const config = await writeProject(cluster.directory, {
      "serverless.yml": JSON.stringify({ service: "all", packs }),
    });
    await watchbill(cluster, "install", "--config", config);
    const url = `https://127.0.0.1:${await choosePort(cluster.directory, "webhook")}`;
    const replica = await spawn(config, ["--webhook-url", url]).ready();
    await sleep(SETTLE_MS);

    return Promise.all(
      Object.entries({ "the replica": replica.pid, NATS: cluster.nats.pid }).map(async ([name, pid]) => {
        const [before, started] = [await processorMs(pid), performance.now()];
        await sleep(IDLE_MS);
        const share = ((await processorMs(pid)) - before) / (performance.now() - started);
        return {
          measure: `Idle with all packs on: ${name}`,
          result: `${(100 * share).toFixed(1)}% of a core; ${residentMegabytes(pid)} MB`,
        };
      }),
    );
  });
}
