import type { Reconciler } from "../../shared/index.ts";
import { openApi } from "../../infra/kube/open.ts";
import { createController, pause } from "../../infra/loops/waiting.ts";
import { Bus } from "../../infra/nats/bus.ts";
import type { LoadedFunction } from "../../infra/project/service.ts";
import { ROLES } from "../../infra/roles.ts";
import { runRuntime, type RuntimeOptions } from "../../infra/runtime.ts";
import { createTelemetry } from "../../infra/telemetry/telemetry.ts";
import { OVER_HTTP, serveFunctions, type Calling } from "./calls.ts";
import type { Servers } from "./replica.ts";

export interface TestService extends Partial<Omit<RuntimeOptions, "service">> {
  name?: string;
  namespaces?: string[];
  /** Calls the functions over HTTP, through what this returns. */
  via?: Calling["via"];
  functions?: Record<string, Reconciler | (Partial<LoadedFunction> & { definition: Reconciler })>;
}

export type TestRuntime = Awaited<ReturnType<typeof startRuntime>>;

/** Runs the runtime in the test's own process, so that functions can be closures. Await `ready()` as a rule. */
export async function startRuntime(
  servers: Servers,
  { name = "test", namespaces, functions = {}, via, ...options }: TestService,
) {
  const lines: string[] = [];
  const telemetry = createTelemetry("debug", { write: (line) => void lines.push(line) });
  const [bus, api] = await Promise.all([Bus.connect(servers.natsUrl), openApi(servers.kubeconfig, telemetry.metrics)]);
  const loaded = Object.entries(functions).map(([functionName, entry]) => ({
    name: functionName,
    version: "1",
    settings: {},
    timeoutMs: 30_000,
    concurrency: 32,
    scale: { max: 1 },
    enqueue: "function" as const,
    ...("definition" in entry ? entry : { definition: entry }),
  }));
  const service = loaded.length > 0 ? { name, namespaces, functions: loaded, admission: [], sinks: [] } : undefined;
  const stop = createController();
  const served =
    service && (OVER_HTTP || via)
      ? await serveFunctions({ ...servers, service, api, telemetry, via }, stop.signal)
      : undefined;
  const { remotes } = served ?? {};
  const done = runRuntime({ bus, api, telemetry, roles: ROLES, service, remotes, ...options }, stop.signal);

  const runtime = {
    telemetry,
    lines,
    done,
    served,
    problems: () => telemetry.health.problems(),
    async ready() {
      for (const started = Date.now(); runtime.problems().length > 0; await pause(20)) {
        if (Date.now() - started > 30_000) throw new Error(`not ready: ${runtime.problems().join("; ")}`);
      }
      return runtime;
    },
    async stop() {
      stop.abort();
      await done.finally(() => Promise.allSettled([served?.close(), bus.close(), api.close()]));
    },
  };
  return runtime;
}
