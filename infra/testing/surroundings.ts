import { AsyncLocalStorage } from "node:async_hooks";
import { replaceDate } from "../host/date.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";

export interface LogLine {
  level: string;
  msg: string;
  [field: string]: unknown;
}

interface Surroundings {
  now(): number;
  logs: LogLine[];
}

const current = new AsyncLocalStorage<Surroundings>();
let entered = 0;
let restoreDate: (() => void) | undefined;

/** For all simulations: each line goes to the one whose code wrote it. */
export const telemetry = createTelemetry("info", {
  write: (line) => void current.getStore()?.logs.push(JSON.parse(line) as LogLine),
});

/** Runs code on a simulation's clock. Whatever runs beside it, such as another test, keeps its own time. */
export async function within<T>(surroundings: Surroundings, work: () => Promise<T>): Promise<T> {
  if (entered++ === 0) restoreDate = replaceDate(() => current.getStore()?.now());
  try {
    return await current.run(surroundings, work);
  } finally {
    if (--entered === 0) restoreDate?.();
  }
}
