import { Worker } from "node:worker_threads";

// It counts its own ticks rather than reading a clock, so a process that was suspended as a whole is left alone.
const GUARD = `
  const { workerData: { ticks, limit } } = require("node:worker_threads");
  setInterval(() => {
    if (Atomics.add(ticks, 0, 1) < limit) return;
    const msg = "a function has blocked this process for " + limit + " s; ending the process so that it can restart";
    require("node:fs").writeSync(2, JSON.stringify({ level: "fatal", time: new Date(), msg }) + "\\n");
    process.kill(process.pid, "SIGKILL");
  }, 1000);
`;

/** Kills this process if its event loop stays blocked: nothing else can stop a function that spins. */
export function guardAgainstStalls(limitSeconds: number): void {
  if (process.execArgv.some((flag) => flag.startsWith("--inspect"))) return;
  const ticks = new Int32Array(new SharedArrayBuffer(4));
  setInterval(() => Atomics.store(ticks, 0, 0), 500).unref();
  new Worker(GUARD, { eval: true, execArgv: [], workerData: { ticks, limit: limitSeconds } }).unref();
}
