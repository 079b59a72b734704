import { readFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { WIDGET_PROJECT, writeProject } from "../support/replica.ts";
import { serverCount, withRig, type Figure } from "./rig.ts";

const WIDGETS = 500;
const FUNCTIONS = 20;

export const widgetSource = () => readFile(join(dirname(WIDGET_PROJECT), "functions/widget.ts"), "utf8");

/** Counted by the API server, with the Widget function and 19 more that the same kinds wake. */
export function apiCalls(): Promise<Figure[]> {
  return withRig(async ({ cluster, driver, spawn }) => {
    const source = await widgetSource();
    const onlookers = Array.from(
      { length: FUNCTIONS - 1 },
      (_, index) => `  onlooker-${index}: { handler: onlooker.ts }\n`,
    );
    const config = await writeProject(cluster.directory, {
      "serverless.yml": `service: widgets\nfunctions:\n  widget: { handler: widget.ts }\n${onlookers.join("")}`,
      "widget.ts": source,
      "onlooker.ts": source.replace(/^ *await .*$/gm, ""),
    });
    const count = async () => ({
      writes: await serverCount(driver.api, "apiserver_request_total", "POST|PUT|PATCH|APPLY|DELETE"),
      reads: await serverCount(driver.api, "apiserver_request_total", "GET|LIST"),
      widgets: await serverCount(driver.api, "apiserver_longrunning_requests", "WATCH", "widgets"),
      configMaps: await serverCount(driver.api, "apiserver_longrunning_requests", "WATCH", "configmaps"),
    });
    await sleep(2000);
    const alone = await count();
    await spawn(config).ready();
    const before = await count();
    await driver.createMany(WIDGETS);
    await sleep(3000);
    const after = await count();

    // One write of each three is the driver's.
    const writes = (after.writes - before.writes) / WIDGETS - 1;
    const reads = (after.reads - before.reads) / WIDGETS;
    const watches = [after.widgets - alone.widgets, after.configMaps - alone.configMaps];
    return [
      {
        measure: "API calls per new Widget",
        result: `${+writes.toFixed(3)} writes, ${+reads.toFixed(3)} reads`,
        target: "2 writes, no read",
        met: writes === 2 && reads === 0,
      },
      {
        measure: `Watches per kind, with ${FUNCTIONS} functions`,
        result: `${watches[0]} on Widgets, ${watches[1]} on ConfigMaps`,
        target: "1",
        met: watches.every((watch) => watch === 1),
      },
    ];
  });
}
