import type { RunEvent, RunRecord } from "../../infra/dispatcher/run-record.ts";
import { Bus, textOf } from "../../infra/nats/bus.ts";
import { openHistory, openPlatform } from "../../infra/nats/layout.ts";
import type { Delivery } from "../../infra/nats/pull.ts";
import type { Stream } from "../../infra/nats/stream.ts";

export async function withBus<T>(natsUrl: string, use: (bus: Bus) => Promise<T>) {
  const bus = await Bus.connect(natsUrl);
  return use(bus).finally(() => bus.close());
}

export async function readAll(stream: Stream, filter = ">") {
  const all: Delivery[] = [];
  for await (const batch of stream.scan(filter, new AbortController().signal)) all.push(...batch);
  return all;
}

/** The records of the audit log under a filter such as `object.>`, `run.>` or `gap`. */
export function readHistory(natsUrl: string, filter = ">") {
  return withBus(natsUrl, async (bus) => readAll(await openHistory(bus, "read"), filter));
}

/** A service's finished runs, oldest first. They are in EVENTS within milliseconds. */
export function readRuns(natsUrl: string, service: string): Promise<RunRecord[]> {
  return withBus(natsUrl, async (bus) => {
    const deliveries = await readAll((await openPlatform(bus, "read")).events, `run.${service}.>`);
    return deliveries.map((delivery) => (JSON.parse(textOf(delivery.data)) as RunEvent).data);
  });
}
