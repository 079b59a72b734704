import { Console } from "node:console";
import { SecretFields } from "../dry-run/findings.ts";
import { withPrivateNats } from "../dry-run/private-nats.ts";
import { holdBackWrites, rehearser } from "../dry-run/rehearsal.ts";
import { Tally } from "../dry-run/tally.ts";
import { newsText, summaryText } from "../dry-run/text.ts";
import { openApi } from "../kube/open.ts";
import { onAbort } from "../loops/waiting.ts";
import { openService } from "../project/open.ts";
import { functionsOf, type Service } from "../project/service.ts";
import { runRuntime } from "../runtime.ts";
import { serveTelemetry } from "../telemetry/server.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { hardenProcess } from "./harden.ts";
import { escaped, stopSignal } from "./terminal.ts";

export interface DryRunFlags {
  dryRun?: true;
  output?: "json";
  config: string;
  port?: number;
  address: string;
  logLevel: string;
  apiBudget: number;
}

export async function dryRun({ output, config, port, address, logLevel, apiBudget }: DryRunFlags): Promise<void> {
  holdBackWrites();
  const stop = stopSignal();
  // Standard output is the report's alone, and its reader may leave, as `head` does.
  globalThis.console = new Console(process.stderr);
  process.stdout.on("error", () => stop.abort());
  const print = (text: string): void => void process.stdout.write(text);
  const printJson = (line: object): void =>
    print(`${escaped(JSON.stringify({ time: new Date().toISOString(), ...line }))}\n`);

  const project = await openService(config);
  const service = reconcilersOf(project);
  const telemetry = createTelemetry(logLevel === "info" ? "warn" : logLevel, process.stderr);
  const api = await openApi(process.env.KUBECONFIG, telemetry.metrics);
  await api.text({ path: "/version" });
  if (port !== undefined) await serveTelemetry(telemetry, port, address);
  hardenProcess(service.functions, telemetry);

  const tally = new Tally(service.functions.map(({ name }) => name));
  const runHere = rehearser({
    secrets: new SecretFields(project),
    tally,
    report(fn, key, news) {
      if (output) for (const one of news) printJson({ function: fn, key, ...one });
      else print(newsText(fn, key, news));
    },
  });
  let problems = ["stopped while starting"];
  let crash: Error | undefined;
  const onCrash = (error: Error): void => stop.abort((crash = error));
  await withPrivateNats({ onCrash, signal: stop.signal }, async (bus) => {
    console.error(`Dry run of ${service.name} against ${api.server.host}. Ctrl-C ends it with a summary.`);
    onAbort(stop.signal, () => (problems = telemetry.health.problems()));
    const roles = ["bridge", "dispatcher"] as const;
    await runRuntime({ bus, api, telemetry, roles, service, apiBudget, runHere }, stop.signal);
  }).catch((error: unknown) => {
    if (error !== stop.signal.reason) throw error;
  });
  if (crash) throw crash;
  if (output) printJson({ type: "summary", functions: tally.summary(), problems });
  else print(summaryText(tally.summary(), problems));
}

/** Sinks deliver, admission needs a registration, and nothing here can hold back a function at a `url`. */
function reconcilersOf(project: Service): Service {
  const functions = project.functions.filter(({ url }) => !url);
  if (functions.length === 0) {
    throw new Error(`a dry run needs a reconciler with a handler, and ${project.name} has none`);
  }
  const skipped = functionsOf(project).filter((fn) => !functions.some((kept) => kept === fn));
  if (skipped.length > 0) console.error(`Left out of a dry run: ${skipped.map(({ name }) => name).join(", ")}`);
  return { ...project, functions, admission: [], sinks: [] };
}
