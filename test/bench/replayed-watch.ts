import { setTimeout as sleep } from "node:timers/promises";
import { Bus } from "../../infra/nats/bus.ts";
import { openState } from "../../infra/nats/layout.ts";
import { watchId } from "../../infra/nats/subjects.ts";
import { objectsOf } from "../../infra/state/checkpoint.ts";
import { Widget } from "../support/kube.ts";
import { readAll } from "../support/streams.ts";
import { median, scaled, whole, type Figure } from "./rig.ts";
import { record, untilRuns, withStandIn, type Stage } from "./stand-in.ts";

const EVENTS = scaled(15_000);
const ROUNDS = 3;
const IN_FLIGHT = 256;
const TARGET = 0.15;

/** Each event is about another Widget, so none is folded away. */
async function round({ standIn, natsUrl, spawn }: Stage) {
  const replica = await spawn().ready();
  await standIn.watched();
  // The first sweep would run some Widgets twice.
  await sleep(2000);
  const started = performance.now();
  standIn.replay();
  await untilRuns(replica, EVENTS);
  const rate = (1000 * EVENTS) / (performance.now() - started);
  await replica.stop();
  return { rate, raw: await rawRate(natsUrl) };
}

/** Publishes the messages that the bridge has stored to a stream that nobody reads. */
async function rawRate(natsUrl: string) {
  const bus = await Bus.connect(natsUrl);
  try {
    const stored = await readAll(await openState(bus, "read"), objectsOf(watchId(Widget)));
    await bus.api("STREAM.CREATE.RAW", { name: "RAW", subjects: ["raw.>"], storage: "file" });
    const left = stored.values();
    const publish = async () => {
      for (const { subject, data } of left) await bus.publish(`raw.${subject}`, data);
    };
    const started = performance.now();
    await Promise.all(Array.from({ length: IN_FLIGHT }, publish));
    return (1000 * stored.length) / (performance.now() - started);
  } finally {
    await bus.close();
  }
}

export async function replayedWatch(): Promise<Figure[]> {
  const recording = await record(EVENTS);
  const rounds = [];
  while (rounds.length < ROUNDS) rounds.push(await withStandIn(recording, {}, round));
  const shares = rounds.map(({ rate, raw }) => rate / raw);
  const share = median(shares);
  const { rate, raw } = rounds[shares.indexOf(share)]!;
  const range = `${Math.min(...shares).toFixed(2)} to ${Math.max(...shares).toFixed(2)}`;
  return [
    {
      measure: `Bridge to function for a recorded watch of ${whole(EVENTS)} events, share of the raw publish rate`,
      result: `${share.toFixed(2)} (${range}); ${whole(rate)} against ${whole(raw)} a second`,
      target: `at least ${TARGET}`,
      met: share >= TARGET,
    },
  ];
}
