import { appendFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { defineKind, reconciler } from "watchbill";

/** What a fault test can ask of a run. */
interface Spec {
  sleepMs?: number;
  misbehave?: "spin" | "exit" | "throw";
  /** Write nothing, but go on reading at this interval. */
  pollMs?: number;
}

const Thing = defineKind<{ spec: Spec; status?: { seen?: number; count?: number } }>({
  apiVersion: "test.example.com/v1",
  kind: process.env.TEST_KIND!,
});

/** Counts its runs in the object's status, and journals what it saw and did, so that stale reads and overlaps show. */
export default reconciler({
  for: Thing,
  async reconcile({ metadata: { name, generation }, spec, status }, ctx) {
    const run = Math.random();
    const note = (step: string, count = status?.count ?? 0) =>
      appendFileSync(process.env.TEST_JOURNAL!, `${JSON.stringify({ step, name, count, run, pid: process.pid })}\n`);
    note("start");
    ctx.signal.addEventListener("abort", () => note("end"));
    ctx.log.info("counting");

    const misbehave = (ctx.settings as { cured?: boolean }).cured ? undefined : spec.misbehave;
    if (misbehave === "throw") throw new Error("asked to fail");
    if (misbehave === "exit") process.exit(7);
    while (misbehave === "spin");
    if (spec.pollMs && status?.count) return { requeueAfter: spec.pollMs };

    await sleep(spec.sleepMs ?? 20);
    const count = (status?.count ?? 0) + 1;
    await ctx.setStatus({ seen: generation, count }).catch((error: unknown) => {
      note("refused");
      throw error;
    });
    note("wrote", count);
    return { requeueAfter: spec.pollMs };
  },
  settings: { "~standard": { version: 1, vendor: "test", validate: (value) => ({ value }) } },
});
