import { messageOf } from "../../shared/index.ts";
import type { Telemetry } from "../telemetry/telemetry.ts";
import { pause } from "./waiting.ts";

const FIRST_RETRY_MS = 50;
const LAST_RETRY_MS = 2000;

/**
 * Keeps a loop alive until the signal aborts or it returns. Loops here are crash-only: on any doubt they throw, and
 * start again from what NATS holds. From a failure until the loop calls `working`, its health check fails.
 */
export async function supervise(
  name: string,
  { health, log, metrics }: Telemetry,
  signal: AbortSignal,
  loop: (working: () => void, failing: (problem: string) => void) => Promise<void>,
): Promise<void> {
  const check = health.register(name);
  for (let delay = FIRST_RETRY_MS; !signal.aborted; delay = Math.min(delay * 2, LAST_RETRY_MS)) {
    const started = performance.now();
    try {
      await loop(check.pass, check.fail);
      break;
    } catch (error) {
      if (signal.aborted) break;
      metrics.interruptions.inc({ check: name });
      if (check.fail(messageOf(error))) log.warn({ loop: name, error: messageOf(error) }, "interrupted; retrying");
    }
    if (performance.now() - started > LAST_RETRY_MS) delay = FIRST_RETRY_MS;
    await pause(delay, signal);
  }
  check.remove();
}
