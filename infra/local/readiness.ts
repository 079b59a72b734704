import { setTimeout as sleep } from "node:timers/promises";

const READY_WITHIN_MS = 90_000;
const PROBE_WITHIN_MS = 3_000;
const PROBE_EVERY_MS = 50;

/** Says whether something is usable yet. Rejecting means no. */
export type Probe = (signal: AbortSignal) => Promise<boolean>;

/** Resolves to true once the probe passes, and to false if time runs out or the signal aborts first. */
export async function becomesReady(probe: Probe, signal?: AbortSignal): Promise<boolean> {
  const deadline = performance.now() + READY_WITHIN_MS;
  while (!signal?.aborted && performance.now() < deadline) {
    if (await attempt(probe, signal)) return true;
    await sleep(PROBE_EVERY_MS);
  }
  return false;
}

async function attempt(probe: Probe, signal?: AbortSignal): Promise<boolean> {
  // Not AbortSignal.timeout(): inside AbortSignal.any() it can be garbage collected before it fires.
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), PROBE_WITHIN_MS);
  const passed = await probe(AbortSignal.any([timeout.signal, ...(signal ? [signal] : [])])).catch(() => false);
  clearTimeout(timer);
  return passed;
}
