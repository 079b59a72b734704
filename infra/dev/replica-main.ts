// The program of a Replica. All that it imports is loaded while it waits as a spare.
import { on } from "node:events";
import type { Server } from "node:http";
import { messageOf } from "../../shared/index.ts";
import { openRemotes } from "../calls/remotes.ts";
import { hardenProcess } from "../cli/harden.ts";
import { stopSignal } from "../cli/terminal.ts";
import { kindTableOf } from "../deploy/rights/project-kinds.ts";
import { loadClusterAccess } from "../kube/kubeconfig.ts";
import { rosterKey } from "../leases/roster.ts";
import { LOOPBACK } from "../local/ports.ts";
import { supervise } from "../loops/supervise.ts";
import { createController, onAbort, pause } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { openPlatform } from "../nats/layout.ts";
import { importBundle, type Exported } from "../project/import-bundle.ts";
import { loadService } from "../project/load.ts";
import { readProject, type Project } from "../project/project.ts";
import { functionsOf, type Service } from "../project/service.ts";
import { runRuntime } from "../runtime.ts";
import { REGISTRY } from "../state/registry.ts";
import { serveTelemetry } from "../telemetry/server.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { startTracing, stopTracing } from "../telemetry/tracing.ts";
import { keepHeartbeat } from "../webhook/presence.ts";
import { runWebhook, type WebhookOptions } from "../webhook/webhook.ts";
import { furnish } from "./furnish.ts";
import { DelegatingApi } from "./impersonation.ts";
import type { LoadOrder, Milestone, Order, Parcel, Report, Workplace } from "./orders.ts";
import type { Compiled } from "./sources.ts";

type Loaded = Pick<WebhookOptions, "service" | "remotes">;

const READS_A_ROUND = 30;

/** The user's frames lie below those of the runtime. */
Error.stackTraceLimit = 50;

const { config, kubeconfig, natsUrl, port } = JSON.parse(process.argv[2] ?? "") as Workplace;
const stop = stopSignal();
const yielding = createController();
onAbort(stop.signal, () => yielding.abort());
const orders = on(process, "message", { signal: stop.signal }) as AsyncIterable<[Order]>;
// `dev` chooses what to show.
const telemetry = createTelemetry("debug");
const api = new DelegatingApi(await loadClusterAccess(kubeconfig), telemetry);
const bus = await Bus.connect(natsUrl, {});
const imports = new Map<string, ReturnType<typeof importBundle<Exported>>>();
const roles: Promise<void>[] = [];

function report(news: Report): void {
  process.send?.(news, undefined, undefined, () => {});
}

function importOnce(parcel: Parcel): ReturnType<typeof importBundle<Exported>> {
  const id = `${parcel.fn.name} ${parcel.id}`;
  if (!imports.has(id)) imports.set(id, importBundle(parcel as Compiled));
  return imports.get(id)!;
}

/** Goes through the motions of a reload, since code that runs for the first time is several times slower. */
async function prepare(bundles: Parcel[]): Promise<void> {
  await readProject(config)
    .then((project) => Promise.all([kindTableOf(project, []), loadWith(project, bundles)]))
    .catch(() => {});
  await api.text({ path: "/version" });
  const { control, events } = await openPlatform(bus, "create");
  for (let round = 0; round < bundles.length; round++) {
    const reads = Array.from({ length: READS_A_ROUND }, () => control.get(rosterKey("bridge")));
    await Promise.all([...reads, events.info(), control.entries(REGISTRY, stop.signal)]);
  }
}

function loadWith(project: Project, bundles: Parcel[]): Promise<Service> {
  return loadService(project, bundles as Compiled[], (bundle) => importOnce(bundle as Compiled));
}

async function load(order: LoadOrder): Promise<Loaded> {
  const project = await readProject(config);
  const service = await loadWith(project, order.bundles);
  const functions = [...service.functions, ...service.admission];
  const keyFile = process.env.WATCHBILL_KEY_FILE;
  const remotes = await openRemotes(
    { service: service.name, functions, endpoints: {}, keyFile, telemetry },
    stop.signal,
  );
  await startTracing(service.name, telemetry.log);
  hardenProcess(functionsOf(service), telemetry);
  report({ type: "loaded", installed: await furnish({ api, kubeconfig, project, service }, order) });
  return { service, remotes };
}

async function dispatch(loaded: Loaded): Promise<void> {
  const { signal } = yielding;
  await runRuntime({ ...loaded, bus, api, telemetry, roles: ["dispatcher"] }, signal);
  // That returns at once if admission is all there is to run.
  await keepHeartbeat(bus, telemetry, signal);
}

/** Runs a role until the process stops, and reports when the health checks of these names pass. */
function play(role: Promise<void>, milestone: Milestone, checks: RegExp): void {
  const giveUp = (error: unknown): void => {
    telemetry.log.error(messageOf(error));
    stop.abort();
  };
  roles.push(role.catch(giveUp));
  void reportWhenHealthy(milestone, checks);
  if (roles.length === 2) void reportWhenHealthy("ready", /^/);
}

async function reportWhenHealthy(type: Milestone, checks: RegExp): Promise<void> {
  do await pause(20, stop.signal);
  while (!stop.signal.aborted && telemetry.health.problems().some((problem) => checks.test(problem)));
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
try {
  for await (const [order] of orders) {
    if (order.type === "prepare") await prepare(order.bundles).catch(() => {});
    else if (order.type === "load")
      loaded = await load(order).catch((error: unknown) => report({ type: "failed", message: messageOf(error) }));
    else if (order.type === "yield") yielding.abort();
    else if (loaded && order.type === "dispatch") {
      play(dispatch(loaded), "dispatching", /^(session|lease|work|enqueue|feed)/);
      void serveHealth();
    } else if (loaded && order.type === "admit") {
      const options = { ...loaded, api, bus: Promise.resolve(bus), telemetry, url: new URL(order.webhookUrl) };
      play(runWebhook({ ...options, supersedes: true }, stop.signal), "admitting", /^webhook/);
    }
  }
} catch (error) {
  if (!stop.signal.aborted) throw error;
}
await Promise.all(roles);
await stopTracing();
// A function may have left timers or sockets open.
process.stdout.write("", () => process.exit());
