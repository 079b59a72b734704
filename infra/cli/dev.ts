import { mkdir, writeFile } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { banner } from "../dev/banner.ts";
import { Feed } from "../dev/feed.ts";
import { Printer } from "../dev/printer.ts";
import { Reloader } from "../dev/reloader.ts";
import { openApi } from "../kube/open.ts";
import { startLocalCluster, type LocalCluster } from "../local/cluster.ts";
import { choosePort, LOOPBACK } from "../local/ports.ts";
import { createController, together } from "../loops/waiting.ts";
import { Bus } from "../nats/bus.ts";
import { openPlatform } from "../nats/layout.ts";
import { withCompiler } from "../project/bundle.ts";
import { requireConfigFile } from "../project/config-file.ts";
import { runRuntime } from "../runtime.ts";
import { createTelemetry } from "../telemetry/telemetry.ts";
import { startTracing, stopTracing } from "../telemetry/tracing.ts";
import { serveUi } from "../ui/server.ts";
import { stopSignal } from "./terminal.ts";

export interface DevFlags {
  config: string;
  dataDir?: string;
  port?: number;
  logLevel: string;
}

export async function dev(flags: DevFlags): Promise<void> {
  const stop = stopSignal();
  const config = resolve(flags.config);
  // Any other mistake can be put right while this runs, but this one probably means the wrong folder.
  requireConfigFile(config);
  const directory = resolve(flags.dataDir ?? join(dirname(config), ".watchbill"));
  // It will hold the cluster's keys.
  if (await mkdir(directory, { recursive: true })) await writeFile(join(directory, ".gitignore"), "*\n");

  console.error("Starting etcd, kube-apiserver, kube-controller-manager and nats-server");
  let crash: Error | undefined;
  const onCrash = (error: Error): void => stop.abort((crash ??= error));
  const cluster = await startLocalCluster({ directory, signal: stop.signal, onCrash }).catch((error: unknown) => {
    if (crash || !stop.signal.aborted) throw error;
  });
  try {
    if (cluster) await withCompiler(() => develop({ ...flags, config }, cluster, stop.signal));
  } finally {
    await cluster?.stop();
  }
  if (crash) throw crash;
}

/** The bridge and the audit log run here, so that watches outlast reloads and crashes. */
async function develop({ config, port, logLevel }: DevFlags, cluster: LocalCluster, stop: AbortSignal): Promise<void> {
  const { kubeconfig, natsUrl } = cluster;
  const directory = dirname(kubeconfig);
  const printer = new Printer(console.log);
  const feed = new Feed(printer, logLevel);
  const telemetry = createTelemetry(logLevel, { write: (line) => feed.line(line.trimEnd()) });
  await startTracing("watchbill", telemetry.log);
  const [api, bus] = await Promise.all([openApi(kubeconfig), Bus.connect(natsUrl, {})]);
  feed.follow((await openPlatform(bus, "create")).events);
  const page = await serveUi({ natsUrl, natsAccess: {}, address: LOOPBACK, port: await choosePort(directory, "ui") });
  const reloader = new Reloader({
    workplace: { config, kubeconfig, natsUrl, port },
    directory,
    printer,
    feed,
    onStarted: (running) => console.log(banner(running?.snapshot.project, running?.crds ?? [], cluster, page.link)),
  });
  // The functions' last runs need the platform.
  const finished = createController();
  await together(stop, [
    (signal) => reloader.run(signal).finally(() => finished.abort()),
    () => runRuntime({ bus, api, telemetry, roles: ["bridge", "audit"] }, finished.signal),
  ]).finally(() => Promise.all([page.close(), stopTracing()]));
}
