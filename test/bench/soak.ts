import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { openEvents } from "../../infra/nats/layout.ts";
import { Widget } from "../support/kube.ts";
import { writeProject } from "../support/replica.ts";
import { withBus } from "../support/streams.ts";
import { widgetSource } from "./api-calls.ts";
import { median, residentMegabytes, scaled, withRig, type Figure } from "./rig.ts";

const SECONDS = scaled(1800);
/** In each second, so many Widgets change, and one more is created and deleted. */
const CHANGED = 8;
const RETAINED_MIB = scaled(16);
const SAMPLE_EVERY = Math.ceil(SECONDS / 180);
const STRETCHES = 6;
const FLAT = 1.15;

function diskMegabytes(directory: string) {
  return parseInt(execFileSync("du", ["-sk", directory], { encoding: "utf8" })) / 1024;
}

/** Tombstones are kept for a third of the time, so the last stretch is compared with the one that follows that. */
function trend(name: string, samples: number[], summarise: (values: number[]) => number): Figure {
  const edge = (stretch: number) => Math.floor((samples.length * stretch) / STRETCHES);
  const values = Array.from({ length: STRETCHES }, (_, at) => summarise(samples.slice(edge(at), edge(at + 1))));
  return {
    measure: `Soak of ${Math.round(SECONDS / 60)} minutes: ${name}, in each sixth`,
    result: `${values.map(Math.round).join(", ")} MB`,
    target: `the last within ${FLAT} times the third`,
    met: values.at(-1)! <= FLAT * values[2]!,
  };
}

export function soak(): Promise<Figure[]> {
  return withRig(async ({ cluster, driver, spawn }) => {
    const config = await writeProject(cluster.directory, {
      "serverless.yml": "service: widgets\nfunctions:\n  widget: { handler: widget.ts }\n",
      "widget.ts": (await widgetSource()).replace(/await ctx\.setStatus.*/, "$&\nreturn { requeueAfter: 60_000 };"),
    });
    await withBus(cluster.natsUrl, async (bus) => {
      const events = await openEvents(bus, "create");
      await bus.api(`STREAM.UPDATE.${events.name}`, {
        ...(await events.info()).config,
        max_bytes: RETAINED_MIB * 2 ** 20,
      });
    });
    const replica = await spawn(config, ["--history-max-bytes", `${RETAINED_MIB}Mi`]).ready();
    await driver.createMany(CHANGED);

    const samples = { replica: [] as number[], nats: [] as number[], disk: [] as number[] };
    for (let second = 0; second < SECONDS; second++) {
      const pace = sleep(1000);
      await Promise.all([driver.change(CHANGED).then(({ done }) => done), driver.createMany(1)]);
      const remove = (path: string, at: number) =>
        driver.api.text({ method: "DELETE", path: `${path}/widget-${CHANGED + at}` });
      await remove(`/apis/${Widget.apiVersion}/namespaces/default/widgets`, second);
      // No garbage collector is running. A child that went together with its Widget might be made again.
      if (second > 0) await remove("/api/v1/namespaces/default/configmaps", second - 1);
      if (second % SAMPLE_EVERY === 0) {
        samples.replica.push(residentMegabytes(replica.pid));
        samples.nats.push(residentMegabytes(cluster.nats.pid));
        samples.disk.push(diskMegabytes(cluster.nats.dataDirectory));
      }
      await pace;
    }
    return [
      trend("median memory of the replica", samples.replica, median),
      trend("median memory of NATS", samples.nats, median),
      trend("most disk used by NATS", samples.disk, (values) => Math.max(...values)),
    ];
  });
}
