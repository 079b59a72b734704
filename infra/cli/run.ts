import { setFlagsFromString } from "node:v8";
import { openApi } from "../kube/open.ts";
import { guardAgainstStalls } from "../loops/stall-guard.ts";
import { pause } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { loadService } from "../project/load.ts";
import { readProject } from "../project/project.ts";
import type { Role } from "../roles.ts";
import { runRuntime } from "../runtime.ts";
import { serveTelemetry } from "../telemetry/server.ts";
import { createTelemetry, type Telemetry } from "../telemetry/telemetry.ts";
import { natsUrl } from "./environment.ts";
import { stopSignal } from "./terminal.ts";

/** A process is ended once it has been blocked for its longest timeout, and never sooner than this. */
const SHORTEST_STALL_SECONDS = 5;

export interface RunFlags {
  config: string;
  roles: Role[];
  port?: number;
  address: string;
  logLevel: string;
  apiBudget: number;
  historyMaxAge?: number;
  historyMaxBytes?: number;
}

export async function run(flags: RunFlags): Promise<void> {
  const stop = stopSignal();
  // Under `dev`, which may have been killed.
  process.on("disconnect", () => stop.abort());
  // On a large machine V8 lets the heap grow to four times what is live, which here is nearly all garbage.
  setFlagsFromString("--heap-growing-percent=50");
  const { roles, port, address, apiBudget } = flags;
  const service = roles.includes("dispatcher") ? await loadService(await readProject(flags.config)) : undefined;
  const telemetry = createTelemetry(flags.logLevel);
  const api = await openApi(process.env.KUBECONFIG, telemetry.metrics);
  const bus = await Bus.connect(natsUrl());
  if (port !== undefined) await serveTelemetry(telemetry, port, address);
  if (service) {
    guardAgainstStalls(Math.max(SHORTEST_STALL_SECONDS, ...service.functions.map(({ timeoutMs }) => timeoutMs / 1000)));
    surviveStrayErrors(telemetry);
  }

  process.send?.("started");
  void announceReadiness(telemetry, stop.signal, { service: service?.name, roles });
  const history = { maxAgeMs: flags.historyMaxAge, maxBytes: flags.historyMaxBytes };
  await runRuntime({ bus, api, telemetry, roles, service, history, apiBudget }, stop.signal);
  telemetry.log.info("stopped");
}

async function announceReadiness({ health, log }: Telemetry, stop: AbortSignal, fields: object): Promise<void> {
  do await pause(20, stop);
  while (!stop.aborted && health.problems().length > 0);
  if (stop.aborted) return;
  log.info(fields, "ready");
  process.send?.("ready");
}

/** A promise that a function forgot should not take the others down. Its message may hold secrets, so only its origin is logged. */
function surviveStrayErrors({ log }: Telemetry): void {
  process.on("unhandledRejection", (reason) => {
    const frames = reason instanceof Error ? reason.stack?.replace(reason.message, "").split("\n") : [];
    log.error(
      { at: frames?.filter((line) => /^\s+at /.test(line)).join("\n") },
      "a promise was rejected, and nothing awaited it",
    );
  });
}
