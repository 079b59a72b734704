import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { writeProject } from "../support/replica.ts";
import { widgetSource } from "./api-calls.ts";
import { residentMegabytes, serverCount, withRig, type Figure } from "./rig.ts";

const SINKS = 50;
const WIDGETS = 500;
/** Each Widget is created, and then gets its status. */
const DELIVERIES = SINKS * WIDGETS * 2;

const HANDLER = `import { defineKind, sink } from "watchbill";
export default sink({ for: defineKind({ apiVersion: "bench.example.com/v1", kind: "Widget" }), handle() {} });`;

export async function sinks(): Promise<Figure[]> {
  const received = new Set<string>();
  const receiver = createServer((request, response) => {
    received.add(`${request.url} ${request.headers["ce-id"]}`);
    request.resume().on("end", () => response.writeHead(202).end());
  });
  await once(receiver.listen(0, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(receiver.address() as AddressInfo).port}`;
  const kinds = [{ apiVersion: "bench.example.com/v1", kind: "Widget" }];
  const each = (entry: (name: string) => object) =>
    Object.fromEntries(Array.from({ length: SINKS }, (_, index) => [`sink-${index}`, entry(`sink-${index}`)]));

  try {
    const urls = await measure(
      {},
      each((name) => ({ url: `${url}/${name}`, kinds })),
    );
    if (received.size !== DELIVERIES) throw new Error(`${received.size} of ${DELIVERIES} events arrived`);
    const handlers = await measure(
      each(() => ({ handler: "sink.ts" })),
      {},
    );
    return [
      {
        measure: `Watches on one kind, with ${SINKS} sinks`,
        result: `${urls.watches} with URLs, ${handlers.watches} with functions`,
        target: "1",
        met: urls.watches === 1 && handlers.watches === 1,
      },
      { measure: `Delivery to ${SINKS} URL sinks`, result: urls.result },
      { measure: `Delivery to ${SINKS} sink functions, in process`, result: handlers.result },
    ];
  } finally {
    receiver.closeAllConnections();
    receiver.close();
  }
}

/** From the first Widget's creation to the last delivery, beside the Widget function. */
function measure(functions: object, sinks: object) {
  return withRig(async ({ cluster, driver, spawn }) => {
    const config = await writeProject(cluster.directory, {
      "serverless.yml": JSON.stringify({
        service: "widgets",
        functions: { widget: { handler: "widget.ts" }, ...functions },
        sinks,
      }),
      "widget.ts": await widgetSource(),
      "sink.ts": HANDLER,
    });
    const watches = () => serverCount(driver.api, "apiserver_longrunning_requests", "WATCH", "widgets");
    await sleep(2000);
    const alone = await watches();
    const replica = await spawn(config).ready();
    const started = performance.now();
    const widgets = await driver.createMany(WIDGETS);
    let memory = 0;
    while ((await replica.metric("watchbill_sink_attempts_total")) < DELIVERIES) {
      memory = Math.max(memory, residentMegabytes(replica.pid));
      await sleep(200);
    }
    const rate = DELIVERIES / ((performance.now() - started) / 1000);
    memory = Math.max(memory, residentMegabytes(replica.pid));
    const result = `${rate.toFixed(0)} events/s in ${memory} MB, beside ${widgets.toFixed(0)} Widgets/s`;
    return { watches: (await watches()) - alone, result };
  });
}
