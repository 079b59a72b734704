import { setFlagsFromString } from "node:v8";
import { guardAgainstStalls } from "../loops/stall-guard.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";

/** A process is ended once it has been blocked for its longest timeout, and never sooner than this. */
const SHORTEST_STALL_SECONDS = 5;

/** Readies a process for running users' code. */
export function hardenProcess(functions: readonly { timeoutMs: number }[], { log }: Telemetry): void {
  // On a large machine V8 lets the heap grow to four times what is live, which here is nearly all garbage.
  setFlagsFromString("--heap-growing-percent=50");
  if (functions.length === 0) return;
  guardAgainstStalls(Math.max(SHORTEST_STALL_SECONDS, ...functions.map(({ timeoutMs }) => timeoutMs / 1000)));
  // A promise that a function forgot should not take the others down. Its message may hold secrets, so only its origin is logged.
  process.on("unhandledRejection", (reason) => {
    const frames = reason instanceof Error ? reason.stack?.replace(reason.message, "").split("\n") : [];
    log.error(
      { at: frames?.filter((line) => /^\s+at /.test(line)).join("\n") },
      "a promise was rejected, and nothing awaited it",
    );
  });
}
