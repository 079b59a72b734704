import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { openRemotes } from "../calls/remotes.ts";
import { installCrds } from "../crds/install.ts";
import { openApi } from "../kube/open.ts";
import { startLocalCluster, type LocalCluster } from "../local/cluster.ts";
import { choosePort, LOOPBACK } from "../local/ports.ts";
import { createController, together } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { loadService } from "../project/load.ts";
import { readProject } from "../project/project.ts";
import { runRuntime } from "../runtime.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { runWebhook } from "../webhook/webhook.ts";
import { Objects } from "./objects.ts";
import { untilQuiet, type QuietOptions, type Watched } from "./quiet.ts";

const START_WITHIN_MS = 90_000;

export interface ClusterOptions {
  /** The default is `serverless.yml` in the working directory. */
  config?: string | URL;
  /** Whether kube-controller-manager runs, and with it garbage collection, quotas and workloads. Default: true. */
  controllers?: boolean;
  /** Of the functions' log, on standard output. The default is `silent`. */
  logLevel?: string;
}

/** A project running on a real control plane and NATS of its own. */
export class TestCluster extends Objects {
  /** A file, for kubectl or any other client. */
  readonly kubeconfig: string;
  readonly natsUrl: string;
  /** Ends the functions and the servers, and removes their data. Calling it again does no harm. */
  readonly stop: () => Promise<void>;
  readonly #watched: Watched;

  constructor(servers: Pick<LocalCluster, "kubeconfig" | "natsUrl">, watched: Watched, stop: () => Promise<void>) {
    super(watched.api);
    this.kubeconfig = servers.kubeconfig;
    this.natsUrl = servers.natsUrl;
    this.stop = stop;
    this.#watched = watched;
  }

  /** Waits until the reconcilers have dealt with every change so far, and have no timer or retry due within a second. */
  quiet(options: QuietOptions = {}): Promise<void> {
    return untilQuiet(this.#watched, options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }
}

export async function startCluster(options: ClusterOptions = {}): Promise<TestCluster> {
  const { config = "serverless.yml", controllers, logLevel = "silent" } = options;
  const project = await readProject(config instanceof URL ? fileURLToPath(config) : config);
  const service = await loadService(project);
  const telemetry = createTelemetry(logLevel);
  const ending = createController();
  const { signal } = ending;

  const cleanups: (() => Promise<unknown>)[] = [];
  let stopping: Promise<void> | undefined;
  async function cleanUp(): Promise<void> {
    ending.abort(new Error("the cluster has been stopped"));
    // One that fails must not keep the servers running.
    for (const cleanup of cleanups.toReversed()) await cleanup().catch(() => {});
  }
  const stop = (): Promise<void> => (stopping ??= cleanUp());

  try {
    const functions = [...service.functions, ...service.admission];
    const keyFile = process.env.WATCHBILL_KEY_FILE;
    const remotes = await openRemotes({ service: service.name, functions, endpoints: {}, keyFile, telemetry }, signal);
    const directory = await mkdtemp(join(tmpdir(), "watchbill-cluster-"));
    cleanups.push(() => rm(directory, { recursive: true, force: true }));
    const servers = await startLocalCluster({ directory, controllers, onCrash: (error) => ending.abort(error) });
    cleanups.push(
      () => servers.stop(),
      // Nothing is kept, and a clean stop takes seconds.
      () => Promise.all([servers.controllerManager?.kill(), servers.apiServer.kill(), servers.etcd.kill()]),
    );
    await installCrds(project, servers.kubeconfig, service);
    const api = await openApi(servers.kubeconfig);
    cleanups.push(() => api.close());
    const bus = await Bus.connect(servers.natsUrl, {});
    cleanups.push(() => bus.close());

    const url = new URL(`https://${LOOPBACK}:${await choosePort(directory, "webhook")}`);
    const running = together(signal, [
      (scope) => runRuntime({ api, bus, telemetry, service, remotes, roles: ["bridge", "dispatcher"] }, scope),
      (scope) => runWebhook({ api, bus: Promise.resolve(bus), telemetry, service, remotes, url }, scope),
    ]).catch((error: unknown) => ending.abort(error));
    cleanups.push(() => running);

    const cluster = new TestCluster(servers, { api, bus, health: telemetry.health, service, signal }, stop);
    await cluster.quiet({ timeout: START_WITHIN_MS, allowFailures: true });
    return cluster;
  } catch (error) {
    await stop();
    throw error;
  }
}
