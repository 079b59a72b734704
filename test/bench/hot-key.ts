import { setTimeout as sleep } from "node:timers/promises";
import { openState } from "../../infra/nats/layout.ts";
import { watchId } from "../../infra/nats/subjects.ts";
import { checkpointKey, type Checkpoint } from "../../infra/state/checkpoint.ts";
import { Widget } from "../support/kube.ts";
import { withBus } from "../support/streams.ts";
import { median, scaled, until, whole, type Figure } from "./rig.ts";
import {
  delaysOf,
  PRINT_DELAY,
  record,
  stamp,
  untilRuns,
  withStandIn,
  type Functions,
  type Recording,
  type Stage,
} from "./stand-in.ts";

const QUIET_KEYS = 200;
const QUIET_CHANGES = scaled(300);
const QUIET_EVERY_MS = 23;
const NOISE_PER_SECOND = 1000;
const FLOODED_KEYS = 5000;
/** The function can make 400 runs a second, so the flood's backlog grows throughout. */
const FLOODED = { runMs: 20, concurrency: 8 };
const LEAD_MS = 1000;
const TARGET = 3;
/** A bridge that stores less of the noise than this is falling behind, and would in the end delay quiet keys. */
const KEPT_UP = 0.9;

type Noise = (standIn: Stage["standIn"], count: number) => void;

function untilStored(natsUrl: string, resourceVersion: string) {
  return withBus(natsUrl, async (bus) => {
    const state = await openState(bus, "read");
    const resume = async () => (await state.get<Checkpoint>(checkpointKey(watchId(Widget))))?.value.resume;
    await until("the bridge to catch up", async () => (await resume())?.resourceVersion === resourceVersion);
  });
}

function measure(recording: Recording, name: string, functions: Functions, noise: Noise): Promise<Figure> {
  return withStandIn(recording, functions, async ({ standIn, natsUrl, spawn }) => {
    for (let index = 0; index < QUIET_KEYS; index++) standIn.put("default", `quiet-${index}`);
    const replica = await spawn().ready();
    await untilRuns(replica, QUIET_KEYS);
    let changes = 0;

    async function quietDelays() {
      const before = delaysOf(replica).length;
      for (let sent = 0; sent < QUIET_CHANGES; sent++) {
        // Two changes to one key could be served by one run.
        const earlier = changes - QUIET_KEYS;
        await until("quiet keys to run", () => delaysOf(replica).length > earlier);
        standIn.change("default", `quiet-${changes++ % QUIET_KEYS}`, stamp());
        await sleep(QUIET_EVERY_MS);
      }
      await until("quiet keys to run", () => delaysOf(replica).length >= changes);
      const delays = delaysOf(replica)
        .slice(before)
        .toSorted((a, b) => a - b);
      return { median: median(delays), p99: delays[Math.floor(delays.length * 0.99)]! };
    }

    const alone = await quietDelays();
    const started = performance.now();
    let made = 0;
    const ticker = setInterval(() => {
      while (made < ((performance.now() - started) * NOISE_PER_SECOND) / 1000) noise(standIn, made++);
    }, 1);
    const beside = await sleep(LEAD_MS)
      .then(quietDelays)
      .finally(() => clearInterval(ticker));
    await untilStored(natsUrl, standIn.version());
    const rate = (1000 * made) / (performance.now() - started);

    const against = (part: keyof typeof alone) => `${beside[part].toFixed(1)} against ${alone[part].toFixed(1)} ms`;
    const ratio = beside.median / alone.median;
    return {
      measure: `Median latency of quiet keys ${name}, against none`,
      result: `${ratio.toFixed(2)} times; ${against("median")}; p99 ${against("p99")}; ${whole(rate)} changes stored a second`,
      target: `at most ${TARGET}, with no backlog in the bridge`,
      met: ratio <= TARGET && rate >= KEPT_UP * NOISE_PER_SECOND,
    };
  });
}

export async function hotKey(): Promise<Figure[]> {
  const recording = await record(1);
  const { runMs, concurrency } = FLOODED;
  const slow = { concurrency, body: `await new Promise((resolve) => setTimeout(resolve, ${runMs})); ${PRINT_DELAY}` };
  const hot: Noise = (standIn) => standIn.change("default", "hot");
  const flood: Noise = (standIn, count) => standIn.change("flood", `widget-${count % FLOODED_KEYS}`);
  return [
    await measure(
      recording,
      `beside one changed ${whole(NOISE_PER_SECOND)} times a second`,
      { body: PRINT_DELAY },
      hot,
    ),
    await measure(recording, "while another namespace floods their function", slow, flood),
  ];
}
