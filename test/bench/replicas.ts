import { setTimeout as sleep } from "node:timers/promises";
import { writeProject, type Replica } from "../support/replica.ts";
import { widgetSource } from "./api-calls.ts";
import { untilBalanced, withRig, type Figure } from "./rig.ts";

const FAILOVERS = 5;
/** Enough that both replicas' shards have some. */
const CHANGED = 16;
const WIDGETS_PER_REPLICA = 750;

/** The older of two replicas goes: it has the bridge, the enqueuer, the audit log and half of the shards. */
export function failover(): Promise<Figure[]> {
  return withRig(async ({ driver, spawn }) => {
    let older = await spawn().ready();
    await driver.createMany(CHANGED);

    async function slowest(end: (replica: Replica) => Promise<unknown>) {
      const times: number[] = [];
      while (times.length < FAILOVERS) {
        const younger = await spawn().ready();
        await untilBalanced([older, younger]);
        await sleep(1000 + 77 * times.length);
        const started = performance.now();
        await end(older);
        await driver.change(CHANGED).then(({ done }) => done);
        times.push((performance.now() - started) / 1000);
        older = younger;
      }
      return Math.max(...times);
    }

    const figure = (after: string, seconds: number, most: number): Figure => ({
      measure: `Failover after ${after}, slowest of ${FAILOVERS}`,
      result: `${seconds.toFixed(2)} s`,
      target: `at most ${most} s`,
      met: seconds <= most,
    });
    return [
      figure("kill -9", await slowest((replica) => replica.kill()), 3),
      figure("SIGTERM", await slowest((replica) => replica.stop()), 0.5),
    ];
  });
}

export async function fanOut(): Promise<Figure[]> {
  const rateWith = (count: number) =>
    withRig(async ({ cluster, driver, spawn }) => {
      const wait = "await new Promise((resolve) => setTimeout(resolve, 200));\n";
      const config = await writeProject(cluster.directory, {
        "serverless.yml": "service: widgets\nfunctions:\n  widget: { handler: widget.ts, scale: { concurrency: 4 } }\n",
        "widget.ts": (await widgetSource()).replace("await ctx.apply", `${wait}await ctx.apply`),
      });
      await untilBalanced(await Promise.all(Array.from({ length: count }, () => spawn(config).ready())));
      return driver.createMany(count * WIDGETS_PER_REPLICA);
    });
  const [one, four] = [await rateWith(1), await rateWith(4)];
  return [
    {
      measure: "Fan-out, 4 replicas against 1",
      result: `${(four / one).toFixed(2)} times; ${four.toFixed(1)} against ${one.toFixed(1)} Widgets/s`,
      target: "at least 3.6",
      met: four / one >= 3.6,
    },
  ];
}
