import { pino, type DestinationStream, type Logger } from "pino";
import { Health } from "./health.ts";
import { createMetrics, type Metrics } from "./metrics.ts";

export type { Logger };

export interface Telemetry {
  log: Logger;
  health: Health;
  metrics: Metrics;
}

export function createTelemetry(level: string, destination?: DestinationStream): Telemetry {
  const health = new Health();
  const log = pino(
    { level, timestamp: pino.stdTimeFunctions.isoTime, formatters: { level: (label) => ({ level: label }) } },
    destination,
  );
  return { log, health, metrics: createMetrics(health) };
}
