// The program of a Replica. All that it imports is loaded while it waits as a spare.
import { on } from "node:events";
import type { Server } from "node:http";
import { openRemotes } from "../calls/remotes.ts";
import { hardenProcess } from "../cli/harden.ts";
import { stopSignal } from "../cli/terminal.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { LOOPBACK } from "../local/ports.ts";
import { messageOf, supervise } from "../loops/supervise.ts";
import { createController, onAbort, pause } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { importBundle } from "../project/import-bundle.ts";
import { loadService } from "../project/load.ts";
import { readProject } from "../project/project.ts";
import { functionsOf } from "../project/service.ts";
import { runRuntime } from "../runtime.ts";
import { serveTelemetry } from "../telemetry/server.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { startTracing, stopTracing } from "../telemetry/tracing.ts";
import { keepHeartbeat } from "../webhook/presence.ts";
import { runWebhook, type WebhookOptions } from "../webhook/webhook.ts";
import { furnish } from "./furnish.ts";
import { DelegatingApi } from "./impersonation.ts";
import type { LoadOrder, Order, Parcel, Report, Workplace } from "./orders.ts";
import type { Compiled } from "./sources.ts";

type Loaded = Pick<WebhookOptions, "service" | "remotes">;

/** The user's frames lie below those of the runtime. */
Error.stackTraceLimit = 50;

const { config, kubeconfig, natsUrl, port } = JSON.parse(process.argv[2] ?? "") as Workplace;
const stop = stopSignal();
const yielding = createController();
process.on("disconnect", () => stop.abort());
onAbort(stop.signal, () => yielding.abort());
const orders = on(process, "message", { signal: stop.signal }) as AsyncIterable<[Order]>;
// `dev` chooses what to show.
const telemetry = createTelemetry("debug");
const api = new DelegatingApi(await loadClusterAccess(kubeconfig), telemetry);
const bus = await Bus.connect(natsUrl, {});
const imports = new Map<string, ReturnType<typeof importBundle>>();

function report(news: Report): void {
  process.send?.(news, undefined, undefined, () => {});
}

function importOnce(parcel: Parcel): ReturnType<typeof importBundle> {
  const id = `${parcel.fn.name} ${parcel.id}`;
  if (!imports.has(id)) imports.set(id, importBundle(parcel as Compiled));
  return imports.get(id)!;
}

async function prepare(bundles: Parcel[]): Promise<void> {
  // A first parse and a first request cost several times what later ones do.
  await Promise.allSettled([readProject(config), api.text({ path: "/version" })]);
  for (const bundle of bundles) await importOnce(bundle);
}

async function load(order: LoadOrder): Promise<Loaded> {
  const project = await readProject(config);
  const service = await loadService(project, order.bundles as Compiled[], (bundle) => importOnce(bundle as Compiled));
  const functions = [...service.functions, ...service.admission];
  const keyFile = process.env.WATCHBILL_KEY_FILE;
  const remotes = await openRemotes(
    { service: service.name, functions, endpoints: {}, keyFile, telemetry },
    stop.signal,
  );
  report({ type: "loaded", installed: await furnish({ api, kubeconfig, project, service }, order) });
  return { service, remotes };
}

async function work({ service, remotes }: Loaded, url: URL): Promise<void> {
  await startTracing(service.name, telemetry.log);
  hardenProcess(functionsOf(service), telemetry);
  const tasks = [
    // That returns at once if admission is all there is to run.
    runRuntime({ bus, api, telemetry, roles: ["dispatcher"], service, remotes }, yielding.signal).then(() =>
      keepHeartbeat(bus, telemetry, yielding.signal),
    ),
    runWebhook({ api, bus: Promise.resolve(bus), telemetry, service, remotes, url }, stop.signal),
    reportWhenHealthy("admitting", /^webhook/),
    reportWhenHealthy("ready", /^/),
    serveHealth(),
  ];
  await Promise.all(tasks.map((task) => task.catch(giveUp)));
}

function giveUp(error: unknown): void {
  telemetry.log.error(messageOf(error));
  stop.abort();
}

async function reportWhenHealthy(type: "admitting" | "ready", checks: RegExp): Promise<void> {
  do await pause(20, yielding.signal);
  while (!yielding.signal.aborted && telemetry.health.problems().some((problem) => checks.test(problem)));
  report({ type });
}

/** The last replica lets go of the port as this one starts. */
async function serveHealth(): Promise<void> {
  if (port === undefined) return;
  const listen = (): Promise<Server> => serveTelemetry(telemetry, port, LOOPBACK);
  await supervise("port", telemetry, yielding.signal, async () => {
    const server = await listen().catch(() => pause(200).then(listen));
    onAbort(yielding.signal, () => server.close().closeAllConnections());
  });
}

let loaded: Loaded | void = undefined;
let working: Promise<void> | undefined;
try {
  for await (const [order] of orders) {
    if (order.type === "prepare") await prepare(order.bundles);
    else if (order.type === "yield") yielding.abort();
    else if (order.type === "start") working = loaded ? work(loaded, new URL(order.webhookUrl)) : undefined;
    else loaded = await load(order).catch((error: unknown) => report({ type: "failed", message: messageOf(error) }));
  }
} catch (error) {
  if (!stop.signal.aborted) throw error;
}
await working;
await stopTracing();
// A function may have left timers or sockets open.
process.stdout.write("", () => process.exit());
