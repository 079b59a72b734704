import { setTimeout as sleep } from "node:timers/promises";
import { median, residentMegabytes, serverCount, withRig, type Figure } from "./rig.ts";

const RESTARTS = 7;
const STEPS = [5000, 10_000, 15_000, 20_000];

/** Restart time and memory, with few Widgets and with many. */
export function size(): Promise<Figure[]> {
  return withRig(async ({ cluster, driver, spawn }) => {
    let replica = await spawn().ready();
    const lists = () => serverCount(driver.api, "apiserver_request_total", "LIST");

    async function restart() {
      await sleep(2000);
      const times: number[] = [];
      const listsBefore = await lists();
      let reruns = 0;
      while (times.length < RESTARTS) {
        await replica.stop();
        const { done } = await driver.change(1);
        const started = performance.now();
        replica = spawn();
        await done;
        times.push(performance.now() - started);
        await sleep(1000);
        reruns += (await replica.metric("watchbill_runs_total")) - 1;
      }
      return { ms: median(times), lists: (await lists()) - listsBefore, reruns };
    }

    await driver.createMany(100);
    const small = await restart();
    const memory: number[] = [];
    for (const [step, total] of STEPS.entries()) {
      await driver.createMany(total - (STEPS[step - 1] ?? 100));
      memory.push(residentMegabytes(replica.pid));
    }
    const nats = residentMegabytes(cluster.nats.pid);
    const large = await restart();

    const ratio = large.ms / small.ms;
    const [first = 0, last = 0] = [memory[0], memory.at(-1)];
    return [
      {
        measure: "Restart to first reconciled change, 20,000 Widgets against 100",
        result: `${ratio.toFixed(2)} times; ${large.ms.toFixed(0)} against ${small.ms.toFixed(0)} ms; ${large.lists} lists, ${large.reruns} reruns`,
        target: "at most 1.2; no list, no rerun",
        met: ratio <= 1.2 && large.lists === 0 && large.reruns === 0,
      },
      {
        measure: "Memory of a replica at 5,000, 10,000, 15,000 and 20,000 Widgets",
        result: `${memory.join(", ")} MB under load; ${residentMegabytes(replica.pid)} MB after a restart`,
        target: "under 200 MB, and flat",
        met: Math.max(...memory) < 200 && last <= 1.15 * first,
      },
      { measure: "Memory of NATS at 20,000 Widgets", result: `${nats} MB` },
    ];
  });
}
