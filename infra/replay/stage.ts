// The process in which a function is replayed. It is sealed before any of the project's code is loaded.
import { tmpdir } from "node:os";
import { pathToFileURL } from "node:url";
import { declare, type Declared } from "../host/declarations.ts";
import { run } from "../host/run.ts";
import { createController } from "../loops/waiting.ts";
import { loadService } from "../project/load.ts";
import { readProject } from "../project/project.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { connect } from "./channel.ts";
import { watchClockAndChance } from "./clock.ts";
import { Comparison } from "./compare.ts";
import { Doubts, replaying } from "./doubts.ts";
import { replayHost } from "./host.ts";
import type { Order, Past, Replayed, Stage, WatchFacts } from "./protocol.ts";
import { RecordedState } from "./recorded-state.ts";
import { replayable } from "./replayable.ts";
import { sealProcess } from "./seal.ts";
import { Timeline } from "./timeline.ts";

/** A function may do without a call that fails, but one that keeps trying would take its whole timeout. */
const AFTER_OUTSIDE_CALL_MS = 2000;
const CUT_SHORT = /^(the replica |no answer from the API server|the run is over|NATS)/;

const { log } = createTelemetry("silent", { write: () => {} });
const facts = new Map<string, WatchFacts | undefined>();
const timelines = new Map<string, Promise<Timeline>>();
let fn: Declared;

const past = connect<Past>(process, {
  async load(config, bundles, name) {
    const service = await loadService(await readProject(config), bundles);
    fn = declare(service, replayable(service, name), (id) => !!facts.get(id)?.resource?.namespaced);
    for (const { watchId } of fn.uses.values()) facts.set(watchId, await past.facts(watchId));
    return { version: fn.version, timeoutMs: fn.timeoutMs };
  },
  replay,
} satisfies Stage);

function timeline(watchId: string): Promise<Timeline> {
  const built = timelines.get(watchId) ?? past.steps(watchId).then((steps) => new Timeline(steps));
  timelines.set(watchId, built);
  return built;
}

async function replay(order: Order): Promise<Replayed> {
  const { record, earlierWrites } = order;
  const doubts = new Doubts();
  const state = new RecordedState({ past, timeline }, order, doubts);
  const comparison = new Comparison(record, fn.mark, () => doubts.has("clock"));
  const host = replayHost({ fn, record, past, facts, state, doubts, isSame: comparison.isSame, log });
  const startedAt = Date.parse(record.startedAt);
  const tick = record.causes.find((cause) => cause.type === "tick");
  const request = {
    id: record.id,
    function: fn.name,
    key: record.key,
    deadline: startedAt + Math.max(fn.timeoutMs, record.durationMs + 1),
    floors: {},
    unconfirmed: earlierWrites.filter(({ object }) => state.readsLive(object)),
    live: false,
    tick: tick && Date.parse(tick.time),
  };
  const controller = createController();
  const began = performance.now();
  const context = {
    doubts,
    // Waiting for history must not carry the clock past the end of the real run.
    now: () => startedAt + Math.min(Math.floor(performance.now() - began), record.durationMs),
    onOutsideCall: () =>
      void setTimeout(() => controller.abort(new Error("stopped after an outside call")), AFTER_OUTSIDE_CALL_MS),
  };
  const supervision = { controller, confirmLease: async () => {}, onWrite: comparison.onWrite };
  const result = await replaying.run(context, () => run(fn, request, host, supervision));
  await host.informers.shutdown();

  if (record.redacted) doubts.add("redacted", "a value has been erased from the run's record");
  if (record.truncated) doubts.add("unrecorded", "the run's record was cut to fit a message");
  else if ([...record.writes, ...result.writes].some(({ body }) => body === undefined)) {
    doubts.add("redacted", "the run handled secret data, so what it wrote is not compared");
  }
  if (record.outcome === "timeout" || CUT_SHORT.test(record.error ?? "")) {
    doubts.add("interrupted", "the run was cut short");
  }
  if (result.error?.startsWith("Access to this API has been restricted")) {
    doubts.add("outside-call", "the function writes a file, or uses something else that a replay denies");
  }
  const differences = comparison.with(result);
  if (
    differences.length > 0 &&
    record.version === fn.version &&
    doubts.list.every(({ reason }) => reason === "clock")
  ) {
    doubts.add("unrecorded", "code and settings are unchanged, so the run depended on something that is not recorded");
  }
  return { differences, doubts: doubts.list };
}

sealProcess();
watchClockAndChance(pathToFileURL(tmpdir()).href);
// A refused call may surface anywhere, and has been noted by then.
for (const event of ["unhandledRejection", "uncaughtException"]) process.on(event, () => {});
process.on("disconnect", () => process.exit());
